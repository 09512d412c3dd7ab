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

/// The gathering Gaussian is between 1 and this many times as wide as the spreading one.
const MAX_WIDTH_RATIO: f64 = 1.5;
/// Nodes from the origin within which a position is known to 1e-10 of a node.
const MAX_NODES: f64 = 1e6;
/// Tighter tolerances drown in that rounding, and count as none.
const MIN_TOLERANCE: f64 = 1e-8;
/// The error that a log density may have without a tolerance.
const EXACT_TOLERANCE: f64 = 1e-10;
/// The tiles whose Gaussians are worked out side by side, to hide each other's latency.
const TILES_AT_ONCE: usize = 3;

/// What a tolerance demands of a lattice.
#[derive(Debug)]
pub(super) struct Accuracy {
    tolerance: f64,
    dimensions: usize,
    /// `s`, in node spacings.
    spread: f64,
    /// Gaussians are cut off at this many standard deviations.
    pub(super) cutoff: f64,
    /// `exp(-cutoff²/2)`.
    cut_share: f64,
    /// The nodes from the origin to the lattice's edge.
    extent: f64,
}

impl Accuracy {
    /// The demands of a `tolerance`, or `None` where a sum over the records is quicker.
    pub(super) fn new(tolerance: f64, dimensions: usize) -> Option<Self> {
        let (tolerance, cutoff, extent) = match dimensions {
            1 | 2 if tolerance >= MIN_TOLERANCE => (tolerance.min(0.1), 7.5, MAX_NODES),
            1 => (EXACT_TOLERANCE, 8.5, MAX_NODES * EXACT_TOLERANCE / MIN_TOLERANCE),
            _ => return None,
        };
        // The trapezoid rule gets a third of the tolerance at its worst, σ² = s²/2.
        let spread = (6.0 * dimensions as f64 / tolerance).ln().sqrt() / PI;
        let cut_share = f64::exp(-0.5 * cutoff * cutoff);
        Some(Self { tolerance, dimensions, spread, cutoff, cut_share, extent })
    }

    /// The most rows of nodes that so many `records` may take. That is about 128 bytes for each where the user
    /// has asked for a lattice, and 8 where not.
    fn max_rows(&self, records: usize) -> usize {
        if self.tolerance == EXACT_TOLERANCE { records / 8 } else { 8192 + 2 * records }
    }

