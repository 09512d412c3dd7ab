//! Reads lines by a layout, into readings and rejects.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{Layout, Roles, excerpt, joined_time};
use crate::input::cells::{Number, Numbers};
use crate::input::syntax::{Cells, Lines, is_comment};
use crate::record::{Batch, BatchBuilder, Head, Origin, Reading, is_whole_enough, push_text};
use crate::{Reason, Reject, Texts};

type Fault = (Reason, String);

/// Buffers for one chunk.
#[derive(Default)]
struct Parser<'a> {
    builder: BatchBuilder,
    cells: Cells<'a>,
    time: String,
    /// The latest time that was one whole cell, since the records of a fleet often share it.
    latest: Option<(&'a str, Head)>,
    key: String,
    values: Vec<f64>,
    texts: String,
}

impl Layout {
    /// Reads whole lines, of which the first has the number `line`.
    pub(in crate::input) fn parse(&self, bytes: &[u8], line: u64) -> Batch {
        let (mut parser, whole) = (Parser::default(), str::from_utf8(bytes).ok());
        let readings = if self.wide { self.roles.values.len() as u64 } else { 1 };
        for line in Lines::new(bytes, self.syntax.delimiter(), line, true) {
            let origin = Origin { source: self.source, line: line.number };
            let text = whole.map_or_else(
                || str::from_utf8(line.bytes),
                |whole| Ok(&whole[line.offset..][..line.bytes.len()]),
            );
            let fault = match text {
                Ok(text) => match self.read(text, origin, &mut parser) {
                    Ok(()) => None,
                    Err(fault) => match self.excuse(text, &parser.cells, fault) {
                        None => continue,
                        fault => fault,
                    },
                },
                Err(_) => Some((Reason::Encoding, "it is not UTF-8; see --encoding".to_owned())),
            };
            parser.builder.batch.counters.rows += 1;
            parser.builder.batch.counters.readings += readings;
            if let Some((reason, detail)) = fault {
                // Bytes that are not text are kept as escapes, so that nothing is lost.
                let text = text.map_or_else(|_| line.bytes.escape_ascii().to_string(), str::to_owned);
                parser.builder.reject(Reject::new(reason, detail, text, origin), readings);
            }
        }
        parser.builder.batch
    }

