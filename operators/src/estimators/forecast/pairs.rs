//! The local autoregression itself: from a regular series to its next values.

use super::explanation::{Explanation, lag_name};
use super::series::RegularSeries;
use crate::Kernel;
use crate::least_squares::LeastSquares;
use crate::numerics::cholesky::inner;
use crate::numerics::gram::{Columns, ONES};
use crate::numerics::lanes::*;
use crate::regression::search::Effort;
use crate::regression::{Criterion, sample};

/// In squared bandwidths: a Gaussian is measured from the nearest lag vector if that is further off.
const UNDERFLOW_DISTANCE: f64 = 100.0;

/// How far the kernel reaches.
#[derive(Clone, Copy, Debug)]
pub(super) enum KernelWidth {
    /// A distance in the data's units.
    Metric(f64),
    /// The distance to the k-th nearest lag vector.
    Neighbors(usize),
    /// Everywhere alike: the ordinary autoregression.
    Global,
}

/// The pairs of lag vector and next value in one series, and a path that continues it.
///
/// Values are measured from the latest one, so that a large offset costs no digits. Covariates
/// have the target's lags, and stay at their latest values along the path.
#[derive(Default)]
pub(super) struct Pairs {
    /// The latest value, from which the others are measured.
    level: f64,
    /// The target and each covariate with their padding.
    data: Vec<f64>,
    /// Where the ones, each lag and the target start in `data`.
    starts: Vec<usize>,
    /// Each pair's own weight, padded; 0 if it may not be used.
    priors: Vec<f64>,
    /// Whether the priors are `usable` ones and then padding, so that the next such series can reuse them.
    is_unweighted: bool,
    /// The number of pairs with a positive prior.
    usable: usize,
    /// The sum of the priors.
    total: f64,
    /// The latest values, and then the forecasts.
    path: Vec<f64>,
    /// The slots in a column.
    slots: usize,
    /// How far apart the columns are in `data`.
    stride: usize,
    squared_width: f64,
    query: Vec<f64>,
    distances: Vec<f64>,
    weights: Vec<f64>,
    solver: LeastSquares,
}

impl Pairs {
    /// Lays out the pairs for ascending `lags`, and returns how many can be used. The series
    /// must be at least as long as the longest lag.
    pub(super) fn load(&mut self, series: &RegularSeries, lags: &[usize]) -> usize {
        let values = series.values();
        let longest = lags[lags.len() - 1];
        let len = padded(values.len() - longest);
        self.level = values[values.len() - 1];
        self.priors.resize(len, 0.0);
        self.weights.resize(len, 0.0);
        let stride = padded(longest + len);
        let columns = 1 + series.covariates();
        self.slots = values.len();
        self.stride = stride;
        self.data.resize(columns * stride, 0.0);
        for (index, centred) in self.data.chunks_exact_mut(stride).enumerate() {
            centre(series.column(index), centred);
        }
        let was_unweighted = std::mem::replace(&mut self.is_unweighted, series.is_unweighted_from(longest));
        if !(was_unweighted && self.is_unweighted && self.usable == values.len() - longest) {
            (self.usable, self.total) = priors(series, longest, &mut self.priors);
        }
        self.starts.clear();
        self.starts.push(ONES);
        for column in 0..columns {
            self.starts.extend(lags.iter().map(|lag| column * stride + longest - lag));
        }
        self.starts.push(longest);
        self.path.clear();
        self.path.extend_from_slice(&self.data[values.len() - longest..values.len()]);
        self.usable
    }

    /// Continues the path with a forecast.
    pub(super) fn advance(&mut self, value: f64) {
        self.path.push(value - self.level);
    }

    /// The value after the path's end, or `None` if too few pairs have any weight.
    ///
    /// Fitting the residuals of the ordinary autoregression, with `shrink` average rows of its
    /// Gram matrix as the penalty, is the same as adding `shrink / n` to every kernel weight.
    pub(super) fn predict(
        &mut self,
        lags: &[usize],
        kernel: Kernel,
        width: KernelWidth,
        shrink: f64,
    ) -> Option<f64> {
        self.query.clear();
        self.query.extend(lags.iter().map(|lag| self.path[self.path.len() - lag]));
        let ahead = self.path.len() - lags[lags.len() - 1];
        let columns = (self.starts.len() - 2) / lags.len();
        for column in self.data.chunks(self.stride).take(columns).skip(1) {
            self.query.extend(lags.iter().map(|lag| column[(self.slots + ahead - lag).min(self.slots - 1)]));
        }
        self.fit(kernel, width, shrink).map(|offset| self.level + offset)
    }

