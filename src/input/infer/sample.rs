//! The first rows of an input as cells, with the kind of thing that each column holds.

use foldhash::HashMap;

use super::{Doubt, table};
use crate::input::InputOptions;
use crate::input::cells::{DateOrder, Number, Numbers, is_time_of_day, parse_date};
use crate::input::syntax::{Line, Lines, Syntax, is_comment};
use crate::input::text::too_long;
use crate::limits;

/// The rows that inference looks at.
pub(super) const ROWS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Date,
    TimeOfDay,
    Number,
    Text,
    Missing,
}

impl Kind {
    pub(super) fn of(cell: &str, numbers: &Numbers) -> Self {
        match numbers.read(cell) {
            Number::Missing => Self::Missing,
            Number::Value(_) | Number::Ambiguous => Self::Number,
            Number::Bad if cell.parse::<f64>().is_ok() => Self::Number,
            // A morning's 08.10.00 could be a date too. Its column is judged as a whole.
            Number::Bad if is_time_of_day(cell) => Self::TimeOfDay,
            Number::Bad if is_date(cell) => Self::Date,
            Number::Bad => Self::Text,
        }
    }

    /// The kind of most cells that are not missing.
    pub(super) fn of_column<'a>(cells: impl Iterator<Item = &'a str>, numbers: &Numbers) -> Self {
        let (mut counts, mut all_dates) = ([0usize; 5], true);
        for cell in cells {
            let kind = Self::of(cell, numbers);
            counts[kind as usize] += 1;
            all_dates &= kind != Self::TimeOfDay || is_date(cell);
        }
        let kinds = [Self::Text, Self::Number, Self::TimeOfDay, Self::Date]
            .into_iter()
            .filter(|&kind| counts[kind as usize] > 0);
        match kinds.max_by_key(|&kind| counts[kind as usize]) {
            Some(Self::TimeOfDay) if all_dates => Self::Date,
            kind => kind.unwrap_or(Self::Missing),
        }
    }

    pub(super) fn is_typed(self) -> bool {
        !matches!(self, Self::Text | Self::Missing)
    }
}

fn is_date(cell: &str) -> bool {
    [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd]
        .into_iter()
        .any(|order| parse_date(cell, Some(order)).is_some())
}

#[derive(Debug)]
pub(crate) struct Sample {
    pub(crate) syntax: Syntax,
    pub(crate) names: Vec<String>,
    /// The columns of named fields, under every spelling seen.
    pub(crate) fields: HashMap<String, usize>,
    /// Rows of the right form, with a cell for each name.
    pub(crate) rows: Vec<Vec<String>>,
    pub(super) kinds: Vec<Kind>,
    /// The offset and number of the first line of data, and the offset after the last in `rows`.
    pub(crate) start: (usize, u64),
    pub(crate) end: usize,
    pub(super) header: Option<u64>,
    /// Lines before the data that are not the header, blank or a comment.
    pub(super) skipped: Vec<u64>,
}

impl Sample {
    /// `complete` says that no more bytes follow `prefix`.
    pub(crate) fn take(prefix: &[u8], complete: bool, options: &InputOptions) -> Result<Self, Doubt> {
        let lines = || Lines::new(prefix, None, 1, complete);
        if prefix.len() > limits::LINE_BYTES
            && lines().next().is_none_or(|line| line.bytes.len() > limits::LINE_BYTES)
        {
            return Err(Doubt::Ask(too_long()));
        }
        if prefix.iter().take(64).filter(|&&byte| byte == 0).count() > 4 {
            return Err(Doubt::Ask(
                "it is not UTF-8 text; name its encoding with --encoding, such as utf-16le".into(),
            ));
        }
        let texts = || {
            lines()
                .filter_map(|line| str::from_utf8(line.bytes).ok())
                .map(str::trim)
                .filter(|text| !text.is_empty() && !is_comment(text))
        };
        let mostly = |syntax: Syntax| {
            let fits: Vec<_> = texts()
                .take(9)
                .map(|text| syntax.split(text, &mut Vec::new(), 0, |_| None).is_ok())
                .collect();
            options.delimiter.is_none() && 2 * fits.iter().filter(|&&fits| fits).count() > fits.len()
        };
        let mut sample = match [Syntax::Json, Syntax::LineProtocol].into_iter().find(|&syntax| mostly(syntax))
        {
            Some(syntax) => Self::empty(syntax),
            _ if options.delimiter.is_none() && is_json(prefix, texts().next()) => {
                return Err(Doubt::Ask(
                    "JSON must be an array of objects, or have one whole object on each line".into(),
                ));
            }
            _ => table::outline(prefix, complete, options)?,
        };
        sample.collect(
            Lines::new(&prefix[sample.start.0..], sample.syntax.delimiter(), sample.start.1, complete),
            options,
        )?;
        Ok(sample)
    }

    pub(super) fn empty(syntax: Syntax) -> Self {
        let (names, fields, rows, kinds, skipped) = Default::default();
        Self { syntax, names, fields, rows, kinds, start: (0, 1), end: 0, header: None, skipped }
    }

    pub(super) fn collect<'a>(
        &mut self,
        lines: impl Iterator<Item = Line<'a>>,
        options: &InputOptions,
    ) -> Result<(), Doubt> {
        let (mut cells, mut columns) = (Vec::new(), HashMap::<String, usize>::default());
        self.end = self.start.0;
        for line in lines {
            // Rows of objects with ever new fields grow wide, so cells are counted too.
            if self.rows.len() == ROWS || self.rows.len() * self.names.len() > 500 * ROWS {
                break;
            }
            self.end = self.start.0 + line.offset + line.bytes.len();
            let Ok(text) = str::from_utf8(line.bytes) else { continue };
            let Self { names, fields, .. } = self;
            let split = self.syntax.split(text, &mut cells, 0, |name| {
                let column = *columns.entry(name.trim().to_lowercase()).or_insert_with(|| {
                    names.push(name.trim().to_owned());
                    names.len() - 1
                });
                Some(*fields.entry(name.to_owned()).or_insert(column))
            });
            check_width(self.names.len())?;
            // Exports of several tables repeat their header.
            let named = cells.iter().zip(&self.names).filter(|(cell, name)| cell == name).count();
            if split.is_ok()
                && 2 * named <= self.names.len()
                && cells.iter().any(|cell| !cell.is_empty())
                && (!is_comment(text) || self.rows.is_empty())
            {
                self.rows.push(cells.iter().map(|cell| cell.to_string()).collect());
            }
        }
        self.rows.iter_mut().for_each(|row| row.resize(self.names.len(), String::new()));
        let numbers = Numbers::new(None, &options.missing);
        self.kinds =
            (0..self.names.len()).map(|column| Kind::of_column(self.column(column), &numbers)).collect();
        Ok(())
    }

    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().map(move |row| row[column].as_str())
    }
}

pub(super) fn check_width(columns: usize) -> Result<(), Doubt> {
    if columns > limits::COLUMNS {
        Err(Doubt::Ask(format!("it has more columns than the limit of {}", limits::COLUMNS)))
    } else {
        Ok(())
    }
}

/// Whether the text is JSON, but not one object to a line.
fn is_json(prefix: &[u8], first: Option<&str>) -> bool {
    let start: Vec<u8> = first
        .map_or(prefix, str::as_bytes)
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace())
        .take(2)
        .collect();
    matches!(&start[..], b"[" | b"[]" | b"[[" | b"{" | b"{\"")
}
