//! One operator over the inputs, from the checks to the closing summary.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use super::options::JobOptions;
use crate::error::Error;
use crate::input::{Console, InputOptions, Reader, Source, read_points};
use crate::output::{Consumer, Format, Ledger, Sink, Writer};
use crate::plot::Plot;
use crate::report::{Report, Table};
use crate::{Operator, Schema, SettingError, dataflow, limits};

/// An operator, and the report that takes the place of its rows if there is one.
pub(super) type Task = (Operator, Option<Box<dyn Report>>);

pub(super) fn run(
    job: &JobOptions,
    input: InputOptions,
    build: &dyn Fn(Schema, &InputOptions) -> Result<Task, Error>,
) -> Result<(), Error> {
    let workers = SettingError::within("workers", job.workers, 1..=limits::WORKERS)?;
    let (kind, plotted) = (job.format()?, job.plotted()?);
    job.check_targets()?;
    if job.inputs.is_empty() && io::stdin().is_terminal() {
        return Err(Error::Input {
            name: "no input".into(),
            problem: "name a file, or - to read standard input".into(),
        });
    }
    let sources = job.sources();
    let names = sources.iter().map(Source::to_string).collect();
    let console = Console::new(&sources, job.quiet);
    let mut reader = Reader::open(sources, input, console.clone())?;
    let (mut operator, report) = build(reader.schema(), reader.options())?;
    if let Some(path) = &job.at {
        let points = read_points(path, &operator.schema().values, reader.options().encoding)?;
        operator = operator.at(&points)?;
    }
    operator.plotted.clone_from(&plotted);
    reader.pace(operator.rows_per_record(), operator.patience());
    // A bar between rows on the same terminal would garble both.
    if report.is_some() || job.output().is_some() || !io::stdout().is_terminal() {
        console.show_bar();
    }

    let schema = operator.schema().clone();
    let plot = job.plot.as_deref().map(|path| Plot::create(path, schema.clock)).transpose()?;
    let mut ledger = Ledger::new(names, job.rejects.as_deref(), job.strict, job.raw_text)?;
    let format = Format::new(kind.unwrap_or_default(), &schema, operator.columns(), job.raw_text);
    let flow = |consumer: &mut dyn Consumer, format| {
        let mut writer = Writer::new(consumer, &mut ledger);
        let outcome = dataflow::run(reader, operator, workers, format, &mut writer);
        console.finish();
        outcome.map(|()| writer.figures(plotted.as_ref().map_or(0, |plotted| plotted.most())))
    };
    let figures = if let Some(mut report) = report {
        let mut figures = flow(&mut report, None)?;
        ledger.verdict()?;
        let table = report.table().map_err(Error::Stopped)?;
        ledger.written = write_table(job, &table, schema)?;
        report.illustrate(&mut figures);
        figures
    } else {
        let mut sink = Sink::create(job.output(), &format)?;
        let (outcome, closed) = (flow(&mut sink, Some(Arc::new(format))), sink.close());
        outcome.and_then(|figures| closed.map(|()| figures))?
    };
    console.note(ledger.summary());
    ledger.verdict()?;
    let undrawn = |key: &&String| figures.iter().all(|figure| figure.key != **key);
    let unknown =
        job.plot_key.iter().find(undrawn).map(|key| format!("--plot-key {key:?} is not a key of the input"));
    plot.map_or(Ok(()), |plot| plot.write(&figures))?;
    unknown.map_or(Ok(()), |problem| Err(Error::Stopped(problem)))
}

/// Writes aligned text unless a file or a format was named. Returns the number of lines.
fn write_table(job: &JobOptions, table: &Table, mut schema: Schema) -> Result<u64, Error> {
    let results = table.results();
    let lines = results.heads.len();
    if let Some(kind) = job.format()? {
        schema.values.clear();
        let format = Format::new(kind, &schema, &table.columns, job.raw_text);
        let mut sink = Sink::create(job.output(), &format)?;
        sink.write(&format.render(results), 0..lines)?;
        sink.close()?;
    } else {
        io::stdout().write_all(table.to_string().as_bytes()).map_err(Error::io("standard output"))?;
    }
    Ok(lines as u64)
}
