//! A forecast as rows, one for each step.

use super::ensemble::{Member, Offers};
use super::explanation::Explanation;
use super::path::Path;
use super::timetable::Target;
use super::{Forecast, Point, Scratch, State};
use crate::{Cell, Rows, Status, Window};

/// What all the rows of one answer have in common.
struct Request<'a> {
    state: &'a State,
    point: Point,
    explanation: Vec<Cell>,
}

impl Forecast {
    /// Adds a row for each of `horizon` steps after the newest record of `window`, with this `point` as its forecast.
    #[inline]
    pub(super) fn write(
        &self,
        state: &State,
        window: &Window,
        (horizon, point): (usize, Point),
        scratch: &mut Scratch,
        rows: &mut Rows,
    ) {
        let explanation = if self.explain { self.explanation(state, window, scratch) } else { Vec::new() };
        let request = Request { state, point, explanation };
        self.list_targets(state, window, horizon, &mut scratch.targets);
        let slots = (0..horizon).map(|step| slot_of(&scratch.targets, step) + 1).max().unwrap_or(0);
        if state.uses_ensemble() {
            self.write_ensemble(&request, window, (horizon, slots), scratch, rows);
        } else {
            self.write_symmetric(&request, (horizon, slots), scratch, rows);
        }
    }

    /// The rows of a single fit, or of the blend alone, with symmetric intervals.
    #[inline]
    fn write_symmetric(
        &self,
        request: &Request<'_>,
        (horizon, slots): (usize, usize),
        scratch: &mut Scratch,
        rows: &mut Rows,
    ) {
        let state = request.state;
        let mut half_widths = state.scoring.calibration.half_widths(self.level, state.series.values());
        let cells = |step: usize, forecast: f64, half_width: f64| {
            let forecast = self.bounded(forecast);
            let quantiles = self
                .quantiles
                .iter()
                .map(move |&level| forecast + half_width * self.level.half_widths_to(level));
            let numbers =
                [forecast, forecast - half_width, forecast + half_width].into_iter().chain(quantiles);
            numbers.map(|number| Cell::Number(self.bounded(number))).chain(self.last_cells(request, step))
        };
        if (horizon, slots) == (1, 1)
            && let Some((forecast, status)) = &state.first_step
            && let Some(half_width) = half_widths.next()
        {
            rows.push(
                status.clone(),
                step_cells(&scratch.targets, 0).into_iter().chain(cells(0, *forecast, half_width)),
            );
            return;
        }
        let lacking = self.fill_path(state, slots, scratch);
        let Scratch { path, targets, values, .. } = scratch;
        values.clear();
        values.extend(half_widths.take(path.values.len()));
        for step in 0..horizon {
            let (head, slot) = (step_cells(targets, step), slot_of(targets, step));
            match path.values.get(slot) {
                Some(&forecast) => {
                    let status = path.status(slot, state.scoring.novelty.unfamiliar);
                    rows.push(status, head.into_iter().chain(cells(step, forecast, values[slot])));
                }
                None => rows.push(lacking.clone(), head),
            }
        }
    }

    fn write_ensemble(
        &self,
        request: &Request<'_>,
        window: &Window,
        (horizon, slots): (usize, usize),
        scratch: &mut Scratch,
        rows: &mut Rows,
    ) {
        let state = request.state;
        // The regression's first step may have changed with the future.
        if (horizon, slots) == (1, 1)
            && self.known.is_empty()
            && let Some((offers, median, status)) = &state.first_offers
        {
            let cells = self.ensemble_cells(request, offers, *median, (0, 0));
            rows.push(status.clone(), step_cells(&scratch.targets, 0).into_iter().chain(cells));
            return;
        }
        self.fill_path(state, slots, scratch);
        self.gather_offers(state, window, slots, scratch);
        self.look_up_known(state, window, scratch);
        let plausible = self.plausible_known(window);
        for step in 0..horizon {
            let (head, slot) = (step_cells(&scratch.targets, step), slot_of(&scratch.targets, step));
            let Some(offers) = scratch.offers.get(slot) else {
                rows.push(Status::WARMING_UP, head);
                continue;
            };
            let (median, mut status) = self.median(state, offers, slot, &scratch.path);
            let known = scratch.known.get(step * self.known.len()..(step + 1) * self.known.len());
            if !self.known.is_empty() && known.is_none_or(|known| known.iter().any(|value| value.is_nan())) {
                status = Self::NO_FUTURE;
            } else if known.is_some_and(|known| {
                known.iter().zip(&plausible).any(|(value, range)| !range.contains(value))
            }) {
                status = Self::EXTRAPOLATED;
            }
            rows.push(
                status,
                head.into_iter().chain(self.ensemble_cells(request, offers, median, (step, slot))),
            );
        }
    }

