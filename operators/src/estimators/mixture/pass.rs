//! The E-step over a whole window, eight records at a time.

use super::model::{MAX_SQUARED_DISTANCE, MixtureModel};
use super::slotted::lower;
use super::statistics::Statistics;
use crate::Window;
use crate::numerics::gram::{Columns, ONES, weighted_gram};
use crate::numerics::lanes::*;
use crate::numerics::unrolled;

/// Records handled together, so that the buffers stay in the first-level cache.
const BLOCK: usize = 256;
/// The vectors that are scored side by side.
const STRIDE: usize = 4;

/// Buffers for one block.
#[derive(Default)]
pub(super) struct WindowPass {
    live: Vec<usize>,
    /// Each column's values and last the masses, padded with records of no mass.
    records: Vec<f64>,
    /// One component's columns of `x - mean`.
    offsets: Vec<f64>,
    /// A stride of each column, after the covariance has been divided out.
    whitened: Vec<f64>,
    /// For each live component, its log density and then its share of each record's mass.
    shares: Vec<f64>,
    starts: Vec<usize>,
    gram: Vec<f64>,
}

impl WindowPass {
    /// Gathers `statistics` under `model`, and returns `Σ mass · log density`. Runs of each live
    /// component's shares go to `keep(slot, first index, shares)`.
    pub(super) fn run(
        &mut self,
        model: &MixtureModel,
        window: &Window,
        masses: &[f64],
        statistics: &mut Statistics,
        mut keep: impl FnMut(usize, usize, &[f64]),
    ) -> f64 {
        let Self { live, records, offsets, whitened, shares, starts, gram } = self;
        let d = model.shape.dimensions;
        live.clear();
        live.extend(model.live());
        starts.clear();
        starts.extend([ONES].into_iter().chain((0..d).map(|column| column * BLOCK)));
        records.resize((d + 1) * BLOCK, 0.0);
        offsets.resize(d * BLOCK, 0.0);
        whitened.resize(d * STRIDE * LANES, 0.0);
        shares.resize(live.len() * BLOCK, 0.0);
        gram.resize((d + 1) * (d + 1), 0.0);
        statistics.reset(model);
        let mut log_likelihood = 0.0;
        for (from, masses) in (0..).step_by(BLOCK).zip(masses.chunks(BLOCK)) {
            let count = masses.len();
            let len = count.next_multiple_of(STRIDE * LANES);
            for (column, block) in records.chunks_exact_mut(BLOCK).enumerate() {
                let values = if column < d { &window.column(column)[from..][..count] } else { masses };
                block[..count].copy_from_slice(values);
                block[count..len].fill(if column < d { values[0] } else { 0.0 });
            }
            for (&slot, logs) in live.iter().zip(shares.chunks_exact_mut(BLOCK)) {
                score(model, slot, records, whitened, &mut logs[..len]);
            }
            log_likelihood += assign_masses(&records[d * BLOCK..][..len], shares);
            for (&slot, shares) in live.iter().zip(shares.chunks_exact(BLOCK)) {
                subtract(records, model, slot, len, offsets);
                weighted_gram(Columns { data: offsets, starts }, &shares[..len], gram);
                statistics.add_gram(slot, gram);
                keep(slot, from, &shares[..count]);
            }
        }
        log_likelihood
    }
}

/// One component's weighted log density at a block's records, by forward substitution.
fn score(model: &MixtureModel, slot: usize, records: &[f64], whitened: &mut [f64], logs: &mut [f64]) {
    vectorized!(simd => unrolled!(d = model.shape.dimensions => {
        let mean = model.means.group(slot / LANES, d);
        let factor = model.factors.group(slot / LANES, lower(d, 0));
        let whitened = &mut whitened[..d * STRIDE * LANES];
        let peak = model.log_peaks[slot];
        let lane = slot % LANES;
        for at in (0..logs.len()).step_by(STRIDE * LANES) {
            let mut squared = [splat(simd, 0.0); STRIDE];
            for j in 0..d {
                let mut z = loads::<_, STRIDE>(simd, records, j * BLOCK + at, 0.0);
                for z in &mut z {
                    *z -= mean[j][lane];
                }
                for k in 0..j {
                    for (z, earlier) in z.iter_mut().zip(loads::<_, STRIDE>(simd, whitened, k * STRIDE * LANES, 0.0)) {
                        *z = earlier.mul_add(-factor[lower(j, k)][lane], *z);
                    }
                }
                for (z, squared) in z.iter_mut().zip(&mut squared) {
                    *z *= factor[lower(j, j)][lane];
                    *squared = z.mul_add(*z, *squared);
                }
                if j + 1 < d {
                    stores(z, whitened, j * STRIDE * LANES);
                }
            }
            for squared in &mut squared {
                *squared = squared.simd_lt(MAX_SQUARED_DISTANCE).select(*squared, splat(simd, MAX_SQUARED_DISTANCE)).mul_add(-0.5, peak);
            }
            stores(squared, logs, at);
        }
    }));
}

