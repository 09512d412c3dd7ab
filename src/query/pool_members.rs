//! Which of a worker's keys are in a pooled query's pools.
//!
//! A key's window is in its pool whole or not at all. While the queries have outgrown their memory, each key that
//! changes leaves. It joins again only once half of that memory is free, since either move costs a whole window.

use std::sync::Arc;

use foldhash::HashSet;
use kernelflow_operators::views::Lattice;

use super::cost::pool_bytes;
use super::descriptor::QueryId;
use super::messages::Updates;
use super::omissions::Omissions;
use super::plan::QueryPlan;
use super::pooling::PoolBinner;
use crate::Window;
use crate::engine::{Shard, Touched};
use crate::memory::MemoryBudget;

/// A query whose pools take no more than this keeps its keys, whatever the others take.
const SMALL_POOLS_BYTES: u64 = 256 << 10;

pub(super) struct PoolMembers {
    query: QueryId,
    plan: Arc<QueryPlan>,
    binner: PoolBinner,
    omissions: Omissions,
    budget: Arc<MemoryBudget>,
    /// The memory that the budget has been charged for the pools.
    bytes: u64,
}

impl PoolMembers {
    pub(super) fn new(query: QueryId, plan: Arc<QueryPlan>, budget: Arc<MemoryBudget>) -> Self {
        let binner = PoolBinner::new(&plan);
        Self { query, plan, binner, omissions: Omissions::new(query), budget, bytes: 0 }
    }

    fn has_room(&self) -> bool {
        self.bytes <= SMALL_POOLS_BYTES || self.budget.has_room_for_rows()
    }

    fn charge(&mut self) {
        let bytes = pool_bytes(&self.plan, self.binner.groups(), self.binner.cells());
        self.budget.replace_rows(self.bytes, bytes);
        self.bytes = bytes;
    }

    /// Adds a whole window, or retracts it if `sign` is -1.
    fn add_window(&mut self, group: &str, window: &Window, sign: f64) {
        self.binner.add_window(&self.plan, group, window, sign);
        self.charge();
    }

    /// Adds the windows of the chosen groups, as far as there is room. None of them may be in a pool yet.
    pub(super) fn fill(
        &mut self,
        shard: &mut Shard,
        is_chosen: impl Fn(&str) -> bool,
        updates: &mut Updates,
    ) {
        let plan = Arc::clone(&self.plan);
        shard.view_each(|key| {
            let group = &*plan.group_or_all(key.name, key.tags());
            if is_chosen(group) {
                let has_room = self.has_room();
                self.omissions.set(key.name, !has_room, updates);
                if has_room {
                    self.add_window(group, key.window, 1.0);
                }
            }
        });
        self.flush(updates);
    }

    /// Retracts the windows of the chosen groups.
    pub(super) fn empty(
        &mut self,
        shard: &mut Shard,
        is_chosen: impl Fn(&str) -> bool,
        updates: &mut Updates,
    ) {
        let plan = Arc::clone(&self.plan);
        shard.view_each(|key| {
            let group = &*plan.group_or_all(key.name, key.tags());
            if is_chosen(group) && !self.omissions.contains(key.name) {
                self.add_window(group, key.window, -1.0);
            }
        });
        self.flush(updates);
    }

    /// Moves some groups to new lattices.
    pub(super) fn rebin(
        &mut self,
        lattices: Vec<(Arc<str>, Lattice)>,
        shard: &mut Shard,
        updates: &mut Updates,
    ) {
        let groups = HashSet::from_iter(lattices.iter().map(|(group, _)| Arc::clone(group)));
        self.empty(shard, |group| groups.contains(group), updates);
        self.binner.set_lattices(lattices);
        self.fill(shard, |group| groups.contains(group), updates);
    }

    /// Follows a change to a key whose records have `dimensions` values.
    pub(super) fn key_changed(
        &mut self,
        touched: &Touched<'_>,
        dimensions: usize,
        shard: &mut Shard,
        updates: &mut Updates,
    ) {
        let plan = Arc::clone(&self.plan);
        let old_group = &*plan.group_or_all(touched.name, touched.tags);
        let was_member = !self.omissions.contains(touched.name);
        if was_member {
            self.binner.add(&plan, old_group, touched.records.chunks(dimensions + 1));
            self.charge();
        }
        let Some(key) = shard.view(touched.name) else {
            self.omissions.set(touched.name, false, updates);
            return;
        };
        let is_member = if was_member { self.has_room() } else { self.budget.has_ample_room_for_rows() };
        // A key whose tag has changed takes its whole window to the new group.
        let new_group = &*plan.group_or_all(key.name, key.tags());
        if is_member == was_member && new_group == old_group {
            return;
        }
        if was_member {
            self.add_window(old_group, key.window, -1.0);
        }
        if is_member {
            self.add_window(new_group, key.window, 1.0);
        }
        self.omissions.set(touched.name, !is_member, updates);
    }

    /// Moves the pending changes to the cells into `updates`.
    pub(super) fn flush(&mut self, updates: &mut Updates) {
        self.binner.flush(self.query, updates);
    }
}
