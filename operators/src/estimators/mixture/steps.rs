//! The E-step for one record and the M-step, for eight components at a time.

use std::f64::consts::TAU;

use fearless_simd::mask64x8;

use super::Covariance;
use super::model::{MAX_SQUARED_DISTANCE, MixtureModel};
use super::slotted::{SlotLanes, lower};
use super::statistics::Statistics;
use crate::numerics::lanes::*;
use crate::numerics::unrolled;

/// A component with less than this many records' worth of weight falls dormant.
const DORMANT_RECORDS: f64 = 0.1;

/// What a model makes of one point.
#[derive(Default)]
pub(super) struct Posterior {
    /// Each component's probability, padded with zeros to whole vectors.
    pub(super) responsibilities: Vec<f64>,
    pub(super) likeliest: usize,
    /// The log of the likeliest component's weighted density.
    top: f64,
    /// The least squared Mahalanobis distance to a component.
    pub(super) nearest: f64,
    whitened: Vec<SlotLanes>,
}

impl Posterior {
    pub(super) fn log_density(&self) -> f64 {
        self.top - self.responsibilities[self.likeliest].ln()
    }
}

impl MixtureModel {
    /// The E-step for one point. There must be a live component.
    pub(super) fn posterior_at(&self, point: &[f64], posterior: &mut Posterior) {
        let Posterior { responsibilities, whitened, likeliest, top, nearest } = posterior;
        responsibilities.resize(self.weights.len(), 0.0);
        whitened.resize(point.len(), SlotLanes::default());
        vectorized!(simd => {
            let never = splat(simd, f64::NEG_INFINITY);
            let farthest = splat(simd, MAX_SQUARED_DISTANCE);
            let mut highest = never;
            let mut least = farthest;
            let mut sum = splat(simd, 0.0);
            for (group, logs) in responsibilities.chunks_exact_mut(LANES).enumerate() {
                let squared = unrolled!(d = point.len() => self.distances(simd, group, &point[..d], &mut whitened[..d]));
                let is_live = load(simd, &self.weights, group * LANES, 0.0).simd_gt(0.0);
                let squared = (is_live & squared.simd_lt(farthest)).select(squared, farthest);
                let log = is_live.select(load(simd, &self.log_peaks, group * LANES, 0.0) - squared * 0.5, never);
                log.store_slice(logs);
                highest = highest.max(log);
                least = least.min(squared);
            }
            *top = highest.reduce_max();
            *nearest = least.reduce_min();
            for (group, logs) in responsibilities.chunks_exact_mut(LANES).enumerate().rev() {
                let log = Lanes::from_slice(simd, logs) - *top;
                if let tops @ 1.. = log.simd_eq(0.0).to_bitmask() {
                    *likeliest = group * LANES + tops.trailing_zeros() as usize;
                }
                let density = exp(simd, log);
                density.store_slice(logs);
                sum += density;
            }
            let sum = sum.reduce_sum();
            for shares in responsibilities.chunks_exact_mut(LANES) {
                (Lanes::from_slice(simd, shares) / sum).store_slice(shares);
            }
        });
    }

    /// Squared Mahalanobis distances, by forward substitution.
    #[inline(always)]
    fn distances<S: Simd>(
        &self,
        simd: S,
        group: usize,
        point: &[f64],
        whitened: &mut [SlotLanes],
    ) -> Lanes<S> {
        let d = point.len();
        let (means, factor) = (self.means.group(group, d), self.factors.group(group, lower(d, 0)));
        let mut squared = splat(simd, 0.0);
        for j in 0..d {
            let mut z = splat(simd, point[j]) - Lanes::load_array(simd, means[j]);
            for k in 0..j {
                z = Lanes::load_array(simd, whitened[k])
                    .mul_add(-Lanes::load_array(simd, factor[lower(j, k)]), z);
            }
            z *= Lanes::load_array(simd, factor[lower(j, j)]);
            z.store_array(&mut whitened[j]);
            squared = z.mul_add(z, squared);
        }
        squared
    }

