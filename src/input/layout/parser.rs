//! Reads lines by a layout, into readings and rejects.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{Layout, Roles, excerpt, joined_time};
use crate::input::cells::NumberCell;
use crate::input::syntax::{Cells, Lines, is_comment};
use crate::record::{Batch, BatchBuilder, Head, Origin, Reading, has_required_values, push_text};
use crate::{Reason, Reject, Texts};

/// Why a line or a reading is rejected, and the details.
type RowError = (Reason, String);

/// Parses one chunk. Its buffers hold the parts of the current line.
pub(super) struct Parser<'a> {
    layout: &'a Layout,
    builder: BatchBuilder,
    cells: Cells<'a>,
    joined_time: String,
    /// The latest time that was one whole cell, since the records of a fleet often share it.
    latest_time: Option<(&'a str, Head)>,
    key: String,
    values: Vec<f64>,
    texts: String,
}

impl<'a> Parser<'a> {
    pub(super) fn new(layout: &'a Layout) -> Self {
        Self {
            layout,
            builder: BatchBuilder::default(),
            cells: Cells::new(),
            joined_time: String::new(),
            latest_time: None,
            key: String::new(),
            values: Vec::new(),
            texts: String::new(),
        }
    }

    /// Reads whole lines, of which the first has the number `first_line`.
    pub(super) fn parse(mut self, bytes: &'a [u8], first_line: u64) -> Batch {
        let layout = self.layout;
        // One check of the whole chunk is quicker than one of each line.
        let whole = str::from_utf8(bytes).ok();
        let readings_per_row = if layout.wide { layout.roles.values.len() as u64 } else { 1 };
        for line in Lines::new(bytes, layout.syntax.delimiter(), first_line, true) {
            let origin = Origin { source: layout.source, line: line.number };
            let text = match whole {
                Some(whole) => Ok(&whole[line.offset..][..line.bytes.len()]),
                None => str::from_utf8(line.bytes),
            };
            let reject = match text {
                Ok(text) => match self.read_line(text, origin) {
                    Ok(()) => None,
                    Err(error) => {
                        let Some((reason, detail)) = self.diagnose(text, error) else { continue };
                        Some(Reject::new(reason, detail, text, origin))
                    }
                },
                // Bytes that are not text are kept as escapes, so that nothing is lost.
                Err(_) => {
                    let escaped = line.bytes.escape_ascii().to_string();
                    Some(Reject::new(Reason::Encoding, "it is not UTF-8; see --encoding", escaped, origin))
                }
            };
            self.builder.batch.counters.rows += 1;
            self.builder.batch.counters.readings += readings_per_row;
            if let Some(reject) = reject {
                self.builder.reject(reject, readings_per_row);
            }
        }
        self.builder.batch
    }

    #[inline]
    fn read_line(&mut self, line: &'a str, origin: Origin) -> Result<(), RowError> {
        let layout = self.layout;
        let roles = &layout.roles;
        layout
            .syntax
            .split(line, &mut self.cells, layout.names.len(), |name| layout.fields.get(name).copied())
            .map_err(|detail| (Reason::Malformed, detail))?;
        if self.cells.iter().all(|cell| cell.is_empty()) {
            return Err((Reason::Malformed, "it has none of the columns".into()));
        }
        let mut head = self.read_time()?;
        self.read_key()?;
        head.origin = origin;
        head.weight = match roles.weight {
            Some(column) => self.read_number(column)?,
            None => 1.0,
        };
        if !(roles.texts.is_empty() && roles.tags.is_empty()) {
            self.read_texts()?;
        }
        if layout.wide { self.push_wide_row(line, head) } else { self.push_reading(head, &roles.values) }
    }

    /// A head with the fields about time set.
    #[inline]
    fn read_time(&mut self) -> Result<Head, RowError> {
        let Some(times) = &self.layout.times else { return Ok(Head::default()) };
        let columns = &self.layout.roles.time[..];
        let text = joined_time(columns, &self.cells, &mut self.joined_time);
        if let Some((latest, head)) = &self.latest_time
            && *latest == text
        {
            return Ok(*head);
        }
        let head = times
            .read(text)
            .map_err(|problem| (Reason::BadTime, format!("the time {:?} {problem}", excerpt(text))))?;
        if let [column] = *columns
            && let Cow::Borrowed(cell) = self.cells[column]
        {
            self.latest_time = Some((cell, head));
        }
        Ok(head)
    }

