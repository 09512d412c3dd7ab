//! Format 1 of a segment's frames, which version 0.1 wrote, and their conversion to the working types.
//!
//! The frames are positional bincode. So the structs here are frozen: the order and types of their
//! fields and the order of their variants never change, and they hold no working type.

use serde::Deserialize;

use super::wire::DecodeError;
use crate::input::{self, KeyDigest, LogEntry};
use crate::{Texts, record};

/// What follows the format's number in a segment's first frame.
#[derive(Deserialize)]
pub(super) struct Opening {
    receipts: Vec<(u128, Receipt)>,
}

#[derive(Deserialize)]
pub(super) struct Entry {
    batch: Batch,
    receipts: Vec<(u128, Receipt)>,
    /// A followed file's index, and its position as JSON.
    followed: Option<(u32, String)>,
}

#[derive(Deserialize)]
struct Batch {
    /// Always 0, as a batch was logged before it was split.
    _worker: u64,
    keys: Strings,
    readings: Readings,
    /// For each reading, the index of its key.
    owners: Vec<u32>,
    /// For each reading, its place among the readings and rejects.
    orders: Vec<u64>,
    rejects: Vec<Reject>,
    counters: Counters,
    lenient: bool,
    signal: Option<Signal>,
}

/// Strings end to end, with the offset at which each ends.
#[derive(Deserialize)]
struct Strings {
    text: String,
    ends: Vec<usize>,
}

#[derive(Deserialize)]
struct Readings {
    heads: Vec<Head>,
    /// `dimensions` numbers for each reading.
    values: Vec<f64>,
    dimensions: usize,
    /// Each reading's joined cells of text, or nothing if the readings have no text.
    texts: Strings,
}

#[derive(Deserialize)]
struct Head {
    time: i64,
    weight: f64,
    origin: Origin,
    fold: i32,
    places: u8,
    stamped: bool,
}

#[derive(Deserialize)]
struct Origin {
    source: u32,
    line: u64,
}

#[derive(Deserialize)]
struct Reject {
    reason: Reason,
    detail: String,
    text: String,
    origin: Origin,
    order: u128,
}

#[derive(Clone, Copy, Deserialize)]
enum Reason {
    Encoding,
    Malformed,
    BadTime,
    BadKey,
    BadValue,
    WrongClock,
    TooOld,
    Duplicate,
    Fatal,
}

const REASONS: [Reason; 9] = [
    Reason::Encoding,
    Reason::Malformed,
    Reason::BadTime,
    Reason::BadKey,
    Reason::BadValue,
    Reason::WrongClock,
    Reason::TooOld,
    Reason::Duplicate,
    Reason::Fatal,
];

#[derive(Deserialize)]
struct Counters {
    rows: u64,
    readings: u64,
    missing: u64,
    replaced: u64,
    late: u64,
    /// A count for each of [`REASONS`].
    rejected: [u64; 9],
}

/// The first variant of the signals, and the only one that was ever logged.
#[derive(Deserialize)]
enum Signal {
    Tick { source: u32, nanos: i64 },
}

#[derive(Deserialize)]
struct Receipt {
    rows: u64,
    accepted: u64,
    missing: u64,
    rejected: u64,
    bad_lines: Vec<BadLine>,
    duplicate: bool,
}

#[derive(Deserialize)]
struct BadLine {
    line: u64,
    reason: String,
    detail: String,
}

impl Opening {
    pub(super) fn into_receipts(self) -> Vec<(KeyDigest, input::Receipt)> {
        convert_receipts(self.receipts)
    }
}

impl Entry {
    pub(super) fn into_log_entry(self) -> Result<LogEntry, DecodeError> {
        let followed = match self.followed {
            Some((input, position)) => Some((input, serde_json::from_str(&position)?)),
            None => None,
        };
        Ok(LogEntry { batch: self.batch.convert()?, receipts: convert_receipts(self.receipts), followed })
    }
}

impl Batch {
    /// Whether each reading has a key, and a place after that of the reading before.
    fn is_whole(&self) -> bool {
        let count = self.readings.heads.len();
        self.owners.len() == count
            && self.owners.iter().all(|&owner| (owner as usize) < self.keys.ends.len())
            && self.orders.len() == count
            && self.orders.is_sorted_by(|a, b| a < b)
            && self.orders.last().is_none_or(|&last| last < (count + self.rejects.len()) as u64)
    }

