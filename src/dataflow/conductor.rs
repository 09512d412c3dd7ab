//! Starts a process's readers, and takes its part in checkpoints and in the end of the job.
//!
//! Process 0 leads. It sends a checkpoint as a signal through the dataflow, so every worker
//! saves, and every writer marks its outputs, after the same epoch. Each process syncs what it
//! wrote and sends its part to the leader, which publishes them together. Records flow meanwhile.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_channel::{Receiver, select};
use serde::{Deserialize, Serialize};

use super::dealer::Dealer;
use super::leader::Leader;
use crate::cluster::Cluster;
use crate::codec;
use crate::error::Error;
use crate::output::FlushBarrier;
use crate::query::QueryManager;
use crate::state::{KeyFile, Part, Storage};

/// How often it looks for a signal from the operating system, and at the clock.
const POLL: Duration = Duration::from_millis(100);
/// After a signal, a pipe that has given nothing for this long has run dry.
const DRY: Duration = Duration::from_millis(200);

/// From this process's own threads.
pub(super) enum Event {
    /// The last reader has stopped, and whether all were at the end of their input.
    Read(bool),
    /// A worker has written its keys for the checkpoint, in a file for each stage.
    Keys(io::Result<Vec<(KeyFile, File)>>),
    /// The writer has reached the checkpoint. The files are its outputs, and the tickets those of its servers.
    Written(Part, Vec<File>, Vec<FlushBarrier>),
}

/// Between processes.
#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    /// From the leader: the readers may begin.
    Go,
    /// To all: the readers are to stop.
    Halt,
    /// To the leader: a reader has stopped after this epoch, and whether at the end of its input.
    Read(u64, bool),
    Part(Box<Part>),
}

pub(super) struct Conductor {
    pub(super) cluster: Arc<Cluster>,
    pub(super) dealer: Arc<Dealer>,
    pub(super) storage: Option<Arc<Storage>>,
    pub(super) manager: Option<Arc<QueryManager>>,
    pub(super) workers: usize,
    /// Set by a signal, or by a peer that has had one.
    pub(super) halt: Arc<AtomicBool>,
    pub(super) events: Receiver<Event>,
}

impl Conductor {
    /// Runs until the process ends, or fails. `go` starts the readers.
    pub(super) fn run(self, go: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        self.conduct(go).inspect_err(|_| {
            // A disk that this checkpoint filled gets its space back.
            self.storage
                .iter()
                .filter(|_| self.cluster.process == 0)
                .for_each(|storage| storage.folder.discard_partial());
        })
    }

    fn conduct(&self, go: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        let Self { cluster, dealer, storage, .. } = self;
        let mut leader = (cluster.process == 0).then(|| Leader::new(self)).transpose()?;
        let (mut go, mut reading, mut told) = (Some(go), true, false);
        let (mut keys, mut written) = (Vec::new(), None);
        let poll = storage.as_ref().map_or(POLL, |storage| storage.every.clamp(POLL / 100, POLL));
        loop {
            leader.iter_mut().for_each(|leader| leader.decide(self));
            let mut read = None;
            select! {
                recv(self.events) -> event => match event.expect("the workers hold a sender") {
                    Event::Read(ended) => read = Some(ended),
                    Event::Keys(file) => keys.push(file),
                    Event::Written(part, outputs, flush_barriers) => written = Some((part, outputs, flush_barriers)),
                },
                recv(cluster.messages) -> bytes => {
                    let bytes = bytes.expect("the cluster holds a sender");
                    match (codec::decode(&mut &bytes[..]), &mut leader) {
                        (Ok(Message::Go), _) => go.take().map_or(Ok(()), |go| go())?,
                        (Ok(Message::Halt), _) => {
                            told = true;
                            self.halt.store(true, Relaxed);
                        }
                        (Ok(Message::Read(epoch, ended)), Some(leader)) => {
                            dealer.observe(epoch, true);
                            leader.readers.push(ended);
                        }
                        (Ok(Message::Part(part)), Some(leader)) => leader.take(*part, self)?,
                        _ => return Err(Error::Peer("a peer fell out of step".into())),
                    }
                }
                default(poll) => {}
            }
            if self.halt.load(Relaxed) {
                if !std::mem::replace(&mut told, true) {
                    self.tell_all(&Message::Halt);
                }
                read = read.or((reading && dealer.seal_if_quiet(DRY)).then_some(false));
            }
            if let Some(ended) = read.filter(|_| reading) {
                reading = false;
                cluster.send(0, &Message::Read(dealer.changed(), ended));
            }
            if let Some(storage) = storage
                && let Some((mut part, outputs, _)) = written.take_if(|(.., flush_barriers)| {
                    keys.len() == self.workers && flush_barriers.iter().all(FlushBarrier::is_settled)
                })
            {
                for saved in keys.drain(..) {
                    for (described, file) in saved.map_err(storage.folder.failed())? {
                        file.sync_all().map_err(storage.folder.failed())?;
                        part.key_files.push(described);
                    }
                }
                for (file, mark) in outputs.iter().zip(&part.outputs) {
                    file.sync_data().map_err(Error::io(&mark.place.name))?;
                }
                cluster.send(0, &Message::Part(Box::new(part)));
            }
        }
    }

    pub(super) fn tell_all(&self, message: &Message) {
        (0..self.cluster.processes()).for_each(|process| self.cluster.send(process, message));
    }
}
