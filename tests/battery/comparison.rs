//! Compares rows, and counts the numbers that it has compared.

use kernelflow::{Cell, Column, Row};

use super::trial::Compared;
use crate::support::OFFSET;

/// The cells of a row that hold an estimate. Integers, times and text are compared, but not counted.
pub fn count_numbers(row: &Row) -> usize {
    row.cells.iter().filter(|cell| matches!(cell, Cell::Number(_))).count()
}

/// The rows must have the same bits.
pub fn identical(actual: &[Row], expected: &[Row]) -> Compared {
    for (index, (row, wanted)) in actual.iter().zip(expected).enumerate() {
        if row != wanted {
            return Err(format!("row {index} is {row:?}, not {wanted:?}"));
        }
    }
    same_length(actual, expected)?;
    Ok(expected.iter().map(count_numbers).sum())
}

/// The rows must have the same times and statuses. In each column, `same` decides whether two cells agree.
pub fn alike(
    actual: &[Row],
    expected: &[Row],
    columns: &[Column],
    same: impl Fn(usize, &Cell, &Cell) -> bool,
) -> Compared {
    for (index, (row, wanted)) in actual.iter().zip(expected).enumerate() {
        if (row.time, &row.status) != (wanted.time, &wanted.status) {
            return Err(format!("row {index} is {row:?}, not {wanted:?}"));
        }
        for (column, (cell, wanted)) in row.cells.iter().zip(&wanted.cells).enumerate() {
            if !same(column, cell, wanted) {
                return Err(format!("{} in row {index} is {cell:?}, not {wanted:?}", columns[column].name));
            }
        }
    }
    same_length(actual, expected)?;
    Ok(expected.iter().map(count_numbers).sum())
}

fn same_length(actual: &[Row], expected: &[Row]) -> Result<(), String> {
    if actual.len() != expected.len() {
        return Err(format!("there are {} rows, not {}", actual.len(), expected.len()));
    }
    Ok(())
}

/// Numbers must be [close](is_close), and any other cells equal.
pub fn is_close_cell(actual: &Cell, expected: &Cell, tolerance: f64) -> bool {
    match (actual, expected) {
        (Cell::Number(actual), Cell::Number(expected)) => is_close(*actual, *expected, tolerance),
        _ => actual == expected,
    }
}

/// The tolerance is relative, or absolute below 1. An estimate near the large offset is measured from that
/// offset, which would otherwise hide any error.
pub fn is_close(actual: f64, expected: f64, tolerance: f64) -> bool {
    let size = expected.abs().min((expected - OFFSET).abs()).max(1.0);
    (actual - expected).abs() <= tolerance * size
}
