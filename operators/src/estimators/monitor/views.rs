//! The ways in which one column's present is set against its reference.

use super::channel::Channel;
use super::episode::CALM_SCORE;
use super::finding::{Finding, View};
use super::precedent::{self, ALERT_PRECEDENT, KernelAxis, Sensitivity};
use super::reference::{Feature, Features, LEVEL_READINGS, SHORT_LEVEL_READINGS};
use super::widths::MAX_RESIDUALS;
use crate::domain::Domain;

/// The residual's precedent that opens an alert, as a share of the records: spikes alert until they are common.
const RESIDUAL_ALERT_SHARE: f64 = 0.01;
/// The kernel's width along the cycle, as a share of it. It is doubled if the values show none.
const PHASE_WIDTH: f64 = 0.03;
/// The weight of records that must lie near the present phase for the cycle to be judged.
const PHASE_SUPPORT: f64 = 10.0;

/// The views that set one column against its reference.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WindowView {
    Value,
    Residual,
    /// The level and the variability together.
    Level,
    /// The short level given the phase.
    Cycle,
}

impl WindowView {
    pub(super) const ALL: [Self; 4] = [Self::Value, Self::Residual, Self::Level, Self::Cycle];

    /// The simplest view that its findings can name.
    pub(super) fn rank(self) -> View {
        [View::Value, View::Residual, View::Level, View::Cycle][self as usize]
    }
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
        let past = self.channel.reference.past(feature).rows(0..self.rows);
        let width = || self.channel.widths.of(feature, self.present);
        let (past, width, domain) = match feature {
            Feature::Phase if self.channel.cycle.is_some_and(|cycle| cycle.detected) => {
                (past, PHASE_WIDTH, Domain::Circle(1.0))
            }
            Feature::Phase => (past, 2.0 * PHASE_WIDTH, Domain::Circle(1.0)),
            Feature::Residual => {
                (past.rows(self.rows.saturating_sub(MAX_RESIDUALS)..self.rows), width(), Domain::LINE)
            }
            Feature::Variability => (past, width(), Domain::LINE),
            _ => (past, width(), self.domain),
        };
        KernelAxis { past, present: self.present[feature], width, domain }
    }

    /// The view's score, which is 0 where it has nothing to go by.
    pub(super) fn score(&self, view: WindowView, sensitivity: Sensitivity) -> f64 {
        match view {
            WindowView::Value => {
                score_if_known(sensitivity, &mut [self.axis(Feature::Value)], ALERT_PRECEDENT)
            }
            WindowView::Residual => {
                let alert_precedent = RESIDUAL_ALERT_SHARE * self.rows.min(MAX_RESIDUALS) as f64;
                score_if_known(sensitivity, &mut [self.axis(Feature::Residual)], alert_precedent)
            }
            WindowView::Level => {
                let mut axes = [self.axis(Feature::Level), self.axis(Feature::Variability)];
                let score = score_if_known(sensitivity, &mut axes, ALERT_PRECEDENT);
                if score > 0.0 && self.lacks_means() { 0.0 } else { score }
            }
            WindowView::Cycle => {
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
        let levels = self.channel.reference.past(Feature::Level).rows(0..self.rows);
        levels.cells.missing() > LEVEL_READINGS + self.rows / 4
    }

    /// Whether the reading and its level both have a precedent.
    pub(super) fn is_familiar(&self, sensitivity: Sensitivity) -> bool {
        !self.present[Feature::Level].is_nan()
            && [WindowView::Value, WindowView::Level]
                .into_iter()
                .all(|view| self.score(view, sensitivity) < CALM_SCORE)
    }

    /// The latest row in which the quantity that a `view` names was within a width of the present one.
    pub(super) fn last_like(&self, view: View) -> Option<usize> {
        let axis = self.axis(match view {
            View::Level => Feature::Level,
            View::Variability => Feature::Variability,
            View::Cycle => Feature::ShortLevel,
            _ => Feature::Value,
        });
        axis.past.iter().rposition(|past| axis.domain.offset(past, axis.present).abs() <= axis.width)
    }

    /// What the view saw and expected. This costs a pass over the reference.
    pub(super) fn finding(&self, view: WindowView, buffer: &mut Vec<f64>) -> Finding {
        let mut along = |name, feature, given: Option<Feature>| {
            let given = given.map(|given| self.axis(given));
            // The records that count are within two widths of the nearest one.
            let reach = given.map_or(0.0, |axis| axis.width * (precedent::nearest(&[axis]).1.sqrt() + 2.0));
            let counts = |row: usize| {
                given.is_none_or(|axis| axis.domain.offset(axis.present, axis.past.get(row)).abs() <= reach)
            };
            let over = match feature {
                Feature::Level | Feature::Variability => LEVEL_READINGS,
                Feature::ShortLevel => SHORT_LEVEL_READINGS,
                _ => 1,
            };
            Finding { over, ..Finding::along(name, self.column, self.axis(feature), counts, buffer) }
        };
        match view {
            WindowView::Value => along(View::Value, Feature::Value, None),
            WindowView::Cycle => along(View::Cycle, Feature::ShortLevel, Some(Feature::Phase)),
            WindowView::Level if precedent::weight(&[self.axis(Feature::Level)], 1.0) < 1.0 => {
                along(View::Level, Feature::Level, None)
            }
            WindowView::Level => along(View::Variability, Feature::Variability, Some(Feature::Level)),
            WindowView::Residual => {
                let errors = along(View::Residual, Feature::Residual, None);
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
