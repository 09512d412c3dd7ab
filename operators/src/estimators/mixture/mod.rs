//! Gaussian mixtures by online EM.
//!
//! `f(x) = Σₖ πₖ N(x; μₖ, Σₖ)`. A new record's responsibilities are added to the sufficient
//! statistics and kept, so that they can be taken out when it leaves; an M-step follows each
//! record. Four times as the window turns over, one batch pass brings all responsibilities
//! up to date. Now and then a review tries other fits and keeps one with a better BIC. The
//! cost is O(components · dimensions³) a record, amortised, whatever the window.

pub(crate) mod batch;
mod model;
mod online;
mod params;
mod pass;
mod picture;
mod restart;
mod scale;
mod search;
mod slotted;
mod statistics;
mod steps;

use crate::Covariance;
use crate::capability::MixtureSettings;
use crate::{
    Answers, Capability, Cell, Change, Column, ColumnKind, Estimator, Options, Panel, Plan, Points, Question,
    Rows, Schema, SettingError, Status, Trace, Window, WindowSize, limits,
};
use model::{MixtureModel, MixtureShape};
use online::State;
pub use params::{Components, MixtureParams};
use scale::ColumnScales;
use search::{BatchEm, Start};
use steps::Posterior;

/// A component's least deviation is at most this share of its column's. On a flat column it is that.
pub(crate) const MAX_FLOOR_RATIO: f64 = 0.25;

/// The `mixture` estimator. Its columns are `component`, `probability` and `log_density`.
#[derive(Debug)]
pub struct Mixture {
    shape: MixtureShape,
    /// Whether BIC chooses the number of components.
    auto: bool,
    /// The records needed for a first fit.
    warm_up: usize,
    start: Option<Start>,
    forgetting: f64,
    parameters: bool,
    converge: bool,
    names: Vec<String>,
}

/// A worker's buffers.
#[derive(Default)]
pub struct Scratch {
    posterior: Posterior,
    search: BatchEm,
    masses: Vec<f64>,
    sample: Vec<f64>,
    converged: MixtureModel,
    scale: ColumnScales,
}

impl Mixture {
    /// The upper triangle of a covariance matrix, row by row.
    fn entries(&self) -> impl Iterator<Item = (usize, usize)> {
        let d = self.shape.dimensions;
        (0..d).flat_map(move |a| (a..d).map(move |b| (a, b)))
    }

    fn parameter_columns(&self) -> Vec<Column> {
        let mut names = vec!["weight".to_owned()];
        names.extend(self.names.iter().map(|name| format!("mean_{name}")));
        for (a, b) in self.entries() {
            if a == b {
                names.push(format!("variance_{}", self.names[a]));
            } else {
                names.push(format!("covariance_{}_{}", self.names[a], self.names[b]));
            }
        }
        columns(names)
    }

    /// A component's cells for the parameter columns that follow `component`.
    fn parameters_of(&self, model: &MixtureModel, slot: usize) -> impl Iterator<Item = Cell> {
        let covariances = self.entries().map(move |(a, b)| model.covariance(slot, a, b));
        let means = model.means.slot(slot);
        [model.weights[slot]].into_iter().chain(means).chain(covariances).map(Cell::Number)
    }
}

/// The column `component`, and then one of numbers for each name.
fn columns(numbers: impl IntoIterator<Item = String>) -> Vec<Column> {
    let numbers = numbers.into_iter().map(|name| Column::new(name, ColumnKind::Number));
    [Column::new("component", ColumnKind::Integer)].into_iter().chain(numbers).collect()
}

impl Estimator for Mixture {
    const NAME: &'static str = "mixture";
    const VERSION: u32 = 1;
    const CAPABILITIES: &'static [Capability] = &[Capability::Mixture];
    type Params = MixtureParams;
    type State = State;
    type Scratch = Scratch;

    fn new(params: &MixtureParams, schema: &Schema) -> Result<Self, SettingError> {
        params.checked(schema)
    }

    fn plan(&self) -> Plan {
        let mut plan = if self.parameters {
            Plan {
                rows_per_answer: self.shape.slots,
                ..Plan::new(Answers::Summary, self.parameter_columns())
            }
        } else {
            Plan {
                points: Some(Points::of(0..self.names.len())),
                ..Plan::new(Answers::Scores, columns(["probability".into(), "log_density".into()]))
            }
        };
        if self.forgetting < 1.0 {
            // Records leave once forgetting has left them a thousandth of their weight.
            let remembered = 1e-3f64.log(self.forgetting) as usize;
            plan.window = WindowSize::Count(remembered.clamp(self.warm_up, limits::WINDOW));
        }
        plan
    }

    fn start(&self) -> State {
        State::new(self.shape)
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, scratch: &mut Scratch) {
        match change {
            Change::Inserted(index, sample) => state.insert(self, window, index, sample, scratch),
            Change::Removed(index, sample) => state.remove(self, window, index, sample, scratch),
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
        let fitted = state.is_fitted();
        if fitted && self.converge {
            state.converge(self, window, scratch);
        }
        let model = if self.converge { &scratch.converged } else { &state.model };
        match question {
            Question::Window if !fitted => rows.push(Status::WARMING_UP, []),
            Question::Window => {
                for slot in model.live() {
                    let component = [Cell::Integer(slot as i64)];
                    rows.push(Status::OK, component.into_iter().chain(self.parameters_of(model, slot)));
                }
            }
            _ => {
                for point in question.points().chunks_exact(self.shape.dimensions) {
                    rows.about(point);
                    if !fitted {
                        rows.push(Status::WARMING_UP, []);
                        continue;
                    }
                    model.posterior_at(point, &mut scratch.posterior);
                    let posterior = &scratch.posterior;
                    let likeliest = posterior.likeliest;
                    rows.push(
                        Status::OK,
                        [
                            Cell::Integer(likeliest as i64),
                            Cell::Number(posterior.responsibilities[likeliest]),
                            Cell::Number(posterior.log_density()),
                        ],
                    );
                }
            }
        }
    }

    fn options(&self, params: &MixtureParams) -> Option<Options> {
        Some(restart::options(self, params))
    }

    fn rebuild(&self, saved: State, window: &Window, changed: &[&str], scratch: &mut Scratch) -> State {
        restart::rebuild(self, saved, window, changed, scratch)
    }

    fn suits(&self, state: &State, window: &Window) -> bool {
        restart::suits(self, state, window)
    }

    fn mixture_parameters(
        &self,
        state: &State,
        window: &Window,
        scratch: &mut Scratch,
    ) -> Option<(Vec<Column>, Rows)> {
        Some(batch::parameters(self, state, window, scratch))
    }

    fn mixture_settings(&self) -> Option<MixtureSettings> {
        Some(MixtureSettings {
            components: self.shape.slots,
            auto: self.auto,
            covariance: self.shape.covariance,
        })
    }

    fn draw(&self, state: &State, window: &Window, _: &Trace, scratch: &mut Scratch) -> Vec<Panel> {
        if !state.is_fitted() {
            return Vec::new();
        }
        if self.converge {
            state.converge(self, window, scratch);
        }
        let model = if self.converge { &scratch.converged } else { &state.model };
        self.picture(model, window, &mut scratch.posterior)
    }
}
