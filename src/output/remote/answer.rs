//! What a server made of the rows that were sent to it together.

use std::time::Duration;

use super::Rejections;
use crate::remote::RemoteError;

/// A row that is neither rejected nor undecided has been accepted.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Answer {
    pub(super) rejected: Rejections,
    /// The rows that are to be sent again, as indices in ascending order, and why.
    pub(super) undecided: Option<(Vec<usize>, Setback)>,
}

/// Why the server has not taken some rows that it may yet take.
#[derive(Debug, PartialEq)]
pub(super) enum Setback {
    /// The rows are not to blame. They are sent again after a pause, of at least `retry_after`.
    Fault { error: RemoteError, retry_after: Duration },
    /// The rows are too large together. They are sent again in halves.
    TooLarge(String),
    /// Some of the rows are bad, and the server has not said which. They are sent again in halves.
    Invalid(String),
}

impl Answer {
    /// None of so many `rows` has been decided on.
    pub(super) fn all_undecided(rows: usize, setback: Setback) -> Self {
        Self { rejected: Vec::new(), undecided: Some((Vec::from_iter(0..rows), setback)) }
    }
}

impl From<Rejections> for Answer {
    fn from(rejected: Rejections) -> Self {
        Self { rejected, undecided: None }
    }
}

impl From<RemoteError> for Setback {
    fn from(error: RemoteError) -> Self {
        Self::Fault { error, retry_after: Duration::ZERO }
    }
}
