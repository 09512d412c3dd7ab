//! Where a file was when a job used it.

use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Place {
    /// As the user named it.
    pub(crate) name: String,
    /// Absolute. It is empty for a pipe.
    pub(crate) path: String,
    pub(crate) host: String,
    pub(crate) process: usize,
}

impl Place {
    pub(crate) fn of_file(path: &Path, process: usize) -> Self {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Self {
            name: path.display().to_string(),
            path: absolute.display().to_string(),
            host: gethostname::gethostname().display().to_string(),
            process,
        }
    }

    pub(crate) fn of_pipe(name: String, process: usize) -> Self {
        Self { name, path: String::new(), host: String::new(), process }
    }

    pub(crate) fn is_pipe(&self) -> bool {
        self.path.is_empty()
    }

    /// Whether both should be one file. The same path on two machines is two files, but a
    /// process's machine may be renamed, as a container's is at every start.
    pub(crate) fn is_file(&self, other: &Self) -> bool {
        !self.is_pipe()
            && self.path == other.path
            && (self.host == other.host || self.process == other.process)
    }
}
