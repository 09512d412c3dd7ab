//! Forecasts by local autoregression, with intervals.
//!
//! A key's window is laid out as a regular [`series`], by its [`timetable`]. The lags and the fit may each be given by
//! the user or left to [`tuned`]. A given fit is a [`single`] one, with [`conformal`] intervals; otherwise several are blended.
//! Every forecast's first step, and a sample of whole paths, wait for their outcomes in [`pending`].
//! Their errors, in [`scoring`], weigh the blend.
//!
//! The [`ensemble`] then moves the blend toward the other members of the [`outlook`], which are exponential [`smoothing`]
//! and a [`regression`] on what is known in advance, and gives each step its distribution.

mod answer;
mod cadence;
mod conformal;
mod ensemble;
mod explanation;
mod issuing;
mod keeping_time;
mod learning;
mod members;
mod migration;
mod outlook;
mod pairs;
mod params;
mod path;
mod pending;
mod picture;
mod regression;
mod restart;
mod scale;
mod scoring;
mod series;
mod single;
mod slots;
mod smoothing;
mod timetable;
mod tuned;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{
    Answers, Calendar, Capability, Change, Clock, Column, ColumnKind, Estimator, Inputs, Interval, Kernel,
    Options, Panel, Plan, Question, Rows, Schema, SettingError, Status, Trace, Window, WindowSize,
};
use cadence::Cadence;
use conformal::CoverageLevel;
use ensemble::{Ensemble, Offers};
use explanation::Explanation;
use issuing::Issuing;
pub(super) use migration::{StateV1, read_version_1};
use pairs::Pairs;
pub use params::{ForecastParams, Point};
use path::Path;
use regression::Regression;
use scoring::Scoring;
use series::RegularSeries;
use single::{AdaptiveWidth, SingleFit};
use smoothing::Smoother;
use timetable::{Target, Timetable};
use tuned::{STAGGERED_FROM, Tuner};

/// The `forecast` estimator. Its columns are `step`, `target_time`, `forecast`, `lower` and
/// `upper`, and then its quantiles, `residual` and those of an explanation if they are asked for.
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
    /// The names of the columns of `--known`.
    known: Vec<String>,
    /// The levels of the quantiles, ascending.
    quantiles: Vec<f64>,
    point: Point,
    issuing: Option<Issuing>,
    residuals: bool,
    explain: bool,
    kernel: Kernel,
    clock: Clock,
    has_dates: bool,
    calendar: Calendar,
    is_resampled: bool,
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
    timetable: Timetable,
    /// The blend without the columns of `--with`, if there are any.
    plain: Option<Box<PlainBlend>>,
    /// A single fit has no ensemble.
    ensemble: Option<Box<Ensemble>>,
    regression: Option<Box<Regression>>,
    /// The ensemble's first step from the window as it stands, with its median, if learning has worked it out.
    first_offers: Option<(Offers, f64, Status)>,
    /// The forecast that was issued for the slot after the newest record's.
    issued: Option<f64>,
    /// The length of the window's range at the latest forecast, outliers aside.
    range: f64,
    was_negative: bool,
    /// The records for which a key of an earlier version still answers as it did, while its ensemble learns.
    upgrade_wait: usize,
}

#[derive(Serialize, Deserialize)]
struct PlainBlend {
    tuner: Tuner,
    scoring: Scoring,
}

impl State {
    fn uses_ensemble(&self) -> bool {
        self.ensemble.is_some() && self.upgrade_wait == 0
    }

    fn ensemble(&self) -> &Ensemble {
        self.ensemble.as_ref().expect("only an ensemble has offers")
    }
}

/// A worker's buffers.
#[derive(Default)]
pub struct Scratch {
    pairs: Pairs,
    tuned: tuned::Scratch,
    path: Path,
    plain_path: Path,
    smoother: Smoother,
    smoothed: Vec<f64>,
    regression: regression::Scratch,
    regressed: Vec<Option<f64>>,
    targets: Vec<Target>,
    /// The known columns at each of the targets, end to end.
    known: Vec<f64>,
    offers: Vec<Offers>,
    values: Vec<f64>,
}

impl Forecast {
    /// The present lag vector holds a value that was filled in.
    pub const FILLED: Status = Status::new("filled");
    /// The present or the forecast lies far outside the values that the window has seen.
    pub const EXTRAPOLATED: Status = Status::new("extrapolated");
    /// The present's values are not new, but no moment in the window had a pattern like theirs.
    pub const UNFAMILIAR: Status = Status::new("unfamiliar");
    /// A column of `--known` has no value at the target's time, so the forecast was made without them.
    pub const NO_FUTURE: Status = Status::new("no_future");

