//! Bandwidths that are selected from the records, and the schedule that refreshes them.
//!
//! A selection costs O(records²) on a bounded [subsample](Subsample), and half a window gets only a
//! few, so the cost for each record has a bound that depends on neither the window nor the values.

use serde::{Deserialize, Serialize};

use super::subsample::Subsample;
use super::{Bandwidth, Moments, likelihood, sheather_jones};
use crate::{Change, Window};

/// A selection is out of date once a column's deviation has moved by this factor.
const DRIFT_RATIO: f64 = 1.25;
/// The most selections that drift may add between two scheduled ones. Then Scott's rule stands in.
const MAX_EARLY_SELECTIONS: u8 = 4;
/// A scheduled selection stops once the log of a width changes by less than this.
const SCHEDULED_TOLERANCE: f64 = 1e-2;
/// A fresh selection, for an answer at points, stops below this change.
const FRESH_TOLERANCE: f64 = 1e-8;

/// Selects by likelihood cross-validation, or by Sheather and Jones's method.
#[derive(Clone, Debug)]
pub(crate) struct Selector {
    rule: Bandwidth,
    /// For each column, its full turn if it is circular.
    turns: Vec<Option<f64>>,
    /// Whether each column has a density of its own.
    is_per_column: bool,
}

/// The kernel's standard deviation along each column, as last selected.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Selection {
    widths: Vec<Option<f64>>,
    /// Each column's deviation at that time, or 0.
    spreads: Vec<f64>,
    /// The records to come before the next scheduled selection.
    wait: usize,
    /// The selections that drift may still add before then.
    early_left: u8,
}

impl Selection {
    /// A column's width. It is `None` for a column that gave nothing to select on, or if no rule selects.
    #[inline]
    pub(crate) fn width(&self, column: usize) -> Option<f64> {
        self.widths.get(column).copied().flatten()
    }
}

impl Selector {
    /// `None` if the `rule` selects nothing.
    pub(crate) fn new(rule: &Bandwidth, turns: Vec<Option<f64>>, is_per_column: bool) -> Option<Self> {
        rule.is_selected().then(|| Self { rule: rule.clone(), turns, is_per_column })
    }

    /// Follows a change that the `window` and its `moments` already show.
    pub(crate) fn learn(&self, last: &mut Selection, window: &Window, moments: &Moments, change: Change<'_>) {
        if matches!(change, Change::Inserted(..)) {
            last.wait = last.wait.saturating_sub(1);
        }
        // A window of time may have shrunk.
        last.wait = last.wait.min(window.len());
        // A circular column has no spread as a number, but its place in the plane, which follows, has.
        let columns =
            (0..moments.columns()).filter(|&column| !matches!(self.turns.get(column), Some(Some(_))));
        let spreads = columns.map(|column| moments.spread(column).unwrap_or_default());
        let drifted = |(now, then): (f64, &f64)| now > then * DRIFT_RATIO || now < then / DRIFT_RATIO;
        if last.wait == 0 {
            last.wait = window.len().div_ceil(2);
            last.early_left = MAX_EARLY_SELECTIONS;
        } else if !spreads.clone().zip(&last.spreads).any(drifted) {
            return;
        } else if last.early_left > 0 {
            last.early_left -= 1;
        } else {
            *last = Selection { wait: last.wait, ..Selection::default() };
            return;
        }
        last.widths = self.widths(window, moments, SCHEDULED_TOLERANCE);
        last.spreads = spreads.collect();
    }

    /// A selection that depends on the window alone.
    pub(crate) fn afresh(&self, window: &Window, moments: &Moments) -> Selection {
        Selection { widths: self.widths(window, moments, FRESH_TOLERANCE), ..Selection::default() }
    }

    fn widths(&self, window: &Window, moments: &Moments, tolerance: f64) -> Vec<Option<f64>> {
        let Some(subsample) = Subsample::new(window) else { return Vec::new() };
        let turns = self.turns.iter().enumerate();
        let all = Vec::from_iter(turns.map(|(column, &turn)| subsample.column(window.column(column), turn)));
        let varying = Vec::from_iter(all.iter().flatten());
        let dimensions = if self.is_per_column { 1 } else { varying.len().max(1) };
        let mut selected = Vec::new();
        let selected_dimensions = if self.rule == Bandwidth::Likelihood {
            for columns in varying.chunks(dimensions) {
                selected.extend(likelihood::widths(&subsample, columns, tolerance));
            }
            dimensions
        } else {
            for column in &varying {
                selected.push(sheather_jones::width(&subsample, column, tolerance));
            }
            1
        };
        // Scott's rule carries the widths over to all the records and dimensions.
        let factor = self.rule.factor(moments.records(), dimensions)
            / self.rule.factor(subsample.records, selected_dimensions);
        let mut widths = vec![None; all.len()];
        let targets =
            widths.iter_mut().zip(&all).filter_map(|(width, column)| Some((width, column.as_ref()?)));
        for ((width, column), selected) in targets.zip(selected) {
            let scaled = (selected * factor).max(column.floor);
            *width = scaled.is_normal().then_some(scaled);
        }
        widths
    }
}
