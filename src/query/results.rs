//! Every query's answer as of the latest complete epoch.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::descriptor::{QueryDescriptor, QueryId};
use super::json_row::JsonRow;
use super::messages::{Command, RebinRequest, ResultItem};
use super::subscription::{Revision, Subscriber, Subscription};

/// A query that is behind keeps its last whole answer for this long, and then shows each key's rows as they come.
const MAX_HOLD: Duration = Duration::from_secs(1);

/// How far an answer is from covering every record.
#[derive(Clone, Copy, Serialize, JsonSchema)]
pub(crate) struct Behind {
    /// The age of the oldest change that the answer lacks.
    pub(crate) seconds: f64,
    /// The keys or pools that wait to be revised.
    pub(crate) keys: u64,
    /// The keys that are left out, for want of memory.
    pub(crate) omitted_keys: u64,
}

/// A snapshot of one query's rows.
pub(crate) struct Answer {
    pub(crate) query: QueryDescriptor,
    /// The epoch of the answer's latest revision.
    pub(crate) time: u64,
    /// Each row as a JSON object.
    pub(crate) rows: Vec<Arc<str>>,
    pub(crate) behind: Option<Behind>,
}

/// What the workers have said to one lookup or post.
#[derive(Default)]
pub(super) struct Replies {
    pub(super) texts: Vec<String>,
    /// The workers of this process that have taken the post and have nothing to say, and whether those are all.
    pub(super) silent_workers: usize,
    pub(super) are_all_silent: bool,
}

/// One process's copy of all answers.
#[derive(Default)]
pub(super) struct ResultStore {
    /// Every epoch below this one is complete, and has been applied.
    pub(super) frontier: u64,
    pub(super) queries: HashMap<QueryId, QueryResult>,
    /// How many processes have replayed all that earlier runs acknowledged.
    pub(super) caught_up_processes: usize,
    /// The workers' replies to each lookup that someone waits for.
    pub(super) replies: HashMap<QueryId, Replies>,
    /// The queries that have rebin requests.
    rebinning: BTreeSet<QueryId>,
    /// The queries that have stale keys.
    lagging: BTreeSet<QueryId>,
    /// The epoch of the latest command to work on those.
    last_backlog_epoch: u64,
}

impl ResultStore {
    /// Adds a query, or replaces its descriptor and keeps its rows.
    pub(super) fn insert(&mut self, descriptor: QueryDescriptor) {
        let id = descriptor.id();
        if let Some(result) = self.queries.get_mut(&id) {
            result.descriptor = descriptor;
        } else {
            self.queries.insert(id, QueryResult::new(descriptor));
        }
    }

    /// Takes all the updates of one epoch.
    pub(super) fn apply(&mut self, epoch: u64, updates: Vec<((QueryId, ResultItem), isize)>) {
        // A new query's rows may come before its announcement.
        for ((_, item), diff) in &updates {
            if let ResultItem::Query(descriptor) = item
                && *diff == 1
            {
                self.insert(descriptor.clone());
            }
        }
        let mut revised = Vec::new();
        for ((id, item), diff) in updates {
            self.apply_item(id, item, diff);
            if revised.last() != Some(&id) {
                revised.push(id);
            }
        }
        for id in revised {
            if let Some(result) = self.queries.get_mut(&id) {
                result.publish(epoch);
            }
        }
        self.rebinning
            .retain(|id| self.queries.get(id).is_some_and(|result| !result.rebin_requests.is_empty()));
        self.lagging.retain(|id| self.queries.get(id).is_some_and(|result| !result.stale.is_empty()));
    }

    fn apply_item(&mut self, id: QueryId, item: ResultItem, diff: isize) {
        match item {
            ResultItem::Query(_) => {
                if diff < 0 {
                    self.queries.remove(&id);
                }
            }
            ResultItem::Row(row) => {
                if let Some(result) = self.queries.get_mut(&id) {
                    result.add_pending(row, diff);
                }
            }
            ResultItem::Rebin(request) => {
                if let Some(result) = self.queries.get_mut(&id) {
                    accumulate(&mut result.rebin_requests, request, diff);
                    self.rebinning.insert(id);
                }
            }
            ResultItem::Stale { since } => {
                if let Some(result) = self.queries.get_mut(&id) {
                    result.count_stale(since, diff);
                    self.lagging.insert(id);
                }
            }
            ResultItem::Omitted => {
                if let Some(result) = self.queries.get_mut(&id) {
                    result.omitted += diff;
                }
            }
            ResultItem::Reply(reply) => {
                if let Some(replies) = self.replies.get_mut(&id) {
                    replies.texts.push(reply);
                }
            }
            ResultItem::CaughtUp => self.caught_up_processes += 1,
        }
    }

    /// Sends the commands that work on backlogs, and that move groups to the lattices that they need. `send` returns
    /// a command's epoch.
    pub(super) fn send_follow_ups(&mut self, send: impl Fn(Command) -> u64) {
        if !self.lagging.is_empty() && self.last_backlog_epoch < self.frontier {
            self.last_backlog_epoch = send(Command::WorkOnBacklogs);
        }
        for id in &self.rebinning {
            let Some(result) = self.queries.get_mut(id) else { continue };
            let is_in_flight = result.last_rebin_epoch >= self.frontier;
            if is_in_flight {
                continue;
            }
            let requests = result.rebin_requests.keys();
            let lattices =
                requests.map(|request| (Arc::clone(&request.group), request.lattice.clone())).collect();
            result.last_rebin_epoch = send(Command::Rebin(*id, lattices));
        }
    }

    /// Forgets the subscribers that have left, and counts the rest.
    pub(super) fn prune_subscribers(&mut self) -> usize {
        let mut count = 0;
        for result in self.queries.values_mut() {
            result.subscribers.retain(|subscriber| !subscriber.is_gone());
            count += result.subscribers.len();
        }
        count
    }
}

