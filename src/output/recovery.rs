//! Finds a job's output files again, and takes out of them what no checkpoint covers.
//!
//! Each file is first inspected, which changes nothing, and only claimed once all have been found in order.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use super::file::{TAIL_BYTES, tail_checksum};
use super::parquet::has_footer_at;
use super::{Format, OutputFile, OutputMark};
use crate::console::Console;
use crate::durable::{open_locked, sync_parent};
use crate::error::Error;
use crate::place::Place;

/// What a checkpoint and its folder say about the outputs.
pub(crate) struct Recovery<'a> {
    pub(crate) marks: &'a [OutputMark],
    /// The checkpoint's number, and its folder, where it is noted that a marked file was moved away.
    pub(crate) checkpoint: Option<(u64, &'a Path)>,
    /// Whether rows may have been written after the checkpoint.
    pub(crate) interrupted: bool,
    /// Whether the checkpoint was taken at the end of the input.
    pub(crate) finished: bool,
    pub(crate) process: usize,
}

/// An output file that has been inspected, and what is to be done with it.
pub(crate) struct InspectedOutput {
    path: PathBuf,
    /// The mark of the file if it begins afresh.
    fresh: OutputMark,
    /// The index of the saved mark that the file takes the place of.
    saved: Option<usize>,
    treatment: Treatment,
}

enum Treatment {
    /// The file begins afresh. If the user has moved its predecessor away, this file in the checkpoint notes it.
    Begin { moved_marker: Option<PathBuf> },
    /// The file is cut back to this mark, and goes on from there.
    Continue(OutputMark),
    /// The file has other columns. It is completed at this mark and renamed, and a new one begins.
    SetAside(OutputMark, PathBuf),
}

/// A file that is locked, and whose rows are not yet changed.
pub(crate) struct Claim {
    file: File,
    mark: OutputMark,
    /// The index of the saved mark that the file takes the place of.
    pub(crate) saved: Option<usize>,
    /// Whether the checkpoint does not know that the file is being written to.
    pub(crate) is_new: bool,
}

impl Recovery<'_> {
    /// Looks at a file that is to get rows in this `format` or, without one, rejects. The result is `None` for a
    /// device or a pipe, whose rows cannot be taken back.
    pub(crate) fn inspect(
        &self,
        path: &Path,
        format: Option<&Format>,
    ) -> Result<Option<InspectedOutput>, Error> {
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Ok(None);
        }
        let place = Place::of_file(path, self.process);
        let contents = format.map_or("rejects".to_owned(), Format::contents);
        let fresh = OutputMark {
            place,
            contents,
            length: 0,
            tail_xxh3: 0,
            chain_end: 0,
            trailer: Vec::new(),
            open: true,
        };
        let (saved, treatment) = self.treatment(path, &fresh, format)?;
        Ok(Some(InspectedOutput { path: path.to_owned(), fresh, saved, treatment }))
    }

    /// What is to be done with a file, and the index of the saved mark whose place it takes.
    fn treatment(
        &self,
        path: &Path,
        fresh: &OutputMark,
        format: Option<&Format>,
    ) -> Result<(Option<usize>, Treatment), Error> {
        let Some((number, folder)) = self.checkpoint else {
            return Ok((None, Treatment::Begin { moved_marker: None }));
        };
        let at_this_path = self.marks.iter().position(|mark| mark.place.is_file(&fresh.place));

        // A run may have set the file aside, and been killed before its first checkpoint.
        let aside = aside_path(path, number);
        if at_this_path
            .is_some_and(|index| File::open(&aside).is_ok_and(|file| self.marks[index].is_whole(&file)))
        {
            return Ok((at_this_path, Treatment::Begin { moved_marker: None }));
        }

        // The user may move a complete file away, and a new one then begins. Should the run be killed
        // before its first checkpoint, the marker keeps the new one from passing for the old.
        let moved_marker = at_this_path.map(|index| folder.join(format!("moved-{index}")));
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            file => Some(file.map_err(Error::io(path.display()))?),
        };
        let was_moved_away = file.is_none() || moved_marker.as_ref().is_some_and(|marker| marker.exists());
        if was_moved_away && !self.finished && at_this_path.is_some_and(|index| self.marks[index].open) {
            return Err(refusal(path, "it held this job's rows so far, and is gone; put it back"));
        }
        let Some(file) = file else { return Ok((at_this_path, Treatment::Begin { moved_marker })) };

        // The file may also be a marked one under a new name.
        let saved =
            at_this_path.or_else(|| self.marks.iter().position(|mark| mark.has_moved_to(path, &file)));
        let mark = match saved.map(|index| &self.marks[index]) {
            Some(mark) if !was_moved_away || mark.has_moved_to(path, &file) => mark,
            _ => return Ok((saved, Treatment::Begin { moved_marker })),
        };
        self.check_unchanged(path, &file, mark, &fresh.contents)?;
        if mark.length == 0 || format.is_none_or(|format| format.can_continue(&file, &mark.trailer)) {
            return Ok((saved, Treatment::Continue(mark.clone())));
        }
        if aside.exists() {
            let aside = aside.display();
            return Err(refusal(
                path,
                format_args!(
                    "its columns change, and its rows so far cannot move to {aside}; take that away"
                ),
            ));
        }
        Ok((saved, Treatment::SetAside(mark.clone(), aside)))
    }

    /// Refuses a `file` that is not as its `mark` left it, or that is to get other `contents`.
    fn check_unchanged(
        &self,
        path: &Path,
        file: &File,
        mark: &OutputMark,
        contents: &str,
    ) -> Result<(), Error> {
        let size = file.metadata().map_err(Error::io(path.display()))?.len();
        let problem = if size < mark.length {
            format!(
                "it has been truncated to {size} bytes from the {} that this job wrote; restore it",
                mark.length
            )
        } else if !mark.fits(file) {
            "it has been changed or replaced since this job wrote it; restore it".to_owned()
        } else {
            match mark.whole_length(file) {
                Err(error) => format!("{error}; restore it"),
                Ok(whole_length) if size > whole_length && !(self.interrupted && mark.open) => {
                    format!("something else has added to it; cut it back to {whole_length} bytes")
                }
                Ok(_) if mark.contents != contents => {
                    format!(
                        "it holds {}, and cannot go on as {contents}; use the same options",
                        mark.contents
                    )
                }
                Ok(_) => return Ok(()),
            }
        };
        Err(refusal(path, problem))
    }
}

