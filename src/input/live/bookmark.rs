//! How far a live input has been taken, as a checkpoint keeps it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Bookmark {
    /// The number of a log's next entry.
    Log(u64),
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Log(next) => write!(f, "{next} entries taken"),
        }
    }
}
