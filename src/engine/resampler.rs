//! Replaces a key's records by their mean in each interval of a grid.

use smallvec::{SmallVec, smallvec};

use super::released::{DUPLICATE, Released};
use crate::record::{OwnedRecord, Reading};
use crate::{Duplicates, Reason, Texts};

/// The interval that is still open. Its mean is released when a later interval's record comes.
#[derive(Debug)]
pub(super) struct Bucket {
    /// The weighted mean so far, timed at the interval's start, with the sum of the weights.
    pub(super) mean: OwnedRecord,
    /// The number of records in the mean.
    pub(super) count: u64,
    /// The weight behind each column's mean, which is less where records lacked its value.
    pub(super) weights: SmallVec<[f64; 4]>,
    /// The latest record, which stays out of the mean while a duplicate may replace it.
    pub(super) latest: OwnedRecord,
}

impl Bucket {
    /// Opens the interval that begins at `start`, with its first record.
    pub(super) fn new(reading: Reading<'_>, start: i64) -> Self {
        let mut mean = reading.to_record();
        mean.head.time = start;
        mean.head.weight = 0.0;
        mean.head.places = 0;
        Self { mean, count: 0, weights: smallvec![0.0; reading.values.len()], latest: reading.to_record() }
    }

    /// Takes a record of the interval that begins at `start`.
    pub(super) fn add(
        &mut self,
        reading: Reading<'_>,
        start: i64,
        duplicates: Duplicates,
        released: &mut Released,
    ) {
        let is_repeated = reading.head.time == self.latest.head.time;
        if start < self.mean.head.time {
            let detail = "its resampling interval is closed; see --lateness and --sort";
            released.refuse(reading, Reason::TooOld, detail);
        } else if start > self.mean.head.time {
            std::mem::replace(self, Self::new(reading, start)).close(released);
        } else if is_repeated && duplicates == Duplicates::First {
            released.refuse(reading, Reason::Duplicate, DUPLICATE);
        } else if is_repeated && duplicates == Duplicates::Last {
            self.latest = reading.to_record();
            released.replaced += 1;
        } else {
            self.absorb_latest();
            self.latest = reading.to_record();
        }
    }

    /// Releases the mean, with the mean of the weights and the latest text in each column.
    pub(super) fn close(mut self, released: &mut Released) {
        self.absorb_latest();
        self.mean.head.weight /= self.count as f64;
        released.push(self.mean.reading());
    }

    fn absorb_latest(&mut self) {
        let weight = self.latest.head.weight;
        self.count += 1;
        self.mean.head.weight += weight;
        if self.mean.texts != self.latest.texts {
            let cells = Texts::new(&self.latest.texts).iter().zip(Texts::new(&self.mean.texts).iter());
            self.mean.texts =
                Texts::join(cells.map(|(new, old)| if new.is_empty() { old } else { new })).into();
        }
        for (column, &value) in self.latest.values.iter().enumerate() {
            if value.is_nan() {
                continue;
            }
            let mean = &mut self.mean.values[column];
            let total = &mut self.weights[column];
            *mean = if *total > 0.0 { *mean + (value - *mean) * (weight / (*total + weight)) } else { value };
            *total += weight;
        }
    }
}
