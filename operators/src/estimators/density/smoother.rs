//! A kernel density fitted afresh, to any operator's window or to a pool of them.

use super::curve::Curve;
use super::folding::Folding;
use super::{Density, DensityParams, Grid, Scratch, State, widths};
use crate::bandwidth::flat_spread;
use crate::capability::DensitySettings;
use crate::domain::Domain;
use crate::pool::Pool;
use crate::{Bandwidth, Clock, Estimator, Kernel, Sample, Schema, SettingError, Window};

/// A density estimate for some columns of an operator's windows.
#[derive(Debug)]
pub struct DensityFitter {
    density: Density,
    columns: Vec<usize>,
}

/// A [`DensityFitter`]'s estimate from one window or pool.
pub struct FittedDensity {
    /// A pool's own settings, with the widths that the rule gives for all its records.
    density: Option<Density>,
    state: State,
    window: Window,
}

impl DensityFitter {
    /// What is not given is as in the operator's `own` settings, if it has any.
    pub fn new(
        own: Option<&DensitySettings>,
        kernel: Option<Kernel>,
        bandwidth: Option<Bandwidth>,
        schema: &Schema,
        columns: Vec<usize>,
    ) -> Result<Self, SettingError> {
        let inherited = own.map(|own| match &own.bandwidth {
            Bandwidth::Fixed(widths) => {
                Bandwidth::Fixed(columns.iter().map(|&column| widths[column]).collect())
            }
            rule => rule.clone(),
        });
        let domains = columns.iter().map(|&column| own.map_or(Domain::LINE, |own| own.domains[column]));
        let names = columns.iter().map(|&column| schema.values[column].clone());
        let kernel = kernel.or(own.map(|own| own.kernel)).unwrap_or_default();
        let bandwidth = bandwidth.or(inherited).unwrap_or_default();
        let density = Density::plain(kernel, bandwidth, names, domains, schema.weighted)?;
        Ok(Self { density, columns })
    }

    /// Checks a grid against its columns, and tells how many points that has.
    pub fn check(&self, grid: &Grid) -> Result<(Grid, usize), SettingError> {
        let grid = grid.checked(self.columns.len())?;
        let size = grid.size();
        Ok((grid, size))
    }

    /// Whether its first column wraps around.
    pub fn is_circular(&self) -> bool {
        matches!(self.density.domain(0), Domain::Circle(_))
    }

    /// Puts its columns of a record in `point`, and tells whether the record counts.
    #[inline]
    pub fn admit(&self, values: &[f64], point: &mut Vec<f64>) -> bool {
        point.clear();
        for (own, &column) in self.columns.iter().enumerate() {
            let Some(value) = self.density.domain(own).admit(values[column]) else { return false };
            point.push(value);
        }
        true
    }

    /// The estimate from the records that have all its columns.
    pub fn fit(&self, window: &Window) -> FittedDensity {
        let mut values = Vec::new();
        let mut point = Vec::new();
        let mut scratch = Scratch::default();
        let mut own = Window::new(self.columns.len(), window.weights().is_some());
        let mut state = self.density.start();
        // The curve selects the widths once, so the schedule has nothing to do.
        state.selection = None;
        for index in 0..window.len() {
            let sample = window.get(index, &mut values);
            if self.admit(sample.values, &mut point) {
                let change = own.insert(Sample::new(sample.time, &point, sample.weight));
                self.density.learn(&mut state, &own, change, &mut scratch);
            }
        }
        FittedDensity { density: None, state, window: own }
    }

    /// The widths of a pool's estimate. A rule other than Silverman's counts as Scott's.
    pub fn pooled_widths(&self, pool: Option<&Pool>) -> Option<Vec<f64>> {
        let Density { bandwidth, dimensions, deviation, .. } = &self.density;
        let by_rule = |pool: &Pool, column| {
            let spread = match pool.moments(column) {
                (mean, 0.0) => flat_spread(mean),
                (_, spread) => spread,
            };
            let width = spread * bandwidth.factor(pool.records(), *dimensions) / deviation;
            width.clamp(1e-100, self.density.domain(column).length().min(1e100))
        };
        match bandwidth {
            Bandwidth::Fixed(widths) => Some(widths.clone()),
            _ => pool.map(|pool| (0..*dimensions).map(|column| by_rule(pool, column)).collect()),
        }
    }

    /// The widest cells, as a share of the bandwidth, that keep a pooled density within 0.1%.
    pub fn cell_share(&self) -> f64 {
        if self.density.kernel == Kernel::Gaussian { 1.0 / 8.0 } else { 1.0 / 64.0 }
    }

    /// The estimate from a pool of records that it has admitted.
    pub fn fit_pool(&self, pool: &Pool) -> FittedDensity {
        let own = &self.density;
        let widths = Bandwidth::Fixed(self.pooled_widths(Some(pool)).unwrap_or_default());
        let domains = (0..own.dimensions).map(|column| own.domain(column));
        let density = Density::plain(own.kernel, widths, own.names.iter().cloned(), domains, true);
        let whole = Self {
            density: density.expect("the widths are within the limits"),
            columns: (0..own.dimensions).collect(),
        };
        let fitted = whole.fit(&pool.window(|column, value| own.domain(column).confine(value)));
        FittedDensity { density: Some(whole.density), ..fitted }
    }

    /// The curve of an estimate that this smoother has fitted.
    pub fn curve<'a>(&'a self, fitted: &'a FittedDensity) -> Curve<'a> {
        Curve::new(fitted.density.as_ref().unwrap_or(&self.density), &fitted.state, &fitted.window)
    }
}

impl Density {
    /// An exact density without a grid, over columns whose domains are already checked.
    fn plain(
        kernel: Kernel,
        bandwidth: Bandwidth,
        names: impl Iterator<Item = String>,
        domains: impl Iterator<Item = Domain>,
        weighted: bool,
    ) -> Result<Self, SettingError> {
        let schema = Schema { weighted, ..Schema::new(names, Clock::Positions) };
        let density = Self::new(&DensityParams { kernel, bandwidth, ..DensityParams::default() }, &schema)?;
        let domains = Vec::from_iter(domains);
        let selector = widths::selector(&density.bandwidth, &domains);
        // A fit is asked too seldom to repay a lattice.
        Ok(Self { folding: Folding::new(domains, &density.bandwidth)?, selector, accuracy: None, ..density })
    }
}
