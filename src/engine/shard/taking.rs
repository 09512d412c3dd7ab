//! How a shard takes a batch of records.

use std::sync::atomic::Ordering::Relaxed;

use super::saving::preserve;
use super::{Shard, key_context};
use crate::Reason;
use crate::engine::gate::NO_MEMORY;
use crate::engine::key::{Key, KeyContext};
use crate::record::{Batch, Readings, Results};

/// The keys that are brought into the cache at one time.
const PREFETCH_KEYS: usize = 32;

/// What keeps a shard from adding a key.
enum Limit {
    Keys,
    Memory,
}

impl Shard {
    /// Works through a batch key by key, which keeps each window in the cache. If the batch was made from
    /// another stage's rows, `upstream_orders` turns its orders into those of the rows.
    pub(in crate::engine) fn take(
        &mut self,
        epoch: u64,
        batch: Batch,
        upstream_orders: Option<&[u128]>,
    ) -> Results {
        let output_order = |order: u128| upstream_orders.map_or(order, |orders| orders[order as usize]);
        let Batch { keys, readings, owners, orders, rejects, counters, lenient, .. } = batch;
        let mut results = Results { keys, rejects, counters, ..self.empty_results() };
        results.heads.reserve(readings.len());
        results.rows.reserve(readings.len(), self.operator.schema.values.len());
        let known = Vec::from_iter(results.keys.iter().map(|name| self.keys.get_index_of(name)));

        let by_key = counting_sort(owners.iter().map(|&owner| owner as usize), results.keys.len());
        for indices in by_key.chunk_by(|&a, &b| owners[a as usize] == owners[b as usize]) {
            let owner = owners[indices[0] as usize];
            if (owner as usize).is_multiple_of(PREFETCH_KEYS) {
                self.prefetch(&known[owner as usize..known.len().min(owner as usize + PREFETCH_KEYS)]);
            }
            let name = results.keys.get(owner);
            let found = match known[owner as usize].or_else(|| self.keys.get_index_of(name)) {
                Some(key) => Ok(key),
                None => {
                    // The high half of an order is an epoch, which only an upstream key's last rows have already.
                    let order = output_order(orders[indices[0] as usize].into());
                    self.insert(name, if order >> 64 == 0 { u128::from(epoch) << 64 | order } else { order })
                }
            };
            let (reason, detail) = match found {
                Ok(key) => {
                    self.take_for_key(key, owner, &readings, indices, &orders, &mut results);
                    continue;
                }
                Err(Limit::Memory) => (Reason::BadKey, NO_MEMORY.to_owned()),
                Err(Limit::Keys) => {
                    let most = self.operator.max_keys;
                    let detail =
                        format!("more than {most} keys; check --key, or see --max-keys and --expire-after");
                    (if lenient { Reason::BadKey } else { Reason::Fatal }, detail)
                }
            };
            for &index in indices {
                results.refused.push(orders[index as usize]);
                let mut context = key_context!(self, results, owner, orders[index as usize].into());
                context.reject(readings.get(index as usize), reason, &detail);
            }
        }

        // The rows were made key by key, and leave in the order of the input.
        if let (Some(&first), Some(&last)) = (orders.first(), orders.last())
            && !results.heads.is_sorted_by_key(|head| head.order)
        {
            let offsets = results.heads.iter().map(|head| (head.order as u64 - first) as usize);
            let sorted = counting_sort(offsets, (last - first) as usize + 1);
            results.heads = sorted.iter().map(|&index| results.heads[index as usize]).collect();
        }
        results.rejects.sort_by_key(|reject| reject.order);
        if upstream_orders.is_some() {
            for head in &mut results.heads {
                head.order = output_order(head.order);
            }
            for reject in &mut results.rejects {
                reject.order = output_order(reject.order);
            }
        }
        results
    }

    /// Adds a key and returns its index, unless a limit has been reached.
    fn insert(&mut self, name: &str, first: u128) -> Result<usize, Limit> {
        let gate = self.operator.gate.as_deref();
        if gate.is_some_and(|gate| !gate.has_room(self.has_admitted_keys)) {
            return Err(Limit::Memory);
        }
        let one_more = |live: usize| (live < self.operator.max_keys).then_some(live + 1);
        self.operator.live_keys.fetch_update(Relaxed, Relaxed, one_more).map_err(|_| Limit::Keys)?;
        if let Some(gate) = gate {
            gate.key_added(name);
        }
        let mut key = Key::new(&self.operator, first);
        key.identify(name, &self.operator);
        Ok(self.keys.insert_full(name.into(), key).0)
    }

    /// Gives the `readings` at these `indices` to one key, which is `key` here and `owner` in the results.
    #[inline]
    fn take_for_key(
        &mut self,
        key: usize,
        owner: u32,
        readings: &Readings,
        indices: &[u32],
        orders: &[u64],
        mut results: &mut Results,
    ) {
        let key = &mut self.keys[key];
        let name = results.keys.get(owner);
        preserve(&mut self.saving, name, key, &self.operator);
        self.changes.open(name, &key.tags);
        if let Some(plotted) = &self.operator.plotted
            && key.trace.is_none()
            && self.traced < plotted.most()
            && plotted.allows(name)
        {
            key.trace = Some(Box::default());
            self.traced += 1;
        }
        let mut context = key_context!(self, results, owner, 0);
        key.active = self.live_time;
        let mut held = None;
        if self.operator.inputs.known == 0 {
            key.take_observed(readings, indices, orders, &mut self.released, &mut held, &mut context);
        } else {
            // A forecast sees the future that came before its record, and no more, so the rows go one by one.
            for index in indices {
                let reading = readings.get(*index as usize);
                if reading.values[0].is_nan() {
                    context.order = orders[*index as usize].into();
                    key.take_future(reading, &mut context);
                    continue;
                }
                if self.operator.timing.lookahead > 0 {
                    key.foresee(reading, &context);
                }
                let only = std::slice::from_ref(index);
                key.take_observed(readings, only, orders, &mut self.released, &mut held, &mut context);
            }
        }
        context.results.held.extend(held);
    }

    /// Brings some keys into the cache. A key of a large fleet has left it since its last record, and would wait for
    /// one miss after another. In these short loops, the misses of different keys overlap.
    fn prefetch(&self, keys: &[Option<usize>]) {
        let keys = || keys.iter().flatten().map(|&key| &self.keys[key]);
        let mut bits = 0;
        for key in keys() {
            bits ^= key.prefetch();
        }
        for key in keys() {
            bits ^= self.operator.estimator.prefetch(&key.state);
        }
        // The reads must not be optimised away.
        std::hint::black_box(bits);
    }
}

/// The indices of `groups`, in the stable order of their groups, each of which is below `count`.
fn counting_sort(groups: impl ExactSizeIterator<Item = usize> + Clone, count: usize) -> Vec<u32> {
    let mut starts = vec![0u32; count + 1];
    for group in groups.clone() {
        starts[group + 1] += 1;
    }
    for group in 1..count {
        starts[group] += starts[group - 1];
    }
    let mut sorted = vec![0; groups.len()];
    for (index, group) in groups.enumerate() {
        sorted[starts[group] as usize] = index as u32;
        starts[group] += 1;
    }
    sorted
}
