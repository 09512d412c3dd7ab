//! Local constants or lines at many points, for one Gaussian kernel in one predictor, in O(1) each.
//!
//! A Gaussian is the convolution of two narrower ones, `g(z) = exp(-z² / 2s²)`. The records' weights and responses are
//! spread over a lattice with the first, and a fit gathers the nodes with the second. Under the product of the two, a node's
//! offset `z` from the point has the mean `d/2` and the variance `s²/2`, where `d` is the record's offset. The moments of
//! `z` therefore give the sums of a local line, to about 1e-10.

use std::f64::consts::{PI, SQRT_2};

use crate::numerics::lanes::*;
use crate::regression::RegressionData;

/// `s`, in nodes.
const SPREAD: f64 = 1.7;
/// The tiles of eight nodes that a Gaussian covers, and the nodes that it covers at least on each side.
const TILES: usize = 4;
const REACH: f64 = 12.0;
/// A fit's weight, and its scatter in squared nodes, must keep this share of the sum that they are differences of.
const MIN_KEPT_SHARE: f64 = 1e-4;
/// Below this share of all the weight, the records beyond the Gaussians' reach might count.
const MIN_WEIGHT_SHARE: f64 = 1e-7;

#[derive(Default)]
pub(in super::super) struct Convolution {
    /// For each tile, its nodes' weights and their weighted responses.
    tiles: Vec<[[f64; LANES]; 2]>,
    /// The least value of the predictor, and the nodes in one of its units.
    origin: f64,
    resolution: f64,
    /// The response from which the others are measured.
    level: f64,
    total_weight: f64,
}

impl Convolution {
    /// Spreads the records for a kernel of this `scale` along an `axis`. Tells whether they lie close enough to share nodes.
    pub(in super::super) fn load(
        &mut self,
        data: RegressionData<'_>,
        axis: usize,
        scale: f64,
        level: f64,
    ) -> bool {
        let x = data.x(axis);
        let (low, high) = extent(x);
        let resolution = scale * SPREAD * SQRT_2;
        let tiles = (high - low) * resolution / LANES as f64;
        if tiles.is_nan() || tiles > x.len() as f64 {
            return false;
        }
        self.tiles.clear();
        self.tiles.resize(tiles as usize + TILES, Default::default());
        (self.origin, self.resolution, self.level) = (low, resolution, level);
        self.total_weight = 0.0;
        vectorized!(simd => for (record, (&x, y)) in x.iter().zip(data.y).enumerate() {
            let weight = data.weight(record);
            self.total_weight += weight;
            let (first, _, heights) = self.gaussian(simd, x);
            for (tile, height) in self.tiles[first..first + TILES].iter_mut().zip(heights) {
                for (nodes, amount) in tile.iter_mut().zip([weight, weight * (y - level)]) {
                    height.mul_add(amount, Lanes::load_array(simd, *nodes)).store_array(nodes);
                }
            }
        });
        true
    }

    /// The first tile that `g` covers around `x`, the offsets of that tile's nodes, and the heights on each tile.
    #[inline(always)]
    fn gaussian<S: Simd>(&self, simd: S, x: f64) -> (usize, Lanes<S>, [Lanes<S>; TILES]) {
        const FACTOR: f64 = -0.5 / (SPREAD * SPREAD);
        let side = LANES as f64;
        let position = (x - self.origin) * self.resolution;
        let first = (position / side) as u32;
        let nodes = Lanes::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        let offsets = nodes + (f64::from(first) * side - position - REACH + 0.5);
        // Each tile's heights are those of the one before times a ratio, which itself falls by a constant factor.
        let [height, mut ratio] =
            exps(simd, [offsets * offsets, offsets * (2.0 * side) + side * side], FACTOR);
        let mut heights = [height; TILES];
        for tile in 1..TILES {
            heights[tile] = heights[tile - 1] * ratio;
            ratio *= (2.0 * side * side * FACTOR).exp();
        }
        (first as usize, offsets, heights)
    }

    /// The estimate and the leverage of a constant or a line at `x`, which is a record's. `left_out` is the weight and the
    /// response of a record there that is not to count. The result is `None` where too little is near for it to be sure.
    pub(in super::super) fn fit(&self, x: f64, is_line: bool, left_out: (f64, f64)) -> Option<(f64, f64)> {
        let [a0, a1, a2, b0, b1] = vectorized!(simd => {
            let (first, mut offsets, heights) = self.gaussian(simd, x);
            let mut sums = [splat(simd, 0.0); 5];
            for ([weights, responses], height) in self.tiles[first..first + TILES].iter().zip(heights) {
                let weights = Lanes::load_array(simd, *weights) * height;
                let responses = Lanes::load_array(simd, *responses) * height;
                sums[0] += weights;
                sums[1] = weights.mul_add(offsets, sums[1]);
                sums[2] = (weights * offsets).mul_add(offsets, sums[2]);
                sums[3] += responses;
                sums[4] = responses.mul_add(offsets, sums[4]);
                offsets += LANES as f64;
            }
            let mut totals = [0.0; 5];
            for (total, sum) in totals.iter_mut().zip(sums) {
                *total = sum.reduce_sum() * (1.0 / (SPREAD * PI.sqrt()));
            }
            totals
        });
        let (weight, response) = left_out;
        let (s0, s1, s2) = (a0 - weight, 2.0 * a1, 4.0 * a2 - 2.0 * SPREAD * SPREAD * a0);
        let (t0, t1) = (b0 - weight * (response - self.level), 2.0 * b1);
        let centre = s1 / s0;
        let scatter = if is_line { s2 - centre * s1 } else { f64::INFINITY };
        let estimate = self.level + (t0 / s0 - centre * (t1 - centre * t0) / scatter);
        let is_sure = s0.min(scatter) > MIN_KEPT_SHARE * a0 && s0 > MIN_WEIGHT_SHARE * self.total_weight;
        (is_sure && estimate.is_finite()).then(|| (estimate, 1.0 / s0 + centre * centre / scatter))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{Sample, Window};

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        #[test]
        fn matches_a_weighted_line_through_the_other_records(
            records in prop::collection::vec((-3.0..3.0f64, -1.0..1.0f64, 0.5..2.0f64), 100..200),
            scale in 0.2..3.0f64,
        ) {
            let mut window = Window::new(2, true);
            for &(x, y, weight) in &records {
                window.insert(Sample::new(0, &[y, x], weight));
            }
            let mut convolution = Convolution::default();
            prop_assert!(convolution.load(RegressionData::of_columns(&window), 0, scale, 0.3));
            let (point, own, own_weight) = records[0];
            let sum = |term: fn(f64, f64) -> f64| -> f64 {
                let weighted = |&(x, y, weight): &(f64, f64, f64)| {
                    weight * (-0.5 * ((x - point) * scale).powi(2)).exp() * term(x - point, y)
                };
                records[1..].iter().map(weighted).sum()
            };
            let [s0, s1, s2, t0, t1] = [sum(|_, _| 1.0), sum(|d, _| d), sum(|d, _| d * d), sum(|_, y| y), sum(|d, y| d * y)];
            let (line, leverage) = convolution.fit(point, true, (own_weight, own)).unwrap();
            prop_assert!((line - (s2 * t0 - s1 * t1) / (s0 * s2 - s1 * s1)).abs() < 1e-8);
            prop_assert!((leverage - s2 / (s0 * s2 - s1 * s1)).abs() < 1e-8);
            prop_assert!((convolution.fit(point, false, (own_weight, own)).unwrap().0 - t0 / s0).abs() < 1e-8);
        }
    }
}
