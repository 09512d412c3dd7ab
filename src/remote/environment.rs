//! Credentials, which come from environment variables and go nowhere but to their server.

use std::env::{self, VarError};

/// The variables whose names start with a prefix.
#[derive(Clone)]
pub(crate) struct Environment(String);

impl Environment {
    pub(crate) fn new(prefix: &str) -> Self {
        Self(format!("{prefix}_"))
    }

    /// For a prefix that the user chose, which must be in use.
    pub(crate) fn chosen(prefix: &str) -> Result<Self, String> {
        let chosen = Self::new(prefix);
        match chosen.names().is_empty() {
            true => Err(format!("no environment variable's name starts with {prefix}_")),
            false => Ok(chosen),
        }
    }

    pub(crate) fn full_name(&self, name: &str) -> String {
        format!("{}{name}", self.0)
    }

    /// Those that are set, without the prefix.
    pub(crate) fn names(&self) -> Vec<String> {
        env::vars_os()
            .filter_map(|(name, _)| Some(name.to_str()?.strip_prefix(&self.0)?.to_owned()))
            .collect()
    }

    /// An empty one is not set.
    pub(crate) fn get(&self, name: &str) -> Result<Option<String>, String> {
        match env::var(self.full_name(name)) {
            Err(VarError::NotUnicode(_)) => Err(format!("{} is not UTF-8", self.full_name(name))),
            value => Ok(value.ok().filter(|value| !value.is_empty())),
        }
    }
}
