//! Where each followed file stood when its job first saw it.
//!
//! A checkpoint says nothing of a file until rows have been taken from it, and a new job has no checkpoint until it
//! has had a row. Without this record, a restart could not tell the rotations that it has missed from older ones.

use std::fs;
use std::io;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Folder;
use crate::durable::replace;
use crate::error::Error;
use crate::input::Lineage;
use crate::place::Place;

#[derive(Serialize, Deserialize)]
struct SavedBeginning {
    place: Place,
    lineage: Lineage,
}

/// The stored beginning of the file that a `source` follows at `place`. If there is none, the result of `survey` is stored.
pub(crate) fn recall_beginning(
    folder: &Folder,
    source: &str,
    place: &Place,
    survey: impl FnOnce() -> Result<Lineage, Error>,
) -> Result<Lineage, Error> {
    let ending = format!("-{:016x}.json", xxh3_64(format!("{source}\0{}", place.path).as_bytes()));
    let own_name = format!("followed-{}{ending}", place.process);
    // Another process on the same machine may have been the first to follow the file.
    let mut names = Vec::new();
    for entry in fs::read_dir(folder.path()).map_err(folder.failed())? {
        let name = entry.map_err(folder.failed())?.file_name().display().to_string();
        if name.starts_with("followed-") && name.ends_with(&ending) {
            names.push(name);
        }
    }
    names.sort_by_key(|name| *name != own_name);
    for name in names {
        let bytes = fs::read(folder.path().join(&name)).map_err(folder.failed())?;
        let Ok(saved) = serde_json::from_slice::<SavedBeginning>(&bytes) else {
            return Err(folder.refusal(format_args!(
                "{name} is damaged; delete it to read {} without the rotations that it has now",
                place.name
            )));
        };
        if saved.place.is_file(place) {
            return Ok(saved.lineage);
        }
    }
    let saved = SavedBeginning { place: place.clone(), lineage: survey()? };
    let store =
        || -> io::Result<()> { replace(&folder.path().join(&own_name), &serde_json::to_vec(&saved)?) };
    store().map_err(folder.failed())?;
    Ok(saved.lineage)
}
