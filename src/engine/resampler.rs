//! Replaces a key's records by their mean in each interval of a grid.

use serde::{Deserialize, Serialize};

use super::sequencer::Released;
use crate::record::{Held, Reading};
use crate::{Duplicates, Interval, Reason};

/// The interval that is still open. Its mean is released when a later interval's record comes.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Bucket {
    /// The weighted mean so far, timed at the interval's start, with the sum of the weights.
    mean: Held,
    count: u64,
    /// The latest record stays out of the mean while a duplicate may replace it.
    latest: Held,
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
                bucket.latest = reading.hold();
                released.replaced += 1;
            }
            _ => {
                bucket.absorb();
                bucket.latest = reading.hold();
            }
        }
    }

    /// Releases the mean, with the mean of the weights.
    pub(super) fn close(mut self, released: &mut Released) {
        self.absorb();
        self.mean.head.weight /= self.count as f64;
        released.push(self.mean.reading());
    }

    fn new(reading: Reading<'_>, start: i64) -> Self {
        let mut mean = reading.hold();
        (mean.head.time, mean.head.weight, mean.head.places) = (start, 0.0, 0);
        Self { mean, count: 0, latest: reading.hold() }
    }

    fn absorb(&mut self) {
        let (weight, before) = (self.latest.head.weight, self.mean.head.weight);
        self.count += 1;
        self.mean.head.weight += weight;
        for (mean, value) in self.mean.values.iter_mut().zip(&self.latest.values) {
            *mean =
                if before > 0.0 { *mean + (value - *mean) * (weight / (before + weight)) } else { *value };
        }
    }
}
