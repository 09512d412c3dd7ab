//! What a coordinator hears from its own process's threads, and from other coordinators.

use std::fs::File;

use serde::{Deserialize, Serialize};

use crate::input::ResolvedColumns;
use crate::output::FlushBarrier;
use crate::state::{Part, SavedKeys};

/// From one of this process's threads.
pub(crate) enum LocalEvent {
    /// The last reader has stopped. `ended` tells whether all were at the end of their input.
    ReadersStopped { ended: bool },
    /// A source that the job started without has had a record, with these columns.
    ColumnsFound { source: usize, columns: Box<ResolvedColumns> },
    /// A worker has written its keys of one stage for the checkpoint.
    KeysSaved(SavedKeys),
    /// The writer has reached the checkpoint.
    OutputsMarked(MarkedOutputs),
    /// The supervisor is ending the job's threads.
    Shutdown,
}

/// The writer's share of a checkpoint.
pub(crate) struct MarkedOutputs {
    /// The checkpoint's number.
    pub(crate) number: u64,
    /// The process's part of the manifest, still without its key files.
    pub(crate) part: Part,
    /// A handle for each of the part's outputs, through which to sync it.
    pub(crate) files: Vec<File>,
    /// A barrier for each remote sink.
    pub(crate) flush_barriers: Vec<FlushBarrier>,
}

/// Between the coordinators of a job. Process 0 sends these to itself too.
#[derive(Serialize, Deserialize)]
pub(super) enum ControlMessage {
    /// From the leader: the readers may begin.
    StartReading,
    /// From any process to all: the readers are to stop.
    StopReading,
    /// To the leader: a process's readers have stopped, with no change after the epoch `last_change`.
    ReadersStopped { last_change: u64, ended: bool },
    /// To the leader: a process's part of the checkpoint is on disk.
    Part(Box<Part>),
    /// To the leader: a source that the job started without has had a record, with these columns.
    ProposeColumns { source: usize, columns: Box<ResolvedColumns> },
    /// From the leader: that source's readers may begin. Its stages are built at this `epoch`.
    StartSource { source: usize, columns: Box<ResolvedColumns>, epoch: u64 },
}
