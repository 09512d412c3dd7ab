//! An estimator together with everything that the engine needs to run it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::erased::Erased;
use super::key::Key;
use super::settings::{Timing, list_options};
use super::{KeyGate, Plotted};
use crate::record::{Batch, Reading, has_required_values};
use crate::{
    Aggregate, Answers, Capability, Clock, Column, Emit, Estimator, Inputs, OnChange, Options, Plan, Points,
    Record, Schema, SettingError, Settings, Texts, Window, WindowSize, limits,
};
use kernelflow_operators::views::{DensitySettings, MixtureSettings};

/// An estimator with checked settings, ready to run. Clones share it, and its limit on keys.
#[derive(Clone)]
pub struct Operator {
    pub(super) estimator: Arc<dyn Erased>,
    pub(super) schema: Schema,
    pub(crate) inputs: Inputs,
    pub(crate) plan: Plan,
    pub(super) timing: Timing,
    pub(super) window: WindowSize,
    pub(super) emit: Emit,
    /// The resolved options of the engine and of the estimator.
    pub(crate) options: Options,
    /// Whether the estimator has put its own among them.
    pub(crate) lists_own_options: bool,
    /// The points to answer at instead, end to end.
    pub(super) points: Option<Arc<[f64]>>,
    pub(crate) plotted: Option<Plotted>,
    pub(super) max_keys: usize,
    /// The number of keys in all the shards of this process.
    pub(super) live_keys: Arc<AtomicUsize>,
    /// Whether more records may follow the end of the input, as they may in a job that has a state folder.
    pub(crate) is_resumable: bool,
    /// A job's limit on memory.
    pub(crate) gate: Option<Arc<dyn KeyGate>>,
    pub(crate) warn_of_late_key: Option<KeyWarning>,
}

/// Takes the name of a key, and tells the user of it.
type KeyWarning = Arc<dyn Fn(&str) + Send + Sync>;

impl Operator {
    /// Checks the estimator's own `params` and the shared `settings` against the `schema`.
    pub fn new<E: Estimator>(
        params: &E::Params,
        mut schema: Schema,
        settings: &Settings,
    ) -> Result<Self, SettingError> {
        let inputs = E::inputs(params);
        check_schema(&schema, &inputs)?;
        let mut timing = settings.timing(&schema, &inputs)?;
        schema.window = timing.window;
        schema.step = timing.resample;
        let estimator = E::new(params, &schema)?;
        let plan = estimator.plan();
        timing.lookahead = plan.lookahead;
        let window = timing.window.unwrap_or(plan.window);
        let usual_emit = if plan.answers == Answers::Summary { Emit::Last } else { Emit::Each };
        let emit = settings.emit.unwrap_or(usual_emit);
        let max_keys = SettingError::within(
            "max-keys",
            settings.max_keys.unwrap_or(limits::KEYS),
            1..=u32::MAX as usize,
        )?;

        let own_options = estimator.options(params);
        let lists_own_options = own_options.is_some();
        let mut options = own_options.unwrap_or_default();
        list_options(&timing, window, emit, &mut options);
        options.switch("at", false, OnChange::Keep);
        Ok(Self {
            estimator: Arc::new(estimator),
            schema,
            inputs,
            plan,
            timing,
            window,
            emit,
            options,
            lists_own_options,
            points: None,
            plotted: None,
            max_keys,
            live_keys: Arc::default(),
            is_resumable: true,
            gate: None,
            warn_of_late_key: None,
        })
    }

    /// Answers at [`points`](Self::points), which lie end to end, once after each key's last record.
    pub fn at(self, points: &[f64]) -> Result<Self, SettingError> {
        self.check_points(points)?;
        Ok(self.with_points(points))
    }

    /// Like [`at`](Self::at), without checking the points.
    pub(crate) fn with_points(mut self, points: &[f64]) -> Self {
        self.points = Some(points.into());
        self.emit = Emit::Last;
        list_options(&self.timing, self.window, self.emit, &mut self.options);
        self.options.switch("at", true, OnChange::Keep);
        self
    }

    /// What one of its points is made of. It fails if the estimator takes none.
    pub fn points(&self) -> Result<&Points, SettingError> {
        self.plan.points.as_ref().ok_or_else(|| {
            let name = self.kind();
            SettingError::new("at", "here", format!("{name} does not answer at points with these settings"))
        })
    }

    pub(crate) fn check_points(&self, points: &[f64]) -> Result<(), SettingError> {
        let shape = self.points()?;
        let width = shape.width();
        let count = points.len() / width.max(1);
        let allowed = if !(1..=limits::POINTS).contains(&count) {
            format!("give from 1 to {} points", limits::POINTS)
        } else if count * width == points.len() && shape.split(points).all(|point| shape.admits(point)) {
            return Ok(());
        } else {
            let time = if shape.clock.is_some() { ", of which the first is a time" } else { "" };
            format!("each point must be {width} finite numbers{time}")
        };
        Err(SettingError::new("at", format!("with {count} points"), allowed))
    }

    /// The estimator's own output columns, one for each of a row's cells.
    pub fn columns(&self) -> &[Column] {
        &self.plan.columns
    }