    #[inline]
    fn read_key(&mut self) -> Result<(), RowError> {
        let columns = &self.layout.roles.key;
        self.key.clear();
        for &column in columns {
            if self.cells[column].is_empty() {
                return Err((Reason::BadKey, format!("{:?} is empty", self.layout.names[column])));
            }
            push_key_part(&mut self.key, &self.cells[column], columns.len() > 1);
        }
        Ok(())
    }

    /// Joins the cells of text and the tags. Accents are composed, as in keys.
    fn read_texts(&mut self) -> Result<(), RowError> {
        let Layout { names, numbers, roles: Roles { values, texts, tags, .. }, .. } = self.layout;
        self.texts.clear();
        // With no number to give it away, a repeated header would pass for a record.
        if values.is_empty() && texts.iter().all(|&column| self.cells[column] == names[column]) {
            return Err((Reason::Malformed, "it is the header again".into()));
        }
        for (index, &column) in texts.iter().chain(tags).enumerate() {
            let cell = &*self.cells[column];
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
    fn read_number(&self, column: usize) -> Result<f64, RowError> {
        let cell = &self.cells[column];
        let problem = match self.layout.numbers.read(cell) {
            NumberCell::Value(value) => return Ok(value),
            NumberCell::Missing => return Ok(f64::NAN),
            NumberCell::Ambiguous => "could be a decimal or thousands; see --decimal",
            NumberCell::Bad => "is not a finite number; see --missing",
        };
        Err((Reason::BadValue, format!("{:?} in {:?} {problem}", excerpt(cell), self.layout.names[column])))
    }

    /// Adds a reading of the current key with the values in these `columns`, or counts it as missing.
    #[inline(always)]
    fn push_reading(&mut self, head: Head, columns: &[usize]) -> Result<(), RowError> {
        let layout = self.layout;
        self.values.clear();
        for &column in columns.iter().chain(&layout.roles.extra) {
            let value = self.read_number(column)?;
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
    fn push_wide_row(&mut self, line: &str, head: Head) -> Result<(), RowError> {
        let Layout { names, numbers, roles, .. } = self.layout;
        // A row without a single number is one reject, or the header again.
        if roles.values.iter().all(|&column| {
            numbers.read(&self.cells[column]) == NumberCell::Bad || self.cells[column] == names[column]
        }) {
            self.read_number(roles.values[0])?;
        }
        let row_key_len = self.key.len();
        for &column in &roles.values {
            self.key.truncate(row_key_len);
            push_key_part(&mut self.key, &names[column], row_key_len > 0);
            if let Err((reason, detail)) = self.push_reading(head, &[column]) {
                self.builder.reject(Reject::new(reason, detail, excerpt(line), head.origin), 1);
            }
        }
        Ok(())
    }

    /// What to report for a line that failed with `error`. `None` for one that was never meant as a
    /// record: a blank, a comment or the header again.
    #[cold]
    fn diagnose(&self, line: &str, error: RowError) -> Option<RowError> {
        let Layout { syntax, names, roles, .. } = self.layout;
        let Some(delimiter) = syntax.delimiter() else {
            return if is_comment(line) || line.trim().is_empty() { None } else { Some(error) };
        };
        let is_spreadsheet_error = line.starts_with('#') && line.contains('!') && !line.contains(' ');
        let is_blank = line
            .split(|c: char| c.is_whitespace() || c == '"')
            .all(|part| part.bytes().all(|byte| delimiter.separates(byte)));
        if is_blank || (is_comment(line) && !is_spreadsheet_error) {
            return None;
        }
        let used = || [&roles.time, &roles.key, &roles.values, &roles.texts].into_iter().flatten();
        let is_name = |cell: &Cow<'_, str>, column: usize| cell.eq_ignore_ascii_case(&names[column]);
        if used().all(|&column| self.cells.get(column).is_some_and(|cell| is_name(cell, column))) {
            None
        } else if used().all(|&column| self.cells.iter().any(|cell| is_name(cell, column))) {
            Some((
                Reason::Fatal,
                "another header puts the columns in another order; give the parts as separate files".into(),
            ))
        } else {
            Some(error)
        }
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
