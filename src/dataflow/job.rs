//! One process's share of a run: readers, timely workers, a conductor, and the writer on the
//! calling thread. Every thread that waits is parked.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use crossbeam_channel::{Sender, bounded, unbounded};

use super::conductor::{Conductor, Event};
use super::dealer::{CREDITS, Dealer};
use super::network::launch;
use super::worker::{Crew, serve};
use crate::cluster::Cluster;
use crate::engine::Stage;
use crate::error::Error;
use crate::input::{History, Reader};
use crate::output::{Format, Writer};
use crate::query::{Command, CommandSender, QueryManager};
use crate::record::{Results, Signal};
use crate::state::{Part, Storage};
use crate::supervisor::Supervisor;

pub(crate) struct Job {
    /// One for each source.
    pub(crate) readers: Vec<Reader>,
    pub(crate) stages: Arc<[Stage]>,
    /// For each stage, those of its sinks. Without any, its writer gets rows that are not text.
    pub(crate) formats: Vec<Vec<Arc<Format>>>,
    pub(crate) workers: usize,
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) storage: Option<Storage>,
    /// A process that serves has one, and so has process 0 of a job with any queries.
    pub(crate) manager: Option<Arc<QueryManager>>,
    pub(crate) halt: Arc<AtomicBool>,
    pub(crate) supervisor: Supervisor,
}

impl Job {
    /// Takes a writer for each stage, and tells whether the input ended; otherwise a signal
    /// stopped it. The threads are left behind, for the process to end.
    pub(crate) fn run(self, writers: &mut [Writer<'_>]) -> Result<bool, Error> {
        let Self { readers, stages, formats, workers, cluster, storage, manager, halt, supervisor } = self;
        let managers = cluster.gather(&manager.is_some())?;
        let keepers =
            (0..managers.len()).filter(|&process| managers[process]).map(|process| process * workers);
        let storage = storage.map(Arc::new);
        let latest = storage.as_ref().map_or(0, |storage| storage.base.epoch);
        let dealer = Arc::new(Dealer::new(cluster.process, cluster.processes(), workers, latest));
        if let Some(manager) = &manager {
            manager.attach(Arc::clone(&dealer) as _, Arc::clone(&stages));
        }
        let history = managers.contains(&true).then(|| Arc::new(CatchingUp(Arc::clone(&dealer))) as History);
        let (senders, pieces): (Vec<_>, Vec<_>) = (0..workers).map(|_| bounded(CREDITS * workers)).unzip();
        let (events, inbox) = unbounded();

        let (storage_too, dealer_too, events_too) = (storage.clone(), Arc::clone(&dealer), events.clone());
        let crew = Crew {
            stages,
            formats,
            storage: storage_too,
            dealer: dealer_too,
            manager: manager.clone(),
            keepers: keepers.collect(),
            pieces: senders,
            events: events_too,
        };
        let (crew, shared) = (Arc::new(crew), supervisor.clone());
        launch(&cluster, workers, move |worker| {
            let supervisor = shared.clone();
            supervisor.end(Err(serve(worker, &crew)));
        })?;

        let conductor = Conductor {
            cluster,
            dealer: Arc::clone(&dealer),
            storage,
            manager,
            workers,
            halt,
            events: inbox,
        };
        let (feed, stopped, spawner) = (Arc::clone(&dealer), events.clone(), supervisor.clone());
        supervisor.spawn("conductor", move || {
            conductor.run(|| start(readers, history, &feed, &stopped, &spawner))
        })?;

        let next = |worker: usize| pieces[worker].recv().map_err(|_| Error::Panicked);
        let mut positions = BTreeMap::new();
        loop {
            let first = next(0)?;
            let (Results { epoch, stage, signal, .. }, mut first) =
                (&*Arc::clone(&first[0].results), Some(first));
            writers[*stage].write_round(workers, |worker| first.take().map_or_else(|| next(worker), Ok))?;
            positions.extend(dealer.moves_until(*epoch));
            match *signal {
                Some(Signal::Checkpoint(_)) => {
                    let marks = writers.iter_mut().map(Writer::mark).collect::<Result<Vec<_>, _>>()?;
                    let (outputs, files) = marks.into_iter().flatten().unzip();
                    let summaries = writers.iter().map(Writer::summary).collect();
                    let positions = positions.clone().into_iter().collect();
                    _ = events.send(Event::Written(
                        Part { positions, outputs, summaries, key_files: Vec::new() },
                        files,
                        writers.iter().flat_map(Writer::flush_barriers).collect(),
                    ));
                }
                Some(Signal::End { finished }) => return Ok(finished),
                _ => {}
            }
        }
    }
}

/// Tells the desks when the last of a process's readers has let go of it.
struct CatchingUp(Arc<Dealer>);

impl Drop for CatchingUp {
    fn drop(&mut self) {
        self.0.send(Command::CaughtUp);
    }
}

/// Starts the readers side by side. The last to stop tells the conductor.
fn start(
    readers: Vec<Reader>,
    history: Option<History>,
    dealer: &Arc<Dealer>,
    events: &Sender<Event>,
    supervisor: &Supervisor,
) -> Result<(), Error> {
    let split =
        |(source, reader): (usize, Reader)| reader.split(history.clone()).map(move |reader| (source, reader));
    let readers = Vec::from_iter(readers.into_iter().enumerate().flat_map(split));
    drop(history);
    let progress = Arc::new(Mutex::new((readers.len(), true)));
    readers.into_iter().try_for_each(|(source, reader)| {
        let (dealer, events, progress) = (Arc::clone(dealer), events.clone(), Arc::clone(&progress));
        supervisor.spawn("reader", move || {
            dealer.enrol();
            let ended = reader.run(&mut |work, moves| dealer.deal(source, work, moves));
            let (reading, all_ended) = &mut *progress.lock().map_err(|_| Error::Panicked)?;
            (*reading, *all_ended) = (*reading - 1, *all_ended && ended);
            if *reading == 0 {
                _ = events.send(Event::Read(*all_ended));
            }
            Ok(())
        })
    })
}
