//! The contract between the engine and a method.

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserializer, Serialize};

use crate::capability::{DensitySettings, MixtureSettings};
use crate::steering::{AlertDetails, Steering};
use crate::{
    Alert, Calendar, Capability, Change, Clock, Column, Distribution, Interval, Options, Panel, Points, Rows,
    Sample, SettingError, Texts, Trace, Window, WindowSize,
};

/// A method that runs over each key's sliding window.
///
/// The value itself holds the checked settings and is shared by all workers. The engine owns
/// the windows and each key's [`State`](Self::State), and saves them.
///
/// Results must depend only on the settings and on the calls made for that key: not on the
/// clock, on other keys, or on what [`Scratch`](Self::Scratch) held before.
pub trait Estimator: Sized + Send + Sync + 'static {
    /// The subcommand, and the name under which state is saved.
    const NAME: &'static str;
    /// The version of [`State`](Self::State)'s layout. Raise it with every change to the layout, and read
    /// the earlier one in [`migrate`](Self::migrate).
    const VERSION: u32;
    /// The optional methods that it implements for queries and the dashboard. Only those listed are called.
    const CAPABILITIES: &'static [Capability] = &[];

    /// The settings as a user gives them. Deriving `clap::Args` turns them into flags.
    type Params;
    /// What is kept for each key beside its window.
    type State: Serialize + DeserializeOwned + Send + 'static;
    /// Buffers that one worker reuses for all its keys.
    type Scratch: Default + Send + 'static;

    /// Which of an input's columns it wants. This is asked before the input is opened.
    fn inputs(_params: &Self::Params) -> Inputs {
        Inputs::default()
    }

    /// Checks the settings against the input.
    fn new(params: &Self::Params, schema: &Schema) -> Result<Self, SettingError>;

    /// What it writes, and when it wants to be asked.
    fn plan(&self) -> Plan;

    /// The state of a key with an empty window.
    fn start(&self) -> Self::State;

    /// Learns from one change, which `window` already shows.
    fn learn(
        &self,
        state: &mut Self::State,
        window: &Window,
        change: Change<'_>,
        scratch: &mut Self::Scratch,
    );

    /// Learns that the key has had no record for its [`Plan::silence`], up to `time`. This comes
    /// once in each silence, and [`Question::Window`] follows it.
    fn fall_silent(&self, _state: &mut Self::State, _time: i64) {}

    /// Adds zero or more rows. It is only asked what its [`Plan`] allows.
    fn answer(
        &self,
        state: &Self::State,
        window: &Window,
        question: Question<'_>,
        scratch: &mut Self::Scratch,
        rows: &mut Rows,
    );

    /// Reads a little of each part of the `state` that the next record will need, and returns any bits of what it
    /// read. The engine does so for several keys in a row, so that their cache misses overlap.
    #[doc(hidden)]
    fn prefetch(&self, _state: &Self::State) -> u64 {
        0
    }

    /// Whether the newest record of `window` gets an answer. Only an estimator with a [`Plan::sparse`] is asked.
    #[doc(hidden)]
    fn is_due(&self, _window: &Window) -> bool {
        true
    }

    /// Adds the numbers that [`draw`](Self::draw) wants kept for the record just learned, equally
    /// many each time. It is only called for a key that is to be drawn.
    fn trace(&self, _state: &Self::State, _numbers: &mut Vec<f64>) {}

    /// A key's picture after its last record. Without one, the plot shows the key's values.
    fn draw(
        &self,
        _state: &Self::State,
        _window: &Window,
        _trace: &Trace,
        _scratch: &mut Self::Scratch,
    ) -> Vec<Panel> {
        Vec::new()
    }

    /// How anomalous a key's newest record is, from 0 upward, or `None` while the key warms up.
    ///
    /// Without [`Capability::AnomalyScore`], keys are ranked by a kernel density of their windows.
    fn anomaly_score(&self, _state: &Self::State, _window: &Window) -> Option<f64> {
        None
    }

    /// A key's latest few alerts, oldest first. Only the last may be open. See [`Capability::Alerts`].
    fn alerts<'a>(&'a self, _state: &'a Self::State) -> Vec<Alert<'a>> {
        Vec::new()
    }

    /// Adds a row, with the [`Plan`]'s columns, for each of the next `horizon` steps. See [`Capability::Forecast`].
    ///
    /// A query's default horizon is [`Plan::rows_per_answer`]. The key's page draws the rows that have a time in
    /// the column `target_time`, and numbers in `forecast`, `lower` and `upper`.
    fn forecast(
        &self,
        _state: &Self::State,
        _window: &Window,
        _horizon: usize,
        _scratch: &mut Self::Scratch,
        _rows: &mut Rows,
    ) {
    }

    /// Like [`forecast`](Self::forecast), with the mean of each outcome in the column `forecast`.
    #[doc(hidden)]
    fn forecast_means(
        &self,
        state: &Self::State,
        window: &Window,
        horizon: usize,
        scratch: &mut Self::Scratch,
        rows: &mut Rows,
    ) {
        self.forecast(state, window, horizon, scratch, rows);
    }

    /// The distribution of a key's values. See [`Capability::Distribution`].
    ///
    /// Without one, a query fits a kernel density to the window. So does a query that pools keys, leaves out
    /// a value column, or names a kernel or a bandwidth.
    fn distribution<'a>(
        &'a self,
        _state: &'a Self::State,
        _window: &'a Window,
    ) -> Option<Box<dyn Distribution + 'a>> {
        None
    }

    /// Tells a key's state its name and its tags, before its first record and whenever they may have changed.
    #[doc(hidden)]
    fn identify(&self, _state: &mut Self::State, _key: &str, _tags: Texts<'_>) {}

    /// The key's own [`Plan::silence`], which is no shorter than the plan's.
    #[doc(hidden)]
    fn silence(&self, _state: &Self::State, planned: i64) -> Option<i64> {
        Some(planned)
    }

    /// Carries out a command, and tells whether that has closed an alert. See [`Capability::Steering`].
    #[doc(hidden)]
    fn steer(
        &self,
        _state: &mut Self::State,
        _window: &Window,
        _steering: Steering<'_>,
        _scratch: &mut Self::Scratch,
    ) -> bool {
        false
    }

    /// More about one of a key's [`alerts`](Self::alerts), by its number.
    #[doc(hidden)]
    fn alert_details<'a>(&'a self, _state: &'a Self::State, _episode: i64) -> Option<AlertDetails<'a>> {
        None
    }

    /// What a key that answers has yet to learn, in words.
    #[doc(hidden)]
    fn unlearned(&self, _state: &Self::State) -> Vec<String> {
        Vec::new()
    }

    /// The readings that a value column is judged against, if those are not the window's.
    #[doc(hidden)]
    fn reference_values<'a>(&self, _state: &'a Self::State, _column: usize) -> Option<&'a [f64]> {
        None
    }

    /// The columns and rows that describe the components of a key's own mixture.
    #[doc(hidden)]
    fn mixture_parameters(
        &self,
        _state: &Self::State,
        _window: &Window,
        _scratch: &mut Self::Scratch,
    ) -> Option<(Vec<Column>, Rows)> {
        None
    }

    /// The settings that a query inherits when it fits a kernel density afresh.
    #[doc(hidden)]
    fn density_settings(&self) -> Option<DensitySettings> {
        None
    }

    /// The settings that a query inherits when it fits a mixture afresh.
    #[doc(hidden)]
    fn mixture_settings(&self) -> Option<MixtureSettings> {
        None
    }

    /// The resolved values of its `params`, defaults included, and what a change to each does to saved state.
    ///
    /// Without them, a job rebuilds the state if any of the flags, or the `Debug` text of the params, differs.
    fn options(&self, _params: &Self::Params) -> Option<Options> {
        None
    }

    /// A key's state under these settings, from the state that it `saved` under others.
    ///
    /// `changed` has the names of the options that differ, of those marked
    /// [`OnChange::Rebuild`](crate::OnChange::Rebuild), and `"window"` if the window's size does. `window`
    /// has been cut to its new size. Override this to carry over what the window cannot give again.
    fn rebuild(
        &self,
        _saved: Self::State,
        window: &Window,
        _changed: &[&str],
        scratch: &mut Self::Scratch,
    ) -> Self::State {
        self.relearn(window, scratch)
    }

    /// The state of a new key that has learned the records of `window`, in order.
    fn relearn(&self, window: &Window, scratch: &mut Self::Scratch) -> Self::State {
        let mut state = self.start();
        let mut learned = Window::new(window.dimensions(), window.weights().is_some());
        let mut values = Vec::new();
        for index in 0..window.len() {
            let change = learned.insert(window.get(index, &mut values));
            self.learn(&mut state, &learned, change, scratch);
        }
        state
    }

    /// The state that an operator added to a running job starts with, from another operator's `window`.
    /// The operator has written no rows yet, so it must not continue anything that they would have begun.
    #[doc(hidden)]
    fn warm_start(&self, window: &Window, scratch: &mut Self::Scratch) -> Self::State {
        self.relearn(window, scratch)
    }

    /// Reads a key's state that was `saved` under an earlier [`VERSION`](Self::VERSION), beside its `window`.
    ///
    /// The encoding has no field names, so deserialize exactly the type that was saved, and convert it.
    fn migrate<'de, D: Deserializer<'de>>(
        &self,
        version: u32,
        _saved: D,
        _window: &Window,
    ) -> Result<Self::State, D::Error> {
        Err(D::Error::custom(format_args!(
            "{} has no migration from version {version} of its state",
            Self::NAME
        )))
    }

    /// Whether a state has the shape that these settings give it. The bytes of a `Runner` in format 1 do not
    /// say what their settings were.
    #[doc(hidden)]
    fn suits(&self, _state: &Self::State, _window: &Window) -> bool {
        true
    }
}

