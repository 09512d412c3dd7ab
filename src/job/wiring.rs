//! Connects a job's operators to their sources, and builds them once the sources' columns are known.

use wildmatch::WildMatch;

use super::columns::{Among, AvailableColumns};
use super::guess::split_names;
use super::options::JobOptions;
use super::plan::{JobPlan, SourcePlan, StagePlan};
use crate::engine::{Projection, Stage};
use crate::error::Error;
use crate::input::{InputOptions, SideInput, read_holidays, read_points};
use crate::report::Report;
use crate::{Calendar, Clock, Inputs, Operator, Schema, SettingError};

/// A stage, and the report that takes the place of its rows if there is one.
pub(crate) struct BuiltStage {
    pub(crate) stage: Stage,
    pub(crate) report: Option<Box<dyn Report>>,
}

impl JobPlan {
    /// Builds one of the stages on the columns of its `source`. `built` has those that come before it.
    pub(super) fn build_stage(
        &self,
        plan: &StagePlan,
        source: Schema,
        built: &[Option<BuiltStage>],
        input: &InputOptions,
    ) -> Result<BuiltStage, Error> {
        let upstream = plan.upstream.and_then(|upstream| built[upstream].as_ref()).map(|built| &built.stage);
        plan.stage(source, upstream, input, &self.job).map_err(|error| match error {
            Error::Setting(error) => Error::Refused(self.about(plan, error)),
            error => error,
        })
    }
}

impl SourcePlan {
    /// Makes the source read all that its `readers`, the stages that read it directly, want. One that has it to itself needs no projection.
    pub(crate) fn request_columns_for(&mut self, readers: &mut [&mut StagePlan]) {
        let options = &mut self.options;
        let values = |stage: &StagePlan| stage.values.clone().unwrap_or_default();
        if let [reader] = readers
            && (options.value.is_empty() || values(reader).is_empty())
        {
            options.value.extend(reader.values.take().unwrap_or_default());
            options.wanted = reader.wanted.clone();
            return;
        }

        let mut wanted = Inputs::default();
        wanted.all_numeric = true;
        wanted.partial = true;
        let mut named = indexmap::IndexSet::<String>::new();
        for stage in readers.iter() {
            let Inputs { label, texts, extra, worded, .. } = stage.wanted.clone();
            if wanted.label.is_none() {
                wanted.label = label;
            } else if let Some(label) = label
                && wanted.label.as_ref() != Some(&label)
            {
                wanted.texts.push(("label", label));
            }
            wanted.texts.extend(texts);
            wanted.worded |= worded;
            named.extend(values(stage));
            named.extend(extra.iter().map(|(_, name)| name.clone()));
            if options.wide {
                wanted.extra.extend(extra);
            }
            if options.wide && readers.iter().any(|stage| stage.wanted.known > 0) {
                wanted.known = wanted.extra.len();
            }
        }
        // A column that nobody names should not get a row rejected.
        if options.value.is_empty() && !options.wide && readers.iter().all(|stage| !values(stage).is_empty())
        {
            options.value = named.into_iter().collect();
        }
        options.wanted = wanted;
    }
}

impl StagePlan {
    /// Builds the stage. `source` is the schema of its source, and `upstream` the stage that it reads, if any.
    pub(crate) fn stage(
        &self,
        source: Schema,
        upstream: Option<&Stage>,
        input: &InputOptions,
        job: &JobOptions,
    ) -> Result<BuiltStage, Error> {
        let (mut schema, projection) = match self.choose_metrics(&source, input) {
            Some(projection) => (source, Some(projection)),
            None => self.schema(source, upstream.map(|upstream| &upstream.operator))?,
        };
        schema.calendar = self.calendar(schema.clock, input)?;
        let (mut operator, report) = (self.build)(schema, input)?;
        if report.is_some() {
            self.check_report(job)?;
        }
        if let Some(path) = &self.options.at {
            let points = read_points(SideInput::File(path), operator.points()?, operator.schema(), input)?;
            operator = operator.at(&points)?;
        }
        operator.plotted = self.options.plotted()?;
        let name = self.identity.name.clone();
        let stage =
            Stage { name, operator, source: self.source, upstream: self.upstream, projection, unbuilt: None };
        Ok(BuiltStage { stage, report })
    }

