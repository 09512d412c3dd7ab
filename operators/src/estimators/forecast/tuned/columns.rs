//! The cells of a feature table.

use serde::{Deserialize, Serialize};

use crate::window::{FloatColumns, Floats, SlidingColumns};

/// The column of the target's values.
pub(super) const TARGET: usize = 0;
/// The column of what the main profile expected, in each slot, of the next one.
pub(super) const SEASON: usize = 1;
/// The same column for the long profile.
pub(super) const LONG_SEASON: usize = 2;
/// The column that holds 0 for a hole or an outlier, and 1 for other slots.
pub(super) const VALID: usize = 3;
/// The column of each slot's weight as a neighbour.
pub(super) const PRIOR: usize = 4;
/// The column of the errors of the autoregression that the local fits correct.
pub(super) const RESIDUAL: usize = 5;
/// The first covariate's column.
pub(super) const COVARIATES: usize = 6;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "SlidingColumns<f64>", into = "SlidingColumns<f64>")]
pub(super) struct FeatureColumns {
    /// Every column but [`VALID`].
    numbers: FloatColumns,
    valid: SlidingColumns<bool>,
}

/// A column's place among the numbers.
#[inline]
fn place(column: usize) -> usize {
    debug_assert_ne!(column, VALID);
    column - usize::from(column > VALID)
}

impl FeatureColumns {
    pub(super) fn new(covariates: usize) -> Self {
        Self { numbers: FloatColumns::new(COVARIATES + covariates - 1), valid: SlidingColumns::new(1) }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.valid.len()
    }

    pub(super) fn width(&self) -> usize {
        self.numbers.width() + 1
    }

    #[inline]
    pub(super) fn set_precision(&mut self, is_single: bool) {
        self.numbers.set_precision(is_single);
    }

    /// Any column but [`VALID`].
    #[inline]
    pub(super) fn column(&self, column: usize) -> Floats<'_> {
        self.numbers.column(place(column))
    }

    #[inline]
    pub(super) fn get(&self, column: usize, slot: usize) -> f64 {
        self.column(column).get(slot)
    }

    #[inline]
    pub(super) fn set(&mut self, column: usize, slot: usize, value: f64) {
        self.numbers.set(place(column), slot, value);
    }

    #[inline]
    pub(super) fn valid(&self) -> &[bool] {
        self.valid.column(0)
    }

    #[inline]
    pub(super) fn set_valid(&mut self, slot: usize, is_valid: bool) {
        self.valid.column_mut(0)[slot] = is_valid;
    }

    /// Appends any column to a `list`.
    pub(super) fn append_to(&self, column: usize, list: &mut Vec<f64>) {
        if column == VALID {
            list.extend(self.valid().iter().map(|&is_valid| f64::from(is_valid)));
        } else {
            self.column(column).append_to(list);
        }
    }

    /// Adds a row of zeros.
    #[inline]
    pub(super) fn push(&mut self) {
        self.numbers.insert(self.len(), std::iter::repeat(0.0));
        self.valid.push([false]);
    }

    /// Drops the oldest rows until `len` are left.
    #[inline]
    pub(super) fn keep(&mut self, len: usize) {
        while self.len() > len {
            self.numbers.remove(0);
            self.valid.remove(0);
        }
    }

    pub(super) fn clear(&mut self) {
        self.numbers.clear();
        self.valid.clear();
    }
}

impl From<FeatureColumns> for SlidingColumns<f64> {
    fn from(own: FeatureColumns) -> Self {
        let mut columns = vec![Vec::new(); own.width()];
        for (column, cells) in columns.iter_mut().enumerate() {
            own.append_to(column, cells);
        }
        Self::of(&Vec::from_iter(columns.iter().map(Vec::as_slice)), own.len())
    }
}

impl TryFrom<SlidingColumns<f64>> for FeatureColumns {
    type Error = &'static str;

    fn try_from(saved: SlidingColumns<f64>) -> Result<Self, Self::Error> {
        if saved.width() < COVARIATES {
            return Err("a table lacks some of its features");
        }
        let mut numbers = Vec::new();
        for column in (0..saved.width()).filter(|&column| column != VALID) {
            numbers.push(saved.column(column));
        }
        let valid = Vec::from_iter(saved.column(VALID).iter().map(|&valid| valid > 0.0));
        Ok(Self {
            numbers: FloatColumns::smallest(SlidingColumns::of(&numbers, saved.len())),
            valid: SlidingColumns::of(&[&valid], saved.len()),
        })
    }
}
