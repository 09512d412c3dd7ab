//! One worker's standing queries. It looks only at keys that have changed, and for each of those
//! only at the queries that concern it.

use std::sync::Arc;

use foldhash::HashMap;

use super::board::Entry;
use super::survey::survey;
use super::updates::{Command, Id, Notice, Updates, id_of};
use super::view::View;
use super::watched::Watched;
use crate::engine::{Chain, Detail, Shard, Stage};
use crate::record::{Counters, Results};

pub(crate) struct QueryEvaluator {
    stages: Arc<[Stage]>,
    /// It speaks for all workers about the queries themselves.
    is_first: bool,
    /// One that does not fit the job's columns has nothing to watch.
    queries: HashMap<Id, (Entry, Option<Watched>)>,
    /// For each stage.
    concerns: Vec<Concerns>,
    tallies: Vec<Counters>,
    updates: Updates,
}

#[derive(Default)]
struct Concerns {
    by_key: HashMap<String, Vec<Id>>,
    every_key: Vec<Id>,
    pooled: usize,
}

impl Concerns {
    /// Enters a query, or strikes it out. Returns what the shard must note from now on.
    fn set(&mut self, id: Id, view: &View, stands: bool) -> Detail {
        let list = view.key.clone().map_or(&mut self.every_key, |key| self.by_key.entry(key).or_default());
        list.retain(|other| *other != id);
        list.extend(stands.then_some(id));
        if let Some(key) = view.key.as_ref().filter(|_| list.is_empty()) {
            self.by_key.remove(key);
        }
        if view.pooled {
            self.pooled = if stands { self.pooled + 1 } else { self.pooled - 1 };
        }
        match self.pooled {
            0 if self.by_key.is_empty() && self.every_key.is_empty() => Detail::Nothing,
            0 => Detail::Keys,
            _ => Detail::Records,
        }
    }
}

impl QueryEvaluator {
    pub(crate) fn new(stages: Arc<[Stage]>, is_first: bool) -> Self {
        let (concerns, tallies) = stages.iter().map(|_| (Concerns::default(), Counters::default())).unzip();
        Self { stages, is_first, queries: HashMap::default(), concerns, tallies, updates: Updates::default() }
    }

    /// The chain must be idle.
    pub(crate) fn obey(&mut self, command: Command, chain: &mut Chain) {
        match command {
            Command::Add(entry) if self.queries.contains_key(&id_of(&entry.name)) => {}
            Command::Add(entry) => {
                let (id, view) = (id_of(&entry.name), View::parse(&entry.spec, &self.stages));
                let entry = Entry { error: view.as_ref().err().map(|error| error.as_str().into()), ..entry };
                let watched = view.ok().map(|view| {
                    let shard = &mut chain.shards[view.stage];
                    shard.changes.detail = self.concerns[view.stage].set(id, &view, true);
                    Watched::start(id, view, shard, &mut self.updates)
                });
                self.announce(id, &entry, watched.as_ref(), 1);
                self.queries.insert(id, (entry, watched));
            }
            Command::Remove(id) => {
                let Some((entry, watched)) = self.queries.remove(&id) else { return };
                self.announce(id, &entry, watched.as_ref(), -1);
                if let Some(watched) = watched {
                    let (view, shard) = (&watched.view, &mut chain.shards[watched.view.stage]);
                    shard.changes.detail = self.concerns[view.stage].set(id, view, false);
                    watched.stop(shard, &mut self.updates);
                }
            }
            Command::Refine(id, lattices) => {
                if let Some((_, Some(watched))) = self.queries.get_mut(&id) {
                    watched.refine(lattices, &mut chain.shards[watched.view.stage], &mut self.updates);
                }
            }
            Command::Ask(ticket, inquiry) => {
                let reply = survey(&inquiry, &self.stages, &mut chain.shards, &self.tallies);
                self.updates.notices.extend(reply.map(|reply| ((ticket, Notice::Reply(reply)), 1)));
            }
            Command::CaughtUp => {
                self.updates.notices.extend(self.is_first.then_some(((0, Notice::CaughtUp), 1)))
            }
        }
    }

    fn announce(&mut self, id: Id, entry: &Entry, watched: Option<&Watched>, diff: isize) {
        if self.is_first {
            self.updates.notices.push(((id, Notice::Query(entry.clone())), diff));
            let across = watched.filter(|watched| watched.is_across_keys());
            self.updates.queries.extend(across.map(|_| ((id, Arc::clone(&entry.spec)), diff)));
        }
    }

    /// Follows the piece of a shard's work that gave these `results`.
    pub(crate) fn review(&mut self, results: &Results, shard: &mut Shard) {
        let Self { queries, updates, .. } = self;
        self.tallies[results.stage].add(&results.counters);
        let Concerns { by_key, every_key, .. } = &self.concerns[results.stage];
        let dimensions = self.stages[results.stage].operator.schema().values.len();
        let mut changes = std::mem::take(&mut shard.changes);
        for touched in changes.touched() {
            let mut concerned = by_key.get(touched.name).into_iter().flatten().chain(every_key).peekable();
            let mut key = concerned.peek().and_then(|_| shard.view(touched.name));
            for id in concerned {
                if let Some((_, Some(watched))) = queries.get_mut(id) {
                    watched.follow(&touched, dimensions, key.as_mut(), updates);
                }
            }
        }
        for id in every_key {
            queries
                .get_mut(id)
                .into_iter()
                .flat_map(|query| &mut query.1)
                .for_each(|watched| watched.hand_on(updates));
        }
        changes.clear();
        shard.changes = changes;
    }

    /// What has changed since it was last asked.
    pub(crate) fn updates(&mut self) -> Option<Updates> {
        (!self.updates.is_empty()).then(|| std::mem::take(&mut self.updates))
    }
}
