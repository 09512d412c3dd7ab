//! One process's share of a running job.
//!
//! [`Execution::run`] starts the timely workers and the coordinator, which starts the readers. The calling
//! thread then becomes the writer. Every thread that waits is parked.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::coordinator::{LocalEvent, MarkedOutputs, Participant};
use super::hosts::{OutputHost, StageHost};
use super::readers::Readers;
use super::scheduler::EpochScheduler;
use super::worker::WorkerContext;
use crate::cluster::Cluster;
use crate::engine::Stage;
use crate::error::Error;
use crate::health::{Health, MAX_LAG, Problem, ProblemKind};
use crate::input::{Progress, Reader};
use crate::memory::MemoryBudget;
use crate::output::{RenderedResults, Writer};
use crate::query::{CommandSender, Pacer, QueryManager};
use crate::record::{Results, Signal};
use crate::state::{Part, Storage};
use crate::supervisor::Supervisor;

/// A writer that has been blocked for this long is a problem.
const MAX_STALL: Duration = Duration::from_secs(2);

pub(crate) struct Execution {
    /// One reader for each source.
    pub(crate) readers: Vec<Reader>,
    pub(crate) host: Arc<dyn StageHost>,
    /// The number of workers in each process.
    pub(crate) workers: usize,
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) storage: Option<Storage>,
    /// A process that serves has a query manager, and so has process 0 of a job with any queries.
    pub(crate) manager: Option<Arc<QueryManager>>,
    pub(crate) budget: Arc<MemoryBudget>,
    pub(crate) health: Health,
    /// Set when reading is to stop.
    pub(crate) halt: Arc<AtomicBool>,
    pub(crate) supervisor: Supervisor,
}

impl Execution {
    /// Runs until the job ends. Tells whether the input ended; otherwise the job was stopped. The other threads
    /// stay until the supervisor shuts down.
    pub(crate) fn run(self, outputs: &mut dyn OutputHost) -> Result<bool, Error> {
        let Self { readers, host, workers, cluster, storage, manager, budget, health, halt, supervisor } =
            self;
        let first_stages = host.table().get();
        let manager_workers = manager_workers(&cluster, manager.is_some(), workers)?;
        let storage = storage.map(Arc::new);
        let resumed_epoch = storage.as_ref().map_or(0, |storage| storage.base.epoch);
        let scheduler = EpochScheduler::new(cluster.process, cluster.processes(), workers, resumed_epoch);
        let scheduler = Arc::new(scheduler);
        if let Some(manager) = &manager {
            manager.attach(Arc::clone(&scheduler) as _, host.table().clone());
        }
        add_probes(&health, &scheduler, &first_stages);
        let (events, event_queue) = unbounded();
        supervisor.on_shutdown({
            let scheduler = Arc::clone(&scheduler);
            let events = events.clone();
            move || {
                _ = events.send(LocalEvent::Shutdown);
                scheduler.close();
            }
        });
        let reader_threads = Arc::new(Readers {
            host: Arc::clone(&host),
            scheduler: Arc::clone(&scheduler),
            events: events.clone(),
            halt: Arc::clone(&halt),
            supervisor: supervisor.clone(),
            has_queries: !manager_workers.is_empty(),
            late_columns: vec![OnceLock::new(); readers.len()],
            countdown: Mutex::default(),
        });

        let is_resumed = storage.as_ref().is_some_and(|storage| storage.resumed.is_some());
        let context = WorkerContext {
            host: Arc::clone(&host),
            first_stages,
            workers,
            storage: storage.clone(),
            scheduler: Arc::clone(&scheduler),
            manager: manager.clone(),
            manager_workers,
            pacer: Arc::new(Pacer::new(workers)),
            budget,
            events: events.clone(),
            supervisor: supervisor.clone(),
        };
        let pieces = context.start(&cluster, is_resumed.then(|| health.restore_guard()))?;

        let participant = Participant {
            cluster,
            scheduler: Arc::clone(&scheduler),
            storage,
            manager,
            host,
            readers: reader_threads,
            workers,
            halt,
            event_queue,
        };
        supervisor.spawn("coordinator", move || participant.run(readers))?;

        let mut positions = BTreeMap::new();
        loop {
            let pause = write_results(&mut outputs.writers(), &pieces, &scheduler, &events, &mut positions);
            scheduler.set_writing(None);
            match pause? {
                Pause::Built { source } => outputs.open_built(source)?,
                Pause::End { finished } => return Ok(finished),
            }
        }
    }
}

/// Has `health` look for a stalled output, and for records that are long under way.
fn add_probes(health: &Health, scheduler: &Arc<EpochScheduler>, stages: &[Stage]) {
    let names = Vec::from_iter(stages.iter().map(|stage| stage.name.clone()));
    let scheduler = Arc::clone(scheduler);
    health.add_probe(move || {
        if let Some((stall, stage)) = scheduler.writing()
            && stall >= MAX_STALL
        {
            let detail = format!("it has been blocked for {stall:.0?}, so the inputs must wait");
            return Some(Problem::new(
                ProblemKind::StalledOutput,
                format!("the output of {}", names[stage]),
                detail,
            ));
        }
        let lag = scheduler.lag();
        let detail = format!("its oldest records have been under way for {lag:.0?}");
        (lag >= MAX_LAG).then(|| Problem::new(ProblemKind::Lag, "the job", detail))
    });
}

/// The first worker of each process that has a query manager, by its index in the whole job.
fn manager_workers(cluster: &Cluster, has_manager: bool, workers: usize) -> Result<Arc<[usize]>, Error> {
    let has_manager = cluster.gather(&has_manager)?;
    let processes = (0..has_manager.len()).filter(|&process| has_manager[process]);
    Ok(processes.map(|process| process * workers).collect())
}

/// A signal at which the writers return.
enum Pause {
    Built {
        source: usize,
    },
    /// `finished` tells whether the input ended.
    End {
        finished: bool,
    },
}

/// Writes the workers' `pieces` round by round, and keeps the `positions` of the inputs up with them.
fn write_results(
    writers: &mut [Writer<'_>],
    pieces: &[Receiver<Vec<RenderedResults>>],
    scheduler: &EpochScheduler,
    events: &Sender<LocalEvent>,
    positions: &mut BTreeMap<(usize, u32), Progress>,
) -> Result<Pause, Error> {
    let receive = |worker: usize| {
        scheduler.set_writing(None);
        // A worker that hangs up has panicked, unless the job already has another outcome.
        let piece = pieces[worker].recv().map_err(|_| Error::Panicked)?;
        scheduler.set_writing(Some(piece[0].results.stage));
        Ok::<_, Error>(piece)
    };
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
            Some(Signal::Checkpoint(number)) => {
                let marked = mark_outputs(number, writers, positions)?;
                _ = events.send(LocalEvent::OutputsMarked(marked));
            }
            Some(Signal::Built(source)) => return Ok(Pause::Built { source }),
            Some(Signal::End { finished }) => return Ok(Pause::End { finished }),
            _ => {}
        }
    }
}

/// The writer's share of a checkpoint: how far the inputs have been read and the outputs written.
fn mark_outputs(
    number: u64,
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
    Ok(MarkedOutputs { number, part, files, flush_barriers })
}
