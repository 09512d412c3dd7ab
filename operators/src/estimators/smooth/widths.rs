//! A term's bandwidths: given, from a rule, or by cross-validation.

use super::local::{Detail, Query, Smoother};
use super::model::Model;
use super::{Reach, Smooth, Work};
use crate::regression::search::{Effort, minimize};
use crate::regression::{Criterion, Frame, Rule, sample};

/// A search starts from a kernel whose deviation is so many times the predictor's.
const WIDEST: f64 = 4.0;
/// More predictors than this share one multiple of their deviations, which bounds a search's trials.
const SEPARATE: usize = 20;
/// This share of a constant's loss is added to every width's, so that rounding cannot choose
/// among perfect fits.
const FLOOR: f64 = 1e-9;

impl Smooth {
    /// One over each of a term's bandwidths as the window stands. Only a search's are the model's.
    #[inline]
    pub(super) fn scales(&self, model: Option<&Model>, frame: Frame<'_>, term: usize, scales: &mut Vec<f64>) {
        match (&self.reach, model) {
            (Reach::Rule(Rule::Search(_)), Some(model)) => scales.clone_from(&model.scales[term]),
            _ => self.plain_scales(&self.terms[term], frame, scales),
        }
    }

    /// For a search, these are where it starts.
    #[inline]
    fn plain_scales(&self, term: &Smoother, frame: Frame<'_>, scales: &mut Vec<f64>) {
        let (axes, unit) = (term.axes().iter().copied(), |axis| self.predictors.unit(axis));
        let shape = || term.kernel.deviation(term.dimensions);
        scales.clear();
        match (&self.reach, &term.metric) {
            (Reach::Rule(Rule::Fixed(widths)), _) => scales.extend(axes.map(|axis| 1.0 / widths[axis])),
            (Reach::Neighbors { standardize: false }, _) => scales.extend(axes.map(|axis| 1.0 / unit(axis))),
            (Reach::Neighbors { .. }, _) => scales.extend(axes.map(|axis| 1.0 / frame.deviation(axis))),
            (Reach::Rule(rule), metric) => {
                let factor = match rule {
                    Rule::Reference(rule) => shape() / rule.factor(frame.mass().1.max(1.0), term.dimensions),
                    _ => shape() / WIDEST,
                };
                let Some(metric) = metric else {
                    return scales.extend(axes.map(|axis| factor / frame.deviation(axis)));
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
        term: &Smoother,
        frame: Frame<'_>,
        view: Frame<'_>,
        effort: Effort,
        scales: &mut Vec<f64>,
        work: &mut Work,
    ) {
        self.plain_scales(term, frame, scales);
        let Reach::Rule(Rule::Search(criterion)) = self.reach else { return };
        let records = sample(view.len(), effort.records(view.len()));
        let trial = Trial {
            term,
            view,
            criterion,
            records: records.filter(|&record| view.weight(record) > 0.0).collect(),
            mean: view.mean(view.y),
        };
        let (widest, range) = (scales.clone(), 2.0 * (view.len() as f64).powf(1.0 / term.dimensions as f64));
        let is_shared = term.metric.is_some() || term.dimensions > SEPARATE;
        let mut factors = vec![1.0; if is_shared { 1 } else { term.dimensions }];
        let narrow = |factors: &[f64], scales: &mut Vec<f64>| {
            scales.clear();
            scales.extend(widest.iter().zip(factors.iter().cycle()).map(|(scale, factor)| scale * factor));
        };
        minimize(&mut factors, range, effort, |factors| {
            narrow(factors, scales);
            trial.loss(scales, work)
        });
        narrow(&factors, scales);
    }
}

struct Trial<'a> {
    term: &'a Smoother,
    view: Frame<'a>,
    criterion: Criterion,
    /// Those to test on.
    records: Vec<usize>,
    /// It stands in for the estimate of a record that has no neighbour.
    mean: f64,
}

impl Trial<'_> {
    fn loss(&self, scales: &[f64], Work { local, point, .. }: &mut Work) -> f64 {
        let Self { term, view, criterion, mean, .. } = *self;
        let (mut loss, mut trace) = (0.0, 0.0);
        for &record in &self.records {
            view.gather(record, point);
            let skip = (criterion == Criterion::LeaveOneOut).then_some(record);
            let fit = local.fit(term, view, Query { skip, ..Query::new(point, scales, Detail::Estimate) });
            let (estimate, leverage) = fit.map_or((mean, 0.0), |fit| (fit.estimate, fit.leverage));
            let deviance = |estimate| term.family.deviance(view.y[record], estimate);
            loss += view.weight(record) * (deviance(estimate) + FLOOR * deviance(mean));
            trace += view.weight(record) * leverage;
        }
        match criterion {
            Criterion::LeaveOneOut => loss,
            Criterion::Generalized => Criterion::generalized(loss, trace / self.records.len() as f64),
        }
    }
}
