//! Local regression and local likelihood.
//!
//! The estimate at `x` is `p(x)`, for the polynomial `p` that minimises
//! `Σ wᵢ k(|xᵢ - x| / h) (yᵢ - p(xᵢ))²`, or that maximises a likelihood with the same weights. It
//! costs O(window · terms²).
//!
//! What needs a fit at every record of the window is a [`model`]: a cross-validated width,
//! [`robust`] weights, the terms of an [`additive`] fit, and the pooled noise. Records are answered
//! from one that is renewed on a schedule. Pictures get a fresh one, and so do points unless the
//! schedule is the user's.

mod additive;
mod answer;
mod family;
mod local;
mod metric;
mod model;
mod params;
mod picture;
mod restart;
mod robust;
mod widths;

use serde::{Deserialize, Serialize};

use crate::regression::search::Effort;
use crate::regression::{Predictors, RegressionData, Schedule, WidthRule};
use crate::{
    Answers, Capability, Change, Estimator, Inputs, Options, Panel, Plan, Question, Rows, Schema,
    SettingError, Status, Trace, Window, WindowSize,
};
use answer::FittedWindow;
pub use family::Family;
use local::{LocalSmoother, LocalSolver};
use model::WindowModel;
pub use params::{SmoothParams, Variance};

/// The `smooth` estimator. Its columns are `estimate` and `std_error`, and then those asked for.
#[derive(Debug)]
pub struct Smooth {
    predictors: Predictors,
    /// The smoother of each additive term, or the one of a fit that is not additive.
    terms: Vec<LocalSmoother>,
    additive: bool,
    reach: Reach,
    family: Family,
    /// The number of robustness passes.
    robust: usize,
    variance: Option<Variance>,
    /// The fewest records that give an answer.
    warm_up: usize,
    /// Whether a key keeps a model.
    is_scheduled: bool,
    /// The records between the model's refits, if the user gave them.
    refit: Option<usize>,
    answers: Answers,
    slopes: bool,
    explain: bool,
    equivalent_kernel: bool,
}

/// How far the kernel reaches: by a bandwidth, or to the nearest records.
#[derive(Debug)]
enum Reach {
    Rule(WidthRule),
    NeighborWidth { standardize: bool },
}

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    schedule: Option<Box<Schedule>>,
    model: Option<Box<WindowModel>>,
    /// The window's records whose response the family cannot have.
    out_of_range: usize,
}

/// A worker's buffers.
#[derive(Default)]
pub struct Scratch {
    times: Vec<f64>,
    weights: Vec<f64>,
    point: Vec<f64>,
    buffers: FitBuffers,
}

/// The buffers that a fit needs.
#[derive(Default)]
struct FitBuffers {
    local: LocalSolver,
    point: Vec<f64>,
    scales: Vec<f64>,
    /// A number for each term, or for each optional column.
    numbers: Vec<f64>,
}

impl Smooth {
    /// The records in reach cannot tell all the polynomial's terms apart, so some were left out.
    /// Where they share one place, the estimate is their weighted mean.
    pub const REDUCED: Status = Status::new("reduced");
    /// The point is about five bandwidths or more from every record.
    pub const EXTRAPOLATED: Status = Status::new("extrapolated");
    /// The local likelihood has no maximum, so the responses were pulled a little toward ½.
    pub const SEPARATED: Status = Status::new("separated");
    /// The fit goes through all its records, which leaves nothing to tell the noise from.
    pub const SATURATED: Status = Status::new("saturated");
    /// Backfitting stopped before it had settled.
    pub const UNCONVERGED: Status = Status::new("unconverged");
    /// The record, or one in the window, has a response that the family cannot have, and no weight.
    pub const OUT_OF_RANGE: Status = Status::new("out_of_range");

    /// The window, in which responses that the family cannot have weigh nothing.
    #[inline]
    fn frame<'a>(
        &self,
        state: &State,
        window: &'a Window,
        times: &'a mut Vec<f64>,
        weights: &'a mut Vec<f64>,
    ) -> RegressionData<'a> {
        let frame = self.predictors.frame(window, times);
        if state.out_of_range == 0 {
            return frame;
        }
        let weight = |record| frame.weight(record) * f64::from(self.family.admits(frame.y[record]));
        weights.clear();
        weights.extend((0..frame.len()).map(weight));
        frame.with_weights(weights)
    }

    /// Whether standard errors use the noise of the whole window, for a `fresh` model or a kept one.
    fn is_pooled(&self, fresh: bool) -> bool {
        let by_default = self.family == Family::Gaussian && (fresh || self.additive || self.robust > 0);
        match self.variance {
            Some(variance) => variance == Variance::Pooled,
            None => by_default,
        }
    }

    /// How hard the refits of a kept model search.
    fn scheduled_effort(&self) -> Effort {
        if self.refit.is_some() { Effort::Thorough } else { Effort::Quick }
    }

    fn fresh_model(&self, frame: RegressionData<'_>, buffers: &mut FitBuffers) -> Option<WindowModel> {
        (frame.len() >= self.warm_up)
            .then(|| self.model(frame, Effort::Thorough, self.is_pooled(true), buffers))
    }
}

