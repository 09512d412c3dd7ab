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

use super::parcel::Parcel;
use crate::engine::Chain;
use crate::record::{Results, Signal};

/// What a job hears from the operator.
pub(super) trait Hooks: 'static {
    /// A batch of this epoch has arrived.
    fn observe(&self, _epoch: u64) {}
    /// All earlier epochs are in the chain, and no later one.
    fn checkpoint(&self, _number: u64, _chain: &Chain) {}
}

impl Hooks for () {}

/// Every worker gives results for every batch.
pub(super) fn keyed<'scope>(
    batches: StreamVec<'scope, u64, Parcel>,
    mut chain: Chain,
    hooks: impl Hooks,
) -> StreamVec<'scope, u64, Results> {
    let scope = batches.scope();
    let (workers, home) = (scope.peers(), scope.index());
    let exchange = Exchange::new(|parcel: &Parcel| parcel.batch.worker as u64);
    batches
        .flat_map(move |batch| batch.split(workers, home))
        .unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(exchange, "Keyed", |_, info| {
            let activator = scope.activator_for(info.address);
            let mut epochs: BTreeMap<u64, (Capability<u64>, VecDeque<Parcel>)> = BTreeMap::new();
            let mut unfinished: Option<Capability<u64>> = None;
            move |(input, frontier), output| {
                input.for_each(|stamp, batches| {
                    let Some(capability) = stamp.retain_least(output.output_index()) else { return };
                    hooks.observe(*capability.time());
                    let (_, queue) =
                        epochs.entry(*capability.time()).or_insert((capability, VecDeque::new()));
                    for batch in batches.drain(..) {
                        queue.insert(
                            queue.partition_point(|queued| {
                                queued.batch.orders.first() <= batch.batch.orders.first()
                            }),
                            batch,
                        );
                    }
                });
                // One piece of work at a time, so that a slow sink holds back all the rest.
                if unfinished.is_none()
                    && let Some(mut epoch) =
                        epochs.first_entry().filter(|epoch| !frontier.less_equal(epoch.key()))
                {
                    let (capability, Parcel { source, batch }) =
                        (epoch.get().0.clone(), epoch.get_mut().1.pop_front().unwrap_or_default());
                    if epoch.get().1.is_empty() {
                        epoch.remove();
                    }
                    if let Some(Signal::Checkpoint(number)) = batch.signal {
                        hooks.checkpoint(number, &chain);
                    }
                    chain.begin(*capability.time(), source, batch);
                    unfinished = Some(capability);
                }
                let Some(capability) = unfinished.take() else { return };
                output.session(&capability).give_iterator(chain.step().into_iter());
                unfinished = (!chain.is_idle()).then_some(capability);
                activator.activate();
            }
        })
}
