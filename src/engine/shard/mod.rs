//! The keys that one worker owns.

mod ending;
mod saving;

use std::sync::atomic::Ordering::Relaxed;

use indexmap::IndexMap;

use super::Plotted;
use super::change_set::ChangeSet;
use super::erased::Opaque;
use super::key::{Key, KeyContext, KeyView};
use super::reorder::Released;
use crate::record::{Batch, Results, Signal};
use crate::{Operator, Question, Reason, Rows};

pub(crate) struct Shard {
    operator: Operator,
    keys: IndexMap<Box<str>, Key, foldhash::fast::RandomState>,
    /// Keys that have ended and await their last rows, the next one last.
    leaving: Vec<(Box<str>, Key)>,
    /// They stay after those rows, because it is the input that has ended.
    staying: bool,
    /// The sum of each live source's ticks, and the greatest of them.
    clocks: Vec<i64>,
    live_time: i64,
    /// The keys that have been given a trace.
    traced: usize,
    scratch: Opaque,
    values: Vec<f64>,
    released: Released,
    pub(crate) changes: ChangeSet,
}

impl Shard {
    pub(crate) fn new(operator: Operator) -> Self {
        let (keys, leaving, values, released, changes) = Default::default();
        Self {
            scratch: operator.estimator.scratch(),
            operator,
            keys,
            leaving,
            staying: false,
            clocks: Vec::new(),
            live_time: 0,
            traced: 0,
            values,
            released,
            changes,
        }
    }

    fn results(&self) -> Results {
        Results { rows: Rows::new(self.operator.columns().len()), ..Results::default() }
    }

    /// While the results are partial, [`Shard::resume`] has more.
    pub(crate) fn process(&mut self, epoch: u64, batch: Batch) -> Results {
        match batch.signal {
            None => self.take(epoch, batch, None),
            Some(Signal::Tick { source, nanos }) => self.tick(source as usize, nanos),
            Some(Signal::Finish) => self.finish(),
            signal => Results { signal, ..self.results() },
        }
    }

    /// Works through readings key by key, which keeps each window in the cache. For those made
    /// from another stage's rows, `places` turns their orders into those of the rows.
    pub(super) fn take(&mut self, epoch: u64, batch: Batch, places: Option<&[u128]>) -> Results {
        let place = |order: u128| places.map_or(order, |places| places[order as usize]);
        // The last rows of a key have the place of its first record, epoch and all.
        let birth = |order: u64| match place(order.into()) {
            place if place >> 64 == 0 => u128::from(epoch) << 64 | place,
            place => place,
        };
        let Batch { keys, readings, owners, orders, rejects, counters, lenient, .. } = batch;
        let mut results = Results { keys, rejects, counters, ..self.results() };
        results.heads.reserve(readings.len());
        let Self { operator, scratch, values, released, changes, .. } = self;
        let by_key = grouped(owners.iter().map(|&owner| owner as usize), results.keys.len());
        for indices in by_key.chunk_by(|&a, &b| owners[a as usize] == owners[b as usize]) {
            let (first, owner) = (indices[0] as usize, owners[indices[0] as usize]);
            let name = results.keys.get(owner);
            let slot = self.keys.get_index_of(name).or_else(|| {
                operator
                    .live_keys
                    .fetch_update(Relaxed, Relaxed, |live| (live < operator.max_keys).then_some(live + 1))
                    .ok()?;
                Some(self.keys.insert_full(name.into(), Key::new(operator, birth(orders[first]))).0)
            });
            let mut context = KeyContext {
                operator,
                scratch,
                values,
                changes,
                results: &mut results,
                key: owner,
                order: 0,
            };
            let Some(slot) = slot else {
                for &index in indices {
                    context.order = orders[index as usize].into();
                    let detail = format!(
                        "more than {} keys; check --key, or see --max-keys and --expire-after",
                        operator.max_keys
                    );
                    let reason = if lenient { Reason::BadKey } else { Reason::Fatal };
                    context.reject(readings.get(index as usize), reason, detail);
                }
                continue;
            };
            let key = &mut self.keys[slot];
            context.changes.open(context.results.keys.get(owner), &key.common.tags);
            key.reconsider(readings.heads[first].time, &mut context);
            key.common.active = self.live_time;
            let wanted = |plotted: &Plotted| {
                self.traced < plotted.most() && plotted.allows(context.results.keys.get(owner))
            };
            if key.trace.is_none() && operator.plotted.as_ref().is_some_and(wanted) {
                (key.trace, self.traced) = (Some(Box::default()), self.traced + 1);
            }
            let is_plain = |&&index: &&u32| {
                key.common.reorder.waves_through(&readings.heads[index as usize], &operator.timing)
            };
            let (plain, others) = indices.split_at(indices.iter().take_while(is_plain).count());
            key.take_run(
                &readings,
                plain.iter().map(|&index| (index as usize, orders[index as usize].into())),
                &mut context,
            );
            released.clear();
            for &index in others {
                released.cause = index;
                key.common.reorder.admit(readings.get(index as usize), &operator.timing, released);
            }
            key.take(released, |cause| orders[cause as usize].into(), &mut context);
        }
        if let (Some(&first), Some(&last)) = (orders.first(), orders.last()) {
            let places = results.heads.iter().map(|head| (head.order as u64 - first) as usize);
            results.heads = grouped(places, (last - first) as usize + 1)
                .iter()
                .map(|&index| results.heads[index as usize])
                .collect();
        }
        results.rejects.sort_by_key(|reject| reject.order);
        if places.is_some() {
            results.heads.iter_mut().for_each(|head| head.order = place(head.order));
            results.rejects.iter_mut().for_each(|reject| reject.order = place(reject.order));
        }
        results
    }

    /// Answers for one key from its window as it stands.
    pub(super) fn ask(&mut self, name: &str, question: Question<'_>) -> Results {
        let mut results = self.results();
        if let Some(key) = self.keys.get(name) {
            let Self { operator, scratch, values, changes, .. } = self;
            key.ask(
                question,
                &mut KeyContext {
                    operator,
                    scratch,
                    values,
                    key: results.keys.push(name),
                    changes,
                    results: &mut results,
                    order: 0,
                },
            );
        }
        results
    }

    pub(crate) fn view(&mut self, name: &str) -> Option<KeyView<'_>> {
        let (name, key) = self.keys.get_key_value(name)?;
        Some(KeyView::new(name, key, &self.operator, &mut self.scratch))
    }

    pub(crate) fn view_each(&mut self, mut visit: impl FnMut(KeyView<'_>)) {
        for (name, key) in &self.keys {
            visit(KeyView::new(name, key, &self.operator, &mut self.scratch));
        }
    }

    pub(super) fn tags(&self, name: &str) -> Option<crate::Texts<'_>> {
        self.keys.get(name).map(Key::tags)
    }
}

impl Drop for Shard {
    fn drop(&mut self) {
        self.operator.live_keys.fetch_sub(self.keys.len() + self.leaving.len(), Relaxed);
    }
}

/// The indices of `groups`, ordered by their group, which is below `count`. A stable counting sort.
fn grouped(groups: impl ExactSizeIterator<Item = usize> + Clone, count: usize) -> Vec<u32> {
    let mut starts = vec![0u32; count + 1];
    groups.clone().for_each(|group| starts[group + 1] += 1);
    (1..count).for_each(|group| starts[group] += starts[group - 1]);
    let mut sorted = vec![0; groups.len()];
    for (index, group) in groups.enumerate() {
        sorted[starts[group] as usize] = index as u32;
        starts[group] += 1;
    }
    sorted
}
