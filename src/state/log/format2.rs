//! Format 2 of a segment's frames, and their conversion from and to the working types.
//!
//! The frames are positional bincode. So the structs here are frozen: the order and types of their
//! fields never change, and they hold no working type. Two things can grow within the format:
//!
//! - A reason is stored by its name.
//! - [`Counts`] are a list, to whose end a later version may add.
//!
//! Strings are borrowed when a frame is written, and owned when it is read.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::wire::DecodeError;
use crate::input::{self, ColumnNames, IdempotencyCache, KeyDigest, LogEntry};
use crate::{Texts, record};

/// What follows the format's number in a segment's first frame.
#[derive(Serialize, Deserialize)]
pub(super) struct Opening<'a> {
    /// The names of a reading's numbers, and of its cells of text, which end with its tags.
    values: Vec<String>,
    texts: Vec<String>,
    tags: Vec<String>,
    /// The remembered receipts, oldest first.
    receipts: Vec<Receipt<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry<'a> {
    /// Each key once.
    keys: Vec<Cow<'a, str>>,
    /// In the order of the input. They take the places that the rejects leave free.
    readings: Vec<Reading>,
    /// Equally many numbers for each reading, end to end.
    values: Vec<f64>,
    /// For each reading its cells of text, each ended by a NUL. Empty if the readings have no text.
    texts: Vec<Cow<'a, str>>,
    /// In the order of the input.
    rejects: Vec<Reject<'a>>,
    /// Rows, readings, missing, replaced, late and dropped.
    counts: Counts,
    /// The count of rejected readings for each reason that has any.
    rejected: Vec<(Cow<'a, str>, u64)>,
    tick: Option<Tick>,
    receipts: Vec<Receipt<'a>>,
    followed: Option<Followed>,
    /// An instruction to a monitor, as JSON.
    instruction: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Reading {
    /// An index into the entry's keys.
    key: u32,
    time: i64,
    /// `None` for a weight of 1.
    weight: Option<f64>,
    /// The index of the input, and the line in it.
    input: u32,
    line: u64,
    /// For a local time that daylight saving repeats, the seconds to its second occurrence.
    fold: i32,
    /// The digits after the point of a numeric time.
    places: u8,
    /// Whether the time is that of the reading's arrival.
    stamped: bool,
    kind: record::SeriesKind,
}

#[derive(Serialize, Deserialize)]
struct Reject<'a> {
    /// The reject's place among the entry's readings and rejects, from 0.
    place: u64,
    reason: Cow<'a, str>,
    detail: Cow<'a, str>,
    text: Cow<'a, str>,
    /// The index of the input, and the line in it.
    input: u32,
    line: u64,
}

/// Counts in a fixed order. Zeros at the end are left out.
#[derive(Serialize, Deserialize)]
#[serde(from = "Vec<u64>")]
struct Counts(SmallVec<[u64; 6]>);

/// A `SmallVec` would reserve whatever length a frame claims.
impl From<Vec<u64>> for Counts {
    fn from(counts: Vec<u64>) -> Self {
        Self(counts.into())
    }
}

#[derive(Serialize, Deserialize)]
struct Tick {
    input: u32,
    nanos: i64,
}

#[derive(Serialize, Deserialize)]
struct Receipt<'a> {
    /// The first half of the SHA-256 of the post's idempotency key.
    key: [u8; 16],
    /// Rows, accepted, missing and rejected, the checksum of the post's body, and dropped.
    counts: Counts,
    bad_lines: Vec<BadLine<'a>>,
}

#[derive(Serialize, Deserialize)]
struct BadLine<'a> {
    line: u64,
    reason: Cow<'a, str>,
    detail: Cow<'a, str>,
}

/// The followed file that an entry came from.
#[derive(Serialize, Deserialize)]
struct Followed {
    input: u32,
    /// The file's position after the entry, as the JSON that a manifest has for it.
    position: String,
}

impl<'a> Opening<'a> {
    pub(super) fn new(columns: &ColumnNames, cache: &'a IdempotencyCache) -> Self {
        let ColumnNames { values, texts, tags } = columns.clone();
        Self {
            values,
            texts,
            tags,
            receipts: cache.iter().map(|(key, receipt)| Receipt::new(key, receipt)).collect(),
        }
    }

    pub(super) fn into_parts(self) -> (ColumnNames, Vec<(KeyDigest, input::Receipt)>) {
        let Self { values, texts, tags, receipts } = self;
        (ColumnNames { values, texts, tags }, receipts.into_iter().map(Receipt::convert).collect())
    }
}

