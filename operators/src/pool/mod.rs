//! The cells of a lattice, as weighted points.
//!
//! A cell stands in as `2d` points with its mean and covariance. A smooth function's
//! sum over those errs only in the third order of the cell's width, and not at all for a cell
//! with one value.

pub(crate) mod lattice;

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::numerics::cholesky;
use crate::{Sample, Window};
use lattice::{Lattice, Place, Sums, power};

/// Weighted points that stand for the records of a lattice's cells. Equal pools have equal bits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pool {
    /// The number of records that the pool stands for, and of the cells that they occupy.
    records: usize,
    cells: usize,
    /// The bits of the effective number of records.
    effective: u64,
    dimensions: usize,
    /// The bits of each point's values and weight, end to end.
    bits: Vec<u64>,
}

impl Pool {
    /// The pool of these cells, each of which must hold records.
    pub fn new<'a>(lattice: &Lattice, cells: impl Iterator<Item = (&'a Place, &'a Sums)>) -> Self {
        let d = lattice.0.len();
        let mut pool = Self { records: 0, cells: 0, effective: 0, dimensions: d, bits: Vec::new() };
        let (mut total, mut squares) = (0.0, 0.0);
        let mut shape = CellShape { mean: vec![0.0; d], root: vec![0.0; d * d] };
        for (place, sums) in cells {
            let unit = power(place[d] as i32);
            let weight = sums.weight() * unit;
            shape.measure(sums);
            pool.add_cell(lattice, place, &shape, weight);
            pool.records += sums.records();
            pool.cells += 1;
            total += weight;
            squares += sums.squared_weight() * unit.powi(2);
        }
        Self { effective: f64::to_bits(total / squares * total), ..pool }
    }

    /// Adds two points along each axis of the cell's covariance, or one at its mean if it has no spread.
    fn add_cell(&mut self, lattice: &Lattice, place: &Place, shape: &CellShape, weight: f64) {
        let d = self.dimensions;
        let value = |row: usize, shift: f64| {
            (f64::from_bits(place[row]) + shape.mean[row] + shift) * power(lattice.0[row])
        };
        let axes = (0..d).filter(|&axis| shape.root[axis * d + axis] > 0.0);
        let count = axes.clone().count();
        if count == 0 {
            self.add_point((0..d).map(|row| value(row, 0.0)), weight);
        }
        for axis in axes {
            for sign in [-1.0, 1.0] {
                let reach = sign * (count as f64).sqrt();
                let values = (0..d).map(|row| value(row, reach * shape.root_entry(row, axis)));
                self.add_point(values, weight / (2 * count) as f64);
            }
        }
    }

    fn add_point(&mut self, values: impl Iterator<Item = f64>, weight: f64) {
        self.bits.extend(values.chain([weight]).map(f64::to_bits));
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
        let mut window = Window::new(self.dimensions, true);
        let mut values = Vec::new();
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
        let origin = pairs.clone().next().map_or(0.0, |(value, _)| value);
        let total: f64 = pairs.clone().map(|(_, weight)| weight).sum();
        let mean =
            origin + pairs.clone().map(|(value, weight)| weight / total * (value - origin)).sum::<f64>();
        let variance: f64 = pairs.map(|(value, weight)| weight / total * (value - mean).powi(2)).sum();
        (mean, (variance * self.records() / (self.records() - 1.0).max(1e-9)).sqrt())
    }
}

/// The mean and covariance of one cell's records, in cell widths from its centre.
struct CellShape {
    mean: Vec<f64>,
    /// The covariance's [Cholesky factor](cholesky::factor).
    root: Vec<f64>,
}

impl CellShape {
    fn measure(&mut self, sums: &Sums) {
        let d = self.mean.len();
        for row in 0..d {
            self.mean[row] = sums.mean(row);
            for column in 0..=row {
                self.root[row * d + column] =
                    sums.second_moment(d, row, column) - self.mean[row] * self.mean[column];
            }
        }
        // What is left of a second moment after this much cancellation is rounding.
        cholesky::factor(&mut self.root, d, |j, pivot| {
            if pivot > 1e-14 * sums.second_moment(d, j, j) { pivot } else { f64::INFINITY }
        });
    }

    /// An entry of the lower triangular `L`, where `L Lᵀ` is the covariance.
    fn root_entry(&self, row: usize, column: usize) -> f64 {
        let entry = self.root[row * self.mean.len() + column];
        match row.cmp(&column) {
            Ordering::Less => 0.0,
            Ordering::Equal => 1.0 / entry,
            Ordering::Greater => entry,
        }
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
