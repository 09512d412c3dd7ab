//! One query on one worker. It remembers what it has emitted for each key, so that it can retract that.

use std::sync::Arc;

use foldhash::HashMap;
use kernelflow_operators::views::Lattice;

use super::answers::key_rows;
use super::backlog::Backlog;
use super::cost::ROW_BYTES;
use super::descriptor::QueryId;
use super::json_row::JsonRow;
use super::messages::{ResultItem, Updates};
use super::omissions::Omissions;
use super::plan::{Computation, QueryPlan};
use super::pool_members::PoolMembers;
use super::ranking::{RankEntry, TopKPartition, rank_entry};
use super::totals::KeyMeans;
use crate::engine::{KeyView, Shard, Touched};
use crate::memory::MemoryBudget;

/// The memory that a row takes beside its text, on its worker and in a result store.
const ROW_OVERHEAD_BYTES: usize = 160;

pub(super) struct ActiveQuery {
    id: QueryId,
    pub(super) plan: Arc<QueryPlan>,
    emitted: Emitted,
    /// The keys whose changes are yet to be emitted. A pooled query lists its groups.
    backlog: Backlog,
    /// Pools keep their own.
    omissions: Omissions,
    budget: Arc<MemoryBudget>,
}

/// What a query has emitted and not retracted, by key.
enum Emitted {
    Rows(HashMap<Box<str>, Vec<JsonRow>>),
    Ranks {
        entries: HashMap<Box<str>, (TopKPartition, RankEntry)>,
        buffer: Vec<f64>,
    },
    Means(HashMap<Box<str>, KeyMeans>),
    /// The windows themselves are the record of what has been added to the pools.
    Cells(Box<PoolMembers>),
}

impl ActiveQuery {
    /// Starts a query at this `epoch`, with all its keys in its backlog. Pools are filled at once.
    pub(super) fn start(
        id: QueryId,
        plan: Arc<QueryPlan>,
        epoch: u64,
        shard: &mut Shard,
        budget: Arc<MemoryBudget>,
        updates: &mut Updates,
    ) -> Self {
        let emitted = match plan.computation {
            _ if plan.is_pooled => {
                Emitted::Cells(Box::new(PoolMembers::new(id, Arc::clone(&plan), Arc::clone(&budget))))
            }
            Computation::Anomalies { .. } | Computation::Outliers { .. } => {
                Emitted::Ranks { entries: HashMap::default(), buffer: Vec::new() }
            }
            Computation::Totals { .. } => Emitted::Means(HashMap::default()),
            _ => Emitted::Rows(HashMap::default()),
        };
        let mut query = Self {
            id,
            plan: Arc::clone(&plan),
            emitted,
            backlog: Backlog::default(),
            omissions: Omissions::new(id),
            budget,
        };
        if let Some(name) = &plan.key {
            query.backlog.push(name, epoch);
        } else if let Emitted::Cells(members) = &mut query.emitted {
            members.fill(shard, |_| true, updates);
        } else {
            for name in shard.key_names() {
                query.backlog.push(name, epoch);
            }
        }
        query
    }

    pub(super) fn is_across_keys(&self) -> bool {
        !matches!(self.emitted, Emitted::Rows(_))
    }

    /// Retracts all that differential holds for the query. Its rows go when the result stores drop it.
    pub(super) fn stop(self, shard: &mut Shard, updates: &mut Updates) {
        match self.emitted {
            Emitted::Rows(rows) => {
                self.budget.replace_rows(rows.values().map(|rows| memory_of(rows)).sum(), 0)
            }
            Emitted::Ranks { entries, .. } => {
                self.budget.replace_rows(entries.len() as u64 * ROW_BYTES, 0);
                updates.ranks.extend(entries.into_values().map(|entry| (entry, -1)));
            }
            Emitted::Means(keys) => {
                for means in keys.into_values() {
                    self.budget.replace_rows(means.means.len() as u64 * ROW_BYTES, 0);
                    means.emit(self.id, -1, updates);
                }
            }
            Emitted::Cells(mut members) => members.empty(shard, |_| true, updates),
        }
    }

    /// Moves some groups of a pooled query to new lattices.
    pub(super) fn rebin(
        &mut self,
        lattices: Vec<(Arc<str>, Lattice)>,
        shard: &mut Shard,
        updates: &mut Updates,
    ) {
        if let Emitted::Cells(members) = &mut self.emitted {
            members.rebin(lattices, shard, updates);
        }
    }

    /// Notes a change at this `epoch` to a key whose records have `dimensions` values.
    pub(super) fn key_changed(
        &mut self,
        touched: &Touched<'_>,
        epoch: u64,
        dimensions: usize,
        shard: &mut Shard,
        updates: &mut Updates,
    ) {
        if let Emitted::Cells(members) = &mut self.emitted {
            self.backlog.push(&self.plan.group_or_all(touched.name, touched.tags), epoch);
            members.key_changed(touched, dimensions, shard, updates);
        } else {
            self.backlog.push(touched.name, epoch);
        }
    }

