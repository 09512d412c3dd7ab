//! The steps of one forecast, and how far they can be trusted.

use super::Forecast;
use super::series::{Series, Source};
use super::tuned::Members;
use crate::Status;
use crate::numerics::lanes::extent;

/// A forecast from one origin.
#[derive(Default)]
pub(super) struct Path {
    /// One for each step that has an answer, from the first on.
    pub(super) values: Vec<f64>,
    /// What each of the values was blended from, if it was.
    pub(super) members: Vec<Members>,
    /// The squared distance to the nearest lag vector, in the target's units, if it was measured.
    pub(super) nearest: Option<f64>,
    pub(super) ground: Ground,
    /// How many steps came before the first that had to be bounded.
    unbounded: usize,
}

impl Path {
    /// Starts a path whose lag vector holds the values at these ascending `lags`.
    pub(super) fn start(&mut self, series: &Series, lags: &[usize]) {
        self.clear();
        self.ground = Ground::of(series, lags);
    }

    pub(super) fn clear(&mut self) {
        self.values.clear();
        self.members.clear();
        self.nearest = None;
        self.unbounded = usize::MAX;
    }

    /// Adds a step, within the ground's bounds, and returns it.
    #[inline]
    pub(super) fn push(&mut self, forecast: f64) -> f64 {
        let bounded = forecast.clamp(self.ground.low, self.ground.high);
        if bounded != forecast {
            self.unbounded = self.unbounded.min(self.values.len());
        }
        self.values.push(bounded);
        bounded
    }

    /// The status of the step at `index`, which has a value.
    pub(super) fn status(&self, index: usize, unfamiliar: bool) -> Status {
        if self.ground.outside || index >= self.unbounded {
            Forecast::EXTRAPOLATED
        } else if unfamiliar {
            Forecast::UNFAMILIAR
        } else if self.ground.filled {
            Forecast::FILLED
        } else {
            Status::OK
        }
    }
}

/// What the window has seen, and whether the present lag vector stands on it.
#[derive(Clone, Copy, Default)]
pub(super) struct Ground {
    /// The bounds that keep an explosive fit finite: the window's range, widened by its own
    /// length on either side.
    pub(super) low: f64,
    pub(super) high: f64,
    /// A lag lies beyond such bounds on its own earlier values.
    outside: bool,
    /// A lag lies in a gap.
    filled: bool,
}

impl Ground {
    pub(super) fn of(series: &Series, lags: &[usize]) -> Self {
        let widened = |(low, high): (f64, f64)| (low - (high - low), high + (high - low));
        let values = series.values();
        let (mut seen, mut from) = ((f64::INFINITY, f64::NEG_INFINITY), 0);
        let mut ground = Self::default();
        for slot in lags.iter().rev().map(|lag| values.len() - lag) {
            // Everything before a slot is what its lag has been in the earlier lag vectors.
            let (low, high) =
                if slot == from + 1 { (values[from], values[from]) } else { extent(&values[from..slot]) };
            (seen, from) = ((seen.0.min(low), seen.1.max(high)), slot);
            let (low, high) = widened(seen);
            ground.outside |= !(low..=high).contains(&values[slot]);
            ground.filled |= series.source(slot) != Source::Record;
        }
        let seen = values[from..].iter().fold(seen, |(low, high), &value| (low.min(value), high.max(value)));
        (ground.low, ground.high) = widened(seen);
        ground
    }

    /// The length of the window's range.
    pub(super) fn range(&self) -> f64 {
        (self.high - self.low) / 3.0
    }
}
