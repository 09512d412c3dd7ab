//! The forecasts that are blended, from a model as it stands.

use super::super::explanation::{Explanation, lag_name};
use super::super::series::Series;
use super::blend::{LAST, LINEAR, LOCAL, Members, NAMES, SEASONAL};
use super::frame::{COVARIATES, LONG_SEASON, SEASON, TARGET, Term};
use super::model::Model;
use super::neighbors::Neighborhood;
use crate::Kernel;

/// For each local fit, from wide to narrow: its mass over the square root of the number of rows,
/// and its penalty in average rows.
const LOCALITIES: [(f64, f64); 3] = [(3.0, 5.0), (1.0, 1.0), (0.3, 0.05)];

#[derive(Default)]
pub(super) struct Forecaster {
    neighborhood: Neighborhood,
    /// On the working scale: the first autoregression's path, and the one in hand.
    base: Vec<f64>,
    working: Vec<f64>,
}

impl Forecaster {
    /// Fills `members`, which has an entry for each step, and returns the squared distance to
    /// the nearest past moment on the working scale.
    pub(super) fn forecast(
        &mut self,
        model: &Model,
        values: &[f64],
        kernel: Kernel,
        members: &mut [Members],
    ) -> f64 {
        let (frame, scale) = (&model.frame, model.frame.scales[0]);
        let last = values[values.len() - 1];
        let period = frame.periods.main.filter(|&period| period <= values.len()).unwrap_or(1);
        for (step, &repeated) in members.iter_mut().zip(values[values.len() - period..].iter().cycle()) {
            (step[LAST], step[SEASONAL]) = (last, if scale.is_wild(repeated) { last } else { repeated });
        }
        self.working.resize(members.len(), 0.0);
        for (index, linear) in model.linear.iter().enumerate().rev() {
            linear.continue_frame(frame, &mut self.working);
            for (step, &working) in members.iter_mut().zip(&self.working) {
                step[LINEAR + index] = scale.backward(working);
            }
        }
        self.base.clone_from(&self.working);
        let nearest = self.neighborhood.measure(frame, &model.space);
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
    fn fit_locally(&mut self, model: &Model, kernel: Kernel, index: usize) {
        let (mass, shrink) = LOCALITIES[index];
        let rows = (model.frame.len() - model.space.reach) as f64;
        self.neighborhood.narrow(mass * rows.sqrt());
        self.neighborhood.fit(&model.frame, &model.space, kernel, shrink, &mut self.working);
    }

    /// Describes the local fit that has the largest of `shares`.
    pub(super) fn explain(
        &mut self,
        model: &Model,
        series: &Series,
        kernel: Kernel,
        shares: Members,
        covariates: &[String],
    ) -> Explanation {
        let (frame, linear) = (&model.frame, &model.linear[0]);
        let leading = (0..LOCALITIES.len()).fold(0, |best, next| {
            if shares[LOCAL + next] > shares[LOCAL + best] + 1e-6 { next } else { best }
        });
        self.working.resize(1, 0.0);
        self.neighborhood.measure(frame, &model.space);
        (0..=leading).for_each(|index| self.fit_locally(model, kernel, index));

        let mut terms: Vec<(Term, f64)> =
            linear.terms.iter().copied().zip(linear.coefficients[1..].iter().copied()).collect();
        for (&term, &correction) in model.space.terms.iter().zip(&self.neighborhood.coefficients()[1..]) {
            match terms.iter_mut().find(|(known, _)| *known == term) {
                Some((_, coefficient)) => *coefficient += correction,
                None => terms.push((term, correction)),
            }
        }
        terms.sort_by_key(|(term, _)| (term.column, term.lag));
        let span = frame.scales[0].span;
        let named = |(term, coefficient): (Term, f64)| match term.column {
            TARGET => (lag_name(None, term.lag), coefficient),
            SEASON => (lag_name(Some("season"), term.lag - 1), coefficient),
            LONG_SEASON => (lag_name(Some("long_season"), term.lag - 1), coefficient),
            column => {
                let own = frame.scales[1 + column - COVARIATES].span;
                let in_units = if own > 0.0 { coefficient * span / own } else { 0.0 };
                (lag_name(Some(&covariates[column - COVARIATES]), term.lag), in_units)
            }
        };
        let transforms = [("log", frame.scales[0].curvature > 0.0), ("difference", linear.differenced)];
        let mut explanation = Explanation {
            lags: model.lags.clone(),
            width: Some(self.neighborhood.squared_radius.sqrt() * span).filter(|width| width.is_finite()),
            coefficients: terms.into_iter().map(named).collect(),
            transform: transforms.into_iter().filter_map(|(name, used)| used.then_some(name)).collect(),
            blend: NAMES.into_iter().map(str::to_owned).zip(shares).collect(),
            ..Explanation::default()
        };
        explanation.count_neighbors(&self.neighborhood.weights);
        explanation.find_similar(&self.neighborhood.all_distances, &series.times()[model.space.reach - 1..]);
        explanation
    }
}
