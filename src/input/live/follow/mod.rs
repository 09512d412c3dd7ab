//! A file that grows and is rotated. Each of its generations is read like a pipe, with a header of
//! its own, and is known again like a file, by the checksum of what was read.

mod rotated;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::Inbox;
use super::delivery::{Delivery, Report};
use crate::console::Console;
use crate::error::Error;
use crate::input::opened::Opened;
use crate::input::reader::torn_line;
use crate::input::tail::{POLL, TRUNCATED};
use crate::input::text::{Cut, too_long};
use crate::input::{InputOptions, Past, Planned, Position, Progress, ResolvedColumns, Source};
use crate::record::{Batch, BatchBuilder, Origin};
use crate::remote::{Fault, RetryPolicy};
use crate::{Clock, Reason, Reject};

#[derive(Clone)]
pub(super) struct Follower {
    pub(super) name: PathBuf,
    /// Its index in the job.
    pub(super) id: u32,
    pub(super) options: InputOptions,
    pub(super) console: Console,
    pub(super) inbox: Inbox,
}

/// A generation of the file, and how far it has been read.
type Generation = (PathBuf, Option<Position>);

impl Follower {
    /// Waits for its first rows, and returns the columns that they would give the job.
    pub(super) fn propose(mut self, retry: &mut RetryPolicy) -> Result<ResolvedColumns, String> {
        self.console = Console::silent();
        loop {
            if let Some(Opened { layout, dated, .. }) = self.open((self.name.clone(), None), retry)? {
                return Ok(layout.choice(&self.options, dated, false));
            }
        }
    }

    /// Gives deliveries of about `bytes` until the inbox closes.
    pub(super) fn run(
        mut self,
        choice: &ResolvedColumns,
        position: Option<Position>,
        bytes: usize,
        mut retry: RetryPolicy,
    ) -> Result<(), String> {
        self.options.adopt(choice);
        let mut generation =
            position.map_or((self.name.clone(), None), |position| self.resume(position, &retry));
        while !self.inbox.is_closed() {
            let Some(mut opened) = self.open(generation, &mut retry)? else {
                generation = (self.name.clone(), None);
                continue;
            };
            if (opened.layout.clock() == Clock::Dates) != (choice.clock == Clock::Dates) {
                return Err(
                    "of this file and the job's first, one has dates for times and the other numbers".into(),
                );
            }
            self.options.earlier_order = opened.position.settled.date_order().or(self.options.earlier_order);
            generation = match self.drain(&mut opened, bytes) {
                Ok(()) => self.after(opened.position, &retry),
                Err(error) if error.kind() == TRUNCATED => self.after(opened.position, &retry),
                Err(error) => return Err(format!("line {}: {error}", opened.text.line)),
            };
        }
        Ok(())
    }

    fn resume(&self, position: Position, retry: &RetryPolicy) -> Generation {
        match rotated::holds(&self.name, &position, &self.options) {
            true => (self.name.clone(), Some(position)),
            false => self.after(Position { ended: false, ..position }, retry),
        }
    }

    /// What is to be read once the text before `position` is no longer under the file's name.
    fn after(&self, position: Position, retry: &RetryPolicy) -> Generation {
        match rotated::find(&self.name, &position, &self.options) {
            Some((own, _)) if !position.ended => (own, Some(position)),
            Some((_, Some(next))) => (next, None),
            None if !position.ended => {
                let line = position.done.line - 1;
                retry.warn(format_args!(
                    "it has been truncated or replaced, and no copy is beside it; any lines that followed line {line} are lost"
                ));
                (self.name.clone(), None)
            }
            _ => (self.name.clone(), None),
        }
    }

    /// Waits for the file and its first rows. It is `None` if it was rotated before it had any.
    fn open(&self, (path, position): Generation, retry: &mut RetryPolicy) -> Result<Option<Opened>, String> {
        while !path.exists() {
            retry.fails(Fault::Outage("there is no such file".into()))?;
            std::thread::sleep(POLL);
        }
        retry.works();
        let (source, Self { id, options, console, .. }) =
            (Source::Followed { path, name: self.name.clone() }, self);
        let opened = match position {
            Some(position) => Opened::resume(&source, *id, &position, options, console).map(Some),
            None => {
                let planned = Planned { source, id: *id, position: None, past: Past::default() };
                Opened::new(&[planned], 0, options, true, console)
            }
        };
        match opened {
            Err(Error::Io { error, .. }) if error.kind() == TRUNCATED => Ok(None),
            Err(Error::Io { error, .. }) => Err(error.to_string()),
            Err(Error::Input { problem, .. }) => Err(problem),
            opened => opened.map_err(|error| error.to_string()),
        }
    }

    /// Reads one generation to its end.
    fn drain(&self, Opened { text, layout, position, .. }: &mut Opened, bytes: usize) -> io::Result<()> {
        // A run that did not follow the file may have ended within a line.
        let mut torn = text.is_mid_line();
        (text.line, position.ended) = (text.line - u64::from(torn), false);
        while !position.ended {
            let (line, before) = (text.line, text.cursor().offset);
            let batch = match text.cut(layout.syntax.delimiter(), if torn { 1 } else { bytes }, true, None) {
                Ok(Cut::Chunk(chunk)) if std::mem::take(&mut torn) => torn_line(&chunk, self.id),
                Ok(Cut::Chunk(chunk)) => layout.parse(&chunk.bytes, chunk.line),
                Ok(Cut::End | Cut::Idle) => {
                    position.ended = true;
                    Batch::default()
                }
                Err(_) if text.is_at_long_line() => self.long_line(line, text.pass_line()?),
                Err(error) => return Err(error),
            };
            (position.done, position.counted) = (text.cursor(), text.cursor());
            let mut delivery =
                Delivery::from(Report::Batch(batch.into(), (position.done.offset - before) as usize));
            delivery.progress = Some(Progress::Text(position.clone()));
            while !self.inbox.has_room() {
                std::thread::sleep(Duration::from_millis(5));
            }
            self.inbox.deliver(delivery);
        }
        Ok(())
    }

    fn long_line(&self, line: u64, start: String) -> Batch {
        let mut builder = BatchBuilder::default();
        (builder.batch.counters.rows, builder.batch.counters.readings) = (1, 1);
        builder
            .reject(Reject::new(Reason::Malformed, too_long(), start, Origin { source: self.id, line }), 1);
        builder.batch
    }
}
