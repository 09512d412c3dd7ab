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

use crate::Operator;
use crate::engine::Shard;
use crate::record::{Batch, Results};

/// The epoch of the rows that follow the end of the input.
pub(super) const END: u64 = u64::MAX;

/// Every worker gives results for every batch, and for the [`END`].
pub(super) fn keyed<'scope>(
    batches: StreamVec<'scope, u64, Batch>,
    operator: &Operator,
) -> StreamVec<'scope, u64, Results> {
    let scope = batches.scope();
    let workers = scope.peers();
    let mut shard = Shard::new(operator.clone());
    let exchange = Exchange::new(|batch: &Batch| batch.worker as u64);
    batches
        .flat_map(move |batch| batch.split(workers))
        .unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(exchange, "Keyed", |capability, info| {
            let activator = scope.activator_for(info.address);
            let mut end = Some(capability.delayed(&END));
            let mut epochs: BTreeMap<u64, (Capability<u64>, VecDeque<Batch>)> = BTreeMap::new();
            let mut unfinished: Option<Capability<u64>> = None;
            move |(input, frontier), output| {
                input.for_each(|stamp, batches| {
                    let Some(capability) = stamp.retain_least(output.output_index()) else { return };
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
                    let results = shard.process(*capability.time(), batch);
                    (capability, results)
                } else if let Some(capability) = end.take_if(|_| frontier.is_empty()) {
                    (capability, shard.finish())
                } else {
                    return;
                };
                let partial = results.partial;
                output.session(&capability).give(results);
                unfinished = partial.then_some(capability);
                activator.activate();
            }
        })
}
