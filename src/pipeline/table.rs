//! One table of a pipeline file, with the line of each of its keys.

use std::fmt;

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Section {
    /// The keys above the first header.
    Job,
    Source,
    Operator,
    Query,
    Sink,
}

impl Section {
    /// Those that hold tables, by the word that starts their headers.
    pub(super) const NAMED: [(&str, Self); 4] = [
        ("source", Self::Source),
        ("operator", Self::Operator),
        ("query", Self::Query),
        ("sink", Self::Sink),
    ];
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMED.iter().find(|(_, section)| section == self).map_or("job", |(word, _)| word))
    }
}

pub(super) struct Table {
    /// Its place in the document.
    pub(super) index: usize,
    pub(super) section: Section,
    pub(super) name: String,
    /// That of its header.
    pub(super) line: usize,
    pub(super) keys: Vec<Key>,
    /// The keys that were mistaken, and have been taken out.
    pub(super) withdrawn: Vec<String>,
}

pub(super) struct Key {
    pub(super) name: String,
    pub(super) value: Value,
    /// `None` if it comes from the command line.
    pub(super) line: Option<usize>,
}

impl Key {
    /// Its value, or each item of its list, as it would be typed after a flag.
    pub(super) fn texts(&self) -> Vec<String> {
        let items = self.value.as_array().map_or(std::slice::from_ref(&self.value), Vec::as_slice);
        items.iter().map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned)).collect()
    }
}

impl Table {
    pub(super) fn key(&self, name: &str) -> Option<&Key> {
        self.keys.iter().find(|key| key.name == name)
    }

    pub(super) fn texts(&self, name: &str) -> Vec<String> {
        self.key(name).map_or(Vec::new(), Key::texts)
    }

    pub(super) fn is_set(&self, switch: &str) -> bool {
        self.key(switch).is_some_and(|key| key.value == true)
    }

    pub(super) fn has_withdrawn(&self, name: &str) -> bool {
        self.withdrawn.iter().any(|withdrawn| withdrawn == name)
    }

    /// Whether the file has the key, rightly or not.
    pub(super) fn mentions(&self, name: &str) -> bool {
        self.key(name).is_some() || self.has_withdrawn(name)
    }

    /// Tells whether it had the key.
    pub(super) fn withdraw(&mut self, name: &str) -> bool {
        self.withdrawn.push(name.to_owned());
        self.keys.extract_if(.., |key| key.name == name).count() > 0
    }

    /// Takes those of the `command`'s options that were given on the command line.
    pub(super) fn override_with(&mut self, command: &Command, matches: &ArgMatches) {
        for arg in command.get_arguments() {
            let id = arg.get_id().as_str();
            if let (Some(name), Some(ValueSource::CommandLine)) = (arg.get_long(), matches.value_source(id)) {
                let given = matches.get_raw(id).into_iter().flatten().map(|text| text.to_string_lossy());
                let value = match Vec::from_iter(given.map(Value::from)) {
                    _ if !arg.get_action().takes_values() => Value::Bool(true),
                    mut values if values.len() == 1 => values.remove(0),
                    values => Value::Array(values),
                };
                self.keys.retain(|key| key.name != name);
                self.keys.push(Key { name: name.to_owned(), value, line: None });
            }
        }
    }
}
