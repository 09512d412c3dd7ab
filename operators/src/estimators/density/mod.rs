//! Kernel density estimation over the window.
//!
//! `f(x) = Σ wᵢ K((x - xᵢ) / h) / (Σ wᵢ · Π hⱼ)`, with a radial kernel `K` and a bandwidth for
//! each column. The sum costs O(window · dimensions) a record. The Gaussian kernel costs O(1) wherever [`lattice`]
//! can bound its error: in one dimension by 1e-10, and in one or two by a tolerance.
//! Bounded and circular columns are handled by [`folding`].

mod cumulative;
pub(crate) mod curve;
pub(crate) mod exact;
mod folding;
mod lattice;
mod picture;
mod restart;
pub(crate) mod smoother;
mod sum;
mod widths;

use serde::{Deserialize, Serialize};

use crate::bandwidth::{Moments, Selection, Selector};
use crate::capability::DensitySettings;
use crate::domain::{Domain, Domains};
use crate::grid::{self, Grid};
use crate::numerics::log_product;
use crate::{
    Answers, Bandwidth, Capability, Cell, Change, Column, ColumnKind, Distribution, Estimator, Kernel,
    Options, Panel, Plan, Points, Question, Rows, Schema, SettingError, Status, Trace, Window,
};
use exact::ScaledSum;
use folding::Folding;
use lattice::{Accuracy, DensityLattice};

/// The record or point lies outside `--bounds`. Such a record is not learned.
const OUT_OF_BOUNDS: Status = Status::new("out_of_bounds");

/// Score each record by the kernel density of the window before it
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct DensityParams {
    /// The kernel that is put on each record
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub kernel: Kernel,
    /// A width in the data's units (or one for each column), scott, silverman, likelihood (by cross-validation) or sheather-jones
    #[arg(long, value_name = "NUMBER|RULE", default_value_t)]
    pub bandwidth: Bandwidth,
    /// The largest error allowed in a log density; above 0, large windows cost no more than small ones
    #[arg(long, default_value_t)]
    pub tolerance: f64,
    /// Write each key's curve at N points across its window, or from LOW to HIGH; a list gives each column its own axis
    #[arg(long, value_name = "N|LOW:HIGH:N", allow_hyphen_values = true)]
    pub grid: Option<Grid>,
    /// Add each column's bandwidth to the results
    #[arg(long)]
    pub explain: bool,
    /// The bounded and circular columns.
    #[command(flatten)]
    pub domains: Domains,
}

/// The `density` estimator. Its first column is `log_density`.
#[derive(Debug)]
pub struct Density {
    kernel: Kernel,
    bandwidth: Bandwidth,
    selector: Option<Selector>,
    explain: bool,
    names: Vec<String>,
    dimensions: usize,
    log_volume: f64,
    /// The kernel's standard deviation, in bandwidths.
    deviation: f64,
    /// What the tolerance demands of a lattice. Without it, every sum is over the records.
    accuracy: Option<Accuracy>,
    grid: Option<Grid>,
    folding: Option<Folding>,
    weighted: bool,
}

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    moments: Moments,
    selection: Option<Box<Selection>>,
    lattice: Option<Box<DensityLattice>>,
    /// With bounded or circular columns, this stands in for the engine's window.
    folded: Option<Box<Window>>,
}

/// A worker's buffers.
#[derive(Default)]
pub struct Scratch {
    /// One over each column's bandwidth.
    scales: Vec<f64>,
    points: Vec<f64>,
    /// One record or point, folded.
    row: Vec<f64>,
}

impl Density {
    fn domain(&self, column: usize) -> Domain {
        self.folding.as_ref().map_or(Domain::LINE, |folding| folding.domains[column])
    }

    /// The ends of a grid along a column for which the user gave none.
    fn grid_range(&self, window: &Window, scales: &[f64], column: usize) -> (f64, f64) {
        grid::span(window.column(column), self.domain(column), scales[column], self.kernel)
    }

