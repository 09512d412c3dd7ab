//! A Gaussian kernel sum in O(1), with a bound on its error.
//!
//! A Gaussian of variance `h²` is the convolution of two with variances `s²` and `h² - s²`.
//! Each record is spread over the nodes of a lattice with the first, and a query gathers the
//! nodes with the second. That is the trapezoid rule for the convolution integral. Its
//! *relative* error is at most `2 exp(-2π²σ²)` along each axis, wherever the record lies, where
//! `1/σ² = 1/s² + 1/(h² - s²)` in node spacings. Only the gathering depends on `h`, so a rule's
//! bandwidth is followed exactly, and the lattice is rebuilt only when it has moved by 13%.
//!
//! Cutting the Gaussians off and rounding the counts add an *absolute* error, so a sum too
//! small to outweigh it is refused. Counts are integers: a removal undoes an insertion exactly.

use std::f64::consts::PI;
use std::ops::Range;

use fearless_simd::i64x8;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::numerics::lanes::*;
use crate::{Change, Window};

/// Gaussians are cut off at this many standard deviations.
pub(super) const CUTOFF: f64 = 7.5;
/// The gathering Gaussian is between 1 and this many times as wide as the spreading one.
const MAX_WIDTH_RATIO: f64 = 1.5;
/// Nodes from the origin within which a position is known to 1e-10 of a node.
const MAX_NODES: f64 = 1e6;
/// Tighter tolerances drown in that rounding, and get the exact sum.
const MIN_TOLERANCE: f64 = 1e-8;

/// What a tolerance demands of a lattice.
#[derive(Debug)]
pub(super) struct Accuracy {
    tolerance: f64,
    dimensions: usize,
    /// `s`, in node spacings.
    spread: f64,
}

impl Accuracy {
    /// The demands of a `tolerance`, or `None` where only the exact sum will do.
    pub(super) fn new(tolerance: f64, dimensions: usize) -> Option<Self> {
        // The trapezoid rule gets a third of the tolerance at its worst, σ² = s²/2.
        let tolerance = tolerance.min(0.1);
        let spread = (6.0 * dimensions as f64 / tolerance).ln().sqrt() / PI;
        (tolerance >= MIN_TOLERANCE && dimensions <= 2).then_some(Self { tolerance, dimensions, spread })
    }

    /// The window from which a lattice is faster than the exact sum.
    pub(super) fn min_window(&self) -> usize {
        if self.dimensions == 1 { 512 } else { 1024 }
    }

    /// A tile is 8 nodes in one dimension, and 8 rows of 8 in two.
    fn tile_rows(&self) -> usize {
        if self.dimensions == 1 { 1 } else { LANES }
    }

    /// The width of the gathering Gaussian for a bandwidth of so many node spacings.
    fn gather(&self, bandwidth: f64) -> Option<f64> {
        let width = (bandwidth * bandwidth - self.spread * self.spread).sqrt();
        (self.spread..=MAX_WIDTH_RATIO * self.spread).contains(&width).then_some(width)
    }
}

/// A window's records, spread over the tiles that they touch.
#[derive(Serialize, Deserialize)]
pub(super) struct DensityLattice {
    origin: [f64; 2],
    /// Nodes in one unit of each column.
    resolution: [f64; 2],
    /// The total weight when the lattice was built. It is stale at 4 times or a quarter of that.
    weight: f64,
    /// Where each tile's rows start in `counts`.
    tiles: FxHashMap<[i32; 2], usize>,
    counts: Vec<[i64; LANES]>,
    /// The starts in `counts` of tiles that have been emptied.
    free: Vec<usize>,
    records: usize,
    insertions: u64,
    /// Records inserted off the lattice since it was built.
    off_lattice: usize,
    /// The records lay too far apart to share nodes, so no counts are kept.
    abandoned: bool,
}

impl DensityLattice {
    pub(super) fn build(
        accuracy: &Accuracy,
        window: &Window,
        scales: &[f64],
        weight: f64,
        buffer: &mut Vec<f64>,
    ) -> Self {
        let (mut origin, mut resolution) = ([0.0; 2], [0.0; 2]);
        let bandwidth = accuracy.spread * (2.0 * (1.0 + MAX_WIDTH_RATIO * MAX_WIDTH_RATIO)).powf(0.25);
        for (column, scale) in scales.iter().enumerate() {
            window.column(column).clone_into(buffer);
            origin[column] = *buffer.select_nth_unstable_by(window.len() / 2, f64::total_cmp).1;
            resolution[column] = bandwidth * scale;
        }
        let mut lattice = Self {
            origin,
            resolution,
            weight,
            tiles: FxHashMap::default(),
            counts: Vec::new(),
            free: Vec::new(),
            records: window.len(),
            insertions: 0,
            off_lattice: 0,
            abandoned: false,
        };
        for index in 0..window.len() {
            let sample = window.get(index, buffer);
            lattice.spread(accuracy, sample.values, sample.weight);
        }
        lattice.off_lattice = 0;
        lattice
    }

