//! A running job's hold on its state folder: where its workers find their keys, and where they save them.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::key_file::SILENCES_SLOT;
use super::{Checkpoint, Folder, KeyFile, KeyWriter, Manifest};
use crate::engine::{Restoration, Shard};
use crate::error::Error;

/// Where and when a job takes checkpoints, and what it resumes from.
pub(crate) struct Storage {
    pub(crate) folder: Folder,
    /// The random number of this start of the job.
    pub(crate) generation: u64,
    /// The time between checkpoints.
    pub(crate) every: Duration,
    pub(crate) resumed: Option<Checkpoint>,
    /// For each stage, the keys that it takes from that checkpoint.
    pub(crate) inheritances: Vec<Option<Inheritance>>,
    /// The next manifest, without the processes' parts.
    pub(crate) base: Manifest,
    /// Whether a checkpoint is needed before any row is written, so that a restart knows every file and setting.
    pub(crate) at_start: bool,
    /// Whether two are needed, because the checkpoint that is resumed does not know the outputs.
    pub(crate) twice_at_start: bool,
}

/// Which saved keys a stage starts with, and how it takes them up.
pub(crate) struct Inheritance {
    /// The index in the manifest of the operator that saved them.
    pub(crate) operator: usize,
    pub(crate) restoration: Restoration,
}

impl Storage {
    /// Fills a worker's `shards`, one for each stage, with the saved keys of the slots that are its own.
    pub(crate) fn restore(&self, shards: &mut [Shard], is_own: impl Fn(usize) -> bool) -> Result<(), Error> {
        let Some(resumed) = &self.resumed else { return Ok(()) };
        for (shard, inheritance) in shards.iter_mut().zip(&self.inheritances) {
            if let Some(Inheritance { operator, restoration }) = inheritance {
                resumed.read_slots(*operator, &is_own, |slot| shard.load(slot, restoration))?;
                shard.finish_loading();
                shard.take_silences(resumed.silences(*operator)?);
            }
        }
        Ok(())
    }

    /// Writes a worker's keys for the checkpoint with this `number`. The files have yet to be synced.
    pub(crate) fn save(
        &self,
        number: u64,
        worker: usize,
        shards: &[Shard],
    ) -> io::Result<Vec<(KeyFile, File)>> {
        save_shards(&self.folder.partial(number, self.generation), worker, shards)
    }
}

/// Writes a `worker`'s keys into a checkpoint's `folder`, in a file for each stage. The files have yet to be synced.
pub(crate) fn save_shards(
    folder: &Path,
    worker: usize,
    shards: &[Shard],
) -> io::Result<Vec<(KeyFile, File)>> {
    let mut files = Vec::new();
    for (stage, shard) in shards.iter().enumerate() {
        let mut writer = KeyWriter::create(folder, stage, worker)?;
        shard.save(|slot, keys, body| writer.write(slot, keys, body))?;
        if worker == 0 && !shard.silences.is_empty() {
            writer.write(SILENCES_SLOT, 0, &shard.silences.to_json())?;
        }
        files.push(writer.finish()?);
    }
    Ok(files)
}
