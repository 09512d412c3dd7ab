//! One worker's standing queries. It looks only at keys that have changed, and for each of those
//! only at the queries that concern it.
//!
//! A query gets a few milliseconds in the epoch that changes its keys. If that is not enough it is *behind*, and from
//! then on is worked on only in epochs of their own, which process 0 sends until every query has caught up.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::active::ActiveQuery;
use super::cost::{Cost, Estimate, Population};
use super::descriptor::{QueryDescriptor, QueryId};
use super::index::QueryIndex;
use super::lookup::{self, to_json};
use super::messages::{Command, ResultItem, Updates};
use super::pacer::Pacer;
use super::posts::PostOutcome;
use super::shared::SharedQuery;
use crate::engine::{Chain, Shard, Stage};
use crate::memory::MemoryBudget;
use crate::record::{Counters, Results};

/// The time that one query may take at a stretch.
const QUERY_TIME: Duration = Duration::from_millis(5);
/// The time that all the queries about one key each may take in one epoch, and that all the others may.
const EPOCH_TIME: Duration = Duration::from_millis(20);
/// Work on backlogs gives way to a later epoch after this long.
const MIN_BACKLOG_TIME: Duration = Duration::from_millis(2);
/// Once no record has come for this long, no query need rest.
const PAUSE: Duration = Duration::from_millis(20);
/// A worker whose queries all rest waits this long, so that the epochs for their backlogs do not spin.
const REST_POLL_INTERVAL: Duration = Duration::from_millis(1);

pub(crate) struct QueryEvaluator {
    stages: Arc<[Stage]>,
    /// Whether this is the job's first worker, which alone announces that queries start and stop.
    is_first_worker: bool,
    queries: HashMap<QueryId, RegisteredQuery>,
    /// An index of the queries on each stage.
    indexes: Vec<QueryIndex>,
    /// The queries that are behind, in the order of their next turns.
    behind: VecDeque<QueryId>,
    last_records: Instant,
    pacer: Arc<Pacer>,
    budget: Arc<MemoryBudget>,
    /// What each stage has counted on this worker since the job started.
    counters: Vec<Counters>,
    updates: Updates,
}

struct RegisteredQuery {
    descriptor: QueryDescriptor,
    /// `None` if the query does not fit the job's columns, or those are not known yet.
    active: Option<ActiveQuery>,
    /// Whether the query is among those that are behind.
    is_behind: bool,
}

impl QueryEvaluator {
    pub(crate) fn new(
        stages: Arc<[Stage]>,
        is_first_worker: bool,
        pacer: Arc<Pacer>,
        budget: Arc<MemoryBudget>,
    ) -> Self {
        Self {
            is_first_worker,
            queries: HashMap::default(),
            indexes: stages.iter().map(|_| QueryIndex::default()).collect(),
            behind: VecDeque::new(),
            last_records: Instant::now(),
            pacer,
            budget,
            counters: vec![Counters::default(); stages.len()],
            updates: Updates::default(),
            stages,
        }
    }

    /// Carries out the command of an `epoch`. The chain must be idle.
    pub(crate) fn execute(
        &mut self,
        epoch: u64,
        command: Command,
        chain: &mut Chain,
        has_later_work: &dyn Fn() -> bool,
    ) {
        match command {
            Command::Add(descriptor) => self.add(descriptor, epoch, chain),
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
            Command::Estimate(id, descriptor) => {
                let reply = to_json(&self.estimate(&descriptor, chain));
                self.updates.items.push(((id, ResultItem::Reply(reply)), 1));
            }
            Command::WorkOnBacklogs => self.work_on_backlogs(chain, has_later_work),
            Command::CaughtUp => {
                if self.is_first_worker {
                    self.updates.items.push(((0, ResultItem::CaughtUp), 1));
                }
            }
        }
    }

    /// Starts the queries that have waited for the stages which the chain has just taken.
    pub(crate) fn take_built(&mut self, epoch: u64, chain: &mut Chain) {
        self.stages = chain.stages();
        let is_waiting = |_: &QueryId, query: &mut RegisteredQuery| {
            query.active.is_none() && query.descriptor.error.is_none()
        };
        for (_, query) in Vec::from_iter(self.queries.extract_if(is_waiting)) {
            self.add(query.descriptor, epoch, chain);
        }
    }

    fn add(&mut self, mut descriptor: QueryDescriptor, epoch: u64, chain: &mut Chain) {
        let id = descriptor.id();
        if self.queries.contains_key(&id) {
            return;
        }
        let plan = descriptor.plan(&self.stages).unwrap_or_else(|error| {
            descriptor.error = Some(error.into());
            None
        });
        let stage = plan.as_ref().map(|plan| plan.stage);
        let active = plan.map(|plan| {
            let shard = &mut chain.shards[plan.stage];
            let index = &mut self.indexes[plan.stage];
            index.insert(id, &plan);
            shard.changes.detail = index.detail_needed();
            ActiveQuery::start(id, Arc::new(plan), epoch, shard, Arc::clone(&self.budget), &mut self.updates)
        });
        let query = RegisteredQuery { descriptor, active, is_behind: false };
        self.announce(id, &query, 1);
        self.queries.insert(id, query);
        if let Some(stage) = stage {
            self.revise(id, &mut chain.shards[stage], &|| true);
        }
    }

