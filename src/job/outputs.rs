//! All that one stage writes: its sinks or its report, its rejects, its plot and its summary.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use super::plan::StagePlan;
use super::sink::SinkOptions;
use crate::cluster::Cluster;
use crate::console::Console;
use crate::engine::Stage;
use crate::error::Error;
use crate::output::{
    Consumer, Dispatch, Format, OutputFile, RejectLog, RemoteSink, RunSummary, Sink, Writer,
};
use crate::plot::Plot;
use crate::record::Figure;
use crate::report::{Report, Table};
use crate::{Column, Schema};

/// A file that checkpoints follow. Without a path it is standard output.
pub(super) struct Target<'a> {
    pub(super) path: Option<&'a Path>,
    /// What must stay the same throughout it.
    pub(super) contents: String,
}

/// A stage's outputs, before any has been changed.
pub(super) struct Unopened<'a> {
    plan: &'a StagePlan,
    schema: Schema,
    /// The operator's own.
    columns: Vec<Column>,
    /// One for each sink, unless a report takes the rows.
    pub(super) formats: Vec<Arc<Format>>,
    report: Option<Box<dyn Report>>,
    plot: Option<Plot>,
}

pub(super) struct StageOutputs<'a> {
    parts: Unopened<'a>,
    sinks: Vec<Opened>,
    reject_log: RejectLog,
    figures: Vec<Figure>,
}

enum Opened {
    File(Box<Sink>),
    Remote(RemoteSink),
}

impl<'a> Unopened<'a> {
    pub(super) fn new(
        plan: &'a StagePlan,
        stage: &Stage,
        report: Option<Box<dyn Report>>,
    ) -> Result<Self, Error> {
        let (schema, columns) = (stage.operator.schema().clone(), stage.operator.columns().to_vec());
        let format = |sink: &SinkOptions| {
            Ok(Arc::new(Format::new(sink.style(&plan.identity.name)?, &schema, &columns)))
        };
        let formats =
            plan.sinks.iter().filter(|_| report.is_none()).map(format).collect::<Result<_, Error>>()?;
        let plot = plan.options.plot.as_deref().map(|path| Plot::create(path, schema.clock)).transpose()?;
        Ok(Self { plan, schema, columns, formats, report, plot })
    }

    pub(super) fn targets(&self) -> impl Iterator<Item = Target<'a>> {
        let sinks = self.plan.sinks.iter().zip(&self.formats).filter(|(sink, _)| sink.url().is_none());
        let rejects = self.plan.options.rejects.as_deref();
        (sinks.map(|(sink, format)| Target { path: sink.file(), contents: format.contents() }))
            .chain(rejects.map(|path| Target { path: Some(path), contents: "rejects".into() }))
    }

    /// Takes a file for each of its targets. `summary` is that of the rows before this run.
    pub(super) fn open(
        self,
        files: &mut impl Iterator<Item = OutputFile>,
        inputs: Vec<String>,
        summary: RunSummary,
        strict: bool,
        dispatch: &Dispatch<'_>,
    ) -> Result<StageOutputs<'a>, Error> {
        let mut sinks = Vec::new();
        for (sink, format) in self.plan.sinks.iter().zip(&self.formats) {
            sinks.push(match sink.destination()? {
                Some(destination) => Opened::Remote(RemoteSink::start(destination, &self.columns, dispatch)?),
                None => {
                    Opened::File(Sink::new(files.next().expect("each target has a file"), format)?.into())
                }
            });
        }
        let rejects = self.plan.options.rejects.as_ref().and_then(|_| files.next());
        let raw_text = self.plan.sinks.first().is_some_and(|sink| sink.raw_text);
        let reject_log = RejectLog::new(inputs, rejects, summary, strict, raw_text)?;
        Ok(StageOutputs { parts: self, sinks, reject_log, figures: Vec::new() })
    }
}

impl StageOutputs<'_> {
    pub(super) fn writer(&mut self) -> Writer<'_> {
        let sinks = self.sinks.iter_mut().map(|sink| match sink {
            Opened::File(sink) => &mut **sink as &mut dyn Consumer,
            Opened::Remote(sink) => sink,
        });
        let consumers = sinks.chain(self.parts.report.iter_mut().map(|report| report as _));
        Writer::new(consumers.collect(), &mut self.reject_log, &mut self.figures)
    }

    /// Completes the sinks with the rows written so far, also after a failure.
    pub(super) fn close(&mut self) -> Result<(), Error> {
        let close = |sink| match sink {
            Opened::File(sink) => sink.close(),
            Opened::Remote(sink) => sink.close(),
        };
        // The files are whole even if a server never answers.
        self.sinks.sort_by_key(|sink| matches!(sink, Opened::Remote(_)));
        self.sinks.drain(..).map(close).fold(Ok(()), Result::and)
    }

    /// Writes the report, and gathers the account and the drawn keys of all the processes.
    pub(super) fn settle(
        &mut self,
        cluster: &Cluster,
        console: &Console,
    ) -> Result<(RunSummary, Vec<String>), Error> {
        let Unopened { plan, schema, report, .. } = &self.parts;
        self.figures.sort_by_key(|figure| figure.order);
        self.figures.truncate(plan.options.plotted()?.map_or(0, |plotted| plotted.most()));
        if let Some(report) = report {
            self.reject_log.summary.verdict()?;
            report.warning().iter().for_each(|warning| console.warn(warning));
            let table = report.table().map_err(Error::Stopped)?;
            for sink in &plan.sinks {
                self.reject_log.summary.written =
                    write_table(sink, &plan.identity.name, &table, schema.clone())?;
            }
            report.illustrate(&mut self.figures);
        }
        let drawn = Vec::from_iter(self.figures.iter().map(|Figure { key, .. }| key.clone()));
        let (mut summary, mut keys) = (RunSummary::default(), Vec::new());
        for (part, drawn) in cluster.gather(&(self.reject_log.summary.clone(), drawn))? {
            summary.add(&part);
            keys.extend(drawn);
        }
        Ok((summary, keys))
    }

    /// Draws the plot and, if the input has `finished`, judges the run.
    pub(super) fn conclude(
        self,
        summary: &RunSummary,
        drawn: &[String],
        finished: bool,
    ) -> Result<(), Error> {
        let Unopened { plan, plot, .. } = self.parts;
        plot.map_or(Ok(()), |plot| plot.write(&self.figures))?;
        if !finished || summary.is_empty() {
            return Ok(());
        }
        summary.verdict()?;
        match plan.options.plot_key.iter().find(|key| !drawn.contains(key)) {
            Some(key) => Err(Error::Stopped(format!("--plot-key {key:?} is not a key of the records read"))),
            None => Ok(()),
        }
    }
}

/// Writes aligned text unless a file or a format was named. Returns the number of lines.
fn write_table(options: &SinkOptions, name: &str, table: &Table, mut schema: Schema) -> Result<u64, Error> {
    let results = table.results();
    let lines = results.heads.len();
    if options.format()?.is_some() {
        schema.values.clear();
        let format = Format::new(options.style(name)?, &schema, &table.columns);
        let mut sink = Sink::new(OutputFile::create(options.file())?, &format)?;
        sink.write(&format.render(Arc::new(results)), 0..lines)?;
        sink.close()?;
    } else {
        io::stdout().write_all(table.to_string().as_bytes()).map_err(Error::io("standard output"))?;
    }
    Ok(lines as u64)
}
