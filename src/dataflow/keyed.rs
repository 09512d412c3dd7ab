//! The one timely operator that runs every estimator.
//!
//! The timestamp is an ingestion epoch; event time belongs to each key. Batches are split by
//! key and exchanged, and an epoch is processed once it is complete, so that the order of a
//! key's records never depends on which message came first.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use timely::container::CapacityContainerBuilder;
use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::vec::Map;
use timely::dataflow::operators::{Capability, OkErr, Operator as _};

use super::parcel::Parcel;
use super::views::SharedUpdates;
use crate::engine::Chain;
use crate::query::QueryEvaluator;
use crate::record::{Results, Signal};

/// What a job hears from the operator.
pub(super) trait Hooks: 'static {
    /// A parcel of this epoch has arrived. Unless it holds a command, it `changes_state`.
    fn observe(&self, _epoch: u64, _changes_state: bool) {}
    /// All earlier epochs are in the chain, and no later one.
    fn checkpoint(&self, _number: u64, _chain: &Chain) {}
}

impl Hooks for () {}

/// Every worker gives results for every batch and, if it has a `evaluator`, news for standing queries.
pub(super) fn keyed<'scope>(
    batches: StreamVec<'scope, u64, Parcel>,
    mut chain: Chain,
    mut evaluator: Option<QueryEvaluator>,
    hooks: impl Hooks,
) -> (StreamVec<'scope, u64, Results>, StreamVec<'scope, u64, SharedUpdates>) {
    let scope = batches.scope();
    let (workers, home) = (scope.peers(), scope.index());
    let exchange = Exchange::new(|parcel: &Parcel| parcel.batch.worker as u64);
    batches
        .flat_map(move |batch| batch.split(workers, home))
        .unary_frontier::<CapacityContainerBuilder<Vec<_>>, _, _, _>(exchange, "Keyed", |_, info| {
            let activator = scope.activator_for(info.address);
            let mut epochs: BTreeMap<u64, (Capability<u64>, VecDeque<Parcel>)> = BTreeMap::new();
            let mut unfinished: Option<Capability<u64>> = None;
            move |(input, frontier), output| {
                input.for_each(|stamp, batches| {
                    let Some(capability) = stamp.retain_least(output.output_index()) else { return };
                    hooks.observe(*capability.time(), batches.iter().any(|parcel| parcel.command.is_none()));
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
                    let (capability, Parcel { source, batch, command }) =
                        (epoch.get().0.clone(), epoch.get_mut().1.pop_front().unwrap_or_default());
                    if epoch.get().1.is_empty() {
                        epoch.remove();
                    }
                    if let Some(Signal::Checkpoint(number)) = batch.signal {
                        hooks.checkpoint(number, &chain);
                    }
                    match command {
                        Some(command) => {
                            evaluator.as_mut().expect("commands go to watchers").obey(*command, &mut chain)
                        }
                        None => chain.begin(*capability.time(), source, batch),
                    }
                    unfinished = Some(capability);
                }
                let Some(capability) = unfinished.take() else { return };
                let results = chain.step();
                let updates = evaluator.as_mut().and_then(|evaluator| {
                    results
                        .iter()
                        .for_each(|results| evaluator.review(results, &mut chain.shards[results.stage]));
                    Some((*capability.time(), Rc::new(RefCell::new(evaluator.updates()?))))
                });
                output
                    .session(&capability)
                    .give_iterator(results.map(Ok).into_iter().chain(updates.map(Err)));
                unfinished = (!chain.is_idle()).then_some(capability);
                activator.activate();
            }
        })
        .ok_err(|output| output)
}
