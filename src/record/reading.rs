//! A record without its key, in the three forms that spare the hot path any allocation.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Keys;
use crate::{Sample, Texts};

/// Where a record was read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// The index of the input.
    pub(crate) source: u32,
    /// The line, counted from 1, or 0 if the record has none.
    pub(crate) line: u64,
}

/// All of a reading but its values and text.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) time: i64,
    pub(crate) weight: f64,
    pub(crate) origin: Origin,
    /// For a local time that daylight saving repeats, the seconds to its second occurrence.
    pub(crate) fold: i32,
    /// The digits after the point of a numeric time, so that it is written as it came.
    pub(crate) places: u8,
    /// The time is that of its arrival, so it cannot be a device's wrong clock.
    pub(crate) stamped: bool,
    pub(crate) kind: SeriesKind,
}

/// What a reading says of its series. A key goes by the latest kind that was declared.
// Logs and key files hold a variant by its position, so a new one goes last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum SeriesKind {
    #[default]
    Undeclared,
    /// Its values only grow, but for resets, and their rate is wanted.
    Counter,
    Gauge,
    /// It is named as counters are, and nothing is declared.
    LikelyCounter,
}

impl SeriesKind {
    pub(crate) fn is_counter(self) -> bool {
        matches!(self, Self::Counter | Self::LikelyCounter)
    }
}

/// A time that was typed as a number is taken for an epoch from here on, which is in 1998.
pub(crate) const EARLIEST_EPOCH: i64 = 900_000_000_000_000_000;

impl Head {
    /// Whether the time is late enough to be an epoch.
    pub(crate) fn is_recent(&self) -> bool {
        self.time >= EARLIEST_EPOCH
    }

    /// The time, taken as the second occurrence of a repeated local time.
    pub(crate) fn folded(&self) -> i64 {
        self.time.saturating_add(i64::from(self.fold) * 1_000_000_000)
    }
}

/// A borrowed reading.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading<'a> {
    pub(crate) head: Head,
    pub(crate) values: &'a [f64],
    /// The estimator's text, and then the tags.
    pub(crate) texts: Texts<'a>,
}

impl<'a> Reading<'a> {
    #[inline]
    pub(crate) fn sample(&self) -> Sample<'a> {
        Sample::new(self.head.time, self.values, self.head.weight).with_texts(self.texts)
    }

    pub(crate) fn to_record(self) -> OwnedRecord {
        OwnedRecord {
            head: self.head,
            values: SmallVec::from_slice(self.values),
            texts: self.texts.joined().into(),
        }
    }

    /// Whether the reading holds a label, and nothing else in its first `texts` cells or its values.
    pub(crate) fn is_bare_label(&self, texts: usize) -> bool {
        let mut cells = self.texts.iter().take(texts);
        self.values.iter().all(|value| value.is_nan())
            && cells.next().is_some_and(|label| !label.is_empty())
            && cells.all(str::is_empty)
    }
}

/// An owned reading.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OwnedRecord {
    pub(crate) head: Head,
    pub(crate) values: SmallVec<[f64; 4]>,
    pub(crate) texts: Box<str>,
}

impl OwnedRecord {
    pub(crate) fn reading(&self) -> Reading<'_> {
        Reading { head: self.head, values: &self.values, texts: Texts::new(&self.texts) }
    }
}

/// A list of readings with equally many values and cells of text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Readings {
    pub(crate) heads: Vec<Head>,
    values: Vec<f64>,
    dimensions: usize,
    /// Each reading's joined cells of text. The list is empty if the readings have none.
    texts: Keys,
}

impl Readings {
    pub(crate) fn len(&self) -> usize {
        self.heads.len()
    }

    /// Makes room for so many more readings of one value.
    pub(super) fn reserve(&mut self, readings: usize) {
        self.heads.reserve(readings);
        self.values.reserve(readings);
    }

    #[inline]
    pub(crate) fn push(&mut self, reading: Reading<'_>) {
        self.heads.push(reading.head);
        for &value in reading.values {
            self.values.push(value);
        }
        self.dimensions = reading.values.len();
        if !reading.texts.is_empty() {
            self.texts.push(reading.texts.joined());
        }
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Reading<'_> {
        Reading {
            head: self.heads[index],
            values: &self.values[index * self.dimensions..][..self.dimensions],
            texts: Texts::new(if index < self.texts.len() { self.texts.get(index as u32) } else { "" }),
        }
    }

    pub(crate) fn clear(&mut self) {
        self.heads.clear();
        self.values.clear();
        self.texts.clear();
    }
}
