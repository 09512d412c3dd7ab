//! The keys that one query leaves out on one worker, for want of memory.

use foldhash::HashSet;

use super::descriptor::QueryId;
use super::messages::{ResultItem, Updates};

pub(super) struct Omissions {
    query: QueryId,
    keys: HashSet<Box<str>>,
}

impl Omissions {
    pub(super) fn new(query: QueryId) -> Self {
        Self { query, keys: HashSet::default() }
    }

    pub(super) fn contains(&self, key: &str) -> bool {
        self.keys.contains(key)
    }

    /// Notes whether a `key` is left out, and tells the result stores if that has changed.
    pub(super) fn set(&mut self, key: &str, is_omitted: bool, updates: &mut Updates) {
        let has_changed = if is_omitted { self.keys.insert(key.into()) } else { self.keys.remove(key) };
        if has_changed {
            updates.items.push(((self.query, ResultItem::Omitted), if is_omitted { 1 } else { -1 }));
        }
    }
}
