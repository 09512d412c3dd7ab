//! Replaces a key's records by their mean in each interval of a grid.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::reorder::Released;
use crate::record::{OwnedRecord, Reading};
use crate::{Duplicates, Interval, Reason, Texts};

/// The interval that is still open. Its mean is released when a later interval's record comes.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Bucket {
    /// The weighted mean so far, timed at the interval's start, with the sum of the weights.
    mean: OwnedRecord,
    count: u64,
    /// The weight behind each column's mean, which is less where records lacked its value.
    weights: SmallVec<[f64; 4]>,
    /// The latest record stays out of the mean while a duplicate may replace it.
    latest: OwnedRecord,
}

impl Bucket {
    pub(super) fn add(
        open: &mut Option<Box<Self>>,
        reading: Reading<'_>,
        interval: Interval,
        duplicates: Duplicates,
        released: &mut Released,
    ) {
        let start = interval.floor(reading.head.time);
        let Some(bucket) = open else { return *open = Some(Box::new(Self::new(reading, start))) };
        let repeated = reading.head.time == bucket.latest.head.time;
        match duplicates {
            _ if start < bucket.mean.head.time => released.refuse(
                reading,
                Reason::TooOld,
                "its resampling interval is closed; see --lateness and --sort",
            ),
            _ if start > bucket.mean.head.time => {
                std::mem::replace(&mut **bucket, Self::new(reading, start)).close(released)
            }
            Duplicates::First if repeated => released.refuse_duplicate(reading),
            Duplicates::Last if repeated => {
                bucket.latest = reading.to_record();
                released.replaced += 1;
            }
            _ => {
                bucket.absorb();
                bucket.latest = reading.to_record();
            }
        }
    }

    /// Releases the mean, with the mean of the weights and the latest text in each column.
    pub(super) fn close(mut self, released: &mut Released) {
        self.absorb();
        self.mean.head.weight /= self.count as f64;
        released.push(self.mean.reading());
    }

    fn new(reading: Reading<'_>, start: i64) -> Self {
        let mut mean = reading.to_record();
        (mean.head.time, mean.head.weight, mean.head.places) = (start, 0.0, 0);
        Self { mean, count: 0, weights: smallvec![0.0; reading.values.len()], latest: reading.to_record() }
    }

    fn absorb(&mut self) {
        let weight = self.latest.head.weight;
        self.count += 1;
        self.mean.head.weight += weight;
        if self.mean.texts != self.latest.texts {
            let cells = Texts::new(&self.latest.texts).iter().zip(Texts::new(&self.mean.texts).iter());
            self.mean.texts =
                Texts::join(cells.map(|(new, old)| if new.is_empty() { old } else { new })).into();
        }
        let columns = self.mean.values.iter_mut().zip(&mut self.weights).zip(&self.latest.values);
        for ((mean, total), value) in columns.filter(|(_, value)| !value.is_nan()) {
            *mean =
                if *total > 0.0 { *mean + (value - *mean) * (weight / (*total + weight)) } else { *value };
            *total += weight;
        }
    }
}
