//! Reads lines by a layout, into readings and rejects.

use std::borrow::Cow;

use super::row::{Row, RowError, RowReader};
use super::{Layout, NewFields, excerpt, joined_time};
use crate::input::cells::{NumberCell, Numbers, flag, letter_flag};
use crate::input::syntax::{Cells, Lines, SERIES_FIELD, Syntax, is_comment};
use crate::record::{Batch, BatchBuilder, Head, Origin};
use crate::{Reason, Reject};

impl Row for [Cow<'_, str>] {
    #[inline]
    fn text(&self, column: usize) -> Cow<'_, str> {
        Cow::Borrowed(&self[column])
    }

    #[inline]
    fn number(&self, column: usize, numbers: &Numbers) -> NumberCell {
        numbers.read(&self[column])
    }

    fn is(&self, column: usize, text: &str) -> bool {
        self[column] == text
    }
}

/// Parses one chunk. Its buffers hold the parts of the current line.
pub(super) struct Parser<'a> {
    layout: &'a Layout,
    rows: RowReader<'a>,
    cells: Cells<'a>,
    /// The names of the fields that the layout lacks, whose cells follow its own.
    new_names: Vec<String>,
    joined_time: String,
    /// The latest time that was one whole cell, since the records of a fleet often share it.
    latest_time: Option<(&'a str, Head)>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(layout: &'a Layout, name: &'a str) -> Self {
        Self {
            layout,
            rows: RowReader::new(layout, name, BatchBuilder::default()),
            new_names: Vec::new(),
            cells: Cells::new(),
            joined_time: String::new(),
            latest_time: None,
        }
    }

    /// Reads whole lines, of which the first has the number `first_line`.
    pub(super) fn parse(mut self, bytes: &'a [u8], first_line: u64) -> Batch {
        let layout = self.layout;
        self.rows.builder.reserve(memchr::memchr_iter(b'\n', bytes).count().min(bytes.len() / 8) + 1, 0);
        // One check of the whole chunk is quicker than one of each line.
        let whole = str::from_utf8(bytes).ok();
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
            self.rows.count(reject);
        }
        self.rows.builder.batch
    }

    #[inline]
    fn read_line(&mut self, line: &'a str, origin: Origin) -> Result<(), RowError> {
        let layout = self.layout;
        let width = layout.names.len();
        self.new_names.clear();
        let column_of = |name: &str| {
            if name == SERIES_FIELD {
                // All before this are line protocol's tags, which are no values.
                self.new_names.fill(String::new());
            }
            let known = layout.fields.get(name).copied();
            if known.is_some() || matches!(layout.new_fields, NewFields::Ignored) {
                return known;
            }
            self.new_names.push(name.trim().to_owned());
            Some(width + self.new_names.len() - 1)
        };
        layout
            .syntax
            .split(line, &mut self.cells, width, column_of)
            .map_err(|detail| (Reason::Malformed, detail))?;
        let new_values = if self.new_names.is_empty() { Vec::new() } else { self.take_new_values() };
        if self.cells.iter().all(|cell| cell.is_empty()) && new_values.is_empty() {
            return Err((Reason::Malformed, "it has none of the columns".into()));
        }
        if self.cells.len() < width {
            self.cells.resize(width, Cow::Borrowed(""));
        }
        if layout.shaping.shapes_rows() && !self.shape()? {
            self.rows.drop_row();
            return Ok(());
        }
        let head = Head { origin, ..self.read_time()? };
        self.rows.read(&self.cells[..], head, &new_values, || line.to_owned())
    }

    /// Takes the cells of the fields that the layout lacks, and returns those that are to be series.
    #[cold]
    fn take_new_values(&mut self) -> Vec<(String, f64)> {
        let Layout { names, numbers, syntax, new_fields, .. } = self.layout;
        let mut values = Vec::new();
        for (name, cell) in self.new_names.drain(..).zip(self.cells.drain(names.len()..)) {
            let value = match numbers.read(&cell) {
                NumberCell::Value(value) => Some(value),
                _ => flag(&cell).or(letter_flag(&cell).filter(|_| *syntax == Syntax::LineProtocol)),
            };
            values.extend(value.filter(|_| !name.is_empty()).map(|value| (name, value)));
        }
        if let NewFields::Reported(unread) = new_fields {
            unread.report(values.iter().map(|(name, _)| name.as_str()));
            values.clear();
        }
        values
    }

    /// Fills in the derived cells, and tells whether the row is kept.
    fn shape(&mut self) -> Result<bool, RowError> {
        let Layout { shaping, numbers, .. } = self.layout;
        for (index, column) in shaping.derived_columns().enumerate() {
            self.cells[column] = shaping.derive(index, &self.cells[..], numbers)?.into();
        }
        shaping.keeps_row(&self.cells[..], numbers)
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
        let has_role = [&roles.time, &roles.key, &roles.values, &roles.texts].into_iter().flatten();
        let used = || {
            has_role
                .clone()
                .filter(|column| !self.layout.shaping.derived_columns().any(|own| own == **column))
        };
        if used().next().is_none() {
            return Some(error);
        }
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
