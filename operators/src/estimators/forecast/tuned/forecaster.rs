//! The forecasts that are blended, from a model as it stands.

use super::super::explanation::{Explanation, lag_name};
use super::super::members::{LAST, LINEAR, LOCAL, Members, NAMES, SEASONAL};
use super::super::series::RegularSeries;
use super::columns::{COVARIATES, LONG_SEASON, SEASON, TARGET};
use super::features::{FeatureTable, Term};
use super::model::TunedModel;
use super::neighbors::NeighborFit;
use crate::Kernel;

/// For each local fit, from wide to narrow: its mass over the square root of the number of rows,
/// and its penalty in average rows.
const LOCALITIES: [(f64, f64); 3] = [(3.0, 5.0), (1.0, 1.0), (0.3, 0.05)];

/// Buffers for the members' forecasts.
#[derive(Default)]
pub(super) struct Forecaster {
    neighborhood: NeighborFit,
    /// The first autoregression's path, on the working scale.
    base: Vec<f64>,
    /// The path or the correction that is being worked out, on the working scale.
    working: Vec<f64>,
}

impl Forecaster {
    /// Fills `members`, which has an entry for each step, and returns the squared distance to
    /// the nearest past moment on the working scale.
    pub(super) fn forecast(
        &mut self,
        model: &TunedModel,
        values: &[f64],
        kernel: Kernel,
        members: &mut [Members],
    ) -> f64 {
        let features = &model.features;
        let scale = features.scales[0];
        let last = values[values.len() - 1];
        let period = features.periods.main.filter(|&period| period <= values.len()).unwrap_or(1);
        for (step, &repeated) in members.iter_mut().zip(values[values.len() - period..].iter().cycle()) {
            step[LAST] = last;
            step[SEASONAL] = if scale.is_outlier(repeated) { last } else { repeated };
        }
        self.working.resize(members.len(), 0.0);
        // The first autoregression comes last, and so leaves its path to be corrected.
        for (index, linear) in model.linear.iter().enumerate().rev() {
            linear.extrapolate(features, &mut self.working);
            for (step, &working) in members.iter_mut().zip(&self.working) {
                step[LINEAR + index] = scale.backward(working);
            }
        }
        self.base.clone_from(&self.working);
        let nearest = self.neighborhood.measure(features, &model.space);
        for index in 0..LOCALITIES.len() {
            self.fit_locally(model, kernel, index);
            model.linear[0].propagate(&mut self.working);
            for ((step, base), correction) in members.iter_mut().zip(&self.base).zip(&self.working) {
                step[LOCAL + index] = scale.backward(base + correction);
            }
        }
        nearest
    }

    /// Narrows the neighbourhood to the locality at `index`, and fits it.
    fn fit_locally(&mut self, model: &TunedModel, kernel: Kernel, index: usize) {
        let (mass, shrink) = LOCALITIES[index];
        let rows = (model.features.len() - model.space.reach) as f64;
        self.neighborhood.narrow(mass * rows.sqrt());
        self.neighborhood.fit(&model.features, &model.space, kernel, shrink, &mut self.working);
    }

    /// Describes the local fit that has the largest of `shares`.
    pub(super) fn explain(
        &mut self,
        model: &TunedModel,
        series: &RegularSeries,
        kernel: Kernel,
        shares: Members,
        covariates: &[String],
    ) -> Explanation {
        let features = &model.features;
        let mut leading = 0;
        for index in 1..LOCALITIES.len() {
            if shares[LOCAL + index] > shares[LOCAL + leading] + 1e-6 {
                leading = index;
            }
        }
        self.working.resize(1, 0.0);
        self.neighborhood.measure(features, &model.space);
        // Each neighbourhood is narrowed from the one before.
        for index in 0..=leading {
            self.fit_locally(model, kernel, index);
        }

        let mut transform = Vec::new();
        if features.scales[0].curvature > 0.0 {
            transform.push("log");
        }
        if model.linear[0].differenced {
            transform.push("difference");
        }
        let width = self.neighborhood.squared_radius.sqrt() * features.scales[0].span;
        let terms = self.corrected_coefficients(model).into_iter();
        let mut explanation = Explanation {
            lags: model.lags.clone(),
            width: width.is_finite().then_some(width),
            coefficients: terms
                .map(|(term, value)| named_coefficient(features, covariates, term, value))
                .collect(),
            transform,
            blend: NAMES.into_iter().map(str::to_owned).zip(shares).collect(),
            ..Explanation::default()
        };
        explanation.count_neighbors(&self.neighborhood.weights);
        explanation.find_similar(
            &self.neighborhood.all_distances,
            series.times().iter().skip(model.space.reach - 1),
        );
        explanation
    }

    /// The first autoregression's coefficients plus those of the latest local fit, by column and lag.
    fn corrected_coefficients(&self, model: &TunedModel) -> Vec<(Term, f64)> {
        let linear = &model.linear[0];
        let mut terms: Vec<(Term, f64)> =
            linear.terms.iter().copied().zip(linear.coefficients[1..].iter().copied()).collect();
        for (&term, &correction) in model.space.terms.iter().zip(&self.neighborhood.coefficients()[1..]) {
            match terms.iter_mut().find(|(known, _)| *known == term) {
                Some((_, coefficient)) => *coefficient += correction,
                None => terms.push((term, correction)),
            }
        }
        terms.sort_by_key(|(term, _)| (term.column, term.lag));
        terms
    }
}

/// A term's name in an explanation, and its coefficient. A covariate's is put in the columns' own units.
fn named_coefficient(
    features: &FeatureTable,
    covariates: &[String],
    term: Term,
    coefficient: f64,
) -> (String, f64) {
    match term.column {
        TARGET => (lag_name(None, term.lag), coefficient),
        SEASON => (lag_name(Some("season"), term.lag - 1), coefficient),
        LONG_SEASON => (lag_name(Some("long_season"), term.lag - 1), coefficient),
        column => {
            let covariate = column - COVARIATES;
            let span = features.scales[1 + covariate].span;
            let in_units = if span > 0.0 { coefficient * features.scales[0].span / span } else { 0.0 };
            (lag_name(Some(&covariates[covariate]), term.lag), in_units)
        }
    }
}
