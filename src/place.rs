//! Where a file was when a job used it.

use std::path::Path;

use serde::{Deserialize, Serialize};

/// The location of an input or an output. Manifests store it as JSON, under these fields' names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Place {
    /// The name that the user gave.
    pub(crate) name: String,
    /// The absolute path, which is empty for a pipe.
    pub(crate) path: String,
    /// The name of the machine, which is empty for a pipe.
    pub(crate) host: String,
    /// The index in its cluster of the process that used the file.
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

    /// Whether both are on this machine, and their paths lead to one file that exists, however they are spelled.
    pub(crate) fn leads_to(&self, other: &Self) -> bool {
        let here = gethostname::gethostname().display().to_string();
        self.host == here
            && other.host == here
            && same_file::is_same_file(&self.path, &other.path).unwrap_or(false)
    }

    pub(crate) fn is_pipe(&self) -> bool {
        self.path.is_empty()
    }

    /// Whether both places should be one file. The same path on two machines is two files, but a
    /// process's machine may be renamed, as a container's is at every start.
    pub(crate) fn is_file(&self, other: &Self) -> bool {
        !self.is_pipe()
            && self.path == other.path
            && (self.host == other.host || self.process == other.process)
    }
}
