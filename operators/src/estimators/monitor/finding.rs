//! What a view saw and what it expected.

use serde::{Deserialize, Serialize};

use super::Direction;
use super::precedent::KernelAxis;
use super::quantile::{gather, quantile};
use crate::domain::Domain;

/// The share of the reference that an expected range leaves out at each end.
const TAIL_SHARE: f64 = 0.005;
/// A value below this share of the present keeps fewer than seven digits in their difference.
const NEGLIGIBLE_SHARE: f64 = 1e-9;

/// A side of the present counts if it has this share of the records. Fewer are earlier faults.
const SIDE_SHARE: f64 = 0.02;

/// The ways of judging a record, simplest first: a reason names the first that reaches the threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum View {
    Bounds,
    Limit,
    Value,
    Residual,
    Level,
    Variability,
    Cycle,
    Schedule,
    /// The schedule has a brief peak or dip that has not come.
    MissedPeak,
    MissedDip,
    Joint,
    Shape,
    /// The quantile at this percentage has moved most.
    Drift(u8),
}

impl View {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Bounds => "bounds",
            Self::Limit => "limit",
            Self::Value => "value",
            Self::Residual => "residual",
            Self::Level => "level",
            Self::Variability => "variability",
            Self::Cycle => "cycle",
            Self::Schedule | Self::MissedPeak | Self::MissedDip => "schedule",
            Self::Joint => "joint",
            Self::Shape => "shape",
            Self::Drift(_) => "drift",
        }
    }
}

/// When a column last looked as it does now.
#[derive(Clone, Copy, Debug)]
pub(super) enum Precedent {
    Unknown,
    NoneInReadings(usize),
    NoneInDays(i64),
    /// So long before.
    Ticks(i64),
    Readings(usize),
}

/// A departure from the reference, in one column's units.
#[derive(Clone, Copy, Debug)]
pub(super) struct Finding {
    pub(super) view: View,
    pub(super) column: usize,
    /// The column that the expected range rests on most, if it is another one.
    pub(super) given: Option<usize>,
    pub(super) seen: f64,
    /// The expected range. On a circle it is unwrapped to lie near `seen`.
    pub(super) low: f64,
    pub(super) high: f64,
    pub(super) domain: Domain,
    /// The readings that `seen` is made from or, for an event that has not come, the ticks.
    pub(super) over: usize,
    pub(super) precedent: Precedent,
}

impl Finding {
    pub(super) fn new(view: View, column: usize, seen: f64, (low, high): (f64, f64), domain: Domain) -> Self {
        Self { view, column, given: None, seen, low, high, domain, over: 1, precedent: Precedent::Unknown }
    }

    pub(super) fn is_above(&self) -> bool {
        self.seen - self.high > self.low - self.seen
    }

    /// How far the value seen lies outside the range.
    pub(super) fn deviation(&self) -> f64 {
        (self.seen - self.high).max(self.low - self.seen).max(0.0)
    }

    /// Expects the bulk of the records that `counts` picks, on the side of the present that has
    /// the nearest. So a value between two regimes is set against the nearer one.
    pub(super) fn along(
        view: View,
        column: usize,
        axis: KernelAxis<'_>,
        counts: impl Fn(usize) -> bool,
        buffer: &mut Vec<f64>,
    ) -> Self {
        let picked =
            || axis.past.iter().enumerate().filter(|(index, _)| counts(*index)).map(|(_, past)| past);
        // Offsets from an extreme reading would keep none of the reference's digits.
        let is_negligible = |past: f64| past != 0.0 && past.abs() < NEGLIGIBLE_SHARE * axis.present.abs();
        let origin =
            if axis.domain.turn().is_none() && picked().any(is_negligible) { 0.0 } else { axis.present };
        gather(buffer, picked().map(|past| axis.domain.offset(origin, past)));
        let present = axis.present - origin;
        let gaps = buffer.iter().map(|offset| offset - present);
        let nearest = gaps.min_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
        let is_on_its_side = |offset: &f64| (*offset < present) == (nearest < 0.0);
        let on_its_side = buffer.iter().filter(|offset| is_on_its_side(offset)).count();
        let has_bulk = on_its_side as f64 >= SIDE_SHARE * buffer.len() as f64;
        buffer.retain(|offset| is_on_its_side(offset) == has_bulk);
        let [low, high] = [TAIL_SHARE, 1.0 - TAIL_SHARE].map(|share| origin + quantile(buffer, share));
        // A few records say little of the noise, and the kernel's width does.
        let room = (low - axis.present).max(axis.present - high).max(0.0);
        let width = if origin == axis.present { axis.width } else { 0.0 };
        let widening = (width - (high - low) / 2.0).clamp(0.0, room / 2.0);
        let (low, high) = (low - widening, high + widening);
        Self::new(view, column, axis.present, (low, high), axis.domain)
    }

    /// Whether the value seen lies far enough outside the range, on a side that the user cares about.
    pub(super) fn matters(&self, direction: Direction, min_deviation: f64) -> bool {
        let above = self.seen - self.high;
        let below = self.low - self.seen;
        match direction {
            Direction::Both => self.deviation() >= min_deviation,
            // A fall makes a column as restless as a rise does.
            _ if matches!(self.view, View::Variability | View::Shape) => false,
            Direction::Above => above >= min_deviation,
            Direction::Below => below >= min_deviation,
        }
    }
}
