//! Finds the delimiter of a delimited file, and names its columns.
//!
//! Most rows are data, so they set the number of cells and the kind of each column.

mod header;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Doubt;
use super::sample::{Kind, Sample, check_width};
use crate::input::InputOptions;
use crate::input::cells::Numbers;
use crate::input::options::HeaderLine;
use crate::input::syntax::{Delimiter, Lines, Syntax, is_comment};

/// The lines that are searched, blank ones aside.
const LINES: usize = 300;
/// In order of preference between equally good readings.
const DELIMITERS: [Delimiter; 6] = [
    Delimiter::None,
    Delimiter::Byte(b'\t'),
    Delimiter::Byte(b';'),
    Delimiter::Byte(b'|'),
    Delimiter::Byte(b','),
    Delimiter::Spaces,
];

/// A sample that lacks only its rows.
pub(super) fn outline(prefix: &[u8], complete: bool, options: &InputOptions) -> Result<Sample, Doubt> {
    // Excel's way of naming the delimiter.
    let hint =
        prefix.strip_prefix(b"sep=").and_then(|rest| str::from_utf8(rest.get(..1)?).ok()?.parse().ok());
    let delimiters = options.delimiter.or(hint).map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
    let tables: Vec<_> = delimiters
        .into_iter()
        .filter_map(|delimiter| Table::read(prefix, complete, delimiter, options))
        .collect();
    let best = tables.iter().min_by_key(|table| table.rank()).ok_or(Doubt::Empty)?;
    check_width(best.width)?;
    let commas = tables.iter().find(|table| table.delimiter == Delimiter::Byte(b','));
    if best.delimiter == Delimiter::None
        && best.header.is_none()
        && commas.is_some_and(|commas| commas.width > 1)
    {
        return Err(Doubt::Ask(
            "its commas could part columns or be decimal marks; give --delimiter , or --delimiter none"
                .into(),
        ));
    }
    best.outline(options)
}

struct Row {
    line: u64,
    offset: usize,
    cells: Vec<String>,
    kinds: Vec<Kind>,
    comment: bool,
    utf8: bool,
}

impl Row {
    /// The number of cells, without empty ones at the end.
    fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

/// A prefix as one delimiter reads it.
struct Table {
    delimiter: Delimiter,
    rows: Vec<Row>,
    /// The commonest number of cells in a row of data.
    width: usize,
    kinds: Vec<Kind>,
    header: Option<usize>,
    /// The index of the first row of data.
    body: usize,
    /// The offset and number of the line after the last of `rows`.
    end: (usize, u64),
}

impl Table {
    fn read(prefix: &[u8], complete: bool, delimiter: Delimiter, options: &InputOptions) -> Option<Self> {
        let numbers = Numbers::new(None, &options.missing);
        let first = if let Some(HeaderLine::At(line)) = options.header { line } else { 1 };
        let mut lines = Lines::new(prefix, Some(delimiter), 1, complete);
        let rows = lines.by_ref().filter(|line| line.number >= first).filter_map(|line| {
            let (text, mut cells) = (String::from_utf8_lossy(line.bytes), Vec::new());
            let cells: Vec<_> = match delimiter.split(&text, &mut cells) {
                Ok(()) => cells.iter().map(|cell| cell.trim().to_owned()).collect(),
                Err(_) => vec![text.to_string()],
            };
            let kinds = cells.iter().map(|cell| Kind::of(cell, &numbers)).collect();
            let row = Row {
                line: line.number,
                offset: line.offset,
                cells,
                kinds,
                comment: is_comment(&text),
                utf8: str::from_utf8(line.bytes).is_ok(),
            };
            (row.extent() > 0).then_some(row)
        });
        let rows: Vec<_> = rows.take(LINES).collect();

        let has_data = |row: &&Row| row.kinds.iter().any(|kind| kind.is_typed());
        let mut widths = BTreeMap::new();
        for row in &rows {
            *widths.entry(row.cells.len()).or_insert(0) += if !has_data(&row) {
                1
            } else if row.comment {
                LINES
            } else {
                LINES * LINES
            };
        }
        let (&width, _) = widths.iter().max_by_key(|(_, votes)| **votes)?;
        let data = || rows.iter().filter(has_data).filter(|row| row.cells.len() == width);
        let kinds = (0..width)
            .map(|column| Kind::of_column(data().map(|row| row.cells[column].as_str()), &numbers))
            .collect();
        let mut table = Self { delimiter, rows, width, kinds, header: None, body: 0, end: lines.position() };
        table.locate(options);
        Some(table)
    }

