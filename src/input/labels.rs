//! The file of labelled intervals that `--labels` names.
//!
//! A reader knows one time in each row, so the file is read twice: for the starts, and for the ends.

use std::collections::BTreeMap;
use std::path::Path;

use super::InputOptions;
use super::side_file::SideFile;
use crate::error::Error;
use crate::{Clock, limits};

/// A time in which something was wrong.
pub(crate) struct Label {
    /// The key that the label is about. It is empty if the label holds for every key.
    pub(crate) key: String,
    /// The interval's start and end.
    pub(crate) times: [i64; 2],
}

/// The key and the time of each line, by its number.
type TimesByLine = BTreeMap<u64, (String, i64)>;

/// Reads the columns `start` and `end` as the data's own times are read, onto the data's `clock`.
pub(crate) fn read_labels(path: &Path, data: &InputOptions, clock: Clock) -> Result<Vec<Label>, Error> {
    let refusal = |problem: String| Error::Input { name: path.display().to_string(), problem };
    let key = key_columns(path, data);
    let read_column = |column| match open(path, column, &key, data) {
        Ok(file) => read_times(file, clock).map_err(refusal),
        Err(Error::Input { problem, .. }) => Err(refusal(format!(
            "labels need the columns start and end, which are read like --time: {problem}"
        ))),
        Err(error) => Err(error),
    };
    let starts = read_column("start")?;
    let ends = read_column("end")?;
    let mut labels = Vec::new();
    for ((line, (key, start)), (_, end)) in starts.into_iter().zip(ends.into_values()) {
        if end < start {
            return Err(refusal(format!("line {line}: the interval ends before it starts")));
        }
        labels.push(Label { key, times: [start, end] });
    }
    Ok(labels)
}

/// A column of remarks must not be taken for a key, so only `key` and the data's own key columns make one.
fn key_columns(path: &Path, data: &InputOptions) -> Vec<String> {
    for key in [vec!["key".to_owned()], data.key.clone()] {
        if !key.is_empty() && open(path, "start", &key, data).is_ok() {
            return key;
        }
    }
    vec!["none".to_owned()]
}

fn open(path: &Path, time: &str, key: &[String], data: &InputOptions) -> Result<SideFile, Error> {
    let options = InputOptions {
        time: vec![time.to_owned()],
        key: key.to_vec(),
        valueless: true,
        time_format: data.time_format.clone(),
        timezone: data.timezone.clone(),
        encoding: data.encoding,
        ..InputOptions::default()
    };
    SideFile::open(path, options)
}

fn read_times(file: SideFile, clock: Clock) -> Result<TimesByLine, String> {
    // The same digits mean the same time, whatever unit was inferred from their size.
    let (from, to) = match (file.clock, clock) {
        (Clock::Dates, Clock::Dates) => (0, 0),
        (Clock::Numbers { decimals: from }, Clock::Numbers { decimals: to }) => (from, to),
        (Clock::Numbers { decimals: from }, Clock::Positions) => (from, 0),
        _ => return Err("of the labels and the data, one has dates for times and the other numbers".into()),
    };
    let convert = |time: i64| {
        let ticks = i128::from(time) * 10i128.pow(to.into()) / 10i128.pow(from.into());
        ticks.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    };
    let mut lines = BTreeMap::new();
    file.read(|batch| {
        for (head, &owner) in batch.readings.heads.iter().zip(&batch.owners) {
            lines.insert(head.origin.line, (batch.keys.get(owner).to_owned(), convert(head.time)));
        }
        if lines.len() > limits::LABELS {
            return Err(format!("it has more than {} intervals", limits::LABELS));
        }
        Ok(())
    })?;
    Ok(lines)
}
