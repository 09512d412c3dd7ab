//! Forecasts that wait for their outcomes.
//!
//! Every record's first step is kept. Whole paths are kept for a sample of the records, so that
//! neither time nor memory grows with the square of the horizon.

use serde::{Deserialize, Serialize};

use super::timetable::Spacing;

/// The `Step`s that were forecast from one record, one for each slot, and what is kept of that `Origin`.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct PendingPath<Step, Origin> {
    /// The time of that record.
    time: i64,
    /// The steps that have passed. The path can be reused once all have.
    passed: usize,
    steps: Vec<Step>,
    origin: Origin,
}

impl<Step, Origin> PendingPath<Step, Origin> {
    fn is_waiting(&self) -> bool {
        self.passed < self.steps.len()
    }
}

/// A key's forecasts whose targets have not come yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PendingForecasts<Step, Origin = ()> {
    /// The path at index 0 holds only the latest record's first step. The others are whole.
    waiting: Vec<PendingPath<Step, Origin>>,
    /// The fractional part of the number of forecasts times the golden ratio, in 2⁻³².
    phase: u32,
}

impl<Step, Origin> Default for PendingForecasts<Step, Origin> {
    fn default() -> Self {
        Self { waiting: Vec::new(), phase: 0 }
    }
}

impl<Step: Copy, Origin: Default> PendingForecasts<Step, Origin> {
    /// Whether to keep the next forecast whole, so that about `paths` wait at a time.
    ///
    /// The golden ratio spreads the sample evenly over the phases of every period.
    pub(super) fn sample(&mut self, horizon: usize, paths: f64) -> bool {
        self.phase = self.phase.wrapping_add(0x9E37_79B9);
        horizon > 1 && f64::from(self.phase) / 2f64.powi(32) * (horizon as f64) < paths
    }

    /// Keeps the `steps` of a forecast made at `time`; only the first if `most` paths wait already. `describe` fills
    /// in the origin of each path.
    #[inline]
    pub(super) fn keep(
        &mut self,
        time: i64,
        mut steps: impl Iterator<Item = Step>,
        most: usize,
        describe: impl Fn(&mut Origin),
    ) {
        let latest = self.reopen(0, time, 0);
        latest.steps.extend(steps.next());
        describe(&mut latest.origin);
        let Some(second) = steps.next() else { return };
        let busy = self.waiting[1..].iter().take_while(|path| path.is_waiting()).count();
        if busy < most {
            let first = self.waiting[0].steps[0];
            let whole = self.reopen(1 + busy, time, 1);
            whole.steps.extend([first, second].into_iter().chain(steps));
            describe(&mut whole.origin);
        }
    }

    /// Drops the waiting steps beyond `horizon`.
    pub(super) fn truncate(&mut self, horizon: usize) {
        for path in &mut self.waiting {
            path.steps.truncate(horizon);
        }
    }

    pub(super) fn steps_mut(&mut self) -> impl Iterator<Item = &mut Step> {
        self.waiting.iter_mut().flat_map(|path| &mut path.steps)
    }

    /// Starts the path at `index` afresh, with no steps.
    fn reopen(&mut self, index: usize, time: i64, passed: usize) -> &mut PendingPath<Step, Origin> {
        if index == self.waiting.len() {
            self.waiting.push(PendingPath { time, passed, steps: Vec::new(), origin: Origin::default() });
        }
        let path = &mut self.waiting[index];
        path.time = time;
        path.passed = passed;
        path.steps.clear();
        path
    }

    /// Hands `learn` each step that was issued for `time`, with its index and its origin, once.
    #[inline]
    pub(super) fn score_due(
        &mut self,
        spacing: Spacing<'_>,
        time: i64,
        mut learn: impl FnMut(usize, &Step, &Origin),
    ) {
        for path in self.waiting.iter_mut().filter(|path| path.is_waiting()) {
            let step = spacing.steps(path.time, time).max(0) as usize;
            if step > path.passed {
                path.passed = step;
                if let Some(issued) = path.steps.get(step - 1) {
                    learn(step - 1, issued, &path.origin);
                }
            }
        }
    }
}
