//! What the keys made of a post's readings, which the workers tell its sender as they would reply to a lookup.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::input::{BadLine, Receipt};
use crate::limits;
use crate::record::{PostSpan, Results, rejects_in};

/// One worker's share in one stage. A worker with nothing to tell sends none.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct PostOutcome {
    stage: usize,
    held: u64,
    /// The readings whose keys could not be made, and the first of them.
    refused: u64,
    bad_lines: Vec<BadLine>,
}

impl PostOutcome {
    pub(super) fn of(post: &PostSpan, results: &Results) -> Option<Self> {
        let mut outcome = Self { stage: results.stage, ..Self::default() };
        outcome.held = results.held.iter().filter(|order| post.orders.contains(order)).count() as u64;
        for &order in results.refused.iter().filter(|order| post.orders.contains(order)) {
            outcome.refused += 1;
            if outcome.bad_lines.len() < limits::BAD_LINES {
                outcome
                    .bad_lines
                    .extend(rejects_in(&results.rejects, &(order..order + 1)).iter().map(BadLine::from));
            }
        }
        (outcome.held + outcome.refused > 0).then_some(outcome)
    }

    /// Corrects a `receipt` by the stage that took the fewest of its readings.
    pub(super) fn apply(outcomes: Vec<Self>, receipt: &mut Receipt) {
        let mut by_stage = BTreeMap::<usize, Self>::new();
        for outcome in outcomes {
            let total = by_stage.entry(outcome.stage).or_default();
            total.held += outcome.held;
            total.refused += outcome.refused;
            total.bad_lines.extend(outcome.bad_lines);
        }
        let Some(mut worst) = by_stage.into_values().max_by_key(|total| total.held + total.refused) else {
            return;
        };
        worst.bad_lines.sort_by_key(|bad| bad.line);
        receipt.reject_accepted(worst.refused, worst.bad_lines);
        receipt.held = worst.held;
        receipt.accepted = receipt.accepted.saturating_sub(worst.held);
    }
}
