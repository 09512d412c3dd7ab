//! Local autoregression.
//!
//! With `xₜ` the lag vector that precedes `yₜ`, and `x` the present one, the forecast is `a + b·x`
//! for the `a`, `b` that minimise `Σ wₜ (k(|xₜ - x| / h) + shrink / n) (yₜ - a - b·xₜ)²` over the
//! window's `n` pairs. Each further step appends the forecast to the series and fits again.
//! A step costs O(window · lags²).

mod cadence;
mod local;
mod params;
mod series;

use serde::{Deserialize, Serialize};

use crate::bandwidth::Moments;
use crate::numerics::lanes::extent;
use crate::{
    Answers, Bandwidth, Cell, Change, Clock, Column, ColumnKind, Estimator, Interval, Kernel, Plan, Question,
    Rows, Schema, SettingError, Status, Window, WindowSize,
};
use cadence::Cadence;
use local::{Pairs, Width};
pub use params::ForecastParams;
use series::{Series, Spacing};

/// The `forecast` estimator. Its columns are `step`, `target_time` and `forecast`.
#[derive(Debug)]
pub struct Forecast {
    /// Ascending, and never empty.
    lags: Vec<usize>,
    horizon: usize,
    kernel: Kernel,
    reach: Reach,
    shrink: f64,
    clock: Clock,
    interval: Option<Interval>,
    max_gap: usize,
}

#[derive(Debug)]
enum Reach {
    Bandwidth(Bandwidth),
    Neighbors(usize),
    Share(f64),
}

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    cadence: Cadence,
    series: Series,
    moments: Moments,
}

/// A worker's buffers.
#[derive(Default)]
pub struct Scratch(Pairs);

impl Forecast {
    /// The present lag vector holds a value that was filled in.
    pub const FILLED: Status = Status::new("filled");
    /// The present or the forecast lies far outside the values that the window has seen.
    pub const EXTRAPOLATED: Status = Status::new("extrapolated");

    fn longest_lag(&self) -> usize {
        self.lags[self.lags.len() - 1]
    }

    /// The textbook fit answers as soon as it is overdetermined; a shrunk one waits to be steadier.
    fn fewest_pairs(&self) -> usize {
        if self.shrink == 0.0 { self.lags.len() + 2 } else { 2 * self.lags.len() + 2 }
    }

    fn spacing(&self, state: &State) -> Spacing {
        Spacing {
            ticks: self.interval.or(state.cadence.interval).map_or(1, Interval::ticks),
            max_gap: self.max_gap,
        }
    }

    fn width(&self, moments: &Moments, pairs: usize) -> Width {
        match &self.reach {
            Reach::Bandwidth(Bandwidth::Fixed(widths)) => Width::Metric(widths[0]),
            Reach::Bandwidth(rule) => {
                let order = self.lags.len();
                Width::Metric(
                    moments.deviation(0) * rule.factor(pairs as f64, order) / self.kernel.deviation(order),
                )
            }
            Reach::Neighbors(count) => Width::Neighbors(*count),
            Reach::Share(share) => Width::Neighbors((share * pairs as f64).ceil() as usize),
        }
    }

    /// The status of the first step, and the bounds that keep an explosive fit finite: the
    /// window's range, widened by its own length on either side.
    fn ground(&self, series: &Series) -> (Status, (f64, f64)) {
        let widened = |(low, high): (f64, f64)| (low - (high - low), high + (high - low));
        let values = series.values();
        let (mut seen, mut from, mut status) = ((f64::INFINITY, f64::NEG_INFINITY), 0, Status::OK);
        for slot in self.lags.iter().rev().map(|lag| values.len() - lag).chain([values.len()]) {
            // Everything before a slot is what its lag has been in the earlier lag vectors.
            let (low, high) = extent(&values[from..slot]);
            (seen, from) = ((seen.0.min(low), seen.1.max(high)), slot);
            let (low, high) = widened(seen);
            match values.get(slot) {
                Some(value) if !(low..=high).contains(value) => status = Self::EXTRAPOLATED,
                Some(_) if status == Status::OK && series.is_filled(slot) => status = Self::FILLED,
                _ => {}
            }
        }
        (status, widened(seen))
    }
}

impl Estimator for Forecast {
    const NAME: &'static str = "forecast";
    const VERSION: u32 = 1;
    type Params = ForecastParams;
    type State = State;
    type Scratch = Scratch;

    fn new(params: &ForecastParams, schema: &Schema) -> Result<Self, SettingError> {
        params.checked(schema)
    }

    fn plan(&self) -> Plan {
        let columns = [
            ("step", ColumnKind::Integer),
            ("target_time", ColumnKind::Time),
            ("forecast", ColumnKind::Number),
        ];
        Plan {
            window: WindowSize::Count(1024.max(4 * self.longest_lag())),
            rows_per_answer: self.horizon,
            ..Plan::new(Answers::Updates, columns.map(|(name, kind)| Column::new(name, kind)).into())
        }
    }

    fn start(&self) -> State {
        State { cadence: Cadence::default(), series: Series::new(), moments: Moments::new(1) }
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, _: &mut Scratch) {
        state.moments.learn(window, change);
        match change {
            Change::Inserted(index, sample) if index + 1 == window.len() => {
                let gap = index
                    .checked_sub(1)
                    .map_or(0, |previous| sample.time.saturating_sub(window.times()[previous]));
                if gap > 0 && self.interval.is_none() && state.cadence.observe(gap, self.clock) {
                    state.series.rebuild(self.spacing(state), window);
                } else {
                    state.series.push(self.spacing(state), sample.time, sample.values[0], sample.weight);
                }
            }
            Change::Removed(0, _) => state.series.trim(window),
            _ => state.series.rebuild(self.spacing(state), window),
        }
    }

    fn answer(
        &self,
        state: &State,
        window: &Window,
        _: Question<'_>,
        Scratch(pairs): &mut Scratch,
        rows: &mut Rows,
    ) {
        let origin = self.interval.or(state.cadence.interval).zip(window.times().last());
        let mut write = |step: usize, status: &Status, forecast: Cell| {
            let target = origin.and_then(|(interval, &now)| interval.after(now, step as i64));
            rows.push(
                status.clone(),
                [Cell::Integer(step as i64), target.map_or(Cell::Empty, Cell::Time), forecast],
            );
        };
        let usable = if state.series.ends_with(self.longest_lag()) {
            pairs.load(&state.series, &self.lags)
        } else {
            0
        };
        if usable < self.fewest_pairs() {
            return (1..=self.horizon).for_each(|step| write(step, &Status::WARMING_UP, Cell::Empty));
        }
        let width = self.width(&state.moments, usable);
        let (mut status, (low, high)) = self.ground(&state.series);
        for step in 1..=self.horizon {
            let Some(forecast) = pairs.predict(&self.lags, self.kernel, width, self.shrink) else {
                return (step..=self.horizon).for_each(|step| write(step, &Status::NO_SUPPORT, Cell::Empty));
            };
            let bounded = forecast.clamp(low, high);
            if bounded != forecast {
                status = Self::EXTRAPOLATED;
            }
            pairs.advance(bounded);
            write(step, &status, Cell::Number(bounded));
        }
    }
}