    /// Whether to ask if the lattice [is stale](Self::is_stale). Bandwidths that it no longer suits
    /// only cost a few exact sums, so they are not looked at for every record.
    #[inline]
    pub(super) fn is_due_for_check(&self, weight: f64) -> bool {
        self.insertions.is_multiple_of(8) || self.is_outgrown(weight)
    }

    #[inline]
    fn is_outgrown(&self, weight: f64) -> bool {
        self.off_lattice > self.records / 2 || !(0.25 * self.weight..=4.0 * self.weight).contains(&weight)
    }

    pub(super) fn is_stale(&self, accuracy: &Accuracy, scales: &[f64], weight: f64) -> bool {
        self.is_outgrown(weight)
            || scales
                .iter()
                .zip(self.resolution)
                .any(|(scale, resolution)| accuracy.gather(resolution / scale).is_none())
    }

    pub(super) fn learn(&mut self, accuracy: &Accuracy, change: Change<'_>) {
        match change {
            Change::Inserted(_, sample) => {
                self.records += 1;
                self.insertions += 1;
                self.spread(accuracy, sample.values, sample.weight);
            }
            Change::Removed(_, sample) => {
                self.records -= 1;
                self.spread(accuracy, sample.values, -sample.weight);
            }
        }
    }

    /// The weight of one count. A node holds at most 2⁶² of them until the lattice is stale.
    fn quantum(&self) -> f64 {
        self.weight / (1u64 << 60) as f64
    }

    /// A point's position in nodes, if it lies within `extent` of the origin.
    fn position(&self, point: &[f64], extent: f64) -> Option<[f64; 2]> {
        let position = [0, 1]
            .map(|axis| point.get(axis).map_or(0.0, |x| (x - self.origin[axis]) * self.resolution[axis]));
        (!self.abandoned && position.iter().all(|node| node.abs() < extent)).then_some(position)
    }

    /// Adds a record, or with a negative weight takes it out.
    fn spread(&mut self, accuracy: &Accuracy, point: &[f64], weight: f64) {
        let Some(position) = self.position(&point[..accuracy.dimensions], MAX_NODES) else {
            self.off_lattice += usize::from(weight > 0.0);
            return;
        };
        let counts = weight / self.quantum();
        let rows = accuracy.tile_rows();
        vectorized!(simd => {
            let [across, down] = position.map(|center| AxisGaussian { center, width: accuracy.spread });
            if rows == 1 {
                self.add_row(simd, across, 0, &[counts]);
                return;
            }
            for y in down.tiles() {
                self.add_row(simd, across, y, &(down.at(simd, y) * counts).to_array());
            }
        });
        // Memory stays within about 128 bytes a record.
        if self.tiles.len() * rows > 8192 + 2 * self.records {
            self.tiles = FxHashMap::default();
            self.counts = Vec::new();
            self.free = Vec::new();
            self.abandoned = true;
        }
    }

    /// Adds a Gaussian to one row of tiles, with a height for each of their rows of nodes.
    #[inline(always)]
    fn add_row<S: Simd, const ROWS: usize>(
        &mut self,
        simd: S,
        across: AxisGaussian,
        y: i32,
        heights: &[f64; ROWS],
    ) {
        for x in across.tiles() {
            let start = match self.tiles.get(&[x, y]) {
                Some(&start) => start,
                None => self.open([x, y], ROWS),
            };
            let profile = across.at(simd, x);
            let mut occupied = i64x8::splat(simd, 0);
            for (row, height) in self.counts[start..start + ROWS].iter_mut().zip(heights) {
                let sum = i64x8::load_array(simd, *row) + (profile * *height).to_int::<i64x8<_>>();
                sum.store_array(row);
                occupied |= sum;
            }
            if occupied.simd_eq(0).all_true() {
                self.close([x, y]);
            }
        }
    }

    #[cold]
    fn open(&mut self, tile: [i32; 2], rows: usize) -> usize {
        let start = match self.free.pop() {
            Some(start) => start,
            None => {
                let start = self.counts.len();
                self.counts.resize(start + rows, [0; LANES]);
                start
            }
        };
        self.tiles.insert(tile, start);
        start
    }

    #[cold]
    fn close(&mut self, tile: [i32; 2]) {
        if let Some(start) = self.tiles.remove(&tile) {
            self.free.push(start);
        }
    }

