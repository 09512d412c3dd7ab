//! One worker's standing queries. It looks only at keys that have changed, and for each of those
//! only at the queries that concern it.

use std::sync::Arc;

use foldhash::HashMap;

use super::active::ActiveQuery;
use super::descriptor::{QueryDescriptor, QueryId};
use super::lookup;
use super::messages::{Command, ResultItem, Updates};
use super::plan::QueryPlan;
use super::shared::SharedQuery;
use crate::engine::{Chain, Detail, Shard, Stage};
use crate::record::{Counters, Results};

pub(crate) struct QueryEvaluator {
    stages: Arc<[Stage]>,
    /// Whether this is the job's first worker, which alone announces that queries start and stop.
    is_first_worker: bool,
    queries: HashMap<QueryId, RegisteredQuery>,
    /// An index of the queries on each stage.
    indexes: Vec<QueryIndex>,
    /// What each stage has counted on this worker since the job started.
    counters: Vec<Counters>,
    updates: Updates,
}

struct RegisteredQuery {
    descriptor: QueryDescriptor,
    /// `None` if the query does not fit the job's columns.
    active: Option<ActiveQuery>,
}

impl QueryEvaluator {
    pub(crate) fn new(stages: Arc<[Stage]>, is_first_worker: bool) -> Self {
        Self {
            is_first_worker,
            queries: HashMap::default(),
            indexes: stages.iter().map(|_| QueryIndex::default()).collect(),
            counters: vec![Counters::default(); stages.len()],
            updates: Updates::default(),
            stages,
        }
    }

    /// Carries out a command. The chain must be idle.
    pub(crate) fn execute(&mut self, command: Command, chain: &mut Chain) {
        match command {
            Command::Add(descriptor) => self.add(descriptor, chain),
            Command::Remove(id) => self.remove(id, chain),
            Command::Rebin(id, lattices) => {
                if let Some(RegisteredQuery { active: Some(query), .. }) = self.queries.get_mut(&id) {
                    query.rebin(lattices, &mut chain.shards[query.plan.stage], &mut self.updates);
                }
            }
            Command::Lookup(id, lookup) => {
                if let Some(reply) = lookup::reply(&lookup, &self.stages, &mut chain.shards, &self.counters) {
                    self.updates.items.push(((id, ResultItem::Reply(reply)), 1));
                }
            }
            Command::CaughtUp => {
                if self.is_first_worker {
                    self.updates.items.push(((0, ResultItem::CaughtUp), 1));
                }
            }
        }
    }

    fn add(&mut self, mut descriptor: QueryDescriptor, chain: &mut Chain) {
        let id = descriptor.id();
        if self.queries.contains_key(&id) {
            return;
        }
        let active = match descriptor.plan(&self.stages) {
            Ok(plan) => {
                let shard = &mut chain.shards[plan.stage];
                let index = &mut self.indexes[plan.stage];
                index.insert(id, &plan);
                shard.changes.detail = index.detail_needed();
                Some(ActiveQuery::start(id, Arc::new(plan), shard, &mut self.updates))
            }
            Err(error) => {
                descriptor.error = Some(error.into());
                None
            }
        };
        let query = RegisteredQuery { descriptor, active };
        self.announce(id, &query, 1);
        self.queries.insert(id, query);
    }

    fn remove(&mut self, id: QueryId, chain: &mut Chain) {
        let Some(query) = self.queries.remove(&id) else { return };
        self.announce(id, &query, -1);
        if let Some(active) = query.active {
            let shard = &mut chain.shards[active.plan.stage];
            let index = &mut self.indexes[active.plan.stage];
            index.remove(id, &active.plan);
            shard.changes.detail = index.detail_needed();
            active.stop(shard, &mut self.updates);
        }
    }

    /// Tells the result stores, and differential if it is needed, that a query starts (1) or stops (-1).
    fn announce(&mut self, id: QueryId, query: &RegisteredQuery, diff: isize) {
        if !self.is_first_worker {
            return;
        }
        self.updates.items.push(((id, ResultItem::Query(query.descriptor.clone())), diff));
        if let Some(active) = &query.active
            && active.is_across_keys()
        {
            let shared = SharedQuery::new(query.descriptor.clone(), Arc::clone(&active.plan));
            self.updates.queries.push(((id, shared), diff));
        }
    }

    /// Brings the queries up to date with the piece of a shard's work that gave these `results`.
    pub(crate) fn observe(&mut self, results: &Results, shard: &mut Shard) {
        self.counters[results.stage].add(&results.counters);
        let index = &self.indexes[results.stage];
        let dimensions = self.stages[results.stage].operator.schema().values.len();
        let mut changes = std::mem::take(&mut shard.changes);
        for touched in changes.touched() {
            let about_key = index.by_key.get(touched.name).map(Vec::as_slice).unwrap_or_default();
            if about_key.is_empty() && index.wide.is_empty() {
                continue;
            }
            let mut key = shard.view(touched.name);
            for id in about_key.iter().chain(&index.wide) {
                if let Some(RegisteredQuery { active: Some(query), .. }) = self.queries.get_mut(id) {
                    query.key_changed(&touched, dimensions, key.as_mut(), &mut self.updates);
                }
            }
        }
        for id in &index.wide {
            if let Some(RegisteredQuery { active: Some(query), .. }) = self.queries.get_mut(id) {
                query.flush(&mut self.updates);
            }
        }
        changes.clear();
        shard.changes = changes;
    }

    /// Takes the updates that have gathered since the last call, if there are any.
    pub(crate) fn take_updates(&mut self) -> Option<Updates> {
        if self.updates.is_empty() { None } else { Some(std::mem::take(&mut self.updates)) }
    }
}

/// The queries on one stage, by the keys that concern them.
#[derive(Default)]
struct QueryIndex {
    by_key: HashMap<String, Vec<QueryId>>,
    /// The queries that name no key.
    wide: Vec<QueryId>,
    pooled_count: usize,
}

impl QueryIndex {
    fn insert(&mut self, id: QueryId, plan: &QueryPlan) {
        match &plan.key {
            Some(key) => self.by_key.entry(key.clone()).or_default().push(id),
            None => self.wide.push(id),
        }
        if plan.is_pooled {
            self.pooled_count += 1;
        }
    }

    fn remove(&mut self, id: QueryId, plan: &QueryPlan) {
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
    fn detail_needed(&self) -> Detail {
        if self.pooled_count > 0 {
            Detail::Records
        } else if self.by_key.is_empty() && self.wide.is_empty() {
            Detail::Nothing
        } else {
            Detail::Keys
        }
    }
}
