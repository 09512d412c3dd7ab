//! One timely worker of a job: it parses, exchanges, estimates and formats.

use std::sync::{Arc, Mutex};

use crossbeam_channel::{Receiver, Sender, bounded};
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::{Input, Operator as _, Probe};
use timely::dataflow::{InputHandleVec, ProbeHandle};
use timely::worker::Worker;

use super::coordinator::LocalEvent;
use super::keyed::{Hooks, keyed};
use super::message::Message;
use super::network::start_workers;
use super::scheduler::{CREDITS_PER_WORKER, EpochScheduler};
use super::views::{deliver, result_items};
use crate::cluster::Cluster;
use crate::engine::{Chain, Stage};
use crate::error::Error;
use crate::output::{Format, RenderedResults};
use crate::query::{QueryEvaluator, QueryManager};
use crate::record::{Results, worker_of_slot};
use crate::state::Storage;
use crate::supervisor::Supervisor;

/// What a process's workers share.
pub(super) struct WorkerContext {
    pub(super) stages: Arc<[Stage]>,
    /// For each stage, the formats of its sinks.
    pub(super) formats: Vec<Vec<Arc<Format>>>,
    /// The number of workers in each process.
    pub(super) workers: usize,
    pub(super) storage: Option<Arc<Storage>>,
    pub(super) scheduler: Arc<EpochScheduler>,
    pub(super) manager: Option<Arc<QueryManager>>,
    /// The first worker of each process that has a query manager. A job without queries has none.
    pub(super) manager_workers: Arc<[usize]>,
    pub(super) events: Sender<LocalEvent>,
}

impl WorkerContext {
    /// Starts the workers, and returns for each the channel on which it sends its rows to the writer.
    pub(super) fn start(
        self,
        cluster: &Cluster,
        supervisor: &Supervisor,
    ) -> Result<Vec<Receiver<Vec<RenderedResults>>>, Error> {
        let workers = self.workers;
        // Each worker takes its own sender, so that the writer never waits for one that has left.
        let mut senders = Vec::new();
        let mut receivers = Vec::new();
        for _ in 0..workers {
            let (sender, receiver) = bounded(CREDITS_PER_WORKER * workers);
            senders.push(Some(sender));
            receivers.push(receiver);
        }
        let senders = Mutex::new(senders);
        let context = Arc::new(self);
        let reporter = supervisor.clone();
        start_workers(cluster, workers, supervisor, move |worker| {
            let own = senders.lock().expect("nothing panics while it holds the lock")
                [worker.index() % workers]
                .take();
            let pieces = own.expect("each worker starts once");
            // `pieces` outlives the report of an error, since the writer takes a hang-up for a panic.
            reporter.report_failure_of(|| {
                let chain = context.restore(worker)?;
                context.run(worker, chain, pieces.clone());
                Ok(())
            });
        })?;
        Ok(receivers)
    }

    /// The worker's stages, with its own keys from the checkpoint that the job resumes.
    fn restore(&self, worker: &Worker) -> Result<Chain, Error> {
        let mut chain = Chain::new(Arc::clone(&self.stages));
        if let Some(storage) = &self.storage {
            let is_own = |slot| worker_of_slot(slot, worker.peers()) == worker.index();
            storage.restore(&mut chain.shards, is_own)?;
        }
        Ok(chain)
    }

    /// Feeds the dataflow from the scheduler and steps it, until the scheduler closes.
    fn run(self: &Arc<Self>, worker: &mut Worker, chain: Chain, pieces: Sender<Vec<RenderedResults>>) {
        let local = worker.index() % self.workers;
        let probe = ProbeHandle::new();
        let mut input = self.build_dataflow(worker, chain, pieces, &probe);
        let mut items = Vec::new();
        loop {
            let frontier = probe.with_frontier(|frontier| frontier.first().copied().unwrap_or(u64::MAX));
            let Some(next_epoch) = self.scheduler.collect(local, frontier, &mut items) else { return };
            for (epoch, item) in items.drain(..) {
                input.advance_to(epoch);
                input.send(item.into_message());
            }
            if *input.time() < next_epoch {
                input.advance_to(next_epoch);
                worker.step();
            } else {
                worker.step_or_park(None);
            }
        }
    }

    /// `probe` passes an epoch once its rows have been computed and its answers delivered.
    fn build_dataflow(
        self: &Arc<Self>,
        worker: &mut Worker,
        chain: Chain,
        pieces: Sender<Vec<RenderedResults>>,
        probe: &ProbeHandle<u64>,
    ) -> InputHandleVec<u64, Message> {
        let index = worker.index();
        let has_queries = !self.manager_workers.is_empty();
        let evaluator = has_queries.then(|| QueryEvaluator::new(Arc::clone(&self.stages), index == 0));
        let hooks = WorkerHooks { context: Arc::clone(self), index };
        worker.dataflow(|scope| {
            let (input, messages) = scope.new_input::<Vec<_>>();
            let (results, updates) = keyed(messages, chain, evaluator, hooks);
            if has_queries {
                let manager = if self.manager_workers.contains(&index) { self.manager.clone() } else { None };
                let result_items = result_items(&updates, Arc::clone(&self.stages));
                deliver(result_items, Arc::clone(&self.manager_workers), manager).probe_with(probe);
            }
            let context = Arc::clone(self);
            results.probe_with(probe).sink(Pipeline, "Format", move |(input, _)| {
                input.for_each(|_, batch| {
                    for results in batch.drain(..) {
                        // A stalled sink blocks this worker, and with it every reader of the job.
                        _ = pieces.send(context.format(results));
                    }
                });
            });
            input
        })
    }

    /// One piece for each sink of the results' stage, and at least one.
    fn format(&self, results: Results) -> Vec<RenderedResults> {
        let results = Arc::new(results);
        match &self.formats[results.stage][..] {
            [] => vec![results.into()],
            formats => formats.iter().map(|format| format.render(Arc::clone(&results))).collect(),
        }
    }
}

/// Connects one worker's keyed operator to the scheduler and the coordinator.
struct WorkerHooks {
    context: Arc<WorkerContext>,
    /// The worker's index in the whole job.
    index: usize,
}

impl Hooks for WorkerHooks {
    fn observe(&self, epoch: u64, changes_state: bool) {
        self.context.scheduler.observe(epoch, changes_state);
    }

    fn checkpoint(&self, number: u64, chain: &Chain) {
        let storage =
            self.context.storage.as_ref().expect("only a job with a state folder takes checkpoints");
        let saved = storage.save(number, self.index, &chain.shards);
        _ = self.context.events.send(LocalEvent::KeysSaved(saved));
    }
}
