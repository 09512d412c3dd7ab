//! The options that decide a job's results as they were typed, for peers to compare and for people to read.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Each option that is not at its default, by its long name, with its values as they were typed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Flags(pub(crate) BTreeMap<String, Vec<String>>);

impl Flags {
    /// The first option that differs, as it is here and as it is in `other`.
    pub(crate) fn difference(&self, other: &Self) -> Option<[String; 2]> {
        let name = self.0.keys().chain(other.0.keys()).find(|&name| self.0.get(name) != other.0.get(name))?;
        let show =
            |flags: &Self| flags.0.get(name).map_or(format!("no --{name}"), |values| typed(name, values));
        Some([show(self), show(other)])
    }
}

fn typed(name: &str, values: &[String]) -> String {
    format!("--{name} {}", values.join(",")).trim_end().to_owned()
}

impl fmt::Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, values) in &self.0 {
            write!(f, " {}", typed(name, values))?;
        }
        Ok(())
    }
}
