//! Alerts from kernel densities: is there a precedent for the present?
//!
//! Each record is judged against the reference before it, which is the window or a frozen
//! baseline. [`views`] look at one column, [`joint`] at all of them, and [`drift`] at whole
//! distributions. [`shape`] and [`schedule`] have a longer [`memory`]. The highest score drives the
//! key's [`episode`]s. A record costs O(window · columns).

mod assessment;
mod ballot;
mod channel;
mod drift;
mod episode;
mod excursion;
mod finding;
mod habit;
mod history;
mod joint;
mod judging;
mod liveness;
mod memory;
mod migration;
mod params;
mod past;
mod period;
mod picture;
mod precedent;
mod predictor;
mod quantile;
mod reason;
mod reference;
mod restart;
mod schedule;
mod sensors;
mod shape;
mod state;
mod steering;
mod striking;
mod views;
mod widths;

use serde::Deserializer;

use super::forecast::read_version_1;
use crate::domain::Domain;
use crate::steering::{AlertDetails, Steering};
use crate::{
    Alert, Answers, Calendar, Capability, Cell, Change, Clock, Column, ColumnKind, Estimator, Inputs,
    Options, Panel, Plan, Question, Rows, Schema, SettingError, Status, Texts, Trace, Window, WindowSize,
};
use channel::FitContext;
use episode::Episodes;
use history::{History, Symptom};
use migration::StateV1;
use params::StuckLimit;
pub use params::{Direction, MonitorParams};
use precedent::Sensitivity;
use reference::Features;
use sensors::Sensors;
use state::{Evidence, State};

/// The records in the default window.
const DEFAULT_WINDOW: usize = 4096;
/// The fewest readings that a column is judged against.
const MIN_READINGS: usize = 32;
/// The fewest blocks that each scale of a shape remembers, however short the window is.
const MIN_LAGS: usize = 256;
/// The window is full and holds too few records, so warm-up can never end.
const WINDOW_TOO_SHORT: Status = Status::new("window_too_short");

/// The `monitor` estimator. Its columns are `score`, `state`, `event`, `reason` and `episode`, and then
/// those of an explanation if that is asked for.
#[derive(Debug)]
pub struct Monitor {
    /// The names of the value columns.
    names: Vec<String>,
    domains: Vec<Domain>,
    clock: Clock,
    /// The records after which the reference is frozen.
    baseline: Option<usize>,
    sensitivity: Sensitivity,
    min_deviations: Vec<f64>,
    direction: Direction,
    events_only: bool,
    /// The ticks without a reading that raise an alert.
    silence: Option<i64>,
    /// The silence as the user wrote it.
    silent_after: String,
    stuck_limit: Option<StuckLimit>,
    /// The alarm limits of each column.
    limits: Vec<Domain>,
    explains: bool,
    calendar: Calendar,
    /// The blocks that each scale of a shape remembers.
    lags: usize,
    sensors: Option<Box<Sensors>>,
}

/// A worker's buffers.
#[derive(Default)]
pub struct Scratch {
    /// The newest record's features, by column.
    features: Vec<Features>,
    /// The newest record's joint coordinates, or none if it lacks a column.
    point: Vec<f64>,
    buffer: Vec<f64>,
    centred: Vec<f64>,
    usual: Vec<f64>,
    times: Vec<i64>,
    symptoms: Vec<Symptom>,
}

impl Monitor {
    /// The score at which an alert opens, whatever the settings.
    pub const THRESHOLD: f64 = 1.0;

