//! The one timely operator that runs every estimator.
//!
//! Batches are split by key and exchanged. An epoch is processed only once it is complete, so the order
//! of a key's records never depends on which message came first.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use timely::container::CapacityContainerBuilder;
use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::vec::Map;
use timely::dataflow::operators::{Capability, OkErr, Operator as _};

use super::message::Message;
use super::views::SharedUpdates;
use crate::engine::{Chain, Stage};
use crate::input::ResolvedColumns;
use crate::query::QueryEvaluator;
use crate::record::{Batch, PostSpan, Results, Signal};

/// A checkpoint takes turns with the epochs, each for this long.
const SAVING_TURN: Duration = Duration::from_millis(2);

/// What the operator tells the job around it.
pub(super) trait Hooks: 'static {
    /// A message of this epoch has arrived.
    fn observe(&self, _epoch: u64, _changes_state: bool) {}
    /// The checkpoint with this number is due: `chain` has taken all earlier epochs, and no later one.
    fn checkpoint(&self, _number: u64, _chain: &mut Chain) {}
    /// All the stages, with those of this source built on its columns. `None` if the job has failed.
    fn build(&self, _source: usize, _columns: &ResolvedColumns) -> Option<Arc<[Stage]>> {
        None
    }
    /// Every stage has taken all of this worker's readings of a post.
    fn take_post(&self, _post: &PostSpan) {}
    /// Whether an epoch after this one waits.
    fn has_later_work(&self, _epoch: u64) -> bool {
        false
    }
    /// The operator has shut down, and has no more use for its keys.
    fn release(&self, _chain: &mut Chain) {}
}

impl Hooks for () {}

/// Runs `chain` on each worker's keys. Every worker gives results for every batch and, if it has an
/// `evaluator`, updates for the standing queries.
pub(super) fn keyed<'scope>(
    messages: StreamVec<'scope, u64, Message>,
    chain: Chain,
    evaluator: Option<QueryEvaluator>,
    hooks: impl Hooks,
) -> (StreamVec<'scope, u64, Results>, StreamVec<'scope, u64, SharedUpdates>) {
    let scope = messages.scope();
    let workers = scope.peers();
    let home = scope.index();
    let exchange = Exchange::new(|(worker, _): &(usize, Message)| *worker as u64);
    messages
        .flat_map(move |message| message.split(workers, home))
        .unary_frontier::<CapacityContainerBuilder<Vec<_>>, _, _, _>(exchange, "Keyed", |_, info| {
            let activator = scope.activator_for(info.address);
            let mut pending = PendingEpochs::default();
            let mut processor =
                Processor { chain, evaluator, hooks, last_saved: Instant::now(), has_taken_all: true };
            // The capability of the message that the chain is working through.
            let mut in_progress: Option<Capability<u64>> = None;
            move |(input, frontier), output| {
                input.for_each(|stamp, messages| {
                    let Some(capability) = stamp.retain_least(output.output_index()) else { return };
                    let changes_state = messages.iter().any(|(_, message)| message.changes_state());
                    processor.hooks.observe(*capability.time(), changes_state);
                    pending.insert(capability, messages.drain(..).map(|(_, message)| message));
                });
                // One step for each activation, so that a slow sink holds back all the rest.
                if in_progress.is_none()
                    && let Some((capability, message)) = pending.pop(|epoch| !frontier.less_equal(&epoch))
                {
                    processor.begin(*capability.time(), message);
                    in_progress = Some(capability);
                }
                if processor.save_some(in_progress.is_some()) {
                    activator.activate();
                }
                let Some(capability) = in_progress.take() else { return };
                let (results, updates) = processor.step(*capability.time());
                // An operator has one output, so the two kinds share it until `ok_err` parts them.
                let outputs = results.map(Ok).into_iter().chain(updates.map(Err));
                output.session(&capability).give_iterator(outputs);
                if !processor.chain.is_idle() {
                    in_progress = Some(capability);
                }
                activator.activate();
            }
        })
        .ok_err(|output| output)
}

