//! Alerts from kernel densities: is there a precedent for the present?
//!
//! Each record is judged against the reference before it, which is the window or a frozen
//! baseline. [`views`] look at one column, [`joint`] at all of them, and [`drift`] at whole
//! distributions. The highest score drives the key's [`episode`]s. An unusual record costs
//! O(window · columns), and an ordinary one a small part of that.

mod channel;
mod drift;
mod episode;
mod finding;
mod joint;
mod params;
mod period;
mod picture;
mod precedent;
mod predictor;
mod pulse;
mod quantile;
mod reference;
mod verdict;
mod views;
mod widths;

use serde::{Deserialize, Serialize};

use crate::estimators::density::domain::Domain;
use crate::{
    Answers, Cell, Change, Clock, Column, ColumnKind, Estimator, Inputs, Panel, Plan, Question, Rows, Sample,
    Schema, SettingError, Status, Trace, Window, WindowSize,
};
use channel::Channel;
use episode::Episodes;
use finding::Finding;
use joint::Joint;
use params::Patience;
pub use params::{Direction, MonitorParams};
use precedent::Sensitivity;
use pulse::Pulse;
use reference::{Feature, Features};
use verdict::Verdict;

/// The default window.
const WINDOW: usize = 4096;
/// Readings that end a column's warm-up.
const WARM: usize = 128;
/// The same in a window or a baseline that holds fewer.
const FEWEST: usize = 32;
/// The window is full and holds too few records, so warm-up can never end.
const WINDOW_TOO_SHORT: Status = Status::new("window_too_short");

/// The `monitor` estimator. Its columns are `score`, `state`, `event`, `reason` and `episode`.
#[derive(Debug)]
pub struct Monitor {
    names: Vec<String>,
    domains: Vec<Domain>,
    /// Whether times are real ones, so that a day means something.
    dated: bool,
    baseline: Option<usize>,
    sensitivity: Sensitivity,
    min_deviations: Vec<f64>,
    direction: Direction,
    events_only: bool,
    silence: Option<i64>,
    /// The silence as the user wrote it.
    silent_after: String,
    patience: Option<Patience>,
}

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    channels: Vec<Channel>,
    joint: Option<Joint>,
    pulses: Vec<Pulse>,
    episodes: Episodes,
    /// The newest record's score, if it could be judged.
    score: Option<f64>,
    /// Records that the reference has taken.
    learned: usize,
    /// The window's length, and the records since it was last longer than ever before.
    longest: usize,
    stalled: usize,
}

/// A worker's buffers.
#[derive(Default)]
pub struct Scratch {
    /// The newest record's features, and its joint coordinates if it is complete.
    features: Vec<Features>,
    point: Vec<f64>,
    buffer: Vec<f64>,
    centred: Vec<f64>,
    usual: Vec<f64>,
}

impl Monitor {
    /// The score at which an alert opens, whatever the settings.
    pub const THRESHOLD: f64 = 1.0;

    fn is_frozen(&self, state: &State) -> bool {
        self.baseline.is_some_and(|baseline| state.learned >= baseline)
    }

    /// The readings that a reference needs to be judged against.
    fn warm_from(&self, state: &State) -> usize {
        match self.baseline {
            Some(_) if !self.is_frozen(state) => usize::MAX,
            None if state.stalled == 0 => WARM,
            _ => FEWEST,
        }
    }

    /// Judges the newest record, and moves the key's episode on.
    fn judge(&self, state: &mut State, sample: Sample<'_>, scratch: &mut Scratch) {
        let Verdict { score, damping, mut finding, .. } = Verdict::reach(self, state, sample, scratch);
        let (reason, mut dead) = (&mut state.episodes.reason, false);
        state.pulses.resize(self.names.len(), Pulse::new(sample.time));
        for (column, (pulse, &value)) in state.pulses.iter_mut().zip(sample.values).enumerate() {
            pulse.learn(sample.time, value);
            dead = dead || pulse.is_dead(self, &self.names[column], sample.time, reason);
        }
        let stray = (sample.values.iter().zip(&self.domains))
            .position(|(value, domain)| !value.is_nan() && domain.admit(*value).is_none());
        if let Some(column) = stray {
            let domain = self.domains[column];
            finding = Some(Finding::new("bounds", column, sample.values[column], domain.ends(), domain));
        }
        if let Some(finding) = finding {
            reason.clear();
            finding.describe(&self.names, reason);
        }
        let at_least = |alarming: bool, score: Option<f64>| {
            if alarming { Some(score.unwrap_or(0.0).max(Self::THRESHOLD)) } else { score }
        };
        let score = at_least(stray.is_some(), score);
        state.episodes.advance(score.unwrap_or(0.0), damping, dead);
        state.score = at_least(dead, score);
    }

