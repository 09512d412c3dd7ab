//! All that one stage writes: its sinks or its report, its rejects, its plot and its summary.
//!
//! [`PendingOutputs`] has checked all that it can without touching a file. Opening it gives [`StageOutputs`],
//! which the job writes to, closes, summarizes and concludes, in that order.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use super::plan::StagePlan;
use super::sink::SinkOptions;
use crate::Schema;
use crate::cluster::Cluster;
use crate::console::Console;
use crate::engine::Stage;
use crate::error::Error;
use crate::output::{
    Consumer, DeliveryContext, Format, OutputFile, RejectLog, RemoteSink, ReservedFile, RunSummary, Sink,
    SinkStage, Writer,
};
use crate::plot::Plot;
use crate::record::Figure;
use crate::report::{Report, ReportTable};

/// A file that checkpoints follow. Without a path it is standard output.
pub(super) struct Target<'a> {
    pub(super) path: Option<&'a Path>,
    /// The format of the file's rows, or `None` for rejects.
    pub(super) format: Option<Arc<Format>>,
}

/// A stage's outputs, before any has been changed.
pub(super) struct PendingOutputs<'a> {
    plan: &'a StagePlan,
    schema: Schema,
    /// The operator's cell that marks an alert, if it has one.
    event_cell: Option<usize>,
    /// A format for each sink, unless a report takes the rows.
    pub(super) formats: Vec<Arc<Format>>,
    report: Option<Box<dyn Report>>,
    plot: Option<Plot>,
    /// Whether the stage is a stand-in, whose files are only reserved.
    is_unbuilt: bool,
}

/// A stage's open outputs.
pub(super) struct StageOutputs<'a> {
    pending: PendingOutputs<'a>,
    sinks: Vec<OpenSink>,
    reject_log: RejectLog,
    figures: Vec<Figure>,
}

/// What all the processes together have done for one stage.
#[derive(Default)]
pub(super) struct StageTotals {
    pub(super) summary: RunSummary,
    /// The keys that are in a plot.
    drawn_keys: Vec<String>,
}

enum OpenSink {
    File(Box<Sink>),
    Remote(Box<RemoteSink>),
    Reserved(Box<ReservedFile>),
}

/// A format for each of a stage's sinks.
pub(super) fn formats(plan: &StagePlan, stage: &Stage) -> Result<Vec<Arc<Format>>, Error> {
    let mut formats = Vec::new();
    for sink in &plan.sinks {
        let style = sink.style(&plan.identity.name)?;
        formats.push(Arc::new(Format::new(style, stage.operator.schema(), stage.operator.columns())));
    }
    Ok(formats)
}

/// The files that a stage writes as it goes: those of its sinks, which have these `formats`, and then its rejects.
pub(super) fn targets<'a>(plan: &'a StagePlan, formats: &[Arc<Format>]) -> Vec<Target<'a>> {
    let mut targets = Vec::new();
    for (sink, format) in plan.sinks.iter().zip(formats) {
        if sink.url().is_none() {
            targets.push(Target { path: sink.file(), format: Some(Arc::clone(format)) });
        }
    }
    if let Some(path) = &plan.options.rejects {
        targets.push(Target { path: Some(path), format: None });
    }
    targets
}

impl<'a> PendingOutputs<'a> {
    pub(super) fn new(
        plan: &'a StagePlan,
        stage: &Stage,
        report: Option<Box<dyn Report>>,
    ) -> Result<Self, Error> {
        let schema = stage.operator.schema().clone();
        let formats = if report.is_none() { formats(plan, stage)? } else { Vec::new() };
        Ok(Self {
            plan,
            schema,
            event_cell: stage.operator.plan.event_cell(),
            formats,
            report,
            plot: None,
            is_unbuilt: stage.unbuilt.is_some(),
        })
    }

    /// Creates the plot's file before any other output is changed, so that a bad path costs no rows.
    pub(super) fn create_plot(&mut self) -> Result<(), Error> {
        if let Some(path) = &self.plan.options.plot {
            self.plot = Some(Plot::create(path, self.schema.clock)?);
        }
        Ok(())
    }

    pub(super) fn targets(&self) -> Vec<Target<'a>> {
        targets(self.plan, &self.formats)
    }

    /// Takes one of `files` for each target. `summary` counts the rows before this run.
    pub(super) fn open(
        self,
        files: &mut impl Iterator<Item = OutputFile>,
        input_names: Vec<String>,
        summary: RunSummary,
        strict: bool,
        dispatch: &DeliveryContext<'_>,
    ) -> Result<StageOutputs<'a>, Error> {
        for warning in self.plan.sinks.iter().filter_map(SinkOptions::format_warning) {
            dispatch.console.warn(warning);
        }
        let sinks = self.open_sinks(files, dispatch)?;
        let rejects = if self.plan.options.rejects.is_some() { files.next() } else { None };
        let raw_text = self.plan.sinks.first().is_some_and(|sink| sink.raw_text);
        let reject_log = RejectLog::new(input_names, rejects, summary, strict, raw_text)?;
        Ok(StageOutputs { pending: self, sinks, reject_log, figures: Vec::new() })
    }

    fn open_sinks(
        &self,
        files: &mut impl Iterator<Item = OutputFile>,
        dispatch: &DeliveryContext<'_>,
    ) -> Result<Vec<OpenSink>, Error> {
        let mut sinks = Vec::new();
        for (sink, format) in self.plan.sinks.iter().zip(&self.formats) {
            match sink.destination()? {
                Some(_) if self.is_unbuilt => {}
                Some(destination) => {
                    let stage = SinkStage {
                        name: &self.plan.identity.name,
                        schema: &self.schema,
                        event_cell: self.event_cell,
                    };
                    let remote =
                        RemoteSink::start(destination, format, stage, sink.skips_history(), dispatch)?;
                    sinks.push(OpenSink::Remote(Box::new(remote)));
                }
                None => {
                    let file = files.next().expect("each target has a file");
                    sinks.push(if self.is_unbuilt {
                        OpenSink::Reserved(Box::new(ReservedFile(file)))
                    } else {
                        OpenSink::File(Box::new(Sink::new(file, format)?))
                    });
                }
            }
        }
        Ok(sinks)
    }
}

