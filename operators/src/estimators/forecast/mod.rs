//! Forecasts by local autoregression, with intervals.
//!
//! Two things may each be given or left to [`tuned`]: the lags, and the fit. A given fit is a
//! [`single`] one; otherwise several are blended. Every forecast's first step, and a sample of
//! whole paths, are kept and scored in a [`review`], which calibrates the intervals.

pub(crate) mod answer;
mod cadence;
mod conformal;
mod explanation;
mod learning;
mod origins;
mod pairs;
mod params;
mod path;
mod picture;
mod restart;
mod review;
mod series;
mod single;
mod tuned;

use serde::{Deserialize, Serialize};

use crate::{
    Answers, Capability, Change, Clock, Column, ColumnKind, Estimator, Inputs, Interval, Kernel, Options,
    Panel, Plan, Question, Rows, Schema, SettingError, Status, Trace, Window, WindowSize,
};
use cadence::Cadence;
use conformal::Level;
use explanation::Explanation;
use pairs::Pairs;
pub use params::ForecastParams;
use path::Path;
use review::Review;
use series::Series;
use single::{Single, Sizing};
use tuned::Tuner;

/// The `forecast` estimator. Its columns are `step`, `target_time`, `forecast`, `lower` and
/// `upper`, and then `residual` and those of an explanation if they are asked for.
#[derive(Debug)]
pub struct Forecast {
    /// If given: ascending, and never empty.
    lags: Option<Vec<usize>>,
    single: Option<Single>,
    /// The fewest records that give an answer.
    warm_up: usize,
    horizon: usize,
    /// About how many whole paths of a key wait for their outcomes at a time.
    paths: f64,
    level: Level,
    bounds: (f64, f64),
    /// The names of the column to forecast, and of the others.
    name: String,
    covariates: Vec<String>,
    residuals: bool,
    explain: bool,
    kernel: Kernel,
    clock: Clock,
    interval: Option<Interval>,
    max_gap: usize,
}

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    cadence: Cadence,
    series: Series,
    sizing: Option<Box<Sizing>>,
    /// There is none if both the lags and the fit are given.
    tuner: Option<Box<Tuner>>,
    review: Review,
    /// The first step from the window as it stands, if learning has worked it out.
    first_step: Option<(f64, Status)>,
}

/// A worker's buffers.
#[derive(Default)]
pub struct Scratch {
    pairs: Pairs,
    tuned: tuned::Scratch,
    path: Path,
    values: Vec<f64>,
}

impl Forecast {
    /// The present lag vector holds a value that was filled in.
    pub const FILLED: Status = Status::new("filled");
    /// The present or the forecast lies far outside the values that the window has seen.
    pub const EXTRAPOLATED: Status = Status::new("extrapolated");
    /// The present's values are not new, but no moment in the window had a pattern like theirs.
    pub const UNFAMILIAR: Status = Status::new("unfamiliar");

    /// The sampling interval and the steps in a season: the calendar's, or the period found, or 1.
    pub(super) fn season(&self, state: &State) -> Option<(Interval, usize)> {
        let interval = self.interval(state)?;
        let calendar = cadence::calendar_period(interval).filter(|_| self.clock == Clock::Dates);
        Some((interval, calendar.or_else(|| state.tuner.as_ref()?.periods().next()).unwrap_or(1)))
    }

    /// Whether the lags or the fit are left to a tuner.
    fn needs_tuner(&self) -> bool {
        self.lags.is_none() || self.single.is_none()
    }

    fn interval(&self, state: &State) -> Option<Interval> {
        self.interval.or(state.cadence.interval)
    }

    /// The lags of a single fit. Chosen ones that would span a long gap are left out.
    fn single_lags<'a>(&'a self, state: &'a State) -> &'a [usize] {
        self.lags.as_deref().unwrap_or_else(|| {
            let chosen = state.tuner.as_ref().map_or(&[][..], |tuner| tuner.lags());
            &chosen[..chosen.partition_point(|&lag| lag <= state.series.unbroken())]
        })
    }

