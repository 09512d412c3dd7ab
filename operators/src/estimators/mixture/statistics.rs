//! The sufficient statistics of each component.

use serde::{Deserialize, Serialize};

use super::model::MixtureModel;
use super::slotted::{SlotLanes, Slotted, lower};
use crate::bandwidth::CANCELLATION_RATIO;
use crate::numerics::lanes::*;
use crate::numerics::unrolled;

/// For each component, `Σ m z zᵀ` with `z = (1, x - anchor)`, where `m` is the share of a
/// record's weight that the component took. The anchor is near the mean, which saves digits.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Statistics {
    slots: usize,
    dimensions: usize,
    anchors: Slotted,
    /// The lower triangle of each component's sum.
    sums: Slotted,
    /// The largest that each diagonal entry has been.
    peaks: Slotted,
}

impl Statistics {
    /// No records yet, and anchors at the model's means.
    pub(super) fn reset(&mut self, model: &MixtureModel) {
        let (slots, d) = (model.shape.slots, model.shape.dimensions);
        self.slots = slots;
        self.dimensions = d;
        self.anchors.reset(slots, d, 0.0);
        self.sums.reset(slots, lower(d + 1, 0), 0.0);
        self.peaks.reset(slots, d + 1, 0.0);
        for slot in model.live() {
            self.anchors.set_slot(slot, model.means.slot(slot));
        }
    }

    /// Empties one component and anchors it.
    pub(super) fn restart(&mut self, slot: usize, anchor: &[f64]) {
        self.anchors.set_slot(slot, anchor.iter().copied());
        self.sums.set_slot(slot, std::iter::repeat(0.0));
        self.peaks.set_slot(slot, std::iter::repeat(0.0));
    }

    /// Adds a point to one component.
    pub(super) fn add(&mut self, slot: usize, point: &[f64], mass: f64) {
        let z =
            |anchors: &Slotted, j: usize| if j == 0 { 1.0 } else { point[j - 1] - anchors[(slot, j - 1)] };
        self.accumulate(slot, |anchors, a, b| mass * z(anchors, a) * z(anchors, b));
    }

    /// Adds the weighted Gram matrix of many `z`.
    pub(super) fn add_gram(&mut self, slot: usize, gram: &[f64]) {
        let side = self.dimensions + 1;
        self.accumulate(slot, |_, a, b| gram[a * side + b]);
    }

    fn accumulate(&mut self, slot: usize, term: impl Fn(&Slotted, usize, usize) -> f64) {
        for a in 0..=self.dimensions {
            for b in 0..=a {
                self.sums[(slot, lower(a, b))] += term(&self.anchors, a, b);
            }
            self.peaks[(slot, a)] = self.peaks[(slot, a)].max(self.sums[(slot, lower(a, a))]);
        }
    }

    /// Adds a point to every component with its own mass, or with negative ones takes it out.
    /// The `masses` are padded with zeros to whole vectors.
    pub(super) fn share(&mut self, point: &[f64], masses: &[f64]) {
        vectorized!(simd => unrolled!(d = point.len() => for (group, masses) in masses.chunks_exact(LANES).enumerate() {
            let anchors = self.anchors.group(group, d);
            let sums = self.sums.group_mut(group, lower(d + 1, 0));
            let peaks = self.peaks.group_mut(group, d + 1);
            let mass = Lanes::from_slice(simd, masses);
            raise_peak(add_to(&mut sums[0], mass), &mut peaks[0]);
            for a in 0..d {
                let weighted = mass * (splat(simd, point[a]) - Lanes::load_array(simd, anchors[a]));
                add_to(&mut sums[lower(a + 1, 0)], weighted);
                for b in 0..a + 1 {
                    let term = weighted * (splat(simd, point[b]) - Lanes::load_array(simd, anchors[b]));
                    let sum = add_to(&mut sums[lower(a + 1, b + 1)], term);
                    if a == b {
                        raise_peak(sum, &mut peaks[a + 1]);
                    }
                }
            }
        }));
    }

    /// The statistics of one group of eight slots, in `d` dimensions.
    #[inline(always)]
    pub(super) fn group<S: Simd>(&self, simd: S, d: usize, group: usize) -> GroupStatistics<'_, S> {
        let sums = self.sums.group(group, lower(d + 1, 0));
        let mass = Lanes::load_array(simd, sums[0]);
        GroupStatistics {
            mass,
            inverse_mass: splat(simd, 1.0) / mass,
            anchors: self.anchors.group(group, d),
            sums,
        }
    }

    /// Whether a removal, or a mean far from its anchor, has cost too many digits.
    pub(super) fn cancelled(&self, floors: &[f64]) -> bool {
        let mut cancelled = false;
        vectorized!(simd => unrolled!(d = self.dimensions => for group in 0..self.slots.div_ceil(LANES) {
            let own = self.group(simd, d, group);
            let peaks = self.peaks.group(group, d + 1);
            let mut lost = own.mass.simd_lt(Lanes::load_array(simd, peaks[0]) * CANCELLATION_RATIO);
            for j in 0..d {
                let least = Lanes::load_array(simd, peaks[j + 1]) * CANCELLATION_RATIO;
                lost |= own.scatter(j, j).simd_lt(least) & (own.mass * floors[j]).simd_lt(least);
            }
            cancelled |= (lost & Lanes::load_array(simd, peaks[0]).simd_gt(0.0)).any_true();
        }));
        cancelled
    }
}

/// Adds `term` to `sum`, and returns the new sum.
#[inline(always)]
fn add_to<S: Simd>(sum: &mut SlotLanes, term: Lanes<S>) -> Lanes<S> {
    let new = Lanes::load_array(term.simd, *sum) + term;
    new.store_array(sum);
    new
}

#[inline(always)]
fn raise_peak<S: Simd>(value: Lanes<S>, peak: &mut SlotLanes) {
    value.max(Lanes::load_array(value.simd, *peak)).store_array(peak);
}

/// The statistics of eight slots. All but the mass of an empty one mean nothing.
pub(super) struct GroupStatistics<'a, S: Simd> {
    pub(super) mass: Lanes<S>,
    pub(super) inverse_mass: Lanes<S>,
    anchors: &'a [SlotLanes],
    sums: &'a [SlotLanes],
}

impl<S: Simd> GroupStatistics<'_, S> {
    #[inline(always)]
    fn sum(&self, row: usize, column: usize) -> Lanes<S> {
        Lanes::load_array(self.mass.simd, self.sums[lower(row, column)])
    }

    #[inline(always)]
    pub(super) fn mean(&self, j: usize) -> Lanes<S> {
        Lanes::load_array(self.mass.simd, self.anchors[j]) + self.sum(j + 1, 0) * self.inverse_mass
    }

    /// `Σ m (x[a] - mean[a]) (x[b] - mean[b])`, for `a >= b`.
    #[inline(always)]
    pub(super) fn scatter(&self, a: usize, b: usize) -> Lanes<S> {
        self.sum(a + 1, b + 1) - self.sum(a + 1, 0) * (self.sum(b + 1, 0) * self.inverse_mass)
    }
}
