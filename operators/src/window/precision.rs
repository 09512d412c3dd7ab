//! Sliding columns that can be kept in single precision, for half the memory. They are read and written in double.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::SlidingColumns;
use crate::numerics::lanes::*;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum FloatColumns {
    Double(SlidingColumns<f64>),
    Single(SlidingColumns<f32>),
}

/// One column of [`FloatColumns`].
#[derive(Clone, Copy)]
pub(crate) enum Floats<'a> {
    Double(&'a [f64]),
    Single(&'a [f32]),
}

/// Evaluates `$body` with `$cells` bound to what either variant holds.
macro_rules! either {
    ($value:expr, $cells:ident => $body:expr) => {
        match $value {
            Self::Double($cells) => $body,
            Self::Single($cells) => $body,
        }
    };
}

/// The nearest finite number in single precision. NaN stays NaN.
#[inline]
fn single(number: f64) -> f32 {
    (number as f32).clamp(f32::MIN, f32::MAX)
}

impl FloatColumns {
    /// Empty columns in double precision.
    pub(crate) fn new(width: usize) -> Self {
        Self::Double(SlidingColumns::new(width))
    }

    /// The `columns`, in single precision if that changes none of their cells.
    pub(crate) fn smallest(columns: SlidingColumns<f64>) -> Self {
        let is_single = |column| columns.column(column).iter().all(|&cell| f64::from(single(cell)) == cell);
        if (0..columns.width()).all(is_single) {
            Self::Single(columns.map(single))
        } else {
            Self::Double(columns)
        }
    }

    #[inline]
    pub(crate) fn set_precision(&mut self, is_single: bool) {
        match self {
            Self::Double(columns) if is_single => *self = Self::Single(columns.map(single)),
            Self::Single(columns) if !is_single => *self = Self::Double(columns.map(f64::from)),
            _ => {}
        }
    }

    pub(crate) fn width(&self) -> usize {
        either!(self, columns => columns.width())
    }

    #[inline]
    pub(crate) fn column(&self, column: usize) -> Floats<'_> {
        match self {
            Self::Double(columns) => Floats::Double(columns.column(column)),
            Self::Single(columns) => Floats::Single(columns.column(column)),
        }
    }

    #[inline]
    pub(crate) fn set(&mut self, column: usize, row: usize, number: f64) {
        match self {
            Self::Double(columns) => columns.column_mut(column)[row] = number,
            Self::Single(columns) => columns.column_mut(column)[row] = single(number),
        }
    }

    #[inline]
    pub(crate) fn insert(&mut self, index: usize, row: impl IntoIterator<Item = f64>) {
        match self {
            Self::Double(columns) => columns.insert(index, row),
            Self::Single(columns) => columns.insert(index, row.into_iter().map(single)),
        }
    }

    #[inline]
    pub(crate) fn remove(&mut self, index: usize) {
        either!(self, columns => columns.remove(index))
    }

    pub(crate) fn clear(&mut self) {
        either!(self, columns => columns.clear())
    }
}

impl Floats<'_> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        either!(self, cells => cells.len())
    }

    #[inline(always)]
    pub(crate) fn get(self, row: usize) -> f64 {
        match self {
            Self::Double(cells) => cells[row],
            Self::Single(cells) => cells[row].into(),
        }
    }

    #[inline]
    pub(crate) fn rows(self, rows: Range<usize>) -> Self {
        match self {
            Self::Double(cells) => Self::Double(&cells[rows]),
            Self::Single(cells) => Self::Single(&cells[rows]),
        }
    }

    /// The rows from `first` on.
    #[inline]
    pub(crate) fn skip(self, first: usize) -> Self {
        self.rows(first..self.len())
    }

    /// Eight rows from `at` on, with `fill` past the end.
    #[inline(always)]
    pub(crate) fn load<S: Simd>(self, simd: S, at: usize, fill: f64) -> Lanes<S> {
        match self {
            Self::Double(cells) => load(simd, cells, at, fill),
            Self::Single(cells) => load_singles(simd, cells, at, fill),
        }
    }

    #[inline(always)]
    pub(crate) fn append_to(self, list: &mut Vec<f64>) {
        match self {
            Self::Double(cells) => list.extend_from_slice(cells),
            Self::Single(cells) => list.extend(cells.iter().map(|&cell| f64::from(cell))),
        }
    }

    /// Appends the cells in these `rows` to a `list`.
    #[inline]
    pub(crate) fn gather(self, rows: impl Iterator<Item = usize>, list: &mut Vec<f64>) {
        match self {
            Self::Double(cells) => list.extend(rows.map(|row| cells[row])),
            Self::Single(cells) => list.extend(rows.map(|row| f64::from(cells[row]))),
        }
    }

    /// The number of cells that are NaN.
    pub(crate) fn missing(self) -> usize {
        either!(self, cells => cells.iter().filter(|cell| cell.is_nan()).count())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn single_precision_rounds_to_a_finite_number_and_is_chosen_only_where_it_loses_nothing() {
        let of = |cells: &[f64]| FloatColumns::smallest(SlidingColumns::of(&[cells], cells.len()));
        assert!(matches!(of(&[0.5, -3.0]), FloatColumns::Single(_)));
        let mut columns = of(&[0.1, 1e100, f64::NAN]);
        assert_eq!(columns.column(0).get(0), 0.1);
        columns.set_precision(true);
        let column = columns.column(0);
        let lanes = vectorized!(simd => column.load(simd, 0, 7.0).to_array());
        assert_eq!([lanes[0], lanes[1], lanes[3]], [f64::from(0.1f32), f64::from(f32::MAX), 7.0]);
        assert_eq!(column.missing(), 1);
    }
}