/// The messages that have arrived and are yet to be processed, by epoch. No epoch's queue is empty.
#[derive(Default)]
struct PendingEpochs(BTreeMap<u64, (Capability<u64>, VecDeque<Message>)>);

impl PendingEpochs {
    /// Keeps each epoch's messages in the order of their first records.
    fn insert(&mut self, capability: Capability<u64>, messages: impl Iterator<Item = Message>) {
        let epoch = *capability.time();
        for message in messages {
            let (_, queue) = self.0.entry(epoch).or_insert_with(|| (capability.clone(), VecDeque::new()));
            let place = queue.partition_point(|queued| queued.first_order() <= message.first_order());
            queue.insert(place, message);
        }
    }

    /// The next message of the earliest epoch, if that epoch is complete.
    fn pop(&mut self, is_complete: impl FnOnce(u64) -> bool) -> Option<(Capability<u64>, Message)> {
        let mut earliest = self.0.first_entry()?;
        if !is_complete(*earliest.key()) {
            return None;
        }
        let (capability, queue) = earliest.get_mut();
        let next = (capability.clone(), queue.pop_front()?);
        if queue.is_empty() {
            earliest.remove();
        }
        Some(next)
    }
}

/// What one worker does with its messages, once they are in order.
struct Processor<H: Hooks> {
    chain: Chain,
    evaluator: Option<QueryEvaluator>,
    hooks: H,
    /// When the keys of a checkpoint last had their turn.
    last_saved: Instant,
    /// Whether no stage has held or refused a reading of the current message.
    has_taken_all: bool,
}

impl<H: Hooks> Drop for Processor<H> {
    fn drop(&mut self) {
        self.hooks.release(&mut self.chain);
    }
}

impl<H: Hooks> Processor<H> {
    fn begin(&mut self, epoch: u64, message: Message) {
        match message {
            Message::Records { source, batch } => self.chain.begin(epoch, Some(source), *batch),
            Message::Signal(signal) => {
                if let Signal::Checkpoint(number) = signal {
                    self.hooks.checkpoint(number, &mut self.chain);
                }
                self.chain.begin(epoch, None, Batch { signal: Some(signal), ..Batch::default() });
            }
            Message::Build { source, columns } => {
                if let Some(stages) = self.hooks.build(source, &columns) {
                    self.chain.take_built(source, &stages);
                }
                if let Some(evaluator) = &mut self.evaluator {
                    evaluator.take_built(epoch, &mut self.chain);
                }
                self.chain.begin(
                    epoch,
                    None,
                    Batch { signal: Some(Signal::Built(source)), ..Batch::default() },
                );
            }
            Message::Command(command) => {
                let evaluator = self.evaluator.as_mut().expect("a job with queries has evaluators");
                evaluator.execute(epoch, *command, &mut self.chain, &|| self.hooks.has_later_work(epoch));
            }
        }
    }

    /// Gives a checkpoint its turn, unless the worker `has_work` whose turn it is. Tells whether there was one under way.
    fn save_some(&mut self, has_work: bool) -> bool {
        let Some(shard) = self.chain.shards.iter_mut().find(|shard| shard.is_saving()) else { return false };
        let began = Instant::now();
        if !has_work || began - self.last_saved >= SAVING_TURN {
            while shard.is_saving() && began.elapsed() < SAVING_TURN {
                shard.save_next();
            }
            self.last_saved = Instant::now();
        }
        true
    }

    /// The next piece of the current message's results, and what has changed for the queries.
    fn step(&mut self, epoch: u64) -> (Option<Results>, Option<SharedUpdates>) {
        let results = self.chain.step();
        let Some(evaluator) = &mut self.evaluator else { return (results, None) };
        if let Some(results) = &results {
            self.has_taken_all &= results.held.is_empty() && results.refused.is_empty();
            if self.chain.is_idle() && std::mem::replace(&mut self.has_taken_all, true) {
                for post in results.provenance.posts.iter() {
                    self.hooks.take_post(post);
                }
            }
            evaluator.observe(results, &mut self.chain.shards[results.stage]);
        }
        let updates = evaluator.take_updates().map(|updates| (epoch, Rc::new(RefCell::new(updates))));
        (results, updates)
    }
}
