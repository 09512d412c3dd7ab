//! Why a run stops.

use std::io;

use crate::SettingError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// An option has a value that is not allowed.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// An input that cannot be read as it is described.
    #[error("{name}: {problem}")]
    Input { name: String, problem: String },
    /// A file, a socket or a thread, by its name, met an error of the operating system.
    #[error("{name}: {error}")]
    Io { name: String, error: io::Error },
    /// The run began, and its input stopped it or was mostly unusable.
    #[error("{0}")]
    Stopped(String),
    /// A checkpoint or a peer does not go with this command. No output has been touched.
    #[error("{0}")]
    Refused(String),
    /// Another process or a server is missing or has stopped, so starting again may help.
    #[error("{0}")]
    Peer(String),
    #[error("a thread failed; this is a bug in kernelflow")]
    Panicked,
}

impl Error {
    /// 2 if the command must change, 75 if starting it again may help, and otherwise 1.
    pub(crate) fn exit_code(&self) -> u8 {
        match self {
            Self::Setting(_) | Self::Input { .. } | Self::Refused(_) => 2,
            // EX_TEMPFAIL of sysexits.h.
            Self::Peer(_) => 75,
            Self::Io { .. } | Self::Stopped(_) | Self::Panicked => 1,
        }
    }

    /// For `map_err`: names the file that an I/O error is about.
    pub(crate) fn io(name: impl ToString) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io { name: name.to_string(), error }
    }
}
