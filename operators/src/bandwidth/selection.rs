//! Bandwidths that are selected from the records, and the schedule that refreshes them.
//!
//! A selection costs O(records²) on a bounded [extract](Extract), and half a window gets only a few,
//! so the cost for each record has a bound that depends on neither the window nor the values.

use serde::{Deserialize, Serialize};

use super::extract::{Column, Extract};
use super::{Bandwidth, Moments, likelihood, sheather_jones};
use crate::{Change, Window};

/// A selection is out of date once a column's deviation has moved by this factor.
const DRIFT: f64 = 1.25;
/// The most selections that drift may add between two scheduled ones. Then Scott's rule stands in.
const EARLY: u8 = 4;
/// The last change in the log of a width: on the schedule, and for an answer at points.
const ROUGH: f64 = 1e-2;
const FINE: f64 = 1e-8;

/// Selects by likelihood cross-validation, or by Sheather and Jones's method.
#[derive(Clone, Debug)]
pub(crate) struct Selector {
    rule: Bandwidth,
    /// For each column, its full turn if it is circular.
    turns: Vec<Option<f64>>,
    /// Each column has a density of its own.
    apart: bool,
}

/// The kernel's standard deviation along each column, as last selected.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Selection {
    widths: Vec<Option<f64>>,
    /// Each column's deviation at that time, or 0.
    spreads: Vec<f64>,
    /// The records to come before the next scheduled one, and the early ones that are left.
    wait: usize,
    spare: u8,
}

impl Selection {
    /// `None` for a column that gave nothing to select on, and under any other rule.
    #[inline]
    pub(crate) fn width(&self, column: usize) -> Option<f64> {
        self.widths.get(column).copied().flatten()
    }
}

impl Selector {
    /// `None` if the `rule` selects nothing.
    pub(crate) fn new(rule: &Bandwidth, turns: Vec<Option<f64>>, apart: bool) -> Option<Self> {
        rule.is_selected().then(|| Self { rule: rule.clone(), turns, apart })
    }

    /// Follows a change that the `window` and its `moments` already show.
    pub(crate) fn learn(&self, last: &mut Selection, window: &Window, moments: &Moments, change: Change<'_>) {
        // A window of time may have shrunk.
        last.wait =
            last.wait.saturating_sub(usize::from(matches!(change, Change::Inserted(..)))).min(window.len());
        // A circular column has no spread as a number, but its place in the plane, which follows, has.
        let columns =
            (0..moments.columns()).filter(|&column| !matches!(self.turns.get(column), Some(Some(_))));
        let spreads = columns.map(|column| moments.spread(column).unwrap_or_default());
        let drifted = |(now, then): (f64, &f64)| now > then * DRIFT || now < then / DRIFT;
        let (wait, spare) = match (last.wait, last.spare.checked_sub(1)) {
            (0, _) => (window.len().div_ceil(2), EARLY),
            _ if !spreads.clone().zip(&last.spreads).any(drifted) => return,
            (wait, Some(spare)) => (wait, spare),
            (wait, None) => return *last = Selection { wait, ..Selection::default() },
        };
        *last = Selection {
            widths: self.widths(window, moments, ROUGH),
            spreads: spreads.collect(),
            wait,
            spare,
        };
    }

    /// A selection that depends on the window alone.
    pub(crate) fn afresh(&self, window: &Window, moments: &Moments) -> Selection {
        Selection { widths: self.widths(window, moments, FINE), ..Selection::default() }
    }

    fn widths(&self, window: &Window, moments: &Moments, tolerance: f64) -> Vec<Option<f64>> {
        let Some(extract) = Extract::new(window) else { return Vec::new() };
        let turns = self.turns.iter().enumerate();
        let all = Vec::from_iter(turns.map(|(column, &turn)| extract.column(window.column(column), turn)));
        let varying = Vec::from_iter(all.iter().flatten());
        let dimensions = if self.apart { 1 } else { varying.len().max(1) };
        // The widths, and the dimensions that they are right for.
        let (widths, own): (Vec<f64>, _) = if self.rule == Bandwidth::Likelihood {
            let groups = varying.chunks(dimensions);
            (
                groups.flat_map(|columns| likelihood::widths(&extract, columns, tolerance)).collect(),
                dimensions,
            )
        } else {
            (varying.iter().map(|column| sheather_jones::width(&extract, column, tolerance)).collect(), 1)
        };
        // Scott's rule carries them over to all the records and dimensions.
        let factor = self.rule.factor(moments.records(), dimensions) / self.rule.factor(extract.records, own);
        let mut widths = widths.into_iter();
        let width = |column: &Option<_>| {
            let (Column { floor, .. }, width) = (column.as_ref()?, widths.next()?);
            Some((width * factor).max(*floor)).filter(|width| width.is_normal())
        };
        all.iter().map(width).collect()
    }
}
