//! A job's state on disk. `docs/checkpoints.md` specifies the format.
//!
//! A [`folder`] holds the latest two checkpoints. Each is a [`manifest`] and, from every worker
//! and operator, a file of key [`slots`].

mod folder;
mod manifest;
mod slots;

pub(crate) use folder::{Checkpoint, Folder};
pub(crate) use manifest::{Identity, Manifest, Part, SavedSource};
pub(crate) use slots::{KeyFile, KeyWriter};
