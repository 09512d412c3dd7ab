//! Whether a folder's logs can give back all that was acknowledged after its checkpoint, and the way on if not.
//!
//! A restart cuts the outputs back to the checkpoint. Their last rows may be the only trace of what a log has lost, so the
//! logs are audited first, and those rows are kept before a job goes on.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::log::LogAudit;
use super::store::is_local_folder;
use super::{Checkpoint, Folder, LOG_PREFIX};
use crate::console::Console;
use crate::durable::sync_folder;
use crate::error::Error;
use crate::input::Bookmark;
use crate::output::OutputMark;

/// The folders of what was kept are named by this and a number.
const ASIDE_PREFIX: &str = "lost-";

/// An audit of all the logs that a checkpoint knows.
pub(crate) struct LogLosses<'a> {
    folder: &'a Folder,
    logs: Vec<LogAudit>,
    /// The outputs that have rows after the checkpoint.
    longer_outputs: Vec<&'a OutputMark>,
}

impl<'a> LogLosses<'a> {
    /// No job may be writing to the logs.
    pub(crate) fn find(folder: &'a Folder, checkpoint: &'a Checkpoint) -> Result<Self, Error> {
        let mut logs = Vec::new();
        for input in checkpoint.manifest.inputs() {
            if input.place.is_pipe() && input.place.name.starts_with(LOG_PREFIX) {
                let start = if let Some(Bookmark::Log(next)) = input.bookmark { next } else { 0 };
                logs.push(LogAudit::new(folder.path(), &input.place.name, start).map_err(folder.failed())?);
            }
        }
        if is_local_folder(folder) {
            // The other processes' logs are in their own folders.
            logs.retain(|log| !log.is_absent());
        }
        let is_longer = |mark: &&OutputMark| {
            mark.open && fs::metadata(&mark.place.path).is_ok_and(|file| file.len() > mark.length)
        };
        let mut longer_outputs = Vec::new();
        if folder.is_running() {
            longer_outputs.extend(checkpoint.manifest.outputs.iter().filter(is_longer));
        }
        Ok(Self { folder, logs, longer_outputs })
    }

    /// Refuses or warns as a restart would, and changes nothing. The logs of a running job are not judged.
    pub(crate) fn report(folder: &Folder, checkpoint: &Checkpoint, console: &Console) -> Result<(), Error> {
        if folder.is_in_use() {
            return Ok(());
        }
        let losses = LogLosses::find(folder, checkpoint)?;
        losses.check()?;
        if let Some(suspicion) = losses.suspicion() {
            console.warn(suspicion);
        }
        Ok(())
    }

    /// Refuses a folder that has certainly lost records.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let losses = Vec::from_iter(self.logs.iter().filter_map(LogAudit::loss));
        if losses.is_empty() {
            return Ok(());
        }
        Err(self.folder.refusal(format_args!(
            "{}, so acknowledged records may be lost; restore the log, or go on without them after \
             `kernelflow state {} --accept-loss`",
            losses.join("; "),
            self.folder.path().display()
        )))
    }

    /// A warning, if a log without a count may have lost records whose rows an output has.
    pub(crate) fn suspicion(&self) -> Option<String> {
        let oddity = self.logs.iter().find_map(LogAudit::oddity)?;
        let output = &self.longer_outputs.first()?.place.name;
        Some(format!(
            "{oddity}, and {output} has rows from after the checkpoint; acknowledged records may be lost"
        ))
    }

    /// Copies the outputs' rows after the checkpoint into a new folder within the state folder, and returns its path.
    pub(crate) fn keep_rows(&self) -> Result<PathBuf, Error> {
        let keep = || {
            let aside = create_aside(self.folder)?;
            for (index, mark) in self.longer_outputs.iter().enumerate() {
                let name = Path::new(&mark.place.path).file_name().unwrap_or_default().display();
                let mut output = File::open(&mark.place.path)?;
                output.seek(SeekFrom::Start(mark.length))?;
                let mut copy = File::create(aside.join(format!("output-{index}-{name}")))?;
                io::copy(&mut output, &mut copy)?;
                copy.sync_all()?;
            }
            sync_folder(&aside)?;
            sync_folder(self.folder.path())?;
            Ok(aside)
        };
        keep().map_err(self.folder.failed())
    }

    /// Mends the logs that have lost entries, and returns what the user must be told, if there were any.
    pub(crate) fn accept(&self) -> Result<Option<String>, Error> {
        let (logs, losses): (Vec<_>, Vec<_>) =
            self.logs.iter().filter_map(|log| Some((log, log.loss()?))).unzip();
        if logs.is_empty() {
            return Ok(None);
        }
        let aside = self.keep_rows()?;
        for log in logs {
            log.repair(&aside).map_err(self.folder.failed())?;
        }
        Ok(Some(format!(
            "{}; the job will go on without what is lost. The outputs' rows since the checkpoint, and any damaged \
             segments, are kept in {}",
            losses.join("; "),
            aside.display()
        )))
    }
}

/// Makes a new folder within the state `folder`, for what is kept and never read.
pub(super) fn create_aside(folder: &Folder) -> io::Result<PathBuf> {
    let mut number = 1;
    loop {
        let aside = folder.path().join(format!("{ASIDE_PREFIX}{number}"));
        match fs::create_dir(&aside) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            created => return created.map(|()| aside),
        }
    }
}
