//! A running job's hold on its state folder: where its workers find their keys, and where they save them.

use std::fs::File;
use std::io;
use std::time::Duration;

use super::{Checkpoint, Folder, KeyFile, KeyWriter, Manifest};
use crate::engine::Shard;
use crate::error::Error;

/// Where and when a job takes checkpoints.
pub(crate) struct Storage {
    pub(crate) folder: Folder,
    pub(crate) generation: u64,
    pub(crate) every: Duration,
    pub(crate) resumed: Option<Checkpoint>,
    /// The next manifest, without the processes' parts.
    pub(crate) base: Manifest,
    /// One is needed before any row is written, so that a restart knows every file.
    pub(crate) at_start: bool,
}

impl Storage {
    /// Fills a worker's `shards`, one for each stage, with the saved keys of the slots that are its own.
    pub(crate) fn restore(&self, shards: &mut [Shard], is_own: impl Fn(usize) -> bool) -> Result<(), Error> {
        let Some(resumed) = &self.resumed else { return Ok(()) };
        for file in &resumed.manifest.key_files {
            let shard = &mut shards[file.operator];
            file.read(&resumed.path, &is_own, |body| shard.load(body).map_err(io::Error::other))
                .map_err(Error::io(resumed.path.display()))?;
        }
        shards.iter_mut().for_each(Shard::loaded);
        Ok(())
    }

    /// Writes a worker's keys for the checkpoint with this `number`. The files have yet to be synced.
    pub(crate) fn save(
        &self,
        number: u64,
        worker: usize,
        shards: &[Shard],
    ) -> io::Result<Vec<(KeyFile, File)>> {
        let folder = self.folder.partial(number, self.generation);
        let mut files = Vec::new();
        for (stage, shard) in shards.iter().enumerate() {
            let mut writer = KeyWriter::create(&folder, stage, worker)?;
            shard.save(|slot, keys, body| writer.write(slot, keys, body))?;
            files.push(writer.finish()?);
        }
        Ok(files)
    }
}
