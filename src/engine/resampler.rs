//! Replaces a key's records by one in each interval of a grid.

use smallvec::{SmallVec, smallvec};

use super::released::{DUPLICATE, Released};
use super::settings::Timing;
use crate::record::{OwnedRecord, Reading};
use crate::{Aggregate, Duplicates, Reason, Texts, limits};

/// The interval that is still open. Its record is released when a later interval's comes.
#[derive(Debug)]
pub(super) struct Bucket {
    /// The mean or other aggregate so far, timed at the interval's start, with the sum of the weights.
    pub(super) mean: OwnedRecord,
    /// The number of records in it.
    pub(super) count: u64,
    /// The weight behind each column, which is less where records lacked its value. Under `hold` it is in ticks.
    pub(super) weights: SmallVec<[f64; 4]>,
    /// The latest record, which stays out of the aggregate while a duplicate may replace it.
    pub(super) latest: OwnedRecord,
}

impl Timing {
    /// How a column is aggregated. An input to the estimator, such as a temperature, has no use for a sum or an extreme.
    fn aggregate_of(&self, column: usize) -> Aggregate {
        match self.aggregate {
            Aggregate::Sum | Aggregate::Min | Aggregate::Max if column >= self.own_columns => Aggregate::Mean,
            aggregate => aggregate,
        }
    }

    fn next_start(&self, start: i64) -> i64 {
        self.resample.map_or(start, |interval| self.calendar.next_start(interval, start))
    }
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
    pub(super) fn add(&mut self, reading: Reading<'_>, start: i64, timing: &Timing, released: &mut Released) {
        let time = reading.head.time;
        let is_repeated = time == self.latest.head.time;
        // An interval that an earlier version opened may have begun by UTC, so the record's own time decides.
        if time < self.mean.head.time {
            let detail = "its resampling interval is closed; see --lateness and --sort";
            released.refuse(reading, Reason::TooOld, detail);
        } else if start > self.mean.head.time {
            let closed = std::mem::replace(self, Self::new(reading, start));
            let standing = (timing.aggregate == Aggregate::Hold).then(|| closed.latest.clone());
            closed.close(timing, released);
            if let Some(standing) = standing.filter(|standing| !timing.expires(standing.head.time, time)) {
                self.carry_in(standing, timing, released);
            }
        } else if is_repeated && timing.duplicates == Duplicates::First {
            released.refuse(reading, Reason::Duplicate, DUPLICATE);
        } else if is_repeated && timing.duplicates == Duplicates::Last {
            self.latest = reading.to_record();
            released.replaced += 1;
        } else if time < self.latest.head.time
            && matches!(timing.aggregate, Aggregate::Last | Aggregate::Hold)
        {
            released.refuse(
                reading,
                Reason::TooOld,
                "a later reading has taken its place; see --lateness and --sort",
            );
        } else {
            self.absorb_latest(time, timing);
            let earlier = std::mem::replace(&mut self.latest, reading.to_record());
            if timing.aggregate == Aggregate::Hold {
                self.keep_standing(&earlier);
            }
        }
    }

    /// Releases the aggregate, with the mean of the weights and the latest text in each column.
    pub(super) fn close(mut self, timing: &Timing, released: &mut Released) {
        let end =
            if timing.aggregate == Aggregate::Hold { timing.next_start(self.mean.head.time) } else { 0 };
        self.absorb_latest(end, timing);
        self.mean.head.weight /= self.count as f64;
        released.push(self.mean.reading());
    }

    /// Carries a reading that was `standing` through the empty intervals since, and into this one up to its first record.
    fn carry_in(&mut self, mut standing: OwnedRecord, timing: &Timing, released: &mut Released) {
        let (Some(interval), start) = (timing.resample, self.mean.head.time) else { return };
        if start.saturating_sub(standing.head.time) / interval.ticks() > limits::HELD_INTERVALS {
            return;
        }
        standing.head.places = 0;
        standing.head.time = timing.next_start(timing.calendar.floor(interval, standing.head.time));
        while standing.head.time < start {
            released.push(standing.reading());
            standing.head.time = timing.next_start(standing.head.time);
        }
        for (column, &value) in standing.values.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            self.mean.values[column] = value;
            self.weights[column] = (self.latest.head.time - start) as f64;
        }
        self.keep_standing(&standing);
    }

    /// Gives the latest record the values of an `earlier` one where it has none.
    fn keep_standing(&mut self, earlier: &OwnedRecord) {
        for (value, &standing) in self.latest.values.iter_mut().zip(&earlier.values) {
            if value.is_nan() {
                *value = standing;
            }
        }
    }

    /// Takes the latest record into the aggregate. Under `hold`, it stood `until` this time.
    fn absorb_latest(&mut self, until: i64, timing: &Timing) {
        let mut weight = self.latest.head.weight;
        self.count += 1;
        self.mean.head.weight += weight;
        if timing.aggregate == Aggregate::Hold {
            weight = until.saturating_sub(self.latest.head.time).max(0) as f64;
        }
        if self.mean.texts != self.latest.texts {
            let cells = Texts::new(&self.latest.texts).iter().zip(Texts::new(&self.mean.texts).iter());
            self.mean.texts =
                Texts::join(cells.map(|(new, old)| if new.is_empty() { old } else { new })).into();
        }
        for (column, &value) in self.latest.values.iter().enumerate() {
            if value.is_nan() {
                continue;
            }
            let so_far = &mut self.mean.values[column];
            let total = &mut self.weights[column];
            let aggregate = timing.aggregate_of(column);
            *so_far = match aggregate {
                _ if *total == 0.0 => value,
                Aggregate::Mean | Aggregate::Hold => {
                    *so_far + (value - *so_far) * (weight / (*total + weight))
                }
                Aggregate::Sum => (*so_far + value).clamp(-limits::MAGNITUDE, limits::MAGNITUDE),
                Aggregate::Min => so_far.min(value),
                Aggregate::Max => so_far.max(value),
                Aggregate::Last => value,
            };
            *total += if matches!(aggregate, Aggregate::Mean | Aggregate::Hold) { weight } else { 1.0 };
        }
    }
}
