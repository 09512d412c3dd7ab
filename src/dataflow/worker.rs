//! One timely worker of a job: it parses, exchanges, estimates and formats.

use std::sync::Arc;

use crossbeam_channel::Sender;
use timely::dataflow::ProbeHandle;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::{Input, Operator as _, Probe};
use timely::worker::Worker;

use super::conductor::Event;
use super::dealer::Dealer;
use super::keyed::{Hooks, keyed};
use super::views::{deliver, notices};
use crate::engine::{Chain, Stage};
use crate::error::Error;
use crate::output::{Format, Piece};
use crate::query::{QueryEvaluator, QueryManager};
use crate::record::worker_of_slot;
use crate::state::Storage;

/// What a process's workers share.
pub(super) struct Crew {
    pub(super) stages: Arc<[Stage]>,
    /// For each stage, those of its sinks.
    pub(super) formats: Vec<Vec<Arc<Format>>>,
    pub(super) storage: Option<Arc<Storage>>,
    pub(super) dealer: Arc<Dealer>,
    pub(super) manager: Option<Arc<QueryManager>>,
    /// The first worker of each process that has a desk.
    pub(super) keepers: Arc<[usize]>,
    /// One for each worker.
    pub(super) pieces: Vec<Sender<Vec<Piece>>>,
    pub(super) events: Sender<Event>,
}

struct Member {
    crew: Arc<Crew>,
    /// Among the workers of all processes.
    index: usize,
}

impl Hooks for Member {
    fn observe(&self, epoch: u64, changes_state: bool) {
        self.crew.dealer.observe(epoch, changes_state);
    }

    fn checkpoint(&self, number: u64, chain: &Chain) {
        let storage = self.crew.storage.as_ref().expect("only a job with a state folder takes checkpoints");
        _ = self.crew.events.send(Event::Keys(storage.save(number, self.index, &chain.shards)));
    }
}

/// Returns only if its keys cannot be restored. Otherwise it ends with the process.
pub(super) fn serve(worker: &mut Worker, crew: &Arc<Crew>) -> Error {
    let (index, local) = (worker.index(), worker.index() % crew.pieces.len());
    let mut chain = Chain::new(Arc::clone(&crew.stages));
    if let Some(storage) = &crew.storage
        && let Err(error) =
            storage.restore(&mut chain.shards, |slot| worker_of_slot(slot, worker.peers()) == index)
    {
        return error;
    }

    let (probe, own) = (ProbeHandle::new(), Arc::clone(crew));
    let mut input = worker.dataflow(|scope| {
        let (input, batches) = scope.new_input::<Vec<_>>();
        let evaluator =
            (!crew.keepers.is_empty()).then(|| QueryEvaluator::new(Arc::clone(&crew.stages), index == 0));
        let (results, updates) = keyed(batches, chain, evaluator, Member { crew: Arc::clone(crew), index });
        if !crew.keepers.is_empty() {
            let (notices, manager) =
                (notices(&updates, Arc::clone(&crew.stages)), crew.manager.clone().filter(|_| local == 0));
            deliver(notices, Arc::clone(&crew.keepers), manager).probe_with(&probe);
        }
        results.probe_with(&probe).sink(Pipeline, "Format", move |(results, _)| {
            results.for_each(|_, results| {
                for results in results.drain(..).map(Arc::new) {
                    let piece = match &own.formats[results.stage][..] {
                        [] => vec![results.into()],
                        formats => formats.iter().map(|format| format.render(Arc::clone(&results))).collect(),
                    };
                    // A stalled sink blocks this worker, and with it every reader of the job.
                    _ = own.pieces[local].send(piece);
                }
            });
        });
        input
    });
    let mut hand = Vec::new();
    loop {
        let frontier = probe.with_frontier(|frontier| frontier.first().copied().unwrap_or(u64::MAX));
        let next = crew.dealer.collect(local, frontier, &mut hand);
        for (epoch, work) in hand.drain(..) {
            input.advance_to(epoch);
            input.send(work.into_parcel());
        }
        if *input.time() < next {
            input.advance_to(next);
            worker.step();
        } else {
            worker.step_or_park(None);
        }
    }
}
