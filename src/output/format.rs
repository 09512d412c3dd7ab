//! The columns of the output, and rows as CSV or JSON Lines.

use std::collections::HashSet;
use std::sync::Arc;

use super::text::{write_csv, write_json};
use crate::record::{Results, write_number, write_time};
use crate::{Cell, Clock, Column, ColumnKind, Schema};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum OutputFormat {
    #[default]
    Csv,
    #[value(alias = "ndjson")]
    Jsonl,
    Parquet,
}

/// How rows are written. Workers share it, so that formatting runs in parallel.
pub(crate) struct Format {
    pub(super) kind: OutputFormat,
    /// `key`, `time`, the values, the estimator's own, and `status`.
    pub(super) columns: Vec<Column>,
    pub(super) clock: Clock,
    raw_text: bool,
    /// What comes before each column's cell.
    openings: Vec<Vec<u8>>,
}

/// One worker's results, with its rows as text if the format is one of text.
pub(crate) struct Piece {
    pub(crate) results: Arc<Results>,
    pub(super) text: Vec<u8>,
    /// Where each row's text starts, and where the last ends.
    pub(super) bounds: Vec<usize>,
}

impl From<Arc<Results>> for Piece {
    fn from(results: Arc<Results>) -> Self {
        Self { results, text: Vec::new(), bounds: Vec::new() }
    }
}

impl Format {
    /// For rows that echo the schema's values and have `own` columns.
    pub(crate) fn new(kind: OutputFormat, schema: &Schema, own: &[Column], raw_text: bool) -> Self {
        let mut columns = vec![Column::new("key", ColumnKind::Text), Column::new("time", ColumnKind::Time)];
        let results = [own, &[Column::new("status", ColumnKind::Text)]].concat();
        let mut taken: HashSet<String> =
            columns.iter().chain(&results).map(|column| column.name.to_lowercase()).collect();
        for name in &schema.values {
            let mut name = name.clone();
            while !taken.insert(name.to_lowercase()) {
                name.insert_str(0, "value_");
            }
            columns.push(Column::new(name, ColumnKind::Number));
        }
        columns.extend(results);
        let opening = |(index, column): (usize, &Column)| match kind {
            OutputFormat::Jsonl => {
                let mut opening = vec![if index == 0 { b'{' } else { b',' }];
                write_json(&mut opening, &column.name);
                opening.push(b':');
                opening
            }
            _ => vec![b','; index.min(1)],
        };
        let openings = columns.iter().enumerate().map(opening).collect();
        Self { kind, columns, clock: schema.clock, raw_text, openings }
    }

    /// What must stay the same throughout a file.
    pub(crate) fn contents(&self) -> String {
        let raw = if self.raw_text && self.kind == OutputFormat::Csv { " with --raw-text" } else { "" };
        format!("{:?}{raw}", self.kind).to_lowercase()
    }

    /// What a file starts with.
    pub(super) fn header(&self) -> Vec<u8> {
        let mut line = Vec::new();
        if self.kind == OutputFormat::Parquet {
            line.extend(super::parquet::MAGIC);
        } else if self.kind == OutputFormat::Csv {
            for (column, opening) in self.columns.iter().zip(&self.openings) {
                line.extend_from_slice(opening);
                self.write_text(&mut line, &column.name);
            }
            line.push(b'\n');
        }
        line
    }

    pub(crate) fn render(&self, results: Arc<Results>) -> Piece {
        match self.kind {
            OutputFormat::Csv => self.render_text::<false>(results),
            OutputFormat::Jsonl => self.render_text::<true>(results),
            OutputFormat::Parquet => results.into(),
        }
    }

    fn render_text<const JSON: bool>(&self, results: Arc<Results>) -> Piece {
        let mut text = Vec::with_capacity(results.heads.len() * self.columns.len() * 16);
        let mut bounds = Vec::with_capacity(results.heads.len() + 1);
        bounds.push(0);
        for head in &results.heads {
            let (row, mut openings) = (results.row(head), self.openings.iter());
            let mut open = |text: &mut Vec<u8>| match JSON {
                true => text.extend_from_slice(openings.next().map_or(&[], Vec::as_slice)),
                false => text.push(b','),
            };
            let write_time = |text: &mut Vec<u8>, time| {
                let quote = (JSON && self.clock == Clock::Dates).then_some(b'"');
                text.extend(quote);
                write_time(text, time, self.clock, head.places);
                text.extend(quote);
            };
            if JSON {
                open(&mut text);
            }
            self.write_text(&mut text, results.keys.get(head.key));
            open(&mut text);
            write_time(&mut text, head.time);
            for value in row.values {
                open(&mut text);
                match value.is_nan() {
                    true if JSON => text.extend_from_slice(b"null"),
                    true => {}
                    false => write_number(&mut text, *value),
                }
            }
            for cell in row.cells {
                open(&mut text);
                match cell {
                    Cell::Empty if JSON => text.extend_from_slice(b"null"),
                    Cell::Empty => {}
                    Cell::Number(number) => write_number(&mut text, *number),
                    Cell::Integer(integer) => {
                        text.extend_from_slice(itoa::Buffer::new().format(*integer).as_bytes())
                    }
                    Cell::Time(time) => write_time(&mut text, *time),
                    Cell::Text(cell) => self.write_text(&mut text, cell),
                }
            }
            open(&mut text);
            self.write_text(&mut text, row.status.as_str());
            text.extend_from_slice(if JSON { b"}\n" } else { b"\n" });
            bounds.push(text.len());
        }
        Piece { results, text, bounds }
    }

    #[inline]
    fn write_text(&self, line: &mut Vec<u8>, text: &str) {
        if self.kind == OutputFormat::Jsonl {
            write_json(line, text)
        } else {
            write_csv(line, text, self.raw_text)
        }
    }
}
