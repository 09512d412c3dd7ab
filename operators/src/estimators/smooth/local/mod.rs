//! One local fit, at one point.

mod design;
mod likelihood;
mod line;
mod neighborhood;
mod polynomial;

use super::family::Family;
use super::metric::Metric;
use crate::least_squares::LeastSquares;
use crate::regression::Frame;
use crate::{Kernel, Smooth, Status};
use design::Design;
pub(super) use design::Monomials;
use neighborhood::Neighborhood;

/// The form of a local fit.
#[derive(Debug)]
pub(super) struct Smoother {
    pub(super) kernel: Kernel,
    pub(super) family: Family,
    /// The predictors that the kernel measures, and then those that are only linear.
    pub(super) variables: Vec<usize>,
    pub(super) dimensions: usize,
    pub(super) monomials: Monomials,
    pub(super) metric: Option<Metric>,
    pub(super) neighbors: Option<Neighbors>,
}

/// A width that reaches so many of the nearest records.
#[derive(Clone, Copy, Debug)]
pub(super) enum Neighbors {
    Count(usize),
    Share(f64),
}

impl Neighbors {
    fn among(self, records: usize) -> usize {
        match self {
            Self::Count(count) => count,
            // A share such as 0.29 of 100 must not round down to 28.
            Self::Share(share) => (share * records as f64 + 1e-7) as usize,
        }
        .min(records)
        .max(1)
    }
}

impl Smoother {
    /// The predictors that the kernel measures.
    #[inline]
    pub(super) fn axes(&self) -> &[usize] {
        &self.variables[..self.dimensions]
    }
}

/// Where to fit, and how much to find out.
#[derive(Clone, Copy)]
pub(super) struct Query<'a> {
    /// A value for each of the frame's predictors.
    pub(super) point: &'a [f64],
    /// One over the bandwidth along each of the smoother's axes, or over the unit of a neighbour's distance.
    pub(super) scales: &'a [f64],
    /// A record at this very point, which is left out.
    pub(super) skip: Option<usize>,
    pub(super) detail: Detail,
}

impl<'a> Query<'a> {
    #[inline]
    pub(super) fn new(point: &'a [f64], scales: &'a [f64], detail: Detail) -> Self {
        Self { point, scales, skip: None, detail }
    }
}

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    /// The estimate and the leverage.
    Estimate,
    Spread,
    Noise,
    /// The polynomial and the equivalent kernel, which stay in the [`Local`].
    Whole,
}

#[derive(Clone, Debug)]
pub(super) struct Fit {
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
const FREEDOM: f64 = 1e-7;

/// Buffers for local fits, and the details of the latest.
#[derive(Default)]
pub(super) struct Local {
    neighborhood: Neighborhood,
    design: Design,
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
    likelihood: likelihood::Buffers,
}

impl Local {
    /// `None` if the kernel reaches no record, or the records say nothing about the point.
    #[inline]
    pub(super) fn fit(&mut self, smoother: &Smoother, frame: Frame<'_>, query: Query<'_>) -> Option<Fit> {
        self.neighborhood.weigh(smoother, frame, query);
        if self.neighborhood.total <= 0.0 {
            return None;
        }
        let is_line = smoother.variables.len() == 1 && smoother.monomials.len() <= 2;
        let quick = (is_line && smoother.family == Family::Gaussian && query.detail < Detail::Whole)
            .then(|| line::fit(smoother, frame, query, &self.neighborhood));
        let mut fit = match quick.flatten() {
            Some(fit) => fit,
            None => {
                self.design.load(smoother, frame, &self.neighborhood);
                self.design.monomials_at(smoother, query.point, &mut self.at_point);
                match smoother.family {
                    Family::Gaussian => self.least_squares(query.detail),
                    family => self.maximize(family, query.detail)?,
                }
            }
        };
        if self.neighborhood.is_far && fit.status == Status::OK {
            fit.status = Smooth::EXTRAPOLATED;
        }
        Some(fit)
    }

    /// The latest fit's width, in the query's scales.
    pub(super) fn width(&self) -> f64 {
        self.neighborhood.width
    }

    /// The derivative of a [whole](Detail::Whole) fit along one of the smoother's variables.
    pub(super) fn slope(&mut self, smoother: &Smoother, point: &[f64], variable: usize) -> f64 {
        self.design.derivatives_at(smoother, point, variable, &self.at_point, &mut self.derivatives);
        crate::numerics::cholesky::inner(&self.coefficients, &self.derivatives)
    }

    /// The value of a [whole](Detail::Whole) fit, before the family's link is undone.
    pub(super) fn linear_predictor(&self) -> f64 {
        crate::numerics::cholesky::inner(&self.coefficients, &self.at_point)
    }

    /// Each record that a [whole](Detail::Whole) fit used, and the weight of its response in the estimate.
    pub(super) fn equivalent_kernel(&self) -> impl Iterator<Item = (usize, f64)> {
        let weights = self.weights.iter().zip(&self.values).map(|(weight, value)| weight * value);
        self.design.records.iter().copied().zip(weights)
    }
}
