//! Reads rows of typed cells by a layout, into readings and rejects.

use std::borrow::Cow;

use super::row::{Row, RowError, RowReader};
use super::{Layout, Roles, excerpt, joined_time};
use crate::input::cells::{Field, NumberCell, Numbers};
use crate::record::{Batch, Head, Origin};
use crate::{Reason, Reject};

impl Row for [Field<'_>] {
    #[inline]
    fn text(&self, column: usize) -> Cow<'_, str> {
        self[column].text()
    }

    #[inline]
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
        Self { layout, rows: RowReader::new(layout) }
    }

    /// Reads the row with this number. Only the [used](Layout::used_columns) fields count.
    #[inline]
    pub(in crate::input) fn read(&mut self, row: &[Field<'_>], line: u64) {
        let layout = self.layout;
        let origin = Origin { source: layout.source, line };
        let as_text =
            || Vec::from_iter(layout.used_columns().into_iter().map(|column| row[column].text())).join(",");
        let outcome =
            self.read_time(row).and_then(|head| self.rows.read(row, Head { origin, ..head }, as_text));
        self.rows.count(outcome.err().map(|(reason, detail)| Reject::new(reason, detail, as_text(), origin)));
    }

    pub(in crate::input) fn finish(self) -> Batch {
        self.rows.finish()
    }

    /// A head with the fields about time set.
    #[inline]
    fn read_time(&self, row: &[Field<'_>]) -> Result<Head, RowError> {
        let Some(times) = &self.layout.times else { return Ok(Head::default()) };
        let columns = &self.layout.roles.time[..];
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

impl Layout {
    /// The columns that have a role, in order.
    pub(in crate::input) fn used_columns(&self) -> Vec<usize> {
        let Roles { time, key, values, extra, weight, texts, tags, .. } = &self.roles;
        let mut used = Vec::from_iter(
            [time, key, values, extra, texts, tags].into_iter().flatten().chain(weight).copied(),
        );
        used.sort_unstable();
        used.dedup();
        used
    }
}
