//! The file of labelled intervals that `--labels` names.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use super::{InputOptions, Reader, ResolvedColumns, Source};
use crate::error::Error;
use crate::{Clock, limits};

/// A time in which something was wrong.
pub(crate) struct Label {
    /// Empty if it holds for every key.
    pub(crate) key: String,
    /// Its start and end.
    pub(crate) times: [i64; 2],
}

/// Reads the columns `start` and `end` as the data's own times are read, onto the data's `clock`.
pub(crate) fn read_labels(path: &Path, data: &InputOptions, clock: Clock) -> Result<Vec<Label>, Error> {
    let problem = |problem: String| Error::Input { name: path.display().to_string(), problem };
    let read = |column: &str, key: &[String]| {
        let options = InputOptions {
            time: vec![column.to_owned()],
            key: key.to_vec(),
            valueless: true,
            time_format: data.time_format.clone(),
            timezone: data.timezone.clone(),
            encoding: data.encoding,
            ..InputOptions::default()
        };
        Reader::of_file(Source::new(path), options)
    };
    // A column of remarks must not be taken for a key, so only these names make one.
    let names = [vec!["key".to_owned()], data.key.clone()];
    let key = names.into_iter().find(|key| !key.is_empty() && read("start", key).is_ok());
    let key = key.unwrap_or_else(|| vec!["none".to_owned()]);
    let [starts, ends] = ["start", "end"].map(|column| match read(column, &key) {
        Err(Error::Input { problem: cause, .. }) => Err(problem(format!(
            "labels need the columns start and end, which are read like --time: {cause}"
        ))),
        reader => times(reader?, clock).map_err(problem),
    });
    let label = |((line, (key, start)), (_, end)): ((u64, (String, i64)), (String, i64))| match start <= end {
        true => Ok(Label { key, times: [start, end] }),
        false => Err(problem(format!("line {line}: the interval ends before it starts"))),
    };
    starts?.into_iter().zip(ends?.into_values()).map(label).collect()
}

/// The key and time of every line.
fn times(
    (reader, choice): (Reader, ResolvedColumns),
    clock: Clock,
) -> Result<BTreeMap<u64, (String, i64)>, String> {
    // The same digits mean the same time, whatever unit was inferred from their size.
    let (from, to) = match (choice.clock, clock) {
        (Clock::Dates, Clock::Dates) => (0, 0),
        (Clock::Numbers { decimals: from }, Clock::Numbers { decimals: to }) => (from, to),
        (Clock::Numbers { decimals: from }, Clock::Positions) => (from, 0),
        _ => return Err("of the labels and the data, one has dates for times and the other numbers".into()),
    };
    let convert = |time: i64| {
        let ticks = i128::from(time) * 10i128.pow(to.into()) / 10i128.pow(from.into());
        ticks.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    };
    let (mut lines, mut problem) = (BTreeMap::new(), None);
    reader.run(&mut |work, _| {
        let batch = work.into_batch();
        for (head, &owner) in batch.readings.heads.iter().zip(&batch.owners) {
            lines.insert(head.origin.line, (batch.keys.get(owner).to_owned(), convert(head.time)));
        }
        problem = match batch.rejects.first() {
            Some(reject) => Some(format!("line {}: {}", reject.origin.line, reject.detail)),
            None => (lines.len() > limits::LABELS)
                .then(|| format!("it has more than {} intervals", limits::LABELS)),
        };
        if problem.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    problem.map_or(Ok(lines), Err)
}
