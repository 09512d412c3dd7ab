//! The ways in which one column's present is set against its reference.

use super::channel::Channel;
use super::finding::Finding;
use super::precedent::{self, ALERT_PRECEDENT, KernelAxis, Sensitivity};
use super::reference::{Feature, Features, LEVEL_READINGS};
use super::widths::MAX_RESIDUALS;
use crate::domain::Domain;

/// The residual's precedent that opens an alert, as a share of the records: spikes alert until they are common.
const RESIDUAL_ALERT_SHARE: f64 = 0.01;
/// The kernel's width along the cycle, as a share of it. It is doubled if the values show none.
const PHASE_WIDTH: f64 = 0.03;
/// The weight of records that must lie near the present phase for the cycle to be judged.
const PHASE_SUPPORT: f64 = 10.0;

/// The views of one column, simplest first: a reason names the first view that reaches the threshold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum View {
    Value,
    Residual,
    /// The level and the variability together.
    Level,
    /// The short level given the phase.
    Cycle,
}

impl View {
    pub(super) const ALL: [Self; 4] = [Self::Value, Self::Residual, Self::Level, Self::Cycle];
}

/// A reading beside the part of its reference that counts.
pub(super) struct Comparison<'a> {
    pub(super) channel: &'a Channel,
    pub(super) column: usize,
    pub(super) domain: Domain,
    pub(super) present: Features,
    /// The leading rows of the reference that count.
    pub(super) rows: usize,
}

impl Comparison<'_> {
    /// One feature's past and present, with its kernel's width.
    fn axis(&self, feature: Feature) -> KernelAxis<'_> {
        let past = &self.channel.reference.column(feature)[..self.rows];
        let width = || self.channel.widths.of(feature, self.present);
        let (past, width, domain) = match feature {
            Feature::Phase if self.channel.cycle.is_some_and(|cycle| cycle.detected) => {
                (past, PHASE_WIDTH, Domain::Circle(1.0))
            }
            Feature::Phase => (past, 2.0 * PHASE_WIDTH, Domain::Circle(1.0)),
            Feature::Residual => (&past[self.rows.saturating_sub(MAX_RESIDUALS)..], width(), Domain::LINE),
            Feature::Variability => (past, width(), Domain::LINE),
            _ => (past, width(), self.domain),
        };
        KernelAxis { past, present: self.present[feature], width, domain }
    }

    /// The view's score, which is 0 where it has nothing to go by.
    pub(super) fn score(&self, view: View, sensitivity: Sensitivity) -> f64 {
        match view {
            View::Value => score_if_known(sensitivity, &mut [self.axis(Feature::Value)], ALERT_PRECEDENT),
            View::Residual => {
                let alert_precedent = RESIDUAL_ALERT_SHARE * self.rows.min(MAX_RESIDUALS) as f64;
                score_if_known(sensitivity, &mut [self.axis(Feature::Residual)], alert_precedent)
            }
            View::Level => {
                let mut axes = [self.axis(Feature::Level), self.axis(Feature::Variability)];
                let score = score_if_known(sensitivity, &mut axes, ALERT_PRECEDENT);
                if score > 0.0 && self.lacks_means() { 0.0 } else { score }
            }
            View::Cycle => {
                let phase = self.axis(Feature::Phase);
                let score = score_if_known(
                    sensitivity,
                    &mut [self.axis(Feature::ShortLevel), phase],
                    ALERT_PRECEDENT,
                );
                let counts = score > 0.0
                    && precedent::weight(&[phase], PHASE_SUPPORT) >= PHASE_SUPPORT
                    && !self.lacks_means();
                if counts { score } else { 0.0 }
            }
        }
    }

    /// Whether gaps have left much of the reference without its means, as when readings come in
    /// bursts. The rest would be too few to judge by.
    fn lacks_means(&self) -> bool {
        let levels = &self.channel.reference.column(Feature::Level)[..self.rows];
        levels.iter().filter(|level| level.is_nan()).count() > LEVEL_READINGS + self.rows / 4
    }

    /// What the view saw and expected. This costs a pass over the reference.
    pub(super) fn finding(&self, view: View, buffer: &mut Vec<f64>) -> Finding {
        let mut along = |name, feature, given: Option<Feature>| {
            let given = given.map(|given| self.axis(given));
            // The records that count are within two widths of the nearest one.
            let reach = given.map_or(0.0, |axis| axis.width * (precedent::nearest(&[axis]).1.sqrt() + 2.0));
            let counts = |row: usize| {
                given.is_none_or(|axis| axis.domain.offset(axis.present, axis.past[row]).abs() <= reach)
            };
            Finding::along(name, self.column, self.axis(feature), counts, buffer)
        };
        match view {
            View::Value => along("value", Feature::Value, None),
            View::Cycle => along("cycle", Feature::ShortLevel, Some(Feature::Phase)),
            View::Level if precedent::weight(&[self.axis(Feature::Level)], 1.0) < 1.0 => {
                along("level", Feature::Level, None)
            }
            View::Level => along(Finding::VARIABILITY, Feature::Variability, Some(Feature::Level)),
            View::Residual => {
                let errors = along("residual", Feature::Residual, None);
                let seen = self.present[Feature::Value];
                let forecast = seen - errors.seen;
                Finding {
                    seen,
                    low: forecast + errors.low,
                    high: forecast + errors.high,
                    domain: self.domain,
                    ..errors
                }
            }
        }
    }
}

/// The score along `axes`, or 0 if one of them lacks its present or all of its past.
#[inline]
fn score_if_known(sensitivity: Sensitivity, axes: &mut [KernelAxis<'_>], alert_precedent: f64) -> f64 {
    let is_known =
        |axis: &KernelAxis<'_>| !axis.present.is_nan() && axis.past.iter().rev().any(|past| !past.is_nan());
    if axes.iter().all(is_known) { sensitivity.score(axes, alert_precedent) } else { 0.0 }
}
