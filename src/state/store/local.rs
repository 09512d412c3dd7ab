//! A process's local folder, which looks like a state folder: it has that process's logs, and copies of the rest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use bytes::Bytes;

use super::bucket::Bucket;
use super::head::Published;
use crate::durable::{replace, sync_folder};
use crate::error::Error;
use crate::state::log::COUNT_PREFIX;
use crate::state::loss::create_aside;
use crate::state::{Folder, LOG_PREFIX, manifest};

/// The file with the random number by which the head knows a local folder.
const IDENTITY: &str = "identity";
/// The file in the copy of a checkpoint that names the original.
const ORIGIN: &str = "origin";
/// The store's folder of checkpoints.
pub(super) const CHECKPOINTS: &str = "checkpoints";
/// The store's folder of the small files that change between checkpoints: stored queries, and where topics were begun.
const FILES: &str = "files";
const QUERIES: &str = "queries";
const START_PREFIX: &str = "start-";

/// The contents of small files, by their paths within the local folder.
pub(super) type SmallFiles = BTreeMap<String, Bytes>;

pub(in crate::state) fn is_local_folder(folder: &Folder) -> bool {
    folder.path().join(IDENTITY).exists()
}

/// The folder's identity, which is drawn at the first call.
pub(super) fn identity(folder: &Folder) -> io::Result<u64> {
    let path = folder.path().join(IDENTITY);
    if !path.exists() {
        replace(&path, getrandom::u64()?.to_string().as_bytes())?;
    }
    fs::read_to_string(path)?.parse().map_err(io::Error::other)
}

/// Clears a folder that the last run did not use. Returns where its logs have gone, if it had any.
pub(super) fn clear_stale(folder: &Folder) -> io::Result<Option<PathBuf>> {
    for name in small_files(folder)?.keys() {
        fs::remove_file(folder.path().join(name))?;
    }
    if folder.names(LOG_PREFIX)?.is_empty() && folder.names(COUNT_PREFIX)?.is_empty() {
        return Ok(None);
    }
    let aside = create_aside(folder)?;
    for prefix in [COUNT_PREFIX, LOG_PREFIX] {
        for rest in folder.names(prefix)? {
            let name = format!("{prefix}{rest}");
            fs::rename(folder.path().join(&name), aside.join(name))?;
        }
    }
    sync_folder(folder.path())?;
    Ok(Some(aside))
}

/// Gives the folder the manifests of these `checkpoints`, and no other checkpoint.
pub(super) fn fetch_manifests(
    bucket: &Bucket,
    folder: &Folder,
    checkpoints: &[Published],
) -> Result<(), Error> {
    for number in folder.numbers()? {
        let path = folder.published(number);
        let origin = fs::read_to_string(path.join(ORIGIN)).unwrap_or_default();
        if checkpoints.iter().all(|checkpoint| checkpoint.name() != origin) {
            fs::remove_dir_all(path).map_err(folder.failed())?;
        }
    }
    for checkpoint in checkpoints {
        let path = folder.published(checkpoint.number);
        fs::create_dir_all(&path).map_err(folder.failed())?;
        fs::write(path.join(ORIGIN), checkpoint.name()).map_err(folder.failed())?;
        download(bucket, *checkpoint, manifest::FILE_NAME, &path)?;
    }
    Ok(())
}

/// Gives the folder the key files of the newest of the `checkpoints` that is intact. It has their manifests.
pub(super) fn fetch_keys(bucket: &Bucket, folder: &Folder, checkpoints: &[Published]) -> Result<(), Error> {
    for &published in checkpoints {
        let Ok(checkpoint) = folder.open(published.number) else { continue };
        for file in &checkpoint.manifest.key_files {
            download(bucket, published, &file.name(), &checkpoint.path)?;
        }
        if checkpoint.verify().is_ok() {
            break;
        }
    }
    Ok(())
}

fn download(bucket: &Bucket, checkpoint: Published, file: &str, into: &Path) -> Result<(), Error> {
    bucket.download(&format!("{CHECKPOINTS}/{}/{file}", checkpoint.name()), &into.join(file))
}

fn small_files(folder: &Folder) -> io::Result<SmallFiles> {
    let mut parents =
        Vec::from_iter(folder.names(START_PREFIX)?.iter().map(|rest| format!("{START_PREFIX}{rest}")));
    if folder.path().join(QUERIES).exists() {
        parents.push(QUERIES.into());
    }
    let mut files = SmallFiles::new();
    for parent in parents {
        for entry in fs::read_dir(folder.path().join(&parent))? {
            let name = format!("{parent}/{}", entry?.file_name().display());
            if !name.ends_with(".json") {
                continue;
            }
            match fs::read(folder.path().join(&name)) {
                // A query may be removed at any moment.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                bytes => _ = files.insert(name, bytes?.into()),
            }
        }
    }
    Ok(files)
}

/// Gives the folder the small files that it lacks, and returns those of the store that it now answers for.
///
/// Only a folder that `keeps_queries` answers for those. If it `is_current`, its own are the newer, and it takes none.
pub(super) fn fetch_small_files(
    bucket: &Bucket,
    folder: &Folder,
    keeps_queries: bool,
    is_current: bool,
) -> Result<SmallFiles, Error> {
    let mut stored = SmallFiles::new();
    for name in bucket.list(FILES)? {
        let Some((parent, file)) = name.split_once('/') else { continue };
        let is_query = parent == QUERIES;
        let is_wanted = if is_query { keeps_queries } else { parent.starts_with(START_PREFIX) };
        if !is_wanted || file.contains(['/', '\\']) {
            continue;
        }
        let Some((bytes, _)) = bucket.get(&format!("{FILES}/{name}"))? else { continue };
        let path = folder.path().join(&name);
        let has_been_removed = is_query && is_current;
        if !path.exists() && !has_been_removed {
            fs::create_dir_all(folder.path().join(parent)).map_err(folder.failed())?;
            replace(&path, &bytes).map_err(folder.failed())?;
        }
        stored.insert(name, bytes);
    }
    Ok(stored)
}

/// Makes the small files that are `stored` the same as the folder's.
pub(super) fn store_small_files(
    bucket: &Bucket,
    folder: &Folder,
    stored: &mut SmallFiles,
) -> Result<(), Error> {
    let own = small_files(folder).map_err(folder.failed())?;
    for (name, bytes) in &own {
        if stored.get(name) != Some(bytes) {
            bucket.put(&format!("{FILES}/{name}"), bytes.clone())?;
        }
    }
    for name in stored.keys().filter(|name| !own.contains_key(*name)) {
        bucket.delete(&format!("{FILES}/{name}"))?;
    }
    *stored = own;
    Ok(())
}
