//! Finds a job's output files again, and takes out of them what no checkpoint covers.

use std::fs::File;
use std::io;
use std::path::Path;

use super::file::{TAIL, tail};
use super::{OutputFile, OutputMark};
use crate::durable::{lock, sync_folder};
use crate::error::Error;
use crate::place::Place;

/// What a checkpoint and its folder say about the outputs.
pub(crate) struct Recovery<'a> {
    pub(crate) marks: &'a [OutputMark],
    /// The checkpoint's own folder, where it is noted that a marked file was moved away.
    pub(crate) notes: Option<&'a Path>,
    /// Rows may have been written after the checkpoint.
    pub(crate) interrupted: bool,
    /// The checkpoint was taken at the end of the input.
    pub(crate) finished: bool,
    pub(crate) process: usize,
}

/// A file that is locked and checked, and not yet changed.
pub(crate) struct Claim {
    file: File,
    mark: OutputMark,
    /// The index of the saved mark that it takes the place of.
    pub(crate) saved: Option<usize>,
    /// The checkpoint does not know that it is being written to.
    pub(crate) is_new: bool,
}

impl Claim {
    /// Whether rows from earlier runs stay in it.
    pub(crate) fn continues(&self) -> bool {
        self.mark.length > 0
    }

    pub(crate) fn open(self) -> Result<OutputFile, Error> {
        let Place { name, path, .. } = self.mark.place.clone();
        let synced = Path::new(&path).parent().map_or(Ok(()), sync_folder);
        synced.and_then(|()| OutputFile::resume(self.file, self.mark)).map_err(Error::io(name))
    }
}

fn open(path: &Path, create: bool) -> io::Result<File> {
    File::options().read(true).write(true).create(create).truncate(false).open(path)
}

impl OutputMark {
    fn fits(&self, file: &File) -> bool {
        tail(file, self.length).is_ok_and(|checksum| checksum == self.tail_xxh3)
    }

    /// For a file that no process goes on with.
    pub(crate) fn closed(self) -> Self {
        Self { open: false, ..self }
    }

    /// Returns a file that no process writes to any more to this mark. Tells whether it was found.
    pub(crate) fn roll_back(&self) -> bool {
        let file = open(Path::new(&self.place.path), false)
            .ok()
            .filter(|file| self.fits(file) && lock(file).is_ok());
        let roll_back = |file: File| {
            let mut output = OutputFile::resume(file.try_clone().ok()?, self.clone()).ok()?;
            output.append(&self.trailer).and_then(|()| output.flush()).ok()?;
            file.sync_all().ok()
        };
        file.and_then(roll_back).is_some()
    }
}

impl Recovery<'_> {
    /// `None` for a device or a pipe, which cannot be taken back.
    pub(crate) fn claim(&self, path: &Path, contents: String) -> Result<Option<Claim>, Error> {
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Ok(None);
        }
        let place = Place::of_file(path, self.process);
        let refuse = |problem: String| {
            Err(Error::Refused(format!("{}: {problem}; or name another file", path.display())))
        };
        let expected = self.marks.iter().position(|mark| mark.place.is_file(&place));
        // A complete file may be moved away, and a new one then begins. Should the run be killed
        // before its first checkpoint, the note keeps that one from passing for the old.
        let note = expected.zip(self.notes).map(|(index, folder)| folder.join(format!("moved-{index}")));
        let existed = path.exists() && !note.as_ref().is_some_and(|note| note.exists());
        if !existed && !self.finished && expected.is_some_and(|index| self.marks[index].open) {
            return refuse("it held this job's rows so far, and is gone; put it back".into());
        } else if let Some((note, folder)) = note.zip(self.notes).filter(|_| !existed) {
            File::create(&note).and_then(|_| sync_folder(folder)).map_err(Error::io(note.display()))?;
        }
        let file = open(path, true)
            .and_then(|file| lock(&file).map(|()| file))
            .map_err(Error::io(path.display()))?;
        let size = file.metadata().map_err(Error::io(path.display()))?.len();
        // It may have been renamed or moved. A short mark may be a header, which many files share.
        let has_moved = |mark: &OutputMark| {
            let is_whole = size == mark.length + mark.trailer.len() as u64;
            let same_name = Path::new(&mark.place.path).file_name() == path.file_name();
            mark.length > 0 && (mark.length >= TAIL || is_whole || same_name) && mark.fits(&file)
        };
        let saved = expected.or_else(|| self.marks.iter().position(has_moved));
        let fresh = OutputMark { place, contents, length: 0, tail_xxh3: 0, trailer: Vec::new(), open: true };
        let Some(mark) = saved.map(|index| &self.marks[index]).filter(|mark| existed || has_moved(mark))
        else {
            return Ok(Some(Claim { file, mark: fresh, saved, is_new: true }));
        };
        let whole = mark.length + mark.trailer.len() as u64;
        if size < mark.length {
            refuse(format!(
                "it has been truncated to {size} bytes from the {} that this job wrote; restore it",
                mark.length
            ))
        } else if !mark.fits(&file) {
            refuse("it has been changed or replaced since this job wrote it; restore it".into())
        } else if size > whole && !(self.interrupted && mark.open) {
            refuse(format!("something else has added to it; cut it back to {whole} bytes"))
        } else if mark.contents != fresh.contents {
            refuse(format!(
                "it holds {}, and cannot go on as {}; use the same options",
                mark.contents, fresh.contents
            ))
        } else {
            let is_new = !mark.open || !mark.place.is_file(&fresh.place);
            Ok(Some(Claim {
                file,
                mark: OutputMark { place: fresh.place, open: true, ..mark.clone() },
                saved,
                is_new,
            }))
        }
    }
}