    /// A monitor that has these settings for every key.
    fn with_settings(params: &MonitorParams, schema: &Schema) -> Result<Self, SettingError> {
        if schema.weighted {
            return Err(SettingError::new(
                "weight",
                "with monitor",
                "it counts each record once; leave the option out",
            ));
        }
        let columns = schema.values.len();
        let budget = SettingError::within("false-alarms", params.false_alarms, 1e-9..=0.01)?;
        Ok(Self {
            names: schema.values.clone(),
            domains: params.domains.checked(&schema.values)?,
            clock: schema.clock,
            baseline: params.checked_baseline()?,
            sensitivity: Sensitivity::new(budget, columns),
            min_deviations: params.min_deviations(columns)?,
            direction: params.direction,
            events_only: params.events_only,
            silence: params.silence(schema)?,
            silent_after: params.silent_after.as_ref().map(ToString::to_string).unwrap_or_default(),
            stuck_limit: params.stuck_limit(schema)?,
            limits: Domain::limits(&params.limits, &schema.values)?,
            explains: params.explain,
            calendar: if schema.has_dates() { schema.calendar.clone() } else { Calendar::default() },
            lags: match schema.window {
                Some(WindowSize::Count(count)) => count.clamp(MIN_LAGS, DEFAULT_WINDOW),
                _ => DEFAULT_WINDOW,
            },
            sensors: None,
        })
    }

    /// The monitor that has the settings of the key with this `state`.
    fn of<'a>(&'a self, state: &'a State) -> &'a Self {
        state.own.as_deref().unwrap_or(self)
    }

    fn context(&self, column: usize, is_upgrading: bool) -> FitContext<'_> {
        FitContext {
            domain: self.domains[column],
            is_dated: self.is_dated(),
            calendar: &self.calendar,
            is_robust: !is_upgrading,
        }
    }

    /// The cells of `--explain`, which go with the reason.
    fn evidence_cells(&self, state: &State) -> [Cell; 4] {
        let has_reason = state.episodes.is_open() || state.episodes.has_event();
        let Some(Evidence { column, numbers, .. }) = state.evidence.filter(|_| has_reason) else {
            return [const { Cell::Empty }; 4];
        };
        let [observed, low, high] =
            numbers.map(|number| if number.is_finite() { Cell::Number(number) } else { Cell::Empty });
        [
            self.names.get(column).map_or(Cell::Empty, |name| Cell::Text(name.clone().into())),
            observed,
            low,
            high,
        ]
    }

    /// Whether times are real ones, so that a day means something.
    fn is_dated(&self) -> bool {
        self.clock != Clock::Positions
    }
}

impl Estimator for Monitor {
    const NAME: &'static str = "monitor";
    const VERSION: u32 = 2;
    const CAPABILITIES: &'static [Capability] =
        &[Capability::AnomalyScore, Capability::Alerts, Capability::Steering];
    type Params = MonitorParams;
    type State = State;
    type Scratch = Scratch;

    fn inputs(_: &MonitorParams) -> Inputs {
        Inputs { all_numeric: true, partial: true, holidays: true, ..Inputs::default() }
    }

    fn new(params: &MonitorParams, schema: &Schema) -> Result<Self, SettingError> {
        Ok(Self { sensors: Sensors::new(params, schema)?, ..Self::with_settings(params, schema)? })
    }

    fn plan(&self) -> Plan {
        let mut columns = vec![
            Column::new("score", ColumnKind::Number),
            Column::new("state", ColumnKind::Text),
            Column::new("event", ColumnKind::Text),
            Column::new("reason", ColumnKind::Text),
            Column::new("episode", ColumnKind::Integer),
        ];
        if self.explains {
            columns.push(Column::new("column", ColumnKind::Text));
            columns.extend(
                ["observed", "expected_low", "expected_high"]
                    .map(|name| Column::new(name, ColumnKind::Number)),
            );
        }
        let plan = Plan::new(Answers::Updates, columns);
        Plan {
            window: WindowSize::Count(DEFAULT_WINDOW),
            silence: self
                .silence
                .into_iter()
                .chain(self.sensors.as_ref().and_then(|sensors| sensors.silence))
                .min(),
            sparse: self.events_only,
            ..plan
        }
    }

