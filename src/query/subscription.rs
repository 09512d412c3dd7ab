//! The queue of revisions for one subscriber. The job never waits for a subscriber, but drops one that lags.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::watch;

use crate::limits;

/// About how much memory a change takes beside its row's text.
const CHANGE_OVERHEAD_BYTES: usize = 64;

/// The changes that lead from one answer to the next: rows as JSON, each with 1 or -1.
pub(crate) struct Revision {
    pub(crate) time: u64,
    pub(crate) changes: Vec<(Arc<str>, isize)>,
}

impl Revision {
    pub(crate) fn rows(&self) -> impl ExactSizeIterator<Item = &Arc<str>> {
        self.changes.iter().map(|(row, _)| row)
    }
}

/// Why no more revisions come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EndReason {
    Removed,
    TooSlow,
}

#[derive(Default)]
struct Backlog {
    /// Each revision, with about the bytes that it holds.
    revisions: VecDeque<(Arc<Revision>, usize)>,
    bytes: usize,
    end: Option<EndReason>,
}

impl Backlog {
    fn push(&mut self, revision: Arc<Revision>, bytes: usize) {
        if self.bytes > limits::BACKLOG_BYTES {
            *self = Self { end: Some(EndReason::TooSlow), ..Self::default() };
        } else {
            self.bytes += bytes;
            self.revisions.push_back((revision, bytes));
        }
    }

    fn pop(&mut self) -> Result<Arc<Revision>, EndReason> {
        let Some((revision, bytes)) = self.revisions.pop_front() else {
            return Err(self.end.unwrap_or(EndReason::Removed));
        };
        self.bytes -= bytes;
        Ok(revision)
    }
}

/// The result store's end of the queue.
pub(super) struct Subscriber {
    backlog: watch::Sender<Backlog>,
}

impl Subscriber {
    /// The `first` revision is the whole answer, and does not count towards the backlog's limit.
    pub(super) fn new(first: Revision) -> (Self, Subscription) {
        let mut initial = Backlog::default();
        initial.push(Arc::new(first), 0);
        let (backlog, changed) = watch::channel(initial);
        (Self { backlog: backlog.clone() }, Subscription { backlog, changed })
    }

    pub(super) fn is_gone(&self) -> bool {
        self.backlog.is_closed() || self.backlog.borrow().end.is_some()
    }

    pub(super) fn send(&self, revision: &Arc<Revision>) {
        let bytes = revision.changes.iter().map(|(row, _)| row.len() + CHANGE_OVERHEAD_BYTES).sum();
        self.backlog.send_modify(|backlog| backlog.push(Arc::clone(revision), bytes));
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.backlog.send_modify(|backlog| {
            backlog.end.get_or_insert(EndReason::Removed);
        });
    }
}

/// The client's end of the queue.
pub(crate) struct Subscription {
    backlog: watch::Sender<Backlog>,
    changed: watch::Receiver<Backlog>,
}

impl Subscription {
    pub(crate) async fn next(&mut self) -> Result<Arc<Revision>, EndReason> {
        _ = self.changed.wait_for(|backlog| !backlog.revisions.is_empty() || backlog.end.is_some()).await;
        let mut next = Err(EndReason::Removed);
        self.backlog.send_modify(|backlog| next = backlog.pop());
        next
    }
}
