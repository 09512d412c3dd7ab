//! One local fit, at one point.

mod convolution;
mod design;
mod likelihood;
mod line;
mod neighborhood;
mod polynomial;

use super::family::Family;
use super::metric::Metric;
use crate::least_squares::LeastSquares;
use crate::numerics::cholesky::inner;
use crate::regression::RegressionData;
use crate::{Kernel, Smooth, Status};
pub(super) use convolution::Convolution;
use design::LocalDesign;
pub(super) use design::Monomials;
use neighborhood::KernelWeights;

/// The form of a local fit.
#[derive(Debug)]
pub(super) struct LocalSmoother {
    pub(super) kernel: Kernel,
    pub(super) family: Family,
    /// The predictors that the kernel measures, and then those that are only linear.
    pub(super) variables: Vec<usize>,
    pub(super) dimensions: usize,
    pub(super) monomials: Monomials,
    pub(super) metric: Option<Metric>,
    pub(super) neighbors: Option<NeighborWidth>,
}

/// A width that reaches so many of the nearest records.
#[derive(Clone, Copy, Debug)]
pub(super) enum NeighborWidth {
    Count(usize),
    Share(f64),
}

impl NeighborWidth {
    fn among(self, records: usize) -> usize {
        let count = match self {
            Self::Count(count) => count,
            // A share such as 0.29 of 100 must not round down to 28.
            Self::Share(share) => (share * records as f64 + 1e-7) as usize,
        };
        count.min(records).max(1)
    }
}

impl LocalSmoother {
    /// The predictors that the kernel measures.
    #[inline]
    pub(super) fn axes(&self) -> &[usize] {
        &self.variables[..self.dimensions]
    }

    /// Whether it is a constant or a line in one predictor, by least squares.
    #[inline]
    fn is_line(&self) -> bool {
        self.variables.len() == 1 && self.monomials.len() <= 2 && self.family == Family::Gaussian
    }

    /// Whether a [`Convolution`] gives its fits.
    pub(super) fn is_convolution(&self) -> bool {
        self.is_line() && self.kernel == Kernel::Gaussian && self.metric.is_none() && self.neighbors.is_none()
    }
}

/// Where to fit, and how much to find out.
#[derive(Clone, Copy)]
pub(super) struct FitRequest<'a> {
    /// A value for each of the frame's predictors.
    pub(super) point: &'a [f64],
    /// One over the bandwidth along each of the smoother's axes, or over the unit of a neighbour's distance.
    pub(super) scales: &'a [f64],
    /// A record at this very point, which is left out.
    pub(super) skip: Option<usize>,
    pub(super) detail: Detail,
}

impl<'a> FitRequest<'a> {
    #[inline]
    pub(super) fn new(point: &'a [f64], scales: &'a [f64], detail: Detail) -> Self {
        Self { point, scales, skip: None, detail }
    }
}

/// How much a fit finds out. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    /// The estimate and the leverage.
    Estimate,
    Spread,
    Noise,
    /// The polynomial and the equivalent kernel, which stay in the [`LocalSolver`].
    Whole,
}

#[derive(Clone, Debug)]
pub(super) struct LocalFit {
    /// The mean of the response.
    pub(super) estimate: f64,
    /// What a record at the point would weigh in the estimate, for each unit of its own weight.
    pub(super) leverage: f64,
    /// The estimate's variance, over that of a record of weight 1 if the family is Gaussian.
    pub(super) spread: f64,
    /// The variance of a record of weight 1 about the polynomial, if the fit leaves any freedom.
    pub(super) noise: Option<f64>,
    pub(super) status: Status,
}

/// The residuals must keep this share of the kernel's weight as their degrees of freedom.
const MIN_FREEDOM_RATIO: f64 = 1e-7;

/// Buffers for local fits, and the details of the latest.
#[derive(Default)]
pub(super) struct LocalSolver {
    neighborhood: KernelWeights,
    design: LocalDesign,
    solver: LeastSquares,
    /// The polynomial.
    coefficients: Vec<f64>,
    /// The monomials at the point, their derivatives, and the inverse Gram matrix times the former.
    at_point: Vec<f64>,
    derivatives: Vec<f64>,
    dual: Vec<f64>,
    /// For each of the design's records: its weight in the fit, and a polynomial's value.
    weights: Vec<f64>,
    values: Vec<f64>,
    likelihood: likelihood::NewtonBuffers,
}

impl LocalSolver {
    /// `None` if the kernel reaches no record, or the records say nothing about the point.
    #[inline]
    pub(super) fn fit(
        &mut self,
        smoother: &LocalSmoother,
        frame: RegressionData<'_>,
        request: FitRequest<'_>,
    ) -> Option<LocalFit> {
        self.neighborhood.weigh(smoother, frame, request);
        if self.neighborhood.total <= 0.0 {
            return None;
        }
        let quick = if smoother.is_line() && request.detail < Detail::Whole {
            line::fit(smoother, frame, request, &self.neighborhood)
        } else {
            None
        };
        let mut fit = match quick {
            Some(fit) => fit,
            None => {
                self.design.load(smoother, frame, &self.neighborhood);
                self.design.monomials_at(smoother, request.point, &mut self.at_point);
                match smoother.family {
                    Family::Gaussian => self.least_squares(request.detail),
                    family => self.maximize(family, request.detail)?,
                }
            }
        };
        if self.neighborhood.is_far && fit.status == Status::OK {
            fit.status = Smooth::EXTRAPOLATED;
        }
        Some(fit)
    }

    /// The fit at one of the window's own records, whose predictors are gathered into `point`.
    pub(super) fn at_record(
        &mut self,
        smoother: &LocalSmoother,
        frame: RegressionData<'_>,
        record: usize,
        scales: &[f64],
        detail: Detail,
        point: &mut Vec<f64>,
    ) -> Option<LocalFit> {
        frame.gather(record, point);
        self.fit(smoother, frame, FitRequest::new(point, scales, detail))
    }

    /// The latest fit's width, in the query's scales.
    pub(super) fn width(&self) -> f64 {
        self.neighborhood.width
    }

    /// The derivative of a [whole](Detail::Whole) fit along one of the smoother's variables.
    pub(super) fn slope(&mut self, smoother: &LocalSmoother, point: &[f64], variable: usize) -> f64 {
        self.design.derivatives_at(smoother, point, variable, &self.at_point, &mut self.derivatives);
        inner(&self.coefficients, &self.derivatives)
    }

    /// The value of a [whole](Detail::Whole) fit, before the family's link is undone.
    pub(super) fn linear_predictor(&self) -> f64 {
        inner(&self.coefficients, &self.at_point)
    }

    /// Each record that a [whole](Detail::Whole) fit used, and the weight of its response in the estimate.
    pub(super) fn equivalent_kernel(&self) -> impl Iterator<Item = (usize, f64)> {
        let weights = self.weights.iter().zip(&self.values).map(|(weight, value)| weight * value);
        self.design.records.iter().copied().zip(weights)
    }
}
