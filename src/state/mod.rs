//! A job's state on disk. `docs/checkpoints.md` specifies the format.
//!
//! A [`folder`] holds the latest two checkpoints. Each is a [`manifest`] and, from every worker
//! and operator, a file of keys, a [`key_file`].

mod folder;
mod key_file;
mod log;
mod manifest;
mod queries;
mod storage;

pub(crate) use folder::{Checkpoint, Folder};
pub(crate) use key_file::KeyFile;
use key_file::KeyWriter;
pub(crate) use log::logs;
use log::prune_log;
pub(crate) use manifest::{Identity, Manifest, Part, SavedSource};
pub(crate) use queries::{QueryFiles, StoredQuery};
pub(crate) use storage::Storage;
