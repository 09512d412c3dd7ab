//! The steps of one forecast, and how far they can be trusted.

use super::Forecast;
use super::members::Members;
use super::series::{RegularSeries, SlotSource};
use crate::Status;
use crate::numerics::lanes::extent;

/// A forecast from one origin.
#[derive(Default)]
pub(super) struct Path {
    /// The forecast of each step that has an answer, from the first on.
    pub(super) values: Vec<f64>,
    /// What each of the values was blended from, if it was.
    pub(super) members: Vec<Members>,
    /// The squared distance to the nearest lag vector, in the target's units, if it was measured.
    pub(super) nearest: Option<f64>,
    pub(super) observed: ObservedRange,
    /// How many steps came before the first that had to be bounded.
    unbounded: usize,
}

impl Path {
    /// Starts a path whose lag vector holds the values at these ascending `lags`.
    pub(super) fn start(&mut self, series: &RegularSeries, lags: &[usize]) {
        self.clear();
        self.observed = ObservedRange::of(series, lags);
    }

    pub(super) fn clear(&mut self) {
        self.values.clear();
        self.members.clear();
        self.nearest = None;
        self.unbounded = usize::MAX;
    }

    /// Adds a step, within the observed range's bounds, and returns it.
    #[inline]
    pub(super) fn push(&mut self, forecast: f64) -> f64 {
        let bounded = forecast.clamp(self.observed.low, self.observed.high);
        if bounded != forecast {
            self.unbounded = self.unbounded.min(self.values.len());
        }
        self.values.push(bounded);
        bounded
    }

    /// The status of the step at `index`, which has a value.
    pub(super) fn status(&self, index: usize, unfamiliar: bool) -> Status {
        if self.observed.outside || index >= self.unbounded {
            Forecast::EXTRAPOLATED
        } else if unfamiliar {
            Forecast::UNFAMILIAR
        } else if self.observed.filled {
            Forecast::FILLED
        } else {
            Status::OK
        }
    }
}

/// What the window has seen, and whether the present lag vector lies within that.
#[derive(Clone, Copy, Default)]
pub(super) struct ObservedRange {
    /// The bounds that keep an explosive fit finite: the window's range, widened by its own
    /// length on either side.
    pub(super) low: f64,
    pub(super) high: f64,
    /// A lag lies beyond such bounds on its own earlier values.
    outside: bool,
    /// A lag lies in a gap.
    filled: bool,
}

impl ObservedRange {
    pub(super) fn of(series: &RegularSeries, lags: &[usize]) -> Self {
        let widened = |(low, high): (f64, f64)| (low - (high - low), high + (high - low));
        let values = series.values();
        // The least and the greatest of the values before the slot `from`.
        let mut seen = (f64::INFINITY, f64::NEG_INFINITY);
        let mut from = 0;
        let mut observed = Self::default();
        for slot in lags.iter().rev().map(|lag| values.len() - lag) {
            // Everything before a slot is what its lag has been in the earlier lag vectors.
            let (low, high) =
                if slot == from + 1 { (values[from], values[from]) } else { extent(&values[from..slot]) };
            seen = (seen.0.min(low), seen.1.max(high));
            from = slot;
            let (low, high) = widened(seen);
            observed.outside |= !(low..=high).contains(&values[slot]);
            observed.filled |= series.source(slot) != SlotSource::Record;
        }
        for &value in &values[from..] {
            seen = (seen.0.min(value), seen.1.max(value));
        }
        (observed.low, observed.high) = widened(seen);
        observed
    }

    /// A member may stray a little further than the forecast, which is then marked as bounded.
    #[inline]
    pub(super) fn loosely_bounded(&self, member: f64) -> f64 {
        member.clamp(self.low - self.range(), self.high + self.range())
    }

    /// The length of the window's range.
    pub(super) fn range(&self) -> f64 {
        (self.high - self.low) / 3.0
    }
}