impl<'a> Entry<'a> {
    pub(super) fn new(LogEntry { batch, receipts, followed }: &'a LogEntry) -> Self {
        let counters = &batch.counters;
        let mut entry = Self {
            keys: batch.keys.iter().map(Cow::Borrowed).collect(),
            readings: Vec::new(),
            values: Vec::new(),
            texts: Vec::new(),
            rejects: batch.rejects.iter().map(Reject::new).collect(),
            counts: Counts::new(&[
                counters.rows,
                counters.readings,
                counters.missing,
                counters.replaced,
                counters.late,
                counters.dropped,
            ]),
            rejected: rejected_by_name(counters),
            tick: batch.signal.map(Tick::new),
            receipts: receipts.iter().map(|(key, receipt)| Receipt::new(*key, receipt)).collect(),
            followed: followed.as_ref().map(|(input, position)| Followed {
                input: *input,
                position: serde_json::to_string(position).expect("a position is plain data"),
            }),
            instruction: batch
                .instruction
                .as_ref()
                .map(|own| serde_json::to_string(own).expect("an instruction is plain data")),
        };
        entry.add_readings(batch);
        debug_assert_eq!(entry.reading_places(), batch.orders, "a logged batch is whole");
        entry
    }

    fn add_readings(&mut self, batch: &'a record::Batch) {
        let count = batch.readings.len();
        if count > 0 {
            self.readings.reserve(count);
            self.values.reserve(count * batch.readings.get(0).values.len());
        }
        for (index, &key) in batch.owners.iter().enumerate() {
            let record::Reading { head, values, texts } = batch.readings.get(index);
            self.readings.push(Reading::new(key, head));
            self.values.extend(values.iter().copied());
            if !texts.is_empty() {
                self.texts.push(Cow::Borrowed(texts.joined()));
            }
        }
    }

    /// For each reading, its place among the readings and rejects.
    fn reading_places(&self) -> Vec<u64> {
        let mut places = Vec::with_capacity(self.readings.len());
        let mut rejects = self.rejects.iter().peekable();
        let mut place = 0;
        while places.len() < self.readings.len() {
            if rejects.next_if(|reject| reject.place == place).is_none() {
                places.push(place);
            }
            place += 1;
        }
        places
    }

    pub(super) fn into_log_entry(self) -> Result<LogEntry, DecodeError> {
        let mut batch = record::Batch {
            readings: self.convert_readings()?,
            owners: self.readings.iter().map(|reading| reading.key).collect(),
            orders: self.reading_places(),
            counters: self.convert_counters()?,
            rejects: self.rejects.into_iter().map(Reject::convert).collect::<Result<_, _>>()?,
            // Only live inputs are logged.
            lenient: true,
            signal: self.tick.map(|Tick { input, nanos }| record::Signal::Tick { source: input, nanos }),
            instruction: self.instruction.as_deref().map(serde_json::from_str).transpose()?,
            ..record::Batch::default()
        };
        for key in &self.keys {
            batch.keys.push(key);
        }
        let followed = match self.followed {
            Some(Followed { input, position }) => Some((input, serde_json::from_str(&position)?)),
            None => None,
        };
        Ok(LogEntry { batch, receipts: self.receipts.into_iter().map(Receipt::convert).collect(), followed })
    }

    fn convert_readings(&self) -> Result<record::Readings, DecodeError> {
        let dimensions = self.values.len().checked_div(self.readings.len()).unwrap_or(0);
        if dimensions * self.readings.len() != self.values.len() {
            return Err(DecodeError::Invalid("the values do not match the readings".into()));
        }
        let mut readings = record::Readings::default();
        for (index, reading) in self.readings.iter().enumerate() {
            if reading.key as usize >= self.keys.len() {
                return Err(DecodeError::Invalid("a reading has no key".into()));
            }
            readings.push(record::Reading {
                head: reading.head(),
                values: &self.values[index * dimensions..][..dimensions],
                texts: Texts::new(self.texts.get(index).map_or("", |texts| texts)),
            });
        }
        Ok(readings)
    }