    fn convert(self) -> Result<record::Batch, DecodeError> {
        if !self.is_whole() {
            return Err(DecodeError::Invalid("a reading has no key or no place".into()));
        }
        let mut batch = record::Batch {
            readings: self.readings.convert()?,
            owners: self.owners,
            orders: self.orders,
            rejects: self.rejects.into_iter().map(Reject::convert).collect(),
            counters: self.counters.convert(),
            lenient: self.lenient,
            signal: self.signal.map(|Signal::Tick { source, nanos }| record::Signal::Tick { source, nanos }),
            ..record::Batch::default()
        };
        for key in self.keys.split()? {
            batch.keys.push(key);
        }
        Ok(batch)
    }
}

impl Strings {
    fn split(&self) -> Result<Vec<&str>, DecodeError> {
        let mut strings = Vec::with_capacity(self.ends.len());
        let mut start = 0;
        for &end in &self.ends {
            let Some(string) = self.text.get(start..end) else {
                return Err(DecodeError::Invalid("a string lies outside its text".into()));
            };
            strings.push(string);
            start = end;
        }
        Ok(strings)
    }
}

impl Readings {
    fn convert(self) -> Result<record::Readings, DecodeError> {
        if self.heads.len().checked_mul(self.dimensions) != Some(self.values.len()) {
            return Err(DecodeError::Invalid("the values do not match the readings".into()));
        }
        let texts = self.texts.split()?;
        let mut readings = record::Readings::default();
        for (index, head) in self.heads.into_iter().enumerate() {
            readings.push(record::Reading {
                head: head.convert(),
                values: &self.values[index * self.dimensions..][..self.dimensions],
                texts: Texts::new(texts.get(index).unwrap_or(&"")),
            });
        }
        Ok(readings)
    }
}

impl Head {
    fn convert(self) -> record::Head {
        let Self { time, weight, origin, fold, places, stamped } = self;
        record::Head {
            time,
            weight,
            origin: origin.convert(),
            fold,
            places,
            stamped,
            ..record::Head::default()
        }
    }
}

impl Origin {
    fn convert(self) -> record::Origin {
        record::Origin { source: self.source, line: self.line }
    }
}

impl Reject {
    fn convert(self) -> record::Reject {
        let Self { reason, detail, text, origin, order } = self;
        record::Reject { order, ..record::Reject::new(reason.convert(), detail, text, origin.convert()) }
    }
}

impl Reason {
    fn convert(self) -> record::Reason {
        match self {
            Self::Encoding => record::Reason::Encoding,
            Self::Malformed => record::Reason::Malformed,
            Self::BadTime => record::Reason::BadTime,
            Self::BadKey => record::Reason::BadKey,
            Self::BadValue => record::Reason::BadValue,
            Self::WrongClock => record::Reason::WrongClock,
            Self::TooOld => record::Reason::TooOld,
            Self::Duplicate => record::Reason::Duplicate,
            Self::Fatal => record::Reason::Fatal,
        }
    }
}

impl Counters {
    fn convert(self) -> record::Counters {
        let mut counters = record::Counters::default();
        counters.rows = self.rows;
        counters.readings = self.readings;
        counters.missing = self.missing;
        counters.replaced = self.replaced;
        counters.late = self.late;
        for (reason, count) in REASONS.into_iter().zip(self.rejected) {
            counters.reject(reason.convert(), count);
        }
        counters
    }
}

impl Receipt {
    fn convert(self) -> input::Receipt {
        let Self { rows, accepted, missing, rejected, bad_lines, duplicate } = self;
        let bad_lines = bad_lines
            .into_iter()
            .map(|BadLine { line, reason, detail }| input::BadLine { line, reason, detail })
            .collect();
        input::Receipt {
            dropped: 0,
            rows,
            accepted,
            missing,
            rejected,
            bad_lines,
            duplicate,
            ..input::Receipt::default()
        }
    }
}

fn convert_receipts(receipts: Vec<(u128, Receipt)>) -> Vec<(KeyDigest, input::Receipt)> {
    receipts.into_iter().map(|(key, receipt)| (key, receipt.convert())).collect()
}
