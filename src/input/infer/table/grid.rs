//! A prefix as one delimiter splits it into cells.
//!
//! Most rows are data, so they set the number of cells and the kind of each column.

use std::collections::BTreeMap;

use crate::input::InputOptions;
use crate::input::cells::Numbers;
use crate::input::infer::kind::CellKind;
use crate::input::options::HeaderLine;
use crate::input::syntax::{Delimiter, Lines, RawLine, is_comment};

/// The most lines that are searched, blank ones aside.
const MAX_LINES: usize = 300;

pub(super) struct Grid {
    pub(super) delimiter: Delimiter,
    /// The lines that are not blank. There is at least one.
    pub(super) rows: Vec<GridRow>,
    /// The commonest number of cells in a row of data.
    pub(super) width: usize,
    /// The kind of each column of the data.
    pub(super) kinds: Vec<CellKind>,
    /// The offset and the number of the line after the last of `rows`.
    pub(super) end: (usize, u64),
}

pub(super) struct GridRow {
    pub(super) line: u64,
    pub(super) offset: usize,
    pub(super) cells: Vec<String>,
    pub(super) kinds: Vec<CellKind>,
    pub(super) is_comment: bool,
    pub(super) is_utf8: bool,
}

impl Grid {
    /// `None` if every line is blank. `complete` says that no more bytes follow `prefix`.
    pub(super) fn split(
        prefix: &[u8],
        complete: bool,
        delimiter: Delimiter,
        options: &InputOptions,
    ) -> Option<Self> {
        let numbers = Numbers::new(None, &options.missing);
        let first = if let Some(HeaderLine::At(line)) = options.header { line } else { 1 };
        let mut lines = Lines::new(prefix, Some(delimiter), 1, complete);
        let rows: Vec<_> = lines
            .by_ref()
            .filter(|line| line.number >= first)
            .map(|line| GridRow::split(line, delimiter, &numbers))
            .filter(|row| row.extent() > 0)
            .take(MAX_LINES)
            .collect();
        let width = commonest_width(&rows)?;
        let data = rows.iter().filter(|row| row.has_typed_cell() && row.cells.len() == width);
        let kinds = (0..width)
            .map(|column| CellKind::of_column(data.clone().map(|row| row.cells[column].as_str()), &numbers))
            .collect();
        Some(Self { delimiter, rows, width, kinds, end: lines.position() })
    }

    /// For each column in which the data has numbers or dates: its kind, and that of the row's cell.
    fn typed_columns(&self, row: &GridRow) -> impl Iterator<Item = (CellKind, CellKind)> {
        self.kinds.iter().copied().zip(row.kinds.iter().copied()).filter(|(column, _)| column.is_typed())
    }

    /// How many of a row's cells hold a number where the data does, or a date or time where the data does.
    pub(super) fn agreeing_cells(&self, row: &GridRow) -> usize {
        self.typed_columns(row)
            .filter(|&(column, cell)| {
                cell.is_typed() && (column == CellKind::Number) == (cell == CellKind::Number)
            })
            .count()
    }

    pub(super) fn resembles_data(&self, row: &GridRow) -> bool {
        self.agreeing_cells(row) > 0
    }

    /// Whether a row has the data's width, resembles the data, and has no text where the data has none.
    pub(super) fn is_clean_data(&self, row: &GridRow) -> bool {
        row.cells.len() == self.width
            && self.resembles_data(row)
            && self.typed_columns(row).all(|(_, cell)| cell != CellKind::Text)
    }
}

/// The rows vote. One with a number or date outvotes all comments, and such a comment all other rows.
fn commonest_width(rows: &[GridRow]) -> Option<usize> {
    let mut votes = BTreeMap::new();
    for row in rows {
        let weight = if !row.has_typed_cell() {
            1
        } else if row.is_comment {
            MAX_LINES
        } else {
            MAX_LINES * MAX_LINES
        };
        *votes.entry(row.cells.len()).or_insert(0) += weight;
    }
    votes.into_iter().max_by_key(|&(_, votes)| votes).map(|(width, _)| width)
}

impl GridRow {
    /// A line that the delimiter cannot split is one cell.
    fn split(line: RawLine<'_>, delimiter: Delimiter, numbers: &Numbers) -> Self {
        let text = String::from_utf8_lossy(line.bytes);
        let mut parts = Vec::new();
        let cells: Vec<_> = match delimiter.split(&text, &mut parts) {
            Ok(()) => parts.iter().map(|cell| cell.trim().to_owned()).collect(),
            Err(_) => vec![text.to_string()],
        };
        Self {
            line: line.number,
            offset: line.offset,
            kinds: cells.iter().map(|cell| CellKind::of(cell, numbers)).collect(),
            cells,
            is_comment: is_comment(&text),
            is_utf8: str::from_utf8(line.bytes).is_ok(),
        }
    }

    /// The number of cells, without empty ones at the end.
    pub(super) fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    fn has_typed_cell(&self) -> bool {
        self.kinds.iter().any(|kind| kind.is_typed())
    }
}
