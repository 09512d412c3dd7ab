//! One operator over the inputs, from the checks to the closing summary.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use super::options::JobOptions;
use crate::error::Error;
use crate::input::{Console, InputOptions, Reader, Source, read_points};
use crate::output::{Format, Ledger, Writer};
use crate::{Operator, Schema, SettingError, dataflow, limits};

pub(super) fn run(
    job: &JobOptions,
    input: InputOptions,
    build: impl FnOnce(Schema) -> Result<Operator, SettingError>,
) -> Result<(), Error> {
    let workers = SettingError::within("workers", job.workers, 1..=limits::WORKERS)?;
    let kind = job.format()?;
    job.check_targets()?;
    if job.inputs.is_empty() && io::stdin().is_terminal() {
        return Err(Error::Input {
            name: "no input".into(),
            problem: "name a file, or - to read standard input".into(),
        });
    }
    let sources = job.sources();
    let names = sources.iter().map(Source::to_string).collect();
    // A bar between rows on the same terminal would garble both.
    let console = Console::new(&sources, job.quiet, job.output().is_some() || !io::stdout().is_terminal());
    let encoding = input.encoding;
    let mut reader = Reader::open(sources, input, console.clone())?;
    let mut operator = build(reader.schema())?;
    if let Some(path) = &job.at {
        let points = read_points(path, &operator.schema().values, encoding)?;
        operator = operator.at(&points)?;
    }
    reader.pace(operator.rows_per_record(), operator.patience());

    let format = Arc::new(Format::new(kind, &operator, job.raw_text));
    let ledger = Ledger::new(names, job.rejects.as_deref(), job.strict, job.raw_text)?;
    let mut writer = Writer::new(job.output(), &format, ledger)?;
    let outcome = dataflow::run(reader, operator, workers, format, &mut writer);
    console.finish();
    outcome.and(writer.close())?;
    console.note(writer.ledger.summary());
    writer.ledger.verdict()
}