    #[inline]
    fn read<'a>(&self, line: &'a str, origin: Origin, parser: &mut Parser<'a>) -> Result<(), Fault> {
        let Parser { builder, cells, time, latest, key, values, texts } = parser;
        let column = |name: &str| self.fields.get(name).copied();
        self.syntax
            .split(line, cells, self.names.len(), column)
            .map_err(|detail| (Reason::Malformed, detail))?;
        if cells.iter().all(|cell| cell.is_empty()) {
            return Err((Reason::Malformed, "it has none of the columns".into()));
        }
        let mut head = Head::default();
        if let Some(times) = &self.times {
            let text = joined_time(&self.roles.time, cells, time);
            let unreadable = |problem| (Reason::BadTime, format!("the time {:?} {problem}", excerpt(text)));
            match latest {
                Some(latest) if latest.0 == text => head = latest.1,
                _ => {
                    head = times.read(text).map_err(unreadable)?;
                    if let ([_], Cow::Borrowed(cell)) = (&self.roles.time[..], &cells[self.roles.time[0]]) {
                        *latest = Some((cell, head));
                    }
                }
            }
        }
        key.clear();
        for &column in &self.roles.key {
            if cells[column].is_empty() {
                return Err((Reason::BadKey, format!("{:?} is empty", self.names[column])));
            }
            push_key_part(key, &cells[column], self.roles.key.len() > 1);
        }
        let weight = self.roles.weight.map_or(Ok(1.0), |column| self.number(column, cells))?;
        (head.origin, head.weight) = (origin, weight);
        if !(self.roles.texts.is_empty() && self.roles.tags.is_empty()) {
            self.read_texts(cells, texts)?;
        }
        let mut push = |builder: &mut BatchBuilder, key: &str, columns: &[usize]| {
            values.clear();
            for &column in columns.iter().chain(&self.roles.extra) {
                values.push(self.number(column, cells)?);
            }
            let mut reading = Reading { head, values, texts: Texts::new(texts) };
            // A label that comes alone takes the weight of its record.
            if weight.is_nan() && self.wanted.label.is_some() && reading.is_bare_label(self.roles.texts.len())
            {
                reading.head.weight = 1.0;
            }
            if !reading.head.weight.is_nan()
                && is_whole_enough(reading, &self.wanted, self.roles.texts.len(), self.clock())
            {
                return builder.push(key, reading);
            }
            builder.batch.counters.missing += 1;
            Ok(())
        };
        if !self.wide {
            return push(builder, key, &self.roles.values);
        }
        // A row without a single number is one fault, or the header again.
        if self.roles.values.iter().all(|&column| {
            self.numbers.read(&cells[column]) == Number::Bad || cells[column] == self.names[column]
        }) {
            self.number(self.roles.values[0], cells)?;
        }
        let stem = key.len();
        for &column in &self.roles.values {
            key.truncate(stem);
            push_key_part(key, &self.names[column], stem > 0);
            if let Err((reason, detail)) = push(builder, key, &[column]) {
                builder.reject(Reject::new(reason, detail, excerpt(line), origin), 1);
            }
        }
        Ok(())
    }

    /// Accents are composed, as in keys. A tag such as `NA` is taken at its word.
    fn read_texts(&self, cells: &Cells<'_>, joined: &mut String) -> Result<(), Fault> {
        joined.clear();
        let Roles { values, texts, tags, .. } = &self.roles;
        // With no number to give it away, a repeated header would pass for a record.
        if values.is_empty() && texts.iter().all(|&column| cells[column] == self.names[column]) {
            return Err((Reason::Malformed, "it is the header again".into()));
        }
        for (index, &column) in texts.iter().chain(tags).enumerate() {
            let (cell, name) = (&*cells[column], &self.names[column]);
            let missing =
                if index < texts.len() { Numbers::is_missing_text } else { Numbers::is_named_missing };
            match cell {
                _ if missing(&self.numbers, cell) => push_text(joined, "", name),
                _ if cell.is_ascii() || is_nfc(cell) => push_text(joined, cell, name),
                _ => push_text(joined, &String::from_iter(cell.nfc()), name),
            }?;
        }
        Ok(())
    }

    /// NaN for a missing value.
    #[inline]
    fn number(&self, column: usize, cells: &Cells<'_>) -> Result<f64, Fault> {
        let problem = match self.numbers.read(&cells[column]) {
            Number::Value(value) => return Ok(value),
            Number::Missing => return Ok(f64::NAN),
            Number::Ambiguous => "could be a decimal or thousands; see --decimal",
            Number::Bad => "is not a finite number; see --missing",
        };
        Err((
            Reason::BadValue,
            format!("{:?} in {:?} {problem}", excerpt(&cells[column]), self.names[column]),
        ))
    }

    /// `None` for a line that was never meant as a record: a blank, a comment or the header again.
    #[cold]
    fn excuse(&self, line: &str, cells: &Cells<'_>, fault: Fault) -> Option<Fault> {
        let Some(delimiter) = self.syntax.delimiter() else {
            return Some(fault).filter(|_| !is_comment(line) && !line.trim().is_empty());
        };
        let spreadsheet_error = line.starts_with('#') && line.contains('!') && !line.contains(' ');
        let blank = line
            .split(|c: char| c.is_whitespace() || c == '"')
            .all(|part| part.bytes().all(|byte| delimiter.separates(byte)));
        if blank || (is_comment(line) && !spreadsheet_error) {
            return None;
        }
        let used = || {
            [&self.roles.time, &self.roles.key, &self.roles.values, &self.roles.texts].into_iter().flatten()
        };
        let is_name = |cell: &Cow<'_, str>, column: usize| cell.eq_ignore_ascii_case(&self.names[column]);
        if used().all(|&column| cells.get(column).is_some_and(|cell| is_name(cell, column))) {
            None
        } else if used().all(|&column| cells.iter().any(|cell| is_name(cell, column))) {
            Some((
                Reason::Fatal,
                "another header puts the columns in another order; give the parts as separate files".into(),
            ))
        } else {
            Some(fault)
        }
    }
}

/// Accents are composed, so that a name typed on two systems is one key. In a key of several
/// parts, a part's own slashes are escaped.
#[inline]
fn push_key_part(key: &mut String, part: &str, compound: bool) {
    key.extend((!key.is_empty()).then_some('/'));
    if !compound && (part.is_ascii() || is_nfc(part)) {
        return key.push_str(part);
    }
    for c in part.nfc() {
        key.extend((compound && (c == '/' || c == '\\')).then_some('\\'));
        key.push(c);
    }
}
