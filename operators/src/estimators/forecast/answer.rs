//! A forecast as rows, one for each step.

use super::{Forecast, Scratch, State};
use crate::{Cell, Estimator, Rows, Status, Window};

/// The rows that the operator would write for a key if its horizon were this one. The intervals
/// of steps beyond its own widen as a random walk's would.
pub fn ahead(
    forecast: &Forecast,
    state: &State,
    window: &Window,
    horizon: usize,
    scratch: &mut Scratch,
) -> Rows {
    let mut rows = Rows::new(forecast.plan().columns.len());
    forecast.write(state, window, horizon, scratch, &mut rows);
    rows
}

impl Forecast {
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
        let origin = self.interval(state).zip(window.times().last());
        let mut half_widths = state.review.calibration.half_widths(self.level, state.series.values());
        let mut write = |step: i64, forecast: Option<f64>, status: Status| {
            let target = origin.and_then(|(interval, &now)| interval.after(now, step));
            let head = [Cell::Integer(step), target.map_or(Cell::Empty, Cell::Time)];
            let Some((forecast, half_width)) =
                forecast.map(|value| self.bounded(value)).zip(half_widths.next())
            else {
                return rows.push(status, head);
            };
            let numbers = [forecast, forecast - half_width, forecast + half_width];
            let numbers = numbers.map(|number| Cell::Number(self.bounded(number)));
            let residual = || state.review.residual.filter(|_| step == 1).map_or(Cell::Empty, Cell::Number);
            let rest = self.residuals.then(residual).into_iter().chain(explanation.iter().cloned());
            rows.push(status, head.into_iter().chain(numbers).chain(rest));
        };
        if let Some((forecast, status)) = state.first_step.as_ref().filter(|_| horizon == 1) {
            return write(1, Some(*forecast), status.clone());
        }
        let lacking = self.forecast(state, horizon, scratch);
        for index in 0..horizon {
            let forecast = scratch.path.values.get(index).copied();
            let status = forecast.map(|_| scratch.path.status(index, state.review.novelty.unfamiliar));
            write(index as i64 + 1, forecast, status.unwrap_or_else(|| lacking.clone()));
        }
    }

    /// The cells that explain the first step, if it has an answer.
    fn explanation(&self, state: &State, scratch: &mut Scratch) -> Vec<Cell> {
        self.forecast(state, 1, scratch);
        let mut explanation = match (&self.single, &state.tuner) {
            _ if scratch.path.values.is_empty() => return Vec::new(),
            (None, Some(tuner)) => {
                tuner.explain(&state.series, self.kernel, &self.covariates, &mut scratch.tuned)
            }
            _ => scratch.pairs.explain(&state.series, self.single_lags(state), &self.covariates),
        };
        explanation.periods.extend(state.tuner.iter().flat_map(|tuner| tuner.periods()));
        explanation.cells()
    }
}
