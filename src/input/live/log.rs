//! What the intake needs of a write-ahead log, which keeps the records that cannot be read again.
//!
//! An entry is one epoch, already parsed, so that a replay cannot parse it differently. Entries are
//! numbered from 0. To the job a log is an input like any other, whose bookmark is the number of
//! its next entry. `state::log` has the implementation.

use std::fmt;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Bookmark, IdempotencyCache, KeyDigest, Receipt};
use crate::Inputs;
use crate::console::Console;
use crate::error::Error;
use crate::input::planned::ResumeState;
use crate::input::work::Stop;
use crate::input::{ColumnNames, ResolvedColumns};
use crate::input::{InputProgress, Position, Progress};
use crate::record::{Batch, Signal};

/// One epoch of live input.
#[derive(Debug, Default)]
pub(crate) struct LogEntry {
    /// A whole batch, as a `BatchBuilder` makes it. The only signal that it can hold is a tick, and it may hold an instruction.
    pub(crate) batch: Batch,
    /// The receipts of the epoch's posts that had idempotency keys.
    pub(crate) receipts: Vec<(KeyDigest, Receipt)>,
    /// If the epoch came from a followed file: that input's index, and its position afterwards.
    pub(crate) followed: Option<(u32, Position)>,
}

/// Where a log is kept. It displays as the log's name among its source's inputs.
pub(crate) trait LogLocation: fmt::Debug + fmt::Display + Send + Sync {
    /// Whether this process appends to the log, and does not only replay it.
    fn is_writable(&self) -> bool;

    /// The log's folder, in which its inputs may keep files of their own.
    fn folder(&self) -> &Path;

    /// The log, of which the checkpoint covers the entries before `next`. Opening does no I/O.
    fn open(&self, next: u64) -> Box<dyn WriteAheadLog>;
}

/// Takes a replayed entry, the columns of its records and the number of the next entry, or ends the replay.
pub(crate) type EntryVisitor<'a> = &'a mut dyn FnMut(LogEntry, &ColumnNames, u64) -> ControlFlow<()>;

pub(crate) trait WriteAheadLog: Send {
    /// A random number that stays with the log for good. Asking creates the log if need be, and locks it.
    fn identity(&mut self) -> io::Result<u64>;

    /// Visits every entry after the checkpoint's, and moves all the logged receipts into `cache`. Entries that are
    /// appended afterwards have these `columns`.
    fn replay(
        &mut self,
        columns: &ColumnNames,
        cache: &mut IdempotencyCache,
        console: &Console,
        visit: EntryVisitor<'_>,
    ) -> Result<(), Error>;

    /// Makes an entry durable, and returns the number of the next. The log must have been replayed
    /// to its end. `cache` holds the receipts of earlier entries, which must outlast those entries.
    fn append(&mut self, entry: &LogEntry, cache: &IdempotencyCache) -> Result<u64, Error>;
}

/// The followed files, each by its index among its source's inputs, with its position.
pub(super) type FollowedFiles<'a> = [(u32, &'a mut Option<Position>)];

/// What ties a session at a broker to a log.
#[derive(Clone)]
pub(super) struct LogIdentity {
    /// The log's [`identity`](WriteAheadLog::identity).
    pub(super) number: u64,
    pub(super) folder: PathBuf,
}

/// A log as one of the job's inputs.
pub(super) struct LogInput {
    location: Arc<dyn LogLocation>,
    log: Box<dyn WriteAheadLog>,
    /// The log's index among its source's inputs.
    id: u32,
    /// How many inputs the job has.
    input_count: u32,
}

impl LogInput {
    pub(super) fn new(location: Arc<dyn LogLocation>, id: u32, past: &ResumeState) -> Self {
        let next = if let Some(Bookmark::Log(next)) = past.bookmark { next } else { 0 };
        Self { log: location.open(next), location, id, input_count: past.input_count }
    }

    pub(super) fn is_writable(&self) -> bool {
        self.location.is_writable()
    }

    pub(super) fn identity(&mut self) -> io::Result<LogIdentity> {
        Ok(LogIdentity { number: self.log.identity()?, folder: self.location.folder().to_owned() })
    }

    /// Makes an entry durable, and returns the log's progress after it.
    pub(super) fn append(
        &mut self,
        entry: &LogEntry,
        cache: &IdempotencyCache,
    ) -> Result<(u32, Progress), Stop> {
        let next = self.log.append(entry, cache).map_err(Stop::failed)?;
        Ok((self.id, Progress::Live(Bookmark::Log(next))))
    }

    /// Sends every entry after the checkpoint's, with the present `columns`. A file's lines are sent only if it is still among
    /// the `followed`, and its position is then moved past them. Otherwise they are left to be read again.
    pub(super) fn replay(
        &mut self,
        columns: &ResolvedColumns,
        wanted: &Inputs,
        cache: &mut IdempotencyCache,
        followed: &mut FollowedFiles<'_>,
        console: &Console,
        send: &mut dyn FnMut(Batch, InputProgress) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mut rows = 0;
        let mut sent = Ok(());
        let names = columns.column_names();
        let replayed = self.log.replay(&names, cache, console, &mut |entry, logged_names, next| {
            let mut batch = entry.batch;
            names.refit(&mut batch, logged_names, wanted, columns.clock);
            let mut progress = vec![(self.id, Progress::Live(Bookmark::Log(next)))];
            if let Some((file, after)) = entry.followed {
                match followed.iter_mut().find(|(id, _)| *id == file) {
                    Some((_, position)) => {
                        **position = Some(after.clone());
                        progress.push((file, Progress::Text(after)));
                    }
                    None => batch = Batch::default(),
                }
            }
            rows += batch.counters.rows;
            replace_unknown_sources(&mut batch, self.input_count, self.id);
            sent = send(batch, progress);
            if sent.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        sent?;
        replayed.map_err(Stop::failed)?;
        if rows > 0 {
            console.note(format_args!(
                "{}: {rows} rows that came after the checkpoint have been taken again",
                self.location
            ));
        }
        Ok(())
    }
}

/// Makes the log itself the origin of whatever came from an input that the checkpoint did not know.
fn replace_unknown_sources(batch: &mut Batch, input_count: u32, log_id: u32) {
    let replace = |source: &mut u32| {
        if *source >= input_count {
            *source = log_id;
        }
    };
    for head in &mut batch.readings.heads {
        replace(&mut head.origin.source);
    }
    for reject in &mut batch.rejects {
        replace(&mut reject.origin.source);
    }
    if let Some(Signal::Tick { source, .. }) = &mut batch.signal {
        replace(source);
    }
}
