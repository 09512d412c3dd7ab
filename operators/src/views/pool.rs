//! Many windows as one, through integer sums on a lattice.
//!
//! Each cell keeps the number of its records, their weight, and their first and second moments
//! about its centre, all in fixed point. Sums therefore add in any order and retract exactly.
//! To answer, a cell stands in as `2d` points with its mean and covariance. A smooth function's
//! sum over those errs only in the third order of the cell's width, and not at all for a cell
//! with one value.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::numerics::cholesky;
use crate::{Sample, Window};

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

/// A cell's records and weight, its first moments, and the lower triangle of its second.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sums(SmallVec<[i128; 4]>);

impl Sums {
    /// Adds those of the same cell.
    pub fn add(&mut self, other: &Self) {
        self.0.resize(other.0.len().max(self.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(sum, term)| *sum += term);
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

    /// The coarsest whose cells are no wider than `widths`.
    pub fn within(widths: impl IntoIterator<Item = f64>) -> Self {
        Self(widths.into_iter().map(|width| (width.log2().floor() as i32).clamp(-400, 400)).collect())
    }

    /// Whether the cells are fine enough for `pool`, whose answer needs them no wider than `widths`,
    /// and a lattice to move to before they are too coarse or needlessly fine.
    pub fn review(&self, pool: &Pool, widths: &[f64]) -> (bool, Option<Self>) {
        let (mut suits, mut better) = (true, self.clone());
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
        (suits, Some(better).filter(|better| better != self))
    }

    /// A record's cell and what it adds there, or takes away if `sign` is -1. `weight` is positive.
    #[inline]
    pub fn bin(&self, values: &[f64], weight: f64, sign: i8) -> (Place, Sums) {
        let exponent =
            ((weight.to_bits() >> 52) as i32 - 1023 - WEIGHT_BITS).div_euclid(WEIGHT_STEP) * WEIGHT_STEP;
        let mass = i128::from((weight * power(-exponent) + 0.5) as i64 * i64::from(sign));
        let (mut place, mut offsets) = (Place::new(), SmallVec::<[i128; 4]>::new());
        for (value, &level) in values.iter().zip(&self.0) {
            let position = value * power(-level);
            // Adding zero makes -0 and 0 one cell.
            let index = position.round() + 0.0;
            place.push(index.to_bits());
            // No offset rounds to nothing, so values too small for the lattice still show.
            let offset = (position - index) * OFFSET_UNIT;
            offsets.push(i128::from(
                if offset.abs() < 1.0 && offset != 0.0 { offset.signum() } else { offset } as i64,
            ));
        }
        place.push(exponent as u64);
        let mut sums = SmallVec::from_slice(&[sign.into(), mass]);
        sums.extend(offsets.iter().map(|offset| mass * offset));
        for (row, a) in offsets.iter().enumerate() {
            sums.extend(offsets[..=row].iter().map(|b| mass * a * b));
        }
        (place, Sums(sums))
    }
}

#[inline]
fn power(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// Weighted points that stand for the records of a lattice's cells. Equal pools have equal bits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pool {
    /// The records that it stands for.
    pub records: u64,
    dimensions: usize,
    /// Each point's values and weight.
    bits: Vec<u64>,
}

impl Pool {
    /// From cells that hold records.
    pub fn new<'a>(lattice: &Lattice, cells: impl Iterator<Item = (&'a Place, &'a Sums)>) -> Self {
        let d = lattice.0.len();
        let mut pool = Self { records: 0, dimensions: d, bits: Vec::new() };
        let (mut mean, mut root) = (vec![0.0; d], vec![0.0; d * d]);
        for (place, Sums(sums)) in cells {
            let moment = |at: usize| sums[at] as f64 / sums[1] as f64 / OFFSET_UNIT;
            let second =
                |row: usize, column: usize| moment(2 + d + row * (row + 1) / 2 + column) / OFFSET_UNIT;
            for row in 0..d {
                mean[row] = moment(2 + row);
                (0..=row).for_each(|column| {
                    root[row * d + column] = second(row, column) - mean[row] * mean[column]
                });
            }
            // What is left of a second moment after this much cancellation is rounding.
            cholesky::factor(
                &mut root,
                d,
                |j, pivot| if pivot > 1e-14 * second(j, j) { pivot } else { f64::INFINITY },
            );
            let axes = (0..d).filter(|&axis| root[axis * d + axis] > 0.0);
            let (count, weight) = (axes.clone().count(), sums[1] as f64 * power(place[d] as i32));
            let mut add = |shift: &dyn Fn(usize) -> f64, weight: f64| {
                let value = |row: usize| {
                    (f64::from_bits(place[row]) + mean[row] + shift(row)) * power(lattice.0[row])
                };
                pool.bits.extend((0..d).map(value).chain([weight]).map(f64::to_bits));
            };
            if count == 0 {
                add(&|_| 0.0, weight);
            }
            for (axis, sign) in axes.flat_map(|axis| [(axis, -1.0), (axis, 1.0)]) {
                let entry = |row: usize| match row.cmp(&axis) {
                    std::cmp::Ordering::Less => 0.0,
                    std::cmp::Ordering::Equal => 1.0 / root[axis * d + axis],
                    std::cmp::Ordering::Greater => root[row * d + axis],
                };
                add(&|row| sign * (count as f64).sqrt() * entry(row), weight / (2 * count) as f64);
            }
            pool.records += sums[0] as u64;
        }
        pool
    }

    fn points(&self) -> impl Iterator<Item = &[u64]> + Clone {
        self.bits.chunks_exact(self.dimensions + 1)
    }

    /// The points, after `confine` has had each value with its column.
    pub(crate) fn window(&self, confine: impl Fn(usize, f64) -> f64) -> Window {
        let (mut window, mut values) = (Window::new(self.dimensions, true), Vec::new());
        for point in self.points() {
            values.clear();
            values.extend((0..self.dimensions).map(|column| confine(column, f64::from_bits(point[column]))));
            window.insert(Sample::new(0, &values, f64::from_bits(point[self.dimensions])));
        }
        window
    }

    /// A column's mean and standard deviation.
    pub fn moments(&self, column: usize) -> (f64, f64) {
        let pairs = self
            .points()
            .map(|point| (f64::from_bits(point[column]), f64::from_bits(point[self.dimensions])));
        let (origin, total) =
            (pairs.clone().next().map_or(0.0, |pair| pair.0), pairs.clone().map(|pair| pair.1).sum::<f64>());
        let mean =
            origin + pairs.clone().map(|(value, weight)| weight / total * (value - origin)).sum::<f64>();
        let variance: f64 = pairs.map(|(value, weight)| weight / total * (value - mean).powi(2)).sum();
        (mean, (variance * self.records as f64 / (self.records.max(2) - 1) as f64).sqrt())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        #[test]
        fn a_pool_keeps_the_moments_and_forgets_what_is_retracted(
            records in prop::collection::vec((prop::array::uniform2(-9.0..9.0f64), 1e-3..1e3f64), 3..60),
            level in -3..6,
        ) {
            let (lattice, mut cells) = (Lattice(vec![level; 2]), BTreeMap::<Place, Sums>::new());
            let outlier = ([3.4e38, -1e-30], 1e90);
            let changes = [(&outlier, 1)].into_iter().chain(records.iter().map(|record| (record, 1))).chain([(&outlier, -1)]);
            for ((values, weight), sign) in changes {
                let (place, sums) = lattice.bin(values, *weight, sign);
                cells.entry(place).or_default().add(&sums);
            }
            let pool = Pool::new(&lattice, cells.iter().filter(|(_, sums)| !sums.is_zero()));
            let window = pool.window(|_, value| value);
            prop_assert_eq!(pool.records, records.len() as u64);
            let total: f64 = records.iter().map(|record| record.1).sum();
            for f in [|_, _| 1.0, |x, _| x, |x, y| x * y, |_, y| y * y] as [fn(f64, f64) -> f64; 4] {
                let plain: f64 = records.iter().map(|([x, y], weight)| weight * f(*x, *y)).sum();
                let pooled: f64 = (0..window.len()).map(|i| window.weight(i) * f(window.column(0)[i], window.column(1)[i])).sum();
                prop_assert!((pooled - plain).abs() < 1e-3 * total, "{pooled} is not {plain}");
            }
        }
    }
}
