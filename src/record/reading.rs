//! A record without its key, in the three forms that spare the hot path any allocation.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Sample;

/// Where a record was read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// The index of the input.
    pub(crate) source: u32,
    /// From 1; 0 if it has no line.
    pub(crate) line: u64,
}

/// All of a reading but its values.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) time: i64,
    pub(crate) weight: f64,
    pub(crate) origin: Origin,
    /// For a local time that daylight saving repeats, the seconds to its second occurrence.
    pub(crate) fold: i32,
    /// The digits after the point of a numeric time, so that it is written as it came.
    pub(crate) places: u8,
}

impl Head {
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
}

impl<'a> Reading<'a> {
    #[inline]
    pub(crate) fn sample(&self) -> Sample<'a> {
        Sample::new(self.head.time, self.values, self.head.weight)
    }

    pub(crate) fn hold(&self) -> Held {
        Held { head: self.head, values: SmallVec::from_slice(self.values) }
    }
}

/// An owned reading.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Held {
    pub(crate) head: Head,
    pub(crate) values: SmallVec<[f64; 4]>,
}

impl Held {
    pub(crate) fn reading(&self) -> Reading<'_> {
        Reading { head: self.head, values: &self.values }
    }
}

/// A list of readings with equally many values.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Readings {
    pub(crate) heads: Vec<Head>,
    values: Vec<f64>,
    dimensions: usize,
}

impl Readings {
    pub(crate) fn len(&self) -> usize {
        self.heads.len()
    }

    #[inline]
    pub(crate) fn push(&mut self, reading: Reading<'_>) {
        self.heads.push(reading.head);
        self.values.extend(reading.values.iter().copied());
        self.dimensions = reading.values.len();
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Reading<'_> {
        Reading {
            head: self.heads[index],
            values: &self.values[index * self.dimensions..][..self.dimensions],
        }
    }

    pub(crate) fn clear(&mut self) {
        self.heads.clear();
        self.values.clear();
    }
}
