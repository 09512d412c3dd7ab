//! The values that a key knows in advance, for times after its newest record.

use std::ops::Range;

use super::{Sample, Window};
use crate::limits;

/// A row for each time, with NaN in the columns that are not known.
#[derive(Clone, Debug)]
pub struct Future(pub Window);

impl Future {
    /// Takes the values of `sample` in place of any for its time. Fails if that would be one time too many.
    pub fn revise(&mut self, sample: Sample<'_>) -> bool {
        let Ok(index) = self.0.times().binary_search(&sample.time) else {
            let has_room = self.0.len() < limits::FUTURE_ROWS;
            if has_room {
                self.0.insert(Sample::new(sample.time, sample.values, 1.0));
            }
            return has_room;
        };
        for (column, &value) in sample.values.iter().enumerate() {
            if !value.is_nan() {
                self.0.numbers.column_mut(column)[index] = value;
            }
        }
        true
    }

    /// The mean of a column's values at these `times`, or NaN if it has none.
    pub fn mean(&self, column: usize, times: Range<i64>) -> f64 {
        let [first, end] =
            [times.start, times.end].map(|limit| self.0.times().partition_point(|&time| time < limit));
        let mut sum = 0.0;
        let mut count = 0.0;
        for value in self.0.column(column)[first..end.max(first)].iter().filter(|value| !value.is_nan()) {
            sum += value;
            count += 1.0;
        }
        sum / count
    }

    /// A column's value at the time that is nearest to `time`, or NaN if it has none within `reach`.
    pub fn nearest(&self, column: usize, time: i64, reach: u64) -> f64 {
        let times = self.0.times();
        let later = times.partition_point(|&other| other < time);
        let candidates = later.saturating_sub(1)..times.len().min(later + 1);
        match candidates.min_by_key(|&index| times[index].abs_diff(time)) {
            Some(index) if times[index].abs_diff(time) <= reach => self.0.column(column)[index],
            _ => f64::NAN,
        }
    }

    /// Drops the rows up to `time`.
    pub fn forget_until(&mut self, time: i64, buffer: &mut Vec<f64>) {
        while self.0.times().first().is_some_and(|&first| first <= time) {
            self.0.remove(0, buffer);
        }
    }
}
