//! Mistakes in a pipeline file, and finding the key that an error is about.

use std::fmt::Display;

use super::table::Table;

#[derive(Debug, PartialEq)]
pub(super) struct Mistake {
    pub(super) table: usize,
    /// The key to withdraw.
    pub(super) key: Option<String>,
    /// The key that it is a misspelling of, whose lack is no mistake of its own.
    pub(super) meant: Option<String>,
    /// `None` for the command line.
    pub(super) line: Option<usize>,
    pub(super) text: String,
    /// It is only there because a key has been withdrawn.
    pub(super) follows: bool,
}

impl Mistake {
    pub(super) fn at_line(line: usize, text: impl Display) -> Self {
        Self { table: 0, key: None, meant: None, line: Some(line), text: text.to_string(), follows: false }
    }

    /// An error that speaks of flags, at the first key of these tables that it names. Among
    /// several tables with that key, the one whose value it quotes is at fault.
    pub(super) fn blaming(tables: &[&Table], error: impl Display) -> Self {
        let (text, named) = with_keys(&error.to_string());
        let culprit = named.iter().find_map(|name| {
            let holders = || tables.iter().filter(|table| table.key(name).is_some());
            let is_quoted = |value: &str| text.contains(&format!("`{name}` {:?}", value.trim()));
            let quoted = holders().find(|table| {
                table.texts(name).iter().any(|list| list.split(',').chain([&list[..]]).any(is_quoted))
            });
            Some((quoted.or_else(|| holders().next())?, name))
        });
        let lacks = |name: &String| tables.iter().any(|table| table.has_withdrawn(name));
        match culprit {
            Some((table, name)) if *name == named[0] => table.mistake(name, text),
            Some((table, name)) => Self { follows: lacks(&named[0]), ..table.mistake(name, text) },
            None => Self { follows: named.iter().any(lacks), ..tables[0].fault(text) },
        }
    }
}

impl Table {
    /// At the key's line, or at the header if the key is lacking.
    pub(super) fn mistake(&self, key: &str, text: impl Display) -> Mistake {
        match self.key(key) {
            Some(key) => Mistake { key: Some(key.name.clone()), line: key.line, ..self.fault(text) },
            None => Mistake { follows: self.has_withdrawn(key), ..self.fault(text) },
        }
    }

    /// A mistake of the table as a whole.
    pub(super) fn fault(&self, text: impl Display) -> Mistake {
        Mistake { table: self.index, ..Mistake::at_line(self.line, text) }
    }
}

/// A message with `` `key` `` for each `--flag` in it, and those keys.
pub(super) fn with_keys(message: &str) -> (String, Vec<String>) {
    let (mut text, mut keys) = (String::new(), Vec::new());
    for word in message.split_inclusive([' ', '(']) {
        match word.strip_prefix("--").filter(|flag| flag.starts_with(|c: char| c.is_ascii_lowercase())) {
            Some(flag) => {
                let end = flag.find(|c: char| !c.is_ascii_alphanumeric() && c != '-').unwrap_or(flag.len());
                text.extend(["`", &flag[..end], "`", &flag[end..]]);
                keys.push(flag[..end].to_owned());
            }
            None => text.push_str(word),
        }
    }
    (text, keys)
}

/// The name that was probably meant.
pub(super) fn nearest<'a>(typed: &str, names: &[&'a str]) -> Option<&'a str> {
    let typed = typed.to_lowercase().replace('_', "-");
    let distances = names.iter().map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), *name));
    distances.min().filter(|(distance, name)| *distance <= name.len().div_ceil(4)).map(|(_, name)| name)
}

/// The name that was probably meant, or else all of them.
pub(super) fn suggestion(typed: &str, names: &[&str]) -> String {
    match nearest(typed, names) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("choose among {}", names.join(", ")),
    }
}
