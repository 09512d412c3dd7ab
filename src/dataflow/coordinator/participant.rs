//! The coordinator thread of one process: it starts and stops the readers, and completes the process's
//! part of each checkpoint.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_channel::{Receiver, select};

use super::driver::LeaderDriver;
use super::protocol::{ControlMessage, LocalEvent, MarkedOutputs};
use crate::cluster::Cluster;
use crate::codec;
use crate::dataflow::hosts::StageHost;
use crate::dataflow::readers::Readers;
use crate::dataflow::scheduler::EpochScheduler;
use crate::error::Error;
use crate::input::Reader;
use crate::output::FlushBarrier;
use crate::query::QueryManager;
use crate::state::{Part, SavedKeys, Storage};

/// The longest time between two looks at the halt flag, the clock and the flush barriers.
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(100);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// After a request to stop, a pipe that has given nothing for this long has run dry.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);
/// The process that has the leader.
const LEADER: usize = 0;

pub(crate) struct Participant {
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) scheduler: Arc<EpochScheduler>,
    pub(crate) storage: Option<Arc<Storage>>,
    pub(crate) manager: Option<Arc<QueryManager>>,
    pub(crate) host: Arc<dyn StageHost>,
    pub(crate) readers: Arc<Readers>,
    /// The number of workers in this process.
    pub(crate) workers: usize,
    /// Set when the job is asked to stop, here or at a peer.
    pub(crate) halt: Arc<AtomicBool>,
    pub(crate) event_queue: Receiver<LocalEvent>,
}

/// What a participant remembers between events.
#[derive(Default)]
struct State {
    leader: Option<LeaderDriver>,
    /// The readers, until the leader lets them begin.
    waiting_readers: Option<Vec<Reader>>,
    /// All processes have been told to stop reading.
    is_halt_announced: bool,
    /// The leader has been told that this process's readers have stopped.
    is_stop_reported: bool,
    /// The workers' shares of the checkpoint under way.
    saved_keys: Vec<SavedKeys>,
    /// The writer's share of the checkpoint under way.
    marked_outputs: Option<MarkedOutputs>,
}

impl Participant {
    /// Runs until the supervisor shuts down, or a checkpoint or a peer fails.
    pub(crate) fn run(self, readers: Vec<Reader>) -> Result<(), Error> {
        let outcome = self.coordinate(readers);
        if outcome.is_err()
            && self.cluster.process == LEADER
            && let Some(storage) = &self.storage
        {
            // A disk that this checkpoint filled gets its space back.
            storage.folder.discard_partial();
        }
        outcome
    }

