//! How a model's scale, periods and terms are chosen from the window.

use super::super::cadence::CalendarCycles;
use super::super::scale::{CURVATURES, WorkingScale};
use super::super::series::{RegularSeries, SlotSource};
use super::autoregression::{Autoregression, ROUNDING_ERROR};
use super::candidates::{CandidateSet, Leads};
use super::columns::{COVARIATES, TARGET, VALID};
use super::design::LagDesign;
use super::features::{FeatureTable, Term};
use super::model::TunedModel;
use super::periods::{Correlogram, Periods};
use super::selection::BackwardElimination;
use crate::Kernel;
use crate::numerics::cholesky::inner;

/// The most terms in an autoregression.
const MAX_LINEAR_TERMS: usize = 20;
/// The most terms in the space where neighbours are sought.
const MAX_LOCAL_TERMS: usize = 10;
/// The log likelihood that each higher curvature must gain.
const CURVATURE_PENALTY: f64 = 3.0;

/// The settings that a tuner works under.
#[derive(Clone, Copy)]
pub(in super::super) struct TunerConfig<'a> {
    /// The lags, if the user chose them.
    pub(in super::super) lags: Option<&'a [usize]>,
    /// Whether the tuner makes the forecast. Otherwise it only chooses lags for a single fit.
    pub(in super::super) blended: bool,
    pub(in super::super) kernel: Kernel,
    /// The calendar's cycles, if the times tell.
    pub(in super::super) calendar: Option<CalendarCycles>,
    /// The fewest slots that a model is tuned from.
    pub(in super::super) min_slots: usize,
    /// The age from which tunings are staggered.
    pub(in super::super) staggered_from: usize,
}

/// Buffers for tuning.
#[derive(Default)]
pub(super) struct TuningScratch {
    pub(super) design: LagDesign,
    correlogram: Correlogram,
    leads: Leads,
    selection: BackwardElimination,
    values: Vec<f64>,
    trial: Autoregression,
    ranked: Vec<(f64, Term)>,
}

impl TuningScratch {
    /// Chooses everything in `model` afresh from `series`.
    pub(super) fn tune(&mut self, model: &mut TunedModel, series: &RegularSeries, config: TunerConfig<'_>) {
        self.choose_features(model, series, config);
        self.design.load(&model.features, series);
        // The first autoregression comes last, so that the importance of its terms is still at hand.
        for (linear, candidates) in model.linear.iter_mut().zip(CandidateSet::ALL).rev() {
            if let Some(lags) = config.lags {
                let columns = [TARGET].into_iter().chain(COVARIATES..model.features.width());
                linear.reset(columns.flat_map(|column| lags.iter().map(move |&lag| Term { column, lag })));
            } else {
                // A single fit knows only lags.
                let candidates = if config.blended { candidates } else { CandidateSet::Lagged };
                candidates.propose(&model.features, &self.leads.lags, linear, &mut self.design);
                self.selection.prune(linear, &mut self.design, MAX_LINEAR_TERMS);
            }
            linear.fit(&mut self.design);
        }
        self.choose_space(model, config);
        let terms = model.linear[0].terms.iter().chain(&model.space.terms);
        model.lags.clear();
        model.lags.extend(terms.filter(|term| term.column == TARGET).map(|term| term.lag));
        model.lags.sort_unstable();
        model.lags.dedup();
        model.reach =
            model.linear.iter().map(Autoregression::longest_lag).fold(model.space.reach, usize::max);
        model.refit(series, &mut self.design);
    }

    /// Periods are sought on a straight scale, and the curvature is then chosen with their help.
    fn choose_features(&mut self, model: &mut TunedModel, series: &RegularSeries, config: TunerConfig<'_>) {
        let features = &mut model.features;
        for (index, scale) in features.scales.iter_mut().enumerate() {
            let slots = (0..series.len()).filter(|&slot| series.source(slot) != SlotSource::Hole);
            self.values.clear();
            self.values.extend(slots.map(|slot| series.column(index)[slot]));
            *scale = WorkingScale::of(&mut self.values);
        }
        features.periods = Periods::default();
        features.rebuild(series);
        self.design.load(features, series);
        self.correlogram.load(self.design.column(TARGET), self.design.column(VALID));
        self.leads.find(features);
        let calendar = config.calendar.map(|cycles| cycles.shortest);
        features.periods =
            self.correlogram.candidates(calendar, config.calendar.and_then(|cycles| cycles.week));
        model.confirmed = self.correlogram.confirmed(features.periods, calendar);
        if config.blended {
            model.features.scales[0] = self.best_scale(&model.features, series);
        }
        model.features.rebuild(series);
    }

    /// The scale on which a small seasonal autoregression is likeliest, with Laplace errors.
    fn best_scale(&mut self, features: &FeatureTable, series: &RegularSeries) -> WorkingScale {
        let Self { design, trial, values, .. } = self;
        let lags: &[usize] = match features.periods.main {
            Some(period) if period > 2 && 3 * period < features.len() => &[1, 2, period, period + 1],
            _ => &[1, 2],
        };
        design.load(features, series);
        let mut best = features.scales[0];
        let mut least_cost = f64::INFINITY;
        for scale in CURVATURES.map(|curvature| features.scales[0].curved(curvature)) {
            for (slot, working) in design.target_mut().iter_mut().enumerate() {
                *working = scale.transform(features.slots.get(TARGET, slot));
            }
            trial.reset(lags.iter().copied().map(Term::target));
            trial.fit(design);
            let error = design.fill_residuals(&trial.coefficients);
            let rows: f64 = design.weights.iter().sum();
            let first = design.first;
            // The transform's Jacobian makes likelihoods on different scales comparable.
            values.clear();
            values.extend(design.target_mut()[first..].iter().map(|&working| scale.log_slope(working)));
            let cost = rows * error.ln() - inner(values, &design.weights);
            if error <= ROUNDING_ERROR || cost > least_cost - CURVATURE_PENALTY {
                break;
            }
            best = scale;
            least_cost = cost;
        }
        best
    }

    /// Moments are compared on the last two values and the first autoregression's best terms.
    fn choose_space(&mut self, model: &mut TunedModel, config: TunerConfig<'_>) {
        let terms = &mut model.space.terms;
        let linear = &model.linear[0];
        terms.clear();
        if config.lags.is_some() {
            terms.extend(&linear.terms);
        } else {
            terms.extend((1..=(model.features.len() / 8).clamp(1, 2)).map(Term::target));
            self.ranked.clear();
            self.ranked.extend(self.selection.importance.iter().copied().zip(linear.terms.iter().copied()));
            self.ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            for &(_, term) in &self.ranked {
                if terms.len() < MAX_LOCAL_TERMS && !terms.contains(&term) {
                    terms.push(term);
                }
            }
        }
        model.space.reach = terms.iter().map(|term| term.lag).fold(1, usize::max);
    }
}
