//! One process's share of a running job.
//!
//! [`Execution::run`] starts the timely workers and the coordinator, which starts the readers. The calling
//! thread then becomes the writer. Every thread that waits is parked.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::coordinator::{LocalEvent, MarkedOutputs, Participant};
use super::readers::Readers;
use super::scheduler::EpochScheduler;
use super::worker::WorkerContext;
use crate::cluster::Cluster;
use crate::engine::Stage;
use crate::error::Error;
use crate::input::{Progress, Reader};
use crate::output::{Format, RenderedResults, Writer};
use crate::query::QueryManager;
use crate::record::{Results, Signal};
use crate::state::{Part, Storage};
use crate::supervisor::Supervisor;

pub(crate) struct Execution {
    /// One reader for each source.
    pub(crate) readers: Vec<Reader>,
    pub(crate) stages: Arc<[Stage]>,
    /// For each stage, the formats of its sinks. Without any, its writer gets rows that are not text.
    pub(crate) formats: Vec<Vec<Arc<Format>>>,
    /// The number of workers in each process.
    pub(crate) workers: usize,
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) storage: Option<Storage>,
    /// A process that serves has a query manager, and so has process 0 of a job with any queries.
    pub(crate) manager: Option<Arc<QueryManager>>,
    /// Set when reading is to stop.
    pub(crate) halt: Arc<AtomicBool>,
    pub(crate) supervisor: Supervisor,
}

impl Execution {
    /// Runs until the job ends, with a writer for each stage. Tells whether the input ended; otherwise the
    /// job was stopped. The other threads stay until the supervisor shuts down.
    pub(crate) fn run(self, writers: &mut [Writer<'_>]) -> Result<bool, Error> {
        let Self { readers, stages, formats, workers, cluster, storage, manager, halt, supervisor } = self;
        let manager_workers = manager_workers(&cluster, manager.is_some(), workers)?;
        let storage = storage.map(Arc::new);
        let resumed_epoch = storage.as_ref().map_or(0, |storage| storage.base.epoch);
        let scheduler = EpochScheduler::new(cluster.process, cluster.processes(), workers, resumed_epoch);
        let scheduler = Arc::new(scheduler);
        if let Some(manager) = &manager {
            manager.attach(Arc::clone(&scheduler) as _, Arc::clone(&stages));
        }
        let readers = Readers::new(readers, Arc::clone(&scheduler), !manager_workers.is_empty());
        let (events, event_queue) = unbounded();
        supervisor.on_shutdown({
            let scheduler = Arc::clone(&scheduler);
            let events = events.clone();
            move || {
                _ = events.send(LocalEvent::Shutdown);
                scheduler.close();
            }
        });

        let context = WorkerContext {
            stages,
            formats,
            workers,
            storage: storage.clone(),
            scheduler: Arc::clone(&scheduler),
            manager: manager.clone(),
            manager_workers,
            events: events.clone(),
        };
        let pieces = context.start(&cluster, &supervisor)?;

        let participant = Participant {
            cluster,
            scheduler: Arc::clone(&scheduler),
            storage,
            manager,
            workers,
            halt,
            supervisor: supervisor.clone(),
            events: events.clone(),
            event_queue,
        };
        supervisor.spawn("coordinator", move || participant.run(readers))?;

        write_results(writers, &pieces, &scheduler, &events)
    }
}

/// The first worker of each process that has a query manager, by its index in the whole job.
fn manager_workers(cluster: &Cluster, has_manager: bool, workers: usize) -> Result<Arc<[usize]>, Error> {
    let has_manager = cluster.gather(&has_manager)?;
    let processes = (0..has_manager.len()).filter(|&process| has_manager[process]);
    Ok(processes.map(|process| process * workers).collect())
}

/// Writes the workers' `pieces` round by round, until the signal that ends the job. Tells whether the input
/// ended.
fn write_results(
    writers: &mut [Writer<'_>],
    pieces: &[Receiver<Vec<RenderedResults>>],
    scheduler: &EpochScheduler,
    events: &Sender<LocalEvent>,
) -> Result<bool, Error> {
    // A worker that hangs up has panicked, unless the job already has another outcome.
    let receive = |worker: usize| pieces[worker].recv().map_err(|_| Error::Panicked);
    let mut positions = BTreeMap::new();
    loop {
        // All workers go through the same rounds, so worker 0's results tell which round this is.
        let first = receive(0)?;
        let Results { epoch, stage, signal, .. } = *first[0].results;
        let mut first = Some(first);
        writers[stage].write_round(pieces.len(), |worker| match first.take() {
            Some(first) => Ok(first),
            None => receive(worker),
        })?;
        positions.extend(scheduler.take_positions(epoch));
        match signal {
            Some(Signal::Checkpoint(_)) => {
                let marked = mark_outputs(writers, &positions)?;
                _ = events.send(LocalEvent::OutputsMarked(marked));
            }
            Some(Signal::End { finished }) => return Ok(finished),
            _ => {}
        }
    }
}

/// The writer's share of a checkpoint: how far the inputs have been read and the outputs written.
fn mark_outputs(
    writers: &mut [Writer<'_>],
    positions: &BTreeMap<(usize, u32), Progress>,
) -> Result<MarkedOutputs, Error> {
    let mut marks = Vec::new();
    for writer in writers.iter_mut() {
        marks.extend(writer.mark()?);
    }
    let (outputs, files) = marks.into_iter().unzip();
    let part = Part {
        positions: positions.clone().into_iter().collect(),
        outputs,
        summaries: writers.iter().map(Writer::summary).collect(),
        key_files: Vec::new(),
    };
    let flush_barriers = writers.iter().flat_map(Writer::flush_barriers).collect();
    Ok(MarkedOutputs { part, files, flush_barriers })
}
