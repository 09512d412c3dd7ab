//! The revisions that wait for one subscriber. The job never waits for it.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::watch;

use crate::limits;

/// The changes that lead from one answer to the next: rows as JSON, each with 1 or -1.
pub(crate) struct Revision {
    pub(crate) time: u64,
    pub(crate) changes: Vec<(Arc<str>, isize)>,
}

/// Why no more revisions come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Removed,
    TooSlow,
}

#[derive(Default)]
struct Backlog {
    /// Each with about the memory that it holds.
    revisions: VecDeque<(Arc<Revision>, usize)>,
    bytes: usize,
    ending: Option<Ending>,
}

/// The board's end.
pub(super) struct Subscriber(watch::Sender<Backlog>);

pub(crate) struct Subscription(watch::Sender<Backlog>, watch::Receiver<Backlog>);

impl Subscriber {
    /// The `first` revision is the whole answer, and is not held against the subscriber.
    pub(super) fn new(first: Revision) -> (Self, Subscription) {
        let (backlog, updates) =
            watch::channel(Backlog { revisions: [(Arc::new(first), 0)].into(), ..Backlog::default() });
        (Self(backlog.clone()), Subscription(backlog, updates))
    }

    pub(super) fn is_gone(&self) -> bool {
        self.0.is_closed() || self.0.borrow().ending.is_some()
    }

    pub(super) fn send(&self, revision: &Arc<Revision>) {
        let bytes: usize = revision.changes.iter().map(|(row, _)| row.len() + 64).sum();
        self.0.send_modify(|backlog| match backlog.bytes > limits::BACKLOG_BYTES {
            true => *backlog = Backlog { ending: Some(Ending::TooSlow), ..Backlog::default() },
            false => {
                backlog.bytes += bytes;
                backlog.revisions.push_back((Arc::clone(revision), bytes));
            }
        });
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.0.send_modify(|backlog| _ = backlog.ending.get_or_insert(Ending::Removed));
    }
}

impl Subscription {
    pub(crate) async fn next(&mut self) -> Result<Arc<Revision>, Ending> {
        _ = self.1.wait_for(|backlog| !backlog.revisions.is_empty() || backlog.ending.is_some()).await;
        let mut next = Err(Ending::Removed);
        self.0.send_modify(|backlog| {
            let oldest = backlog.revisions.pop_front().inspect(|(_, bytes)| backlog.bytes -= bytes);
            next = oldest.map(|(revision, _)| revision).ok_or(backlog.ending.unwrap_or(Ending::Removed));
        });
        next
    }
}
