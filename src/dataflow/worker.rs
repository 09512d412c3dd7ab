//! One timely worker of a job: it parses, exchanges, estimates and formats.

use std::sync::{Arc, Mutex};

use crossbeam_channel::{Receiver, Sender, bounded};
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::{Input, Operator as _, Probe};
use timely::dataflow::{InputHandleVec, ProbeHandle};
use timely::worker::Worker;

use super::coordinator::LocalEvent;
use super::hosts::StageHost;
use super::keyed::{Hooks, keyed};
use super::message::Message;
use super::network::start_workers;
use super::scheduler::{CREDITS_PER_WORKER, EpochScheduler};
use super::views::{deliver, result_items};
use crate::cluster::Cluster;
use crate::engine::{Chain, Stage};
use crate::error::Error;
use crate::health::RestoreGuard;
use crate::input::ResolvedColumns;
use crate::locking::locked;
use crate::memory::MemoryBudget;
use crate::output::RenderedResults;
use crate::query::{CommandSender, Pacer, QueryEvaluator, QueryManager};
use crate::record::{PostSpan, Results, worker_of_slot};
use crate::state::Storage;
use crate::supervisor::Supervisor;

/// What a process's workers share.
pub(super) struct WorkerContext {
    pub(super) host: Arc<dyn StageHost>,
    /// The stages as the job starts, which all workers must agree on.
    pub(super) first_stages: Arc<[Stage]>,
    /// The number of workers in each process.
    pub(super) workers: usize,
    pub(super) storage: Option<Arc<Storage>>,
    pub(super) scheduler: Arc<EpochScheduler>,
    pub(super) manager: Option<Arc<QueryManager>>,
    /// The first worker of each process that has a query manager. A job without queries has none.
    pub(super) manager_workers: Arc<[usize]>,
    pub(super) pacer: Arc<Pacer>,
    pub(super) budget: Arc<MemoryBudget>,
    pub(super) events: Sender<LocalEvent>,
    pub(super) supervisor: Supervisor,
}

impl WorkerContext {
    /// Starts the workers, and returns for each the channel on which it sends its rows to the writer.
    pub(super) fn start(
        self,
        cluster: &Cluster,
        restoring: Option<RestoreGuard>,
    ) -> Result<Vec<Receiver<Vec<RenderedResults>>>, Error> {
        let workers = self.workers;
        let supervisor = self.supervisor.clone();
        // Every epoch that has a credit fits, and a checkpoint and the end, with up to two rounds for each stage.
        let capacity = (CREDITS_PER_WORKER * workers + 2) * 2 * self.first_stages.len();
        // Each worker takes its own sender, so that the writer never waits for one that has left.
        let mut senders = Vec::new();
        let mut receivers = Vec::new();
        for _ in 0..workers {
            let (sender, receiver) = bounded(capacity);
            senders.push(Some((sender, restoring.clone())));
            receivers.push(receiver);
        }
        let senders = Mutex::new(senders);
        let context = Arc::new(self);
        start_workers(cluster, workers, &supervisor, move |worker| {
            let own = locked(&senders)[worker.index() % workers].take();
            let (pieces, restoring) = own.expect("each worker starts once");
            // `pieces` outlives the report of an error, since the writer takes a hang-up for a panic.
            context.supervisor.report_failure_of(|| {
                let chain = context.restore(worker)?;
                drop(restoring);
                context.run(worker, chain, pieces.clone());
                Ok(())
            });
        })?;
        Ok(receivers)
    }

    /// The worker's stages, with its own keys from the checkpoint that the job resumes.
    fn restore(&self, worker: &Worker) -> Result<Chain, Error> {
        let mut chain = Chain::new(Arc::clone(&self.first_stages));
        if let Some(storage) = &self.storage {
            let is_own = |slot| worker_of_slot(slot, worker.peers()) == worker.index();
            storage.restore(&mut chain.shards, is_own)?;
            for (stage, shard) in chain.shards.iter_mut().enumerate() {
                for format in self.host.formats(stage) {
                    format.note_open_alerts(shard);
                }
            }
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
        let evaluator = has_queries.then(|| {
            QueryEvaluator::new(chain.stages(), index == 0, Arc::clone(&self.pacer), Arc::clone(&self.budget))
        });
        let hooks = WorkerHooks { context: Arc::clone(self), index };
        worker.dataflow(|scope| {
            let (input, messages) = scope.new_input::<Vec<_>>();
            let (results, updates) = keyed(messages, chain, evaluator, hooks);
            if has_queries {
                let manager = if self.manager_workers.contains(&index) { self.manager.clone() } else { None };
                let result_items = result_items(&updates, self.host.table().clone(), &self.pacer);
                deliver(result_items, Arc::clone(&self.manager_workers), manager).probe_with(probe);
            }
            let context = Arc::clone(self);
            results.probe_with(probe).sink(Pipeline, "Format", move |(input, _)| {
                input.for_each(|_, batch| {
                    for results in batch.drain(..) {
                        // Other processes' epochs and keys' last rows need no credit here, so they may block on a stalled sink.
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
        match &self.host.formats(results.stage)[..] {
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

    fn checkpoint(&self, number: u64, chain: &mut Chain) {
        let storage =
            self.context.storage.as_ref().expect("only a job with a state folder takes checkpoints");
        for (stage, shard) in chain.shards.iter_mut().enumerate() {
            let events = self.context.events.clone();
            let report = move |saved| _ = events.send(LocalEvent::KeysSaved(saved));
            storage.begin_saving(number, (stage, self.index), shard, report);
        }
    }

    fn build(&self, source: usize, columns: &ResolvedColumns) -> Option<Arc<[Stage]>> {
        let WorkerContext { host, supervisor, .. } = &*self.context;
        host.build(source, columns).map_err(|error| supervisor.end(Err(error))).ok()?;
        Some(host.table().get())
    }

    fn take_post(&self, post: &PostSpan) {
        if let Some(manager) = &self.context.manager {
            manager.note_post_taken(post.id, self.context.workers);
        }
    }

    fn has_later_work(&self, epoch: u64) -> bool {
        self.context.scheduler.latest() > epoch
    }
}