    /// The M-step, where one record's worth of weight is `unit`.
    ///
    /// A component with fewer than `2d + 2` records makes up the difference with the variances
    /// pooled over all components, so that it cannot collapse onto a few points.
    pub(super) fn maximize(&mut self, statistics: &Statistics, unit: f64, floors: &[f64]) {
        vectorized!(simd => unrolled!(d = self.shape.dimensions => {
            let groups = self.weights.len() / LANES;
            let zero = splat(simd, 0.0);
            let total = sum_of_live(simd, d, statistics, groups, unit, None);
            for group in 0..groups {
                let own = statistics.group(simd, d, group);
                let is_live = own.mass.simd_gt(DORMANT_RECORDS * unit);
                let lacking = is_live.select((splat(simd, (2 * d + 2) as f64 * unit) - own.mass).max(0.0), zero);
                let borrows = lacking.simd_gt(0.0).any_true();
                let scale = if borrows { splat(simd, 1.0) / (own.mass + lacking) } else { own.inverse_mass };
                let means = self.means.group_mut(group, d);
                let factor = self.factors.group_mut(group, lower(d, 0));
                for a in 0..d {
                    store_chosen(is_live, own.mean(a), &mut means[a]);
                    for b in 0..a {
                        store_chosen(is_live, own.scatter(a, b) * scale, &mut factor[lower(a, b)]);
                    }
                    let pooled = if borrows { sum_of_live(simd, d, statistics, groups, unit, Some(a)) / total } else { 0.0 };
                    store_chosen(is_live, (own.scatter(a, a) + lacking * pooled) * scale, &mut factor[lower(a, a)]);
                }
                store(is_live.select(own.mass / total, zero), &mut self.weights, group * LANES);
                self.factorize(simd, d, group, is_live, floors);
            }
        }));
    }

    /// Sets a slot's weight and covariance.
    pub(super) fn set(
        &mut self,
        slot: usize,
        weight: f64,
        floors: &[f64],
        covariance: impl Fn(usize, usize) -> f64,
    ) {
        let (d, covariance) = (self.shape.dimensions, &covariance);
        self.factors.set_slot(slot, (0..d).flat_map(|a| (0..=a).map(move |b| covariance(a, b))));
        self.weights[slot] = weight;
        vectorized!(simd => self.factorize(simd, d, slot / LANES, mask64x8::from_bitmask(simd, 1 << (slot % LANES)), floors));
    }

    /// Turns the `chosen` slots' covariances into their factors. No column's variance, given the
    /// columns before it, falls below its floor; a covariance that respects the floors is left as it is.
    #[inline(always)]
    fn factorize<S: Simd>(&mut self, simd: S, d: usize, group: usize, chosen: mask64x8<S>, floors: &[f64]) {
        let factor = self.factors.group_mut(group, lower(d, 0));
        let form = self.shape.covariance;
        let one = splat(simd, 1.0);
        let mut trace = splat(simd, 0.0);
        for a in 0..d {
            trace += Lanes::load_array(simd, factor[lower(a, a)]);
        }
        let mut log_peak = ln(simd, load(simd, &self.weights, group * LANES, 0.0));
        // One logarithm serves two inverse roots, whose product the floors keep within range.
        let mut pair = one;
        for a in 0..d {
            let mut pivot = if form == Covariance::Spherical {
                trace / d as f64
            } else {
                Lanes::load_array(simd, factor[lower(a, a)])
            };
            for b in 0..a {
                let mut entry = Lanes::load_array(simd, factor[lower(a, b)]);
                for k in 0..b {
                    let above = Lanes::load_array(simd, factor[lower(b, k)]);
                    entry = Lanes::load_array(simd, factor[lower(a, k)]).mul_add(-above, entry);
                }
                let entry = if form == Covariance::Full {
                    entry * Lanes::load_array(simd, factor[lower(b, b)])
                } else {
                    splat(simd, 0.0)
                };
                store_chosen(chosen, entry, &mut factor[lower(a, b)]);
                pivot = entry.mul_add(-entry, pivot);
            }
            let pivot = pivot.simd_gt(floors[a]).select(pivot, splat(simd, floors[a]));
            // The root and the division run side by side.
            let inverse_root = pivot.sqrt() * (one / pivot);
            store_chosen(chosen, inverse_root, &mut factor[lower(a, a)]);
            pair *= inverse_root;
            if a % 2 == 1 || a + 1 == d {
                log_peak += ln(simd, pair);
                pair = one;
            }
        }
        let log_peaks = &mut self.log_peaks.as_chunks_mut().0[group];
        store_chosen(chosen, log_peak - 0.5 * d as f64 * TAU.ln(), log_peaks);
    }
}