    /// Fills the scratch's path with up to `steps` steps, and returns the status of the rest.
    fn forecast(
        &self,
        state: &State,
        steps: usize,
        Scratch { pairs, tuned, path, .. }: &mut Scratch,
    ) -> Status {
        if let Some(single) = &self.single {
            return single.forecast(
                &state.series,
                state.sizing.as_deref(),
                self.single_lags(state),
                steps,
                pairs,
                path,
            );
        }
        let tuner = state.tuner.as_ref().expect("a blend has a tuner");
        tuner.forecast(&state.series, self.kernel, steps, tuned, path);
        Status::WARMING_UP
    }

    fn bounded(&self, value: f64) -> f64 {
        value.clamp(self.bounds.0, self.bounds.1)
    }
}

impl Estimator for Forecast {
    const NAME: &'static str = "forecast";
    const VERSION: u32 = 1;
    const CAPABILITIES: &'static [Capability] = &[Capability::Forecast];
    type Params = ForecastParams;
    type State = State;
    type Scratch = Scratch;

    fn inputs(params: &ForecastParams) -> Inputs {
        Inputs {
            extra: params.with.iter().map(|name| ("with", name.clone())).collect(),
            partial: !params.with.is_empty(),
            ..Inputs::default()
        }
    }

    fn new(params: &ForecastParams, schema: &Schema) -> Result<Self, SettingError> {
        params.checked(schema)
    }

    fn plan(&self) -> Plan {
        let own = [
            ("step", ColumnKind::Integer),
            ("target_time", ColumnKind::Time),
            ("forecast", ColumnKind::Number),
            ("lower", ColumnKind::Number),
            ("upper", ColumnKind::Number),
        ];
        let mut columns = Vec::from(own.map(|(name, kind)| Column::new(name, kind)));
        columns.extend(self.residuals.then(|| Column::new("residual", ColumnKind::Number)));
        columns.extend(Explanation::columns().filter(|_| self.explain));
        // Chosen lags need room for two weeks of five-minute readings, or twelve of half-hourly ones.
        let window =
            self.lags.as_ref().map_or(4096, |lags| 1024.max(4 * lags[lags.len() - 1]).max(self.warm_up));
        Plan {
            window: WindowSize::Count(window),
            rows_per_answer: self.horizon,
            ..Plan::new(Answers::Updates, columns)
        }
    }

    fn start(&self) -> State {
        State {
            cadence: Cadence::default(),
            series: Series::new(self.covariates.len()),
            sizing: self.single.as_ref().and_then(Single::sizing),
            tuner: self.needs_tuner().then(|| Box::new(Tuner::new(self.covariates.len(), 0))),
            review: Review::default(),
            first_step: None,
        }
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, scratch: &mut Scratch) {
        state.sizing.iter_mut().for_each(|sizing| sizing.learn(window, change));
        state.first_step = None;
        match change {
            Change::Inserted(index, sample) if index + 1 == window.len() => {
                state.review.residual = None;
                self.append(state, window, sample, scratch);
                self.resize(state, window, scratch);
                self.issue(state, sample.time, scratch);
            }
            Change::Removed(0, _) => {
                state.series.trim(window);
                state.tuner.iter_mut().for_each(|tuner| tuner.trim(&state.series));
            }
            _ => self.reload_series(state, window, scratch),
        }
    }

    fn answer(
        &self,
        state: &State,
        window: &Window,
        _: Question<'_>,
        scratch: &mut Scratch,
        rows: &mut Rows,
    ) {
        self.write(state, window, self.horizon, scratch, rows);
    }

    fn forecast(
        &self,
        state: &State,
        window: &Window,
        horizon: usize,
        scratch: &mut Scratch,
        rows: &mut Rows,
    ) {
        *rows = answer::ahead(self, state, window, horizon, scratch);
    }

    fn options(&self, params: &ForecastParams) -> Option<Options> {
        Some(self.list_options(params))
    }

    fn rebuild(&self, saved: State, window: &Window, changed: &[&str], scratch: &mut Scratch) -> State {
        self.carry_over(saved, window, changed, scratch)
    }

    fn suits(&self, state: &State, _: &Window) -> bool {
        self.has_shape(state)
    }

    fn draw(&self, state: &State, window: &Window, _: &Trace, scratch: &mut Scratch) -> Vec<Panel> {
        let mut rows = Rows::new(self.plan().columns.len());
        self.answer(state, window, Question::Window, scratch, &mut rows);
        vec![picture::picture(&self.name, self.level.coverage, window, &rows)]
    }
}
