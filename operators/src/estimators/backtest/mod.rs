//! A forecast replayed beside three baselines.
//!
//! From every origin, the forecast and the plain autoregression are asked for their whole paths,
//! exactly as `forecast` would be. The paths wait for their outcomes, and each record is answered
//! with all that was forecast for it. This costs two forecasts a record, and O(horizon² / every)
//! memory a key.

mod folds;
mod origin;
mod restart;
mod seasonal;

use std::collections::VecDeque;

use serde::{Deserialize, Deserializer, Serialize};

use super::forecast::{self, Forecast, ForecastParams};
use crate::{
    Answers, Cell, Change, Column, ColumnKind, Estimator, Inputs, Interval, Mark, Options, Panel, Plan,
    Question, Rows, Schema, SettingError, Tone, Trace, Window, limits,
};
pub use folds::{Folds, FoldsParams};
use origin::{ForecastOrigin, OriginV1, StepForecasts};
use seasonal::Seasonal;

/// The most origins that wait for their outcomes, unless `every` says otherwise.
const MAX_WAITING_ORIGINS: usize = 256;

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
/// `season` and `scale`, and then any quantiles. A method that had no answer counts as forecasting the last value.
#[derive(Debug)]
pub struct Backtest {
    /// The forecast under test, and the plain autoregression.
    forecasts: [Forecast; 2],
    /// The number of columns in either forecast's rows.
    row_width: usize,
    /// The index of the column `forecast` in those rows. `lower` and `upper` follow it.
    forecast_column: usize,
    /// The number of quantiles, which follow those.
    quantiles: usize,
    /// Whether the forecast has columns that are known in advance.
    looks_ahead: bool,
    horizon: usize,
    skip: u64,
    every: u64,
    /// Whether `--emit-every` chooses the origins, so that `every` only limits how many wait.
    is_issued: bool,
    season: Option<usize>,
    /// The name of the column to forecast.
    name: String,
}

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    forecasts: [forecast::State; 2],
    seasonal: Seasonal,
    /// The records so far, not counting late or repeated times.
    records: u64,
    /// The newest record's time.
    newest: Option<i64>,
    /// The paths that wait for their outcomes, oldest first.
    origins: VecDeque<ForecastOrigin>,
    /// The forecast, lower and upper that were made for the newest record at the shortest step.
    nearest: Option<[f64; 3]>,
}

/// Version 1 differs only in its forecasts and its origins.
#[derive(Deserialize)]
struct StateV1 {
    forecasts: [forecast::StateV1; 2],
    seasonal: Seasonal,
    records: u64,
    newest: Option<i64>,
    origins: VecDeque<OriginV1>,
    nearest: Option<[f64; 3]>,
}