    fn calendar(&self, clock: Clock, input: &InputOptions) -> Result<Calendar, Error> {
        let calendar = input.calendar();
        let Some(path) = &self.options.holidays else { return Ok(calendar) };
        let allowed = if !self.wanted.holidays {
            format!("{} makes no use of holidays", self.identity.estimator.0)
        } else if clock == Clock::Positions || (clock != Clock::Dates && calendar.zone().is_none()) {
            "holidays need times that are dates, or epochs with --timezone".to_owned()
        } else {
            return Ok(calendar.with_days_off(read_holidays(path, input)?));
        };
        Err(SettingError::new("holidays", path.display(), allowed).into())
    }

    /// Refuses what a stage with a report cannot do.
    fn check_report(&self, job: &JobOptions) -> Result<(), SettingError> {
        if job.state.is_some() || job.hosts.len() > 1 {
            let option = if job.state.is_some() { "state" } else { "hosts" };
            return Err(SettingError::new(
                option,
                "with backtest",
                "its table needs one whole run in one process",
            ));
        }
        match self.sinks.iter().find_map(|sink| sink.url()) {
            Some(url) => Err(SettingError::new("output", url, "the table of a backtest goes to a file")),
            None => Ok(()),
        }
    }

    /// If the stage shares a `source` of metrics, which has only one column, its values choose among those.
    fn choose_metrics(&self, source: &Schema, input: &InputOptions) -> Option<Projection> {
        let reads_metrics = self.upstream.is_none() && source.has_labels && !input.wide;
        let names = self.values.as_ref().filter(|_| reads_metrics)?.iter().flat_map(|list| split_names(list));
        let metrics = names.filter(|name| name != "value").map(|name| WildMatch::new(&name)).collect();
        Some(Projection { values: vec![0], texts: (0..source.tags.len()).collect(), metrics })
    }

    /// The shape of the stage's records, and where their columns are in the `source` or in the rows `upstream`.
    pub(super) fn schema(
        &self,
        source: Schema,
        upstream: Option<&Operator>,
    ) -> Result<(Schema, Option<Projection>), SettingError> {
        let Some(values) = &self.values else { return Ok((source, None)) };
        let available =
            upstream.map_or_else(|| AvailableColumns::of_source(&source), AvailableColumns::of_rows);
        let (numbers, texts) = self.choose_columns(values, &available, upstream.is_some())?;

        let mut projection = Projection { values: numbers.clone(), ..Projection::default() };
        projection.texts.extend(texts.iter().map(|column| column - available.numbers));
        projection.texts.extend(source.texts.len()..source.texts.len() + source.tags.len());
        let mut schema = source;
        schema.values = available.names(&numbers);
        schema.texts = available.names(&texts);
        if upstream.is_some() {
            schema.weighted = false;
            // A row keeps the position of its record, however many before it gave none.
            if schema.clock == Clock::Positions {
                schema.clock = Clock::Numbers { decimals: 0 };
            }
        }
        Ok((schema, Some(projection)))
    }

    /// The stage's columns of numbers and of text among those `available`, given the lists of its `values`.
    fn choose_columns(
        &self,
        values: &[String],
        available: &AvailableColumns,
        reads_rows: bool,
    ) -> Result<(Vec<usize>, Vec<usize>), SettingError> {
        let wanted = &self.wanted;
        let mut texts = Vec::new();
        if let Some(label) = &wanted.label {
            texts.extend(available.find("label", label, Among::Texts)?);
        }
        for (option, list) in &wanted.texts {
            texts.extend(available.find(option, list, Among::Texts)?);
        }
        let mut extra = Vec::new();
        for (option, name) in &wanted.extra {
            extra.extend(available.find(option, name, Among::Numbers)?);
        }

        let mut chosen = Vec::new();
        for list in values {
            chosen.extend(available.find(
                "value",
                list,
                if wanted.worded { Among::All } else { Among::Numbers },
            )?);
        }
        if values.is_empty() {
            chosen = available.columns(Among::Numbers);
            chosen.retain(|column| !extra.contains(column));
            if reads_rows || (chosen.len() > 1 && !wanted.all_numeric) {
                let allowed = format!("choose among {}", available.names(&chosen).join(", "));
                return Err(SettingError::new("value", "left out", allowed));
            }
        }
        // A value column that holds words is read as text.
        let (mut numbers, mut worded): (Vec<_>, Vec<_>) =
            chosen.into_iter().partition(|&column| column < available.numbers);
        worded.retain(|column| !texts.contains(column));
        texts.extend(worded);
        numbers.extend(extra);
        Ok((numbers, texts))
    }
}