/// What an estimator wants of an input's columns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inputs {
    /// Where the user names no value column, take every numeric one instead of asking.
    pub all_numeric: bool,
    /// Columns that its own options name, each after its option. They come last in [`Schema::values`].
    pub extra: Vec<(&'static str, String)>,
    /// Take a record that has any of its values, the extra ones aside. The others are NaN.
    pub partial: bool,
    /// The column of labels, which comes first in [`Schema::texts`]. A record without a label is
    /// answered, but stays out of the window until its label comes.
    pub label: Option<String>,
    /// Lists of columns to read as text, each after the option that names it.
    pub texts: Vec<(&'static str, String)>,
    /// Read a value column that holds words as text too, instead of rejecting its rows.
    pub worded: bool,
    /// So many of the last extra columns are known in advance. A row that has only those joins the window's future.
    #[doc(hidden)]
    pub known: usize,
    /// It makes use of the holidays in [`Schema::calendar`], so `--holidays` may be given.
    pub holidays: bool,
}

/// The shape of the records that an estimator will see.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Schema {
    /// The names of the value columns.
    pub values: Vec<String>,
    /// The names of the columns of text that the estimator sees, as its [`Inputs`] ask.
    pub texts: Vec<String>,
    /// The names of the tags: text that describes a key, whose latest values the engine keeps.
    pub tags: Vec<String>,
    /// Whether the keys may name metrics with labels, which then count as tags.
    #[doc(hidden)]
    pub has_labels: bool,
    /// The units that the input wrote after its numbers, each after the name of its column.
    #[doc(hidden)]
    pub units: Vec<(String, String)>,
    /// What times count.
    pub clock: Clock,
    /// Whether records carry weights. Otherwise each weighs 1.
    pub weighted: bool,
    /// The window that the user chose, if any.
    pub window: Option<WindowSize>,
    /// The grid that records are resampled to, if any.
    pub step: Option<Interval>,
    /// The time zone and the holidays, which count if the schema [has dates](Self::has_dates).
    pub calendar: Calendar,
}