/// Turns each component's log densities into its shares of `masses`, and returns the log-likelihood.
fn assign_masses(masses: &[f64], shares: &mut [f64]) -> f64 {
    vectorized!(simd => {
        let mut log_likelihood = splat(simd, 0.0);
        for at in (0..masses.len()).step_by(STRIDE * LANES) {
            let mut top = [splat(simd, f64::NEG_INFINITY); STRIDE];
            let mut sum = [splat(simd, 0.0); STRIDE];
            for logs in shares.chunks_exact(BLOCK) {
                for (top, log) in top.iter_mut().zip(loads::<_, STRIDE>(simd, logs, at, 0.0)) {
                    *top = top.max(log);
                }
            }
            for shares in shares.chunks_exact_mut(BLOCK) {
                let mut logs = loads::<_, STRIDE>(simd, shares, at, 0.0);
                for (log, top) in logs.iter_mut().zip(top) {
                    *log -= top;
                }
                let densities = exps(simd, logs, 1.0);
                stores(densities, shares, at);
                for (sum, density) in sum.iter_mut().zip(densities) {
                    *sum += density;
                }
            }
            let mut scales = loads::<_, STRIDE>(simd, masses, at, 0.0);
            for i in 0..STRIDE {
                log_likelihood = scales[i].mul_add(top[i] + ln(simd, sum[i]), log_likelihood);
                scales[i] /= sum[i];
            }
            for shares in shares.chunks_exact_mut(BLOCK) {
                let mut densities = loads::<_, STRIDE>(simd, shares, at, 0.0);
                for (density, scale) in densities.iter_mut().zip(scales) {
                    *density *= scale;
                }
                stores(densities, shares, at);
            }
        }
        log_likelihood.reduce_sum()
    })
}

/// The first `len` of a block's records, measured from a component's mean.
fn subtract(records: &[f64], model: &MixtureModel, slot: usize, len: usize, offsets: &mut [f64]) {
    vectorized!(simd => {
        for ((values, offsets), mean) in records.chunks_exact(BLOCK).zip(offsets.chunks_exact_mut(BLOCK)).zip(model.means.slot(slot)) {
            for (values, offsets) in values[..len].chunks_exact(LANES).zip(offsets.chunks_exact_mut(LANES)) {
                (Lanes::from_slice(simd, values) - mean).store_slice(offsets);
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::estimators::mixture::{model::MixtureShape, steps::Posterior};
    use crate::{Covariance, Sample};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        #[test]
        fn matches_the_step_for_single_records(records in prop::collection::vec((prop::array::uniform3(-3.0..3.0f64), 0.1..2.0f64), 1..600)) {
            let mut model = MixtureModel::default();
            model.reset(MixtureShape { slots: 3, dimensions: 3, covariance: Covariance::Full });
            for (slot, center) in [(0, -1.0), (2, 1.5)] {
                model.means.set_slot(slot, [center; 3]);
                model.set(slot, 0.5, &[0.0; 3], |a, b| if a == b { 2.0 } else { center / 2.0 });
            }
            let (mut window, mut posterior, mut plain_likelihood) = (Window::new(3, true), Posterior::default(), 0.0);
            let (mut plain, mut ours) = (Statistics::default(), Statistics::default());
            plain.reset(&model);
            for (values, weight) in &records {
                window.insert(Sample::new(0, values, *weight));
                model.posterior_at(values, &mut posterior);
                plain_likelihood += weight * posterior.log_density();
                for slot in 0..3 {
                    plain.add(slot, values, weight * posterior.responsibilities[slot]);
                }
            }
            let likelihood = WindowPass::default().run(&model, &window, window.weights().unwrap(), &mut ours, |_, _, _| ());
            prop_assert!((likelihood - plain_likelihood).abs() < 1e-8);
            let sums = |statistics: &Statistics, slot: usize| vectorized!(simd => {
                let group = statistics.group(simd, 3, 0);
                (group.mass[slot], group.scatter(2, 1)[slot])
            });
            for (ours, plain) in [0, 2].map(|slot| (sums(&ours, slot), sums(&plain, slot))) {
                prop_assert!((ours.0 - plain.0).abs() < 1e-9);
                prop_assert!((ours.1 - plain.1).abs() < 1e-8);
            }
        }
    }
}
