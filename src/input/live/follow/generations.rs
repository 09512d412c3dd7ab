//! A listing's files as a sequence of generations, oldest first, in which each text counts once.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::SystemTime;

use super::contents::Contents;
use super::lineage::{Digest, Fingerprint, Lineage, nanos};
use super::listing::{ListedFile, Listing, merge};
use super::names::Scheme;
use crate::input::{InputOptions, Position};

pub(super) struct Generations<'a> {
    /// The rotations, and last the active file. A compressed file is left out while its original is still there.
    pub(super) files: Vec<&'a ListedFile>,
    /// The rotations whose text the active file still has, as it does between a copy and the truncation.
    pub(super) early_copies: Vec<&'a ListedFile>,
}

impl<'a> Generations<'a> {
    /// The counters of the `reversed` scheme are known to run the other way than they seem to.
    pub(super) fn of(contents: Contents<'a>, reversed: Option<Scheme>) -> io::Result<Self> {
        let active = contents.listing.active();
        let mut all_series = Vec::new();
        let mut early_copies = Vec::new();
        for series in contents.listing.series(reversed) {
            let series = without_compressed_twins(contents, &series)?;
            if let Some(active) = active {
                for &file in series.iter().rev() {
                    if file.modified < active.id.created || !contents.is_copy(file, active, false)? {
                        break;
                    }
                    early_copies.push(file);
                }
            }
            all_series.push(series);
        }
        let mut files = merge(all_series);
        files.extend(active);
        Ok(Self { files, early_copies })
    }

    /// The fingerprint of the newest rotation with rows among the first `count` files.
    fn newest_rotation(&self, count: usize, contents: Contents<'_>) -> io::Result<Option<Fingerprint>> {
        let mut rotations = self.files[..count].to_vec();
        rotations.retain(|file| !file.is_active && !self.early_copies.contains(file));
        // A name like `a.1.csv` may belong to an unrelated file, so the other kind comes first.
        rotations.sort_by_key(|file| file.scheme().map(|scheme| (!scheme.is_infix, !scheme.is_unlikely())));
        for file in rotations.into_iter().rev() {
            if let Some(fingerprint) = contents.fingerprint(file)? {
                return Ok(Some(fingerprint));
            }
        }
        Ok(None)
    }
}

/// Leaves out each compressed file that is being made, or has just been made, from a plain one beside it.
fn without_compressed_twins<'a>(
    contents: Contents<'_>,
    series: &[&'a ListedFile],
) -> io::Result<Vec<&'a ListedFile>> {
    let stamp = |file: &'a ListedFile| file.rotation.as_ref().map(|name| &name.stamp);
    let mut kept = Vec::new();
    for (index, &file) in series.iter().enumerate() {
        let mut is_twin = false;
        for &other in &series[index.saturating_sub(1)..series.len().min(index + 2)] {
            let has_same_stamp = stamp(file) == stamp(other);
            if file.is_compressed()
                && !other.is_compressed()
                && (has_same_stamp || file.modified >= other.modified)
            {
                is_twin |= contents.is_copy(file, other, has_same_stamp)?
                    && (has_same_stamp || contents.is_copy(other, file, false)?);
            }
        }
        if !is_twin {
            kept.push(file);
        }
    }
    Ok(kept)
}

impl Lineage {
    /// The place of a job that begins to follow `name` now: at the start of that file, after all its rotations.
    pub(crate) fn survey(name: &Path, options: &InputOptions) -> io::Result<Self> {
        let began = nanos(SystemTime::now());
        with_steady_listing(name, options, |contents| {
            let generations = Generations::of(contents, None)?;
            let active = contents.listing.active();
            Ok(Self {
                began,
                previous: generations.newest_rotation(generations.files.len(), contents)?,
                current: active.map(|active| contents.fingerprint(active)).transpose()?.flatten(),
                successor: active.map(|active| active.id),
            })
        })
    }

    /// The place of a job that has read `name` up to `position`, perhaps in a run that kept no lineage.
    pub(super) fn at(position: &Position, name: &Path, options: &InputOptions) -> io::Result<Self> {
        if let Some(&lineage) = position.lineage.as_deref() {
            // A run that did not follow the file may have read further.
            let current = lineage.current.map(|current| current.read_to(position.done));
            return Ok(Self { current, ..lineage });
        }
        let text = Digest::from(position.done);
        let read = Fingerprint { opening: text, text, lines: None, file: Default::default(), modified: 0 };
        with_steady_listing(name, options, |contents| {
            let generations = Generations::of(contents, None)?;
            let mut current = read;
            let mut older = generations.files.len();
            for (index, file) in generations.files.iter().enumerate().rev() {
                if contents.compare(file, &read)?.holds_text() {
                    current = contents.fingerprint(file)?.unwrap_or(read);
                    older = index;
                    break;
                }
            }
            Ok(Self {
                began: nanos(SystemTime::now()),
                previous: generations.newest_rotation(older, contents)?,
                current: Some(current.read_to(position.done)),
                successor: None,
            })
        })
    }
}

/// Repeats `look` until the folder has not changed under it.
fn with_steady_listing<T>(
    name: &Path,
    options: &InputOptions,
    look: impl Fn(Contents<'_>) -> io::Result<T>,
) -> io::Result<T> {
    loop {
        let listing = Listing::read(name)?;
        match look(Contents { listing: &listing, options }) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Ok(_) if !Listing::read(name)?.has_same_files(&listing) => {}
            outcome => return outcome,
        }
    }
}
