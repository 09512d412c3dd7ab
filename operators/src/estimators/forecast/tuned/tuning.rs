//! How a model's scale, periods and terms are chosen from the window.

use super::super::series::{Series, Source};
use super::Brief;
use super::candidates::{Leads, Recipe};
use super::design::Design;
use super::frame::{COVARIATES, SOUND, TARGET, Term};
use super::linear::{EXACT, Linear};
use super::model::Model;
use super::periods::{Correlogram, Periods};
use super::scale::Scale;
use super::selection::Selection;
use crate::numerics::cholesky::inner;

/// The most terms in an autoregression, and in the space where neighbours are sought.
const LINEAR_TERMS: usize = 20;
const LOCAL_TERMS: usize = 10;
/// The scales that are tried, from straight to nearly the logarithm of the data's own range.
const CURVATURES: [f64; 4] = [0.0, 1.0, 4.0, 16.0];
/// The log likelihood that each further bend must gain.
const BEND_PENALTY: f64 = 3.0;

/// Buffers for tuning.
#[derive(Default)]
pub(super) struct Workshop {
    pub(super) design: Design,
    correlogram: Correlogram,
    leads: Leads,
    selection: Selection,
    values: Vec<f64>,
    trial: Linear,
    ranked: Vec<(f64, Term)>,
}

impl Workshop {
    /// Chooses everything in `model` afresh from `series`.
    pub(super) fn tune(&mut self, model: &mut Model, series: &Series, brief: Brief<'_>) {
        self.choose_frame(model, series, brief);
        self.design.load(&model.frame, series);
        // The first comes last, so that the selection still holds the worth of its terms.
        for (linear, recipe) in model.linear.iter_mut().zip(Recipe::ALL).rev() {
            if let Some(lags) = brief.lags {
                let columns = [TARGET].into_iter().chain(COVARIATES..model.frame.width());
                linear.reset(columns.flat_map(|column| lags.iter().map(move |&lag| Term { column, lag })));
            } else {
                // A single fit knows only lags.
                let recipe = if brief.blended { recipe } else { Recipe::Lagged };
                recipe.propose(&model.frame, &self.leads.lags, linear, &mut self.design);
                self.selection.prune(linear, &mut self.design, LINEAR_TERMS);
            }
            linear.fit(&mut self.design);
        }
        self.choose_space(model, brief);
        let terms = model.linear[0].terms.iter().chain(&model.space.terms);
        model.lags.clear();
        model.lags.extend(terms.filter(|term| term.column == TARGET).map(|term| term.lag));
        model.lags.sort_unstable();
        model.lags.dedup();
        model.reach = model.linear.iter().map(Linear::longest_lag).fold(model.space.reach, usize::max);
        model.refit(series, &mut self.design);
    }

    /// Periods are sought on a straight scale, and the bend is then chosen with their help.
    fn choose_frame(&mut self, model: &mut Model, series: &Series, brief: Brief<'_>) {
        let frame = &mut model.frame;
        for (index, scale) in frame.scales.iter_mut().enumerate() {
            let slots = (0..series.len()).filter(|&slot| series.source(slot) != Source::Hole);
            self.values.clear();
            self.values.extend(slots.map(|slot| series.column(index)[slot]));
            *scale = Scale::of(&mut self.values);
        }
        frame.periods = Periods::default();
        frame.rebuild(series);
        self.correlogram.load(frame.column(TARGET), frame.column(SOUND));
        self.leads.find(frame);
        frame.periods = self.correlogram.candidates(brief.calendar);
        model.confirmed = self.correlogram.confirmed(frame.periods, brief.calendar);
        if brief.blended {
            model.frame.scales[0] = self.best_scale(model, series);
        }
        model.frame.rebuild(series);
    }

    /// The scale on which a small seasonal autoregression is likeliest, with Laplace errors.
    fn best_scale(&mut self, Model { frame, .. }: &Model, series: &Series) -> Scale {
        let Self { design, trial, values, .. } = self;
        let seasonal = frame.periods.main.filter(|&period| period > 2 && 3 * period < frame.len());
        let lags = [1, 2].into_iter().chain(seasonal.into_iter().flat_map(|period| [period, period + 1]));
        design.load(frame, series);
        let mut best = (f64::INFINITY, frame.scales[0]);
        for scale in CURVATURES.map(|curvature| frame.scales[0].curved(curvature)) {
            for (bent, &unit) in design.target_mut().iter_mut().zip(frame.column(TARGET)) {
                *bent = scale.bend(unit);
            }
            trial.reset(lags.clone().map(Term::target));
            trial.fit(design);
            let error = design.fill_residuals(&trial.coefficients);
            let (rows, first) = (design.weights.iter().sum::<f64>(), design.first);
            values.clear();
            values.extend(design.target_mut()[first..].iter().map(|&bent| scale.log_slope(bent)));
            let cost = rows * error.ln() - inner(values, &design.weights);
            if error <= EXACT || cost > best.0 - BEND_PENALTY {
                break;
            }
            best = (cost, scale);
        }
        best.1
    }

    /// Moments are compared on the last two values and the first autoregression's best terms.
    fn choose_space(&mut self, model: &mut Model, brief: Brief<'_>) {
        let (terms, linear) = (&mut model.space.terms, &model.linear[0]);
        terms.clear();
        if brief.lags.is_some() {
            terms.extend(&linear.terms);
        } else {
            terms.extend((1..=(model.frame.len() / 8).clamp(1, 2)).map(Term::target));
            self.ranked.clear();
            self.ranked.extend(self.selection.worth.iter().copied().zip(linear.terms.iter().copied()));
            self.ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            for &(_, term) in &self.ranked {
                if terms.len() < LOCAL_TERMS && !terms.contains(&term) {
                    terms.push(term);
                }
            }
        }
        model.space.reach = terms.iter().map(|term| term.lag).fold(1, usize::max);
    }
}
