//! The one timely operator that runs every estimator.
//!
//! The timestamp is an ingestion epoch; event time belongs to each key. Batches are split by
//! key and exchanged, and an epoch is processed once it is complete, so that the order of a
//! key's records never depends on which message came first.

use std::collections::{BTreeMap, VecDeque};

use timely::container::CapacityContainerBuilder;
use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::vec::Map;
use timely::dataflow::operators::{Capability, Operator as _};

use crate::engine::Shard;
use crate::record::{Batch, Results, Signal};

/// What a job hears from the operator.
pub(super) trait Hooks: 'static {
    /// A batch of this epoch has arrived.
    fn observe(&self, _epoch: u64) {}
    /// All earlier epochs are in the shard, and no later one.
    fn checkpoint(&self, _number: u64, _shard: &Shard) {}
}

impl Hooks for () {}

/// Every worker gives results for every batch.
pub(super) fn keyed<'scope>(
    batches: StreamVec<'scope, u64, Batch>,
    mut shard: Shard,
    hooks: impl Hooks,
) -> StreamVec<'scope, u64, Results> {
    let scope = batches.scope();
    let (workers, home) = (scope.peers(), scope.index());
    let exchange = Exchange::new(|batch: &Batch| batch.worker as u64);
    batches
        .flat_map(move |batch| batch.split(workers, home))
        .unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(exchange, "Keyed", |_, info| {
            let activator = scope.activator_for(info.address);
            let mut epochs: BTreeMap<u64, (Capability<u64>, VecDeque<Batch>)> = BTreeMap::new();
            let mut unfinished: Option<Capability<u64>> = None;
            move |(input, frontier), output| {
                input.for_each(|stamp, batches| {
                    let Some(capability) = stamp.retain_least(output.output_index()) else { return };
                    hooks.observe(*capability.time());
                    let (_, queue) =
                        epochs.entry(*capability.time()).or_insert((capability, VecDeque::new()));
                    for batch in batches.drain(..) {
                        queue.insert(
                            queue.partition_point(|queued| queued.orders.first() <= batch.orders.first()),
                            batch,
                        );
                    }
                });
                // One piece of work at a time, so that a slow sink holds back all the rest.
                let (capability, results) = if let Some(capability) = unfinished.take() {
                    (capability, shard.resume())
                } else if let Some(mut epoch) =
                    epochs.first_entry().filter(|epoch| !frontier.less_equal(epoch.key()))
                {
                    let (capability, batch) =
                        (epoch.get().0.clone(), epoch.get_mut().1.pop_front().unwrap_or_default());
                    if epoch.get().1.is_empty() {
                        epoch.remove();
                    }
                    if let Some(Signal::Checkpoint(number)) = batch.signal {
                        hooks.checkpoint(number, &shard);
                    }
                    let results = shard.process(*capability.time(), batch);
                    (capability, results)
                } else {
                    return;
                };
                let partial = results.partial;
                output.session(&capability).give(Results { epoch: *capability.time(), ..results });
                unfinished = partial.then_some(capability);
                activator.activate();
            }
        })
}
