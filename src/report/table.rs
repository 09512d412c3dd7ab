//! A report's lines, as aligned text or as ordinary results.

use std::{fmt, iter};

use crate::record::{Results, RowHead};
use crate::{Cell, Column, ColumnKind, Rows, Status};

pub(crate) struct ReportTable {
    /// The first column, `by`, names the section of each line.
    pub(crate) columns: Vec<Column>,
    sections: Vec<ReportSection>,
}

pub(super) struct ReportSection {
    /// What the lines are grouped by, such as `key` or `all`.
    pub(super) by: &'static str,
    /// The section only repeats another, so the aligned text leaves it out.
    pub(super) redundant: bool,
    pub(super) lines: Vec<ReportLine>,
}

pub(super) struct ReportLine {
    /// The key, which is empty in a line about all keys.
    pub(super) key: String,
    /// The time of the last record that the line covers.
    pub(super) time: i64,
    pub(super) cells: Vec<Cell>,
}

impl ReportLine {
    /// The key and the cells, as text.
    fn texts(&self) -> Vec<String> {
        let key = Cell::Text(self.key.clone().into());
        iter::once(&key).chain(&self.cells).map(cell_text).collect()
    }
}

/// A cell for a score that may be lacking.
pub(super) fn score(number: Option<f64>) -> Cell {
    number.map_or(Cell::Empty, Cell::Number)
}

impl ReportTable {
    pub(super) fn new(columns: &[(&str, ColumnKind)], sections: Vec<ReportSection>) -> Self {
        let columns = [("by", ColumnKind::Text)].iter().chain(columns);
        Self { columns: columns.map(|&(name, kind)| Column::new(name, kind)).collect(), sections }
    }

    /// The lines as rows, to be written in any output format.
    pub(crate) fn results(&self) -> Results {
        let mut results = Results { rows: Rows::new(self.columns.len()), ..Results::default() };
        for ReportSection { by, lines, .. } in &self.sections {
            for ReportLine { key, time, cells } in lines {
                let key = results.keys.push(key);
                let row = results.rows.len() as u32;
                results.heads.push(RowHead { time: *time, key, row, ..RowHead::default() });
                let by = Cell::Text((*by).into());
                results.rows.push(Status::OK, iter::once(by).chain(cells.iter().cloned()));
            }
        }
        results
    }
}

/// A cell as text. A number has four significant digits, which is what a reader compares.
fn cell_text(cell: &Cell) -> String {
    match cell {
        Cell::Empty => String::new(),
        Cell::Number(0.0) => "0".to_owned(),
        Cell::Number(number) => match number.abs().log10().floor() {
            exponent @ -4.0..=9.0 => format!("{number:.*}", (3.0 - exponent) as usize),
            _ => format!("{number:.3e}"),
        },
        Cell::Integer(number) | Cell::Time(number) => number.to_string(),
        // A key must not move the cursor or break the line.
        Cell::Text(text) if text.contains(char::is_control) => text.escape_debug().to_string(),
        Cell::Text(text) => text.to_string(),
        _ => unreachable!("every kind of cell has an arm"),
    }
}

impl fmt::Display for ReportTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The text shows each line's key in place of `by`.
        let columns = [&[Column::new("key", ColumnKind::Text)], &self.columns[1..]].concat();
        for (index, section) in self.sections.iter().filter(|section| !section.redundant).enumerate() {
            if index > 0 {
                writeln!(f)?;
            }
            write_section(f, &columns, section)?;
        }
        Ok(())
    }
}

/// Writes a header and the section's lines, without the columns that are empty throughout.
fn write_section(f: &mut fmt::Formatter<'_>, columns: &[Column], section: &ReportSection) -> fmt::Result {
    let header: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
    let lines: Vec<_> = section.lines.iter().map(ReportLine::texts).collect();
    let widest_cell = |index: usize| lines.iter().map(|line| line[index].chars().count()).max().unwrap_or(0);
    let cell_widths: Vec<_> = (0..columns.len()).map(widest_cell).collect();
    for line in iter::once(&header).chain(&lines) {
        let mut padded = Vec::new();
        for ((text, column), &cell_width) in line.iter().zip(columns).zip(&cell_widths) {
            if cell_width == 0 {
                continue;
            }
            let width = cell_width.max(column.name.len());
            if column.kind == ColumnKind::Text {
                padded.push(format!("{text:<width$}"));
            } else {
                padded.push(format!("{text:>width$}"));
            }
        }
        writeln!(f, "{}", padded.join("  ").trim_end())?;
    }
    Ok(())
}