    /// The criterion of a fit of this `width`, on a sample of the pairs.
    pub(super) fn cross_validate(
        &mut self,
        criterion: Criterion,
        kernel: Kernel,
        width: f64,
        shrink: f64,
    ) -> f64 {
        let usable: Vec<usize> = (0..self.priors.len()).filter(|&pair| self.priors[pair] > 0.0).collect();
        let tested = sample(usable.len(), Effort::Quick.records(usable.len())).map(|index| usable[index]);
        let last = self.starts.len() - 1;
        let mut loss = 0.0;
        let mut trace = 0.0;
        let mut dual = Vec::new();
        for pair in tested.clone() {
            self.query.clear();
            self.query.extend(self.starts[1..last].iter().map(|start| self.data[start + pair]));
            let prior = self.priors[pair];
            let target = self.data[self.starts[last] + pair];
            if criterion == Criterion::LeaveOneOut {
                self.priors[pair] = 0.0;
            }
            let fitted = self.fit(kernel, KernelWidth::Metric(width), shrink);
            self.priors[pair] = prior;
            // Without a fit the forecast is the nearest lag. The naive error is also a floor, so
            // that rounding cannot choose among perfect fits.
            let naive = (target - self.query[0]).powi(2);
            loss += prior * (fitted.map_or(naive, |fitted| (target - fitted).powi(2)) + 1e-9 * naive);
            if criterion == Criterion::Generalized && fitted.is_some() {
                dual.clear();
                dual.extend([1.0].iter().chain(&self.query));
                self.solver.solve(&mut dual);
                trace += self.weights[pair] * (dual[0] + inner(&dual[1..], &self.query));
            }
        }
        Criterion::generalized(loss, trace / tested.count() as f64)
    }

    /// The fit at the query, measured from the latest value.
    #[inline]
    fn fit(&mut self, kernel: Kernel, width: KernelWidth, shrink: f64) -> Option<f64> {
        let squared_width = match width {
            KernelWidth::Global => f64::INFINITY,
            KernelWidth::Metric(width) => width * width,
            KernelWidth::Neighbors(count) => {
                self.measure();
                self.weights.copy_from_slice(&self.distances);
                *self.weights.select_nth_unstable_by(count.clamp(1, self.usable) - 1, f64::total_cmp).1
            }
        };
        self.squared_width = squared_width;
        let scale = 1.0 / squared_width.max(f64::MIN_POSITIVE);
        let floor = shrink / self.usable as f64;
        let (mut weighted, nearest) = self.weigh(kernel, 0.0, scale, floor);
        // Without shrinkage only the ratios of weights matter, and a Gaussian's need not underflow.
        if kernel == Kernel::Gaussian && shrink == 0.0 && nearest * scale > UNDERFLOW_DISTANCE {
            weighted = self.weigh(kernel, nearest, scale, floor).0;
        }
        let too_few = if kernel == Kernel::Gaussian { 0 } else { self.query.len() };
        if weighted <= too_few {
            return None;
        }
        let coefficients = self.solver.fit(Columns { data: &self.data, starts: &self.starts }, &self.weights);
        Some(coefficients[0] + inner(&coefficients[1..], &self.query))
    }

    /// Describes the latest fit.
    pub(super) fn explain(
        &mut self,
        series: &RegularSeries,
        lags: &[usize],
        covariates: &[String],
    ) -> Explanation {
        self.measure();
        let mut names: Vec<String> = lags.iter().map(|&lag| lag_name(None, lag)).collect();
        for covariate in covariates {
            names.extend(lags.iter().map(|&lag| lag_name(Some(covariate), lag)));
        }
        let mut explanation = Explanation {
            lags: lags.to_vec(),
            width: self.squared_width.is_finite().then(|| self.squared_width.sqrt()),
            coefficients: names.into_iter().zip(self.solver.coefficients()[1..].iter().copied()).collect(),
            ..Explanation::default()
        };
        explanation.count_neighbors(&self.weights);
        explanation.find_similar(&self.distances, series.times().iter().skip(lags[lags.len() - 1] - 1));
        explanation
    }