    fn remove(&mut self, id: QueryId, chain: &mut Chain) {
        let Some(query) = self.queries.remove(&id) else { return };
        self.announce(id, &query, -1);
        self.behind.retain(|other| *other != id);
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

    fn estimate(&self, descriptor: &QueryDescriptor, chain: &mut Chain) -> Estimate {
        let populations = Vec::from_iter(chain.shards.iter_mut().map(Population::of));
        let mut estimate = Estimate::default();
        if let Ok(Some(plan)) = descriptor.plan(&self.stages) {
            estimate.new = Cost::of(&plan, &mut chain.shards[plan.stage], populations[plan.stage]);
        }
        for id in self.indexes.iter().flat_map(|index| &index.wide) {
            if let Some(ActiveQuery { plan, .. }) = &self.queries[id].active {
                estimate.standing.add(Cost::of(plan, &mut chain.shards[plan.stage], populations[plan.stage]));
            }
        }
        estimate
    }

    /// Follows the piece of a shard's work that gave these `results`.
    pub(crate) fn observe(&mut self, results: &Results, shard: &mut Shard) {
        self.counters[results.stage].add(&results.counters);
        let stage = &self.stages[results.stage];
        if stage.upstream.is_none() {
            for post in &results.provenance.posts {
                if let Some(outcome) = PostOutcome::of(post, results) {
                    self.updates.items.push(((post.id, ResultItem::Reply(to_json(&outcome))), 1));
                }
            }
        }

        let index = &self.indexes[results.stage];
        let dimensions = stage.operator.schema().values.len();
        let mut changes = std::mem::take(&mut shard.changes);
        let deadline = Instant::now() + EPOCH_TIME;
        // In a loop of their own, the lookups' cache misses overlap.
        let about_keys = Vec::from_iter(changes.touched().map(|touched| index.by_key.get(touched.name)));
        let mut concerned = Vec::new();
        for (touched, about_key) in changes.touched().zip(about_keys) {
            for &id in about_key.into_iter().flatten() {
                let Some(RegisteredQuery { active: Some(query), is_behind, .. }) = self.queries.get_mut(&id)
                else {
                    continue;
                };
                let timer = self.pacer.time(id);
                if *is_behind || timer.start >= deadline || self.pacer.is_resting(id) {
                    query.key_changed(&touched, results.epoch, dimensions, shard, &mut self.updates);
                    concerned.push(id);
                } else {
                    query.revise_key(touched.name, shard, &mut self.updates);
                }
            }
        }
        for id in &index.wide {
            if let Some(RegisteredQuery { active: Some(query), .. }) = self.queries.get_mut(id) {
                for touched in changes.touched() {
                    query.key_changed(&touched, results.epoch, dimensions, shard, &mut self.updates);
                }
            }
        }
        concerned.extend(&index.wide);
        changes.clear();
        shard.changes = changes;

        self.last_records = Instant::now();
        let deadline = self.last_records + EPOCH_TIME;
        for id in concerned {
            let is_current = !self.queries[&id].is_behind;
            self.revise(id, shard, &|| is_current && Instant::now() < deadline);
        }
    }

    /// Gives the queries that are behind their turns.
    fn work_on_backlogs(&mut self, chain: &mut Chain, has_later_work: &dyn Fn() -> bool) {
        let start = Instant::now();
        let has_time = || start.elapsed() < if has_later_work() { MIN_BACKLOG_TIME } else { EPOCH_TIME };
        let is_paused = self.last_records.elapsed() >= PAUSE;
        let mut turns_of_rest = 0;
        while turns_of_rest < self.behind.len() && has_time() {
            let Some(id) = self.behind.pop_front() else { break };
            let Some(RegisteredQuery { active: Some(query), is_behind, .. }) = self.queries.get_mut(&id)
            else {
                continue;
            };
            *is_behind = false;
            let stage = query.plan.stage;
            if is_paused {
                self.pacer.forgive(id);
            }
            let has_worked = self.revise(id, &mut chain.shards[stage], &has_time);
            turns_of_rest = if has_worked { 0 } else { turns_of_rest + 1 };
        }
        if turns_of_rest > 0 && !has_later_work() {
            std::thread::sleep(REST_POLL_INTERVAL);
        }
    }

    /// Works on a query's backlog for one turn, if it `has_time` and is not resting, and tells whether it did.
    /// A query that is then still behind goes to the end of the line.
    fn revise(&mut self, id: QueryId, shard: &mut Shard, has_time: &dyn Fn() -> bool) -> bool {
        let Some(RegisteredQuery { active: Some(query), is_behind, .. }) = self.queries.get_mut(&id) else {
            return false;
        };
        let may_work = query.is_behind() && has_time() && !self.pacer.is_resting(id);
        if may_work {
            let _timer = self.pacer.time(id);
            let deadline = Instant::now() + QUERY_TIME;
            query.revise(shard, || Instant::now() < deadline && has_time(), &mut self.updates);
        }
        query.report_backlog(&mut self.updates);
        if query.is_behind() && !*is_behind {
            *is_behind = true;
            self.behind.push_back(id);
        }
        may_work
    }

    #[cfg(test)]
    pub(super) fn is_behind(&self) -> bool {
        !self.behind.is_empty()
    }

    /// Takes the updates that have gathered since the last call, if there are any.
    pub(crate) fn take_updates(&mut self) -> Option<Updates> {
        if self.updates.is_empty() { None } else { Some(std::mem::take(&mut self.updates)) }
    }
}
