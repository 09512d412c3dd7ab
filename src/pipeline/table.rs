//! One table of a pipeline file, with the line of each of its keys.

use std::fmt;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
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
    /// The sections that hold named tables, by the word that starts their headers.
    pub(super) const NAMED: [(&str, Self); 4] = [
        ("source", Self::Source),
        ("operator", Self::Operator),
        ("query", Self::Query),
        ("sink", Self::Sink),
    ];
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::NAMED.iter().find(|(_, section)| section == self) {
            Some((word, _)) => f.write_str(word),
            None => f.write_str("job"),
        }
    }
}

pub(super) struct TomlTable {
    /// The table's index in the document.
    pub(super) index: usize,
    pub(super) section: Section,
    pub(super) name: String,
    /// The line of the table's header.
    pub(super) line: usize,
    pub(super) keys: Vec<TomlKey>,
    /// The keys that were mistaken, and have been taken out.
    pub(super) withdrawn: Vec<String>,
}

pub(super) struct TomlKey {
    pub(super) name: String,
    pub(super) value: Value,
    /// The line in the file, or `None` if the key comes from the command line.
    pub(super) line: Option<usize>,
}

impl TomlKey {
    /// The key's value, or each item of its list, as it would be typed after a flag.
    pub(super) fn texts(&self) -> Vec<String> {
        match &self.value {
            Value::Array(items) => items.iter().map(unquoted).collect(),
            value => vec![unquoted(value)],
        }
    }
}

/// A value as it would be typed. A table becomes words such as `key=boiler-* limits=5:90`.
fn unquoted(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Object(fields) => {
            let mut words = Vec::new();
            for (name, value) in fields {
                let texts = match value {
                    Value::Array(items) => items.iter().map(unquoted).collect(),
                    Value::Object(pairs) => {
                        pairs.iter().map(|(name, value)| format!("{name}={}", unquoted(value))).collect()
                    }
                    value => vec![unquoted(value)],
                };
                words.extend(texts.iter().map(|text| format!("{name}={text}")));
            }
            shlex::Quoter::new()
                .allow_nul(true)
                .join(words.iter().map(String::as_str))
                .expect("NUL is allowed")
        }
        value => value.to_string(),
    }
}

impl TomlTable {
    pub(super) fn key(&self, name: &str) -> Option<&TomlKey> {
        self.keys.iter().find(|key| key.name == name)
    }

    /// The [`TomlKey::texts`] of a key, or none if the table lacks it.
    pub(super) fn texts(&self, name: &str) -> Vec<String> {
        self.key(name).map_or(Vec::new(), TomlKey::texts)
    }

    pub(super) fn is_set(&self, switch: &str) -> bool {
        self.key(switch).is_some_and(|key| key.value == true)
    }

    pub(super) fn has_withdrawn(&self, name: &str) -> bool {
        self.withdrawn.iter().any(|withdrawn| withdrawn == name)
    }

    /// Whether the file has the key, even if it has been withdrawn.
    pub(super) fn mentions(&self, name: &str) -> bool {
        self.key(name).is_some() || self.has_withdrawn(name)
    }

    /// Takes a mistaken key out, so that the rest can be checked. Returns whether the table had it.
    pub(super) fn withdraw(&mut self, name: &str) -> bool {
        self.withdrawn.push(name.to_owned());
        let had_key = self.key(name).is_some();
        self.keys.retain(|key| key.name != name);
        had_key
    }

    /// Replaces the table's keys with those options of `command` that were given on the command line.
    pub(super) fn override_with(&mut self, command: &Command, matches: &ArgMatches) {
        for arg in command.get_arguments() {
            if let Some(name) = arg.get_long()
                && matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
            {
                self.keys.retain(|key| key.name != name);
                self.keys.push(TomlKey {
                    name: name.to_owned(),
                    value: given_value(arg, matches),
                    line: None,
                });
            }
        }
    }
}

/// What the command line gave for `arg`, as the file would have it.
fn given_value(arg: &Arg, matches: &ArgMatches) -> Value {
    if !arg.get_action().takes_values() {
        return Value::Bool(true);
    }
    let texts = matches.get_raw(arg.get_id().as_str()).into_iter().flatten();
    let mut values: Vec<_> = texts.map(|text| Value::from(text.to_string_lossy())).collect();
    if values.len() == 1 { values.remove(0) } else { Value::Array(values) }
}