    /// Finds the squared distance from the query to each usable lag vector.
    fn measure(&mut self) {
        self.distances.resize(self.priors.len(), 0.0);
        let Self { data, starts, priors, query, distances, .. } = self;
        vectorized!(simd => {
            in_strides!(at, N in priors.len() => {
                let priors = loads::<_, N>(simd, priors, at, 0.0);
                stores(squared_distances(simd, &data[at..], &starts[1..], query, priors), distances, at);
            });
        });
    }

    /// Weighs each pair by its squared distance, from which `offset` is taken. Returns how many weights are
    /// positive, and the least squared distance.
    fn weigh(&mut self, kernel: Kernel, offset: f64, scale: f64, floor: f64) -> (usize, f64) {
        let data = &self.data[..];
        let starts = &self.starts[1..];
        let query = &self.query[..];
        let priors = &self.priors[..];
        let weights = &mut self.weights[..];
        let unit = self.usable as f64 / self.total;
        vectorized!(simd => {
            let mut positive = splat(simd, 0.0);
            let mut nearest = splat(simd, f64::INFINITY);
            in_strides!(at, N in priors.len() => {
                let priors = loads::<_, N>(simd, priors, at, 0.0);
                let mut squared = squared_distances(simd, &data[at..], starts, query, priors);
                for squared in &mut squared {
                    nearest = nearest.min(*squared);
                    *squared = if scale > 0.0 { *squared - offset } else { splat(simd, 0.0) };
                }
                let mut own = kernel.profiles(simd, squared, scale);
                for (weight, prior) in own.iter_mut().zip(priors) {
                    *weight = weight.mul_add(unit, floor * unit) * prior;
                    positive = weight.simd_gt(0.0).select(positive + 1.0, positive);
                }
                stores(own, weights, at);
            });
            (positive.reduce_sum() as usize, nearest.reduce_min())
        })
    }
}

/// The squared distances from the `query` to the first lag vectors in `data`.
/// A pair without a prior is infinitely far.
#[inline(always)]
fn squared_distances<S: Simd, const N: usize>(
    simd: S,
    data: &[f64],
    starts: &[usize],
    query: &[f64],
    priors: [Lanes<S>; N],
) -> [Lanes<S>; N] {
    let mut squared = priors;
    for squared in &mut squared {
        *squared = squared.simd_gt(0.0).select(splat(simd, 0.0), splat(simd, f64::INFINITY));
    }
    for (&start, &present) in starts.iter().zip(query) {
        for (squared, lagged) in squared.iter_mut().zip(loads::<_, N>(simd, data, start, 0.0)) {
            *squared = (lagged - present).mul_add(lagged - present, *squared);
        }
    }
    squared
}

/// Measures `values` from the last of them, and pads them with zeros.
fn centre(values: &[f64], centred: &mut [f64]) {
    let level = values[values.len() - 1];
    vectorized!(simd => {
        in_strides!(at, N in values.len() => {
            let mut vectors = loads::<_, N>(simd, values, at, level);
            for vector in &mut vectors {
                *vector -= level;
            }
            stores(vectors, centred, at);
        });
    });
    centred[padded(values.len())..].fill(0.0);
}

/// Fills in the weight of each pair that no break divides. Returns how many have one, and their sum.
fn priors(series: &RegularSeries, longest: usize, priors: &mut [f64]) -> (usize, f64) {
    vectorized!(simd => {
        series.slots().copy_weights(longest, priors);
        priors[series.len() - longest..].fill(0.0);
        for slot in series.slots().breaks() {
            let end = slot.min(priors.len());
            priors[slot.saturating_sub(longest)..end].fill(0.0);
        }
        let zero = splat(simd, 0.0);
        let mut usable = zero;
        let mut total = zero;
        for at in (0..priors.len()).step_by(LANES) {
            let prior = load(simd, priors, at, 0.0);
            usable += prior.simd_gt(0.0).select(splat(simd, 1.0), zero);
            total += prior;
        }
        (usable.reduce_sum() as usize, total.reduce_sum())
    })
}
