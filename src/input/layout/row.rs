//! Turns the cells of a row into readings, by their columns' roles.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{Layout, Roles, excerpt};
use crate::input::cells::{NumberCell, Numbers};
use crate::record::{Batch, BatchBuilder, Head, Reading, has_required_values, push_text};
use crate::{Reason, Reject, Texts};

/// Why a row or a reading is rejected, and the details.
pub(super) type RowError = (Reason, String);

/// A row's cells, by the indices of the layout's columns.
pub(super) trait Row {
    fn text(&self, column: usize) -> Cow<'_, str>;

    fn number(&self, column: usize, numbers: &Numbers) -> NumberCell;

    /// Whether the cell is this very `text`.
    fn is(&self, column: usize, text: &str) -> bool;
}

/// Collects one batch. Its buffers hold the parts of the current row.
pub(super) struct RowReader<'a> {
    layout: &'a Layout,
    builder: BatchBuilder,
    key: String,
    values: Vec<f64>,
    texts: String,
}

impl<'a> RowReader<'a> {
    pub(super) fn new(layout: &'a Layout) -> Self {
        Self {
            layout,
            builder: BatchBuilder::default(),
            key: String::new(),
            values: Vec::new(),
            texts: String::new(),
        }
    }

    /// Adds the readings of a row whose `head` has its time and its origin. `line` gives the row as text.
    #[inline]
    pub(super) fn read(
        &mut self,
        row: &(impl Row + ?Sized),
        mut head: Head,
        line: impl Fn() -> String,
    ) -> Result<(), RowError> {
        let Layout { roles, wide, .. } = self.layout;
        self.read_key(row)?;
        head.weight = match roles.weight {
            Some(column) => self.read_number(row, column)?,
            None => 1.0,
        };
        if !(roles.texts.is_empty() && roles.tags.is_empty()) {
            self.read_texts(row)?;
        }
        if *wide { self.push_wide_row(row, head, line) } else { self.push_reading(row, head, &roles.values) }
    }

    /// Counts a row, with its `reject` if it could not be read.
    #[inline]
    pub(super) fn count(&mut self, reject: Option<Reject>) {
        let readings = if self.layout.wide { self.layout.roles.values.len() as u64 } else { 1 };
        self.builder.batch.counters.rows += 1;
        self.builder.batch.counters.readings += readings;
        if let Some(reject) = reject {
            self.builder.reject(reject, readings);
        }
    }

    pub(super) fn finish(self) -> Batch {
        self.builder.batch
    }

    #[inline]
    fn read_key(&mut self, row: &(impl Row + ?Sized)) -> Result<(), RowError> {
        let columns = &self.layout.roles.key;
        self.key.clear();
        for &column in columns {
            let part = row.text(column);
            if part.is_empty() {
                return Err((Reason::BadKey, format!("{:?} is empty", self.layout.names[column])));
            }
            push_key_part(&mut self.key, &part, columns.len() > 1);
        }
        Ok(())
    }

    /// Joins the cells of text and the tags. Accents are composed, as in keys.
    fn read_texts(&mut self, row: &(impl Row + ?Sized)) -> Result<(), RowError> {
        let Layout { names, numbers, roles: Roles { values, texts, tags, .. }, .. } = self.layout;
        self.texts.clear();
        // With no number to give it away, a repeated header would pass for a record.
        if values.is_empty() && texts.iter().all(|&column| row.is(column, &names[column])) {
            return Err((Reason::Malformed, "it is the header again".into()));
        }
        for (index, &column) in texts.iter().chain(tags).enumerate() {
            let cell = &*row.text(column);
            // A tag such as `NA` is taken at its word.
            let is_tag = index >= texts.len();
            let is_missing =
                if is_tag { numbers.is_named_missing(cell) } else { numbers.is_missing_text(cell) };
            if is_missing {
                push_text(&mut self.texts, "", &names[column])?;
            } else if cell.is_ascii() || is_nfc(cell) {
                push_text(&mut self.texts, cell, &names[column])?;
            } else {
                push_text(&mut self.texts, &String::from_iter(cell.nfc()), &names[column])?;
            }
        }
        Ok(())
    }

    /// The number in a column, or NaN if it is missing.
    #[inline]
    fn read_number(&self, row: &(impl Row + ?Sized), column: usize) -> Result<f64, RowError> {
        let problem = match row.number(column, &self.layout.numbers) {
            NumberCell::Value(value) => return Ok(value),
            NumberCell::Missing => return Ok(f64::NAN),
            NumberCell::Ambiguous => "could be a decimal or thousands; see --decimal",
            NumberCell::Bad => "is not a finite number; see --missing",
        };
        Err((
            Reason::BadValue,
            format!("{:?} in {:?} {problem}", excerpt(&row.text(column)), self.layout.names[column]),
        ))
    }

    /// Adds a reading of the current key with the values in these `columns`, or counts it as missing.
    #[inline(always)]
    fn push_reading(
        &mut self,
        row: &(impl Row + ?Sized),
        head: Head,
        columns: &[usize],
    ) -> Result<(), RowError> {
        let layout = self.layout;
        self.values.clear();
        for &column in columns.iter().chain(&layout.roles.extra) {
            let value = self.read_number(row, column)?;
            self.values.push(value);
        }
        let text_count = layout.roles.texts.len();
        let mut reading = Reading { head, values: &self.values, texts: Texts::new(&self.texts) };
        // A label that comes alone takes the weight of its record.
        if head.weight.is_nan() && layout.wanted.label.is_some() && reading.is_bare_label(text_count) {
            reading.head.weight = 1.0;
        }
        if !reading.head.weight.is_nan()
            && has_required_values(reading, &layout.wanted, text_count, layout.clock())
        {
            return self.builder.push(&self.key, reading);
        }
        self.builder.batch.counters.missing += 1;
        Ok(())
    }

    /// Adds a reading for each value column, whose name ends its key.
    fn push_wide_row(
        &mut self,
        row: &(impl Row + ?Sized),
        head: Head,
        line: impl Fn() -> String,
    ) -> Result<(), RowError> {
        let Layout { names, numbers, roles, .. } = self.layout;
        // A row without a single number is one reject, or the header again.
        if roles
            .values
            .iter()
            .all(|&column| row.number(column, numbers) == NumberCell::Bad || row.is(column, &names[column]))
        {
            self.read_number(row, roles.values[0])?;
        }
        let row_key_len = self.key.len();
        for &column in &roles.values {
            self.key.truncate(row_key_len);
            push_key_part(&mut self.key, &names[column], row_key_len > 0);
            if let Err((reason, detail)) = self.push_reading(row, head, &[column]) {
                self.builder.reject(Reject::new(reason, detail, excerpt(&line()), head.origin), 1);
            }
        }
        Ok(())
    }
}

/// Accents are composed, so that a name typed on two systems is one key. In a `compound` key, which
/// has several parts, a part's own slashes are escaped.
#[inline]
fn push_key_part(key: &mut String, part: &str, compound: bool) {
    if !key.is_empty() {
        key.push('/');
    }
    if !compound && (part.is_ascii() || is_nfc(part)) {
        key.push_str(part);
        return;
    }
    for c in part.nfc() {
        if compound && (c == '/' || c == '\\') {
            key.push('\\');
        }
        key.push(c);
    }
}
