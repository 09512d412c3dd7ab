//! The columns of the output, and rows as text.

use std::collections::HashSet;
use std::sync::Arc;

use super::id::result_id;
use super::line_protocol::{self, write_point};
use super::text::{Repeat, write_csv, write_json};
use crate::record::{Results, write_number, write_time};
use crate::{Cell, Clock, Column, ColumnKind, Schema};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum OutputFormat {
    #[default]
    Csv,
    #[value(alias = "ndjson")]
    Jsonl,
    Parquet,
    #[value(name = "line-protocol", alias = "lp", alias = "influx")]
    LineProtocol,
}

/// How one sink wants its rows.
#[derive(Clone, Copy)]
pub(crate) struct Style<'a> {
    pub(crate) kind: OutputFormat,
    /// The name of the operator.
    pub(crate) operator: &'a str,
    pub(crate) raw_text: bool,
    pub(crate) ids: bool,
}

/// How rows are written. Workers share it, so that formatting runs in parallel.
pub(crate) struct Format {
    pub(super) kind: OutputFormat,
    /// `key`, `time`, the values, the estimator's own, perhaps `result_id`, and `status`.
    pub(super) columns: Vec<Column>,
    pub(super) clock: Clock,
    raw_text: bool,
    /// The operator's name, if rows have ids.
    identified: Option<String>,
    /// What comes before each column's cell.
    openings: Vec<Vec<u8>>,
}

/// One worker's results, with its rows as text if the format is one of text.
pub(crate) struct Piece {
    pub(crate) results: Arc<Results>,
    pub(super) text: Vec<u8>,
    /// Where each row's text starts, and where the last ends.
    pub(super) bounds: Vec<usize>,
    /// One for each row, if the format has them.
    pub(super) ids: Vec<u128>,
}

impl From<Arc<Results>> for Piece {
    fn from(results: Arc<Results>) -> Self {
        Self { results, text: Vec::new(), bounds: Vec::new(), ids: Vec::new() }
    }
}

impl Format {
    /// For rows that echo the schema's values and have `own` columns.
    pub(crate) fn new(style: Style<'_>, schema: &Schema, own: &[Column]) -> Self {
        let Style { kind, operator, raw_text, ids } = style;
        let mut columns = vec![Column::new("key", ColumnKind::Text), Column::new("time", ColumnKind::Time)];
        let last = ["result_id", "status"].map(|name| Column::new(name, ColumnKind::Text));
        let results = [own, &last[usize::from(!ids)..]].concat();
        let mut taken: HashSet<String> =
            columns.iter().chain(&results).map(|column| column.name.to_lowercase()).collect();
        taken.extend((kind == OutputFormat::LineProtocol).then(|| line_protocol::ROW.into()));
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
            OutputFormat::LineProtocol if index == 0 => line_protocol::measurement(operator),
            OutputFormat::LineProtocol => line_protocol::field(&column.name),
            _ => vec![b','; index.min(1)],
        };
        let openings = columns.iter().enumerate().map(opening).collect();
        Self {
            kind,
            columns,
            clock: schema.clock,
            raw_text,
            identified: ids.then(|| operator.to_owned()),
            openings,
        }
    }

    /// What must stay the same throughout a file.
    pub(crate) fn contents(&self) -> String {
        let raw = if self.raw_text && self.kind == OutputFormat::Csv { " with --raw-text" } else { "" };
        let ids = if self.identified.is_some() { " with --ids" } else { "" };
        format!("{:?}{raw}{ids}", self.kind).to_lowercase()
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
        let (mut piece, mut scratch) = (Piece::from(Arc::clone(&results)), Vec::new());
        if let Some(operator) = &self.identified {
            piece
                .ids
                .extend(results.heads.iter().map(|head| result_id(operator, &results, head, &mut scratch)));
        }
        if self.kind != OutputFormat::Parquet {
            piece.text.reserve(results.heads.len() * self.columns.len() * 16);
            piece.bounds.reserve(results.heads.len() + 1);
            piece.bounds.push(0);
        }
        match self.kind {
            OutputFormat::Csv => self.render_text::<false>(piece),
            OutputFormat::Jsonl => self.render_text::<true>(piece),
            OutputFormat::LineProtocol => self.render_points(piece),
            OutputFormat::Parquet => piece,
        }
    }

    fn render_points(&self, Piece { results, mut text, mut bounds, ids }: Piece) -> Piece {
        let mut ids_left = ids.iter().copied();
        for answer in results.heads.chunk_by(|a, b| (a.order, a.key, a.time) == (b.order, b.key, b.time)) {
            for (head, place) in answer.iter().zip(1..) {
                write_point(&mut text, &self.openings, &results, head, place, ids_left.next());
                bounds.push(text.len());
            }
        }
        Piece { results, text, bounds, ids }
    }

    fn render_text<const JSON: bool>(&self, Piece { results, mut text, mut bounds, ids }: Piece) -> Piece {
        let mut keys = vec![Repeat::default(); results.keys.len()];
        let (mut times, mut statuses) = ([Repeat::default(); 2], Repeat::default());
        for (index, head) in results.fetched_heads() {
            let (row, mut openings) = (results.row(head), self.openings.iter());
            let mut open = |text: &mut Vec<u8>| match JSON {
                true => text.extend_from_slice(openings.next().map_or(&[], Vec::as_slice)),
                false => text.push(b','),
            };
            let mut write_time = |text: &mut Vec<u8>, column: usize, time| {
                times[column].write(text, (time, head.places), |text| {
                    let quote = (JSON && self.clock == Clock::Dates).then_some(b'"');
                    text.extend(quote);
                    write_time(text, time, self.clock, head.places);
                    text.extend(quote);
                });
            };
            if JSON {
                open(&mut text);
            }
            keys[head.key as usize]
                .write(&mut text, (), |text| self.write_text(text, results.keys.get(head.key)));
            open(&mut text);
            write_time(&mut text, 0, head.time);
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
                    Cell::Time(time) => write_time(&mut text, 1, *time),
                    Cell::Text(cell) => self.write_text(&mut text, cell),
                    _ => unreachable!("every kind of cell has an arm"),
                }
            }
            if let Some(id) = ids.get(index) {
                open(&mut text);
                self.write_text(&mut text, &format!("{id:032x}"));
            }
            open(&mut text);
            let status = row.status.as_str();
            statuses.write(&mut text, (status.as_ptr(), status.len()), |text| self.write_text(text, status));
            text.extend_from_slice(if JSON { b"}\n" } else { b"\n" });
            bounds.push(text.len());
        }
        Piece { results, text, bounds, ids }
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
