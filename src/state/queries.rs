//! The queries that were added to a running job: a file for each, in the state folder's `queries/`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::durable::{replace, sync_folder};

/// The version of a query file's layout.
const QUERY_FORMAT: u32 = 1;

/// The contents of one file, with the query as a `Q`.
#[derive(Serialize, Deserialize)]
struct QueryFile<Q> {
    format: u32,
    query: Q,
    /// This field is optional within format 1, and readers that do not know it ignore it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    operator: Option<String>,
}

/// A query that has been read from its file.
pub(crate) struct StoredQuery<Q> {
    pub(crate) name: String,
    pub(crate) query: Q,
    /// The operator that the query was found to ask, if that has been recorded.
    pub(crate) operator: Option<String>,
}

/// The query files of one state folder. Only [`save`](Self::save) creates anything.
#[derive(Clone)]
pub(crate) struct QueryFiles {
    folder: PathBuf,
}

impl QueryFiles {
    pub(crate) fn new(state_folder: &Path) -> Self {
        Self { folder: state_folder.join("queries") }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json"))
    }

    /// Every stored query, in the order of their names. An error names the file.
    pub(crate) fn load<Q: DeserializeOwned>(&self) -> io::Result<Vec<StoredQuery<Q>>> {
        let mut queries = Vec::new();
        if !self.folder.is_dir() {
            return Ok(queries);
        }
        for entry in fs::read_dir(&self.folder)? {
            let file_name = entry?.file_name();
            let Some(name) = file_name.to_str().and_then(|file| file.strip_suffix(".json")) else { continue };
            match self.read(name) {
                Ok(query) => queries.push(query),
                Err(error) => {
                    let problem =
                        format!("queries/{name}.json: {error}; deleting that file removes the query");
                    return Err(io::Error::other(problem));
                }
            }
        }
        queries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(queries)
    }

    fn read<Q: DeserializeOwned>(&self, name: &str) -> io::Result<StoredQuery<Q>> {
        // The format is checked before the query is parsed, since a later one may have other fields.
        let file: QueryFile<serde_json::Value> = serde_json::from_slice(&fs::read(self.path(name))?)?;
        if file.format > QUERY_FORMAT {
            return Err(io::Error::other("a later version of kernelflow wrote it"));
        }
        Ok(StoredQuery { name: name.to_owned(), query: Q::deserialize(file.query)?, operator: file.operator })
    }

    /// Durably saves the query whose text is `json`, in place of any of the same name.
    pub(crate) fn save(&self, name: &str, json: &str, operator: Option<&str>) -> io::Result<()> {
        if !self.folder.is_dir() {
            fs::create_dir_all(&self.folder)?;
            sync_folder(&self.folder.join(".."))?;
        }
        let query: &serde_json::value::RawValue = serde_json::from_str(json)?;
        let file = QueryFile { format: QUERY_FORMAT, query, operator: operator.map(str::to_owned) };
        replace(&self.path(name), &serde_json::to_vec(&file)?)
    }

    /// Durably removes a query, if it is there.
    pub(crate) fn remove(&self, name: &str) -> io::Result<()> {
        match fs::remove_file(self.path(name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => sync_folder(&self.folder),
        }
    }
}
