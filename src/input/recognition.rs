//! Tells which of the inputs that a job is given it has read before.
//!
//! A file is known by the checksum of the text that was read from it, so it may have grown, or
//! have been renamed, moved or compressed.

use std::io::{self, ErrorKind};

use serde::{Deserialize, Serialize};

use super::content::Content;
use super::frame::ParquetRows;
use super::open_input::open_text;
use super::{InputLocation, InputOptions, Position, SavedInput};
use crate::console::Console;
use crate::error::Error;
use crate::place::Place;

/// One of the inputs that a process was given.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Recognised {
    pub(crate) place: Place,
    /// The input's index among those that the job knows.
    pub(crate) known: Option<usize>,
    /// Whether the input was read to its end, and has not grown.
    pub(crate) exhausted: bool,
    /// Whether the input is a file or a pipe.
    pub(crate) text: bool,
    /// Whether only a signal ends the input. A log is neither text nor live.
    pub(crate) live: bool,
}

/// Matches each of a process's `sources` with at most one of the `known` inputs, and no two with the same.
pub(crate) fn recognise(
    sources: &[InputLocation],
    known: &[SavedInput],
    options: &InputOptions,
    process: usize,
) -> Result<Vec<Recognised>, Error> {
    let mut matcher = Matcher { known, options, unmatched: Vec::from_iter(0..known.len()) };
    let mut recognised = Vec::new();
    for source in sources {
        source.check().map_err(Error::io(source))?;
        let place = match source {
            InputLocation::File(path) if source.len().is_some() => Place::of_file(path, process),
            InputLocation::Followed { path, .. } => Place::of_file(path, process),
            _ => Place::of_pipe(source.to_string(), process),
        };
        let found = matcher.find(source, &place)?;
        if let Some(found) = found {
            matcher.unmatched.retain(|&index| index != found.index);
        }
        recognised.push(Recognised {
            place,
            known: found.map(|found| found.index),
            exhausted: found.is_some_and(|found| found.exhausted),
            text: source.is_text(),
            live: source.is_live(),
        });
    }
    Ok(recognised)
}

/// A known input that a source has turned out to be.
#[derive(Clone, Copy)]
struct Match {
    index: usize,
    exhausted: bool,
}

impl Match {
    fn unfinished(index: usize) -> Self {
        Self { index, exhausted: false }
    }
}

struct Matcher<'a> {
    known: &'a [SavedInput],
    options: &'a InputOptions,
    /// The indices of the known inputs that no source has matched yet.
    unmatched: Vec<usize>,
}

impl Matcher<'_> {
    fn find(&self, source: &InputLocation, place: &Place) -> Result<Option<Match>, Error> {
        let by_place = self.by_place(source, place);
        if let Some(index) = by_place {
            // A followed file may have been rotated since. Its follower finds out.
            if !source.is_text() {
                return Ok(Some(Match::unfinished(index)));
            }
            if let Some(position) = &self.known[index].position {
                return match self.by_content(source, &[index])? {
                    Some(found) => Ok(Some(found)),
                    None => Err(Error::Refused(format!(
                        "{source}: it has been replaced, changed or truncated since this job read it up to line {}; \
                         restore it, or give new data a new name",
                        position.counted.line - 1
                    ))),
                };
            }
        }
        match source {
            _ if place.is_pipe() => Ok(by_place.map(Match::unfinished)),
            InputLocation::Followed { path, .. } => {
                match self.by_content(&InputLocation::File(path.clone()), &self.unmatched) {
                    Err(Error::Io { error, .. }) if error.kind() == ErrorKind::NotFound => Ok(None),
                    found => Ok(found?.map(|found| Match::unfinished(found.index))),
                }
            }
            _ => Ok(self.by_content(source, &self.unmatched)?.or(by_place.map(Match::unfinished))),
        }
    }

    /// The unmatched input that was at the same place.
    fn by_place(&self, source: &InputLocation, place: &Place) -> Option<usize> {
        self.unmatched.iter().copied().find(|&index| {
            let other = &self.known[index].place;
            if !place.is_pipe() {
                return other.is_file(place);
            }
            // A log may pass from one process to another.
            let is_this_process = other.process == place.process || matches!(source, InputLocation::Log(_));
            other.is_pipe() && other.name == place.name && is_this_process
        })
    }

    /// The one of the `candidates` that was read furthest into the source's text. Takes one pass over the text.
    fn by_content(&self, source: &InputLocation, candidates: &[usize]) -> Result<Option<Match>, Error> {
        let mut positions = Vec::new();
        for &index in candidates {
            if let Some(position) = &self.known[index].position {
                positions.push((index, position));
            }
        }
        positions.sort_by_key(|(_, position)| position.counted.offset);
        let (typed, textual): (Vec<_>, Vec<_>) =
            positions.into_iter().partition(|(_, position)| position.layout.is_typed);
        let console = Console::warnings_only();
        let search = || {
            let mut found = None;
            if !typed.is_empty()
                && let Some(path) = source.parquet_path()?
            {
                found = furthest_match(ParquetRows::open(path, &console)?, &typed)?;
            }
            if found.is_none() && !textual.is_empty() {
                found = furthest_match(open_text(source, self.options, &console)?.0, &textual)?;
            }
            Ok(found)
        };
        search().map_err(Error::io(source))
    }
}

/// The last of the ascending `positions`, each after its input's index, that the `content` agrees with.
fn furthest_match(mut content: impl Content, positions: &[(usize, &Position)]) -> io::Result<Option<Match>> {
    let mut found = None;
    for &(index, position) in positions {
        if content.seek(position.counted)? {
            found = Some(Match { index, exhausted: position.ended && !content.has_more()? });
        }
    }
    Ok(found)
}