fn refusal(path: &Path, problem: impl Display) -> Error {
    Error::Refused(format!("{}: {problem}; or name another file", path.display()))
}

/// Where a file's rows up to the checkpoint with this number go: `out.until-42.csv` for `out.csv`.
fn aside_path(path: &Path, checkpoint: u64) -> PathBuf {
    path.with_extension(format!("until-{checkpoint}"))
        .with_added_extension(path.extension().unwrap_or_default())
}

impl InspectedOutput {
    /// What the user must be told, if the file is set aside.
    pub(crate) fn note(&self) -> Option<String> {
        let Treatment::SetAside(_, aside) = &self.treatment else { return None };
        Some(format!(
            "{} gets other columns, so its rows so far move to {}",
            self.path.display(),
            aside.display()
        ))
    }

    /// Creates the file if need be, and locks it.
    pub(crate) fn claim(self) -> Result<Claim, Error> {
        let Self { path, fresh, saved, treatment } = self;
        let (mark, is_new) = match treatment {
            Treatment::Begin { moved_marker } => {
                if let Some(marker) = moved_marker {
                    File::create(&marker)
                        .and_then(|_| sync_parent(&marker))
                        .map_err(Error::io(marker.display()))?;
                }
                (fresh, true)
            }
            Treatment::Continue(mark) => {
                let is_new = !mark.open || !mark.place.is_file(&fresh.place);
                (OutputMark { place: fresh.place, open: true, ..mark }, is_new)
            }
            Treatment::SetAside(mark, aside) => {
                let set_aside = || {
                    mark.complete(open_locked(&path, false)?)?;
                    fs::rename(&path, &aside)?;
                    sync_parent(&aside)
                };
                set_aside().map_err(Error::io(path.display()))?;
                (fresh, true)
            }
        };
        let file = open_locked(&path, true).map_err(Error::io(path.display()))?;
        Ok(Claim { file, mark, saved, is_new })
    }
}

impl Claim {
    /// Whether rows from earlier runs stay in the file.
    pub(crate) fn continues(&self) -> bool {
        self.mark.length > 0
    }

    pub(crate) fn open(self, console: &Console) -> Result<OutputFile, Error> {
        let Place { name, path, .. } = self.mark.place.clone();
        sync_parent(Path::new(&path))
            .and_then(|()| OutputFile::resume(self.file, self.mark, console.clone()))
            .map_err(Error::io(name))
    }
}

impl OutputMark {
    /// The mark of a file that no process goes on with.
    pub(crate) fn closed(self) -> Self {
        Self { open: false, ..self }
    }

    /// Whether a run has taken the footer off this file, and been killed before a checkpoint could say so.
    pub(crate) fn lacks_trailer(&self) -> bool {
        !self.trailer.is_empty() && fs::metadata(&self.place.path).is_ok_and(|file| file.len() == self.length)
    }

    /// Returns a file that no process writes to any more to this mark, and tells whether it was found.
    pub(crate) fn roll_back(&self) -> bool {
        open_locked(Path::new(&self.place.path), false)
            .is_ok_and(|file| self.fits(&file) && self.complete(file).is_ok())
    }

    /// Cuts a file back to this mark, and makes it whole.
    fn complete(&self, mut file: File) -> io::Result<()> {
        let ending = self.ending(&file)?;
        file.set_len(self.length)?;
        file.seek(io::SeekFrom::End(0))?;
        file.write_all(&ending)?;
        file.sync_all()
    }

    /// The length of a `file` that has been completed at this mark. Fails if it cannot be completed.
    fn whole_length(&self, file: &File) -> io::Result<u64> {
        let ending = self.ending(file)?;
        // Another version of the Parquet library may have encoded the same footer in more bytes, or fewer.
        if self.chain_end > 0 && has_footer_at(file, self.length)? {
            return Ok(file.metadata()?.len());
        }
        Ok(self.length + ending.len() as u64)
    }

    /// Whether a file has the bytes that this mark ends with, in their place.
    fn fits(&self, file: &File) -> bool {
        tail_checksum(file, self.length).is_ok_and(|checksum| checksum == self.tail_xxh3)
    }

    /// Whether a file is exactly what was marked.
    fn is_whole(&self, file: &File) -> bool {
        let Ok(metadata) = file.metadata() else { return false };
        self.fits(file) && self.whole_length(file).is_ok_and(|length| length == metadata.len())
    }

    /// Whether the `file` at another `path` is the marked one. A short mark may be a header, which many files share.
    fn has_moved_to(&self, path: &Path, file: &File) -> bool {
        let has_same_name = Path::new(&self.place.path).file_name() == path.file_name();
        self.length > 0
            && (self.is_whole(file) || ((self.length >= TAIL_BYTES || has_same_name) && self.fits(file)))
    }
}
