//! A running job's hold on its state folder: where its workers find their keys, and where they save them.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::key_file::SILENCES_SLOT;
use super::{Checkpoint, Folder, KeyFile, KeyWriter, Manifest, Store};
use crate::engine::{KeySink, Restoration, Shard};
use crate::error::Error;

/// Where and when a job takes checkpoints, and what it resumes from.
pub(crate) struct Storage {
    pub(crate) folder: Folder,
    /// Where the checkpoints are published, if not in the folder.
    pub(crate) store: Option<Arc<Store>>,
    /// The random number of this start of the job.
    pub(crate) generation: u64,
    /// The time between checkpoints.
    pub(crate) every: Duration,
    /// Whether a checkpoint may be put off while it would cost more than a replay.
    pub(crate) may_defer: bool,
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

    /// Makes this process's key files of the checkpoint with this `number` durable.
    pub(crate) fn secure(&self, number: u64, files: &[File]) -> Result<(), Error> {
        if let Some(store) = &self.store {
            return store.upload(number);
        }
        files.iter().try_for_each(File::sync_all).map_err(self.folder.failed())
    }

    /// Makes a checkpoint whose key files are durable the newest, and removes all others but the `previous` good one.
    pub(crate) fn publish(
        &self,
        number: u64,
        manifest: &Manifest,
        previous: Option<u64>,
    ) -> Result<(), Error> {
        match &self.store {
            Some(store) => store.publish(number, manifest, previous),
            None => self.folder.publish(number, self.generation, manifest, previous),
        }
    }

    /// Has the `shard` of a stage and a worker begin to write its keys for the checkpoint with this `number`. In the
    /// end `report` gets the file.
    pub(crate) fn begin_saving(
        &self,
        number: u64,
        (stage, worker): (usize, usize),
        shard: &mut Shard,
        report: impl FnOnce(SavedKeys) + Send + Sync + 'static,
    ) {
        let writer = begin_key_file(&self.folder.partial(number, self.generation), stage, worker, shard);
        shard.begin_saving(Box::new(KeyFileSink { writer, report }));
    }
}

/// A key file that has yet to be synced.
pub(crate) type SavedKeys = io::Result<(KeyFile, File)>;

struct KeyFileSink<Report> {
    /// The file, or its first error.
    writer: io::Result<KeyWriter>,
    report: Report,
}

impl<Report: FnOnce(SavedKeys) + Send + Sync> KeySink for KeyFileSink<Report> {
    fn write(&mut self, slot: usize, bytes: &[u8]) {
        if let Ok(writer) = &mut self.writer
            && let Err(error) = writer.write(slot, 1, bytes)
        {
            self.writer = Err(error);
        }
    }

    fn finish(self: Box<Self>) {
        (self.report)(self.writer.and_then(KeyWriter::finish));
    }
}

fn begin_key_file(folder: &Path, stage: usize, worker: usize, shard: &Shard) -> io::Result<KeyWriter> {
    let mut writer = KeyWriter::create(folder, stage, worker)?;
    if worker == 0 && !shard.silences.is_empty() {
        writer.write(SILENCES_SLOT, 0, &shard.silences.to_json())?;
    }
    Ok(writer)
}

/// Writes all of a `worker`'s keys into a checkpoint's `folder` at once, in a file for each stage. The files have yet
/// to be synced.
pub(crate) fn save_shards(
    folder: &Path,
    worker: usize,
    shards: &[Shard],
) -> io::Result<Vec<(KeyFile, File)>> {
    let mut files = Vec::new();
    for (stage, shard) in shards.iter().enumerate() {
        let mut writer = begin_key_file(folder, stage, worker, shard)?;
        shard.save(|slot, keys, body| writer.write(slot, keys, body))?;
        files.push(writer.finish()?);
    }
    Ok(files)
}