impl Estimator for Smooth {
    const NAME: &'static str = "smooth";
    const VERSION: u32 = 1;
    const CAPABILITIES: &'static [Capability] = &[Capability::Picture];
    type Params = SmoothParams;
    type State = State;
    type Scratch = Scratch;

    fn inputs(params: &SmoothParams) -> Inputs {
        let by = params.by.iter().map(|name| ("by", name.clone()));
        let linear = params.linear.iter().map(|name| ("linear", name.clone()));
        Inputs { extra: by.chain(linear).collect(), ..Inputs::default() }
    }

    fn new(params: &SmoothParams, schema: &Schema) -> Result<Self, SettingError> {
        params.checked(schema)
    }

    fn plan(&self) -> Plan {
        Plan {
            window: if self.answers == Answers::Summary { WindowSize::All } else { WindowSize::default() },
            points: Some(self.predictors.points()),
            // How many records a fit rests on is not known before it is made.
            rows_per_answer: if self.equivalent_kernel { 256 } else { 1 },
            ..Plan::new(self.answers, self.columns())
        }
    }

    fn start(&self) -> State {
        let schedule =
            self.is_scheduled.then(|| Box::new(Schedule::new(self.predictors.points().columns.end)));
        State { schedule, model: None, out_of_range: 0 }
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, scratch: &mut Scratch) {
        if let Some(schedule) = &mut state.schedule {
            schedule.learn(window, change);
        }
        let record = match change {
            Change::Inserted(record, sample) => {
                state.out_of_range += usize::from(!self.family.admits(sample.values[0]));
                record
            }
            Change::Removed(record, sample) => {
                state.out_of_range -= usize::from(!self.family.admits(sample.values[0]));
                if let Some(model) = &mut state.model
                    && model.has_rows()
                {
                    model.records.remove(record);
                }
                return;
            }
        };
        let len = window.len();
        let Scratch { times, weights, buffers, .. } = scratch;
        let Some(schedule) = &mut state.schedule else { return };
        if len < self.warm_up {
            state.model = None;
        } else if state.model.is_none() || schedule.is_due(len, self.refit.unwrap_or(len)) {
            schedule.reset(len);
            let effort = self.scheduled_effort();
            let frame = self.frame(state, window, times, weights);
            state.model = Some(Box::new(self.model(frame, effort, self.is_pooled(false), buffers)));
        } else if let Some(model) = &mut state.model
            && model.has_rows()
        {
            model.records.insert(record, std::iter::repeat(0.0));
            if self.additive {
                self.backfit_new_record(model, self.predictors.frame(window, times), record, buffers);
            } else {
                self.reweigh_new_record(model, self.predictors.frame(window, times), record, buffers);
            }
        }
    }

    fn answer(
        &self,
        state: &State,
        window: &Window,
        question: Question<'_>,
        scratch: &mut Scratch,
        rows: &mut Rows,
    ) {
        let Scratch { times, weights, point, buffers } = scratch;
        let frame = self.frame(state, window, times, weights);
        let is_kept = self.is_scheduled && self.refit.is_some();
        let is_fresh =
            self.answers == Answers::Summary || (matches!(question, Question::Points(_)) && !is_kept);
        let fresh = if is_fresh { self.fresh_model(frame, buffers) } else { None };
        let fitted = FittedWindow {
            smooth: self,
            frame,
            model: fresh.as_ref().or(state.model.as_deref()),
            is_pooled: self.is_pooled(is_fresh),
            has_out_of_range: state.out_of_range > 0
                || matches!(question, Question::Record(sample) if !self.family.admits(sample.values[0])),
        };
        match question {
            Question::Window if is_fresh => {
                for record in 0..frame.len() {
                    let sample = window.get(record, point);
                    rows.date(sample.time);
                    rows.about(sample.values);
                    frame.gather(record, point);
                    fitted.write(point, buffers, rows);
                }
            }
            Question::Window if !window.is_empty() => {
                frame.gather(frame.len() - 1, point);
                fitted.write(point, buffers, rows);
            }
            _ => self
                .predictors
                .each(question, frame.origin, point, rows, |point, rows| fitted.write(point, buffers, rows)),
        }
    }

    fn options(&self, params: &SmoothParams) -> Option<Options> {
        Some(restart::options(self, params))
    }

    fn rebuild(&self, saved: State, window: &Window, changed: &[&str], scratch: &mut Scratch) -> State {
        restart::rebuild(self, saved, window, changed, scratch)
    }

    fn suits(&self, state: &State, window: &Window) -> bool {
        restart::suits(self, state, window)
    }

    fn draw(&self, state: &State, window: &Window, _: &Trace, scratch: &mut Scratch) -> Vec<Panel> {
        let Scratch { times, weights, buffers, .. } = scratch;
        let frame = self.frame(state, window, times, weights);
        let Some(model) = self.fresh_model(frame, buffers) else { return Vec::new() };
        FittedWindow {
            smooth: self,
            frame,
            model: Some(&model),
            is_pooled: self.is_pooled(true),
            has_out_of_range: false,
        }
        .draw(buffers)
    }
}
