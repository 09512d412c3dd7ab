//! All the columns at once, so that a broken relation between normal-looking values is caught.
//!
//! The records are whitened by the reference's covariance, which makes the kernel thin across
//! any linear relation. Its width follows the distance between neighbouring records, so it also
//! keeps to a curve or to clusters, in any number of dimensions.

mod blame;

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use super::past::Past;
use super::precedent::{self, ALERT_PRECEDENT, KernelAxis, Sensitivity};
use super::quantile::{gather, quantile};
use super::reference::LEVEL_READINGS;
use crate::domain::{Domain, plane};
use crate::limits::DIMENSIONS;
use crate::numerics::cholesky;
use crate::numerics::lanes::dot;
use crate::window::SlidingColumns;

/// The most coordinates in a point. A circular column takes two.
const MAX_COORDINATES: usize = 2 * DIMENSIONS;
/// Records whose nearest neighbours set the width.
const PROBES: usize = 128;
/// The width, over the geometric mean of the whitened deviation, 1, and the distance within which
/// 95% of the probes have a neighbour.
const WIDTH_RATIO: f64 = 1.25;
/// The least width, in deviations of the whitened records.
const MIN_WIDTH: f64 = 0.1;

/// The records that have every column, as points of one space.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Joint {
    times: SlidingColumns<i64>,
    /// Each complete record's coordinates, and then the same whitened.
    points: SlidingColumns<f64>,
    center: Vec<f64>,
    /// The Cholesky factor of the covariance, or nothing before the first fit.
    factor: Vec<f64>,
    /// The kernel's width, in deviations of the whitened records.
    width: f64,
    /// Records added since the last fit.
    since_fit: usize,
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
        Self {
            times: SlidingColumns::new(1),
            points: SlidingColumns::new(2 * size),
            center: vec![0.0; size],
            factor: Vec::new(),
            width: 0.0,
            since_fit: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.times.len()
    }

    /// The number of coordinates in a point.
    pub(super) fn dimensions(&self) -> usize {
        self.center.len()
    }

    /// Writes `L⁻¹ (point - center)` into `white`.
    fn whiten(&self, point: impl Iterator<Item = f64>, white: &mut [f64]) {
        for (white, (x, center)) in white.iter_mut().zip(point.zip(&self.center)) {
            *white = x - center;
        }
        if !self.factor.is_empty() {
            cholesky::solve_lower(&self.factor, white.len(), white);
        }
    }

    /// Puts a record at its place in time.
    pub(super) fn insert(&mut self, time: i64, point: &[f64]) {
        let white = &mut [0.0; MAX_COORDINATES][..point.len()];
        self.whiten(point.iter().copied(), white);
        let index = self.times.column(0).partition_point(|&past| past <= time);
        self.times.insert(index, [time]);
        self.points.insert(index, point.iter().chain(&*white).copied());
        self.since_fit += 1;
    }

    pub(super) fn is_fit_due(&self) -> bool {
        self.since_fit >= (self.len() / 8).max(LEVEL_READINGS)
    }

    /// Takes out the first record at `time`.
    pub(super) fn remove(&mut self, time: i64) {
        let index = self.times.column(0).partition_point(|&past| past < time);
        if self.times.column(0).get(index) == Some(&time) {
            self.times.remove(index);
            self.points.remove(index);
        }
    }

    pub(super) fn times(&self) -> &[i64] {
        self.times.column(0)
    }

    /// Takes out the records from one time up to another.
    pub(super) fn remove_span(&mut self, from: i64, until: i64) {
        let [first, end] = [from, until].map(|time| self.times().partition_point(|&past| past < time));
        for index in (first..end).rev() {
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

    /// Fits the whitening and the width. `floors` has the least deviation of each coordinate, given the others.
    pub(super) fn fit(&mut self, floors: &[f64], domains: &[Domain], buffer: &mut Vec<f64>) {
        let size = self.dimensions();
        self.since_fit = 0;
        self.factor.clear();
        if self.len() < 2 * LEVEL_READINGS + size {
            return;
        }
        self.centre(buffer);
        self.fill_covariance(floors);
        self.thicken_arcs(domains);
        // A column that has never moved is left to its own views.
        cholesky::factor(&mut self.factor, size, |_, pivot| if pivot > 0.0 { pivot } else { f64::INFINITY });
        self.whiten_all();
        self.fit_width(buffer);
    }

    /// Finds the center. The whitened columns are left holding the centred ones, with spikes pulled in.
    fn centre(&mut self, buffer: &mut Vec<f64>) {
        let size = self.dimensions();
        for axis in 0..size {
            let values = self.points.column(axis);
            gather(buffer, values.iter().copied());
            let low = quantile(buffer, 0.01);
            let high = quantile(buffer, 0.99);
            let trimmed = values.iter().map(|x| x.clamp(low - (high - low), high + (high - low)));
            let center = Domain::LINE.mean(gather(buffer, trimmed));
            for (cell, x) in self.points.column_mut(size + axis).iter_mut().zip(&*buffer) {
                *cell = x - center;
            }
            self.center[axis] = center;
        }
    }

    /// Fills the lower triangle of `factor` with the centred columns' covariance, plus the squared `floors`.
    fn fill_covariance(&mut self, floors: &[f64]) {
        let size = self.dimensions();
        let len = self.len() as f64;
        self.factor.resize(size * size, 0.0);
        for (row, floor) in floors.iter().enumerate() {
            for column in 0..=row {
                self.factor[row * size + column] =
                    dot(self.points.column(size + row), self.points.column(size + column)) / len;
            }
            let variance = &mut self.factor[row * size + row];
            *variance += (floor * floor).max(1e-10 * *variance);
        }
    }

    /// Adds each circular column's variance along its radius too. A short arc is thin that way,
    /// which is no relation between columns.
    fn thicken_arcs(&mut self, domains: &[Domain]) {
        let size = self.dimensions();
        let mut first = 0;
        for domain in domains {
            let Some(turn) = domain.turn() else {
                first += 1;
                continue;
            };
            let [x, y] = [first, first + 1].map(|axis| self.center[axis] / turn * TAU);
            let xx = first * size + first;
            let yx = xx + size;
            let yy = yx + 1;
            let spread = self.factor[xx] + self.factor[yy];
            for (cell, share) in [(xx, x * x), (yx, x * y), (yy, y * y)] {
                self.factor[cell] += spread * share;
            }
            first += 2;
        }
    }

    fn whiten_all(&mut self) {
        let size = self.dimensions();
        let white = &mut [0.0; MAX_COORDINATES][..size];
        for index in 0..self.len() {
            self.whiten((0..size).map(|axis| self.points.column(axis)[index]), white);
            for (axis, &coordinate) in white.iter().enumerate() {
                self.points.column_mut(size + axis)[index] = coordinate;
            }
        }
    }

    /// Sets the width from the distances between probes in the newer half and their nearest neighbours.
    fn fit_width(&mut self, buffer: &mut Vec<f64>) {
        let len = self.len();
        let probes = (len / 2..len).step_by(len.div_ceil(2 * PROBES)).filter(|&probe| probe > LEVEL_READINGS);
        let distances = gather(buffer, probes.map(|probe| self.neighbor_distance(probe)));
        self.width = (WIDTH_RATIO * quantile(distances, 0.95).sqrt()).max(MIN_WIDTH);
    }

    /// The distance from the record at `probe` to its nearest neighbour. Like the present, it has
    /// only the records well before it for neighbours.
    fn neighbor_distance(&self, probe: usize) -> f64 {
        let size = self.dimensions();
        let white = &mut [0.0; MAX_COORDINATES][..size];
        for (axis, coordinate) in white.iter_mut().enumerate() {
            *coordinate = self.points.column(size + axis)[probe];
        }
        self.with_axes(white, probe - LEVEL_READINGS, 1.0, |axes| precedent::nearest(axes).1.sqrt())
    }

    /// Calls `body` with an axis for each coordinate of `white`, over the leading `rows` records.
    fn with_axes<T>(
        &self,
        white: &[f64],
        rows: usize,
        width: f64,
        body: impl FnOnce(&mut [KernelAxis<'_>]) -> T,
    ) -> T {
        let mut axes =
            [KernelAxis { past: Past::of(&[]), present: 0.0, width, domain: Domain::LINE }; MAX_COORDINATES];
        for (index, (axis, present)) in axes.iter_mut().zip(white).enumerate() {
            axis.past = Past::of(&self.points.column(white.len() + index)[..rows]);
            axis.present = *present;
        }
        body(&mut axes[..white.len()])
    }

    /// The score against the leading `rows` records.
    pub(super) fn score(&self, point: &[f64], rows: usize, sensitivity: Sensitivity) -> f64 {
        if self.factor.is_empty() {
            return 0.0;
        }
        let white = &mut [0.0; MAX_COORDINATES][..point.len()];
        self.whiten(point.iter().copied(), white);
        self.with_axes(white, rows, self.width, |axes| sensitivity.score(axes, ALERT_PRECEDENT))
    }
}
