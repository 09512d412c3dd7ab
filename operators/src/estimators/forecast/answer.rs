//! A forecast as rows, one for each step.

use super::{Forecast, Scratch, State};
use crate::{Cell, Rows, Window};

impl Forecast {
    /// Adds a row for each of `horizon` steps after the newest record of `window`.
    #[inline]
    pub(super) fn write(
        &self,
        state: &State,
        window: &Window,
        horizon: usize,
        scratch: &mut Scratch,
        rows: &mut Rows,
    ) {
        let explanation = if self.explain { self.explanation(state, scratch) } else { Vec::new() };
        let mut half_widths = state.scoring.calibration.half_widths(self.level, state.series.values());
        if horizon == 1
            && let Some((forecast, status)) = &state.first_step
            && let Some(half_width) = half_widths.next()
        {
            let head = self.step_cells(state, window, 1);
            let cells = self.forecast_cells(*forecast, half_width, state.scoring.residual, &explanation);
            rows.push(status.clone(), head.into_iter().chain(cells));
            return;
        }

        let lacking = self.fill_path(state, horizon, scratch);
        let path = &scratch.path;
        for (index, (&forecast, half_width)) in path.values.iter().zip(half_widths).enumerate() {
            let head = self.step_cells(state, window, index + 1);
            let residual = if index == 0 { state.scoring.residual } else { None };
            let cells = self.forecast_cells(forecast, half_width, residual, &explanation);
            rows.push(path.status(index, state.scoring.novelty.unfamiliar), head.into_iter().chain(cells));
        }
        for index in path.values.len()..horizon {
            rows.push(lacking.clone(), self.step_cells(state, window, index + 1));
        }
    }

    /// The cells `step` and `target_time`.
    #[inline]
    fn step_cells(&self, state: &State, window: &Window, step: usize) -> [Cell; 2] {
        let step = step as i64;
        let target = match (self.interval(state), window.times().last()) {
            (Some(interval), Some(&newest)) => interval.after(newest, step),
            _ => None,
        };
        [Cell::Integer(step), target.map_or(Cell::Empty, Cell::Time)]
    }

    /// The cells from `forecast` on.
    #[inline]
    fn forecast_cells(
        &self,
        forecast: f64,
        half_width: f64,
        residual: Option<f64>,
        explanation: &[Cell],
    ) -> impl Iterator<Item = Cell> {
        let forecast = self.bounded(forecast);
        let numbers = [forecast, forecast - half_width, forecast + half_width];
        let numbers = numbers.map(|number| Cell::Number(self.bounded(number)));
        let residual = self.residuals.then(|| residual.map_or(Cell::Empty, Cell::Number));
        numbers.into_iter().chain(residual).chain(explanation.iter().cloned())
    }

    /// The cells that explain the first step, or none if that step has no answer.
    fn explanation(&self, state: &State, scratch: &mut Scratch) -> Vec<Cell> {
        self.fill_path(state, 1, scratch);
        if scratch.path.values.is_empty() {
            return Vec::new();
        }
        let mut explanation = match (&self.single, &state.tuner) {
            (None, Some(tuner)) => {
                tuner.explain(&state.series, self.kernel, &self.covariates, &mut scratch.tuned)
            }
            _ => scratch.pairs.explain(&state.series, self.single_lags(state), &self.covariates),
        };
        if let Some(tuner) = &state.tuner {
            explanation.periods.extend(tuner.periods());
        }
        explanation.cells()
    }
}
