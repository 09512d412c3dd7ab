//! Faults that have ended, which must not be precedents for the next.
//!
//! An *excursion* begins with an alert. Meanwhile its readings join the reference, so that a lasting change becomes
//! normal. If the column comes back to what it did before, they are struck out again.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::ballot::Standing;
use super::finding::{Finding, View};
use super::reference::Reference;
use crate::numerics::lanes::extent;

/// An excursion of this share of the reference has lasted, and stays.
const LASTING_SHARE: f64 = 0.125;
/// The ended excursions that are remembered.
const REMEMBERED: usize = 8;
/// After so many within the reference, excursions are what a restless column does.
const HABITUAL_EXCURSIONS: f64 = 2.0;
/// Four excursions keep a beat if the times between them differ by at most this share.
const BEAT_TOLERANCE: f64 = 0.02;

/// An excursion that is under way.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Excursion {
    /// The time of the first reading that did not count as a precedent when the alert opened.
    pub(super) began: i64,
    /// The readings since the alert opened.
    pub(super) readings: usize,
    /// The column's restlessness before it.
    pub(super) restlessness: f64,
}

/// An excursion that has ended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Ended {
    pub(super) began: i64,
    /// Its most extreme reading, and the time of that.
    pub(super) extreme: f64,
    pub(super) at: i64,
}

impl Ended {
    /// The excursion that `began` at the row `first` of a `reference`, and has come back to this `value`.
    pub(super) fn of(began: i64, reference: &Reference, first: usize, value: f64) -> Self {
        let values = reference.values();
        let (low, high) = extent(&values[first..]);
        let extreme = if high - value >= value - low { high } else { low };
        let row = values.iter().rposition(|&own| own == extreme).unwrap_or(first);
        Self { began, at: reference.times().get(row), extreme }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Excursions {
    pub(super) current: Option<Excursion>,
    /// The latest that have ended, oldest first.
    pub(super) ended: VecDeque<Ended>,
}

impl Excursions {
    /// Counts a reading, and drops an excursion that has lasted in a reference of up to so many `rows`.
    pub(super) fn advance(&mut self, rows: usize) {
        if let Some(excursion) = &mut self.current {
            excursion.readings += 1;
            if excursion.readings as f64 > (LASTING_SHARE * rows as f64).max(64.0) {
                self.current = None;
            }
        }
    }

    /// Begins an excursion from a reference of so many `rows`, unless one is under way.
    pub(super) fn begin(
        &mut self,
        rows: usize,
        time_of: impl Fn(usize) -> i64,
        standing: Standing<'_>,
        restlessness: f64,
    ) {
        let first = standing.counted_rows(rows);
        let began = if first < rows { time_of(first) } else { i64::MIN };
        self.current.get_or_insert(Excursion { began, readings: 0, restlessness });
    }

    /// The time of the latest ended excursion that went about as far as a `value` with this `finding` has.
    pub(super) fn last_like(&self, value: f64, finding: &Finding) -> Option<i64> {
        let margin = 0.25 * finding.deviation();
        let is_like = |ended: &&Ended| (value - ended.extreme).abs() <= margin;
        self.ended.iter().rfind(is_like).filter(|_| finding.view == View::Value).map(|ended| ended.at)
    }

    /// Ends the current excursion, and tells whether it recurs: on a beat, or often in a restless column whose reference
    /// begins at the time `oldest`.
    pub(super) fn end(&mut self, ended: Ended, oldest: i64) -> bool {
        let restlessness = self.current.take().map_or(0.0, |excursion| excursion.restlessness);
        let earlier = self.ended.iter().filter(|earlier| earlier.began >= oldest).count();
        if self.ended.len() == REMEMBERED {
            self.ended.pop_front();
        }
        self.ended.push_back(ended);
        if earlier as f64 * restlessness >= HABITUAL_EXCURSIONS {
            return true;
        }
        let Some(first) = self.ended.len().checked_sub(4) else { return false };
        let gaps = [1, 2, 3].map(|later| {
            self.ended[first + later].began.abs_diff(self.ended[first + later - 1].began) as f64
        });
        gaps.iter().all(|gap| (gap - gaps[0]).abs() <= BEAT_TOLERANCE * gaps[0])
    }
}
