//! Why a run stops.

use std::io;

use crate::SettingError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// An input that cannot be read as it is described.
    #[error("{name}: {problem}")]
    Input { name: String, problem: String },
    #[error("{name}: {error}")]
    Io { name: String, error: io::Error },
    /// The run began, and its input stopped it or was mostly unusable.
    #[error("{0}")]
    Stopped(String),
    #[error("a thread failed; this is a bug in kernelflow")]
    Panicked,
}

impl Error {
    /// For `map_err`: names the file that an I/O error is about.
    pub(crate) fn io(name: impl ToString) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io { name: name.to_string(), error }
    }
}
