//! The keys whose changes one query has yet to follow on one worker.
//!
//! A key is listed once however often it changes, so a query that is behind does less work, and its backlog is bounded.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::HashSet;

use super::descriptor::QueryId;
use super::messages::{ResultItem, Updates};

#[derive(Default)]
pub(super) struct Backlog {
    /// Each key with the epoch of its first change, oldest first.
    queue: VecDeque<(Arc<str>, u64)>,
    listed: HashSet<Arc<str>>,
    /// For each epoch, the change in the number of its keys that the result stores have not been told of.
    unreported: BTreeMap<u64, isize>,
}

impl Backlog {
    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub(super) fn push(&mut self, key: &str, epoch: u64) {
        if !self.listed.contains(key) {
            let key = Arc::<str>::from(key);
            self.listed.insert(Arc::clone(&key));
            self.queue.push_back((key, epoch));
            *self.unreported.entry(epoch).or_default() += 1;
        }
    }

    pub(super) fn pop(&mut self) -> Option<Arc<str>> {
        let (key, epoch) = self.queue.pop_front()?;
        self.listed.remove(&key);
        *self.unreported.entry(epoch).or_default() -= 1;
        Some(key)
    }

    /// Tells the result stores how the backlog has changed. A key that came and went since the last call is not told.
    pub(super) fn report(&mut self, query: QueryId, updates: &mut Updates) {
        while let Some((epoch, diff)) = self.unreported.pop_first() {
            if diff != 0 {
                updates.items.push(((query, ResultItem::Stale { since: epoch }), diff));
            }
        }
    }
}
