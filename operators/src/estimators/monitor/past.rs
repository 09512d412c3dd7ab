//! One feature of a reference's readings, however it is kept.

use std::ops::Range;

use crate::numerics::lanes::*;
use crate::window::Floats;

/// Each row is its cell times the unit, plus its base if there are any. The oldest reading comes first.
#[derive(Clone, Copy)]
pub(super) struct Past<'a> {
    pub(super) cells: Floats<'a>,
    pub(super) unit: f64,
    pub(super) bases: Option<&'a [f64]>,
}

impl<'a> Past<'a> {
    #[inline]
    pub(super) fn of(values: &'a [f64]) -> Self {
        Self { cells: Floats::Double(values), unit: 1.0, bases: None }
    }

    #[inline]
    pub(super) fn len(self) -> usize {
        self.cells.len()
    }

    #[inline]
    pub(super) fn get(self, row: usize) -> f64 {
        self.cells.get(row) * self.unit + self.bases.map_or(0.0, |bases| bases[row])
    }

    #[inline]
    pub(super) fn iter(self) -> impl DoubleEndedIterator<Item = f64> + ExactSizeIterator {
        (0..self.len()).map(move |row| self.get(row))
    }

    /// Eight rows from `at` on, with NaN past the end.
    #[inline(always)]
    pub(super) fn load<S: Simd>(&self, simd: S, at: usize) -> Lanes<S> {
        let cells = self.cells.load(simd, at, f64::NAN);
        match self.bases {
            Some(bases) => cells.mul_add(self.unit, load(simd, bases, at, 0.0)),
            None => cells * self.unit,
        }
    }

    #[inline]
    pub(super) fn rows(self, rows: Range<usize>) -> Self {
        Self { cells: self.cells.rows(rows.clone()), bases: self.bases.map(|bases| &bases[rows]), ..self }
    }

    /// All the rows, written into a `buffer`.
    pub(super) fn expand(self, buffer: &mut Vec<f64>) -> &[f64] {
        buffer.resize(self.len(), 0.0);
        vectorized!(simd => for at in (0..self.len()).step_by(LANES) {
            store(self.load(simd, at), buffer, at);
        });
        buffer
    }
}
