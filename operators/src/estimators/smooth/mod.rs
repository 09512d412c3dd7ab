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
use crate::regression::{Frame, Predictors, Rule, Schedule};
use crate::{
    Answers, Change, Estimator, Inputs, Options, Panel, Plan, Question, Rows, Schema, SettingError, Status,
    Trace, Window, WindowSize,
};
use answer::Reader;
pub use family::Family;
use local::{Local, Smoother};
use model::Model;
pub use params::{SmoothParams, Variance};

/// The `smooth` estimator. Its columns are `estimate` and `std_error`, and then those asked for.
#[derive(Debug)]
pub struct Smooth {
    predictors: Predictors,
    /// There is one, unless the fit is additive.
    terms: Vec<Smoother>,
    additive: bool,
    reach: Reach,
    family: Family,
    /// The number of robustness passes.
    robust: usize,
    variance: Option<Variance>,
    /// The fewest records that give an answer.
    warm_up: usize,
    /// Whether a key keeps a model, and the records between its refits if the user gave them.
    is_scheduled: bool,
    refit: Option<usize>,
    answers: Answers,
    slopes: bool,
    explain: bool,
    equivalent_kernel: bool,
}

#[derive(Debug)]
enum Reach {
    Rule(Rule),
    Neighbors { standardize: bool },
}

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    schedule: Option<Box<Schedule>>,
    model: Option<Box<Model>>,
    /// The window's records whose response the family cannot have.
    strays: usize,
}

/// A worker's buffers.
#[derive(Default)]
pub struct Scratch {
    times: Vec<f64>,
    weights: Vec<f64>,
    point: Vec<f64>,
    work: Work,
}

/// Those that a fit needs.
#[derive(Default)]
struct Work {
    local: Local,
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
    ) -> Frame<'a> {
        let frame = self.predictors.frame(window, times);
        if state.strays == 0 {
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
        self.variance.map_or(by_default, |variance| variance == Variance::Pooled)
    }

    /// How hard the refits of a kept model search.
    fn scheduled_effort(&self) -> Effort {
        if self.refit.is_some() { Effort::Thorough } else { Effort::Quick }
    }

    fn fresh_model(&self, frame: Frame<'_>, work: &mut Work) -> Option<Model> {
        (frame.len() >= self.warm_up).then(|| self.model(frame, Effort::Thorough, self.is_pooled(true), work))
    }
}

impl Estimator for Smooth {
    const NAME: &'static str = "smooth";
    const VERSION: u32 = 1;
    type Params = SmoothParams;
    type State = State;
    type Scratch = Scratch;

    fn inputs(params: &SmoothParams) -> Inputs {
        let named = [("by", &params.by), ("linear", &params.linear)].into_iter();
        let extra = named.flat_map(|(option, names)| names.iter().map(move |name| (option, name.clone())));
        Inputs { extra: extra.collect(), ..Inputs::default() }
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
        State { schedule, model: None, strays: 0 }
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, scratch: &mut Scratch) {
        state.schedule.iter_mut().for_each(|schedule| schedule.learn(window, change));
        let record = match change {
            Change::Inserted(record, sample) => {
                state.strays += usize::from(!self.family.admits(sample.values[0]));
                record
            }
            Change::Removed(record, sample) => {
                state.strays -= usize::from(!self.family.admits(sample.values[0]));
                return state
                    .model
                    .iter_mut()
                    .filter(|model| model.records.width() > 0)
                    .for_each(|model| model.records.remove(record));
            }
        };
        let (len, Scratch { times, weights, work, .. }) = (window.len(), scratch);
        let Some(schedule) = &mut state.schedule else { return };
        if len < self.warm_up {
            state.model = None;
        } else if state.model.is_none() || schedule.is_due(len, self.refit.unwrap_or(len)) {
            schedule.reset(len);
            let effort = self.scheduled_effort();
            let frame = self.frame(state, window, times, weights);
            state.model = Some(Box::new(self.model(frame, effort, self.is_pooled(false), work)));
        } else if let Some(model) = state.model.as_mut().filter(|model| model.records.width() > 0) {
            model.records.insert(record, std::iter::repeat(0.0));
            if self.additive {
                self.share_out(model, self.predictors.frame(window, times), record, work);
            } else {
                self.weigh_newcomer(model, self.predictors.frame(window, times), record, work);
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
        let Scratch { times, weights, point, work } = scratch;
        let frame = self.frame(state, window, times, weights);
        let is_kept = self.is_scheduled && self.refit.is_some();
        let is_fresh =
            self.answers == Answers::Summary || (matches!(question, Question::Points(_)) && !is_kept);
        let fresh = is_fresh.then(|| self.fresh_model(frame, work)).flatten();
        let reader = Reader {
            smooth: self,
            frame,
            model: fresh.as_ref().or(state.model.as_deref()),
            is_pooled: self.is_pooled(is_fresh),
            has_strays: state.strays > 0
                || matches!(question, Question::Record(sample) if !self.family.admits(sample.values[0])),
        };
        match question {
            Question::Window if is_fresh => {
                for record in 0..frame.len() {
                    let sample = window.get(record, point);
                    rows.date(sample.time);
                    rows.about(sample.values);
                    frame.gather(record, point);
                    reader.write(point, work, rows);
                }
            }
            Question::Window if !window.is_empty() => {
                frame.gather(frame.len() - 1, point);
                reader.write(point, work, rows);
            }
            _ => self
                .predictors
                .each(question, frame.origin, point, rows, |point, rows| reader.write(point, work, rows)),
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
        let Scratch { times, weights, work, .. } = scratch;
        let frame = self.frame(state, window, times, weights);
        let Some(model) = self.fresh_model(frame, work) else { return Vec::new() };
        Reader {
            smooth: self,
            frame,
            model: Some(&model),
            is_pooled: self.is_pooled(true),
            has_strays: false,
        }
        .draw(work)
    }
}