    /// Emits the changes of one key at once, without a place in the backlog.
    pub(super) fn revise_key(&mut self, name: &str, shard: &mut Shard, updates: &mut Updates) {
        self.recompute(name, shard.view(name).as_mut(), updates);
    }

    pub(super) fn is_behind(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// Emits the changes of one key in the backlog, and of more for as long as it `has_time`.
    pub(super) fn revise(&mut self, shard: &mut Shard, has_time: impl Fn() -> bool, updates: &mut Updates) {
        if let Emitted::Cells(members) = &mut self.emitted {
            members.flush(updates);
            while self.backlog.pop().is_some() {}
        }
        while let Some(name) = self.backlog.pop() {
            self.recompute(&name, shard.view(&name).as_mut(), updates);
            if !has_time() {
                break;
            }
        }
    }

    pub(super) fn report_backlog(&mut self, updates: &mut Updates) {
        self.backlog.report(self.id, updates);
    }

    /// Emits the difference between what a key gives now and what it gave before.
    fn recompute(&mut self, name: &str, key: Option<&mut KeyView<'_>>, updates: &mut Updates) {
        let is_new = match &self.emitted {
            Emitted::Rows(rows) => !rows.contains_key(name),
            Emitted::Ranks { entries, .. } => !entries.contains_key(name),
            Emitted::Means(keys) => !keys.contains_key(name),
            Emitted::Cells(_) => false,
        };
        // Alerts are few, and must never be left out.
        let is_omitted = key.is_some()
            && is_new
            && !matches!(self.plan.computation, Computation::Alerts)
            && !self.budget.has_room_for_rows();
        self.omissions.set(name, is_omitted, updates);
        if is_omitted {
            return;
        }
        match &mut self.emitted {
            Emitted::Rows(rows) => {
                let old = rows.get(name).map(Vec::as_slice).unwrap_or_default();
                let new = key.map(|key| key_rows(&self.plan, key)).unwrap_or_default();
                self.budget.replace_rows(memory_of(old), memory_of(&new));
                emit_differing_rows(self.id, old, &new, -1, updates);
                emit_differing_rows(self.id, &new, old, 1, updates);
                if new.is_empty() {
                    rows.remove(name);
                } else {
                    insert(rows, name, new);
                }
            }
            Emitted::Ranks { entries, buffer } => {
                let new = key.and_then(|key| rank_entry(self.id, &self.plan, key, buffer));
                if entries.get(name) == new.as_ref() {
                    return;
                }
                let bytes = |is_ranked: bool| u64::from(is_ranked) * ROW_BYTES;
                self.budget.replace_rows(bytes(!is_new), bytes(new.is_some()));
                let old = match new {
                    Some(new) => {
                        updates.ranks.push((new.clone(), 1));
                        insert(entries, name, new)
                    }
                    None => entries.remove(name),
                };
                if let Some(old) = old {
                    updates.ranks.push((old, -1));
                }
            }
            Emitted::Means(keys) => {
                let Computation::Totals { horizon, .. } = self.plan.computation else { return };
                let new = key.map(|key| KeyMeans {
                    group: self.plan.group_or_all(key.name, key.tags()).into(),
                    means: key.forecast_means(horizon),
                });
                let old = keys.remove(name);
                let bytes =
                    |key: &Option<KeyMeans>| key.as_ref().map_or(0, |key| key.means.len() as u64 * ROW_BYTES);
                self.budget.replace_rows(bytes(&old), bytes(&new));
                if let Some(old) = old {
                    old.emit(self.id, -1, updates);
                }
                if let Some(new) = new {
                    new.emit(self.id, 1, updates);
                    keys.insert(name.into(), new);
                }
            }
            Emitted::Cells(_) => {}
        }
    }
}

/// About how much memory rows take. A row's text is held once, and copied into a reply.
fn memory_of(rows: &[JsonRow]) -> u64 {
    rows.iter().map(|row| (ROW_OVERHEAD_BYTES + 2 * row.json.len()) as u64).sum()
}

/// Emits, with `diff`, each of the `rows` that `others` does not have at the same position.
fn emit_differing_rows(
    id: QueryId,
    rows: &[JsonRow],
    others: &[JsonRow],
    diff: isize,
    updates: &mut Updates,
) {
    for (index, row) in rows.iter().enumerate() {
        if others.get(index) != Some(row) {
            updates.items.push(((id, ResultItem::Row(row.clone())), diff));
        }
    }
}

/// [`HashMap::insert`], without copying a name that the map has already.
fn insert<T>(map: &mut HashMap<Box<str>, T>, name: &str, new: T) -> Option<T> {
    match map.get_mut(name) {
        Some(old) => Some(std::mem::replace(old, new)),
        None => map.insert(name.into(), new),
    }
}