    fn gaussian(&self, center: f64, width: f64) -> AxisGaussian {
        AxisGaussian { center, reach: self.cutoff * width, factor: -0.5 / (width * width) }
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
    tiles: FxHashMap<(i32, i32), usize>,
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

    /// Whether the records of a `window` were spread as widely as this `accuracy` spreads them, which their counts add up to.
    pub(super) fn has_spread_of(&self, accuracy: &Accuracy, window: &Window) -> bool {
        let mut weight = 0.0;
        let mut buffer = Vec::new();
        for index in 0..window.len() {
            let sample = window.get(index, &mut buffer);
            if self.position(&sample.values[..accuracy.dimensions], accuracy.extent).is_some() {
                weight += sample.weight;
            }
        }
        let expected = weight * ((2.0 * PI).sqrt() * accuracy.spread).powi(accuracy.dimensions as i32);
        let counts: f64 = self.counts.as_flattened().iter().map(|&count| count as f64).sum();
        (counts * self.quantum() - expected).abs() <= 0.01 * expected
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

    /// See [`Estimator::prefetch`](crate::Estimator::prefetch). A record needs too little of a large lattice.
    pub(super) fn prefetch(&self) -> u64 {
        const MAX_ROWS: usize = 32;
        let mut bits = self.insertions ^ self.origin[0].to_bits();
        if self.counts.len() <= MAX_ROWS {
            for row in &self.counts {
                bits ^= row[0] as u64;
            }
            for &start in self.tiles.values() {
                bits ^= start as u64;
            }
        }
        bits
    }

    /// The weight of one count. A node holds at most 2⁶² of them until the lattice is stale.
    fn quantum(&self) -> f64 {
        self.weight / (1u64 << 60) as f64
    }

    /// A point's position in nodes, if it lies within `extent` of the origin.
    #[inline]
    fn position(&self, point: &[f64], extent: f64) -> Option<[f64; 2]> {
        let along =
            |axis: usize| point.get(axis).map_or(0.0, |x| (x - self.origin[axis]) * self.resolution[axis]);
        let (across, down) = (along(0), along(1));
        (!self.abandoned && across.abs() < extent && down.abs() < extent).then_some([across, down])
    }

    /// Adds a record, or with a negative weight takes it out.
    fn spread(&mut self, accuracy: &Accuracy, point: &[f64], weight: f64) {
        let Some(position) = self.position(&point[..accuracy.dimensions], accuracy.extent) else {
            self.off_lattice += usize::from(weight > 0.0);
            return;
        };
        let counts = weight / self.quantum();
        let rows = accuracy.tile_rows();
        vectorized!(simd => {
            let across = accuracy.gaussian(position[0], accuracy.spread);
            if rows == 1 {
                self.add_row(simd, across, 0, &[counts]);
                return;
            }
            let down = accuracy.gaussian(position[1], accuracy.spread);
            for y in down.tiles() {
                self.add_row(simd, across, y, &(down.at::<_, 1>(simd, y)[0] * counts).to_array());
            }
        });
        if self.tiles.len() * rows > accuracy.max_rows(self.records) {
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
        let tiles = across.tiles();
        for first in tiles.clone().step_by(TILES_AT_ONCE) {
            for (x, profile) in (first..tiles.end).zip(across.at::<_, TILES_AT_ONCE>(simd, first)) {
                let start = match self.tiles.get(&(x, y)) {
                    Some(&start) => start,
                    None => self.open((x, y), ROWS),
                };
                let mut occupied = i64x8::splat(simd, 0);
                for (row, height) in self.counts[start..start + ROWS].iter_mut().zip(heights) {
                    let sum = i64x8::load_array(simd, *row) + (profile * *height).to_int::<i64x8<_>>();
                    sum.store_array(row);
                    occupied |= sum;
                }
                if occupied.simd_eq(0).all_true() {
                    self.close((x, y));
                }
            }
        }
    }

    #[cold]
    fn open(&mut self, tile: (i32, i32), rows: usize) -> usize {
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
    fn close(&mut self, tile: (i32, i32)) {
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
        let tiles = across.tiles();
        for first in tiles.clone().step_by(TILES_AT_ONCE) {
            for (x, profile) in (first..tiles.end).zip(across.at::<_, TILES_AT_ONCE>(simd, first)) {
                let Some(&start) = self.tiles.get(&(x, y)) else { continue };
                let mut tile = splat(simd, 0.0);
                for (row, height) in self.counts[start..start + ROWS].iter().zip(heights) {
                    tile = i64x8::load_array(simd, *row).to_float::<Lanes<_>>().mul_add(*height, tile);
                }
                sum = tile.mul_add(profile, sum);
            }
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
        // A record loses under one count at each node, and under exp(-cutoff²/2) of its weight
        // to each cut. Summed against the other Gaussian, either gains at most 2 an axis.
        let error = 4.0 * self.records as f64 * self.quantum() + 8.0 * accuracy.cut_share * weight;
        3.0 * error * (estimates as f64) < accuracy.tolerance * sum
    }

    /// The lattice's [sum](Self::sum) at a point, however small and uncertain.
    pub(super) fn estimate(&self, accuracy: &Accuracy, point: &[f64], scales: &[f64]) -> Option<f64> {
        // The margin keeps records off the lattice far out of reach.
        let position = self.position(point, accuracy.extent - 1000.0)?;
        let mut widths = [0.0; 2];
        let mut factor = 1.0;
        for (axis, scale) in scales.iter().enumerate() {
            let bandwidth = self.resolution[axis] / scale;
            widths[axis] = accuracy.gather(bandwidth)?;
            factor *= bandwidth / ((2.0 * PI).sqrt() * accuracy.spread * widths[axis]);
        }
        let counts = vectorized!(simd => {
            let across = accuracy.gaussian(position[0], widths[0]);
            if accuracy.dimensions == 1 {
                return self.sum_row(simd, across, 0, &[1.0]).reduce_sum();
            }
            let mut sum = splat(simd, 0.0);
            let down = accuracy.gaussian(position[1], widths[1]);
            for y in down.tiles() {
                sum += self.sum_row(simd, across, y, &down.at::<_, 1>(simd, y)[0].to_array());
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
    /// The distance at which it is cut off.
    reach: f64,
    /// What a squared distance is multiplied by in its exponent.
    factor: f64,
}

impl AxisGaussian {
    /// The tiles that the Gaussian touches.
    #[inline(always)]
    fn tiles(self) -> Range<i32> {
        // The offset makes the cast round down.
        let tile = |node: f64| (node / LANES as f64 + MAX_NODES) as i32 - MAX_NODES as i32;
        tile(self.center - self.reach + 1.0)..tile(self.center + self.reach) + 1
    }

    /// The Gaussian's heights at the nodes of `N` tiles, from the `first` on.
    #[inline(always)]
    fn at<S: Simd, const N: usize>(self, simd: S, first: i32) -> [Lanes<S>; N] {
        let mut squared = [Lanes::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]); N];
        for (tile, nodes) in (first..).zip(&mut squared) {
            let offsets = *nodes + (f64::from(tile) * LANES as f64 - self.center);
            *nodes = offsets * offsets;
        }
        exps(simd, squared, self.factor)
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

        #[test]
        fn without_a_tolerance_it_errs_by_less_than_1e_10(
            values in prop::collection::vec(-9.0..9.0f64, 512..600),
            offset in prop::sample::select(vec![0.0, 1e9]),
            far_off in prop::sample::select(vec![0.0, 1500.0]),
            drift in 0.89..1.12f64,
        ) {
            let accuracy = Accuracy::new(0.0, 1).unwrap();
            let mut window = Window::new(1, false);
            for (index, value) in values.iter().enumerate() {
                window.insert(Sample::new(0, &[offset + value + if index % 3 == 0 { far_off } else { 0.0 }], 1.0));
            }
            let weight = window.len() as f64;
            let lattice = DensityLattice::build(&accuracy, &window, &[2.0], weight, &mut Vec::new());
            for step in 0..200 {
                let (point, scales) = (&[offset + far_off + 0.07 * f64::from(step)], &[2.0 * drift]);
                let exact = exact::log_sum(Kernel::Gaussian, &window, point, scales, weight).unwrap();
                match lattice.sum(&accuracy, point, scales, weight) {
                    Some(sum) => prop_assert!((sum.ln() - exact).abs() < 1e-10),
                    None => prop_assert!(step > 100),
                }
            }
        }
    }
}
