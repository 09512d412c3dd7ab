//! One timely worker of a job: it parses, exchanges, estimates and formats.

use std::io;
use std::sync::Arc;

use crossbeam_channel::Sender;
use timely::dataflow::ProbeHandle;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::{Input, Operator as _, Probe};
use timely::worker::Worker;

use super::conductor::{Event, Storage};
use super::dealer::Dealer;
use super::keyed::{Hooks, keyed};
use super::views::{deliver, notices};
use crate::checkpoint::KeyWriter;
use crate::engine::{Chain, Shard, Stage};
use crate::error::Error;
use crate::output::{Format, Piece};
use crate::query::{Desk, Watcher};
use crate::record::worker_of_slot;

/// What a process's workers share.
pub(super) struct Crew {
    pub(super) stages: Arc<[Stage]>,
    /// For each stage, those of its sinks.
    pub(super) formats: Vec<Vec<Arc<Format>>>,
    pub(super) storage: Option<Arc<Storage>>,
    pub(super) dealer: Arc<Dealer>,
    pub(super) desk: Option<Arc<Desk>>,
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
        let save = |(stage, shard): (usize, &Shard)| {
            let mut writer =
                KeyWriter::create(&storage.folder.partial(number, storage.generation), stage, self.index)?;
            shard.save(|slot, keys, body| writer.write(slot, keys, body))?;
            writer.finish()
        };
        _ = self.crew.events.send(Event::Keys(chain.shards.iter().enumerate().map(save).collect()));
    }
}

/// Returns only if its keys cannot be restored. Otherwise it ends with the process.
pub(super) fn serve(worker: &mut Worker, crew: &Arc<Crew>) -> Error {
    let (index, local) = (worker.index(), worker.index() % crew.pieces.len());
    let mut chain = Chain::new(Arc::clone(&crew.stages));
    if let Some(resumed) = crew.storage.as_ref().and_then(|storage| storage.resumed.as_ref()) {
        let is_own = |slot| worker_of_slot(slot, worker.peers()) == index;
        for file in &resumed.manifest.key_files {
            let shard = &mut chain.shards[file.operator];
            if let Err(error) =
                file.read(&resumed.path, is_own, |body| shard.load(body).map_err(io::Error::other))
            {
                return Error::io(resumed.path.display())(error);
            }
        }
        chain.shards.iter_mut().for_each(Shard::loaded);
    }

    let (probe, own) = (ProbeHandle::new(), Arc::clone(crew));
    let mut input = worker.dataflow(|scope| {
        let (input, batches) = scope.new_input::<Vec<_>>();
        let watcher = (!crew.keepers.is_empty()).then(|| Watcher::new(Arc::clone(&crew.stages), index == 0));
        let (results, news) = keyed(batches, chain, watcher, Member { crew: Arc::clone(crew), index });
        if !crew.keepers.is_empty() {
            let (notices, desk) =
                (notices(&news, Arc::clone(&crew.stages)), crew.desk.clone().filter(|_| local == 0));
            deliver(notices, Arc::clone(&crew.keepers), desk).probe_with(&probe);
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
