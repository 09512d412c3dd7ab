//! A query in a pipeline file, and the file that holds its current answer.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::results::Answer;
use super::spec::Spec;
use crate::durable::replace;
use crate::error::Error;
use crate::output::write_csv;

#[derive(Clone)]
pub(crate) struct DeclaredQuery {
    pub(crate) name: String,
    pub(crate) spec: Spec,
    /// Where the answer is written: as JSON Lines by the extension, and otherwise as CSV.
    /// `-` is standard output, which gets only the last answer.
    pub(crate) output: Option<PathBuf>,
}

impl DeclaredQuery {
    /// The output, unless that is standard output.
    pub(crate) fn file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    /// Writes the answer to the output. A reader of the file always sees one whole answer.
    pub(super) fn write(&self, answer: &Answer) -> Result<(), Error> {
        let Some(path) = &self.output else { return Ok(()) };
        let text = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("jsonl" | "ndjson" | "json") => to_json_lines(answer),
            _ => to_csv(answer),
        };
        match self.file() {
            Some(path) => replace(path, &text).map_err(Error::io(path.display())),
            None => io::stdout().write_all(&text).map_err(Error::io("standard output")),
        }
    }
}

fn to_json_lines(answer: &Answer) -> Vec<u8> {
    let mut text = Vec::new();
    for row in &answer.rows {
        text.extend_from_slice(row.as_bytes());
        text.push(b'\n');
    }
    text
}

/// The first row's fields make the header.
fn to_csv(answer: &Answer) -> Vec<u8> {
    let mut text = Vec::new();
    for (index, row) in answer.rows.iter().enumerate() {
        let fields: IndexMap<String, &RawValue> = serde_json::from_str(row).expect("a row is an object");
        if index == 0 {
            write_csv_line(&mut text, fields.keys().cloned());
        }
        write_csv_line(&mut text, fields.values().map(|json| csv_cell(json)));
    }
    text
}

/// A string loses its quotes, null becomes empty, and any other value keeps its JSON.
fn csv_cell(json: &RawValue) -> String {
    match serde_json::from_str::<Option<String>>(json.get()) {
        Ok(text) => text.unwrap_or_default(),
        Err(_) => json.get().to_owned(),
    }
}

fn write_csv_line(text: &mut Vec<u8>, cells: impl Iterator<Item = String>) {
    for (index, cell) in cells.enumerate() {
        if index > 0 {
            text.push(b',');
        }
        write_csv(text, &cell, false);
    }
    text.push(b'\n');
}
