//! From a line to its cells, in each of the formats of text.

mod delimited;
#[cfg(test)]
pub(super) mod fuzz;
mod json;
mod line_protocol;
mod lines;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub(super) use delimited::Delimiter;
pub(super) use line_protocol::{SERIES_FIELD, TIME_FIELD};
pub(super) use lines::{Lines, RawLine};

/// How many of a text's first lines are looked at to tell its syntax.
pub(super) const SYNTAX_PROBE_LINES: usize = 9;

pub(super) type Cells<'a> = Vec<Cow<'a, str>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Syntax {
    /// Rows have at most `width` cells, empty ones at the end aside, and at least `fewest`.
    Delimited {
        delimiter: Delimiter,
        width: usize,
        fewest: usize,
    },
    Json,
    LineProtocol,
    /// Prometheus's samples, each with its kind.
    Metrics,
}

impl Syntax {
    /// The delimiter, if lines may have quoted cells that run over line breaks.
    pub(super) fn delimiter(self) -> Option<Delimiter> {
        if let Self::Delimited { delimiter, .. } = self { Some(delimiter) } else { None }
    }

    /// Splits a line into a cell for each of `width` columns. `column` gives the column of a
    /// named field, in the formats that name them; a field that a line lacks is empty.
    #[inline]
    pub(super) fn split<'a>(
        self,
        line: &'a str,
        cells: &mut Cells<'a>,
        width: usize,
        mut column: impl FnMut(&str) -> Option<usize>,
    ) -> Result<(), String> {
        cells.clear();
        if let Self::Delimited { delimiter, width, fewest } = self {
            delimiter.split(line, cells)?;
            if cells.len() < fewest || cells.iter().skip(width).any(|cell| !cell.is_empty()) {
                return Err(format!("it has {} cells where {width} are expected", cells.len()));
            }
            cells.resize(width, Cow::Borrowed(""));
            return Ok(());
        }
        cells.resize(width, Cow::Borrowed(""));
        let mut fill_cell = |name: &str, cell| {
            if let Some(column) = column(name) {
                cells.resize(cells.len().max(column + 1), Cow::Borrowed(""));
                cells[column] = cell;
            }
        };
        self.fields(line, &mut fill_cell)
    }

    /// Gives each field of a line after its name, in the formats that name them.
    pub(super) fn fields<'a>(
        self,
        line: &'a str,
        field: &mut dyn FnMut(&str, Cow<'a, str>),
    ) -> Result<(), String> {
        match self {
            Self::Json => json::fields(line, field),
            Self::Metrics => super::metrics::exposition::fields(line, field),
            _ => line_protocol::fields(line, field),
        }
    }
}

/// Whether a line that is no record is meant as a remark.
pub(super) fn is_comment(line: &str) -> bool {
    ["#", "//", "```"].iter().any(|mark| line.trim_ascii_start().starts_with(mark))
}
