//! One process of a job, from the checks to the closing summary.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use super::inputs::open_inputs;
use super::options::JobOptions;
use super::resume::{Outputs, Resumption};
use crate::alarm::Alarm;
use crate::cluster::Cluster;
use crate::dataflow::Job;
use crate::error::Error;
use crate::flags::Flags;
use crate::input::{Console, InputOptions, read_points};
use crate::output::{Account, Consumer, Format, Ledger, OutputFile, Sink, Writer};
use crate::plot::Plot;
use crate::record::Figure;
use crate::report::{Report, Table};
use crate::{Operator, Schema, SettingError};

/// An operator, and the report that takes the place of its rows if there is one.
pub(super) type Task = (Operator, Option<Box<dyn Report>>);
pub(super) type Build = Box<dyn Fn(Schema, &InputOptions) -> Result<Task, Error> + Send>;

/// A command line, parsed.
pub(super) struct Invocation {
    /// The estimator's name, and the version of its state.
    pub(super) operator: (String, u32),
    pub(super) flags: Flags,
    pub(super) job: JobOptions,
    pub(super) input: InputOptions,
    pub(super) build: Build,
}

/// Tells whether the input ended; otherwise a signal stopped it. `starting` is called once
/// nothing more is to be waited for.
pub(super) fn run(
    invocation: Invocation,
    cluster: &Arc<Cluster>,
    console: &Console,
    alarm: &Alarm,
    starting: impl FnOnce(),
) -> Result<bool, Error> {
    let resumption = Resumption::find(&invocation, cluster, console)?;
    let Invocation { job, input, build, .. } = invocation;
    let (mut reader, inputs, choice) =
        open_inputs(&job, input, resumption.as_ref().and_then(Resumption::saved), cluster, console)?;
    let (mut operator, report) = build(choice.schema(), reader.options())?;
    if let Some(path) = &job.at {
        let points = read_points(path, operator.points()?, operator.schema(), reader.options())?;
        operator = operator.at(&points)?;
    }
    if report.is_some() && (job.state.is_some() || cluster.processes() > 1) {
        let option = if job.state.is_some() { "state" } else { "hosts" };
        return Err(SettingError::new(
            option,
            "with backtest",
            "its table needs one whole run in one process",
        )
        .into());
    }
    let plotted = job.plotted()?;
    operator.plotted.clone_from(&plotted);
    reader.pace(operator.rows_per_record(), job.state.is_some(), operator.patience());
    // A bar between rows on the same terminal would garble both.
    if report.is_some() || job.output().is_some() || !io::stdout().is_terminal() {
        console.show_bar();
    }

    let (schema, names) =
        (operator.schema().clone(), Vec::from_iter(inputs.iter().map(|input| input.place.name.clone())));
    let format = Format::new(job.format()?.unwrap_or_default(), &schema, operator.columns(), job.raw_text);
    let plot = job.plot.as_deref().map(|path| Plot::create(path, schema.clock)).transpose()?;
    let (Outputs { results, rejects, account }, storage) = match resumption {
        Some(resumption) => resumption.start(&job, &format, inputs, choice, cluster, console)?,
        None => (Outputs::create(&job, report.is_none())?, None),
    };
    let mut ledger = Ledger::new(names, rejects, account, job.strict, job.raw_text)?;
    let folder = storage.as_ref().map(|storage| storage.folder.clone());
    starting();

    let dataflow = Job {
        reader,
        operator,
        workers: job.workers,
        cluster: Arc::clone(cluster),
        storage,
        alarm: alarm.clone(),
    };
    let flow = |consumer: &mut dyn Consumer, format| {
        let mut writer = Writer::new(consumer, &mut ledger);
        let finished = dataflow.run(format, &mut writer);
        console.finish();
        finished
            .map(|finished| (finished, writer.figures(plotted.as_ref().map_or(0, |plotted| plotted.most()))))
    };
    let (finished, figures) = if let Some(mut report) = report {
        let (finished, mut figures) = flow(&mut report, None)?;
        ledger.account.verdict()?;
        report.warning().iter().for_each(|warning| console.warn(warning));
        ledger.account.written = write_table(&job, &report.table().map_err(Error::Stopped)?, schema)?;
        report.illustrate(&mut figures);
        (finished, figures)
    } else {
        let mut sink = Sink::new(results.expect("rows have a file"), &format)?;
        let (outcome, closed) = (flow(&mut sink, Some(Arc::new(format))), sink.close());
        outcome.and_then(|outcome| closed.map(|()| outcome))?
    };

    let drawn = Vec::from_iter(figures.iter().map(|Figure { key, .. }| key.clone()));
    let (accounts, drawn): (Vec<_>, Vec<_>) = cluster.gather(&(ledger.account, drawn))?.into_iter().unzip();
    folder.filter(|_| cluster.process == 0).map_or(Ok(()), |folder| folder.set_running(false))?;
    cluster.leave();
    let mut account = Account::default();
    accounts.iter().for_each(|part| account.add(part));
    console.note(account.summary(job.rejects.is_some()));
    plot.map_or(Ok(()), |plot| plot.write(&figures))?;
    if finished && !account.is_empty() {
        account.verdict()?;
        if let Some(key) = job.plot_key.iter().find(|key| !drawn.iter().any(|keys| keys.contains(key))) {
            return Err(Error::Stopped(format!("--plot-key {key:?} is not a key of the records read")));
        }
    }
    Ok(finished)
}

/// Writes aligned text unless a file or a format was named. Returns the number of lines.
fn write_table(job: &JobOptions, table: &Table, mut schema: Schema) -> Result<u64, Error> {
    let results = table.results();
    let lines = results.heads.len();
    if let Some(kind) = job.format()? {
        schema.values.clear();
        let format = Format::new(kind, &schema, &table.columns, job.raw_text);
        let mut sink = Sink::new(OutputFile::create(job.output())?, &format)?;
        sink.write(&format.render(results), 0..lines)?;
        sink.close()?;
    } else {
        io::stdout().write_all(table.to_string().as_bytes()).map_err(Error::io("standard output"))?;
    }
    Ok(lines as u64)
}