impl Schema {
    /// Whether times have a place in the calendar: they are dates, or epochs with a time zone.
    pub fn has_dates(&self) -> bool {
        match self.clock {
            Clock::Dates => true,
            Clock::Numbers { .. } => self.calendar.zone().is_some(),
            Clock::Positions => false,
        }
    }

    /// Unweighted records with these value columns.
    pub fn new(values: impl IntoIterator<Item = impl Into<String>>, clock: Clock) -> Self {
        Self {
            values: values.into_iter().map(Into::into).collect(),
            texts: Vec::new(),
            tags: Vec::new(),
            has_labels: false,
            units: Vec::new(),
            clock,
            weighted: false,
            window: None,
            step: None,
            calendar: Calendar::default(),
        }
    }

    /// Refuses a window that can never hold the `warm_up` records that this `method` needs.
    pub(crate) fn check_window(&self, warm_up: usize, method: &str) -> Result<(), SettingError> {
        match self.window {
            Some(WindowSize::Count(count)) if count < warm_up => {
                Err(SettingError::new("window", count, format!("{method} needs at least {warm_up} records")))
            }
            _ => Ok(()),
        }
    }
}

/// What an estimator's rows are about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answers {
    /// Each record, before it is learned: [`Question::Record`].
    Scores,
    /// The window, after each record is learned: [`Question::Window`].
    Updates,
    /// The window, by default only after each key's last record: [`Question::Window`].
    Summary,
}

