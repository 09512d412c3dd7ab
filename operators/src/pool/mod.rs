//! The cells of a lattice, as weighted points.
//!
//! A cell stands in as `2d` points with its mean and covariance. A smooth function's
//! sum over those errs only in the third order of the cell's width, and not at all for a cell
//! with one value.

pub(crate) mod lattice;

use serde::{Deserialize, Serialize};

use crate::numerics::cholesky;
use crate::{Sample, Window};
use lattice::{Lattice, OFFSET_UNIT, Place, Sums, power};

/// Weighted points that stand for the records of a lattice's cells. Equal pools have equal bits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pool {
    /// The records that it stands for, and the cells that they occupy.
    records: usize,
    cells: usize,
    /// The bits of their effective number.
    effective: u64,
    dimensions: usize,
    /// Each point's values and weight.
    bits: Vec<u64>,
}

impl Pool {
    /// From cells that hold records.
    pub fn new<'a>(lattice: &Lattice, cells: impl Iterator<Item = (&'a Place, &'a Sums)>) -> Self {
        let d = lattice.0.len();
        let mut pool = Self { records: 0, cells: 0, effective: 0, dimensions: d, bits: Vec::new() };
        let (mut total, mut squares) = (0.0, 0.0);
        let (mut mean, mut root) = (vec![0.0; d], vec![0.0; d * d]);
        for (place, Sums(sums)) in cells {
            let moment = |at: usize| sums[at] as f64 / sums[1] as f64 / OFFSET_UNIT;
            let second =
                |row: usize, column: usize| moment(3 + d + row * (row + 1) / 2 + column) / OFFSET_UNIT;
            for row in 0..d {
                mean[row] = moment(3 + row);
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
            (pool.records, pool.cells) = (pool.records + sums[0] as usize, pool.cells + 1);
            (total, squares) = (total + weight, squares + sums[2] as f64 * power(place[d] as i32).powi(2));
        }
        Self { effective: (total / squares * total).to_bits(), ..pool }
    }

    /// The effective number of records, `(Σw)² / Σw²`.
    pub fn records(&self) -> f64 {
        f64::from_bits(self.effective)
    }

    /// Whether each cell holds one value.
    fn is_exact(&self) -> bool {
        self.points().count() == self.cells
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
        (mean, (variance * self.records() / (self.records() - 1.0).max(1e-9)).sqrt())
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
            prop_assert_eq!(pool.records, records.len());
            let total: f64 = records.iter().map(|record| record.1).sum();
            for f in [|_, _| 1.0, |x, _| x, |x, y| x * y, |_, y| y * y] as [fn(f64, f64) -> f64; 4] {
                let plain: f64 = records.iter().map(|([x, y], weight)| weight * f(*x, *y)).sum();
                let pooled: f64 = (0..window.len()).map(|i| window.weight(i) * f(window.column(0)[i], window.column(1)[i])).sum();
                prop_assert!((pooled - plain).abs() < 1e-3 * total, "{pooled} is not {plain}");
            }
        }
    }
}
