//! The options that decide a job's results, as a checkpoint and a peer compare them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Each option that is not at its default, by its long name, with its values as they were typed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Flags(pub(crate) BTreeMap<String, Vec<String>>);

impl Flags {
    /// The first option that differs and is not `free` to, as it is here and as it is in `other`.
    pub(crate) fn difference(&self, other: &Self, free: &[&str]) -> Option<[String; 2]> {
        let mut names = self.0.keys().chain(other.0.keys()).filter(|name| !free.contains(&name.as_str()));
        let name = names.find(|&name| self.0.get(name) != other.0.get(name))?;
        Some(
            [self, other]
                .map(|flags| flags.0.get(name).map_or(format!("no --{name}"), |values| typed(name, values))),
        )
    }
}

fn typed(name: &str, values: &[String]) -> String {
    format!("--{name} {}", values.join(",")).trim_end().to_owned()
}

impl fmt::Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(name, values)| write!(f, " {}", typed(name, values)))
    }
}
