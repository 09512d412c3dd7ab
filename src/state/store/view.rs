//! A state to look at, wherever it is.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::bucket::Bucket;
use super::head::Head;
use super::{StoreAddress, local};
use crate::console::Console;
use crate::error::Error;
use crate::state::{Checkpoint, Folder};

/// A state folder, or a temporary copy of what a store holds. Making one changes nothing in the store.
pub(crate) struct StateView {
    given: PathBuf,
    copy: Option<TempDir>,
}

impl StateView {
    pub(crate) fn of(state: &Path) -> Result<Self, Error> {
        let Some(address) = StoreAddress::of(state)? else {
            return Ok(Self { given: state.into(), copy: None });
        };
        let bucket = Bucket::open(address, &Console::warnings_only())?;
        let (head, _) = Head::read(&bucket)?;
        let copy = TempDir::new().map_err(Error::io("the temporary folder"))?;
        let folder = Folder::new(copy.path());
        local::identity(&folder).map_err(folder.failed())?;
        local::fetch_manifests(&bucket, &folder, &head.checkpoints)?;
        local::fetch_keys(&bucket, &folder, &head.checkpoints)?;
        local::fetch_small_files(&bucket, &folder, true, false)?;
        if head.is_running {
            folder.set_running(true)?;
        }
        Ok(Self { given: state.into(), copy: Some(copy) })
    }

    pub(crate) fn path(&self) -> &Path {
        self.copy.as_ref().map_or(&self.given, TempDir::path)
    }

    /// What to call one of the state's checkpoints.
    pub(crate) fn name_of(&self, checkpoint: &Checkpoint) -> String {
        match self.copy {
            Some(_) => format!("checkpoint {} of {}", checkpoint.number, self.given.display()),
            None => checkpoint.path.display().to_string(),
        }
    }
}