    fn start(&self) -> State {
        State::new(self)
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, scratch: &mut Scratch) {
        let own = state.own.clone();
        state.learn(own.as_deref().unwrap_or(self), window, change, scratch);
    }

    fn fall_silent(&self, state: &mut State, time: i64) {
        state.episodes.reason = format!("silent: no record for {}", self.of(state).silent_after);
        state.episodes.advance(0.0, true);
        state.evidence = None;
        state.history.follow(&state.episodes, time, Self::THRESHOLD, &[]);
        state.score = Some(Self::THRESHOLD);
    }

    fn answer(&self, state: &State, _: &Window, _: Question<'_>, _: &mut Scratch, rows: &mut Rows) {
        if self.events_only && !state.episodes.has_event() {
            return;
        }
        let status = match state.score {
            Some(_) => Status::OK,
            None if state.is_window_too_short(self) => WINDOW_TOO_SHORT,
            None => Status::WARMING_UP,
        };
        let score = state.score.map_or(Cell::Empty, Cell::Number);
        let cells = [score].into_iter().chain(state.episodes.cells());
        if self.explains {
            rows.push(status, cells.chain(self.evidence_cells(state)));
        } else {
            rows.push(status, cells);
        }
    }

    fn options(&self, params: &MonitorParams) -> Option<Options> {
        Some(self.list_options(params))
    }

    fn rebuild(&self, saved: State, window: &Window, changed: &[&str], scratch: &mut Scratch) -> State {
        let own = saved.own.clone();
        own.as_deref().unwrap_or(self).carry_over(saved, window, changed, scratch)
    }

    fn migrate<'de, D: Deserializer<'de>>(
        &self,
        version: u32,
        saved: D,
        _: &Window,
    ) -> Result<State, D::Error> {
        Ok(read_version_1::<D, StateV1>(version, saved)?.upgrade(self))
    }

    fn identify(&self, state: &mut State, key: &str, tags: Texts<'_>) {
        state.own = self.sensors.as_ref().and_then(|sensors| sensors.monitor_for(key, tags));
    }

    fn silence(&self, state: &State, _: i64) -> Option<i64> {
        self.of(state).silence
    }

    fn steer(&self, state: &mut State, _: &Window, steering: Steering<'_>, scratch: &mut Scratch) -> bool {
        let own = state.own.clone();
        state.steer(own.as_deref().unwrap_or(self), steering, scratch)
    }

    fn alert_details<'a>(&'a self, state: &'a State, episode: i64) -> Option<AlertDetails<'a>> {
        state.history.details(episode)
    }

    fn unlearned(&self, state: &State) -> Vec<String> {
        // The columns learn side by side, so the one that lacks most speaks for all.
        let lists = state.memories.iter().map(|memory| memory.unlearned(self));
        state.warm_up(self).into_iter().chain(lists.max_by_key(Vec::len).unwrap_or_default()).collect()
    }

    fn warm_start(&self, window: &Window, scratch: &mut Scratch) -> State {
        let mut state = self.relearn(window, scratch);
        state.episodes = Episodes::default();
        state.history = History::default();
        state
    }

    fn suits(&self, state: &State, _: &Window) -> bool {
        state.has_shape(self)
    }

    fn trace(&self, state: &State, numbers: &mut Vec<f64>) {
        numbers.extend([state.score.unwrap_or(f64::NAN), state.episodes.is_open().into()]);
    }

    fn anomaly_score(&self, state: &State, _: &Window) -> Option<f64> {
        state.score
    }

    fn alerts<'a>(&'a self, state: &'a State) -> Vec<Alert<'a>> {
        state.history.alerts().collect()
    }

    fn reference_values<'a>(&self, state: &'a State, column: usize) -> Option<&'a [f64]> {
        Some(state.channels[column].reference.values())
    }

    fn draw(&self, _: &State, _: &Window, trace: &Trace, _: &mut Scratch) -> Vec<Panel> {
        picture::picture(&self.names, trace)
    }
}
