//! A small file that an option names, which is read whole before the job starts.

use std::ops::ControlFlow;
use std::path::Path;

use super::{EpochInput, Frame, FrameSource, InputLocation, InputOptions, PlannedInput, Reader};
use crate::console::Console;
use crate::error::Error;
use crate::record::Batch;
use crate::{Clock, limits};

/// Where a side file's rows are.
#[derive(Clone, Copy)]
pub(crate) enum SideInput<'a> {
    File(&'a Path),
    Frames(&'a [Frame]),
}

enum SideRows {
    Reader(Box<Reader>),
    Batches(Vec<Batch>),
}

pub(super) struct SideFile {
    rows: SideRows,
    /// The clock of the file's own times.
    pub(super) clock: Clock,
}

impl SideFile {
    pub(super) fn open(path: &Path, options: InputOptions) -> Result<Self, Error> {
        let source = InputLocation::new(path);
        source.check().map_err(Error::io(&source))?;
        let mut reader = Reader::new(vec![PlannedInput::unread(source, 0)], options, Console::previewing());
        let columns = reader.resolve_columns(false)?.expect("a choice that is not optional is made or fails");
        Ok(Self { rows: SideRows::Reader(Box::new(reader)), clock: columns.clock })
    }

    pub(super) fn of(input: SideInput<'_>, options: InputOptions) -> Result<Self, Error> {
        let frames = match input {
            SideInput::File(path) => return Self::open(path, options),
            SideInput::Frames(frames) => frames,
        };
        let (mut source, ..) = FrameSource::infer(options, frames)?;
        let mut work = source.work(frames.to_vec())?;
        let mut batches = Vec::new();
        while let Some(piece) = work.next(limits::POINTS)? {
            batches.push(piece.into_batch());
        }
        Ok(Self { rows: SideRows::Batches(batches), clock: source.columns.clock })
    }

    /// Gives each batch to `take`, and fails at the first bad line or the first problem that `take` finds.
    pub(super) fn read(self, mut take: impl FnMut(&Batch) -> Result<(), String>) -> Result<(), String> {
        self.read_all(|batch| match batch.rejects.first() {
            Some(reject) => Err(format!("line {}: {}", reject.origin.line, reject.detail)),
            None => take(batch),
        })
    }

    /// Gives each batch to `take`, bad lines and all, and fails at the first problem that `take` finds.
    pub(super) fn read_all(self, mut take: impl FnMut(&Batch) -> Result<(), String>) -> Result<(), String> {
        let reader = match self.rows {
            SideRows::Reader(reader) => reader,
            SideRows::Batches(batches) => return batches.iter().try_for_each(take),
        };
        let mut outcome = Ok(());
        reader.run(&mut |work: EpochInput, _| {
            outcome = take(&work.into_batch());
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        outcome
    }
}