    fn coordinate(&self, readers: Vec<Reader>) -> Result<(), Error> {
        let mut state = State { waiting_readers: Some(readers), ..State::default() };
        if self.cluster.process == LEADER {
            state.leader = Some(LeaderDriver::new(
                Arc::clone(&self.cluster),
                Arc::clone(&self.scheduler),
                self.storage.clone(),
                self.manager.clone(),
                Arc::clone(&self.host),
            )?);
        }
        let poll_interval = match &self.storage {
            Some(storage) => storage.every.clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL),
            None => MAX_POLL_INTERVAL,
        };
        loop {
            if let Some(leader) = &mut state.leader {
                leader.poll()?;
            }
            select! {
                recv(self.event_queue) -> event => match event.expect("the readers hold a sender") {
                    LocalEvent::ReadersStopped { ended } => self.report_stop(&mut state, ended),
                    LocalEvent::ColumnsFound { source, columns } => {
                        self.cluster.send(LEADER, &ControlMessage::ProposeColumns { source, columns });
                    }
                    LocalEvent::KeysSaved(keys) => state.saved_keys.push(keys),
                    LocalEvent::OutputsMarked(outputs) => state.marked_outputs = Some(outputs),
                    LocalEvent::Shutdown => return Ok(()),
                },
                recv(self.cluster.messages) -> bytes => {
                    self.receive(&mut state, &bytes.expect("the cluster holds a sender"))?;
                }
                default(poll_interval) => {}
            }
            if self.halt.load(Relaxed) {
                self.stop_reading(&mut state);
            }
            self.send_part_if_complete(&mut state)?;
        }
    }

    fn receive(&self, state: &mut State, mut bytes: &[u8]) -> Result<(), Error> {
        match (codec::decode(&mut bytes), &mut state.leader) {
            (Ok(ControlMessage::StartReading), _) => self.start_reading(state),
            (Ok(ControlMessage::StopReading), _) => {
                state.is_halt_announced = true;
                self.halt.store(true, Relaxed);
                Ok(())
            }
            (Ok(ControlMessage::ReadersStopped { last_change, ended }), Some(leader)) => {
                leader.readers_stopped(last_change, ended)
            }
            (Ok(ControlMessage::Part(part)), Some(leader)) => leader.add_part(*part),
            (Ok(ControlMessage::ProposeColumns { source, columns }), Some(leader)) => {
                leader.propose(source, *columns)
            }
            (Ok(ControlMessage::StartSource { source, columns, epoch }), _) => {
                // The source's records must come after that epoch, which may not have arrived yet.
                self.scheduler.observe(epoch, false);
                self.readers.release(source, *columns)
            }
            _ => Err(Error::Peer("a peer fell out of step".into())),
        }
    }

    fn start_reading(&self, state: &mut State) -> Result<(), Error> {
        let Some(readers) = state.waiting_readers.take() else { return Ok(()) };
        self.readers.start(readers)
    }

    /// Passes a request to stop on to all processes. A reader that is blocked on a pipe cannot answer it,
    /// so the readers also count as stopped once they have been idle for a while.
    fn stop_reading(&self, state: &mut State) {
        if !state.is_halt_announced {
            state.is_halt_announced = true;
            self.cluster.broadcast(&ControlMessage::StopReading);
        }
        if !state.is_stop_reported && self.scheduler.seal_if_idle(DRAIN_TIMEOUT) {
            self.report_stop(state, false);
        }
    }

    fn report_stop(&self, state: &mut State, ended: bool) {
        if !state.is_stop_reported {
            state.is_stop_reported = true;
            let last_change = self.scheduler.last_change();
            self.cluster.send(LEADER, &ControlMessage::ReadersStopped { last_change, ended });
        }
    }

    /// The part is complete once all workers have saved their keys, the writer has marked its outputs, and
    /// the remote sinks have delivered the rows before the mark.
    fn send_part_if_complete(&self, state: &mut State) -> Result<(), Error> {
        let Some(storage) = &self.storage else { return Ok(()) };
        if state.saved_keys.len() < self.workers * storage.base.operators.len() {
            return Ok(());
        }
        let is_delivered =
            |outputs: &mut MarkedOutputs| outputs.flush_barriers.iter().all(FlushBarrier::is_settled);
        if let Some(outputs) = state.marked_outputs.take_if(is_delivered) {
            let part = sync_part(storage, std::mem::take(&mut state.saved_keys), outputs)?;
            self.cluster.send(LEADER, &ControlMessage::Part(Box::new(part)));
        }
        Ok(())
    }
}

/// Makes the key files and the outputs durable, and returns the part that describes them.
fn sync_part(storage: &Storage, saved_keys: Vec<SavedKeys>, outputs: MarkedOutputs) -> Result<Part, Error> {
    let MarkedOutputs { number, mut part, files, .. } = outputs;
    let mut key_files = Vec::new();
    for saved in saved_keys {
        let (key_file, file) = saved.map_err(storage.folder.failed())?;
        key_files.push(file);
        part.key_files.push(key_file);
    }
    storage.secure(number, &key_files)?;
    for (file, mark) in files.iter().zip(&part.outputs) {
        file.sync_data().map_err(Error::io(&mark.place.name))?;
    }
    Ok(part)
}
