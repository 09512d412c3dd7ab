//! The state folder: its lock, and the publishing, choosing and pruning of checkpoints.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{Manifest, prune_log};
use crate::durable::{lock, sync_folder};
use crate::error::Error;

const PUBLISHED: &str = "checkpoint-";
const PARTIAL: &str = "partial-";
/// Process 0 holds this file's lock.
const LOCK: &str = "lock";
/// Process 0 writes the generation here, and the others read it to see that the folder is shared.
const GENERATION: &str = "generation";
/// It exists once a checkpoint has been published, so that the loss of them all is noticed.
const USED: &str = "used";
/// It exists while outputs may hold rows that no checkpoint covers.
const RUNNING: &str = "running";

#[derive(Clone, Debug)]
pub(crate) struct Folder(PathBuf);

pub(crate) struct Checkpoint {
    pub(crate) number: u64,
    pub(crate) path: PathBuf,
    pub(crate) manifest: Manifest,
}

impl Checkpoint {
    /// Reads every byte of it.
    fn verify(self) -> io::Result<Self> {
        self.manifest.key_files.iter().try_for_each(|file| file.read(&self.path, |_| true, |_| Ok(())))?;
        Ok(self)
    }
}

impl Folder {
    pub(crate) fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub(crate) fn failed(&self) -> impl FnOnce(io::Error) -> Error {
        Error::io(format!("the state folder {}", self.0.display()))
    }

    pub(crate) fn refusal(&self, problem: impl std::fmt::Display) -> Error {
        Error::Refused(format!("the state folder {}: {problem}", self.0.display()))
    }

    /// Creates the folder if need be. It is this job's while the file returned is open.
    pub(crate) fn lock(&self) -> Result<File, Error> {
        let take = || {
            fs::create_dir_all(&self.0)?;
            sync_folder(&self.0.join(".."))?;
            let file = File::options().create(true).append(true).open(self.0.join(LOCK))?;
            lock(&file).map(|()| file)
        };
        take().map_err(self.failed())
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
    fn names(&self, prefix: &str) -> io::Result<Vec<String>> {
        let names =
            fs::read_dir(&self.0)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        Ok(names.iter().filter_map(|name| Some(name.to_str()?.strip_prefix(prefix)?.to_owned())).collect())
    }

    /// The numbers of the published checkpoints, newest first.
    pub(crate) fn numbers(&self) -> Result<Vec<u64>, Error> {
        let names = self.names(PUBLISHED).map_err(self.failed())?;
        let mut numbers = Vec::from_iter(names.iter().filter_map(|name| name.parse().ok()));
        numbers.sort_unstable_by(|a: &u64, b| b.cmp(a));
        Ok(numbers)
    }

    fn published(&self, number: u64) -> PathBuf {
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
        let path = self.published(number);
        Ok(Checkpoint { number, manifest: Manifest::read(&path)?, path })
    }

    /// The newest checkpoint that is intact, if any was ever published, and what is wrong with
    /// each that is newer.
    pub(crate) fn newest(&self) -> Result<(Option<Checkpoint>, Vec<String>), Error> {
        let mut damage = Vec::new();
        for number in self.numbers()? {
            let name = self.published(number).display().to_string();
            match self.open(number).and_then(Checkpoint::verify) {
                Ok(checkpoint) => return Ok((Some(checkpoint), damage)),
                Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                    return Err(Error::Refused(format!("{name}: {error}")));
                }
                Err(error) => damage.push(format!("{name} is damaged: {error}")),
            }
        }
        match damage.is_empty() {
            true if self.0.join(USED).exists() => {
                Err(self.refusal("its checkpoints are gone; remove it to start afresh"))
            }
            true => Ok((None, damage)),
            false => Err(Error::Stopped(format!("no checkpoint is intact: {}", damage.join("; ")))),
        }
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
        let (partial, numbers) = (self.partial(number, generation), self.numbers()?);
        let publish = || {
            manifest.write(&partial)?;
            sync_folder(&partial)?;
            fs::rename(&partial, self.published(number))?;
            sync_folder(&self.0)?;
            File::create(self.0.join(USED))?;
            // Renamed first, so that a checkpoint that is half deleted never looks damaged.
            let mut old = numbers.iter().filter(|&&old| Some(old) != previous);
            old.try_for_each(|&old| fs::rename(self.published(old), self.partial(old, generation)))
        };
        publish().map_err(self.failed())?;
        self.discard_partial();
        // A restart may fall back to the previous one, and then needs the logs from there on.
        let has_logs = manifest.inputs().any(|input| input.bookmark.is_some());
        if let Some(Ok(previous)) = previous.filter(|_| has_logs).map(|previous| self.open(previous)) {
            previous.manifest.inputs().for_each(|input| prune_log(&self.0, input));
        }
        Ok(())
    }

    /// What cannot be removed now is removed at the next checkpoint.
    pub(crate) fn discard_partial(&self) {
        for name in self.names(PARTIAL).unwrap_or_default() {
            _ = fs::remove_dir_all(self.0.join(format!("{PARTIAL}{name}")));
        }
    }
}
