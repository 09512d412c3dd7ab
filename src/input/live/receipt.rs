//! What the sender of a delivery is told.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits;
use crate::record::{Batch, Counters};

/// What parsing made of a post. A key may yet refuse an accepted reading for its time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Receipt {
    pub(crate) rows: u64,
    /// `accepted`, `missing` and `rejected` count readings. A row is one, or with `--wide` several.
    pub(crate) accepted: u64,
    pub(crate) missing: u64,
    pub(crate) rejected: u64,
    /// The first of them.
    pub(crate) bad_lines: Vec<BadLine>,
    /// An earlier post had the same idempotency key, and this is its receipt.
    pub(crate) duplicate: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct BadLine {
    /// From 1. In a JSON array it counts items.
    pub(crate) line: u64,
    pub(crate) reason: String,
    pub(crate) detail: String,
}

/// Why none of a post was taken.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("too much is waiting; send it again later")]
    Overloaded,
    #[error("{0}")]
    Unreadable(String),
    #[error("the job is stopping")]
    Stopping,
}

impl Receipt {
    /// The receipt for what has been added to a batch since a mark.
    pub(super) fn since(mark: &BatchMark, batch: &Batch) -> Self {
        let (now, then) = (&batch.counters, &mark.counters);
        let bad_lines = batch.rejects[mark.rejects..].iter().take(limits::BAD_LINES).map(|reject| BadLine {
            line: reject.origin.line,
            reason: reject.reason.to_string(),
            detail: reject.detail.clone(),
        });
        Self {
            rows: now.rows - then.rows,
            accepted: now.accepted() - then.accepted(),
            missing: now.missing - then.missing,
            rejected: now.rejected() - then.rejected(),
            bad_lines: bad_lines.collect(),
            duplicate: false,
        }
    }
}

/// How far a batch had been built.
pub(super) struct BatchMark {
    counters: Counters,
    /// The number of the batch's rejects.
    rejects: usize,
}

impl BatchMark {
    pub(super) fn of(batch: &Batch) -> Self {
        Self { counters: batch.counters, rejects: batch.rejects.len() }
    }
}
