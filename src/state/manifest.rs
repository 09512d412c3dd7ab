//! All of a checkpoint but its keys.
//!
//! A manifest is JSON, so the names of the fields in these types, and in those that they hold, are in users'
//! folders. A new field needs a default; anything else needs a new format.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::{KeyFile, LOG_PREFIX, damage, format1, in_file};
use crate::SettingError;
use crate::engine::{Description, SavedOptions};
use crate::flags::Flags;
use crate::input::{ColumnNames, ColumnRequest, Progress, ResolvedColumns, SavedColumns, SavedInput};
use crate::output::{OutputMark, RunSummary};

/// The format in which checkpoints are written.
pub(crate) const FORMAT: u32 = 2;

pub(super) const FILE_NAME: &str = "manifest.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// When the checkpoint was taken, and by which version of kernelflow.
    pub(crate) written: String,
    pub(crate) version: String,
    pub(crate) operators: Vec<SavedOperator>,
    pub(crate) sources: Vec<SavedSource>,
    /// The number that the next new source gets.
    pub(crate) next_source: usize,
    /// All earlier epochs are in the checkpoint, and no later one.
    pub(crate) epoch: u64,
    /// Whether the input had ended, and all that was held had been released.
    pub(crate) finished: bool,
    pub(crate) processes: usize,
    /// For each operator, its rows since the input last ended.
    pub(crate) summaries: Vec<RunSummary>,
    pub(crate) outputs: Vec<OutputMark>,
    pub(crate) key_files: Vec<KeyFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedOperator {
    pub(crate) name: String,
    /// The index of the source that its records come from, perhaps through other operators.
    pub(crate) source: usize,
    /// The index of the operator whose rows are its records.
    pub(crate) upstream: Option<usize>,
    /// The operator's options and its source's as they were typed, for people to read. In format 1 they are the only
    /// record of the settings.
    pub(crate) flags: Flags,
    #[serde(flatten)]
    pub(crate) description: Description,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedSource {
    pub(crate) name: String,
    /// The number in the names of its logs, which stays as other sources come and go.
    pub(crate) number: usize,
    /// The columns that the options named, and those that were settled on.
    pub(crate) request: ColumnRequest,
    pub(crate) columns: ResolvedColumns,
    /// The options that name no column.
    pub(crate) options: SavedOptions,
    /// The columns of the records in log segments of format 1, which do not name their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) format_1_columns: Option<ColumnNames>,
    /// Every input that the source has been given. A record knows its own input by the index.
    pub(crate) inputs: Vec<SavedInput>,
}

/// One process's share of a checkpoint, once that is on disk.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Part {
    /// How far each input has been read, as `((source, input), progress)`.
    pub(crate) positions: Vec<((usize, u32), Progress)>,
    pub(crate) outputs: Vec<OutputMark>,
    pub(crate) summaries: Vec<RunSummary>,
    pub(crate) key_files: Vec<KeyFile>,
}

/// The manifest's file. The checksum covers the text of `checkpoint` exactly as it stands there.
#[derive(Serialize, Deserialize)]
struct Envelope {
    format: u32,
    xxh3: u64,
    checkpoint: Box<RawValue>,
}

impl SavedSource {
    pub(crate) fn saved_columns(&self) -> SavedColumns<'_> {
        SavedColumns { request: &self.request, columns: &self.columns, inputs: &self.inputs }
    }

    /// Whether the source has had a log, which may hold records from after the checkpoint.
    pub(crate) fn has_log(&self) -> bool {
        self.inputs.iter().any(|input| input.place.is_pipe() && input.place.name.starts_with(LOG_PREFIX))
    }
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
            for (sum, summary) in manifest.summaries.iter_mut().zip(&part.summaries) {
                sum.add(summary);
            }
            manifest.outputs.extend(part.outputs);
            manifest.key_files.extend(part.key_files);
        }
        manifest
    }

    /// The index of the operator with the `wanted` name, or of the only one.
    pub(crate) fn choose_operator(&self, wanted: Option<&str>) -> Result<usize, SettingError> {
        let names = Vec::from_iter(self.operators.iter().map(|operator| operator.name.as_str()));
        let found = match wanted {
            Some(wanted) => names.iter().position(|&name| name == wanted),
            None => (names.len() == 1).then_some(0),
        };
        let allowed = format!("each operator has its own windows; choose among {}", names.join(", "));
        found.ok_or_else(|| SettingError::new("operator", wanted.unwrap_or("left out"), allowed))
    }

    /// The size of the key files.
    pub(crate) fn key_bytes(&self) -> u64 {
        self.key_files.iter().map(|file| file.bytes).sum()
    }

    /// The inputs of all the sources.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &SavedInput> {
        self.sources.iter().flat_map(|source| &source.inputs)
    }

    /// Marks no input as unread, at the end of a run that has read its inputs and warned of any others.
    pub(crate) fn clear_unread(&mut self) {
        for input in self.sources.iter_mut().flat_map(|source| &mut source.inputs) {
            input.unread = false;
        }
    }

    pub(super) fn write(&self, folder: &Path) -> io::Result<()> {
        let checkpoint = RawValue::from_string(serde_json::to_string_pretty(self)?)?;
        let envelope = Envelope { format: FORMAT, xxh3: xxh3_64(checkpoint.get().as_bytes()), checkpoint };
        let mut file = File::create(folder.join(FILE_NAME))?;
        file.write_all((serde_json::to_string(&envelope)? + "\n").as_bytes())?;
        file.sync_all()
    }

    /// The manifest in a checkpoint's folder, and the format that it was written in. An intact manifest of a
    /// later format is [`io::ErrorKind::Unsupported`].
    pub(super) fn read(folder: &Path) -> io::Result<(Self, u32)> {
        let damaged = |cause: serde_json::Error| in_file(FILE_NAME, damage(cause));
        let bytes = fs::read(folder.join(FILE_NAME)).map_err(|error| in_file(FILE_NAME, error))?;
        let Envelope { format, xxh3, checkpoint } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if xxh3 != xxh3_64(checkpoint.get().as_bytes()) {
            return Err(in_file(FILE_NAME, damage("its checksum is wrong")));
        }
        let manifest = match format {
            1 => format1::read_manifest(checkpoint.get()),
            FORMAT => serde_json::from_str(checkpoint.get()),
            _ => {
                let problem = format!(
                    "it has format {format}, and this version of kernelflow reads formats 1 to {FORMAT}"
                );
                return Err(io::Error::new(io::ErrorKind::Unsupported, problem));
            }
        };
        Ok((manifest.map_err(damaged)?, format))
    }
}