    /// The columns of the window that the kernel is summed over, which is the folded one if there is one.
    fn stored_columns(&self) -> usize {
        self.folding.as_ref().map_or(self.dimensions, Folding::columns)
    }

    /// The columns whose spread is followed. A given bandwidth needs none.
    fn moment_columns(&self) -> usize {
        if matches!(self.bandwidth, Bandwidth::Fixed(_)) { 0 } else { self.stored_columns() }
    }

    /// The cells in a row.
    fn row_width(&self) -> usize {
        1 + if self.explain { self.dimensions } else { 0 }
    }

    /// Adds a row for each of the `points`. Empty `scales` mean that the key is warming up.
    fn score(
        &self,
        state: &State,
        window: &Window,
        points: &[f64],
        scales: &[f64],
        row: &mut Vec<f64>,
        rows: &mut Rows,
    ) {
        for point in points.chunks_exact(self.dimensions) {
            rows.about(point);
            let sum = match &self.folding {
                Some(folding) if !folding.admit(point, row) => Err(OUT_OF_BOUNDS),
                _ if scales.is_empty() => Err(Status::WARMING_UP),
                Some(folding) => {
                    self.folded_sum(folding, state, window, row, scales).ok_or(Status::NO_SUPPORT)
                }
                None => self.sum(state, window, point, scales).ok_or(Status::NO_SUPPORT),
            };
            let (status, log_density) = match sum {
                Ok(sum) => (Status::OK, Cell::Number(self.log_density(sum, scales, state.moments.weight()))),
                Err(status) => (status, Cell::Empty),
            };
            if self.explain {
                let widths = scales.iter().map(|scale| Cell::Number(1.0 / scale));
                rows.push(status, [log_density].into_iter().chain(widths));
            } else {
                rows.push(status, Some(log_density));
            }
        }
    }

    #[inline(always)]
    fn log_density(&self, ScaledSum { sum, log_unit }: ScaledSum, scales: &[f64], weight: f64) -> f64 {
        let log = match *scales {
            [scale] => log_product([scale, sum, 1.0 / weight].into_iter()),
            _ => log_product(scales.iter().copied().chain([sum, 1.0 / weight])),
        };
        log + (log_unit - self.log_volume)
    }
}

impl Estimator for Density {
    const NAME: &'static str = "density";
    const VERSION: u32 = 1;
    const CAPABILITIES: &'static [Capability] = &[Capability::Distribution, Capability::Picture];
    type Params = DensityParams;
    type State = State;
    type Scratch = Scratch;

    fn new(params: &DensityParams, schema: &Schema) -> Result<Self, SettingError> {
        let (kernel, dimensions) = (params.kernel, schema.values.len());
        let tolerance = SettingError::within("tolerance", params.tolerance, 0.0..=1.0)?;
        let bandwidth = params.bandwidth.checked(dimensions)?;
        let domains = params.domains.checked(&schema.values)?;
        Ok(Self {
            kernel,
            selector: widths::selector(&bandwidth, &domains),
            explain: params.explain,
            names: schema.values.clone(),
            folding: Folding::new(domains, &bandwidth)?,
            weighted: schema.weighted,
            bandwidth,
            dimensions,
            log_volume: kernel.log_volume(dimensions),
            deviation: kernel.deviation(dimensions),
            accuracy: if kernel == Kernel::Gaussian { Accuracy::new(tolerance, dimensions) } else { None },
            grid: params.grid.as_ref().map(|grid| grid.checked(dimensions)).transpose()?,
        })
    }

    fn plan(&self) -> Plan {
        let mut columns = vec![Column::new("log_density", ColumnKind::Number)];
        if self.explain {
            for name in &self.names {
                columns.push(Column::new(format!("bandwidth_{name}"), ColumnKind::Number));
            }
        }
        let plan = Plan::new(Answers::Scores, columns);
        match &self.grid {
            Some(grid) => Plan { answers: Answers::Summary, rows_per_answer: grid.size(), ..plan },
            None => Plan { points: Some(Points::of(0..self.dimensions)), ..plan },
        }
    }

