//! All the columns at once, so that a broken relation between normal-looking values is caught.
//!
//! The records are whitened by the reference's covariance, which makes the kernel thin across
//! any linear relation. Its width follows the distance between neighbouring records, so it also
//! keeps to a curve or to clusters, in any number of dimensions.

mod blame;

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use super::precedent::{self, Axis, Sensitivity};
use super::quantile::{gather, quantile};
use super::reference::LONG;
use super::views::SCANT;
use crate::domain::{Domain, plane};
use crate::limits::DIMENSIONS;
use crate::numerics::cholesky;
use crate::numerics::lanes::dot;
use crate::window::Table;

/// A circular column takes two coordinates.
const COORDINATES: usize = 2 * DIMENSIONS;
/// Records whose nearest neighbours set the width.
const PROBES: usize = 128;
/// The width, over the geometric mean of the whitened deviation, 1, and the distance within which
/// 95% of them have a neighbour.
const NEIGHBOURHOOD: f64 = 1.25;
/// The least width, in deviations of the whitened records.
const NARROWEST: f64 = 0.1;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Joint {
    times: Table<i64>,
    /// Each complete record's coordinates, and then the same whitened.
    points: Table<f64>,
    center: Vec<f64>,
    /// The Cholesky factor of the covariance, or nothing before the first fit.
    factor: Vec<f64>,
    width: f64,
    unfitted: usize,
}

/// The column that each coordinate belongs to.
pub(super) fn owners(domains: &[Domain]) -> impl Iterator<Item = usize> {
    domains
        .iter()
        .enumerate()
        .flat_map(|(column, domain)| std::iter::repeat_n(column, 1 + usize::from(domain.turn().is_some())))
}

/// Puts a record's coordinates in `point`, and tells whether it has them all.
pub(super) fn locate(values: &[f64], domains: &[Domain], point: &mut Vec<f64>) -> bool {
    point.clear();
    for (&value, domain) in values.iter().zip(domains) {
        match (domain.admit(value), domain.turn()) {
            (None, _) => return false,
            (Some(value), None) => point.push(value),
            (Some(value), Some(turn)) => point.extend(plane(value, turn)),
        }
    }
    true
}

