//! Forecasts that wait for their outcomes.
//!
//! Every record's first step is kept. Whole paths are kept for a sample of the records, so that
//! neither time nor memory grows with the square of the horizon.

use serde::{Deserialize, Serialize};

use super::series::Spacing;
use super::tuned::Members;

/// One step of a forecast as it was issued.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Issued {
    pub(super) forecast: f64,
    pub(super) half_width: f64,
    pub(super) members: Option<Members>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Origin {
    time: i64,
    /// The steps that have passed. The origin is free once all have.
    passed: usize,
    steps: Vec<Issued>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Origins {
    /// The first holds the latest record's first step, and the others whole paths.
    waiting: Vec<Origin>,
    /// The fractional part of the number of forecasts times the golden ratio, in 2⁻³².
    phase: u32,
}

impl Origins {
    /// Whether to keep the next forecast whole, so that about `paths` wait at a time.
    ///
    /// The golden ratio spreads the sample evenly over the phases of every period.
    pub(super) fn sample(&mut self, horizon: usize, paths: f64) -> bool {
        self.phase = self.phase.wrapping_add(0x9E37_79B9);
        horizon > 1 && f64::from(self.phase) / 2f64.powi(32) * (horizon as f64) < paths
    }

    /// Keeps the `steps` of a forecast made at `time`; only the first if `most` paths wait already.
    #[inline]
    pub(super) fn keep(&mut self, time: i64, mut steps: impl Iterator<Item = Issued>, most: usize) {
        self.reopen(0, time, 0).extend(steps.next());
        let Some(second) = steps.next() else { return };
        let busy = self.waiting[1..].iter().take_while(|origin| origin.passed < origin.steps.len()).count();
        if busy < most {
            let first = self.waiting[0].steps[0];
            self.reopen(1 + busy, time, 1).extend([first, second].into_iter().chain(steps));
        }
    }

    /// Drops the waiting steps beyond `horizon`.
    pub(super) fn truncate(&mut self, horizon: usize) {
        for origin in &mut self.waiting {
            origin.steps.truncate(horizon);
        }
    }

    /// Makes the waiting steps count as having had no interval. Their errors are still learned.
    pub(super) fn forget_intervals(&mut self) {
        for issued in self.waiting.iter_mut().flat_map(|origin| &mut origin.steps) {
            issued.half_width = 0.0;
        }
    }

    fn reopen(&mut self, index: usize, time: i64, passed: usize) -> &mut Vec<Issued> {
        if index == self.waiting.len() {
            self.waiting.push(Origin::default());
        }
        let origin = &mut self.waiting[index];
        (origin.time, origin.passed) = (time, passed);
        origin.steps.clear();
        &mut origin.steps
    }

    /// Hands `learn` each step that was issued for `time`, with its index, once.
    #[inline]
    pub(super) fn settle(&mut self, spacing: Spacing, time: i64, mut learn: impl FnMut(usize, &Issued)) {
        for origin in self.waiting.iter_mut().filter(|origin| origin.passed < origin.steps.len()) {
            let step = spacing.steps(origin.time, time);
            if step > origin.passed {
                origin.passed = step;
                if let Some(issued) = origin.steps.get(step - 1) {
                    learn(step - 1, issued);
                }
            }
        }
    }
}