/// Stores the `chosen` lanes of `values`.
#[inline(always)]
fn store_chosen<S: Simd>(chosen: mask64x8<S>, values: Lanes<S>, entry: &mut SlotLanes) {
    chosen.select(values, Lanes::load_array(values.simd, *entry)).store_array(entry);
}

/// Over the components that stay live: their scatter in one `column`, or else their mass.
#[inline(always)]
fn sum_of_live<S: Simd>(
    simd: S,
    d: usize,
    statistics: &Statistics,
    groups: usize,
    unit: f64,
    column: Option<usize>,
) -> f64 {
    let mut sum = splat(simd, 0.0);
    for group in 0..groups {
        let own = statistics.group(simd, d, group);
        let term = if let Some(j) = column { own.scatter(j, j) } else { own.mass };
        sum += own.mass.simd_gt(DORMANT_RECORDS * unit).select(term, splat(simd, 0.0));
    }
    sum.reduce_sum()
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};
    use proptest::prelude::*;

    use super::*;
    use crate::estimators::mixture::model::MixtureShape;

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        /// The components lie in two groups of slots.
        #[test]
        fn both_steps_match_plain_linear_algebra(
            records in prop::collection::vec((prop::array::uniform5(-3.0..3.0f64), 0.3..0.7f64), 50..70),
            d in 1..=5usize,
        ) {
            let (mut model, mut statistics, mut posterior) = (MixtureModel::default(), Statistics::default(), Posterior::default());
            model.reset(MixtureShape { slots: 10, dimensions: d, covariance: Covariance::Full });
            statistics.reset(&model);
            for (values, share) in &records {
                let mut masses = [0.0; 16];
                (masses[1], masses[9]) = (*share, 1.0 - share);
                statistics.share(&values[..d], &masses);
            }
            model.maximize(&statistics, 1.0, &[1e-9; 5]);
            model.posterior_at(&records[0].0[..d], &mut posterior);

            let densities = [|share| share, |share: f64| 1.0 - share].map(|own: fn(f64) -> f64| {
                let weighted = || records.iter().map(|(values, share)| (DVector::from_column_slice(&values[..d]), own(*share)));
                let mass: f64 = weighted().map(|record| record.1).sum();
                let mean = weighted().fold(DVector::zeros(d), |sum, (x, m)| sum + x * m / mass);
                let covariance = weighted().fold(DMatrix::zeros(d, d), |sum, (x, m)| sum + (&x - &mean) * (&x - &mean).transpose() * m / mass);
                let offset = DVector::from_column_slice(&records[0].0[..d]) - mean;
                let squared = offset.dot(&covariance.clone().lu().solve(&offset).unwrap());
                mass / records.len() as f64 * (-0.5 * squared).exp() / (covariance * TAU).determinant().sqrt()
            });
            prop_assert!((posterior.log_density() - (densities[0] + densities[1]).ln()).abs() < 1e-10);
            prop_assert!((posterior.responsibilities[9] - densities[1] / (densities[0] + densities[1])).abs() < 1e-10);
            prop_assert_eq!(posterior.likeliest, if densities[0] >= densities[1] { 1 } else { 9 });
        }
    }
}
