//! One published checkpoint, and the reading of its keys.

use std::io;
use std::path::{Path, PathBuf};

use super::Manifest;
use super::key_file::SILENCES_SLOT;
use crate::codec;
use crate::engine::Silences;
use crate::error::Error;

pub(crate) struct Checkpoint {
    pub(crate) number: u64,
    pub(crate) path: PathBuf,
    /// The format that the checkpoint was written in. A manifest of format 1 lacks its operators' descriptions and its
    /// sources' options until the job has upgraded it.
    pub(crate) format: u32,
    pub(crate) manifest: Manifest,
}

impl Checkpoint {
    /// Reads the manifest alone.
    pub(super) fn open(number: u64, path: &Path) -> io::Result<Self> {
        let (manifest, format) = Manifest::read(path)?;
        Ok(Self { number, path: path.to_owned(), format, manifest })
    }

    /// Checks every byte of the key files against its checksum.
    pub(super) fn verify(&self) -> io::Result<()> {
        for file in &self.manifest.key_files {
            file.read(&self.path, |_| true, |_| Ok(()))?;
        }
        Ok(())
    }

    /// The silences of the operator with this index.
    pub(crate) fn silences(&self, operator: usize) -> Result<Silences, Error> {
        let mut silences = Silences::default();
        for file in
            self.manifest.key_files.iter().filter(|file| (file.operator, file.worker) == (operator, 0))
        {
            let take = |json: &[u8]| Ok(Silences::from_json(json).map(|saved| silences = saved)?);
            file.read(&self.path, |slot| slot == SILENCES_SLOT, take)
                .map_err(Error::io(self.path.display()))?;
        }
        Ok(silences)
    }

    /// Gives `take` the bytes of each `wanted` slot of the operator with this index.
    pub(crate) fn read_slots(
        &self,
        operator: usize,
        mut wanted: impl FnMut(usize) -> bool,
        mut take: impl FnMut(&[u8]) -> Result<(), codec::Error>,
    ) -> Result<(), Error> {
        for file in self.manifest.key_files.iter().filter(|file| file.operator == operator) {
            file.read(
                &self.path,
                |slot| slot != SILENCES_SLOT && wanted(slot),
                |body| take(body).map_err(io::Error::other),
            )
            .map_err(Error::io(self.path.display()))?;
        }
        Ok(())
    }
}
