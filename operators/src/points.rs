//! The points that an estimator answers at, in place of records.

use std::ops::Range;
use std::slice::ChunksExact;

use crate::{Clock, Rows, limits};

/// The numbers that make one point of [`Question::Points`](crate::Question::Points).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Points {
    /// If there is one, a point starts with a time on this clock, as a [number](Clock::number).
    pub clock: Option<Clock>,
    /// The value columns that follow, as indices into [`Schema::values`](crate::Schema::values).
    pub columns: Range<usize>,
    /// The columns of text that end it, each as its [code](crate::Texts::code), as indices into
    /// [`Schema::texts`](crate::Schema::texts).
    pub texts: Range<usize>,
}

impl Points {
    /// Points of these value columns, without a time.
    pub fn of(columns: Range<usize>) -> Self {
        Self { clock: None, columns, texts: 0..0 }
    }

    /// The numbers in one point.
    pub fn width(&self) -> usize {
        usize::from(self.clock.is_some()) + self.columns.len() + self.texts.len()
    }

    /// Each of the `points`, which lie end to end.
    pub fn split<'a>(&self, points: &'a [f64]) -> ChunksExact<'a, f64> {
        points.chunks_exact(self.width().max(1))
    }

    /// Whether the point's time is on the clock, and its values are within the limit.
    #[doc(hidden)]
    pub fn admits(&self, point: &[f64]) -> bool {
        point.iter().all(|x| x.abs() <= limits::MAGNITUDE)
            && self.clock.is_none_or(|clock| clock.time(point[0]).is_some())
    }

    /// Makes the following rows echo `point`, with the other value columns empty. Returns its
    /// time, if it has one, and its values.
    pub fn echo<'a>(&self, point: &'a [f64], rows: &mut Rows) -> (Option<i64>, &'a [f64]) {
        let time = self.clock.and_then(|clock| clock.time(point[0]));
        let values = &point[usize::from(self.clock.is_some())..][..self.columns.len()];
        rows.about_only(self.columns.start, values);
        if let Some(time) = time {
            rows.date(time);
        }
        (time, values)
    }
}
