//! Finds the delimiter of a delimited file, and names its columns.
//!
//! Each delimiter in turn splits the prefix into a [`grid`], in which the [`header`] is sought. The
//! delimiter that explains the text best wins.

mod grid;
mod header;

use std::cmp::Reverse;

use super::InferError;
use super::kind::CellKind;
use crate::input::InputOptions;
use crate::input::syntax::{Delimiter, Syntax};
use crate::limits;
use grid::{Grid, GridRow};

/// The delimiters to try, in order of preference between equally good ones.
const DELIMITERS: [Delimiter; 6] = [
    Delimiter::None,
    Delimiter::Byte(b'\t'),
    Delimiter::Byte(b';'),
    Delimiter::Byte(b'|'),
    Delimiter::Byte(b','),
    Delimiter::Spaces,
];

/// What a delimited file's prefix shows of its form.
pub(super) struct Outline {
    pub(super) syntax: Syntax,
    pub(super) names: Vec<String>,
    /// The offset and the number of the first line of data.
    pub(super) data_offset: usize,
    pub(super) data_line: u64,
    /// The number of the header's line.
    pub(super) header: Option<u64>,
    /// Lines before the data that are not the header, blank or a comment.
    pub(super) skipped: Vec<u64>,
}

/// `complete` says that no more bytes follow `prefix`.
pub(super) fn outline(prefix: &[u8], complete: bool, options: &InputOptions) -> Result<Outline, InferError> {
    let delimiters = match options.delimiter.or_else(|| stated_delimiter(prefix)) {
        Some(delimiter) => vec![delimiter],
        None => DELIMITERS.to_vec(),
    };
    let guesses: Vec<_> = delimiters
        .into_iter()
        .filter_map(|delimiter| Grid::split(prefix, complete, delimiter, options))
        .map(|grid| TableGuess::new(grid, options))
        .collect();
    let best = guesses.iter().min_by_key(|guess| guess.rank()).ok_or(InferError::NoRows)?;
    check_width(best.grid.width)?;
    let commas_split =
        guesses.iter().any(|guess| guess.grid.delimiter == Delimiter::Byte(b',') && guess.grid.width > 1);
    if best.grid.delimiter == Delimiter::None && best.header.is_none() && commas_split {
        return Err(InferError::NeedsOption(
            "its commas could part columns or be decimal marks; give --delimiter , or --delimiter none"
                .into(),
        ));
    }
    best.outline(options)
}

pub(super) fn check_width(columns: usize) -> Result<(), InferError> {
    if columns > limits::COLUMNS {
        return Err(InferError::NeedsOption(format!(
            "it has more columns than the limit of {}",
            limits::COLUMNS
        )));
    }
    Ok(())
}

/// Excel names the delimiter in a first line such as `sep=;`.
fn stated_delimiter(prefix: &[u8]) -> Option<Delimiter> {
    let mark = prefix.strip_prefix(b"sep=")?.get(..1)?;
    str::from_utf8(mark).ok()?.parse().ok()
}

/// The table that a prefix holds, supposing one delimiter.
struct TableGuess {
    grid: Grid,
    /// The index of the header among the grid's rows.
    header: Option<usize>,
    /// The index of the first row of data, or the number of rows if there is none.
    body: usize,
}

impl TableGuess {
    fn new(grid: Grid, options: &InputOptions) -> Self {
        let (header, body) = header::locate(&grid, options);
        Self { grid, header, body }
    }

    fn header_row(&self) -> Option<&GridRow> {
        self.header.map(|header| &self.grid.rows[header])
    }

    /// Lower is better: a header over several columns, then the fewest digits left unexplained,
    /// and then, for a header without data, the most columns.
    fn rank(&self) -> impl Ord + use<> {
        let Grid { delimiter, rows, width, .. } = &self.grid;
        let by_spaces = *delimiter == Delimiter::Spaces;
        let has_data = self.body < rows.len();
        // Spaces split any title, so with them a header counts only over data of its own width.
        let has_good_header = *width > 1
            && self.header_row().is_some_and(|header| {
                if by_spaces { has_data && header.cells.len() == *width } else { has_data || rows.len() <= 3 }
            });
        let unexplained: usize = rows.iter().map(|row| self.unexplained_digits(row)).sum();
        let columns = if has_data || by_spaces { 0 } else { *width };
        (Reverse(has_good_header), unexplained, Reverse(columns))
    }

    /// The digits in a row's cells of text, or in all its cells if it has too many.
    fn unexplained_digits(&self, row: &GridRow) -> usize {
        let most_cells = self.grid.width.max(self.header_row().map_or(0, |header| header.cells.len()));
        let is_too_wide = row.cells.len() > most_cells;
        let mut digits = 0;
        for (cell, &kind) in row.cells.iter().zip(&row.kinds) {
            if kind == CellKind::Text || is_too_wide {
                digits += cell.bytes().filter(u8::is_ascii_digit).count();
            }
        }
        digits
    }

    fn outline(&self, options: &InputOptions) -> Result<Outline, InferError> {
        let Grid { delimiter, ref rows, width, .. } = self.grid;
        let mut names = self.header_names()?;
        if self.header.is_none() && options.header.is_none() {
            self.check_line_above_data()?;
        }
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(width, |last| last + 1);
        names.resize(names.len().max(width), String::new());
        for (index, name) in names.iter_mut().enumerate() {
            if name.is_empty() {
                *name = format!("column{}", index + 1);
            }
        }
        let fewest = if delimiter == Delimiter::Spaces { width } else { width.min(named) };
        let skipped = (0..self.body).filter(|&index| Some(index) != self.header && !rows[index].is_comment);
        let (data_offset, data_line) =
            rows.get(self.body).map_or(self.grid.end, |row| (row.offset, row.line));
        Ok(Outline {
            syntax: Syntax::Delimited { delimiter, width: names.len(), fewest },
            names,
            data_offset,
            data_line,
            header: self.header_row().map(|row| row.line),
            skipped: skipped.map(|index| rows[index].line).collect(),
        })
    }

    /// The names that the header gives, some of which may be empty or lacking.
    fn header_names(&self) -> Result<Vec<String>, InferError> {
        let mut names = match self.header_row() {
            Some(row) if !row.is_utf8 => {
                return Err(InferError::NeedsOption(format!(
                    "line {} is not UTF-8; name the encoding with --encoding, such as latin1",
                    row.line
                )));
            }
            Some(row) => row.cells.clone(),
            None if self.grid.width == 1 => vec!["value".to_owned()],
            None => Vec::new(),
        };
        // A header may be written as a comment.
        if names.first().is_some_and(|name| name == "#")
            && self.grid.delimiter == Delimiter::Spaces
            && names.len() > self.grid.width
        {
            names.remove(0);
        } else if let Some(name) = names.first_mut()
            && name.len() > 1
        {
            *name = name.trim_start_matches('#').trim().to_owned();
        }
        Ok(names)
    }

    /// Fails if the line above the data looks like a header that does not fit the data.
    fn check_line_above_data(&self) -> Result<(), InferError> {
        if let Some(row) = self.grid.rows[..self.body].last()
            && !row.is_comment
            && row.extent() > 1
            && !self.grid.resembles_data(row)
        {
            return Err(InferError::NeedsOption(format!(
                "line {} has {} cells and the rows below it {}; a decimal comma must be quoted where commas part the cells, and --header none reads rows that have no header",
                row.line,
                row.cells.len(),
                self.grid.width
            )));
        }
        Ok(())
    }
}
