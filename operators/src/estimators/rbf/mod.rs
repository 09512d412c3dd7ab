//! Radial basis function networks: `f(x) = β₀ + Σ βⱼ k(|x - ξⱼ| / λⱼ)`, or renormalised, with each
//! kernel divided by the sum of all M.
//!
//! Every record moves its nearest centre in an online k-means, and enters the normal equations of
//! the coefficients, in O(M²). The basis stands still between refits, so a record that leaves can be
//! taken out again. A refit takes the centres from the [`clusters`], chooses the widths, may
//! [`refine`] both, and sums the equations afresh. A prediction costs O(M).

mod basis;
mod clusters;
mod equations;
mod params;
mod refine;
mod refit;
mod restart;

use serde::{Deserialize, Serialize};

use crate::regression::picture::Canvas;
use crate::regression::{Predictors, Schedule, WidthRule};
use crate::{
    Answers, Capability, Cell, Change, Column, ColumnKind, Estimator, Inputs, Options, Panel, Plan, Question,
    Rows, Schema, SettingError, Status, Trace, Window,
};
use basis::{Activations, Basis, BasisShape};
use clusters::Clusters;
use equations::Equations;
pub use params::RbfParams;

/// The `rbf` estimator. Its column is `estimate`, or it lists the network's centres.
#[derive(Debug)]
pub struct Rbf {
    predictors: Predictors,
    shape: BasisShape,
    /// The most centres.
    centres: usize,
    /// The user's own centres, as a column for each predictor.
    given: Option<Vec<Vec<f64>>>,
    rule: WidthRule,
    ridge: f64,
    refine: bool,
    refit: Option<usize>,
    parameters: bool,
}

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    schedule: Schedule,
    /// The time from which the centres count, if time is a predictor.
    origin: i64,
    clusters: Clusters,
    network: Option<Network>,
}

#[derive(Serialize, Deserialize)]
struct Network {
    basis: Basis,
    equations: Equations,
    /// The intercept, and then one for each centre.
    coefficients: Vec<f64>,
}

/// A worker's buffers.
#[derive(Default)]
pub struct Scratch {
    times: Vec<f64>,
    point: Vec<f64>,
    buffers: NetworkBuffers,
}

/// The buffers that a fit needs.
#[derive(Default)]
struct NetworkBuffers {
    activations: Activations,
    point: Vec<f64>,
    factor: Vec<f64>,
    block: equations::Block,
}

/// The fewest records that give an answer.
const WARM_UP: usize = 3;

impl Rbf {
    /// The point is more than four of its kernel's deviations from every centre.
    pub const EXTRAPOLATED: Status = Status::new("extrapolated");

    #[inline]
    fn predict(&self, network: &Network, point: &[f64], activations: &mut Activations) -> Option<f64> {
        network.basis.activate(self.shape, point, activations);
        (activations.total > 0.0).then(|| activations.value(&network.coefficients))
    }

    #[inline]
    fn write_estimate(
        &self,
        network: Option<&Network>,
        point: &[f64],
        activations: &mut Activations,
        rows: &mut Rows,
    ) {
        let Some(network) = network else {
            rows.push(Status::WARMING_UP, []);
            return;
        };
        match self.predict(network, point, activations) {
            Some(estimate) => {
                let status = if activations.nearest > 16.0 { Self::EXTRAPOLATED } else { Status::OK };
                rows.push(status, [Cell::Number(estimate)]);
            }
            None => rows.push(Status::NO_SUPPORT, []),
        }
    }

    /// Adds a row for each centre.
    fn list(&self, network: &Network, origin: i64, rows: &mut Rows) {
        let Network { basis, coefficients, .. } = network;
        let predictors = &self.predictors;
        for (centre, width) in basis.widths.iter().enumerate() {
            let mut cells = vec![Cell::Integer(centre as i64 + 1)];
            cells.extend(basis.centres.iter().enumerate().map(|(axis, column)| match predictors.clock {
                Some(_) if axis == 0 => Cell::Time(origin.saturating_add(column[centre].round() as i64)),
                _ => Cell::Number(column[centre]),
            }));
            let widths =
                basis.units.iter().enumerate().map(|(axis, unit)| width * unit / predictors.unit(axis));
            cells.extend(widths.chain([coefficients[centre + 1], coefficients[0]]).map(Cell::Number));
            rows.push(Status::OK, cells);
        }
    }
}

