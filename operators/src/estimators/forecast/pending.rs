//! Forecasts that wait for their outcomes.
//!
//! Every record's first step is kept. Whole paths are kept for a sample of the records, so that
//! neither time nor memory grows with the square of the horizon.

use serde::{Deserialize, Serialize};

use super::members::Members;
use super::series::Spacing;

/// One step of a forecast as it was issued.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct IssuedStep {
    pub(super) forecast: f64,
    pub(super) half_width: f64,
    pub(super) members: Option<Members>,
}

/// The steps that were forecast from one record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct PendingPath {
    /// The time of that record.
    time: i64,
    /// The steps that have passed. The path can be reused once all have.
    passed: usize,
    steps: Vec<IssuedStep>,
}

impl PendingPath {
    fn is_waiting(&self) -> bool {
        self.passed < self.steps.len()
    }
}

/// A key's forecasts whose targets have not come yet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct PendingForecasts {
    /// The path at index 0 holds only the latest record's first step. The others are whole.
    waiting: Vec<PendingPath>,
    /// The fractional part of the number of forecasts times the golden ratio, in 2⁻³².
    phase: u32,
}

impl PendingForecasts {
    /// Whether to keep the next forecast whole, so that about `paths` wait at a time.
    ///
    /// The golden ratio spreads the sample evenly over the phases of every period.
    pub(super) fn sample(&mut self, horizon: usize, paths: f64) -> bool {
        self.phase = self.phase.wrapping_add(0x9E37_79B9);
        horizon > 1 && f64::from(self.phase) / 2f64.powi(32) * (horizon as f64) < paths
    }

    /// Keeps the `steps` of a forecast made at `time`; only the first if `most` paths wait already.
    #[inline]
    pub(super) fn keep(&mut self, time: i64, mut steps: impl Iterator<Item = IssuedStep>, most: usize) {
        self.reopen(0, time, 0).extend(steps.next());
        let Some(second) = steps.next() else { return };
        let busy = self.waiting[1..].iter().take_while(|path| path.is_waiting()).count();
        if busy < most {
            let first = self.waiting[0].steps[0];
            self.reopen(1 + busy, time, 1).extend([first, second].into_iter().chain(steps));
        }
    }

    /// Drops the waiting steps beyond `horizon`.
    pub(super) fn truncate(&mut self, horizon: usize) {
        for path in &mut self.waiting {
            path.steps.truncate(horizon);
        }
    }

    /// Makes the waiting steps count as having had no interval. Their errors are still learned.
    pub(super) fn forget_intervals(&mut self) {
        for issued in self.waiting.iter_mut().flat_map(|path| &mut path.steps) {
            issued.half_width = 0.0;
        }
    }

    /// Starts the path at `index` afresh, and returns its empty steps.
    fn reopen(&mut self, index: usize, time: i64, passed: usize) -> &mut Vec<IssuedStep> {
        if index == self.waiting.len() {
            self.waiting.push(PendingPath::default());
        }
        let path = &mut self.waiting[index];
        path.time = time;
        path.passed = passed;
        path.steps.clear();
        &mut path.steps
    }

    /// Hands `learn` each step that was issued for `time`, with its index, once.
    #[inline]
    pub(super) fn score_due(
        &mut self,
        spacing: Spacing,
        time: i64,
        mut learn: impl FnMut(usize, &IssuedStep),
    ) {
        for path in self.waiting.iter_mut().filter(|path| path.is_waiting()) {
            let step = spacing.steps(path.time, time);
            if step > path.passed {
                path.passed = step;
                if let Some(issued) = path.steps.get(step - 1) {
                    learn(step - 1, issued);
                }
            }
        }
    }
}
