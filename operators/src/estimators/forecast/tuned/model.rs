//! What tuning chooses for a key, and how it is chosen and refitted.

use serde::{Deserialize, Serialize};

use super::super::series::{Series, Source};
use super::Brief;
use super::design::Design;
use super::frame::{COVARIATES, Frame, LONG_SEASON, PRIOR, RESIDUAL, SEASON, SOUND, TARGET, Term};
use super::linear::{EXACT, Linear};
use super::neighbors::Space;
use super::periods::{Correlogram, Periods};
use super::scale::Scale;
use super::selection::Selection;
use crate::numerics::cholesky::inner;

/// The consecutive lags that are candidates.
pub(super) const RECENT: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Model {
    pub(super) frame: Frame,
    /// The local fits correct the first.
    pub(super) linear: [Linear; 3],
    pub(super) space: Space,
    /// The target's lags in the first autoregression or the space, ascending.
    pub(super) lags: Vec<usize>,
    /// The longest lag of any term.
    pub(super) reach: usize,
    /// The periods that proved to matter.
    pub(super) confirmed: Periods,
    /// The mean weight of a slot that has any.
    unit_weight: f64,
}

#[derive(Default)]
pub(super) struct Workshop {
    design: Design,
    correlogram: Correlogram,
    selection: Selection,
    values: Vec<f64>,
    trial: Linear,
    ranked: Vec<(f64, Term)>,
}

impl Model {
    pub(super) fn new(covariates: usize) -> Self {
        Self {
            frame: Frame::new(covariates),
            linear: Default::default(),
            space: Space::default(),
            lags: Vec::new(),
            reach: 0,
            confirmed: Periods::default(),
            unit_weight: 1.0,
        }
    }

    /// Chooses everything afresh from `series`.
    pub(super) fn tune(&mut self, series: &Series, brief: Brief<'_>, shop: &mut Workshop) {
        for (index, scale) in self.frame.scales.iter_mut().enumerate() {
            let slots = series.column(index).iter().enumerate();
            shop.values.clear();
            shop.values.extend(
                slots.filter(|&(slot, _)| series.source(slot) != Source::Hole).map(|(_, value)| value),
            );
            *scale = Scale::of(&mut shop.values);
        }
        self.frame.periods = Periods::default();
        self.frame.rebuild(series);
        let periods =
            shop.correlogram.periods(self.frame.column(TARGET), self.frame.column(SOUND), brief.calendar);
        self.frame.periods = periods;
        if brief.blended {
            self.frame.scales[0] = self.best_scale(series, shop);
        }
        self.frame.rebuild(series);
        shop.design.load(&self.frame, series);
        self.confirmed = Periods { main: periods.main.filter(|_| periods.evident), ..Periods::default() };
        for index in (0..3).rev() {
            let mut linear = std::mem::take(&mut self.linear[index]);
            if let Some(lags) = brief.lags {
                linear.reset(given_terms(lags, series.covariates()));
            } else {
                let recipe = [15, 7, 9][index];
                self.propose(&mut linear, if brief.blended { recipe } else { 7 }, &mut shop.design);
                shop.selection.prune(&mut linear, &mut shop.design, 20);
                self.confirm(&linear, &shop.selection.worth);
            }
            linear.fit(&mut shop.design);
            self.linear[index] = linear;
        }
        self.choose_space(brief, shop);
        let terms = || self.linear[0].terms.iter().chain(&self.space.terms);
        self.lags.clear();
        self.lags.extend(terms().filter(|term| term.column == TARGET).map(|term| term.lag));
        self.lags.sort_unstable();
        self.lags.dedup();
        self.reach = self.linear.iter().map(Linear::longest_lag).fold(self.space.reach, usize::max);
        self.refit(series, shop);
    }

    fn confirm(&mut self, linear: &Linear, worth: &[f64]) {
        let Periods { main: Some(main), long, .. } = self.frame.periods else { return };
        let needed = 3.0 * (self.frame.len() as f64).ln();
        for (term, _) in linear.terms.iter().zip(worth).filter(|(_, worth)| **worth > needed) {
            let reaches = |period: usize| {
                term.column == TARGET && term.lag + 1 >= period && term.lag > RECENT.min(period - 1)
            };
            if term.column == LONG_SEASON || long.is_some_and(reaches) {
                (self.confirmed.main, self.confirmed.long) = (Some(main), long);
            } else if term.column == SEASON || reaches(main) {
                self.confirmed.main = Some(main);
            }
        }
    }

    fn propose(&self, linear: &mut Linear, recipe: usize, design: &mut Design) {
        linear.reset([Term::LAST]);
        let Periods { main, long, .. } = self.frame.periods;
        let len = self.frame.len();
        let mut offer = |column: usize, lags: &[usize]| {
            let before = linear.terms.len();
            for term in lags.iter().map(|&lag| Term { column, lag }) {
                if !linear.terms.contains(&term) {
                    linear.terms.push(term);
                }
            }
            let rows = design.choose(&linear.terms) as f64;
            if rows < 3.0 * linear.terms.len() as f64
                || (before > 1 && rows < 0.4 * len.min(1024) as f64 && design.first > 16)
            {
                linear.terms.truncate(before);
            }
        };
        offer(TARGET, &[2, 3]);
        (COVARIATES..self.frame.width()).for_each(|column| offer(column, &[1, 2]));
        if let Some(p) = main {
            if recipe & 8 > 0 {
                offer(SEASON, &[1, 2, 3]);
                if long.is_some() {
                    offer(LONG_SEASON, &[1, 2, 3]);
                }
            }
            if recipe & 2 > 0 {
                offer(TARGET, &[p - 1, p, p + 1, p + 2]);
            }
        }
        offer(TARGET, &[4, 5]);
        offer(TARGET, &[6, 7, 8]);
        if let Some(p) = main {
            if let Some(q) = long.filter(|_| recipe & 4 > 0) {
                offer(TARGET, &[q - 1, q, q + 1, q + 2]);
                offer(TARGET, &[q + p, q + p + 1]);
            }
            if recipe & 2 > 0 {
                offer(TARGET, &[2 * p, 2 * p + 1]);
            }
            (COVARIATES..self.frame.width()).for_each(|column| offer(column, &[3, p, p + 1]));
        }
    }

