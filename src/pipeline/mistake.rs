//! Mistakes in a pipeline file, and finding the key that an error is about.

use std::fmt::Display;

use super::table::TomlTable;

#[derive(Debug, PartialEq)]
pub(super) struct Mistake {
    /// The index of the table in the document.
    pub(super) table: usize,
    /// The key at fault, which is to be withdrawn from its table.
    pub(super) key: Option<String>,
    /// The key that `key` is a misspelling of. Its absence is not reported as a second mistake.
    pub(super) meant: Option<String>,
    /// The line in the file, or `None` for the command line.
    pub(super) line: Option<usize>,
    pub(super) text: String,
    /// The mistake only follows from an earlier one's key being withdrawn, and is not reported.
    pub(super) follows: bool,
}

impl Mistake {
    /// A mistake that belongs to no key, such as one of syntax.
    pub(super) fn at_line(line: usize, text: impl Display) -> Self {
        Self { table: 0, key: None, meant: None, line: Some(line), text: text.to_string(), follows: false }
    }

    /// Places an error that speaks of flags at the first of them that is a key in these tables, or
    /// else at the first table's header.
    pub(super) fn blaming(tables: &[&TomlTable], error: impl Display) -> Self {
        let (text, keys) = flags_to_keys(&error.to_string());
        let is_withdrawn = |key: &String| tables.iter().any(|table| table.has_withdrawn(key));
        for key in &keys {
            if let Some(table) = table_at_fault(tables, key, &text) {
                // The first flag in a message is the one that the message is about.
                let follows = *key != keys[0] && is_withdrawn(&keys[0]);
                return Self { follows, ..table.mistake(key, text) };
            }
        }
        Self { follows: keys.iter().any(is_withdrawn), ..tables[0].fault(text) }
    }
}

/// Among the tables that have `key`, the one whose value `message` quotes, or else the first.
fn table_at_fault<'a>(tables: &[&'a TomlTable], key: &str, message: &str) -> Option<&'a TomlTable> {
    let is_quoted = |value: &str| message.contains(&format!("`{key}` {:?}", value.trim()));
    for table in tables {
        if table.texts(key).iter().any(|list| list.split(',').any(is_quoted) || is_quoted(list)) {
            return Some(table);
        }
    }
    tables.iter().copied().find(|table| table.key(key).is_some())
}

impl TomlTable {
    /// A mistake at the key's line, or at the header if the table lacks the key.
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

/// Rewrites each `--flag` in a message as `` `flag` ``. Also returns those keys, in order.
pub(super) fn flags_to_keys(message: &str) -> (String, Vec<String>) {
    let mut text = String::new();
    let mut keys = Vec::new();
    for word in message.split_inclusive([' ', '(']) {
        if let Some(flag) = word.strip_prefix("--")
            && flag.starts_with(|c: char| c.is_ascii_lowercase())
        {
            let end = flag.find(|c: char| !c.is_ascii_alphanumeric() && c != '-').unwrap_or(flag.len());
            let (key, rest) = flag.split_at(end);
            text.extend(["`", key, "`", rest]);
            keys.push(key.to_owned());
        } else {
            text.push_str(word);
        }
    }
    (text, keys)
}
