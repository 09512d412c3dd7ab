//! A term's bandwidths: given, from a rule, or by cross-validation.

use super::local::{Convolution, Detail, FitRequest, LocalSmoother};
use super::model::WindowModel;
use super::{FitBuffers, Reach, Smooth};
use crate::regression::search::{Effort, minimize};
use crate::regression::{Criterion, RegressionData, WidthRule, sample};

/// A search starts from a kernel whose deviation is so many times the predictor's.
const START_WIDTH_RATIO: f64 = 4.0;
/// More predictors than this share one multiple of their deviations, which bounds a search's trials.
const MAX_SEPARATE_WIDTHS: usize = 20;
/// This share of a constant's loss is added to every width's, so that rounding cannot choose
/// among perfect fits.
const LOSS_FLOOR_RATIO: f64 = 1e-9;
/// The window from which a [`Convolution`] is quicker than a pass over the records for each fit.
const MIN_CONVOLVED_RECORDS: usize = 256;

impl Smooth {
    /// One over each of a term's bandwidths as the window stands. Only a search's are the model's.
    #[inline]
    pub(super) fn scales(
        &self,
        model: Option<&WindowModel>,
        frame: RegressionData<'_>,
        term: usize,
        scales: &mut Vec<f64>,
    ) {
        match (&self.reach, model) {
            (Reach::Rule(WidthRule::Search(_)), Some(model)) => scales.clone_from(&model.scales[term]),
            _ => self.plain_scales(&self.terms[term], frame, scales),
        }
    }

    /// The scales that need no search. For a search, these are where it starts.
    #[inline]
    fn plain_scales(&self, term: &LocalSmoother, frame: RegressionData<'_>, scales: &mut Vec<f64>) {
        let axes = term.axes().iter().copied();
        let unit = |axis| self.predictors.unit(axis);
        let shape = || term.kernel.deviation(term.dimensions);
        scales.clear();
        match (&self.reach, &term.metric) {
            (Reach::Rule(WidthRule::Fixed(widths)), _) => scales.extend(axes.map(|axis| 1.0 / widths[axis])),
            (Reach::NeighborWidth { standardize: false }, _) => {
                scales.extend(axes.map(|axis| 1.0 / unit(axis)))
            }
            (Reach::NeighborWidth { .. }, _) => scales.extend(axes.map(|axis| 1.0 / frame.deviation(axis))),
            (Reach::Rule(rule), metric) => {
                let factor = match rule {
                    WidthRule::Reference(rule) => {
                        shape() / rule.factor(frame.mass().1.max(1.0), term.dimensions)
                    }
                    _ => shape() / START_WIDTH_RATIO,
                };
                let Some(metric) = metric else {
                    scales.extend(axes.map(|axis| factor / frame.deviation(axis)));
                    return;
                };
                // The matrix weighs the predictors against each other, which leaves one width to find.
                let spread = metric.spread(|axis| frame.deviation(axis) / unit(axis));
                scales.extend(axes.map(|axis| factor / (spread * unit(axis))));
            }
        }
    }

    /// The scales with which to fit a term to `view`, which is `frame` with other responses or weights.
    pub(super) fn choose(
        &self,
        term: &LocalSmoother,
        frame: RegressionData<'_>,
        view: RegressionData<'_>,
        effort: Effort,
        scales: &mut Vec<f64>,
        buffers: &mut FitBuffers,
    ) {
        self.plain_scales(term, frame, scales);
        let Reach::Rule(WidthRule::Search(criterion)) = self.reach else { return };
        let records = sample(view.len(), effort.records(view.len()));
        let trial = Trial {
            term,
            view,
            criterion,
            records: records.filter(|&record| view.weight(record) > 0.0).collect(),
            mean: view.mean(view.y),
        };
        let widest = scales.clone();
        let range = 2.0 * (view.len() as f64).powf(1.0 / term.dimensions as f64);
        let is_shared = term.metric.is_some() || term.dimensions > MAX_SEPARATE_WIDTHS;
        let mut factors = vec![1.0; if is_shared { 1 } else { term.dimensions }];
        let narrow = |factors: &[f64], scales: &mut Vec<f64>| {
            scales.clear();
            scales.extend(widest.iter().zip(factors.iter().cycle()).map(|(scale, factor)| scale * factor));
        };
        let may_convolve =
            effort == Effort::Quick && term.is_convolution() && view.len() >= MIN_CONVOLVED_RECORDS;
        let mut convolution = Convolution::default();
        minimize(&mut factors, range, effort, |factors| {
            narrow(factors, scales);
            let is_loaded = may_convolve && convolution.load(view, term.variables[0], scales[0], trial.mean);
            trial.loss(scales, is_loaded.then_some(&convolution), buffers)
        });
        narrow(&factors, scales);
    }
}

/// What a search for one term's widths evaluates them on.
struct Trial<'a> {
    term: &'a LocalSmoother,
    view: RegressionData<'a>,
    criterion: Criterion,
    /// The records to test on.
    records: Vec<usize>,
    /// The mean response, which stands in for the estimate of a record that has no neighbour.
    mean: f64,
}

impl Trial<'_> {
    fn loss(&self, scales: &[f64], convolution: Option<&Convolution>, buffers: &mut FitBuffers) -> f64 {
        let FitBuffers { local, point, .. } = buffers;
        let Self { term, view, criterion, mean, .. } = *self;
        let (mut loss, mut trace) = (0.0, 0.0);
        for &record in &self.records {
            let skip = (criterion == Criterion::LeaveOneOut).then_some(record);
            let quick = convolution.and_then(|convolution| {
                let left_out = (skip.map_or(0.0, |record| view.weight(record)), view.y[record]);
                convolution.fit(view.x(term.variables[0])[record], term.monomials.len() == 2, left_out)
            });
            let (estimate, leverage) = quick.unwrap_or_else(|| {
                view.gather(record, point);
                let request = FitRequest { skip, ..FitRequest::new(point, scales, Detail::Estimate) };
                local.fit(term, view, request).map_or((mean, 0.0), |fit| (fit.estimate, fit.leverage))
            });
            let deviance = |estimate| term.family.deviance(view.y[record], estimate);
            loss += view.weight(record) * (deviance(estimate) + LOSS_FLOOR_RATIO * deviance(mean));
            trace += view.weight(record) * leverage;
        }
        match criterion {
            Criterion::LeaveOneOut => loss,
            Criterion::Generalized => Criterion::generalized(loss, trace / self.records.len() as f64),
        }
    }
}