    /// The counts of one row of tiles under a Gaussian, with a height for each of their rows of nodes.
    #[inline(always)]
    fn sum_row<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        across: AxisGaussian,
        y: i32,
        heights: &[f64; ROWS],
    ) -> Lanes<S> {
        let mut sum = splat(simd, 0.0);
        for x in across.tiles() {
            let Some(&start) = self.tiles.get(&[x, y]) else { continue };
            let mut tile = splat(simd, 0.0);
            for (row, height) in self.counts[start..start + ROWS].iter().zip(heights) {
                tile = i64x8::load_array(simd, *row).to_float::<Lanes<_>>().mul_add(*height, tile);
            }
            sum = tile.mul_add(across.at(simd, x), sum);
        }
        sum
    }

    /// `Σ wᵢ exp(-|(point - xᵢ) · scales|² / 2)`, if its log is sure to be within the tolerance.
    pub(super) fn sum(&self, accuracy: &Accuracy, point: &[f64], scales: &[f64], weight: f64) -> Option<f64> {
        self.estimate(accuracy, point, scales)
            .filter(|&sum| self.is_within_tolerance(accuracy, sum, 1, weight))
    }

    /// Whether the log of a `sum` of so many estimates is sure to be within the tolerance.
    pub(super) fn is_within_tolerance(
        &self,
        accuracy: &Accuracy,
        sum: f64,
        estimates: usize,
        weight: f64,
    ) -> bool {
        // A record loses under one count at each node, and under exp(-CUTOFF²/2) of its weight
        // to each cut. Summed against the other Gaussian, either gains at most 2 an axis.
        let error =
            4.0 * self.records as f64 * self.quantum() + 8.0 * (-0.5 * CUTOFF * CUTOFF).exp() * weight;
        3.0 * error * (estimates as f64) < accuracy.tolerance * sum
    }

    /// The lattice's [sum](Self::sum) at a point, however small and uncertain.
    pub(super) fn estimate(&self, accuracy: &Accuracy, point: &[f64], scales: &[f64]) -> Option<f64> {
        // The margin keeps records off the lattice far out of reach.
        let position = self.position(point, MAX_NODES - 1000.0)?;
        let mut widths = [0.0; 2];
        let mut factor = 1.0;
        for (axis, scale) in scales.iter().enumerate() {
            let bandwidth = self.resolution[axis] / scale;
            widths[axis] = accuracy.gather(bandwidth)?;
            factor *= bandwidth / ((2.0 * PI).sqrt() * accuracy.spread * widths[axis]);
        }
        let counts = vectorized!(simd => {
            let [across, down] = [0, 1].map(|axis| AxisGaussian { center: position[axis], width: widths[axis] });
            if accuracy.dimensions == 1 {
                return self.sum_row(simd, across, 0, &[1.0]).reduce_sum();
            }
            let mut sum = splat(simd, 0.0);
            for y in down.tiles() {
                sum += self.sum_row(simd, across, y, &down.at(simd, y).to_array());
            }
            sum.reduce_sum()
        });
        Some(counts * self.quantum() * factor)
    }
}

/// A Gaussian along one axis, in nodes.
#[derive(Clone, Copy)]
struct AxisGaussian {
    center: f64,
    width: f64,
}

impl AxisGaussian {
    /// The tiles that the Gaussian touches.
    #[inline(always)]
    fn tiles(self) -> Range<i32> {
        // The offset makes the cast round down.
        let tile = |node: f64| (node / LANES as f64 + MAX_NODES) as i32 - MAX_NODES as i32;
        tile(self.center - CUTOFF * self.width + 1.0)..tile(self.center + CUTOFF * self.width) + 1
    }

    /// The Gaussian's heights at a tile's nodes.
    #[inline(always)]
    fn at<S: Simd>(self, simd: S, tile: i32) -> Lanes<S> {
        let nodes = Lanes::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        let offsets = nodes + (f64::from(tile) * LANES as f64 - self.center);
        exps(simd, [offsets * offsets], -0.5 / (self.width * self.width))[0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::estimators::density::exact;
    use crate::{Kernel, Sample};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        #[test]
        fn answers_near_records_and_always_within_the_tolerance(
            records in prop::collection::vec((prop::array::uniform2(-9.0..9.0f64), 0.5..2.0f64), 8..40),
            dimensions in 1..=2usize,
            tolerance in prop::sample::select(vec![1.0, 1e-2, 1e-4, 1e-6, 1e-8]),
            drift in 0.89..1.12f64,
        ) {
            let accuracy = Accuracy::new(tolerance, dimensions).unwrap();
            let (mut window, mut buffer) = (Window::new(dimensions, true), Vec::new());
            for (values, weight) in &records {
                window.insert(Sample::new(0, &values[..dimensions], *weight));
            }
            let total = |window: &Window| window.weights().unwrap().iter().sum();
            let mut lattice = DensityLattice::build(&accuracy, &window, &[2.0, 0.7][..dimensions], total(&window), &mut buffer);
            lattice.learn(&accuracy, window.remove(0, &mut buffer).change());

            let scales = &[2.0 * drift, 0.7 / drift][..dimensions];
            for step in 0..200 {
                let point = &[records[1].0[0] + 0.11 * f64::from(step), records[1].0[1]][..dimensions];
                let exact = exact::log_sum(Kernel::Gaussian, &window, point, scales, total(&window)).unwrap();
                match lattice.sum(&accuracy, point, scales, total(&window)) {
                    Some(sum) => prop_assert!((sum.ln() - exact).abs() < tolerance),
                    None => prop_assert!(step > 4),
                }
            }
            while !window.is_empty() {
                lattice.learn(&accuracy, window.remove(0, &mut buffer).change());
            }
            prop_assert!(lattice.tiles.is_empty());
        }
    }
}
