//! What a reader hands to the dataflow, one epoch at a time.

use std::fmt::Display;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::Progress;
use super::frame::Frame;
use super::layout::Layout;
use super::text::Chunk;
use crate::record::{Batch, Origin};

/// One epoch of input.
pub(crate) enum EpochInput {
    /// Text that a worker is to parse.
    Lines(Chunk, Arc<Layout>),
    /// Typed columns that a worker is to read, with the number of their first row.
    Rows(Frame, u64, Arc<Layout>),
    Parsed(Box<Batch>),
}

impl EpochInput {
    pub(crate) fn into_batch(self) -> Batch {
        match self {
            Self::Lines(chunk, layout) => layout.parse(&chunk.bytes, chunk.line),
            Self::Rows(frame, line, layout) => frame.parse(&layout, line),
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

/// Takes a reader's work.
pub(crate) trait EpochSink {
    /// Waits until the dataflow has room for another epoch.
    fn await_credit(&mut self);

    /// Takes work at once, or says that no more is wanted.
    fn submit(&mut self, work: EpochInput, progress: InputProgress) -> ControlFlow<()>;
}

/// A closure takes work as soon as it comes.
impl<F: FnMut(EpochInput, InputProgress) -> ControlFlow<()>> EpochSink for F {
    fn await_credit(&mut self) {}

    fn submit(&mut self, work: EpochInput, progress: InputProgress) -> ControlFlow<()> {
        self(work, progress)
    }
}

pub(crate) type WorkSink<'a> = &'a mut dyn EpochSink;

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

/// Waits for room, and sends work.
pub(super) fn send(sink: WorkSink<'_>, work: EpochInput, progress: InputProgress) -> Result<(), Stop> {
    sink.await_credit();
    submit(sink, work, progress)
}

/// Sends work for which the reader has awaited a credit.
pub(super) fn submit(sink: WorkSink<'_>, work: EpochInput, progress: InputProgress) -> Result<(), Stop> {
    sink.submit(work, progress).continue_value().ok_or(Stop::Cancelled)
}
