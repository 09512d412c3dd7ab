//! Every query's answer as of the latest complete epoch.

use std::collections::btree_map::Entry as Slot;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::sheet::Row;
use super::subscription::{Revision, Subscriber, Subscription};
use super::updates::{Advice, Command, Id, Notice, id_of};

/// A query as every worker and board knows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) name: Arc<str>,
    /// As JSON.
    pub(crate) spec: Arc<str>,
    /// It concerns every key.
    pub(super) is_wide: bool,
    /// Why it does not fit the job's columns, which were not known when it was made.
    pub(crate) error: Option<Arc<str>>,
}

pub(crate) struct Answer {
    pub(crate) entry: Entry,
    /// The epoch of its latest revision.
    pub(crate) time: u64,
    /// As JSON.
    pub(crate) rows: Vec<Arc<str>>,
}

#[derive(Default)]
pub(super) struct Board {
    /// Every epoch below this is complete, and on the board.
    pub(super) frontier: u64,
    pub(super) queries: HashMap<Id, Posted>,
    /// The processes that have caught up.
    pub(super) caught_up: usize,
    /// For the inquiries that someone waits for.
    pub(super) replies: HashMap<Id, Vec<String>>,
    /// The queries that have advice.
    advised: BTreeSet<Id>,
}

pub(super) struct Posted {
    pub(super) entry: Entry,
    pub(super) time: u64,
    rows: BTreeSet<Row>,
    /// Changes that are held back while a group awaits a finer lattice.
    changes: BTreeMap<Row, isize>,
    advice: BTreeMap<Advice, isize>,
    /// The epoch at which the latest advice is followed.
    refined: u64,
    subscribers: Vec<Subscriber>,
}

fn accumulate<T: Ord>(counts: &mut BTreeMap<T, isize>, item: T, diff: isize) {
    match counts.entry(item) {
        Slot::Occupied(count) if count.get() + diff == 0 => _ = count.remove(),
        slot => *slot.or_default() += diff,
    }
}

impl Board {
    pub(super) fn enter(&mut self, entry: Entry) {
        let (time, rows, changes, advice, refined, subscribers) = Default::default();
        let new = Posted { entry: entry.clone(), time, rows, changes, advice, refined, subscribers };
        let id = id_of(&entry.name);
        self.queries.entry(id).or_insert(new).entry = entry;
    }

    /// Takes all the updates of one epoch.
    pub(super) fn apply(&mut self, epoch: u64, updates: Vec<((Id, Notice), isize)>) {
        for ((_, notice), diff) in &updates {
            if let (Notice::Query(entry), 1) = (notice, diff) {
                self.enter(entry.clone());
            }
        }
        let mut revised = Vec::new();
        for ((id, notice), diff) in updates {
            match (notice, self.queries.get_mut(&id)) {
                (Notice::Query(_), _) if diff < 0 => _ = self.queries.remove(&id),
                (Notice::Row(row), Some(posted)) => accumulate(&mut posted.changes, row, diff),
                (Notice::Advice(advice), Some(posted)) => {
                    accumulate(&mut posted.advice, advice, diff);
                    self.advised.insert(id);
                }
                (Notice::Reply(reply), _) => {
                    self.replies.get_mut(&id).into_iter().for_each(|all| all.push(reply.clone()))
                }
                (Notice::CaughtUp, _) => self.caught_up += 1,
                _ => {}
            }
            revised.extend(Some(id).filter(|id| revised.last() != Some(id)));
        }
        for id in revised {
            self.queries.get_mut(&id).into_iter().for_each(|posted| posted.publish(epoch));
        }
        self.advised.retain(|id| self.queries.get(id).is_some_and(|posted| !posted.advice.is_empty()));
    }

    /// Has `send` move groups to the lattices that they need. It returns the command's epoch.
    pub(super) fn follow_advice(&mut self, send: impl Fn(Command) -> u64) {
        for id in &self.advised {
            if let Some(posted) = self.queries.get_mut(id).filter(|posted| posted.refined < self.frontier) {
                let moves =
                    posted.advice.keys().map(|advice| (Arc::clone(&advice.group), advice.lattice.clone()));
                posted.refined = send(Command::Refine(*id, moves.collect()));
            }
        }
    }

    /// It also forgets those that have left.
    pub(super) fn subscribers(&mut self) -> usize {
        let count = |posted: &mut Posted| {
            posted.subscribers.retain(|subscriber| !subscriber.is_gone());
            posted.subscribers.len()
        };
        self.queries.values_mut().map(count).sum()
    }
}

impl Posted {
    /// Whether its rows are those of the latest epoch.
    pub(super) fn is_settled(&self) -> bool {
        !self.advice.keys().any(|advice| advice.is_urgent)
    }

    fn publish(&mut self, epoch: u64) {
        if self.changes.is_empty() || !self.is_settled() {
            return;
        }
        self.time = epoch;
        self.subscribers.retain(|subscriber| !subscriber.is_gone());
        if !self.subscribers.is_empty() {
            let mut changes =
                Vec::from_iter(self.changes.iter().map(|(row, diff)| (Arc::clone(&row.json), *diff)));
            changes.sort_by_key(|change| change.1);
            let revision = Arc::new(Revision { time: epoch, changes });
            self.subscribers.iter().for_each(|subscriber| subscriber.send(&revision));
        }
        while let Some((row, diff)) = self.changes.pop_first() {
            let changed = if diff > 0 { self.rows.insert(row) } else { self.rows.remove(&row) };
            debug_assert!(changed && diff.abs() == 1, "an answer is a set");
        }
    }

    pub(super) fn answer(&self) -> Answer {
        let rows = self.rows.iter().map(|row| Arc::clone(&row.json)).collect();
        Answer { entry: self.entry.clone(), time: self.time, rows }
    }

    pub(super) fn subscribe(&mut self) -> Subscription {
        let changes = self.rows.iter().map(|row| (Arc::clone(&row.json), 1)).collect();
        let (subscriber, subscription) = Subscriber::new(Revision { time: self.time, changes });
        self.subscribers.push(subscriber);
        subscription
    }
}
