//! A report's lines, as aligned text or as ordinary results.

use std::fmt;

use crate::record::{Results, RowHead};
use crate::{Cell, Column, ColumnKind, Rows, Status};

pub(crate) struct Table {
    /// The first, `by`, names the section of each line.
    pub(crate) columns: Vec<Column>,
    sections: Vec<Section>,
}

pub(super) struct Section {
    pub(super) by: &'static str,
    /// It only repeats another, so a reader is spared it.
    pub(super) redundant: bool,
    pub(super) lines: Vec<Line>,
}

pub(super) struct Line {
    /// Empty for a line about all keys.
    pub(super) key: String,
    /// The time of the last record that it covers.
    pub(super) time: i64,
    pub(super) cells: Vec<Cell>,
}

/// A cell for a score that may be lacking.
pub(super) fn score(number: Option<f64>) -> Cell {
    number.map_or(Cell::Empty, Cell::Number)
}

impl Table {
    pub(super) fn new(columns: &[(&str, ColumnKind)], sections: Vec<Section>) -> Self {
        let columns = [("by", ColumnKind::Text)].iter().chain(columns);
        Self { columns: columns.map(|&(name, kind)| Column::new(name, kind)).collect(), sections }
    }

    pub(crate) fn results(&self) -> Results {
        let mut results = Results { rows: Rows::new(self.columns.len()), ..Results::default() };
        for Section { by, lines, .. } in &self.sections {
            for Line { key, time, cells } in lines {
                let (key, row) = (results.keys.push(key), results.rows.len() as u32);
                results.heads.push(RowHead { time: *time, key, row, ..RowHead::default() });
                results
                    .rows
                    .push(Status::OK, [Cell::Text((*by).into())].into_iter().chain(cells.iter().cloned()));
            }
        }
        results
    }
}

/// Four significant digits, which is what a reader compares.
fn shown(cell: &Cell) -> String {
    match cell {
        Cell::Empty => String::new(),
        Cell::Number(0.0) => "0".to_owned(),
        Cell::Number(number) => match number.abs().log10().floor() {
            size @ -4.0..=9.0 => format!("{number:.*}", (3.0 - size) as usize),
            _ => format!("{number:.3e}"),
        },
        Cell::Integer(number) | Cell::Time(number) => number.to_string(),
        // A key must not move the cursor or break the line.
        Cell::Text(text) if text.contains(char::is_control) => text.escape_debug().to_string(),
        Cell::Text(text) => text.to_string(),
        _ => unreachable!("every kind of cell has an arm"),
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = [&[Column::new("key", ColumnKind::Text)], &self.columns[1..]].concat();
        for (index, section) in self.sections.iter().filter(|section| !section.redundant).enumerate() {
            let texts = |line: &Line| {
                [Cell::Text(line.key.clone().into())].iter().chain(&line.cells).map(shown).collect()
            };
            let mut lines: Vec<Vec<String>> =
                vec![columns.iter().map(|column| column.name.clone()).collect()];
            lines.extend(section.lines.iter().map(texts));
            let width = |column: usize| {
                let widest = lines[1..].iter().map(|line| line[column].chars().count()).max();
                widest.filter(|&widest| widest > 0).map(|widest| widest.max(lines[0][column].len()))
            };
            let widths = Vec::from_iter((0..columns.len()).map(width));
            f.write_str(if index > 0 { "\n" } else { "" })?;
            for line in &lines {
                let cells = line.iter().zip(&columns).zip(&widths).filter_map(|((text, column), width)| {
                    let width = (*width)?;
                    Some(if column.kind == ColumnKind::Text {
                        format!("{text:<width$}")
                    } else {
                        format!("{text:>width$}")
                    })
                });
                writeln!(f, "{}", Vec::from_iter(cells).join("  ").trim_end())?;
            }
        }
        Ok(())
    }
}