impl Joint {
    pub(super) fn new(size: usize) -> Self {
        let (center, factor) = (vec![0.0; size], Vec::new());
        Self { times: Table::new(1), points: Table::new(2 * size), center, factor, width: 0.0, unfitted: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.times.len()
    }

    /// The number of coordinates in a point.
    pub(super) fn dimensions(&self) -> usize {
        self.center.len()
    }

    fn whiten(&self, point: impl Iterator<Item = f64>, white: &mut [f64]) {
        white.iter_mut().zip(point.zip(&self.center)).for_each(|(white, (x, center))| *white = x - center);
        if !self.factor.is_empty() {
            cholesky::solve_lower(&self.factor, white.len(), white);
        }
    }

    /// Adds a record, and tells whether a fit is due.
    pub(super) fn insert(&mut self, time: i64, point: &[f64]) -> bool {
        let white = &mut [0.0; COORDINATES][..point.len()];
        self.whiten(point.iter().copied(), white);
        let index = self.times.column(0).partition_point(|&past| past <= time);
        self.times.insert(index, [time]);
        self.points.insert(index, point.iter().chain(&*white).copied());
        self.unfitted += 1;
        self.unfitted >= (self.len() / 8).max(LONG)
    }

    pub(super) fn remove(&mut self, time: i64) {
        let index = self.times.column(0).partition_point(|&past| past < time);
        if self.times.column(0).get(index) == Some(&time) {
            self.times.remove(index);
            self.points.remove(index);
        }
    }

    /// Drops the oldest records until at most `len` are left.
    pub(super) fn keep_newest(&mut self, len: usize) {
        while self.len() > len {
            self.times.remove(0);
            self.points.remove(0);
        }
    }

    /// `floors` has the least deviation of each coordinate, given the others.
    pub(super) fn fit(&mut self, floors: &[f64], domains: &[Domain], buffer: &mut Vec<f64>) {
        let (size, len) = (self.center.len(), self.len());
        self.unfitted = 0;
        self.factor.clear();
        if len < 2 * LONG + size {
            return;
        }
        // The whitened columns hold the centred ones meanwhile, with spikes pulled in.
        for axis in 0..size {
            gather(buffer, self.points.column(axis).iter().copied());
            let (low, high) = (quantile(buffer, 0.01), quantile(buffer, 0.99));
            let trimmed =
                self.points.column(axis).iter().map(|x| x.clamp(low - (high - low), high + (high - low)));
            let center = Domain::LINE.mean(gather(buffer, trimmed));
            self.points
                .column_mut(size + axis)
                .iter_mut()
                .zip(&*buffer)
                .for_each(|(cell, x)| *cell = x - center);
            self.center[axis] = center;
        }
        self.factor.resize(size * size, 0.0);
        for (row, floor) in floors.iter().enumerate() {
            for column in 0..=row {
                self.factor[row * size + column] =
                    dot(self.points.column(size + row), self.points.column(size + column)) / len as f64;
            }
            let variance = &mut self.factor[row * size + row];
            *variance += (floor * floor).max(1e-10 * *variance);
        }
        // A short arc is thin along its radius, which is no relation. Give it its length that way too.
        let mut first = 0;
        for domain in domains {
            if let Some(turn) = domain.turn() {
                let [x, y] = [first, first + 1].map(|axis| self.center[axis] / turn * TAU);
                let (xx, yx) = (first * size + first, (first + 1) * size + first);
                let spread = self.factor[xx] + self.factor[yx + 1];
                for (cell, share) in [(xx, x * x), (yx, x * y), (yx + 1, y * y)] {
                    self.factor[cell] += spread * share;
                }
            }
            first += 1 + usize::from(domain.turn().is_some());
        }
        // A column that has never moved is left to its own views.
        cholesky::factor(&mut self.factor, size, |_, pivot| if pivot > 0.0 { pivot } else { f64::INFINITY });
        let white = &mut [0.0; COORDINATES][..size];
        for index in 0..len {
            self.whiten((0..size).map(|axis| self.points.column(axis)[index]), white);
            (0..size).for_each(|axis| self.points.column_mut(size + axis)[index] = white[axis]);
        }
        // Like the present, a probe has only the records well before it for neighbours.
        let probes =
            (len / 2..len).step_by(len.div_ceil(2 * PROBES)).filter(|&probe| probe > LONG).map(|probe| {
                (0..size).for_each(|axis| white[axis] = self.points.column(size + axis)[probe]);
                self.with_axes(white, probe - LONG, 1.0, |axes| precedent::nearest(axes).1.sqrt())
            });
        self.width = (NEIGHBOURHOOD * quantile(gather(buffer, probes), 0.95).sqrt()).max(NARROWEST);
    }

    fn with_axes<T>(
        &self,
        white: &[f64],
        rows: usize,
        width: f64,
        body: impl FnOnce(&mut [Axis<'_>]) -> T,
    ) -> T {
        let mut axes = [Axis { past: &[], present: 0.0, width, domain: Domain::LINE }; COORDINATES];
        for (index, (axis, present)) in axes.iter_mut().zip(white).enumerate() {
            (axis.past, axis.present) = (&self.points.column(white.len() + index)[..rows], *present);
        }
        body(&mut axes[..white.len()])
    }

    /// The score against the leading `rows` records.
    pub(super) fn score(&self, point: &[f64], rows: usize, sensitivity: Sensitivity) -> f64 {
        if self.factor.is_empty() {
            return 0.0;
        }
        let white = &mut [0.0; COORDINATES][..point.len()];
        self.whiten(point.iter().copied(), white);
        self.with_axes(white, rows, self.width, |axes| sensitivity.score(axes, SCANT))
    }
}
