//! What a reader hands to the dataflow, one epoch at a time.

use std::fmt::Display;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::Progress;
use super::layout::Layout;
use super::text::Chunk;
use crate::record::{Batch, Origin};

/// One epoch of input.
pub(crate) enum EpochInput {
    /// Text that a worker is to parse.
    Lines(Chunk, Arc<Layout>),
    Parsed(Box<Batch>),
}

impl EpochInput {
    pub(crate) fn into_batch(self) -> Batch {
        match self {
            Self::Lines(chunk, layout) => layout.parse(&chunk.bytes, chunk.line),
            Self::Parsed(batch) => *batch,
        }
    }
}

impl From<Batch> for EpochInput {
    fn from(batch: Batch) -> Self {
        Self::Parsed(Box::new(batch))
    }
}

/// Where inputs stand once a piece of work is done, each after its index among its source's inputs.
pub(crate) type InputProgress = Vec<(u32, Progress)>;

/// Takes work, or says that no more is wanted.
pub(crate) type WorkSink<'a> = &'a mut dyn FnMut(EpochInput, InputProgress) -> ControlFlow<()>;

/// A guard that a reader drops once it has sent the job's history: its files and its logs.
pub(crate) type HistoryGuard = Arc<dyn Send + Sync>;

/// Why reading ended early.
pub(super) enum Stop {
    /// The job was halted, or the sink wants no more.
    Cancelled,
    Failed(String, Origin),
}

impl Stop {
    /// A failure that belongs to no particular line.
    pub(super) fn failed(problem: impl Display) -> Self {
        Self::Failed(problem.to_string(), Origin::default())
    }
}

pub(super) fn send(sink: WorkSink<'_>, work: EpochInput, progress: InputProgress) -> Result<(), Stop> {
    sink(work, progress).continue_value().ok_or(Stop::Cancelled)
}
