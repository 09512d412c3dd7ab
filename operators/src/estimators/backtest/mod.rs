//! A forecast replayed beside three baselines.
//!
//! From every origin, the forecast and the plain autoregression are asked for their whole paths,
//! exactly as `forecast` would be. The paths wait for their outcomes, and each record is answered
//! with all that was forecast for it. It costs two forecasts a record, and O(horizon² / every)
//! memory a key.

mod folds;
mod restart;
mod seasonal;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::forecast::{self, Forecast, ForecastParams};
use crate::{
    Answers, Cell, Change, Column, ColumnKind, Estimator, Inputs, Interval, Mark, Options, Panel, Plan,
    Question, Rows, Schema, SettingError, Status, Tone, Trace, Window, limits,
};
pub use folds::{Folds, FoldsParams};
use seasonal::Seasonal;

/// The most origins that wait for their outcomes, unless `every` says otherwise.
const WAITING: usize = 256;

/// Replay a file through forecast, and compare its errors with those of simple baselines
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct BacktestParams {
    /// The forecast under test.
    #[command(flatten)]
    pub forecast: ForecastParams,
    /// Score no forecast that was made from fewer than N of its key's records
    #[arg(long, value_name = "N", default_value_t)]
    pub skip: u64,
    /// Score the forecasts from every N-th record only [default: 1, or more for a horizon above 256]
    #[arg(long, value_name = "N")]
    pub every: Option<usize>,
    /// The steps in a season, for the seasonal naive forecast and MASE [default: the calendar's, or the period found]
    #[arg(long, value_name = "STEPS")]
    pub season: Option<usize>,
}

/// The `backtest` estimator. A record has a row for each forecast that was made for it, with the
/// columns `step`, `forecast`, `lower`, `upper`, `autoregression`, `seasonal_naive`, `last_value`,
/// `season` and `scale`. A method that had no answer counts as forecasting the last value.
#[derive(Debug)]
pub struct Backtest {
    forecasts: [Forecast; 2],
    /// Of both forecasts' rows: their width, and the index of `forecast`, `lower` and `upper`.
    layout: (usize, usize),
    horizon: usize,
    skip: u64,
    every: u64,
    season: Option<usize>,
    name: String,
}

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    forecasts: [forecast::State; 2],
    seasonal: Seasonal,
    records: u64,
    newest: Option<i64>,
    /// Oldest first.
    origins: VecDeque<Origin>,
    /// The forecast, lower and upper that were made for the newest record from nearest to it.
    nearest: Option<[f64; 3]>,
}

#[derive(Serialize, Deserialize)]
struct Origin {
    time: i64,
    interval: Interval,
    last_value: f64,
    season: usize,
    /// The forecast, lower, upper, autoregression and seasonal naive. NaN is no interval.
    steps: Vec<([f64; 5], Status)>,
}

impl Origin {
    /// The step whose target is nearest to `time`.
    fn step(&self, time: i64) -> usize {
        (time.saturating_sub(self.time) as f64 / self.interval.ticks() as f64).round() as usize
    }
}

impl State {
    /// The steps that a record at `time` is the first to meet, shortest first.
    fn due(&self, time: i64) -> impl Iterator<Item = (usize, &Origin, &([f64; 5], Status))> {
        self.origins.iter().rev().filter_map(move |origin| {
            let step =
                Some(origin.step(time)).filter(|&step| step > origin.step(self.newest.unwrap_or(time)))?;
            Some((step, origin, origin.steps.get(step - 1)?))
        })
    }
}

/// A worker's buffers.
#[derive(Default)]
pub struct Scratch {
    forecast: forecast::Scratch,
    answers: Option<[Rows; 2]>,
}

impl Backtest {
    /// The sampling interval, and the steps in a season.
    fn season(&self, state: &State) -> Option<(Interval, usize)> {
        let (interval, found) = self.forecasts[0].season(&state.forecasts[0])?;
        Some((interval, self.season.unwrap_or(found)))
    }

    /// Makes the newest record an origin, if its turn has come. `steps` is a buffer to reuse.
    fn issue_if_due(
        &self,
        state: &mut State,
        window: &Window,
        time: i64,
        last_value: f64,
        steps: Vec<([f64; 5], Status)>,
        scratch: &mut Scratch,
    ) {
        let is_origin = state.records.checked_sub(self.skip).is_some_and(|since| since % self.every == 0);
        // A burst of records within one step would otherwise pile up origins without limit.
        let has_room = state.origins.len() as u64 * self.every <= 2 * self.horizon as u64;
        if is_origin
            && has_room
            && let Some((interval, season)) = self.season(state)
        {
            self.issue(state, window, Origin { time, interval, last_value, season, steps }, scratch);
        }
    }

    /// Keeps both paths from the newest record, which is the `origin`.
    fn issue(&self, state: &mut State, window: &Window, mut origin: Origin, scratch: &mut Scratch) {
        let (width, first) = self.layout;
        let answers = scratch.answers.get_or_insert_with(|| [(); 2].map(|()| Rows::new(width)));
        for ((forecast, own), rows) in self.forecasts.iter().zip(&state.forecasts).zip(&mut *answers) {
            rows.clear();
            forecast.answer(own, window, Question::Window, &mut scratch.forecast, rows);
        }
        origin.steps.clear();
        for ((tested, plain), step) in answers[0].iter().zip(answers[1].iter()).zip(1..) {
            let [forecast, lower, upper] = [0, 1, 2].map(|offset| tested.cells[first + offset].number());
            let [forecast, plain, seasonal] =
                [forecast, plain.cells[first].number(), state.seasonal.forecast(origin.time, step)]
                    .map(|answer| answer.unwrap_or(origin.last_value));
            let numbers = [forecast, lower.unwrap_or(f64::NAN), upper.unwrap_or(f64::NAN), plain, seasonal];
            origin.steps.push((numbers, tested.status.clone()));
        }
        state.origins.push_back(origin);
    }
}