    /// The median that the `offers` for a `slot` come to, and its status. `path` is the blend's.
    #[inline]
    pub(super) fn median(&self, state: &State, offers: &Offers, slot: usize, path: &Path) -> (f64, Status) {
        let combined = state.ensemble().combine(offers, slot);
        let stopped = combined.clamp(path.observed.low, path.observed.high);
        let is_unfamiliar = state.scoring.novelty.unfamiliar && !path.values.is_empty();
        let status = if stopped == combined { path.status(slot, is_unfamiliar) } else { Self::EXTRAPOLATED };
        let (floor, ceiling) = self.bounds_of(state);
        (stopped.clamp(floor, ceiling), status)
    }

    /// What is written as the forecast, beside this `median`.
    #[inline]
    pub(super) fn point_forecast(&self, state: &State, offers: &Offers, median: f64, slot: usize) -> f64 {
        match self.point {
            Point::Median => median,
            Point::Mean => state.ensemble().predictive(offers, median, slot).mean(self.bounds_of(state)),
        }
    }

    /// The cells from `forecast` on, for a step and its slot.
    #[inline]
    fn ensemble_cells<'a>(
        &'a self,
        request: &'a Request<'_>,
        offers: &Offers,
        median: f64,
        (step, slot): (usize, usize),
    ) -> impl Iterator<Item = Cell> + use<'a> {
        let (floor, ceiling) = self.bounds_of(request.state);
        let predictive = request.state.ensemble().predictive(offers, median, slot);
        let forecast = if request.point == Point::Mean { predictive.mean((floor, ceiling)) } else { median };
        let tail = (1.0 - self.level.coverage) / 2.0;
        let levels = [tail, 1.0 - tail].into_iter().chain(self.quantiles.iter().copied());
        let numbers = [forecast].into_iter().chain(levels.map(move |level| predictive.quantile(level)));
        numbers
            .map(move |number| Cell::Number(number.clamp(floor, ceiling)))
            .chain(self.last_cells(request, step))
    }

    /// The residual and the explanation, as far as they are asked for.
    #[inline]
    fn last_cells<'a>(&self, request: &'a Request<'_>, step: usize) -> impl Iterator<Item = Cell> + use<'a> {
        let residual = request.state.scoring.residual.filter(|_| step == 0);
        let residual = self.residuals.then(|| residual.map_or(Cell::Empty, Cell::Number));
        residual.into_iter().chain(request.explanation.iter().cloned())
    }

    /// The cells that explain the first step, or none if that step has no answer.
    fn explanation(&self, state: &State, window: &Window, scratch: &mut Scratch) -> Vec<Cell> {
        self.fill_path(state, 1, scratch);
        let has_fit = !scratch.path.values.is_empty();
        let mut explanation = match (&self.single, &state.tuner) {
            _ if !has_fit => Explanation::default(),
            (None, Some(tuner)) => {
                tuner.explain(&state.series, self.kernel, &self.covariates, &mut scratch.tuned)
            }
            _ => scratch.pairs.explain(&state.series, self.single_lags(state), &self.covariates),
        };
        if let Some(tuner) = &state.tuner {
            explanation.periods.extend(tuner.periods());
        }
        if !state.uses_ensemble() {
            return if has_fit { explanation.cells() } else { Vec::new() };
        }
        self.list_targets(state, window, 1, &mut scratch.targets);
        self.gather_offers(state, window, 1, scratch);
        let Some(offers) = scratch.offers.first() else { return Vec::new() };
        let (parts, base) = state.ensemble().parts(offers);
        let with = parts.iter().find(|(member, _)| *member == Member::With).map(|&(_, part)| part);
        for (_, share) in &mut explanation.blend {
            *share *= with.unwrap_or(base);
        }
        if with.is_some() || !has_fit {
            explanation
                .blend
                .push((if has_fit { "without" } else { Member::Smoothing.name() }.to_owned(), base));
        }
        let others = parts.into_iter().filter(|(member, _)| *member != Member::With);
        explanation.blend.extend(others.map(|(member, part)| (member.name().to_owned(), part)));
        explanation.cells()
    }
}

/// The index of a `step`'s slot. A step beyond the clock's range has no target.
#[inline]
fn slot_of(targets: &[Target], step: usize) -> usize {
    targets.get(step).map_or(step, |target| target.slot)
}

/// The cells `step` and `target_time`.
#[inline]
fn step_cells(targets: &[Target], step: usize) -> [Cell; 2] {
    [Cell::Integer(step as i64 + 1), targets.get(step).map_or(Cell::Empty, |target| Cell::Time(target.time))]
}