    fn start(&self) -> State {
        State {
            moments: Moments::new(self.moment_columns()),
            selection: self.selector.is_some().then(Box::default),
            lattice: None,
            folded: self
                .folding
                .is_some()
                .then(|| Box::new(Window::new(self.stored_columns(), self.weighted))),
        }
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, scratch: &mut Scratch) {
        let (window, change) = match (&self.folding, state.folded.as_deref_mut()) {
            (Some(folding), Some(folded)) => {
                let Some(change) = folding.follow(folded, change, &mut scratch.row) else { return };
                (&*folded, change)
            }
            _ => (window, change),
        };
        state.moments.learn(window, change);
        if let (Some(selector), Some(selection)) = (&self.selector, &mut state.selection) {
            selector.learn(selection, window, &state.moments, change);
        }
        let Some(accuracy) = &self.accuracy else { return };
        if let Some(lattice) = &mut state.lattice {
            lattice.learn(accuracy, change);
        }
        let weight = state.moments.weight();
        if window.len() < accuracy.min_window() / 2 {
            state.lattice = None;
            return;
        }
        if !matches!(change, Change::Inserted(..)) || window.len() < accuracy.min_window() {
            return;
        }
        let Scratch { scales, points, .. } = scratch;
        let lattice = state.lattice.as_deref();
        if lattice.is_none_or(|lattice| lattice.is_due_for_check(weight))
            && self.scales(&state.moments, state.selection.as_deref(), scales)
            && lattice.is_none_or(|lattice| lattice.is_stale(accuracy, scales, weight))
        {
            state.lattice = Some(Box::new(DensityLattice::build(accuracy, window, scales, weight, points)));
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
        let Scratch { scales, points, row } = scratch;
        let window = state.folded.as_deref().unwrap_or(window);
        let warm = match question {
            Question::Record(_) => self.scales(&state.moments, state.selection.as_deref(), scales),
            _ => self.fresh_scales(state, window, scales),
        };
        let points = match (&self.grid, question) {
            (Some(grid), Question::Window) => {
                if !warm {
                    rows.push(Status::WARMING_UP, []);
                    return;
                }
                grid.points(|column| self.grid_range(window, scales, column), points)
            }
            _ => question.points(),
        };
        self.score(state, window, points, scales, row, rows);
    }

    fn prefetch(&self, state: &State) -> u64 {
        state.moments.prefetch() ^ state.lattice.as_ref().map_or(0, |lattice| lattice.prefetch())
    }

    fn options(&self, params: &DensityParams) -> Option<Options> {
        Some(restart::options(self, params))
    }

    fn suits(&self, state: &State, window: &Window) -> bool {
        restart::suits(self, state, window)
    }

    fn distribution<'a>(
        &'a self,
        state: &'a State,
        window: &'a Window,
    ) -> Option<Box<dyn Distribution + 'a>> {
        Some(Box::new(curve::Curve::new(self, state, window)))
    }

    fn density_settings(&self) -> Option<DensitySettings> {
        let domains = (0..self.names.len()).map(|column| self.domain(column)).collect();
        Some(DensitySettings { kernel: self.kernel, bandwidth: self.bandwidth.clone(), domains })
    }

    fn draw(&self, state: &State, window: &Window, _: &Trace, scratch: &mut Scratch) -> Vec<Panel> {
        let folded = state.folded.as_deref().unwrap_or(window);
        if !self.fresh_scales(state, folded, &mut scratch.scales) {
            return Vec::new();
        }
        let ranges = Vec::from_iter(
            (0..self.dimensions).map(|column| self.grid_range(folded, &scratch.scales, column)),
        );
        picture::picture(&self.names, folded, &ranges, |points| {
            let mut rows = Rows::new(self.row_width());
            self.score(state, folded, points, &scratch.scales, &mut scratch.row, &mut rows);
            rows.iter().map(|row| row.cells[0].number().map_or(0.0, f64::exp)).collect()
        })
    }
}
