//! Alerts from kernel densities: is there a precedent for the present?
//!
//! Each record is judged against the reference before it, which is the window or a frozen
//! baseline. [`views`] look at one column, [`joint`] at all of them, and [`drift`] at whole
//! distributions. The highest score drives the key's [`episode`]s. An unusual record costs
//! O(window · columns), and an ordinary one a small part of that.

mod assessment;
mod channel;
mod drift;
mod episode;
mod finding;
mod history;
mod joint;
mod liveness;
mod params;
mod period;
mod picture;
mod precedent;
mod predictor;
mod quantile;
mod reference;
mod restart;
mod state;
mod views;
mod widths;

use crate::domain::Domain;
use crate::{
    Alert, Answers, Capability, Cell, Change, Clock, Column, ColumnKind, Estimator, Inputs, Options, Panel,
    Plan, Question, Rows, Schema, SettingError, Status, Trace, Window, WindowSize,
};
use episode::Episodes;
use history::History;
use params::StuckLimit;
pub use params::{Direction, MonitorParams};
use precedent::Sensitivity;
use reference::{Feature, Features};
use state::State;

/// The records in the default window.
const DEFAULT_WINDOW: usize = 4096;
/// The fewest readings that a column is judged against.
const MIN_READINGS: usize = 32;
/// The window is full and holds too few records, so warm-up can never end.
const WINDOW_TOO_SHORT: Status = Status::new("window_too_short");

/// The `monitor` estimator. Its columns are `score`, `state`, `event`, `reason` and `episode`.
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
}

impl Monitor {
    /// The score at which an alert opens, whatever the settings.
    pub const THRESHOLD: f64 = 1.0;

    /// Whether times are real ones, so that a day means something.
    fn is_dated(&self) -> bool {
        self.clock != Clock::Positions
    }
}

impl Estimator for Monitor {
    const NAME: &'static str = "monitor";
    const VERSION: u32 = 1;
    const CAPABILITIES: &'static [Capability] = &[Capability::AnomalyScore, Capability::Alerts];
    type Params = MonitorParams;
    type State = State;
    type Scratch = Scratch;

    fn inputs(_: &MonitorParams) -> Inputs {
        Inputs { all_numeric: true, partial: true, ..Inputs::default() }
    }

    fn new(params: &MonitorParams, schema: &Schema) -> Result<Self, SettingError> {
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
        })
    }

    fn plan(&self) -> Plan {
        let columns = vec![
            Column::new("score", ColumnKind::Number),
            Column::new("state", ColumnKind::Text),
            Column::new("event", ColumnKind::Text),
            Column::new("reason", ColumnKind::Text),
            Column::new("episode", ColumnKind::Integer),
        ];
        let plan = Plan::new(Answers::Updates, columns);
        Plan {
            window: WindowSize::Count(DEFAULT_WINDOW),
            silence: self.silence,
            sparse: self.events_only,
            ..plan
        }
    }

    fn start(&self) -> State {
        State::new(self)
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, scratch: &mut Scratch) {
        state.learn(self, window, change, scratch);
    }

    fn fall_silent(&self, state: &mut State, time: i64) {
        state.episodes.reason = format!("silent: no record for {}", self.silent_after);
        state.episodes.advance(0.0, true);
        state.history.follow(&state.episodes, time);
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
        rows.push(status, [score].into_iter().chain(state.episodes.cells()));
    }

    fn options(&self, params: &MonitorParams) -> Option<Options> {
        Some(self.list_options(params))
    }

    fn rebuild(&self, saved: State, window: &Window, changed: &[&str], scratch: &mut Scratch) -> State {
        self.carry_over(saved, window, changed, scratch)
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
        Some(state.channels[column].reference.column(Feature::Value))
    }

    fn draw(&self, _: &State, _: &Window, trace: &Trace, _: &mut Scratch) -> Vec<Panel> {
        picture::picture(&self.names, trace)
    }
}
