//! Where a job began to read each partition of a topic.
//!
//! A job takes no checkpoint until it has had a record, and may be killed long before. So these offsets go into
//! a file of their own in the state folder, before anything is read. A restart then neither begins at a later end,
//! nor passes over records that have expired in between.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::durable;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Start {
    /// Whether partitions begin at their end, and not at their oldest record.
    pub(super) at_end: bool,
    /// The number of partitions that the topic had at first. Any that is added later begins at offset 0.
    pub(super) partitions: i32,
    /// The first offset of each partition for which the cluster has been asked.
    pub(super) offsets: BTreeMap<i32, i64>,
}

/// The files that hold one [`Start`], with one for each process that reads the topic.
pub(super) struct StartFiles {
    folder: PathBuf,
    /// How the names of all the files begin.
    prefix: String,
    own: PathBuf,
}

impl Start {
    /// A partition's first offset, unless the cluster has yet to be asked for it.
    pub(super) fn offset(&self, partition: i32) -> Option<i64> {
        match self.offsets.get(&partition) {
            None if partition >= self.partitions => Some(0),
            offset => offset.copied(),
        }
    }
}

impl StartFiles {
    /// `identity` tells this topic's files from the others in the `folder`.
    pub(super) fn new(folder: &Path, identity: &str, reader_index: usize) -> Self {
        let prefix = format!("{:016x}-", xxh3_64(identity.as_bytes()));
        Self { folder: folder.to_owned(), own: folder.join(format!("{prefix}{reader_index}.json")), prefix }
    }

    /// All that any process has saved, since partitions may change hands at a restart.
    pub(super) fn load(&self) -> Result<Option<Start>, String> {
        let mut merged: Option<Start> = None;
        for path in self.paths().map_err(|error| failure(&self.folder, error))? {
            let read = || -> io::Result<Start> { Ok(serde_json::from_slice(&fs::read(&path)?)?) };
            let start = read().map_err(|error| failure(&path, error))?;
            match &mut merged {
                Some(merged) => {
                    merged.partitions = merged.partitions.min(start.partitions);
                    merged.offsets.extend(start.offsets);
                }
                None => merged = Some(start),
            }
        }
        Ok(merged)
    }

    pub(super) fn save(&self, start: &Start) -> Result<(), String> {
        let write = || {
            fs::create_dir_all(&self.folder)?;
            durable::sync_folder(&self.folder.join(".."))?;
            durable::replace(&self.own, &serde_json::to_vec(start)?)
        };
        write().map_err(|error| failure(&self.own, error))
    }

    fn paths(&self) -> io::Result<Vec<PathBuf>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut paths = Vec::new();
        for entry in entries {
            let name = entry?.file_name();
            if name.to_str().is_some_and(|name| name.starts_with(&self.prefix) && name.ends_with(".json")) {
                paths.push(self.folder.join(name));
            }
        }
        Ok(paths)
    }
}

fn failure(path: &Path, error: io::Error) -> String {
    format!("{}: {error}", path.display())
}
