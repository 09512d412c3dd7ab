//! All that a job keeps on disk. `docs/checkpoints.md` specifies the format.
//!
//! A [`folder`] holds the latest two [`checkpoint`]s, the write-ahead [`log`]s and the stored [`queries`]. A checkpoint
//! is a [`manifest`] and, from every worker and operator, a [`key_file`], whose bytes the engine makes.
//! A running job reaches them through its [`storage`]. [`format1`] reads the manifests of earlier versions.
//! The folder also has the [`beginnings`] of followed files, and a restart first looks for any [`loss`] in its logs.
//! If the checkpoints are in an object [`store`], each process has a folder of its own.

mod beginnings;
mod checkpoint;
mod folder;
mod format1;
#[cfg(test)]
mod fuzz;
mod key_file;
mod log;
mod loss;
mod manifest;
mod queries;
mod storage;
mod store;

use std::fmt::Display;
use std::io::{self, ErrorKind};

pub(crate) use beginnings::recall_beginning;
pub(crate) use checkpoint::Checkpoint;
pub(crate) use folder::Folder;
pub(crate) use key_file::KeyFile;
use key_file::KeyWriter;
pub(crate) use log::logs;
use log::{prune_log, remove_log};
pub(crate) use loss::LogLosses;
pub(crate) use manifest::{FORMAT, Manifest, Part, SavedOperator, SavedSource};
pub(crate) use queries::{QueryFiles, StoredQuery};
pub(crate) use storage::{Inheritance, SavedKeys, Storage, save_shards};
pub(crate) use store::{StateView, Store, StoreAddress};

/// A log's folder is named by this, the number of its source, a dash and its process.
const LOG_PREFIX: &str = "log-";

/// The error for bytes that are not those that were written.
fn damage(cause: impl Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.to_string())
}

/// Whether an error shows that a file is wrong or gone. Any other error may pass, and says nothing of the file.
fn is_damage(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::NotFound | ErrorKind::UnexpectedEof)
}

/// The same kind of error, with the name of its file in front.
fn in_file(name: &str, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{name}: {error}"))
}
