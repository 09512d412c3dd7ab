//! Builds a pipeline's operators, once their sources' columns are known.

use super::columns::{Among, AvailableColumns};
use super::options::JobOptions;
use super::plan::{SourcePlan, StagePlan};
use crate::engine::{Projection, Stage};
use crate::error::Error;
use crate::input::{InputOptions, read_points};
use crate::report::Report;
use crate::{Clock, Inputs, Schema, SettingError};

impl SourcePlan {
    /// Makes it read all that its `readers` want. One that has it to itself needs no projection.
    pub(crate) fn serve(&mut self, readers: &mut [&mut StagePlan]) {
        let (options, values) =
            (&mut self.options, |stage: &StagePlan| stage.values.clone().unwrap_or_default());
        if let [reader] = readers
            && (options.value.is_empty() || values(reader).is_empty())
        {
            options.value.extend(reader.values.take().into_iter().flatten());
            options.wanted = reader.wanted.clone();
            return;
        }
        let (mut wanted, mut named) = (Inputs::default(), Vec::new());
        (wanted.all_numeric, wanted.partial) = (true, true);
        for stage in readers.iter() {
            let Inputs { label, texts, extra, worded, .. } = stage.wanted.clone();
            match label {
                Some(label) if wanted.label.is_some() => wanted.texts.push(("label", label)),
                label => wanted.label = wanted.label.take().or(label),
            }
            wanted.texts.extend(texts);
            wanted.worded |= worded;
            named.extend(values(stage).into_iter().chain(extra.iter().map(|(_, name)| name.clone())));
            wanted.extra.extend(extra.into_iter().filter(|_| options.wide));
        }
        // A column that nobody names should not get a row rejected.
        if options.value.is_empty() && !options.wide && readers.iter().all(|stage| !values(stage).is_empty())
        {
            options.value = indexmap::IndexSet::<_>::from_iter(named).into_iter().collect();
        }
        options.wanted = wanted;
    }
}

impl StagePlan {
    /// `source` is the schema of its source, and `upstream` the stage that it reads, if any.
    pub(crate) fn stage(
        &self,
        source: Schema,
        upstream: Option<&Stage>,
        input: &InputOptions,
        job: &JobOptions,
    ) -> Result<(Stage, Option<Box<dyn Report>>), Error> {
        let (schema, projection) = match &self.values {
            None => (source, None),
            Some(values) => {
                self.project(source, upstream, values).map(|(schema, own)| (schema, Some(own)))?
            }
        };
        let (mut operator, report) = (self.build)(schema, input)?;
        if report.is_some() && (job.state.is_some() || job.hosts.len() > 1) {
            let option = if job.state.is_some() { "state" } else { "hosts" };
            let allowed = "its table needs one whole run in one process";
            return Err(SettingError::new(option, "with backtest", allowed).into());
        }
        if let Some(url) = self.sinks.iter().find_map(|sink| sink.url()).filter(|_| report.is_some()) {
            return Err(SettingError::new("output", url, "the table of a backtest goes to a file").into());
        }
        if let Some(path) = &self.options.at {
            let points = read_points(path, operator.points()?, operator.schema(), input)?;
            operator = operator.at(&points)?;
        }
        operator.plotted = self.options.plotted()?;
        Ok((
            Stage {
                name: self.identity.name.clone(),
                operator,
                source: self.source,
                upstream: self.upstream,
                projection,
            },
            report,
        ))
    }

    fn project(
        &self,
        mut schema: Schema,
        upstream: Option<&Stage>,
        values: &[String],
    ) -> Result<(Schema, Projection), SettingError> {
        let available =
            upstream.map_or_else(|| AvailableColumns::of_source(&schema), AvailableColumns::of_rows);
        let (wanted, numbers) = (&self.wanted, available.numbers);
        let label = wanted.label.iter().map(|label| ("label", label));
        let mut texts = Vec::new();
        for (option, list) in label.chain(wanted.texts.iter().map(|(option, list)| (*option, list))) {
            texts.extend(available.find(option, list, Among::Texts)?);
        }
        let mut extra = Vec::new();
        for (option, name) in &wanted.extra {
            extra.extend(available.find(option, name, Among::Numbers)?);
        }
        let (mut chosen, among) = (Vec::new(), if wanted.worded { Among::All } else { Among::Numbers });
        for list in values {
            chosen.extend(available.find("value", list, among)?);
        }
        if values.is_empty() {
            chosen.extend(
                available.columns(Among::Numbers).into_iter().filter(|column| !extra.contains(column)),
            );
            if upstream.is_some() || (chosen.len() > 1 && !wanted.all_numeric) {
                let allowed = format!("choose among {}", available.names(&chosen).join(", "));
                return Err(SettingError::new("value", "left out", allowed));
            }
        }
        let worded = Vec::from_iter(
            chosen.extract_if(.., |column| *column >= numbers).filter(|column| !texts.contains(column)),
        );
        texts.extend(worded);
        chosen.extend(extra);

        let tags = schema.texts.len()..schema.texts.len() + schema.tags.len();
        (schema.values, schema.texts) = (available.names(&chosen), available.names(&texts));
        schema.weighted &= upstream.is_none();
        // A row keeps the position of its record, however many before it gave none.
        if upstream.is_some() && schema.clock == Clock::Positions {
            schema.clock = Clock::Numbers { decimals: 0 };
        }
        let texts = texts.iter().map(|column| column - numbers).chain(tags).collect();
        Ok((schema, Projection { values: chosen, texts }))
    }
}
