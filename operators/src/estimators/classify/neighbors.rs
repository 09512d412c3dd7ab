//! Distances from a point to every record, and the vote of the nearest.
//!
//! Records that tie with the k-th nearest share the places that are left, so the result does not
//! depend on their order.

use super::classes::{Class, State};
use super::{Classify, Scratch};
use crate::kernel::TIE;
use crate::numerics::lanes::*;
use crate::numerics::select::kth_least;
use crate::{Status, Window};

/// How many records a neighbourhood holds.
#[derive(Clone, Copy, Debug)]
pub(super) enum Neighbors {
    Count(usize),
    Share(f64),
}

impl Neighbors {
    /// The number among so many `records`. A count waits until there are enough.
    pub(super) fn among(self, records: usize) -> Result<usize, Status> {
        match self {
            Self::Count(count) if count > records => Err(Status::WARMING_UP),
            Self::Count(count) => Ok(count),
            Self::Share(share) => Ok(((share * records as f64 * (1.0 + TIE)) as usize).clamp(1, records)),
        }
    }
}

#[derive(Default)]
pub(super) struct RecordDistances {
    /// Squared distances in bandwidths, class after class. Each class is padded with infinities.
    distances: Vec<f64>,
    candidates: Vec<u64>,
}

impl RecordDistances {
    pub(super) fn nearest(&self) -> f64 {
        extent(&self.distances).0
    }

    /// The squared distance to the record that is `count`-th nearest.
    pub(super) fn radius(&mut self, count: usize) -> f64 {
        kth_least(&self.distances, count, &mut self.candidates)
    }

    /// Each class with its padded distances.
    pub(super) fn by_class<'a>(&'a self, state: &'a State) -> impl Iterator<Item = (&'a Class, &'a [f64])> {
        let mut start = 0;
        state.classes.values().map(move |class| {
            let own = &self.distances[start..][..padded(class.window.len())];
            start += own.len();
            (class, own)
        })
    }
}

impl Classify {
    /// Finds each record's distance from `scratch.features`, in the bandwidths of the whole window.
    pub(super) fn measure(&self, state: &State, scratch: &mut Scratch) {
        let distances = &mut scratch.neighborhood.distances;
        distances.resize(state.classes.values().map(|class| padded(class.window.len())).sum(), 0.0);
        let mut start = 0;
        for Class { window, .. } in state.classes.values() {
            let own = &mut distances[start..][..padded(window.len())];
            start += own.len();
            squared_distances(window, &scratch.features, scratch.scales.of_window(), own);
        }
    }

    pub(super) fn vote(
        &self,
        neighbors: Neighbors,
        state: &State,
        scratch: &mut Scratch,
    ) -> Result<Status, Status> {
        let count = neighbors.among(state.records())?;
        self.measure(state, scratch);
        let Scratch { neighborhood, scores, .. } = scratch;
        let radius = neighborhood.radius(count);
        let reach = self.kernel.reach();
        // The greatest distances that are surely in, and that tie for the last place.
        let limits = [(radius * (1.0 - TIE)).next_down().min(reach), (radius * (1.0 + TIE)).min(reach)];
        let [sure, all] = limits.map(|limit| within(&neighborhood.distances, None, limit));
        let share = ((count as f64 - sure) / (all - sure)).min(1.0);
        scores.extend(neighborhood.by_class(state).map(|(class, distances)| {
            let [sure, all] = limits.map(|limit| within(distances, class.window.weights(), limit));
            (sure + share * (all - sure)).ln()
        }));
        Ok(Status::OK)
    }
}

/// Fills the padded `distances`, a column at a time.
fn squared_distances(window: &Window, point: &[f64], scales: &[f64], distances: &mut [f64]) {
    distances.fill(0.0);
    vectorized!(simd => {
        for (column, (&x, &scale)) in point.iter().zip(scales).enumerate() {
            let values = window.column(column);
            for (at, sums) in (0..).step_by(LANES).zip(distances.chunks_exact_mut(LANES)) {
                let offset = (load(simd, values, at, f64::INFINITY) - x) * scale;
                offset.mul_add(offset, Lanes::from_slice(simd, sums)).store_slice(sums);
            }
        }
    });
}

/// The weight of the records whose padded `distances` are at most `limit`.
fn within(distances: &[f64], weights: Option<&[f64]>, limit: f64) -> f64 {
    vectorized!(simd => {
        let one = splat(simd, 1.0);
        let mut sum = splat(simd, 0.0);
        for (at, distances) in (0..).step_by(LANES).zip(distances.chunks_exact(LANES)) {
            let weight = if let Some(weights) = weights { load(simd, weights, at, 0.0) } else { one };
            sum += Lanes::from_slice(simd, distances).simd_le(limit).select(weight, splat(simd, 0.0));
        }
        sum.reduce_sum()
    })
}
