//! A query in a pipeline file, and the file that holds its current answer.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::{Answer, Spec};
use crate::durable::replace;
use crate::error::Error;
use crate::output::write_csv;

#[derive(Clone)]
pub(crate) struct Declared {
    pub(crate) name: String,
    pub(crate) spec: Spec,
    /// JSON Lines by its extension, and otherwise CSV. `-` is standard output, which gets only the last answer.
    pub(crate) output: Option<PathBuf>,
}

impl Declared {
    /// The output, unless that is standard output.
    pub(crate) fn file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    /// A reader of the file always sees one whole answer.
    pub(super) fn write(&self, answer: &Answer) -> Result<(), Error> {
        let Some(path) = &self.output else { return Ok(()) };
        let text = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("jsonl" | "ndjson" | "json") => {
                answer.rows.iter().flat_map(|row| row.bytes().chain(*b"\n")).collect()
            }
            _ => csv(answer),
        };
        match self.file() {
            Some(path) => replace(path, &text).map_err(Error::io(path.display())),
            None => io::stdout().write_all(&text).map_err(Error::io("standard output")),
        }
    }
}

fn csv(answer: &Answer) -> Vec<u8> {
    let mut text = Vec::new();
    let mut line = |cells: &mut dyn Iterator<Item = String>| {
        for (index, cell) in cells.enumerate() {
            text.extend((index > 0).then_some(b','));
            write_csv(&mut text, &cell, false);
        }
        text.push(b'\n');
    };
    for (index, row) in answer.rows.iter().enumerate() {
        let fields: IndexMap<String, &RawValue> = serde_json::from_str(row).expect("a row is an object");
        if index == 0 {
            line(&mut fields.keys().cloned());
        }
        let cell = |json: &&RawValue| {
            serde_json::from_str(json.get()).map_or_else(|_| json.get().to_owned(), Option::unwrap_or_default)
        };
        line(&mut fields.values().map(cell));
    }
    text
}