impl Estimator for Rbf {
    const NAME: &'static str = "rbf";
    const VERSION: u32 = 1;
    const CAPABILITIES: &'static [Capability] = &[Capability::Picture];
    type Params = RbfParams;
    type State = State;
    type Scratch = Scratch;

    fn inputs(params: &RbfParams) -> Inputs {
        Inputs { extra: params.by.iter().map(|name| ("by", name.clone())).collect(), ..Inputs::default() }
    }

    fn new(params: &RbfParams, schema: &Schema) -> Result<Self, SettingError> {
        params.checked(schema)
    }

    fn plan(&self) -> Plan {
        let number = |name: String| Column::new(name, ColumnKind::Number);
        if !self.parameters {
            let plan = Plan::new(Answers::Scores, vec![number("estimate".into())]);
            return Plan { points: Some(self.predictors.points()), ..plan };
        }
        let names = &self.predictors.names;
        let mut columns = vec![Column::new("center", ColumnKind::Integer)];
        columns.extend(names.iter().map(|name| number(format!("center_{name}"))));
        if self.predictors.clock.is_some() {
            columns[1].kind = ColumnKind::Time;
        }
        columns.extend(names.iter().map(|name| number(format!("bandwidth_{name}"))));
        columns.extend(["coefficient", "intercept"].map(|name| number(name.into())));
        Plan { rows_per_answer: self.centres, ..Plan::new(Answers::Summary, columns) }
    }

    fn start(&self) -> State {
        let schedule = Schedule::new(self.predictors.points().columns.end);
        State { schedule, origin: 0, clusters: Clusters::new(self.predictors.len()), network: None }
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, scratch: &mut Scratch) {
        let Scratch { times, point, buffers } = scratch;
        state.schedule.learn(window, change);
        let (sample, sign) = match change {
            Change::Inserted(_, sample) => (sample, 1.0),
            Change::Removed(_, sample) => (sample, -1.0),
        };
        self.predictors.locate(state.origin, sample.time, &sample.values[1..], point);
        if let Some(network) = &mut state.network {
            network.basis.activate(self.shape, point, &mut buffers.activations);
            network.equations.add(&mut buffers.activations, sample.values[0], sign * sample.weight);
        }
        if sign < 0.0 {
            return;
        }
        state.clusters.learn(point, sample.weight);
        if window.len() < WARM_UP {
            state.network = None;
        } else if self.is_due(state, window.len()) {
            self.refit(state, self.predictors.frame(window, times), buffers);
        } else if let Some(network) = &mut state.network {
            // Solving costs O(M³), so a large network does it less often.
            if state.schedule.since().is_multiple_of(network.basis.len().div_ceil(32)) {
                network.equations.solve(self.ridge, &mut buffers.factor, &mut network.coefficients);
            }
        }
    }

    fn answer(
        &self,
        state: &State,
        _: &Window,
        question: Question<'_>,
        scratch: &mut Scratch,
        rows: &mut Rows,
    ) {
        let Scratch { point, buffers: NetworkBuffers { activations, .. }, .. } = scratch;
        match (question, &state.network) {
            (Question::Window, Some(network)) => self.list(network, state.origin, rows),
            (Question::Window, None) => rows.push(Status::WARMING_UP, []),
            (_, network) => self.predictors.each(question, state.origin, point, rows, |point, rows| {
                self.write_estimate(network.as_ref(), point, activations, rows);
            }),
        }
    }

    fn options(&self, params: &RbfParams) -> Option<Options> {
        Some(restart::options(self, params))
    }

    fn suits(&self, state: &State, window: &Window) -> bool {
        restart::suits(self, state, window)
    }

    fn draw(&self, state: &State, window: &Window, _: &Trace, scratch: &mut Scratch) -> Vec<Panel> {
        let Some(network) = &state.network else { return Vec::new() };
        let Scratch { times, point: shifted, buffers } = scratch;
        let predictors = &self.predictors;
        let frame = predictors.frame(window, times);
        let axes = Vec::from_iter(0..predictors.len());
        Canvas { predictors, frame }.panels(&axes, &predictors.response, Some(frame.y), |point| {
            point.clone_into(shifted);
            shifted[0] += predictors.shift(frame.origin, state.origin);
            [self.predict(network, shifted, &mut buffers.activations).unwrap_or(f64::NAN), f64::NAN, f64::NAN]
        })
    }
}
