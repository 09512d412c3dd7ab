//! The account of every record read: accepted, missing, replaced, or rejected with a reason.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Origin, Reading, write_number, write_time};
use crate::Clock;

/// Why a record was not used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reason {
    /// The line is not text in the input's encoding.
    Encoding,
    /// The line does not have the form of the others.
    Malformed,
    /// The time is absent or unreadable.
    BadTime,
    /// The key is absent or too long.
    BadKey,
    /// A value or the weight is not a usable number, or a cell of text is unusable.
    BadValue,
    /// The time is far from those of the key's other records.
    WrongClock,
    /// The window, or the resampling interval, had already moved past it.
    TooOld,
    /// The key already has a record at this time, and the first is to be kept.
    Duplicate,
    /// A limit was reached or the input broke off. The command stops here.
    Fatal,
}

impl Reason {
    pub(crate) const ALL: [Self; Self::Fatal as usize + 1] = [
        Self::Encoding,
        Self::Malformed,
        Self::BadTime,
        Self::BadKey,
        Self::BadValue,
        Self::WrongClock,
        Self::TooOld,
        Self::Duplicate,
        Self::Fatal,
    ];

    /// Whether it is a fault in the data, and not something that the user asked for.
    pub(crate) fn is_fault(self) -> bool {
        self != Self::Duplicate
    }

    /// The reason's name in rejects, receipts and the write-ahead log. A name never changes.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Encoding => "encoding",
            Self::Malformed => "malformed",
            Self::BadTime => "bad_time",
            Self::BadKey => "bad_key",
            Self::BadValue => "bad_value",
            Self::WrongClock => "wrong_clock",
            Self::TooOld => "too_old",
            Self::Duplicate => "duplicate",
            Self::Fatal => "fatal",
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|reason| reason.name() == name)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A record that was not used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reject {
    /// The kind of fault.
    pub reason: Reason,
    /// What exactly was wrong.
    pub detail: String,
    /// The line as it came or, for a record that had been read, its key, time, values and text.
    pub text: String,
    pub(crate) origin: Origin,
    /// The place in the output of the input that settled it.
    pub(crate) order: u128,
}

impl Reject {
    pub(crate) fn new(
        reason: Reason,
        detail: impl Into<String>,
        text: impl Into<String>,
        origin: Origin,
    ) -> Self {
        Self { reason, detail: detail.into(), text: text.into(), origin, order: 0 }
    }

    pub(crate) fn of(
        key: &str,
        reading: Reading<'_>,
        clock: Clock,
        reason: Reason,
        detail: impl Into<String>,
    ) -> Self {
        let mut text = if key.is_empty() { Vec::new() } else { format!("{key},").into_bytes() };
        write_time(&mut text, reading.head.time, clock, reading.head.places);
        for value in reading.values {
            text.push(b',');
            write_number(&mut text, *value);
        }
        for cell in reading.texts.iter() {
            text.push(b',');
            text.extend_from_slice(cell.as_bytes());
        }
        Self::new(reason, detail, String::from_utf8_lossy(&text), reading.head.origin)
    }
}

/// Counts of readings. A row is one reading, or with `--wide` one for each of its columns.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Counters {
    pub(crate) rows: u64,
    pub(crate) readings: u64,
    pub(crate) missing: u64,
    pub(crate) replaced: u64,
    /// Accepted, but after newer records of their key.
    pub(crate) late: u64,
    /// By [`Reason`].
    rejected: [u64; Reason::Fatal as usize + 1],
}

impl Counters {
    pub(crate) fn reject(&mut self, reason: Reason, readings: u64) {
        self.rejected[reason as usize] += readings;
    }

    pub(crate) fn rejected_for(&self, reason: Reason) -> u64 {
        self.rejected[reason as usize]
    }

    pub(crate) fn rejected(&self) -> u64 {
        self.rejected.iter().sum()
    }

    pub(crate) fn accepted(&self) -> u64 {
        // A run may reject a key's first record, which an earlier run had counted.
        self.readings.saturating_sub(self.missing + self.replaced + self.rejected())
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        self.readings += other.readings;
        self.missing += other.missing;
        self.replaced += other.replaced;
        self.late += other.late;
        self.rejected.iter_mut().zip(other.rejected).for_each(|(ours, theirs)| *ours += theirs);
    }
}
