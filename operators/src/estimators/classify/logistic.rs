//! Local multinomial logistic regression: log odds that are linear near the point, by
//! kernel-weighted likelihood.
//!
//! The slopes are per standard deviation of the window, so their penalty does not depend on the
//! units. A Newton step costs O(neighbours · (classes · dimensions)²), and about five are needed.

use super::classes::State;
use super::neighbors::{Neighbors, RecordDistances};
use super::{Classify, Scratch, TOO_MANY_CLASSES};
use crate::kernel::TIE;
use crate::numerics::gram::Columns;
use crate::numerics::lanes::*;
use crate::numerics::multinomial::{LabeledDesign, Multinomial};
use crate::{Kernel, Status, limits};

/// The likelihood alone has no maximum, so the answer is that of the usual penalty.
const SEPARATED: Status = Status::new("separated");
pub(super) const DEFAULT_SHRINK: f64 = 1.0;
/// A record whose kernel weight is below this share of the nearest one's is left out.
const NEGLIGIBLE_RATIO: f64 = 1e-14;

/// The records that the kernel reaches, and their fit.
#[derive(Default)]
pub(super) struct Logistic {
    /// The kernel's profile at each record of one class.
    closeness: Vec<f64>,
    /// The records' indices in their classes, class after class, and how many each class has.
    indices: Vec<usize>,
    counts: Vec<usize>,
    weights: Vec<f64>,
    labels: Vec<f64>,
    /// The weight of each class that the kernel reaches.
    totals: Vec<f64>,
    data: Vec<f64>,
    starts: Vec<usize>,
    /// The point, as a row of the data.
    query: Vec<f64>,
    fit: Multinomial,
}

impl Classify {
    pub(super) fn regress(
        &self,
        neighbors: Option<Neighbors>,
        shrink: f64,
        state: &State,
        scratch: &mut Scratch,
    ) -> Result<Status, Status> {
        let count = neighbors.map(|neighbors| neighbors.among(state.records())).transpose()?;
        self.measure(state, scratch);
        let Scratch { neighborhood, logistic, features, scores, .. } = scratch;
        let radius = count.map_or(1.0, |count| neighborhood.radius(count));
        let nearest = neighborhood.nearest();
        // Neighbours that all lie on the edge would get no weight from a kernel that falls to 0.
        let kernel =
            if count.is_some() && nearest >= radius * (1.0 - TIE) { Kernel::Uniform } else { self.kernel };
        let scale = 1.0 / radius.max(f64::MIN_POSITIVE);
        // Measured from the nearest record, a Gaussian's weights cannot all underflow.
        let shift = if kernel == Kernel::Gaussian { nearest } else { 0.0 };
        logistic.weigh(kernel, scale, (nearest, shift), neighborhood, state);
        let status = match logistic.totals.len() {
            0 => return Err(Status::NO_SUPPORT),
            classes if (classes - 1) * (features.len() + 1) > limits::COEFFICIENTS => {
                return Err(TOO_MANY_CLASSES);
            }
            1 => {
                scores.extend(logistic.counts.iter().map(|&count| (count as f64).ln()));
                return Ok(Status::OK);
            }
            _ => logistic.solve(state, features, shrink, (0.5 * shift * scale).min(200.0).exp()),
        };
        let mut odds = logistic.fit.log_odds(&logistic.query);
        for &count in &logistic.counts {
            // The fit only has the classes that the kernel reaches.
            let log_odds = if count > 0 { odds.next() } else { None };
            scores.push(log_odds.unwrap_or(f64::NEG_INFINITY));
        }
        Ok(status)
    }
}

impl Logistic {
    /// Keeps the records that get weight at the squared distances `(distance - less) · scale`.
    fn weigh(
        &mut self,
        kernel: Kernel,
        scale: f64,
        (nearest, shift): (f64, f64),
        neighborhood: &RecordDistances,
        state: &State,
    ) {
        let Self { closeness, indices, counts, weights, labels, totals, .. } = self;
        indices.clear();
        counts.clear();
        weights.clear();
        labels.clear();
        totals.clear();
        for (class, distances) in neighborhood.by_class(state) {
            closeness.resize(distances.len(), 0.0);
            let least = NEGLIGIBLE_RATIO
                * vectorized!(simd => {
                    for at in (0..distances.len()).step_by(LANES) {
                        store(kernel.profile(simd, (load(simd, distances, at, 0.0) - shift) * scale), closeness, at);
                    }
                    kernel.profile(simd, splat(simd, (nearest - shift) * scale))[0]
                });
            // Without a branch, which would be mispredicted for every other record.
            let start = indices.len();
            let mut end = start;
            indices.resize(start + class.window.len(), 0);
            for (index, &closeness) in closeness[..class.window.len()].iter().enumerate() {
                indices[end] = index;
                end += usize::from(closeness > least);
            }
            indices.truncate(end);
            counts.push(end - start);
            weights
                .extend(indices[start..].iter().map(|&index| closeness[index] * class.window.weight(index)));
            labels.resize(end, totals.len() as f64);
            if end > start {
                totals.push(weights[start..].iter().sum());
            }
        }
    }

    /// Fits the records that were kept, whose weights are too large by the factor `gain`.
    fn solve(&mut self, state: &State, point: &[f64], shrink: f64, gain: f64) -> Status {
        self.gather(state, point);
        let Self { data, starts, weights, labels, totals, fit, .. } = self;
        let design = LabeledDesign { columns: Columns { data, starts }, weights, labels, totals };
        if fit.fit(design, shrink * gain) {
            return Status::OK;
        }
        fit.fit(design, DEFAULT_SHRINK * gain);
        SEPARATED
    }

    /// Columns are measured from the heaviest record, so one that is flat nearby is exactly 0.
    fn gather(&mut self, state: &State, point: &[f64]) {
        let Self { indices, counts, weights, labels, data, starts, query, .. } = self;
        let len = padded(weights.len());
        let heaviest = extent(weights).1;
        let heaviest = weights.iter().position(|&weight| weight == heaviest).unwrap_or_default();
        weights.resize(len, 0.0);
        labels.resize(len, 0.0);
        data.clear();
        data.resize(len, 1.0);
        query.clear();
        query.push(1.0);
        for (column, x) in point.iter().enumerate() {
            let start = data.len();
            let mut rest = &indices[..];
            for (class, &count) in state.classes.values().zip(&*counts) {
                let (own, later) = rest.split_at(count);
                rest = later;
                let values = class.window.column(column);
                data.extend(own.iter().map(|&index| values[index]));
            }
            let origin = data[start + heaviest];
            let scale = state.moments.spread(column).map_or(0.0, f64::recip);
            for value in &mut data[start..] {
                *value = (*value - origin) * scale;
            }
            data.resize(start + len, 0.0);
            query.push((x - origin) * scale);
        }
        starts.clear();
        starts.extend((0..query.len()).map(|column| column * len));
    }
}
