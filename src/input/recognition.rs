//! Tells which of the inputs that a job is given it has read before.
//!
//! A file is known by the checksum of the text that was read from it, so it may have grown, or
//! have been renamed, moved or compressed.

use serde::{Deserialize, Serialize};

use super::opened::start;
use super::{Input, InputOptions, Source};
use crate::console::Console;
use crate::error::Error;
use crate::place::Place;

/// One of the inputs that a process was given.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Recognised {
    pub(crate) place: Place,
    /// Its index among the inputs that the job knows.
    pub(crate) known: Option<usize>,
    /// It was read to its end, and has not grown.
    pub(crate) exhausted: bool,
    /// It is a file or a pipe, or else only a signal ends it. A log is neither.
    pub(crate) text: bool,
    pub(crate) live: bool,
}

pub(crate) fn recognise(
    sources: &[Source],
    known: &[Input],
    options: &InputOptions,
    process: usize,
) -> Result<Vec<Recognised>, Error> {
    let mut free = Vec::from_iter(0..known.len());
    let one = |source: &Source| {
        source.check().map_err(Error::io(source))?;
        let place = match source {
            Source::File(path) if source.len().is_some() => Place::of_file(path, process),
            Source::Followed { name, .. } => Place::of_file(name, process),
            _ => Place::of_pipe(source.to_string(), process),
        };
        let is_same = |other: &Place| match place.is_pipe() {
            // A log may pass from one process to another.
            true => {
                other.is_pipe()
                    && other.name == place.name
                    && (other.process == process || matches!(source, Source::Log(_)))
            }
            false => other.is_file(&place),
        };
        let same = free.iter().copied().find(|&index| is_same(&known[index].place));
        let (index, exhausted) = match same.map(|index| (index, &known[index].position)) {
            // It may have been rotated since. Its follower finds out.
            Some(_) if !source.is_text() => (same, false),
            Some((index, Some(position))) => {
                let found = by_content(source, options, known, &[index])?.ok_or_else(|| {
                    Error::Refused(format!(
                        "{source}: it has been replaced, changed or truncated since this job read it up to line {}; \
                         restore it, or give new data a new name",
                        position.counted.line - 1
                    ))
                });
                found.map(|(index, exhausted)| (Some(index), exhausted))?
            }
            _ if place.is_pipe() => (same, false),
            _ => match source {
                Source::Followed { path, .. } if !path.exists() => (None, false),
                Source::Followed { path, .. } => (
                    by_content(&Source::File(path.clone()), options, known, &free)?.map(|found| found.0),
                    false,
                ),
                _ => by_content(source, options, known, &free)?
                    .map_or((same, false), |found| (Some(found.0), found.1)),
            },
        };
        free.retain(|&other| Some(other) != index);
        Ok(Recognised { place, known: index, exhausted, text: source.is_text(), live: source.is_live() })
    };
    sources.iter().map(one).collect()
}

/// The one of the `candidates` that was read furthest into this same text, and whether that was
/// all of it. It takes one pass over the text.
fn by_content(
    source: &Source,
    options: &InputOptions,
    known: &[Input],
    candidates: &[usize],
) -> Result<Option<(usize, bool)>, Error> {
    let mut read =
        Vec::from_iter(candidates.iter().filter_map(|&index| Some((index, known[index].position.as_ref()?))));
    read.sort_by_key(|(_, position)| position.counted.offset);
    if read.is_empty() {
        return Ok(None);
    }
    let search = || {
        let (mut text, mut found) = (start(source, options, &Console::silent())?.0, None);
        for (index, position) in read {
            if text.seek(position.counted)? {
                found = Some((index, position.ended && !text.has_more()?));
            }
        }
        Ok(found)
    };
    search().map_err(Error::io(source))
}
