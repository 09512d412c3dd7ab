//! The state folder: its lock, and the publishing, choosing and pruning of checkpoints.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::{Checkpoint, LOG_PREFIX, Manifest, is_damage, prune_log, remove_log};
use crate::durable::{open_locked, sync_folder};
use crate::error::Error;

const PUBLISHED: &str = "checkpoint-";
const PARTIAL: &str = "partial-";
/// Process 0 holds this file's lock.
const LOCK: &str = "lock";
/// Process 0 writes the generation here, and the others read it to see that the folder is shared.
const GENERATION: &str = "generation";
/// This file exists once a checkpoint has been published, so that the loss of them all is noticed.
const USED: &str = "used";
/// This file exists while outputs may hold rows that no checkpoint covers.
const RUNNING: &str = "running";

#[derive(Clone, Debug)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn failed(&self) -> impl FnOnce(io::Error) -> Error {
        Error::io(format!("the state folder {}", self.0.display()))
    }

    pub(crate) fn refusal(&self, problem: impl std::fmt::Display) -> Error {
        Error::Refused(format!("the state folder {}: {problem}", self.0.display()))
    }

    /// Creates the folder if need be. The folder is this job's while the file returned is open.
    pub(crate) fn lock(&self) -> Result<File, Error> {
        let take = || {
            fs::create_dir_all(&self.0)?;
            sync_folder(&self.0.join(".."))?;
            open_locked(&self.0.join(LOCK), true)
        };
        take().map_err(self.failed())
    }

    /// Whether a job holds the folder's lock.
    pub(crate) fn is_in_use(&self) -> bool {
        let lock = File::open(self.0.join(LOCK));
        lock.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub(crate) fn set_generation(&self, generation: u64) -> Result<(), Error> {
        fs::write(self.0.join(GENERATION), format!("{generation:020}")).map_err(self.failed())
    }

    pub(crate) fn has_generation(&self, generation: u64) -> bool {
        fs::read_to_string(self.0.join(GENERATION)).is_ok_and(|text| text.parse() == Ok(generation))
    }

    /// Whether a run began to write and has not ended cleanly.
    pub(crate) fn is_running(&self) -> bool {
        self.0.join(RUNNING).exists()
    }

    pub(crate) fn set_running(&self, running: bool) -> Result<(), Error> {
        let path = self.0.join(RUNNING);
        let set = if running { File::create(path).map(drop) } else { fs::remove_file(path) };
        set.and_then(|()| sync_folder(&self.0)).map_err(self.failed())
    }

    /// What follows the prefix in the names of the entries that have it.
    pub(super) fn names(&self, prefix: &str) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(&self.0)? {
            if let Some(rest) = entry?.file_name().to_str().and_then(|name| name.strip_prefix(prefix)) {
                names.push(rest.to_owned());
            }
        }
        Ok(names)
    }

    /// The numbers of the published checkpoints, newest first.
    pub(crate) fn numbers(&self) -> Result<Vec<u64>, Error> {
        let names = self.names(PUBLISHED).map_err(self.failed())?;
        let mut numbers = Vec::from_iter(names.iter().filter_map(|name| name.parse().ok()));
        numbers.sort_unstable_by(|a: &u64, b| b.cmp(a));
        Ok(numbers)
    }

    pub(crate) fn has_checkpoint(&self) -> bool {
        self.numbers().is_ok_and(|numbers| !numbers.is_empty())
    }

    pub(super) fn published(&self, number: u64) -> PathBuf {
        self.0.join(format!("{PUBLISHED}{number:08}"))
    }

    /// The time since the newest checkpoint was published.
    pub(crate) fn age(&self) -> Option<std::time::Duration> {
        let written = self.published(*self.numbers().ok()?.first()?).metadata().ok()?.modified().ok()?;
        Some(written.elapsed().unwrap_or_default())
    }

    /// Where a checkpoint is put together. A process of an earlier start cannot write there.
    pub(crate) fn partial(&self, number: u64, generation: u64) -> PathBuf {
        self.0.join(format!("{PARTIAL}{number:08}-{generation:016x}"))
    }

    /// Reads a checkpoint's manifest alone.
    pub(crate) fn open(&self, number: u64) -> io::Result<Checkpoint> {
        Checkpoint::open(number, &self.published(number))
    }

    /// The newest checkpoint that is intact, if any was ever published, and what is wrong with each that is
    /// newer. It fails on a checkpoint that cannot be read for any reason but damage.
    pub(crate) fn newest(&self) -> Result<(Option<Checkpoint>, Vec<String>), Error> {
        let mut damage = Vec::new();
        for number in self.numbers()? {
            let name = self.published(number).display().to_string();
            match self.open(number).and_then(|checkpoint| checkpoint.verify().map(|()| checkpoint)) {
                Ok(checkpoint) => return Ok((Some(checkpoint), damage)),
                Err(error) if is_damage(&error) => damage.push(format!("{name} is damaged: {error}")),
                Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                    return Err(Error::Refused(format!("{name}: {error}")));
                }
                Err(error) => return Err(Error::Io { name, error }),
            }
        }
        if !damage.is_empty() {
            return Err(Error::Stopped(format!("no checkpoint is intact: {}", damage.join("; "))));
        }
        if self.0.join(USED).exists() {
            return Err(self.refusal("its checkpoints are gone; remove it to start afresh"));
        }
        Ok((None, damage))
    }

    /// Makes a partial checkpoint, whose key files are synced, the newest. Then prunes all the
    /// others but the `previous` good one.
    pub(crate) fn publish(
        &self,
        number: u64,
        generation: u64,
        manifest: &Manifest,
        previous: Option<u64>,
    ) -> Result<(), Error> {
        let partial = self.partial(number, generation);
        let older = self.numbers()?;
        let publish = || {
            manifest.write(&partial)?;
            sync_folder(&partial)?;
            fs::rename(&partial, self.published(number))?;
            sync_folder(&self.0)?;
            File::create(self.0.join(USED))?;
            for &old in older.iter().filter(|&&old| Some(old) != previous) {
                // A checkpoint is renamed before it is deleted, so that half of one never looks damaged.
                fs::rename(self.published(old), self.partial(old, generation))?;
            }
            Ok(())
        };
        publish().map_err(self.failed())?;
        self.discard_partial();
        if let Some(previous) = previous {
            self.prune_logs(manifest, previous);
        }
        Ok(())
    }

    /// Removes the parts of the logs that neither the `newest` checkpoint needs, nor the `previous` one, to which
    /// a restart may fall back. What cannot be removed now is removed after a later checkpoint.
    pub(super) fn prune_logs(&self, newest: &Manifest, previous: u64) {
        let logs = self.names(LOG_PREFIX).unwrap_or_default();
        if logs.is_empty() {
            return;
        }
        let Ok(Checkpoint { manifest: previous, .. }) = self.open(previous) else { return };
        for input in previous.inputs() {
            prune_log(&self.0, input);
        }
        for name in logs {
            let Some(Ok(number)) = name.split('-').next().map(str::parse::<usize>) else { continue };
            let is_needed =
                newest.sources.iter().chain(&previous.sources).any(|source| source.number == number);
            if number < previous.next_source && !is_needed {
                remove_log(&self.0, &format!("{LOG_PREFIX}{name}"));
            }
        }
    }

    /// Removes the checkpoints that are half written or half deleted. Any that resists is tried again later.
    pub(crate) fn discard_partial(&self) {
        for name in self.names(PARTIAL).unwrap_or_default() {
            _ = fs::remove_dir_all(self.0.join(format!("{PARTIAL}{name}")));
        }
    }
}