/// What an estimator tells the engine about itself.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// When it is asked.
    pub answers: Answers,
    /// The estimator's own output columns.
    pub columns: Vec<Column>,
    /// The window to keep when the user names none.
    pub window: WindowSize,
    /// What a point is made of, if it takes [`Question::Points`].
    pub points: Option<Points>,
    /// The most rows in one answer, so that the engine can size its batches.
    pub rows_per_answer: usize,
    /// Most records get no row, so a late one is not given a row that says so.
    pub sparse: bool,
    /// The ticks without a record after which it wants [`Estimator::fall_silent`].
    pub silence: Option<i64>,
    /// The name of the column that marks an event: `event` by default. If there is such a column, a webhook
    /// gets only the rows in which it is not empty.
    pub event_column: Option<String>,
    /// Each record waits for so many later ones, whose known columns are meanwhile the window's future.
    #[doc(hidden)]
    pub lookahead: usize,
}

impl Plan {
    /// One row for each answer, the default window, and no points.
    pub fn new(answers: Answers, columns: Vec<Column>) -> Self {
        Self {
            answers,
            columns,
            window: WindowSize::default(),
            points: None,
            rows_per_answer: 1,
            sparse: false,
            silence: None,
            event_column: Some("event".to_owned()),
            lookahead: 0,
        }
    }

    /// The index among a row's cells of the [`event_column`](Self::event_column), if there is one.
    #[doc(hidden)]
    pub fn event_cell(&self) -> Option<usize> {
        let name = self.event_column.as_ref()?;
        self.columns.iter().position(|column| column.name == *name)
    }
}

/// What an estimator is asked.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Question<'a> {
    /// Score this record, which the window does not hold yet.
    Record(Sample<'a>),
    /// Describe the window, or what will follow it.
    Window,
    /// Answer at each of these points, which lie end to end. See [`Plan::points`].
    Points(&'a [f64]),
}

impl<'a> Question<'a> {
    /// The values of the record or the points, end to end. There are none for a window.
    pub fn points(self) -> &'a [f64] {
        match self {
            Self::Record(sample) => sample.values,
            Self::Points(points) => points,
            Self::Window => &[],
        }
    }
}
