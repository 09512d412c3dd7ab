//! Forecasts by local autoregression, with intervals.
//!
//! A key's window is laid out as a regular [`series`]. The lags and the fit may each be given by
//! the user or left to [`tuned`]. A given fit is a [`single`] one; otherwise several are blended.
//! Every forecast's first step, and a sample of whole paths, wait for their outcomes in [`pending`].
//! Their errors, in [`scoring`], calibrate the [`conformal`] intervals and weigh the blend.

mod answer;
mod cadence;
mod conformal;
mod explanation;
mod learning;
mod members;
mod migration;
mod pairs;
mod params;
mod path;
mod pending;
mod picture;
mod restart;
mod scoring;
mod series;
mod single;
mod tuned;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{
    Answers, Capability, Change, Clock, Column, ColumnKind, Estimator, Inputs, Interval, Kernel, Options,
    Panel, Plan, Question, Rows, Schema, SettingError, Status, Trace, Window, WindowSize,
};
use cadence::Cadence;
use conformal::CoverageLevel;
use explanation::Explanation;
pub(super) use migration::{StateV1, read_version_1};
use pairs::Pairs;
pub use params::ForecastParams;
use path::Path;
use scoring::Scoring;
use series::RegularSeries;
use single::{AdaptiveWidth, SingleFit};
use tuned::{STAGGERED_FROM, Tuner};

/// The `forecast` estimator. Its columns are `step`, `target_time`, `forecast`, `lower` and
/// `upper`, and then `residual` and those of an explanation if they are asked for.
#[derive(Debug)]
pub struct Forecast {
    /// The lags that the user gave: ascending, and never empty.
    lags: Option<Vec<usize>>,
    /// The fit that the user asked for in place of the blend.
    single: Option<SingleFit>,
    /// The fewest records that give an answer.
    warm_up: usize,
    horizon: usize,
    /// About how many whole paths of a key wait for their outcomes at a time.
    paths: f64,
    level: CoverageLevel,
    /// The floor and the ceiling, which are infinite if not given.
    bounds: (f64, f64),
    /// The name of the column to forecast.
    name: String,
    /// The names of the columns of `--with`.
    covariates: Vec<String>,
    residuals: bool,
    explain: bool,
    kernel: Kernel,
    clock: Clock,
    /// The sampling interval, unless it is inferred for each key.
    interval: Option<Interval>,
    max_gap: usize,
}

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    cadence: Cadence,
    series: RegularSeries,
    adaptive_width: Option<Box<AdaptiveWidth>>,
    /// A key has no tuner if both the lags and the fit are given.
    tuner: Option<Box<Tuner>>,
    scoring: Scoring,
    /// The first step from the window as it stands, if learning has worked it out.
    first_step: Option<(f64, Status)>,
    /// The key's age, in records, from which its tunings are staggered.
    staggered_from: usize,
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
        let found = state.tuner.as_ref().and_then(|tuner| tuner.periods().next());
        Some((interval, self.calendar_period(state).or(found).unwrap_or(1)))
    }

    /// The steps in a day, a week or a year, if the times are dates.
    fn calendar_period(&self, state: &State) -> Option<usize> {
        if self.clock != Clock::Dates {
            return None;
        }
        cadence::calendar_period(self.interval(state)?)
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
        if let Some(lags) = &self.lags {
            return lags;
        }
        let Some(tuner) = &state.tuner else { return &[] };
        let chosen = tuner.lags();
        &chosen[..chosen.partition_point(|&lag| lag <= state.series.unbroken())]
    }

    /// Fills the scratch's path with up to `steps` steps, and returns the status of the rest.
    fn fill_path(&self, state: &State, steps: usize, scratch: &mut Scratch) -> Status {
        let Scratch { pairs, tuned, path, .. } = scratch;
        if let Some(single) = &self.single {
            return single.forecast(
                &state.series,
                state.adaptive_width.as_deref(),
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
    const VERSION: u32 = 2;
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
        if self.residuals {
            columns.push(Column::new("residual", ColumnKind::Number));
        }
        if self.explain {
            columns.extend(Explanation::columns());
        }
        let window = match &self.lags {
            Some(lags) => 1024.max(4 * lags[lags.len() - 1]).max(self.warm_up),
            // Chosen lags need room for two weeks of five-minute readings, or twelve of half-hourly ones.
            None => 4096,
        };
        Plan {
            window: WindowSize::Count(window),
            rows_per_answer: self.horizon,
            ..Plan::new(Answers::Updates, columns)
        }
    }

    fn start(&self) -> State {
        State {
            cadence: Cadence::default(),
            series: RegularSeries::new(self.covariates.len()),
            adaptive_width: self.single.as_ref().and_then(SingleFit::adaptive_width),
            tuner: self.needs_tuner().then(|| Box::new(Tuner::new(self.covariates.len(), 0))),
            scoring: Scoring::default(),
            first_step: None,
            staggered_from: STAGGERED_FROM,
        }
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, scratch: &mut Scratch) {
        if let Some(adaptive_width) = &mut state.adaptive_width {
            adaptive_width.learn(window, change);
        }
        state.first_step = None;
        match change {
            Change::Inserted(index, sample) if index + 1 == window.len() => {
                state.scoring.residual = None;
                self.append(state, window, sample, scratch);
                self.update_width(state, window, scratch);
                self.issue(state, sample.time, scratch);
            }
            Change::Removed(0, _) => {
                state.series.trim(window);
                if let Some(tuner) = &mut state.tuner {
                    tuner.trim(&state.series);
                }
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
        // Intervals beyond the operator's own horizon widen as a random walk's would.
        *rows = Rows::new(self.plan().columns.len());
        self.write(state, window, horizon, scratch, rows);
    }

    fn options(&self, params: &ForecastParams) -> Option<Options> {
        Some(self.list_options(params))
    }

    fn rebuild(&self, saved: State, window: &Window, changed: &[&str], scratch: &mut Scratch) -> State {
        self.carry_over(saved, window, changed, scratch)
    }

    fn migrate<'de, D: Deserializer<'de>>(
        &self,
        version: u32,
        saved: D,
        _: &Window,
    ) -> Result<State, D::Error> {
        read_version_1::<D, StateV1>(version, saved).map(State::from)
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
