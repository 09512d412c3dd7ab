//! A file that grows and is rotated. Each of its generations is read like a pipe, with a header of
//! its own, and is known again like a file, by the checksum of what was read.

mod rotated;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::Inbox;
use super::delivery::{Delivery, FeederEvent};
use crate::console::Console;
use crate::error::Error;
use crate::input::layout::reject_row;
use crate::input::open_input::{OpenInput, reject_torn_line};
use crate::input::tail::{POLL_INTERVAL, TRUNCATED};
use crate::input::text::{Cut, too_long};
use crate::input::{InputLocation, InputOptions, PlannedInput, Position, Progress, ResolvedColumns};
use crate::record::{Batch, BatchBuilder, Origin};
use crate::remote::{RemoteError, RetryPolicy};
use crate::{Clock, Reason, Reject};

/// How often a follower looks for room in a full inbox.
const FULL_INBOX_POLL_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub(super) struct Follower {
    /// The path that is followed.
    pub(super) name: PathBuf,
    /// The input's index among its source's inputs.
    pub(super) id: u32,
    pub(super) options: InputOptions,
    pub(super) console: Console,
    pub(super) inbox: Inbox,
}

/// One of the files that have had the followed name.
struct Generation {
    path: PathBuf,
    /// How far the file has been read, if at all.
    position: Option<Position>,
}

impl Follower {
    /// Waits for the file's first rows, and returns the columns that they would give the job.
    pub(super) fn propose(mut self, retry: &mut RetryPolicy) -> Result<ResolvedColumns, String> {
        self.console = Console::warnings_only();
        loop {
            if let Some(input) = self.open(self.newest(), retry)? {
                return Ok(input.layout.resolved_columns(&self.options, input.is_dated, false));
            }
        }
    }

    /// Makes deliveries of about `bytes` until the inbox closes.
    pub(super) fn run(
        mut self,
        columns: &ResolvedColumns,
        position: Option<Position>,
        bytes: usize,
        mut retry: RetryPolicy,
    ) -> Result<(), String> {
        self.options.adopt(columns);
        let mut generation = match position {
            Some(position) => self.resume(position, &retry),
            None => self.newest(),
        };
        while !self.inbox.is_closed() {
            let Some(mut input) = self.open(generation, &mut retry)? else {
                generation = self.newest();
                continue;
            };
            if (input.layout.clock() == Clock::Dates) != (columns.clock == Clock::Dates) {
                return Err(
                    "of this file and the job's first, one has dates for times and the other numbers".into(),
                );
            }
            self.options.earlier_order = input.position.layout.date_order().or(self.options.earlier_order);
            if let Err(error) = self.read_to_end(&mut input, bytes)
                && error.kind() != TRUNCATED
            {
                return Err(format!("line {}: {error}", input.text.line));
            }
            generation = self.after_rotation(input.position, &retry);
        }
        Ok(())
    }

    /// The file that has the followed name now, from its start.
    fn newest(&self) -> Generation {
        Generation { path: self.name.clone(), position: None }
    }

    /// What is to be read first, if an earlier run stopped at `position`.
    fn resume(&self, position: Position, retry: &RetryPolicy) -> Generation {
        if rotated::holds(&self.name, &position, &self.options) {
            Generation { path: self.name.clone(), position: Some(position) }
        } else {
            self.after_rotation(Position { ended: false, ..position }, retry)
        }
    }

    /// What is to be read once the text before `position` is no longer under the file's name.
    fn after_rotation(&self, position: Position, retry: &RetryPolicy) -> Generation {
        match rotated::find(&self.name, &position, &self.options) {
            Some((path, _)) if !position.ended => Generation { path, position: Some(position) },
            Some((_, Some(next))) => Generation { path: next, position: None },
            None if !position.ended => {
                let line = position.done.line - 1;
                retry.warn(format_args!(
                    "it has been truncated or replaced, and no copy is beside it; any lines that followed line {line} are lost"
                ));
                self.newest()
            }
            _ => self.newest(),
        }
    }

    /// Waits for a file and its first rows. Returns `None` if it was rotated before it had any.
    fn open(&self, generation: Generation, retry: &mut RetryPolicy) -> Result<Option<OpenInput>, String> {
        while !generation.path.exists() {
            retry.on_failure(RemoteError::Outage("there is no such file".into()))?;
            crate::supervisor::sleep(POLL_INTERVAL).map_err(|cause| cause.to_string())?;
        }
        retry.on_success();
        let source = InputLocation::Followed { path: generation.path, name: self.name.clone() };
        let Self { id, options, console, .. } = self;
        let opened = match generation.position {
            Some(position) => OpenInput::resume(&source, *id, &position, options, console).map(Some),
            None => OpenInput::infer(&[PlannedInput::unread(source, *id)], 0, options, true, console),
        };
        match opened {
            Ok(input) => Ok(input),
            Err(Error::Io { error, .. }) if error.kind() == TRUNCATED => Ok(None),
            Err(Error::Io { error, .. }) => Err(error.to_string()),
            Err(Error::Input { problem, .. }) => Err(problem),
            Err(error) => Err(error.to_string()),
        }
    }

    /// Delivers one generation's lines, until it has been rotated and has no more.
    fn read_to_end(&self, input: &mut OpenInput, bytes: usize) -> io::Result<()> {
        // A run that did not follow the file may have ended within a line.
        let mut is_torn = input.resume_torn_line();
        let OpenInput { text, layout, position, .. } = input;
        position.ended = false;
        while !position.ended {
            let start = text.cursor();
            let size = if is_torn { 1 } else { bytes };
            let batch = match text.cut(layout.syntax.delimiter(), size, true, None) {
                Ok(Cut::Chunk(chunk)) if is_torn => {
                    is_torn = false;
                    reject_torn_line(&chunk, self.id)
                }
                Ok(Cut::Chunk(chunk)) => layout.parse(&chunk.bytes, chunk.line),
                Ok(Cut::End | Cut::Idle) => {
                    position.ended = true;
                    Batch::default()
                }
                Err(_) if text.is_at_long_line() => self.reject_long_line(start.line, text.pass_line()?),
                Err(error) => return Err(error),
            };
            position.done = text.cursor();
            position.counted = position.done;
            let length = (position.done.offset - start.offset) as usize;
            let mut delivery = Delivery::from(FeederEvent::Batch(batch.into(), length));
            delivery.progress = Some(Progress::Text(position.clone()));
            while !self.inbox.has_room() {
                std::thread::sleep(FULL_INBOX_POLL_INTERVAL);
            }
            self.inbox.deliver(delivery);
        }
        Ok(())
    }

    fn reject_long_line(&self, line: u64, excerpt: String) -> Batch {
        let mut builder = BatchBuilder::default();
        let origin = Origin { source: self.id, line };
        reject_row(&mut builder, Reject::new(Reason::Malformed, too_long(), excerpt, origin));
        builder.batch
    }
}
