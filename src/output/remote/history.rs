//! Which rows `--skip-history` keeps from being sent.

use crate::record::{EARLIEST_EPOCH, Results, RowHead};

/// The rows that only warm a job up: all those of its plain files and, in its first run, the old ones of its streams.
#[derive(Clone, Copy)]
pub(crate) struct History {
    /// Whether the job reads a pipe, whose rows cannot be told from those of its files.
    pub(crate) has_pipe: bool,
    /// When a job that has no checkpoint began, in nanoseconds since 1970.
    pub(crate) began: Option<i64>,
}

impl History {
    /// Whether the row with this `head` is history. Only a row that `is_dated`, or has an epoch, has an age.
    pub(super) fn holds(self, results: &Results, head: &RowHead, is_dated: bool) -> bool {
        let provenance = &results.provenance;
        let is_from_file = !provenance.is_live && !self.has_pipe;
        let has_age = is_dated || head.time >= EARLIEST_EPOCH;
        let is_old = has_age && self.began.is_some_and(|began| head.time < began);
        is_from_file || (is_old && !provenance.is_news)
    }
}
