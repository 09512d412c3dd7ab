//! Many windows as one, through integer sums on a lattice.
//!
//! Each cell keeps the number of its records, their weight, and their first and second moments
//! about its centre, all in fixed point. Sums therefore add in any order and retract exactly.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Pool;

/// An offset within a cell counts in these parts of its width.
const OFFSET_UNIT: f64 = (1u64 << 36) as f64;
/// A weight keeps at least so many bits, and at most [`WEIGHT_STEP`] more.
const WEIGHT_BITS: i32 = 16;
const WEIGHT_STEP: i32 = 4;

/// The base-2 logarithm of the cells' width in each column.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Lattice(pub Vec<i32>);

/// A cell: the bits of its index in each column, and then the exponent of its weights.
pub type Place = SmallVec<[u64; 2]>;

/// A cell's records, weight and squared weights, its first moments, and the lower triangle of its second.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sums(SmallVec<[i128; 5]>);

/// A derived clone would copy the sums one by one.
impl Clone for Sums {
    #[inline]
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl Sums {
    pub(super) fn records(&self) -> usize {
        self.0[0] as usize
    }

    /// The sum of the weights, in the unit of the cell's [`Place`].
    pub(super) fn weight(&self) -> f64 {
        self.0[1] as f64
    }

    /// The sum of the squared weights, in the square of that unit.
    pub(super) fn squared_weight(&self) -> f64 {
        self.0[2] as f64
    }

    /// The mean offset from the cell's centre in one column, in cell widths.
    pub(super) fn mean(&self, column: usize) -> f64 {
        self.0[3 + column] as f64 / self.weight() / OFFSET_UNIT
    }

    /// The mean product of the offsets in two of the `dimensions` columns, for `row >= column`.
    pub(super) fn second_moment(&self, dimensions: usize, row: usize, column: usize) -> f64 {
        let sum = self.0[3 + dimensions + row * (row + 1) / 2 + column];
        sum as f64 / self.weight() / OFFSET_UNIT / OFFSET_UNIT
    }

    /// Adds other sums of the same cell.
    pub fn add(&mut self, other: &Self) {
        if self.0.is_empty() {
            *self = other.clone();
            return;
        }
        for (sum, term) in self.0.iter_mut().zip(&other.0) {
            *sum += term;
        }
    }

    /// Whether all that was added has been taken out.
    pub fn is_zero(&self) -> bool {
        self.0.iter().all(|&sum| sum == 0)
    }
}

impl Lattice {
    /// A first lattice, for data of unknown size.
    pub fn coarse(columns: usize) -> Self {
        Self(vec![20; columns])
    }

    /// The coarsest lattice whose cells are no wider than `widths`.
    pub fn within(widths: impl IntoIterator<Item = f64>) -> Self {
        Self(widths.into_iter().map(|width| (width.log2().floor() as i32).clamp(-400, 400)).collect())
    }

    /// Whether the cells are fine enough for `pool`, whose answer needs them no wider than `widths`,
    /// and a lattice to move to before they are too coarse or needlessly fine.
    pub fn review(&self, pool: &Pool, widths: &[f64]) -> (bool, Option<Self>) {
        let mut suits = true;
        let mut better = self.clone();
        for (column, level) in better.0.iter_mut().enumerate() {
            let (mean, deviation) = pool.moments(column);
            // A column is only known to be flat once an offset holds every bit of its value.
            let width =
                if deviation > 0.0 { widths[column] } else { mean.abs() * OFFSET_UNIT * f64::EPSILON / 2.0 };
            let coarsest = Self::within([width]).0[0];
            if width > 0.0
                && !(coarsest - 2..coarsest).contains(level)
                && (deviation > 0.0 || *level > coarsest)
            {
                suits &= *level <= coarsest;
                *level = coarsest - 1;
            }
        }
        (suits, (better != *self).then_some(better))
    }

    /// Like [`review`](Self::review), but it also wants cells as fine as about so many occupied ones allow.
    ///
    /// A lattice is refined only as far as is sure to stay within the `budget`, and coarsened only beyond twice
    /// that, so the advice for one pool comes to an end.
    pub fn review_within(&self, pool: &Pool, widths: &[f64], budget: usize) -> (bool, Option<Self>) {
        /// The most halvings of the `widths`.
        const MAX_HALVINGS: i32 = 30;
        if let unsuited @ (false, _) = self.review(pool, widths) {
            return unsuited;
        }
        let coarsest = Self::within(widths.iter().copied()).0;
        let spread = Vec::from_iter((0..widths.len()).filter(|&column| widths[column] > 0.0));
        let Some(depth) = spread.iter().map(|&column| coarsest[column] - self.0[column]).min() else {
            return (true, None);
        };
        let is_crowded = pool.cells > 2 * budget;
        let wanted = if is_crowded {
            let coarsening = if 2 * pool.cells > pool.records { 4 } else { 1 };
            (depth - coarsening).clamp(0, MAX_HALVINGS)
        } else if pool.is_exact() || pool.cells > budget {
            depth
        } else if pool.records <= budget {
            (depth + 4).min(MAX_HALVINGS)
        } else {
            // Each halving of all the columns multiplies the cells by at most 2 for each column.
            (depth + (budget / pool.cells).ilog2() as i32 / spread.len() as i32).min(MAX_HALVINGS)
        };
        let mut better = self.clone();
        for &column in &spread {
            better.0[column] = coarsest[column] - wanted;
        }
        if better != *self && (is_crowded || wanted > depth) {
            (is_crowded, Some(better))
        } else {
            (true, None)
        }
    }

    /// A record's cell and what it adds there, or takes away if `sign` is -1. `weight` is positive.
    #[inline]
    pub fn bin(&self, values: &[f64], weight: f64, sign: i8) -> (Place, Sums) {
        let exponent =
            ((weight.to_bits() >> 52) as i32 - 1023 - WEIGHT_BITS).div_euclid(WEIGHT_STEP) * WEIGHT_STEP;
        let mass = i128::from((weight * power(-exponent) + 0.5) as i64 * i64::from(sign));
        let mut place = Place::new();
        let mut offsets = SmallVec::<[i128; 4]>::new();
        for (value, &level) in values.iter().zip(&self.0) {
            let position = value * power(-level);
            // Adding zero makes -0 and 0 one cell.
            let index = position.round() + 0.0;
            place.push(index.to_bits());
            // No offset rounds to nothing, so values too small for the lattice still show.
            let offset = (position - index) * OFFSET_UNIT;
            let offset = if offset.abs() < 1.0 && offset != 0.0 { offset.signum() } else { offset };
            offsets.push(i128::from(offset as i64));
        }
        place.push(exponent as u64);
        let mut sums = SmallVec::from_slice(&[sign.into(), mass, mass * mass.abs()]);
        for offset in &offsets {
            sums.push(mass * offset);
        }
        for (row, a) in offsets.iter().enumerate() {
            for b in &offsets[..=row] {
                sums.push(mass * a * b);
            }
        }
        (place, Sums(sums))
    }
}

/// Two to the `exponent`.
#[inline]
pub(super) fn power(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