impl StageOutputs<'_> {
    /// Opens the sinks of a stage that was a stand-in until now, on the files that were reserved for them.
    pub(super) fn take_built(
        &mut self,
        stage: &Stage,
        report: Option<Box<dyn Report>>,
        dispatch: &DeliveryContext<'_>,
    ) -> Result<(), Error> {
        self.pending = PendingOutputs::new(self.pending.plan, stage, report)?;
        self.pending.create_plot()?;
        let mut files = Vec::new();
        for sink in self.sinks.drain(..) {
            if let OpenSink::Reserved(reserved) = sink {
                files.push(reserved.0);
            }
        }
        self.sinks = self.pending.open_sinks(&mut files.into_iter(), dispatch)?;
        Ok(())
    }

    pub(super) fn writer(&mut self) -> Writer<'_> {
        let mut consumers = Vec::<&mut dyn Consumer>::new();
        for sink in &mut self.sinks {
            match sink {
                OpenSink::File(sink) => consumers.push(&mut **sink),
                OpenSink::Remote(sink) => consumers.push(&mut **sink),
                OpenSink::Reserved(file) => consumers.push(&mut **file),
            }
        }
        if let Some(report) = &mut self.pending.report {
            consumers.push(report);
        }
        Writer::new(consumers, &mut self.reject_log, &mut self.figures)
    }

    /// Completes the sinks with the rows written so far, also after a failure.
    pub(super) fn close(&mut self) -> Result<(), Error> {
        // Files come first, so that they are whole even if a server never answers.
        self.sinks.sort_by_key(|sink| matches!(sink, OpenSink::Remote(_)));
        let mut outcomes = Vec::new();
        for sink in self.sinks.drain(..) {
            outcomes.push(match sink {
                OpenSink::File(sink) => sink.close(),
                OpenSink::Remote(sink) => sink.close(),
                OpenSink::Reserved(_) => Ok(()),
            });
        }
        first_error(outcomes)
    }

    /// Writes the report, if there is one, and adds up what all the processes have done.
    pub(super) fn summarize(&mut self, cluster: &Cluster, console: &Console) -> Result<StageTotals, Error> {
        let most_figures = self.pending.plan.options.plotted()?.map_or(0, |plotted| plotted.most());
        self.figures.sort_by_key(|figure| figure.order);
        self.figures.truncate(most_figures);
        self.write_report(console)?;

        let drawn_keys = Vec::from_iter(self.figures.iter().map(|figure| figure.key.clone()));
        let mut totals = StageTotals::default();
        for (summary, drawn_keys) in cluster.gather(&(self.reject_log.summary.clone(), drawn_keys))? {
            totals.summary.add(&summary);
            totals.drawn_keys.extend(drawn_keys);
        }
        Ok(totals)
    }

    fn write_report(&mut self, console: &Console) -> Result<(), Error> {
        let PendingOutputs { plan, schema, report, .. } = &self.pending;
        let Some(report) = report else { return Ok(()) };
        self.reject_log.summary.verdict()?;
        if let Some(warning) = report.warning() {
            console.warn(warning);
        }
        let table = report.table().map_err(Error::Stopped)?;
        for sink in &plan.sinks {
            self.reject_log.summary.written = write_table(sink, &plan.identity.name, &table, schema.clone())?;
        }
        report.illustrate(&mut self.figures);
        Ok(())
    }

    /// Draws the plot. If the input has `finished`, it fails a run that was mostly rejects or that lacked a
    /// key to be drawn.
    pub(super) fn conclude(self, totals: &StageTotals, finished: bool) -> Result<(), Error> {
        let PendingOutputs { plan, plot, .. } = self.pending;
        if let Some(plot) = plot {
            plot.write(&self.figures)?;
        }
        if !finished || totals.summary.is_empty() {
            return Ok(());
        }
        totals.summary.verdict()?;
        match plan.options.plot_key.iter().find(|key| !totals.drawn_keys.contains(key)) {
            Some(key) => Err(Error::Stopped(format!("--plot-key {key:?} is not a key of the records read"))),
            None => Ok(()),
        }
    }
}

/// The first failure among steps that were all taken, whatever became of the others.
pub(super) fn first_error(outcomes: Vec<Result<(), Error>>) -> Result<(), Error> {
    outcomes.into_iter().collect()
}

/// Writes aligned text unless a file or a format was named. Returns the number of lines.
fn write_table(
    options: &SinkOptions,
    name: &str,
    table: &ReportTable,
    mut schema: Schema,
) -> Result<u64, Error> {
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