    /// How many of a row's cells hold a number or date where the data does, and how many text.
    fn agreement(&self, row: &Row) -> (usize, usize) {
        let typed = || self.kinds.iter().zip(&row.kinds).filter(|(column, _)| column.is_typed());
        let agrees =
            |column: Kind, cell: Kind| cell.is_typed() && (column == Kind::Number) == (cell == Kind::Number);
        (
            typed().filter(|(column, cell)| agrees(**column, **cell)).count(),
            typed().filter(|(_, cell)| **cell == Kind::Text).count(),
        )
    }

    /// Lower is better: a header over several columns, then the least text left unexplained.
    fn rank(&self) -> impl Ord + use<> {
        let text = |row: &Row| {
            let fits = row.cells.len()
                <= self.width.max(self.header.map_or(0, |header| self.rows[header].cells.len()));
            let cells = row.cells.iter().zip(&row.kinds).filter(|(_, kind)| **kind == Kind::Text || !fits);
            cells.map(|(cell, _)| cell.bytes().filter(u8::is_ascii_digit).count()).sum::<usize>()
        };
        let has_data = self.body < self.rows.len();
        let header = self.header.filter(|&header| {
            self.width > 1
                && (self.delimiter != Delimiter::Spaces || self.rows[header].cells.len() == self.width)
        });
        let columns = if has_data || self.delimiter == Delimiter::Spaces { 0 } else { self.width };
        let splits = self.delimiter != Delimiter::Spaces || has_data;
        (
            Reverse(header.is_some() && splits && (has_data || self.rows.len() <= 3)),
            self.rows.iter().map(text).sum::<usize>(),
            Reverse(columns),
        )
    }

    fn outline(&self, options: &InputOptions) -> Result<Sample, Doubt> {
        let mut names = match self.header.map(|header| &self.rows[header]) {
            Some(row) if !row.utf8 => {
                return Err(Doubt::Ask(format!(
                    "line {} is not UTF-8; name the encoding with --encoding, such as latin1",
                    row.line
                )));
            }
            Some(row) => row.cells.clone(),
            None if self.width == 1 => vec!["value".to_owned()],
            None => Vec::new(),
        };
        let above = self.rows[..self.body]
            .last()
            .filter(|row| !row.comment && row.extent() > 1 && self.agreement(row).0 == 0);
        if let (None, None, Some(row)) = (self.header, options.header, above) {
            let (line, cells, width) = (row.line, row.cells.len(), self.width);
            return Err(Doubt::Ask(format!(
                "line {line} has {cells} cells and the rows below it {width}; a decimal comma must be quoted where commas part the cells, and --header none reads rows that have no header"
            )));
        }
        // A header may be written as a comment.
        if names.first().is_some_and(|name| name == "#")
            && self.delimiter == Delimiter::Spaces
            && names.len() > self.width
        {
            names.remove(0);
        } else if let Some(name) = names.first_mut().filter(|name| name.len() > 1) {
            *name = name.trim_start_matches('#').trim().to_owned();
        }
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(self.width, |last| last + 1);
        names.resize(names.len().max(self.width), String::new());
        for (index, name) in names.iter_mut().enumerate().filter(|(_, name)| name.is_empty()) {
            *name = format!("column{}", index + 1);
        }
        let fewest = if self.delimiter == Delimiter::Spaces { self.width } else { self.width.min(named) };
        let skipped = (0..self.body)
            .filter(|&index| Some(index) != self.header && !self.rows[index].comment)
            .map(|index| self.rows[index].line);
        let syntax = Syntax::Delimited { delimiter: self.delimiter, width: names.len(), fewest };
        Ok(Sample {
            names,
            start: self.rows.get(self.body).map_or(self.end, |row| (row.offset, row.line)),
            header: self.header.map(|header| self.rows[header].line),
            skipped: skipped.collect(),
            ..Sample::empty(syntax)
        })
    }
}