    fn convert_counters(&self) -> Result<record::Counters, DecodeError> {
        // To drop a count would leave rows unaccounted for.
        if self.counts.0.len() > 6 {
            return Err(DecodeError::LaterVersion("a count that this version lacks".into()));
        }
        let mut counters = record::Counters::default();
        counters.rows = self.counts.get(0);
        counters.readings = self.counts.get(1);
        counters.missing = self.counts.get(2);
        counters.replaced = self.counts.get(3);
        counters.late = self.counts.get(4);
        counters.dropped = self.counts.get(5);
        for (name, count) in &self.rejected {
            let reason = reason_named(name)?;
            if counters.rejected_for(reason) > 0 {
                return Err(DecodeError::Invalid("a reason is counted twice".into()));
            }
            counters.reject(reason, *count);
        }
        Ok(counters)
    }
}

fn rejected_by_name(counters: &record::Counters) -> Vec<(Cow<'static, str>, u64)> {
    let mut rejected = Vec::new();
    for reason in record::Reason::ALL {
        let count = counters.rejected_for(reason);
        if count > 0 {
            rejected.push((Cow::Borrowed(reason.name()), count));
        }
    }
    rejected
}

fn reason_named(name: &str) -> Result<record::Reason, DecodeError> {
    record::Reason::from_name(name).ok_or_else(|| DecodeError::LaterVersion(format!("the reason {name:?}")))
}

impl Reading {
    #[inline]
    fn new(key: u32, head: record::Head) -> Self {
        let record::Head { time, weight, origin, fold, places, stamped, kind } = head;
        let weight = if weight == 1.0 { None } else { Some(weight) };
        Self { key, time, weight, input: origin.source, line: origin.line, fold, places, stamped, kind }
    }

    fn head(&self) -> record::Head {
        let Self { time, weight, input, line, fold, places, stamped, kind, .. } = *self;
        let origin = record::Origin { source: input, line };
        record::Head { time, weight: weight.unwrap_or(1.0), origin, fold, places, stamped, kind }
    }
}

impl<'a> Reject<'a> {
    fn new(reject: &'a record::Reject) -> Self {
        Self {
            place: reject.order as u64,
            reason: Cow::Borrowed(reject.reason.name()),
            detail: Cow::Borrowed(&reject.detail),
            text: Cow::Borrowed(&reject.text),
            input: reject.origin.source,
            line: reject.origin.line,
        }
    }

    fn convert(self) -> Result<record::Reject, DecodeError> {
        let origin = record::Origin { source: self.input, line: self.line };
        let reject = record::Reject::new(reason_named(&self.reason)?, self.detail, self.text, origin);
        Ok(record::Reject { order: self.place.into(), ..reject })
    }
}

impl Counts {
    fn new(counts: &[u64]) -> Self {
        let length = counts.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1);
        Self(SmallVec::from_slice(&counts[..length]))
    }

    fn get(&self, index: usize) -> u64 {
        self.0.get(index).copied().unwrap_or(0)
    }
}

impl Tick {
    fn new(signal: record::Signal) -> Self {
        let record::Signal::Tick { source, nanos } = signal else {
            unreachable!("a tick is the only signal that an input sends");
        };
        Self { input: source, nanos }
    }
}

impl<'a> Receipt<'a> {
    fn new(key: KeyDigest, receipt: &'a input::Receipt) -> Self {
        Self {
            key: key.to_le_bytes(),
            counts: Counts::new(&[
                receipt.rows,
                receipt.accepted,
                receipt.missing,
                receipt.rejected,
                receipt.body_checksum,
                receipt.dropped,
            ]),
            bad_lines: receipt.bad_lines.iter().map(BadLine::new).collect(),
        }
    }

    /// A count that this version lacks is dropped, as its own receipts do not report it either.
    fn convert(self) -> (KeyDigest, input::Receipt) {
        let receipt = input::Receipt {
            rows: self.counts.get(0),
            accepted: self.counts.get(1),
            held: 0,
            missing: self.counts.get(2),
            rejected: self.counts.get(3),
            body_checksum: self.counts.get(4),
            dropped: self.counts.get(5),
            bad_lines: self.bad_lines.into_iter().map(BadLine::convert).collect(),
            // Only a key's first receipt is kept.
            duplicate: false,
        };
        (KeyDigest::from_le_bytes(self.key), receipt)
    }
}

impl<'a> BadLine<'a> {
    fn new(input::BadLine { line, reason, detail }: &'a input::BadLine) -> Self {
        Self { line: *line, reason: Cow::Borrowed(reason), detail: Cow::Borrowed(detail) }
    }

    fn convert(self) -> input::BadLine {
        input::BadLine { line: self.line, reason: self.reason.into_owned(), detail: self.detail.into_owned() }
    }
}
