//! Reads lines by a layout, into readings and rejects.

use std::borrow::Cow;

use super::row::{Row, RowError, RowReader};
use super::{Layout, excerpt, joined_time};
use crate::input::cells::{NumberCell, Numbers};
use crate::input::syntax::{Cells, Lines, is_comment};
use crate::record::{Batch, Head, Origin};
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
    joined_time: String,
    /// The latest time that was one whole cell, since the records of a fleet often share it.
    latest_time: Option<(&'a str, Head)>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(layout: &'a Layout) -> Self {
        Self {
            layout,
            rows: RowReader::new(layout),
            cells: Cells::new(),
            joined_time: String::new(),
            latest_time: None,
        }
    }

    /// Reads whole lines, of which the first has the number `first_line`.
    pub(super) fn parse(mut self, bytes: &'a [u8], first_line: u64) -> Batch {
        let layout = self.layout;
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
        self.rows.finish()
    }

    #[inline]
    fn read_line(&mut self, line: &'a str, origin: Origin) -> Result<(), RowError> {
        let layout = self.layout;
        layout
            .syntax
            .split(line, &mut self.cells, layout.names.len(), |name| layout.fields.get(name).copied())
            .map_err(|detail| (Reason::Malformed, detail))?;
        if self.cells.iter().all(|cell| cell.is_empty()) {
            return Err((Reason::Malformed, "it has none of the columns".into()));
        }
        let head = Head { origin, ..self.read_time()? };
        self.rows.read(&self.cells[..], head, || line.to_owned())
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
