//! The E-step over a whole window, eight records at a time.

use super::model::{FARTHEST, Model};
use super::statistics::Statistics;
use crate::Window;
use crate::numerics::gram::{Columns, weighted_gram};
use crate::numerics::lanes::*;

/// Records handled together, so that the buffers stay in the first-level cache.
const BLOCK: usize = 256;

/// Buffers for one block.
#[derive(Default)]
pub(super) struct Pass {
    /// A column of ones, and then each component's columns of `x - mean`.
    offsets: Vec<f64>,
    /// One component's offsets after its covariance has been divided out.
    whitened: Vec<f64>,
    /// For each component, its log density and then its share of each record's mass.
    shares: Vec<f64>,
    starts: Vec<usize>,
    gram: Vec<f64>,
}

impl Pass {
    /// Gathers `statistics` under `model`, and returns `Σ mass · log density`. Runs of each live
    /// component's shares go to `keep(slot, first index, shares)`.
    pub(super) fn run(
        &mut self,
        model: &Model,
        window: &Window,
        masses: &[f64],
        statistics: &mut Statistics,
        mut keep: impl FnMut(usize, usize, &[f64]),
    ) -> f64 {
        let (slots, d) = (model.shape.slots, model.shape.dimensions);
        self.offsets.resize((1 + slots * d) * BLOCK, 1.0);
        self.whitened.resize(d * BLOCK, 0.0);
        self.shares.resize(slots * BLOCK, 0.0);
        self.gram.resize((d + 1) * (d + 1), 0.0);
        statistics.reset(model);
        let mut log_likelihood = 0.0;
        for (from, masses) in (0..).step_by(BLOCK).zip(masses.chunks(BLOCK)) {
            let len = padded(masses.len());
            model.live().for_each(|slot| self.score(model, slot, window, from, len));
            log_likelihood += self.share_out(model, masses);
            for slot in model.live() {
                self.starts.clear();
                self.starts
                    .extend([0].into_iter().chain((0..d).map(|column| (1 + slot * d + column) * BLOCK)));
                let shares = &self.shares[slot * BLOCK..][..len];
                weighted_gram(Columns { data: &self.offsets, starts: &self.starts }, shares, &mut self.gram);
                statistics.add_gram(slot, &self.gram);
                keep(slot, from, &shares[..masses.len()]);
            }
        }
        log_likelihood
    }

    /// One component's weighted log density at `len` records, by forward substitution.
    fn score(&mut self, model: &Model, slot: usize, window: &Window, from: usize, len: usize) {
        let d = model.shape.dimensions;
        let offsets = self.offsets[(1 + slot * d) * BLOCK..].chunks_exact_mut(BLOCK);
        let logs = &mut self.shares[slot * BLOCK..][..len];
        let whitened = &mut self.whitened;
        vectorized!(simd => {
            logs.fill(model.log_peak(slot));
            for (j, (offsets, row)) in offsets.zip(model.factor(slot).chunks_exact(d)).enumerate() {
                let (values, mean) = (&window.column(j)[from..], model.mean(slot)[j]);
                let (earlier, own) = whitened.split_at_mut(j * BLOCK);
                for at in (0..len).step_by(LANES) {
                    let mut z = load(simd, values, at, mean) - mean;
                    z.store_slice(&mut offsets[at..at + LANES]);
                    for (earlier, entry) in earlier.chunks_exact(BLOCK).zip(row) {
                        z = Lanes::from_slice(simd, &earlier[at..at + LANES]).mul_add(-entry, z);
                    }
                    z *= row[j];
                    z.store_slice(&mut own[at..at + LANES]);
                    let logs = &mut logs[at..at + LANES];
                    (z * -0.5).mul_add(z, Lanes::from_slice(simd, logs)).max(-FARTHEST).store_slice(logs);
                }
            }
        });
    }

    /// Turns log densities into shares of `masses`, and returns the block's log-likelihood.
    fn share_out(&mut self, model: &Model, masses: &[f64]) -> f64 {
        let shares = &mut self.shares;
        vectorized!(simd => {
            let mut log_likelihood = splat(simd, 0.0);
            for at in (0..masses.len()).step_by(LANES) {
                let (mut top, mut sum) = (splat(simd, f64::NEG_INFINITY), splat(simd, 0.0));
                for slot in model.live() {
                    top = top.max(load(simd, shares, slot * BLOCK + at, 0.0));
                }
                for slot in model.live() {
                    let density = exp(simd, load(simd, shares, slot * BLOCK + at, 0.0) - top);
                    store(density, shares, slot * BLOCK + at);
                    sum += density;
                }
                let mass = load(simd, masses, at, 0.0);
                let scale = mass / sum;
                for slot in model.live() {
                    store(load(simd, shares, slot * BLOCK + at, 0.0) * scale, shares, slot * BLOCK + at);
                }
                log_likelihood = mass.mul_add(top + ln(simd, sum), log_likelihood);
            }
            log_likelihood.reduce_sum()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::estimators::mixture::model::{Posterior, Shape};
    use crate::{Covariance, Sample};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        #[test]
        fn matches_the_step_for_single_records(records in prop::collection::vec((prop::array::uniform3(-3.0..3.0f64), 0.1..2.0f64), 1..600)) {
            let mut model = Model::default();
            model.reset(Shape { slots: 3, dimensions: 3, covariance: Covariance::Full });
            for (slot, center) in [(0, -1.0), (2, 1.5)] {
                model.mean_mut(slot).fill(center);
                model.set(slot, 0.5, &[0.0; 3], |a, b| if a == b { 2.0 } else { center / 2.0 });
            }
            let (mut window, mut posterior, mut plain_likelihood) = (Window::new(3, true), Posterior::default(), 0.0);
            let (mut plain, mut ours) = (Statistics::default(), Statistics::default());
            plain.reset(&model);
            for (values, weight) in &records {
                window.insert(Sample::new(0, values, *weight));
                model.explain(values, &mut posterior);
                plain_likelihood += weight * posterior.log_density;
                (0..3).for_each(|slot| plain.add(slot, values, weight * posterior.responsibilities[slot]));
            }
            let likelihood = Pass::default().run(&model, &window, window.weights().unwrap(), &mut ours, |_, _, _| ());
            prop_assert!((likelihood - plain_likelihood).abs() < 1e-8);
            for slot in [0, 2] {
                prop_assert!((ours.mass(slot) - plain.mass(slot)).abs() < 1e-9);
                prop_assert!((ours.scatter(slot, 2, 1) - plain.scatter(slot, 2, 1)).abs() < 1e-8);
            }
        }
    }
}