    /// Adds a record to the reference, from the features in `scratch`.
    fn remember(&self, state: &mut State, time: i64, scratch: &mut Scratch) {
        state.learned += 1;
        let freezes = self.is_frozen(state);
        for (column, (channel, &domain)) in state.channels.iter_mut().zip(&self.domains).enumerate() {
            let features = scratch.features[column];
            if !features[Feature::Value].is_nan() {
                channel.learn(time, features, domain, self.dated, scratch);
                if self.baseline.is_none() {
                    let cycle = channel.readings_per_cycle();
                    channel.drift.slide(
                        channel.reference.column(Feature::Value),
                        cycle,
                        domain,
                        &mut scratch.buffer,
                    );
                }
            }
            if freezes {
                channel.freeze(domain, self.dated, scratch);
            }
        }
        let Some(joint) = &mut state.joint else { return };
        if (!scratch.point.is_empty() && joint.insert(time, &scratch.point)) || freezes {
            let widths = joint::owners(&self.domains).map(|column| &state.channels[column].widths);
            let floors = quantile::gather(
                &mut scratch.centred,
                widths.map(|widths| (4.0 * widths.floor(0.0)).max(widths.roaming)),
            );
            joint.fit(floors, &mut scratch.buffer);
        }
    }

    /// Takes a record that has left the window out of the reference.
    fn forget(&self, state: &mut State, sample: Sample<'_>) {
        let mut complete = true;
        for ((channel, domain), &value) in state.channels.iter_mut().zip(&self.domains).zip(sample.values) {
            match domain.admit(value) {
                Some(_) => channel.reference.remove(sample.time),
                None => complete = false,
            }
        }
        if let Some(joint) = state.joint.as_mut().filter(|_| complete) {
            joint.remove(sample.time);
        }
    }
}

impl Estimator for Monitor {
    const NAME: &'static str = "monitor";
    const VERSION: u32 = 1;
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
        let (columns, budget) =
            (schema.values.len(), SettingError::within("false-alarms", params.false_alarms, 1e-9..=0.01)?);
        Ok(Self {
            names: schema.values.clone(),
            domains: params.domains.checked(&schema.values)?,
            dated: schema.clock != Clock::Positions,
            baseline: params.checked_baseline()?,
            sensitivity: Sensitivity::new(budget, columns),
            min_deviations: params.min_deviations(columns)?,
            direction: params.direction,
            events_only: params.events_only,
            silence: params.silence(schema)?,
            silent_after: params.silent_after.as_ref().map(ToString::to_string).unwrap_or_default(),
            patience: params.patience(schema)?,
        })
    }

    fn plan(&self) -> Plan {
        let text = |name| Column::new(name, ColumnKind::Text);
        let (score, episode) =
            (Column::new("score", ColumnKind::Number), Column::new("episode", ColumnKind::Integer));
        let plan =
            Plan::new(Answers::Updates, vec![score, text("state"), text("event"), text("reason"), episode]);
        Plan { window: WindowSize::Count(WINDOW), silence: self.silence, ..plan }
    }

    fn start(&self) -> State {
        State {
            channels: self.names.iter().map(|_| Channel::new()).collect(),
            joint: (self.names.len() > 1).then(|| Joint::new(joint::owners(&self.domains).count())),
            pulses: Vec::new(),
            episodes: Episodes::default(),
            score: None,
            learned: 0,
            longest: 0,
            stalled: 0,
        }
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, scratch: &mut Scratch) {
        let (index, sample) = match change {
            Change::Inserted(index, sample) => (index, sample),
            Change::Removed(_, sample) if self.baseline.is_none() => return self.forget(state, sample),
            Change::Removed(..) => return,
        };
        state.stalled = if window.len() > state.longest { 0 } else { state.stalled + 1 };
        state.longest = window.len();
        if state.joint.is_none() || !joint::locate(sample.values, &self.domains, &mut scratch.point) {
            scratch.point.clear();
        }
        if index + 1 == window.len() {
            self.judge(state, sample, scratch);
        } else {
            // A late record is a precedent for its values alone.
            scratch.features.clear();
            scratch.features.resize(self.names.len(), Features::LACKING);
            for ((features, domain), &value) in
                scratch.features.iter_mut().zip(&self.domains).zip(sample.values)
            {
                features.set(Feature::Value, domain.admit(value).unwrap_or(f64::NAN));
            }
        }
        if !self.is_frozen(state) {
            self.remember(state, sample.time, scratch);
        }
    }

    fn fall_silent(&self, state: &mut State, _: i64) {
        state.episodes.reason = format!("silent: no record for {}", self.silent_after);
        state.episodes.advance(0.0, 1.0, true);
        state.score = Some(Self::THRESHOLD);
    }

    fn answer(&self, state: &State, window: &Window, _: Question<'_>, _: &mut Scratch, rows: &mut Rows) {
        if self.events_only && !state.episodes.has_event() {
            return;
        }
        let status = match state.score {
            Some(_) => Status::OK,
            None if self.baseline.is_none() && state.stalled > 0 && window.len() <= FEWEST => {
                WINDOW_TOO_SHORT
            }
            None => Status::WARMING_UP,
        };
        rows.push(
            status,
            [state.score.map_or(Cell::Empty, Cell::Number)].into_iter().chain(state.episodes.cells()),
        );
    }

    fn trace(&self, state: &State, numbers: &mut Vec<f64>) {
        numbers.extend([state.score.unwrap_or(f64::NAN), state.episodes.is_open().into()]);
    }

    fn draw(&self, _: &State, _: &Window, trace: &Trace, _: &mut Scratch) -> Vec<Panel> {
        picture::picture(&self.names, trace)
    }
}
