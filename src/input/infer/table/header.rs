//! Finds the header and the first row of data.
//!
//! The header is the fullest line above the data that has no number or date where the data does.

use std::collections::HashSet;

use super::grid::{Grid, GridRow};
use crate::input::InputOptions;
use crate::input::infer::kind::CellKind;
use crate::input::infer::names;
use crate::input::options::HeaderLine;

/// The index of the header, and that of the first row of data or else the number of rows.
pub(super) fn locate(grid: &Grid, options: &InputOptions) -> (Option<usize>, usize) {
    let clean = first_clean_row(grid);
    let header = match options.header {
        Some(HeaderLine::None) => None,
        Some(HeaderLine::At(_)) => Some(0),
        None => worded_header(grid, clean, options).or_else(|| numeric_header(grid, clean)),
    };
    (header, first_data_row(grid, header, clean))
}

/// The first row that is surely data, or else the number of rows. Rows before it may be faulty data.
fn first_clean_row(grid: &Grid) -> usize {
    let rows = &grid.rows;
    let begins_run = |&index: &usize| {
        !rows[index].is_comment
            && grid.is_clean_data(&rows[index])
            && rows.get(index + 1).is_none_or(|next| grid.resembles_data(next))
    };
    (0..rows.len())
        .find(begins_run)
        .or_else(|| rows.iter().position(|row| grid.is_clean_data(row)))
        .unwrap_or(rows.len())
}

/// Units and the like lie between the header and the first row with anything of the data's.
fn first_data_row(grid: &Grid, header: Option<usize>, clean: usize) -> usize {
    let rows = &grid.rows;
    let may_be_data = |row: &GridRow| {
        let is_lone_missing = grid.width == 1 && row.kinds[0] == CellKind::Missing && row.cells[0].len() > 1;
        grid.resembles_data(row) || is_lone_missing
    };
    let is_mostly_data = |row: &GridRow| {
        row.cells.len() == grid.width && may_be_data(row) && 2 * grid.agreeing_cells(row) >= grid.width
    };
    match header {
        Some(header) => (header + 1..rows.len())
            .find(|&index| index == clean || (may_be_data(&rows[index]) && !rows[index].is_comment))
            .unwrap_or(rows.len()),
        None => rows[..clean].iter().position(is_mostly_data).unwrap_or(clean),
    }
}

/// The best of the rows above the `clean` one that could name the columns.
fn worded_header(grid: &Grid, clean: usize, options: &InputOptions) -> Option<usize> {
    let wanted: Vec<_> = [&options.time, &options.key, &options.value]
        .into_iter()
        .flatten()
        .flat_map(|list| list.split(','))
        .map(names::fold)
        .collect();
    (0..clean)
        .filter(|&index| could_name_columns(grid, &grid.rows[index]))
        .max_by_key(|&index| merit(grid, index, &wanted))
}

fn could_name_columns(grid: &Grid, row: &GridRow) -> bool {
    // Rows may end in a delimiter that the header lacks.
    let data_extent =
        grid.kinds.iter().rposition(|&kind| kind != CellKind::Missing).map_or(grid.width, |last| last + 1);
    let filled = row.kinds.iter().filter(|&&kind| kind != CellKind::Missing).count();
    let is_remark = row.is_comment && (grid.width == 1 || 2 * filled <= grid.width);
    row.cells.len() >= data_extent
        && !is_remark
        && filled > 0
        && (row.cells.len() == grid.width || row.extent() <= 2 * grid.width)
        && !grid.resembles_data(row)
}

/// Higher is a likelier header. `wanted` are the folded names that the options give.
fn merit(grid: &Grid, index: usize, wanted: &[String]) -> impl Ord + use<> {
    let row = &grid.rows[index];
    let folded: HashSet<_> = row.cells.iter().map(|cell| names::fold(cell)).collect();
    let wanted_names = wanted.iter().filter(|name| folded.contains(*name)).count();
    let distinct_names = row.cells.iter().filter(|cell| !cell.is_empty()).collect::<HashSet<_>>().len();
    let known_names = folded.iter().filter(|name| names::is_known(name)).count();
    // Over a single column, a title has as many cells as the header that follows it.
    let prefers_later = grid.width == 1 && !names::is_unit(&row.cells[0]);
    let place = if prefers_later { index as isize } else { -(index as isize) };
    (wanted_names, distinct_names, !row.is_comment, known_names, place)
}

/// A first row that names sensors or years by number. It has a well-known name where the data has
/// no text, or else its numbers are distinct, whole, and unlike the rest of their columns.
fn numeric_header(grid: &Grid, clean: usize) -> Option<usize> {
    let index =
        grid.rows.iter().take(clean + 1).position(|row| row.cells.len() == grid.width && !row.is_comment)?;
    let (first, rest) = (&grid.rows[index], &grid.rows[index + 1..]);
    let has_known_name = (0..grid.width).any(|column| {
        grid.kinds[column].is_typed()
            && first.kinds[column] == CellKind::Text
            && names::is_known(&names::fold(&first.cells[column]))
    });
    let numeric: Vec<_> = (0..grid.width).filter(|&column| first.kinds[column].is_typed()).collect();
    let ids: HashSet<u64> = numeric.iter().filter_map(|&column| first.cells[column].parse().ok()).collect();
    let outliers = numeric.iter().filter(|&&column| is_far_above(&first.cells[column], column, rest));
    let holds_ids = ids.len() == numeric.len()
        && ids.len() > 1
        && rest.len() > 2
        && 10 * outliers.count() >= 9 * ids.len();
    (has_known_name || holds_ids).then_some(index)
}

/// Whether `cell` is a number far above all those in this column of the `rows`.
fn is_far_above(cell: &str, column: usize, rows: &[GridRow]) -> bool {
    let mut low = f64::INFINITY;
    let mut high = f64::NEG_INFINITY;
    for other in rows.iter().filter_map(|row| row.cells.get(column)) {
        if let Ok(value) = other.replace(',', ".").parse::<f64>() {
            low = low.min(value);
            high = high.max(value);
        }
    }
    cell.parse().is_ok_and(|number: f64| number > high + 10.0 * (high - low).max(high.abs()))
}