    fn new_ensemble(&self) -> Option<Box<Ensemble>> {
        self.single.is_none().then(Box::default)
    }

    /// The plain blend of a key that has had so many `records`. Given lags are the user's own choice of model.
    fn new_plain(&self, records: usize) -> Option<Box<PlainBlend>> {
        let is_wanted = self.single.is_none() && self.lags.is_none() && !self.covariates.is_empty();
        is_wanted.then(|| Box::new(PlainBlend { tuner: Tuner::new(0, records), scoring: Scoring::default() }))
    }

    /// The columns `q0.1` and so on.
    pub(super) fn quantile_columns(&self) -> impl Iterator<Item = Column> {
        self.quantiles.iter().map(|level| Column::new(format!("q{level}"), ColumnKind::Number))
    }

    /// Whether the lags or the fit are left to a tuner.
    fn needs_tuner(&self) -> bool {
        self.lags.is_none() || self.single.is_none()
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

    /// Fills the scratch's paths with up to `steps` steps, and returns the status of the rest.
    fn fill_path(&self, state: &State, steps: usize, scratch: &mut Scratch) -> Status {
        let Scratch { pairs, tuned, path, plain_path, .. } = scratch;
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
        match &state.plain {
            Some(plain) => plain.tuner.forecast(&state.series, self.kernel, steps, tuned, plain_path),
            None => plain_path.clear(),
        }
        Status::WARMING_UP
    }

    fn bounded(&self, value: f64) -> f64 {
        value.clamp(self.bounds.0, self.bounds.1)
    }

    /// The ensemble's floor and ceiling. Unless the user gives a floor, a key that has never been negative has one at 0.
    #[inline]
    fn bounds_of(&self, state: &State) -> (f64, f64) {
        let (floor, ceiling) = self.bounds;
        if floor == f64::NEG_INFINITY && !state.was_negative {
            (ceiling.min(0.0), ceiling)
        } else {
            self.bounds
        }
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
        let with = params.with.iter().map(|name| ("with", name.clone()));
        let extra = Vec::from_iter(with.chain(params.known.iter().map(|name| ("known", name.clone()))));
        Inputs {
            partial: !extra.is_empty(),
            extra,
            known: params.known.len(),
            holidays: true,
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
        columns.extend(self.quantile_columns());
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
            sparse: self.issuing.is_some(),
            ..Plan::new(Answers::Updates, columns)
        }
    }

    fn start(&self) -> State {
        State {
            cadence: Cadence::default(),
            series: RegularSeries::new(self.covariates.len() + self.known.len()),
            adaptive_width: self.single.as_ref().and_then(SingleFit::adaptive_width),
            tuner: self.needs_tuner().then(|| Box::new(Tuner::new(self.covariates.len(), 0))),
            scoring: Scoring::default(),
            first_step: None,
            staggered_from: STAGGERED_FROM,
            timetable: Timetable::default(),
            plain: self.new_plain(0),
            ensemble: self.new_ensemble(),
            regression: None,
            first_offers: None,
            issued: None,
            range: 0.0,
            was_negative: false,
            upgrade_wait: 0,
        }
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, scratch: &mut Scratch) {
        if let Some(adaptive_width) = &mut state.adaptive_width {
            adaptive_width.learn(window, change);
        }
        state.first_step = None;
        state.first_offers = None;
        if let Change::Inserted(_, sample) = change {
            state.was_negative |= sample.values[0] < 0.0;
        }
        match change {
            Change::Inserted(index, sample) if index + 1 == window.len() => {
                state.scoring.residual = None;
                state.upgrade_wait = state.upgrade_wait.saturating_sub(1);
                self.append(state, window, sample, scratch);
                self.update_width(state, window, scratch);
                state.issued = None;
                self.issue(state, window, sample.time, scratch);
            }
            Change::Removed(0, _) => {
                state.series.trim(window);
                if let Some(tuner) = &mut state.tuner {
                    tuner.trim(&state.series);
                }
                if let Some(plain) = &mut state.plain {
                    plain.tuner.trim(&state.series);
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
        self.write(state, window, (self.horizon, self.point), scratch, rows);
    }

    fn is_due(&self, window: &Window) -> bool {
        self.issuing.is_none_or(|issuing| issuing.is_due(window.times(), &self.calendar))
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
        self.write(state, window, (horizon, self.point), scratch, rows);
    }

    fn forecast_means(
        &self,
        state: &State,
        window: &Window,
        horizon: usize,
        scratch: &mut Scratch,
        rows: &mut Rows,
    ) {
        self.write(state, window, (horizon, Point::Mean), scratch, rows);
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
        window: &Window,
    ) -> Result<State, D::Error> {
        read_version_1::<D, StateV1>(version, saved).map(|state| self.upgraded(state, window))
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
