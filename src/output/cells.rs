//! The parts of a row that are not cells, as cells.

use crate::Cell;

/// One of a record's values. A value that is lacking is NaN, and becomes an empty cell.
#[inline]
pub(super) fn value_cell(value: f64) -> Cell {
    if value.is_nan() { Cell::Empty } else { Cell::Number(value) }
}

/// A result's id, as 32 hexadecimal digits.
pub(super) fn id_text(id: u128) -> String {
    format!("{id:032x}")
}
