//! What the sender of a delivery is told.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits;
use crate::record::{Batch, Counters, Reject};

/// What the job made of a post. A key may yet refuse an accepted reading for its time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Receipt {
    pub(crate) rows: u64,
    /// `accepted`, `held`, `missing` and `rejected` count readings. A row is one, or with `--wide` several.
    pub(crate) accepted: u64,
    /// Readings that jumped far ahead in time, and wait for their keys' next records. Left out if there are none.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) held: u64,
    /// Readings that `--where` or `--value` does not want. Left out if there are none.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) dropped: u64,
    pub(crate) missing: u64,
    pub(crate) rejected: u64,
    /// The first of them.
    pub(crate) bad_lines: Vec<BadLine>,
    /// An earlier post had the same idempotency key, and this is its receipt.
    pub(crate) duplicate: bool,
    /// The checksum of the body of a post that had an idempotency key, or 0 if that is not known.
    #[serde(skip)]
    pub(crate) body_checksum: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct BadLine {
    /// From 1. In a JSON array it counts items.
    pub(crate) line: u64,
    pub(crate) reason: String,
    pub(crate) detail: String,
}

impl From<&Reject> for BadLine {
    fn from(reject: &Reject) -> Self {
        Self { line: reject.origin.line, reason: reject.reason.to_string(), detail: reject.detail.clone() }
    }
}

/// Why none of a post was taken.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("too much is waiting; send it again later")]
    Overloaded,
    #[error("{0}")]
    Unreadable(String),
    #[error(
        "the job has no memory for {readings} readings at once; send up to {most} at a time, or see --memory"
    )]
    TooLarge { readings: usize, most: u64 },
    #[error("the job's windows have filled its memory; send it again once the job has more")]
    NoMemory,
    #[error("the idempotency key has been used for another body")]
    KeyReused,
    #[error("the job is stopping")]
    Stopping,
}

impl Receipt {
    /// The receipt for what has been added to a batch since a mark.
    pub(super) fn since(mark: &BatchMark, batch: &Batch) -> Self {
        let (now, then) = (&batch.counters, &mark.counters);
        let bad_lines = batch.rejects[mark.rejects..].iter().take(limits::BAD_LINES).map(BadLine::from);
        Self {
            rows: now.rows - then.rows,
            accepted: now.accepted() - then.accepted(),
            held: 0,
            missing: now.missing - then.missing,
            dropped: now.dropped - then.dropped,
            rejected: now.rejected() - then.rejected(),
            bad_lines: bad_lines.collect(),
            duplicate: false,
            body_checksum: 0,
        }
    }

    /// Counts so many of the accepted readings as rejected after all. `bad_lines` has the first of them.
    pub(crate) fn reject_accepted(&mut self, count: u64, bad_lines: impl IntoIterator<Item = BadLine>) {
        self.accepted = self.accepted.saturating_sub(count);
        self.rejected += count;
        self.bad_lines.extend(bad_lines.into_iter().take(limits::BAD_LINES));
        self.bad_lines.sort_by_key(|bad| bad.line);
        self.bad_lines.truncate(limits::BAD_LINES);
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
