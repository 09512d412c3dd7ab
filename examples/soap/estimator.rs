//! The estimator: it gathers atoms into frames, and judges each frame before it learns it.
//!
//! A key is a trajectory, a time is a frame, and a record is an atom with the [`VALUES`].

use kernelflow::{
    Answers, Cell, Change, Column, ColumnKind, Estimator, Plan, Question, Rows, Schema, SettingError, Status,
    Window, WindowSize,
};
use serde::{Deserialize, Serialize};

use crate::descriptor::{Atom, Basis, MOST_WIDTHS};
use crate::potential::{Environment, Potential, Verdict};

/// `element` is an index from 0. Every atom repeats its frame's number of `atoms` and its `energy`.
pub const VALUES: [&str; 6] = ["x", "y", "z", "element", "atoms", "energy"];
const ELEMENT: usize = 3;
const ATOMS: usize = 4;
const ENERGY: usize = 5;

/// An atom's `element` is not in the list, so its frame is not learned.
const UNKNOWN_ELEMENT: Status = Status::new("unknown_element");

#[derive(Clone, Debug, clap::Args)]
pub struct SoapParams {
    /// The number of elements, which the trajectory tells.
    #[arg(skip)]
    pub elements: usize,
    /// The radius of an environment, in the units of the positions
    #[arg(long, default_value_t = 4.0)]
    pub cutoff: f64,
    /// The standard deviation of each atom's Gaussian
    #[arg(long, default_value_t = 0.4)]
    pub sigma: f64,
    /// The number of radial functions
    #[arg(long, default_value_t = 6)]
    pub radial: usize,
    /// The highest degree of the spherical harmonics
    #[arg(long, default_value_t = 4)]
    pub degree: usize,
    /// The power of the kernel
    #[arg(long, default_value_t = 2)]
    pub zeta: i32,
    /// What the energy fit adds to the diagonal of its kernel matrix
    #[arg(long, default_value_t = 1e-6)]
    pub ridge: f64,
}

/// Writes a row for each atom of a whole frame, with its `novelty` and the frame's `predicted` energy.
pub struct Soap {
    basis: Basis,
    params: SoapParams,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    potential: Potential,
    /// On the frame that the last record completed, if it did.
    verdict: Option<Result<Verdict, Status>>,
}

impl Soap {
    /// On the atoms from `first` on.
    fn judge(&self, potential: &mut Potential, window: &Window, first: usize) -> Result<Verdict, Status> {
        let atom = |index: usize| {
            let element = (0..self.params.elements).find(|&own| own as f64 == window.column(ELEMENT)[index]);
            let position = [0, 1, 2].map(|axis| window.column(axis)[index]);
            element.map(|element| Atom { element, position }).ok_or(UNKNOWN_ELEMENT)
        };
        let atoms = (first..window.len()).map(atom).collect::<Result<Vec<_>, _>>()?;
        let describe = |atom: &Atom| Environment {
            element: atom.element,
            spectrum: self.basis.describe(atom.position, &atoms),
        };
        let (time, energy) = (window.times()[first], window.column(ENERGY)[first]);
        let environments = atoms.iter().map(describe).collect();
        Ok(potential.add(time, energy, environments, self.params.zeta, self.params.ridge))
    }
}

impl Estimator for Soap {
    const NAME: &'static str = "soap";
    const VERSION: u32 = 1;
    type Params = SoapParams;
    type State = State;
    type Scratch = ();

    fn new(params: &SoapParams, schema: &Schema) -> Result<Self, SettingError> {
        if schema.values != VALUES {
            let allowed = format!("it must be {}", VALUES.join(","));
            return Err(SettingError::new("value", schema.values.join(","), allowed));
        }
        let cutoff = SettingError::within("cutoff", params.cutoff, 1e-3..=1e3)?;
        SettingError::within("zeta", params.zeta, 1..=64)?;
        SettingError::within("ridge", params.ridge, 1e-12..=1e6)?;
        let basis = Basis::new(
            SettingError::within("elements", params.elements, 1..=16)?,
            SettingError::within("radial", params.radial, 1..=16)?,
            SettingError::within("degree", params.degree, 0..=12)?,
            cutoff,
            SettingError::within("sigma", params.sigma, cutoff / MOST_WIDTHS..=cutoff)?,
        );
        Ok(Self { basis, params: params.clone() })
    }

    fn plan(&self) -> Plan {
        let columns = ["novelty", "predicted"].map(|name| Column::new(name, ColumnKind::Number));
        let mut plan = Plan::new(Answers::Updates, columns.into());
        (plan.window, plan.sparse) = (WindowSize::Span(200), true);
        plan
    }

    fn start(&self) -> State {
        State::default()
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, (): &mut ()) {
        match change {
            Change::Removed(_, atom) => {
                state.potential.forget(atom.time);
                state.verdict = None;
            }
            // An atom that comes after a later frame has begun completes nothing.
            Change::Inserted(index, atom) if index + 1 == window.len() => {
                let first = window.times().partition_point(|&time| time < atom.time);
                let whole = (window.len() - first) as f64 == atom.values[ATOMS];
                state.verdict = whole.then(|| self.judge(&mut state.potential, window, first));
            }
            _ => {}
        }
    }

    fn answer(&self, state: &State, window: &Window, _: Question<'_>, (): &mut (), rows: &mut Rows) {
        let verdict = match &state.verdict {
            None => return,
            Some(Err(status)) => return rows.push(status.clone(), []),
            Some(Ok(verdict)) => verdict,
        };
        let mut values = Vec::new();
        for (index, &novelty) in (window.len() - verdict.novelties.len()..).zip(&verdict.novelties) {
            let cells = [novelty, verdict.energy];
            let status = if cells.contains(&None) { Status::WARMING_UP } else { Status::OK };
            rows.about(window.get(index, &mut values).values);
            rows.push(status, cells.map(|cell| cell.map_or(Cell::Empty, Cell::Number)));
        }
    }
}
