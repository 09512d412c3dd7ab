//! All of a checkpoint but its keys.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::KeyFile;
use crate::codec::FORMAT;
use crate::flags::Flags;
use crate::input::{Input, Progress, ResolvedColumns};
use crate::output::{OutputMark, RunSummary};

const NAME: &str = "manifest.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// When, and by which version of kernelflow.
    pub(crate) written: String,
    pub(crate) version: String,
    pub(crate) operators: Vec<Identity>,
    pub(crate) sources: Vec<SavedSource>,
    /// All earlier epochs are in it, and no later one.
    pub(crate) epoch: u64,
    /// The input had ended, and all that was held had been released.
    pub(crate) finished: bool,
    pub(crate) processes: usize,
    /// For each operator, since the input last ended.
    #[serde(rename = "accounts")]
    pub(crate) summaries: Vec<RunSummary>,
    pub(crate) outputs: Vec<OutputMark>,
    pub(crate) key_files: Vec<KeyFile>,
}

/// What decides an operator's results.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) name: String,
    /// The estimator's name, and the version of its state.
    pub(crate) estimator: (String, u32),
    /// Its own, and those of the source that it reads.
    pub(crate) flags: Flags,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedSource {
    pub(crate) choice: ResolvedColumns,
    /// Every input that it has been given. A record knows its own by the index.
    pub(crate) inputs: Vec<Input>,
}

/// One process's share of a checkpoint, once it is on disk.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Part {
    /// By source and input.
    pub(crate) positions: Vec<((usize, u32), Progress)>,
    pub(crate) outputs: Vec<OutputMark>,
    pub(crate) summaries: Vec<RunSummary>,
    pub(crate) key_files: Vec<KeyFile>,
}

/// The checksum covers the text of `checkpoint` exactly as it stands in the file.
#[derive(Serialize, Deserialize)]
struct Envelope {
    format: u32,
    xxh3: u64,
    checkpoint: Box<RawValue>,
}

impl Manifest {
    /// This manifest, which has no parts of its own, with those of all the processes.
    pub(crate) fn with(&self, epoch: u64, finished: bool, parts: Vec<Part>) -> Self {
        let written = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        let mut manifest = Self { written, epoch, finished, processes: parts.len(), ..self.clone() };
        for part in parts {
            for ((source, input), progress) in part.positions {
                manifest.sources[source].inputs[input as usize].advance(progress);
            }
            manifest.outputs.extend(part.outputs);
            manifest.summaries.iter_mut().zip(&part.summaries).for_each(|(summary, part)| summary.add(part));
            manifest.key_files.extend(part.key_files);
        }
        manifest
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.sources.iter().flat_map(|source| &source.inputs)
    }

    /// At the end of a run, which has read its inputs or warned of those that it was not given.
    pub(crate) fn settle(&mut self) {
        self.sources.iter_mut().flat_map(|source| &mut source.inputs).for_each(|input| input.unread = false);
    }

    pub(super) fn write(&self, folder: &Path) -> io::Result<()> {
        let checkpoint = RawValue::from_string(serde_json::to_string_pretty(self)?)?;
        let envelope = Envelope { format: FORMAT, xxh3: xxh3_64(checkpoint.get().as_bytes()), checkpoint };
        let mut file = File::create(folder.join(NAME))?;
        file.write_all((serde_json::to_string(&envelope)? + "\n").as_bytes())?;
        file.sync_all()
    }

    /// An intact manifest of a later format is [`io::ErrorKind::Unsupported`].
    pub(super) fn read(folder: &Path) -> io::Result<Self> {
        let damaged = |cause: &dyn std::fmt::Display| io::Error::other(format!("{NAME}: {cause}"));
        let bytes = std::fs::read(folder.join(NAME)).map_err(|error| damaged(&error))?;
        let Envelope { format, xxh3, checkpoint } =
            serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?;
        if xxh3 != xxh3_64(checkpoint.get().as_bytes()) {
            return Err(damaged(&"its checksum is wrong"));
        } else if format != FORMAT {
            let problem =
                format!("it has format {format}, and this version of kernelflow reads format {FORMAT}");
            return Err(io::Error::new(io::ErrorKind::Unsupported, problem));
        }
        serde_json::from_str(checkpoint.get()).map_err(|error| damaged(&error))
    }
}