impl Estimator for Backtest {
    const NAME: &'static str = "backtest";
    const VERSION: u32 = 1;
    type Params = BacktestParams;
    type State = State;
    type Scratch = Scratch;

    fn inputs(params: &BacktestParams) -> Inputs {
        Forecast::inputs(&params.forecast)
    }

    fn new(params: &BacktestParams, schema: &Schema) -> Result<Self, SettingError> {
        if params.forecast.residuals {
            return Err(SettingError::new(
                "residuals",
                true,
                "--rows gives each forecast beside its outcome",
            ));
        }
        if params.forecast.explain {
            return Err(SettingError::new("explain", true, "a backtest has no explanations; use forecast"));
        }
        let tested = Forecast::new(&params.forecast, schema)?;
        let (bandwidth, neighbors, span, shrink) = Default::default();
        let plain =
            ForecastParams { global: true, bandwidth, neighbors, span, shrink, ..params.forecast.clone() };
        let (columns, horizon) = (tested.plan().columns, params.forecast.horizon);
        let first = columns.iter().position(|column| column.name == "forecast");
        let least = (horizon * horizon).div_ceil(limits::WAITING_STEPS);
        let every = params.every.unwrap_or(horizon.div_ceil(WAITING));
        let season =
            params.season.map(|steps| SettingError::within("season", steps, 1..=limits::LONGEST_LAG));
        Ok(Self {
            forecasts: [tested, Forecast::new(&plain, schema)?],
            layout: (columns.len(), first.expect("a forecast has this column")),
            horizon,
            skip: params.skip,
            every: SettingError::within("every", every, least..=limits::WINDOW)? as u64,
            season: season.transpose()?,
            name: schema.values[0].clone(),
        })
    }

    fn plan(&self) -> Plan {
        let names = "step forecast lower upper autoregression seasonal_naive last_value season scale";
        let column = |name| match name {
            "step" | "season" => Column::new(name, ColumnKind::Integer),
            _ => Column::new(name, ColumnKind::Number),
        };
        Plan {
            answers: Answers::Scores,
            columns: names.split(' ').map(column).collect(),
            ..self.forecasts[0].plan()
        }
    }

    fn start(&self) -> State {
        let (seasonal, records, newest, origins, nearest) = Default::default();
        State {
            forecasts: self.forecasts.each_ref().map(Forecast::start),
            seasonal,
            records,
            newest,
            origins,
            nearest,
        }
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, scratch: &mut Scratch) {
        for (forecast, own) in self.forecasts.iter().zip(&mut state.forecasts) {
            forecast.learn(own, window, change, &mut scratch.forecast);
        }
        let Change::Inserted(_, sample) = change else { return };
        let (time, last_value) = (sample.time, sample.values[0]);
        if state.newest.is_some_and(|newest| time <= newest) {
            return;
        }
        let nearest =
            state.due(time).next().map(|(.., &([forecast, lower, upper, ..], _))| [forecast, lower, upper]);
        (state.nearest, state.newest, state.records) = (nearest, Some(time), state.records + 1);
        let mut steps = Vec::new();
        while let Some(spent) = state.origins.pop_front_if(|origin| origin.step(time) >= self.horizon) {
            steps = spent.steps;
        }
        let season = self.season(state);
        state.seasonal.learn(time, last_value, season, window.len());
        self.issue_if_due(state, window, time, last_value, steps, scratch);
    }

    fn answer(&self, state: &State, _: &Window, question: Question<'_>, _: &mut Scratch, rows: &mut Rows) {
        let Question::Record(sample) = question else { return };
        let number = |number: f64| if number.is_nan() { Cell::Empty } else { Cell::Number(number) };
        let scale = state.seasonal.scale().map_or(Cell::Empty, Cell::Number);
        for (step, origin, (numbers, status)) in state.due(sample.time) {
            let rest = [Cell::Number(origin.last_value), Cell::Integer(origin.season as i64), scale.clone()];
            rows.push(
                status.clone(),
                [Cell::Integer(step as i64)].into_iter().chain(numbers.map(number)).chain(rest),
            );
        }
    }

    fn options(&self, params: &BacktestParams) -> Option<Options> {
        self.list_options(params)
    }

    fn rebuild(&self, saved: State, window: &Window, changed: &[&str], scratch: &mut Scratch) -> State {
        self.carry_over(saved, window, changed, scratch)
    }

    fn suits(&self, state: &State, window: &Window) -> bool {
        self.forecasts.iter().zip(&state.forecasts).all(|(forecast, own)| forecast.suits(own, window))
    }

    fn trace(&self, state: &State, numbers: &mut Vec<f64>) {
        numbers.extend(state.nearest.unwrap_or([f64::NAN; 3]));
    }

    fn draw(&self, _: &State, _: &Window, trace: &Trace, _: &mut Scratch) -> Vec<Panel> {
        let recent = || {
            trace.recent().filter_map(|(time, numbers)| Some((time, numbers[0], *numbers.last_chunk::<3>()?)))
        };
        let band = recent().map(|(time, _, [_, lower, upper])| [time, lower, upper]).collect();
        let forecasts = recent().map(|(time, _, [forecast, ..])| [time, forecast]).collect();
        let actual = recent().map(|(time, actual, _)| [time, actual]).collect();
        vec![
            Panel::over_time(&self.name)
                .with("interval", Tone::Series(0), Mark::Band(band))
                .with("latest forecast for each record", Tone::Series(0), Mark::Line(forecasts))
                .with("records", Tone::Data, Mark::Line(actual)),
        ]
    }
}
