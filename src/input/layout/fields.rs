//! Reads rows of typed cells by a layout, into readings and rejects.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::row::{Row, RowError, RowReader};
use super::{Layout, excerpt, joined_time};
use crate::input::cells::{Field, NumberCell, Numbers};
use crate::record::{Batch, BatchBuilder, Head, Origin};
use crate::{Reason, Reject};

impl Row for [Field<'_>] {
    #[inline(always)]
    fn text(&self, column: usize) -> Cow<'_, str> {
        self[column].text()
    }

    #[inline(always)]
    fn number(&self, column: usize, numbers: &Numbers) -> NumberCell {
        self[column].number(numbers)
    }

    fn is(&self, column: usize, text: &str) -> bool {
        self[column] == Field::Text(text)
    }
}

/// Collects one batch from rows that have a field for each of the layout's columns.
pub(in crate::input) struct FieldReader<'a> {
    layout: &'a Layout,
    rows: RowReader<'a>,
}

impl<'a> FieldReader<'a> {
    pub(in crate::input) fn new(layout: &'a Layout) -> Self {
        Self::appending(layout, BatchBuilder::default())
    }

    /// A reader that adds to what a `builder` has.
    pub(in crate::input) fn appending(layout: &'a Layout, builder: BatchBuilder) -> Self {
        Self { layout, rows: RowReader::new(layout, "", builder) }
    }

    /// Reads the row with this number. Only the [used](Layout::used_columns) fields count.
    #[inline]
    pub(in crate::input) fn read(&mut self, row: &[Field<'_>], line: u64) {
        let layout = self.layout;
        let origin = Origin { source: layout.source, line };
        let as_text =
            || Vec::from_iter(layout.used_columns().into_iter().map(|column| row[column].text())).join(",");
        let outcome = if layout.shaping.shapes_rows() || layout.has_whole_keys {
            self.read_shaped(row, origin, as_text)
        } else {
            self.read_time(row).and_then(|head| self.rows.read(row, Head { origin, ..head }, &[], as_text))
        };
        self.rows.count(outcome.err().map(|(reason, detail)| Reject::new(reason, detail, as_text(), origin)));
    }

    pub(in crate::input) fn finish(self) -> Batch {
        self.rows.builder.batch
    }

    pub(in crate::input) fn into_builder(self) -> BatchBuilder {
        self.rows.builder
    }

    fn read_shaped(
        &mut self,
        row: &[Field<'_>],
        origin: Origin,
        as_text: impl Fn() -> String,
    ) -> Result<(), RowError> {
        let Layout { shaping, numbers, .. } = self.layout;
        let mut derived = Vec::new();
        for (index, column) in shaping.derived_columns().enumerate() {
            let cell = shaping.derive(index, &self.with_cells(row, &derived)[..], numbers)?;
            derived.push((column, cell));
        }
        let row = &self.with_cells(row, &derived)[..];
        if !shaping.keeps_row(row, numbers)? {
            self.rows.drop_row();
            return Ok(());
        }
        self.rows.read(row, Head { origin, ..self.read_time(row)? }, &[], as_text)
    }

    /// A copy of a `row` with its `derived` cells, and with its key as the layout wants it.
    fn with_cells<'r>(&self, row: &[Field<'r>], derived: &'r [(usize, String)]) -> SmallVec<[Field<'r>; 8]> {
        let mut row = SmallVec::<[_; 8]>::from_slice(row);
        for (column, cell) in derived {
            row[*column] = Field::Text(cell);
        }
        if self.layout.has_whole_keys {
            for &column in &self.layout.roles.key {
                row[column] = row[column].as_whole();
            }
        }
        row
    }

    /// A head with the fields about time set.
    #[inline(always)]
    fn read_time(&self, row: &[Field<'_>]) -> Result<Head, RowError> {
        let Some(times) = &self.layout.times else { return Ok(Head::default()) };
        let columns = &self.layout.roles.time[..];
        if let [column] = *columns
            && let Some(time) = times.plain_time(&row[column])
        {
            return Ok(Head { time, ..Head::default() });
        }
        let as_text = || {
            let cells = Vec::from_iter(columns.iter().map(|&column| row[column].short_text()));
            joined_time(&Vec::from_iter(0..cells.len()), &cells, &mut String::new()).to_owned()
        };
        let head = match *columns {
            [column] => times.read_field(row[column]),
            _ => times.read(&as_text()),
        };
        head.map_err(|problem| (Reason::BadTime, format!("the time {:?} {problem}", excerpt(&as_text()))))
    }
}