/// Adds `diff` to an item's count, and drops a count that reaches zero.
fn accumulate<T: Ord>(counts: &mut BTreeMap<T, isize>, item: T, diff: isize) {
    match counts.entry(item) {
        Entry::Occupied(count) if count.get() + diff == 0 => {
            count.remove();
        }
        entry => *entry.or_default() += diff,
    }
}

/// One query's current rows and its subscribers.
pub(super) struct QueryResult {
    pub(super) descriptor: QueryDescriptor,
    /// The epoch of the latest revision.
    pub(super) time: u64,
    rows: BTreeSet<JsonRow>,
    /// The changes that are held back while a group awaits a finer lattice, or keys are stale.
    pending: Vec<(JsonRow, isize)>,
    rebin_requests: BTreeMap<RebinRequest, isize>,
    /// The epoch of the latest command that answered rebin requests.
    last_rebin_epoch: u64,
    /// For each epoch, the number of keys that have been stale since, and when that became known.
    stale: BTreeMap<u64, (isize, Instant)>,
    /// The oldest change that `rows` lack: its epoch, and when it became known.
    uncovered: Option<(u64, Instant)>,
    omitted: isize,
    subscribers: Vec<Subscriber>,
}

impl QueryResult {
    fn new(descriptor: QueryDescriptor) -> Self {
        Self {
            descriptor,
            time: 0,
            rows: BTreeSet::new(),
            pending: Vec::new(),
            rebin_requests: BTreeMap::new(),
            last_rebin_epoch: 0,
            stale: BTreeMap::new(),
            uncovered: None,
            omitted: 0,
            subscribers: Vec::new(),
        }
    }

    fn add_pending(&mut self, row: JsonRow, diff: isize) {
        // However long changes are held back, all but about two for each row cancel.
        if self.pending.len() == self.pending.capacity() {
            self.consolidate_pending();
            self.pending.reserve(self.pending.len());
        }
        self.pending.push((row, diff));
    }

    /// Puts the pending changes in order, with one for each row.
    fn consolidate_pending(&mut self) {
        self.pending.sort_by(|a, b| a.0.cmp(&b.0));
        self.pending.dedup_by(|(row, diff), (kept, total)| {
            let is_same = row == kept;
            if is_same {
                *total += *diff;
            }
            is_same
        });
        self.pending.retain(|(_, diff)| *diff != 0);
    }

    fn count_stale(&mut self, since: u64, diff: isize) {
        let (count, known) = self.stale.entry(since).or_insert_with(|| (0, Instant::now()));
        *count += diff;
        self.uncovered.get_or_insert((since, *known));
        if *count == 0 {
            self.stale.remove(&since);
        }
    }

    fn awaits_lattice(&self) -> bool {
        self.rebin_requests.keys().any(|request| request.is_urgent)
    }

    /// Whether the rows cover every change up to `epoch`.
    pub(super) fn covers(&self, epoch: u64) -> bool {
        !self.awaits_lattice() && self.uncovered.is_none_or(|(since, _)| since > epoch)
    }

    /// Whether the query is so far behind that nobody is to wait for it.
    pub(super) fn is_far_behind(&self) -> bool {
        self.uncovered.is_some_and(|(_, known)| known.elapsed() >= MAX_HOLD)
    }

    /// What the rows lack of the changes up to `epoch`, if anything.
    pub(super) fn behind(&self, epoch: u64) -> Option<Behind> {
        let age = self.uncovered.filter(|(since, _)| *since <= epoch).map(|(_, known)| known.elapsed());
        (age.is_some() || self.omitted > 0).then(|| Behind {
            seconds: age.unwrap_or_default().as_secs_f64(),
            keys: self.stale.values().map(|(count, _)| count).sum::<isize>() as u64,
            omitted_keys: self.omitted as u64,
        })
    }

    /// Makes the pending changes a revision of `epoch`, unless they must be held back.
    fn publish(&mut self, epoch: u64) {
        if self.awaits_lattice() || (!self.stale.is_empty() && !self.is_far_behind()) {
            return;
        }
        self.uncovered = self.stale.first_key_value().map(|(&since, &(_, known))| (since, known));
        self.consolidate_pending();
        if self.pending.is_empty() {
            return;
        }
        self.time = epoch;
        self.subscribers.retain(|subscriber| !subscriber.is_gone());
        if !self.subscribers.is_empty() {
            let mut changes =
                Vec::from_iter(self.pending.iter().map(|(row, diff)| (Arc::clone(&row.json), *diff)));
            // Retractions come first.
            changes.sort_by_key(|&(_, diff)| diff);
            let revision = Arc::new(Revision { time: epoch, changes });
            for subscriber in &self.subscribers {
                subscriber.send(&revision);
            }
        }
        for (row, diff) in std::mem::take(&mut self.pending) {
            let changed = if diff > 0 { self.rows.insert(row) } else { self.rows.remove(&row) };
            debug_assert!(changed && diff.abs() == 1, "an answer is a set");
        }
    }

    /// The answer to a request that came at this `epoch`.
    pub(super) fn answer(&self, epoch: u64) -> Answer {
        let rows = self.rows.iter().map(|row| Arc::clone(&row.json)).collect();
        Answer { query: self.descriptor.clone(), time: self.time, rows, behind: self.behind(epoch) }
    }

    pub(super) fn subscribe(&mut self) -> Subscription {
        let changes = self.rows.iter().map(|row| (Arc::clone(&row.json), 1)).collect();
        let (subscriber, subscription) = Subscriber::new(Revision { time: self.time, changes });
        self.subscribers.push(subscriber);
        subscription
    }
}
