//! The rows of an answer, as JSON objects.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::output::write_json;
use crate::record::{write_number, write_time};
use crate::{Cell, Clock, Column, RowView, Status};

/// Rows sort into the order of their answer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Row {
    /// Its key or group.
    owner: Arc<str>,
    index: u32,
    pub(crate) json: Arc<str>,
}

/// Writes the rows of one key or group.
pub(super) struct Sheet {
    owner: Arc<str>,
    /// The fields so far. Every row shares the first `shared` bytes.
    line: Vec<u8>,
    shared: usize,
    clock: Clock,
    places: u8,
    pub(super) rows: Vec<Row>,
}

impl Sheet {
    /// Each row starts with those of the `shared` fields that have a text.
    pub(super) fn new(owner: &str, shared: &[(&str, Option<&str>)], clock: Clock, places: u8) -> Self {
        let line = Vec::with_capacity(160);
        let mut sheet = Self { owner: owner.into(), line, shared: 0, clock, places, rows: Vec::new() };
        for (name, text) in shared.iter().filter_map(|&(name, text)| Some((name, text?))) {
            sheet.text(name, text);
        }
        Self { shared: sheet.line.len(), ..sheet }
    }

    fn open(&mut self, name: &str) {
        self.line.push(if self.line.is_empty() { b'{' } else { b',' });
        write_json(&mut self.line, name);
        self.line.push(b':');
    }

    fn write(&mut self, cell: &Cell) {
        let line = &mut self.line;
        match cell {
            Cell::Number(number) if number.is_finite() => write_number(line, *number),
            Cell::Empty | Cell::Number(_) => line.extend_from_slice(b"null"),
            Cell::Integer(integer) => line.extend_from_slice(itoa::Buffer::new().format(*integer).as_bytes()),
            Cell::Text(text) => write_json(line, text),
            Cell::Time(time) => {
                let quote = (self.clock == Clock::Dates).then_some(b'"');
                line.extend(quote);
                write_time(line, *time, self.clock, self.places);
                line.extend(quote);
            }
            _ => unreachable!("every kind of cell has an arm"),
        }
    }

    pub(super) fn cell(&mut self, name: &str, cell: &Cell) -> &mut Self {
        self.open(name);
        self.write(cell);
        self
    }

    pub(super) fn number(&mut self, name: &str, number: Option<f64>) -> &mut Self {
        self.cell(name, &number.map_or(Cell::Empty, Cell::Number))
    }

    pub(super) fn text(&mut self, name: &str, text: &str) -> &mut Self {
        self.open(name);
        write_json(&mut self.line, text);
        self
    }

    /// A point of one item is written bare, and any other as a list.
    pub(super) fn point(&mut self, time: Option<i64>, values: &[f64]) -> &mut Self {
        let is_list = usize::from(time.is_some()) + values.len() != 1;
        self.open("at");
        self.line.extend(is_list.then_some(b'['));
        let cells = time.map(Cell::Time).into_iter().chain(values.iter().copied().map(Cell::Number));
        for (index, cell) in cells.enumerate() {
            self.line.extend((index > 0).then_some(b','));
            self.write(&cell);
        }
        self.line.extend(is_list.then_some(b']'));
        self
    }

    /// Ends the row with an estimator's cells and status.
    pub(super) fn end_with(&mut self, columns: &[Column], row: RowView<'_>) {
        columns.iter().zip(row.cells).for_each(|(column, cell)| _ = self.cell(&column.name, cell));
        self.end(row.status);
    }

    pub(super) fn end(&mut self, status: &Status) {
        self.text("status", status.as_str()).line.push(b'}');
        let json = std::str::from_utf8(&self.line).expect("JSON is text").into();
        self.rows.push(Row { owner: Arc::clone(&self.owner), index: self.rows.len() as u32, json });
        self.line.truncate(self.shared);
    }
}