    /// The scale on which a small seasonal autoregression is likeliest, with Laplace errors.
    fn best_scale(&self, series: &Series, shop: &mut Workshop) -> Scale {
        let Workshop { design, trial, .. } = shop;
        let straight = self.frame.scales[0];
        let seasonal = self.frame.periods.main.filter(|&period| period > 2 && 3 * period < self.frame.len());
        design.load(&self.frame, series);
        let mut best = (f64::INFINITY, straight);
        for curvature in [0.0, 1.0, 4.0, 16.0] {
            let scale = straight.curved(curvature);
            design
                .target_mut()
                .iter_mut()
                .zip(self.frame.column(TARGET))
                .for_each(|(bent, &unit)| *bent = scale.bend(unit));
            trial.reset(
                [1, 2].into_iter().chain(seasonal.into_iter().flat_map(|p| [p, p + 1])).map(Term::target),
            );
            trial.fit(design);
            let error = design.fill_residuals(&trial.coefficients);
            let rows: f64 = design.weights.iter().sum();
            let first = design.first;
            shop.values.clear();
            shop.values.extend(design.target_mut()[first..].iter().map(|&bent| scale.log_slope(bent)));
            let cost = rows * error.ln() - inner(&shop.values, &design.weights);
            if error <= EXACT || cost > best.0 - 3.0 {
                break;
            }
            best = (cost, scale);
        }
        best.1
    }

    fn choose_space(&mut self, brief: Brief<'_>, shop: &mut Workshop) {
        let terms = &mut self.space.terms;
        terms.clear();
        if brief.lags.is_some() {
            terms.extend(&self.linear[0].terms);
        } else {
            terms.extend((1..=(self.frame.len() / 8).clamp(1, 3)).map(Term::target));
            shop.ranked.clear();
            shop.ranked
                .extend(shop.selection.worth.iter().copied().zip(self.linear[0].terms.iter().copied()));
            shop.ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            for &(_, term) in &shop.ranked {
                if terms.len() < 10 && !terms.contains(&term) {
                    terms.push(term);
                }
            }
        }
        self.space.reach = terms.iter().map(|term| term.lag).fold(1, usize::max);
    }

    /// Updates the coefficients, and what the local fits take from them.
    pub(super) fn refit(&mut self, series: &Series, Workshop { design, .. }: &mut Workshop) {
        design.load(&self.frame, series);
        self.linear.iter_mut().for_each(|linear| linear.fit(design));

        let weights = series.weights();
        let weighted = weights.iter().filter(|&&weight| weight > 0.0).count();
        self.unit_weight = if weighted > 0 { weights.iter().sum::<f64>() / weighted as f64 } else { 1.0 };
        design.choose(&self.linear[0].terms);
        design.fill_residuals(&self.linear[0].coefficients);
        for column in [PRIOR, RESIDUAL] {
            self.frame.column_mut(column).fill(0.0);
        }
        let first = design.first;
        for (slot, (&weight, &residual)) in
            (first..self.frame.len()).zip(design.weights.iter().zip(&design.residuals))
        {
            if weight > 0.0 {
                self.frame.column_mut(PRIOR)[slot] = weight;
                self.frame.column_mut(RESIDUAL)[slot] = residual;
            }
        }

        let rows = design.choose(&self.space.terms).max(1) as f64;
        design.fill_gram();
        let size = self.space.terms.len() + 1;
        self.space.average_row.clear();
        for row in design.gram.chunks_exact(size + 1).take(size) {
            self.space.average_row.extend(row[..size].iter().map(|cell| cell / rows));
        }
    }

    /// Gives the frame's last row its residual and its weight as a neighbour.
    #[inline]
    pub(super) fn score_last(&mut self, series: &Series) {
        let (frame, slot) = (&mut self.frame, self.linear[0].longest_lag());
        let (longest, slot) = (slot, frame.len() - 1);
        let sound = |lag: usize| lag <= slot && frame.column(SOUND)[slot - lag] > 0.0;
        let usable = longest <= slot && sound(0) && self.lags.iter().all(|&lag| sound(lag));
        let prior = if usable { series.weights()[slot] / self.unit_weight } else { 0.0 };
        let residual =
            if prior > 0.0 { frame.column(TARGET)[slot] - self.linear[0].predict(frame, slot) } else { 0.0 };
        frame.column_mut(PRIOR)[slot] = prior;
        frame.column_mut(RESIDUAL)[slot] = residual;
    }
}

/// Each of `lags` of the target and of every covariate.
fn given_terms(lags: &[usize], covariates: usize) -> impl Iterator<Item = Term> {
    let columns = [TARGET].into_iter().chain(COVARIATES..COVARIATES + covariates);
    columns.flat_map(move |column| lags.iter().map(move |&lag| Term { column, lag }))
}
