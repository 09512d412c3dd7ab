//! Tells the user of the fields that come and are not read, or not as the user may think.

use std::collections::HashSet;
use std::fmt;
use std::sync::Mutex;

use super::layout::excerpt;
use crate::console::Console;
use crate::locking::locked;

/// So many fields of a source are reported.
const MAX_REPORTED: usize = 100;

pub(crate) struct UnreadFields {
    console: Console,
    /// Whether the user has named the values, and so may well not want the rest.
    are_values_named: bool,
    reported: Mutex<HashSet<String>>,
    warned: Mutex<HashSet<String>>,
}

impl UnreadFields {
    pub(super) fn new(console: Console, are_values_named: bool) -> Self {
        Self { console, are_values_named, reported: Mutex::default(), warned: Mutex::default() }
    }

    /// Reports those of the `names` that are new.
    pub(super) fn report<'a>(&self, names: impl Iterator<Item = &'a str>) {
        let mut reported = locked(&self.reported);
        let mut new = Vec::new();
        for name in names.map(excerpt) {
            if reported.len() < MAX_REPORTED && !reported.contains(name) {
                reported.insert(name.to_owned());
                new.push(format!("{name:?}"));
            }
        }
        let subject = match &new[..] {
            [] => return,
            [only] => format!("the field {only} is"),
            _ => format!("the fields {} are", new.join(", ")),
        };
        if self.are_values_named {
            self.console.note(format_args!("{subject} not read, as --value names others"));
        } else {
            self.console.warn(format_args!(
                "{subject} not read; --wide makes each field a series, and --value chooses among them"
            ));
        }
    }

    /// Gives a `warning`, unless it has been given before.
    pub(super) fn warn_once(&self, warning: String) {
        let mut warned = locked(&self.warned);
        if warned.len() < MAX_REPORTED && warned.insert(warning.clone()) {
            self.console.warn(warning);
        }
    }
}

impl fmt::Debug for UnreadFields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UnreadFields").finish_non_exhaustive()
    }
}
