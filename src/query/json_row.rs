//! The rows of an answer, as JSON objects.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::output::write_json;
use crate::record::{write_number, write_time};
use crate::{Cell, Clock, Column, RowView, Rows, Status};

/// Enough bytes for most rows.
const ROW_CAPACITY: usize = 160;

/// One row of an answer. Rows sort into the answer's order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct JsonRow {
    /// The key or group that the row is about.
    owner: Arc<str>,
    /// The row's position among those of its owner.
    index: u32,
    pub(super) json: Arc<str>,
}

/// Writes the rows of one key or group, a field at a time.
pub(super) struct JsonRowWriter {
    owner: Arc<str>,
    /// The current row so far.
    buffer: Vec<u8>,
    /// The bytes at the start of `buffer` that every row shares.
    prefix_len: usize,
    clock: Clock,
    /// The digits after the point in a time.
    places: u8,
    rows: Vec<JsonRow>,
}

impl JsonRowWriter {
    /// Each row starts with those of the `prefix` fields that have a text.
    pub(super) fn new(owner: &str, prefix: &[(&str, Option<&str>)], clock: Clock, places: u8) -> Self {
        let buffer = Vec::with_capacity(ROW_CAPACITY);
        let mut writer = Self { owner: owner.into(), buffer, prefix_len: 0, clock, places, rows: Vec::new() };
        for &(name, text) in prefix {
            if let Some(text) = text {
                writer.text(name, text);
            }
        }
        writer.prefix_len = writer.buffer.len();
        writer
    }

    #[inline]
    fn begin_field(&mut self, name: &str) {
        self.buffer.push(if self.buffer.is_empty() { b'{' } else { b',' });
        write_json(&mut self.buffer, name);
        self.buffer.push(b':');
    }

    fn write_value(&mut self, cell: &Cell) {
        let buffer = &mut self.buffer;
        match cell {
            Cell::Number(number) if number.is_finite() => write_number(buffer, *number),
            Cell::Empty | Cell::Number(_) => buffer.extend_from_slice(b"null"),
            Cell::Integer(integer) => {
                buffer.extend_from_slice(itoa::Buffer::new().format(*integer).as_bytes())
            }
            Cell::Text(text) => write_json(buffer, text),
            Cell::Time(time) => write_json_time(buffer, *time, self.clock, self.places),
            _ => unreachable!("every kind of cell has an arm"),
        }
    }

    pub(super) fn cell(&mut self, name: &str, cell: &Cell) {
        self.begin_field(name);
        self.write_value(cell);
    }

    pub(super) fn number(&mut self, name: &str, number: Option<f64>) {
        self.cell(name, &number.map_or(Cell::Empty, Cell::Number));
    }

    pub(super) fn text(&mut self, name: &str, text: &str) {
        self.begin_field(name);
        write_json(&mut self.buffer, text);
    }

    /// Writes the field `at`. A point of one item is written bare, and any other as a list.
    pub(super) fn point(&mut self, time: Option<i64>, values: &[f64]) {
        let is_list = usize::from(time.is_some()) + values.len() != 1;
        self.begin_field("at");
        if is_list {
            self.buffer.push(b'[');
        }
        let cells = time.map(Cell::Time).into_iter().chain(values.iter().copied().map(Cell::Number));
        for (index, cell) in cells.enumerate() {
            if index > 0 {
                self.buffer.push(b',');
            }
            self.write_value(&cell);
        }
        if is_list {
            self.buffer.push(b']');
        }
    }

    /// Writes a whole row for each of an estimator's.
    pub(super) fn estimator_rows(&mut self, columns: &[Column], rows: &Rows) {
        for row in rows.iter() {
            self.end_row_with(columns, row);
        }
    }

    /// Ends the row with an estimator's cells and status.
    pub(super) fn end_row_with(&mut self, columns: &[Column], row: RowView<'_>) {
        for (column, cell) in columns.iter().zip(row.cells) {
            self.cell(&column.name, cell);
        }
        self.end_row(row.status);
    }

    pub(super) fn end_row(&mut self, status: &Status) {
        self.text("status", status.as_str());
        self.buffer.push(b'}');
        let json = std::str::from_utf8(&self.buffer).expect("JSON is text").into();
        self.rows.push(JsonRow { owner: Arc::clone(&self.owner), index: self.rows.len() as u32, json });
        self.buffer.truncate(self.prefix_len);
    }

    pub(super) fn finish(self) -> Vec<JsonRow> {
        self.rows
    }
}

/// Writes a date as a string, and any other time as a number.
pub(super) fn write_json_time(buffer: &mut Vec<u8>, time: i64, clock: Clock, places: u8) {
    if clock == Clock::Dates {
        buffer.push(b'"');
        write_time(buffer, time, clock, places);
        buffer.push(b'"');
    } else {
        write_time(buffer, time, clock, places);
    }
}
