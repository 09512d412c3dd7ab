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
    /// From 1; 0 if it has no line.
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
}

impl Head {
    /// Whether its time, as nanoseconds since 1970, is from 1998 on.
    pub(crate) fn is_recent(&self) -> bool {
        self.time >= 900_000_000_000_000_000
    }

    /// The time if it is the second occurrence of a repeated local time.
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

    pub(crate) fn to_record(&self) -> OwnedRecord {
        OwnedRecord {
            head: self.head,
            values: SmallVec::from_slice(self.values),
            texts: self.texts.joined().into(),
        }
    }

    /// Whether it holds a label, and nothing else of its first `texts` cells or its values.
    pub(crate) fn is_bare_label(&self, texts: usize) -> bool {
        let mut lacking = self.texts.iter().take(texts).map(str::is_empty);
        self.values.iter().all(|value| value.is_nan())
            && lacking.next() == Some(false)
            && lacking.all(|empty| empty)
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
    /// Empty if they have no text.
    texts: Keys,
}

impl Readings {
    pub(crate) fn len(&self) -> usize {
        self.heads.len()
    }

    #[inline]
    pub(crate) fn push(&mut self, reading: Reading<'_>) {
        self.heads.push(reading.head);
        reading.values.iter().for_each(|&value| self.values.push(value));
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