    /// The index among a row's cells of the column called `name`.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns().iter().position(|column| column.name == name)
    }

    /// The shape of the records that it takes.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The estimator's name.
    pub(crate) fn kind(&self) -> &'static str {
        self.estimator.identity().0
    }

    /// The version of the layout of the estimator's state.
    pub(crate) fn version(&self) -> u32 {
        self.estimator.identity().1
    }

    pub(crate) fn window(&self) -> WindowSize {
        self.window
    }

    pub(super) fn column_names(&self) -> Vec<String> {
        self.columns().iter().map(|column| column.name.clone()).collect()
    }

    pub(super) fn empty_window(&self) -> Window {
        Window::new(self.schema.values.len(), self.schema.weighted)
    }

    /// Whether a record, with NaN for each value that it lacks, has those that the estimator needs.
    #[inline]
    pub(super) fn accepts(&self, reading: Reading<'_>) -> bool {
        has_required_values(reading, &self.inputs, self.schema.texts.len(), self.schema.clock)
    }

    /// Whether a record with this text must wait for its label.
    #[inline]
    pub(super) fn lacks_label(&self, texts: Texts<'_>) -> bool {
        self.inputs.label.is_some() && texts.get(0).is_empty()
    }

    /// The optional methods that the estimator implements.
    pub(crate) fn capabilities(&self) -> &'static [Capability] {
        self.estimator.capabilities()
    }

    pub(crate) fn has(&self, capability: Capability) -> bool {
        self.capabilities().contains(&capability)
    }

    /// The settings that a query inherits when it fits a kernel density afresh.
    pub(crate) fn density_settings(&self) -> Option<DensitySettings> {
        self.estimator.density_settings()
    }

    /// The settings that a query inherits when it fits a mixture afresh.
    pub(crate) fn mixture_settings(&self) -> Option<MixtureSettings> {
        self.estimator.mixture_settings()
    }

    /// Whether a record's row is made before the record is learned.
    pub(crate) fn predicts(&self) -> bool {
        self.plan.answers == Answers::Scores
    }

    pub(crate) fn emit(&self) -> Emit {
        self.emit
    }

    /// The most rows that one record gives rise to.
    pub(crate) fn rows_per_record(&self) -> usize {
        /// What is allowed for the empty intervals that a held reading is carried through.
        const HELD_INTERVALS: usize = 32;
        let answers = if self.timing.aggregate == Aggregate::Hold { HELD_INTERVALS } else { 1 };
        answers * if self.emit == Emit::Each { self.plan.rows_per_answer.max(1) } else { 1 }
    }

    /// An estimate, on the high side, of the memory that a key takes once it has its first few records.
    pub(crate) fn new_key_bytes(&self) -> usize {
        /// A window, the estimator's lists and the record that the guard keeps all allocate for each column.
        const BYTES_PER_COLUMN: usize = 512;
        let state = self.estimator.start();
        let mut saved = Vec::new();
        self.estimator.save(&state, &mut saved);
        // The shard's table doubles as it grows, and a zero is saved in an eighth of its size.
        let fixed = 2 * size_of::<Key>() + size_of_val(&*state) + 8 * saved.len();
        let one_model = fixed + BYTES_PER_COLUMN * (1 + self.schema.values.len() + self.schema.texts.len());
        // A classifier makes a model for each class as it first sees it.
        if self.inputs.label.is_some() { 3 * one_model } else { one_model }
    }

    /// The fewest nanoseconds after which an idle key falls silent or is forgotten.
    pub(crate) fn shortest_idle_limit(&self) -> Option<i64> {
        self.timing.expire_after.into_iter().chain(self.plan.silence).min()
    }

    /// A batch of a library user's records, whose orders count from `first`.
    pub(crate) fn batch(&self, records: impl IntoIterator<Item = Record>, first: u64) -> Batch {
        Batch::from_records(records, &self.schema, &self.inputs, first)
    }
}

/// Refuses a schema that lacks what the estimator's `inputs` ask for, or that passes a limit.
fn check_schema(schema: &Schema, inputs: &Inputs) -> Result<(), SettingError> {
    if let Clock::Numbers { decimals } = schema.clock
        && decimals > limits::CLOCK_DECIMALS
    {
        let allowed = format!("a numeric clock has at most {} decimals", limits::CLOCK_DECIMALS);
        return Err(SettingError::new("time", format!("with {decimals} decimals"), allowed));
    }
    let labels = usize::from(inputs.label.is_some());
    // Text may be all that a record has.
    let fewest = usize::from(schema.texts.len() <= labels);
    if !(fewest..=limits::DIMENSIONS).contains(&schema.values.len()) {
        let allowed = format!(
            "a record has from 1 to {} values; --wide makes each column its own series",
            limits::DIMENSIONS
        );
        return Err(SettingError::new("value", format!("with {} columns", schema.values.len()), allowed));
    }
    for (option, names) in [("value", &schema.texts), ("tag", &schema.tags)] {
        if names.len() > limits::TEXTS {
            let allowed = format!("the limit is {} columns of text", limits::TEXTS);
            return Err(SettingError::new(option, format!("with {} columns", names.len()), allowed));
        }
    }
    if let Some(label) = &inputs.label
        && schema.texts.is_empty()
    {
        return Err(SettingError::new("label", label, "the schema needs it as its first column of text"));
    }
    if schema.values.len() < fewest + inputs.extra.len() {
        let extra = Vec::from_iter(inputs.extra.iter().map(|(_, name)| name.as_str()));
        let allowed = format!("the schema needs a value column and then {}", extra.join(", "));
        return Err(SettingError::new("value", schema.values.join(","), allowed));
    }
    Ok(())
}

impl fmt::Debug for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operator")
            .field("estimator", &self.kind())
            .field("window", &self.window)
            .finish_non_exhaustive()
    }
}
