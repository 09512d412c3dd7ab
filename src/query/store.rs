//! The queries that were added to a running job: a file for each, in its state folder.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Spec;
use crate::codec::FORMAT;
use crate::durable::{replace, sync_folder};

#[derive(Clone)]
pub(super) struct Store(PathBuf);

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    query: T,
}

impl Store {
    pub(super) fn new(state: &Path) -> Self {
        Self(state.join("queries"))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.json"))
    }

    /// An error names the file.
    pub(super) fn load(&self) -> io::Result<Vec<(String, Spec)>> {
        let mut queries = Vec::new();
        for entry in self.0.is_dir().then(|| fs::read_dir(&self.0)).transpose()?.into_iter().flatten() {
            let file = entry?.file_name();
            let Some(name) = file.to_str().and_then(|file| file.strip_suffix(".json")) else { continue };
            let read = || match serde_json::from_slice(&fs::read(self.path(name))?)? {
                Stored::<serde_json::Value> { format: ..=FORMAT, query } => Ok(Spec::deserialize(query)?),
                _ => Err(io::Error::other("a later version of kernelflow wrote it")),
            };
            let named = |error: io::Error| io::Error::other(format!("queries/{name}.json: {error}"));
            queries.push((name.to_owned(), read().map_err(named)?));
        }
        Ok(queries)
    }

    /// Durably saves a query, or removes it.
    pub(super) fn set(&self, name: &str, spec: Option<&str>) -> io::Result<()> {
        let Some(spec) = spec else {
            return match fs::remove_file(self.path(name)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
                _ => sync_folder(&self.0),
            };
        };
        if !self.0.is_dir() {
            fs::create_dir_all(&self.0)?;
            sync_folder(&self.0.join(".."))?;
        }
        let query: &serde_json::value::RawValue = serde_json::from_str(spec)?;
        replace(&self.path(name), &serde_json::to_vec(&Stored { format: FORMAT, query })?)
    }
}
