//! A file that grows and is rotated.
//!
//! A *generation* is the text that has the followed name from one rotation to the next. The *active* file has that name
//! now. A generation may be renamed, copied or compressed, so it is known by its text, and every position carries a
//! [`lineage`] with the fingerprints of two generations.
//!
//! At a start, and whenever a file ends or is truncated, the [`locator`] makes a [`listing`] of the folder. That is
//! put in order by its [`names`] and [`contents`] into [`generations`], in which a [`search`] finds the file to read and any
//! [`loss`] before it. A [`reading`] then delivers that file's lines, which its [`tail`] waits for.

mod contents;
mod generations;
mod lag;
mod lineage;
mod listing;
mod locator;
mod loss;
mod names;
mod reading;
mod search;
mod tail;

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::Inbox;
use crate::Clock;
use crate::console::Console;
use crate::error::Error;
use crate::input::{InputOptions, Position, ResolvedColumns};
use crate::remote::RetryPolicy;
use contents::{Contents, is_unreadable};
pub(crate) use lineage::{Beginning, Lineage};
use lineage::{SECOND, nanos};
use listing::ListedFile;
use locator::Locator;
use loss::Loss;
use reading::Reading;
use tail::TRUNCATED;

/// A rotation that cannot be read may be half written, until it has not changed for this many nanoseconds.
const DAMAGE_DELAY: i64 = 5 * SECOND;
const DAMAGE_POLL_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Follower {
    /// The path that is followed.
    pub(super) name: PathBuf,
    pub(super) beginning: Beginning,
    /// The input's index among its source's inputs.
    pub(super) id: u32,
    pub(super) options: InputOptions,
    pub(super) console: Console,
    pub(super) inbox: Inbox,
}

impl Follower {
    /// Waits for the file's first rows, and returns the columns that they would give the job.
    pub(super) fn propose(mut self, retry: RetryPolicy) -> Result<ResolvedColumns, String> {
        self.console = Console::warnings_only();
        let mut locator = self.locator(None, retry)?;
        locator.is_quiet = true;
        loop {
            let (listing, finding) = locator.await_next()?;
            let file = finding.next.clone().expect("the locator waits for a file");
            let contents = Contents { listing: &listing, options: &self.options };
            // The follower proper starts later, and would have to prove again that nothing came before this file.
            if locator.last_loss.is_none()
                && locator.cursor.skipped.is_empty()
                && let Ok(current @ Some(_)) = contents.fingerprint(&file)
            {
                self.beginning.set(Lineage { current, ..locator.cursor.lineage });
            }
            match Reading::open(&self, listing, finding, None) {
                Ok(Some(Reading { input, .. })) => {
                    return Ok(input.layout.resolved_columns(&self.options, input.is_dated, false));
                }
                Ok(None) => locator.cursor.skipped.push((file.id, file.len)),
                Err(error) => recover_from_opening(error, &file, 0, &mut locator)?,
            }
        }
    }

    /// Makes deliveries of about `bytes` until the inbox closes.
    pub(super) fn run(
        mut self,
        columns: &ResolvedColumns,
        mut position: Option<Position>,
        bytes: usize,
        retry: RetryPolicy,
    ) -> Result<(), String> {
        self.options.adopt(columns);
        let mut locator = self.locator(position.as_ref(), retry)?;
        while !self.inbox.is_closed() {
            let (listing, finding) = locator.await_next()?;
            let file = finding.next.clone().expect("the locator waits for a file");
            let lines = match &position {
                Some(position) if finding.continues => position.done.line - 1,
                _ => 0,
            };
            let mut reading = match Reading::open(&self, listing, finding, position.as_ref()) {
                Ok(Some(reading)) => reading,
                Ok(None) => {
                    locator.cursor.skipped.push((file.id, file.len));
                    continue;
                }
                Err(error) => {
                    recover_from_opening(error, &file, lines, &mut locator)?;
                    continue;
                }
            };
            let input = &reading.input;
            if (input.layout.clock() == Clock::Dates) != (columns.clock == Clock::Dates) {
                return Err(
                    "of this file and the job's first, one has dates for times and the other numbers".into(),
                );
            }
            self.options.earlier_order = input.position.layout.date_order().or(self.options.earlier_order);
            if let Err(error) = reading.run(&self, &mut locator, bytes, &mut position) {
                recover(error, &file, reading.input.position.done.line - 1, &mut locator)?;
            }
        }
        Ok(())
    }

    fn locator(&self, position: Option<&Position>, retry: RetryPolicy) -> Result<Locator, String> {
        let lineage = match (position, self.beginning.get()) {
            (Some(position), _) => Lineage::at(position, &self.name, &self.options),
            (None, Some(lineage)) => Ok(lineage),
            (None, None) => Lineage::survey(&self.name, &self.options),
        };
        let lineage = lineage.map_err(|error| error.to_string())?;
        Ok(Locator::new(self.name.clone(), self.options.clone(), lineage, retry))
    }
}

fn recover_from_opening(
    error: Error,
    file: &ListedFile,
    lines: u64,
    locator: &mut Locator,
) -> Result<(), String> {
    match error {
        Error::Io { error, .. } => recover(error, file, lines, locator),
        // The file no longer has the text that the search found in it.
        Error::Refused(_) => Ok(()),
        Error::Input { problem, .. } if file.is_active => Err(problem),
        // A rotation will never be put right, and would stop every restart.
        Error::Input { problem, .. } => {
            give_up(file, lines, problem, locator);
            Ok(())
        }
        error => Err(error.to_string()),
    }
}

/// Prepares for another search after an `error` in a `file` of which so many `lines` were read, or fails the input.
fn recover(error: io::Error, file: &ListedFile, lines: u64, locator: &mut Locator) -> Result<(), String> {
    if [TRUNCATED, ErrorKind::NotFound].contains(&error.kind()) {
        return Ok(());
    }
    if file.is_active || !is_unreadable(&error, file) {
        return locator.back_off(&error);
    }
    // This also ends the follower if the error was that of a shutdown.
    crate::supervisor::sleep(Duration::ZERO).map_err(|cause| cause.to_string())?;
    if (0..DAMAGE_DELAY).contains(&(nanos(SystemTime::now()) - file.modified)) {
        return crate::supervisor::sleep(DAMAGE_POLL_INTERVAL).map_err(|cause| cause.to_string());
    }
    give_up(file, lines, error.to_string(), locator);
    Ok(())
}

fn give_up(file: &ListedFile, lines: u64, cause: String, locator: &mut Locator) {
    locator.warn(Loss::Unreadable { path: file.path.clone(), lines, cause });
    locator.cursor.skipped.push((file.id, file.len));
}
