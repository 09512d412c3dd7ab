//! Which queries a change to a key concerns.

use foldhash::HashMap;

use super::descriptor::QueryId;
use super::plan::QueryPlan;
use crate::engine::Detail;

/// The queries on one stage, by the keys that concern them.
#[derive(Default)]
pub(super) struct QueryIndex {
    pub(super) by_key: HashMap<String, Vec<QueryId>>,
    /// The queries that name no key.
    pub(super) wide: Vec<QueryId>,
    pooled_count: usize,
}

impl QueryIndex {
    pub(super) fn insert(&mut self, id: QueryId, plan: &QueryPlan) {
        match &plan.key {
            Some(key) => self.by_key.entry(key.clone()).or_default().push(id),
            None => self.wide.push(id),
        }
        if plan.is_pooled {
            self.pooled_count += 1;
        }
    }

    pub(super) fn remove(&mut self, id: QueryId, plan: &QueryPlan) {
        if let Some(key) = &plan.key
            && let Some(ids) = self.by_key.get_mut(key)
        {
            ids.retain(|other| *other != id);
            if ids.is_empty() {
                self.by_key.remove(key);
            }
        } else {
            self.wide.retain(|other| *other != id);
        }
        if plan.is_pooled {
            self.pooled_count -= 1;
        }
    }

    /// What the stage's shard must record of its changes for these queries.
    pub(super) fn detail_needed(&self) -> Detail {
        if self.pooled_count > 0 {
            Detail::Records
        } else if self.by_key.is_empty() && self.wide.is_empty() {
            Detail::Nothing
        } else {
            Detail::Keys
        }
    }
}