impl State {
    /// The steps that a record at `time` is the first to meet, shortest first.
    fn due(&self, time: i64) -> impl Iterator<Item = (usize, &ForecastOrigin, &StepForecasts)> {
        let previous = self.newest.unwrap_or(time);
        self.origins.iter().rev().filter_map(move |origin| {
            let step = origin.step(time);
            if step <= origin.step(previous) || !origin.is_met(step, time) {
                return None;
            }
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

    /// Makes the newest record an origin, if its turn has come.
    fn issue_if_due(
        &self,
        state: &mut State,
        window: &Window,
        time: i64,
        last_value: f64,
        scratch: &mut Scratch,
    ) {
        let is_origin = state
            .records
            .checked_sub(self.skip)
            .is_some_and(|since| self.is_issued || since % self.every == 0)
            && self.forecasts[0].is_due(window);
        // A burst of records within one step would otherwise pile up origins without limit.
        let has_room = state.origins.len() as u64 * self.every <= 2 * self.horizon as u64;
        if is_origin
            && has_room
            && let Some((interval, season)) = self.season(state)
        {
            let (steps, targets, quantiles) = (Vec::new(), Vec::new(), Vec::new());
            let origin = ForecastOrigin { time, interval, last_value, season, steps, targets, quantiles };
            self.issue(state, window, origin, scratch);
        }
    }

    /// Keeps both paths from the newest record, which is the `origin`.
    fn issue(&self, state: &mut State, window: &Window, mut origin: ForecastOrigin, scratch: &mut Scratch) {
        let answers =
            scratch.answers.get_or_insert_with(|| [Rows::new(self.row_width), Rows::new(self.row_width)]);
        for ((forecast, own), rows) in self.forecasts.iter().zip(&state.forecasts).zip(&mut *answers) {
            rows.clear();
            forecast.answer(own, window, Question::Window, &mut scratch.forecast, rows);
        }
        let column = self.forecast_column;
        for (tested, plain) in answers[0].iter().zip(answers[1].iter()) {
            let Cell::Time(target) = tested.cells[column - 1] else { break };
            let step = origin.elapsed_steps(target);
            origin.targets.push(target);
            let quantiles = tested.cells[column + 3..][..self.quantiles].iter();
            origin.quantiles.extend(quantiles.map(|cell| cell.number().unwrap_or(origin.last_value)));
            origin.steps.push(StepForecasts {
                forecast: tested.cells[column].number().unwrap_or(origin.last_value),
                lower: tested.cells[column + 1].number().unwrap_or(f64::NAN),
                upper: tested.cells[column + 2].number().unwrap_or(f64::NAN),
                autoregression: plain.cells[column].number().unwrap_or(origin.last_value),
                seasonal_naive: state.seasonal.forecast(origin.time, step).unwrap_or(origin.last_value),
                status: tested.status.clone(),
            });
        }
        state.origins.push_back(origin);
    }
}

impl Estimator for Backtest {
    const NAME: &'static str = "backtest";
    const VERSION: u32 = 2;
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
        let plain = ForecastParams {
            global: true,
            bandwidth: None,
            neighbors: None,
            span: None,
            shrink: None,
            known: Vec::new(),
            ..params.forecast.clone()
        };
        let mut plain_schema = schema.clone();
        plain_schema.values.truncate(schema.values.len() - params.forecast.known.len());
        let columns = tested.plan().columns;
        let forecast_column = columns.iter().position(|column| column.name == "forecast");
        let horizon = params.forecast.horizon;
        let least = (horizon * horizon).div_ceil(limits::WAITING_STEPS);
        let every = params.every.unwrap_or(horizon.div_ceil(MAX_WAITING_ORIGINS));
        let season =
            params.season.map(|steps| SettingError::within("season", steps, 1..=limits::LONGEST_LAG));
        Ok(Self {
            quantiles: tested.quantile_columns().count(),
            looks_ahead: !params.forecast.known.is_empty(),
            forecasts: [tested, Forecast::new(&plain, &plain_schema)?],
            row_width: columns.len(),
            forecast_column: forecast_column.expect("a forecast has this column"),
            horizon,
            skip: params.skip,
            every: SettingError::within("every", every, least..=limits::WINDOW)? as u64,
            is_issued: params.forecast.emit_every.is_some(),
            season: season.transpose()?,
            name: schema.values[0].clone(),
        })
    }

    fn plan(&self) -> Plan {
        let columns = [
            ("step", ColumnKind::Integer),
            ("forecast", ColumnKind::Number),
            ("lower", ColumnKind::Number),
            ("upper", ColumnKind::Number),
            ("autoregression", ColumnKind::Number),
            ("seasonal_naive", ColumnKind::Number),
            ("last_value", ColumnKind::Number),
            ("season", ColumnKind::Integer),
            ("scale", ColumnKind::Number),
        ];
        Plan {
            answers: Answers::Scores,
            columns: columns
                .into_iter()
                .map(|(name, kind)| Column::new(name, kind))
                .chain(self.forecasts[0].quantile_columns())
                .collect(),
            lookahead: if self.looks_ahead { self.horizon } else { 0 },
            ..self.forecasts[0].plan()
        }
    }

    fn start(&self) -> State {
        State {
            forecasts: self.forecasts.each_ref().map(Forecast::start),
            seasonal: Seasonal::default(),
            records: 0,
            newest: None,
            origins: VecDeque::new(),
            nearest: None,
        }
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, scratch: &mut Scratch) {
        for (forecast, own) in self.forecasts.iter().zip(&mut state.forecasts) {
            forecast.learn(own, window, change, &mut scratch.forecast);
        }
        let Change::Inserted(_, sample) = change else { return };
        let time = sample.time;
        let last_value = sample.values[0];
        if state.newest.is_some_and(|newest| time <= newest) {
            return;
        }
        let nearest = state.due(time).next().map(|(.., step)| [step.forecast, step.lower, step.upper]);
        state.nearest = nearest;
        state.newest = Some(time);
        state.records += 1;
        while state.origins.pop_front_if(|origin| origin.step(time) >= origin.steps.len()).is_some() {}
        let season = self.season(state);
        state.seasonal.learn(time, last_value, season, window.len());
        self.issue_if_due(state, window, time, last_value, scratch);
    }

    fn answer(&self, state: &State, _: &Window, question: Question<'_>, _: &mut Scratch, rows: &mut Rows) {
        let Question::Record(sample) = question else { return };
        let number = |number: f64| if number.is_nan() { Cell::Empty } else { Cell::Number(number) };
        let scale = state.seasonal.scale().map_or(Cell::Empty, Cell::Number);
        for (step, origin, forecasts) in state.due(sample.time) {
            let cells = [
                Cell::Integer(step as i64),
                number(forecasts.forecast),
                number(forecasts.lower),
                number(forecasts.upper),
                number(forecasts.autoregression),
                number(forecasts.seasonal_naive),
                Cell::Number(origin.last_value),
                Cell::Integer(origin.season as i64),
                scale.clone(),
            ];
            let quantiles = origin.quantiles.iter().skip((step - 1) * self.quantiles).take(self.quantiles);
            rows.push(forecasts.status.clone(), cells.into_iter().chain(quantiles.copied().map(number)));
        }
    }

    fn options(&self, params: &BacktestParams) -> Option<Options> {
        self.list_options(params)
    }

    fn rebuild(&self, saved: State, window: &Window, changed: &[&str], scratch: &mut Scratch) -> State {
        self.carry_over(saved, window, changed, scratch)
    }

    fn migrate<'de, D: Deserializer<'de>>(
        &self,
        version: u32,
        saved: D,
        window: &Window,
    ) -> Result<State, D::Error> {
        let StateV1 { forecasts, seasonal, records, newest, origins, nearest } =
            forecast::read_version_1(version, saved)?;
        let [tested, plain] = forecasts;
        Ok(State {
            forecasts: [
                self.forecasts[0].upgraded(tested, window),
                self.forecasts[1].upgraded(plain, window),
            ],
            seasonal,
            records,
            newest,
            origins: origins.into_iter().map(ForecastOrigin::from).collect(),
            nearest,
        })
    }

    fn suits(&self, state: &State, window: &Window) -> bool {
        self.forecasts.iter().zip(&state.forecasts).all(|(forecast, own)| forecast.suits(own, window))
    }

    fn trace(&self, state: &State, numbers: &mut Vec<f64>) {
        numbers.extend(state.nearest.unwrap_or([f64::NAN; 3]));
    }

    fn draw(&self, _: &State, _: &Window, trace: &Trace, _: &mut Scratch) -> Vec<Panel> {
        let mut band = Vec::new();
        let mut forecasts = Vec::new();
        let mut actual = Vec::new();
        for (time, numbers) in trace.recent() {
            let Some(&[forecast, lower, upper]) = numbers.last_chunk() else { continue };
            band.push([time, lower, upper]);
            forecasts.push([time, forecast]);
            actual.push([time, numbers[0]]);
        }
        vec![
            Panel::over_time(&self.name)
                .with("interval", Tone::Series(0), Mark::Band(band))
                .with("latest forecast for each record", Tone::Series(0), Mark::Line(forecasts))
                .with("records", Tone::Data, Mark::Line(actual)),
        ]
    }
}
