//! Credentials, which come from environment variables and go nowhere but to their server.

use std::env::{self, VarError};

/// The variables whose names start with a prefix.
#[derive(Clone)]
pub(crate) struct Environment {
    /// The start of each name, with its final underscore.
    prefix: String,
}

impl Environment {
    pub(crate) fn new(prefix: &str) -> Self {
        Self { prefix: format!("{prefix}_") }
    }

    /// The variables under a prefix that the user chose. Fails if there are none.
    pub(crate) fn chosen(prefix: &str) -> Result<Self, String> {
        let chosen = Self::new(prefix);
        if chosen.names().is_empty() {
            return Err(format!("no environment variable's name starts with {prefix}_"));
        }
        Ok(chosen)
    }

    pub(crate) fn full_name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// The names of the variables that are set, without the prefix.
    pub(crate) fn names(&self) -> Vec<String> {
        env::vars_os()
            .filter_map(|(name, _)| Some(name.to_str()?.strip_prefix(&self.prefix)?.to_owned()))
            .collect()
    }

    /// The value of a variable. An empty variable counts as not set.
    pub(crate) fn get(&self, name: &str) -> Result<Option<String>, String> {
        match env::var(self.full_name(name)) {
            Err(VarError::NotUnicode(_)) => Err(format!("{} is not UTF-8", self.full_name(name))),
            Ok(value) if !value.is_empty() => Ok(Some(value)),
            Ok(_) | Err(VarError::NotPresent) => Ok(None),
        }
    }
}
