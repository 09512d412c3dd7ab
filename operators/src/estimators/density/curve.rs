//! A kernel density as a whole distribution, on any window or on a pool of them.
//!
//! A range's probability sums the kernel's distribution function over the records, and a quantile
//! inverts that by Newton's method. Each costs O(window).

use std::f64::consts::SQRT_2;

use super::domain::Domain;
use super::folding::Folding;
use super::{Density, DensityParams, Grid, State, grid, widths};
use crate::bandwidth::flat_spread;
use crate::numerics::lanes::extent;
use crate::views::Pool;
use crate::{Bandwidth, Clock, Estimator, Kernel, Rows, Sample, Schema, SettingError, Window};

/// Past so many bandwidths, a kernel holds less than 1e-18 of its mass.
const REACH: f64 = 9.0;

/// A density estimate for some columns of an operator's windows.
#[derive(Debug)]
pub struct Smoother {
    density: Density,
    columns: Vec<usize>,
}

/// A [`Smoother`]'s estimate from one window or pool.
pub struct Fitted {
    /// For a pool, with the widths that the rule gives for all its records.
    density: Option<Density>,
    state: State,
    window: Window,
}

/// An estimate, ready to be asked.
pub struct Curve<'a> {
    density: &'a Density,
    state: &'a State,
    window: &'a Window,
    /// One over each column's bandwidth; empty while it warms up.
    scales: Vec<f64>,
}

impl Smoother {
    /// What is not given is as in `own`, the operator's estimator if that is a density.
    pub fn new(
        own: Option<&Density>,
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
        let domains = columns.iter().map(|&column| own.map_or(Domain::LINE, |own| own.domain(column)));
        let names = columns.iter().map(|&column| schema.values[column].clone());
        let (kernel, bandwidth) = (kernel.or(own.map(|own| own.kernel)), bandwidth.or(inherited));
        let density = Density::plain(
            kernel.unwrap_or_default(),
            bandwidth.unwrap_or_default(),
            names,
            domains,
            schema.weighted,
        )?;
        Ok(Self { density, columns })
    }

    /// Checks a grid against its columns, and tells how many points that has.
    pub fn check(&self, grid: &Grid) -> Result<(Grid, usize), SettingError> {
        grid.checked(self.columns.len()).map(|grid| (grid.clone(), grid.size()))
    }

    /// Whether its first column wraps around.
    pub fn is_circular(&self) -> bool {
        matches!(self.density.domain(0), Domain::Circle(_))
    }

    /// Puts its columns of a record in `point`, and tells whether the record counts.
    #[inline]
    pub fn admit(&self, values: &[f64], point: &mut Vec<f64>) -> bool {
        point.clear();
        point.extend(
            self.columns
                .iter()
                .enumerate()
                .map_while(|(own, &column)| self.density.domain(own).admit(values[column])),
        );
        point.len() == self.columns.len()
    }

    /// The estimate from the records that have all its columns.
    pub fn fit(&self, window: &Window) -> Fitted {
        let (mut values, mut point, mut scratch) = Default::default();
        let (mut own, mut state) =
            (Window::new(self.columns.len(), window.weights().is_some()), self.density.start());
        // Its curve selects the widths once, so the schedule has nothing to do.
        state.selection = None;
        for index in 0..window.len() {
            let sample = window.get(index, &mut values);
            if self.admit(sample.values, &mut point) {
                let change = own.insert(Sample::new(sample.time, &point, sample.weight));
                self.density.learn(&mut state, &own, change, &mut scratch);
            }
        }
        Fitted { density: None, state, window: own }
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
    pub fn fit_pool(&self, pool: &Pool) -> Fitted {
        let own = &self.density;
        let widths = Bandwidth::Fixed(self.pooled_widths(Some(pool)).unwrap_or_default());
        let domains = (0..own.dimensions).map(|column| own.domain(column));
        let density = Density::plain(own.kernel, widths, own.names.iter().cloned(), domains, true);
        let whole = Self {
            density: density.expect("the widths are within the limits"),
            columns: (0..own.dimensions).collect(),
        };
        let fitted = whole.fit(&pool.window(|column, value| own.domain(column).confine(value)));
        Fitted { density: Some(whole.density), ..fitted }
    }

    /// For what it has fitted.
    pub fn curve<'a>(&'a self, fitted: &'a Fitted) -> Curve<'a> {
        Curve::new(fitted.density.as_ref().unwrap_or(&self.density), &fitted.state, &fitted.window)
    }
}

impl Density {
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
        Ok(Self { folding: Folding::new(domains, &density.bandwidth)?, selector, ..density })
    }
}

impl<'a> Curve<'a> {
    /// From a key of the operator `density`.
    pub fn new(density: &'a Density, state: &'a State, window: &'a Window) -> Self {
        let mut scales = Vec::new();
        density.fresh_scales(state, state.folded.as_deref().unwrap_or(window), &mut scales);
        Self { density, state, window, scales }
    }

    /// Each column's bandwidth. There are none while it warms up.
    pub fn widths(&self) -> Vec<f64> {
        self.scales.iter().map(|scale| 1.0 / scale).collect()
    }

    fn records(&self) -> &Window {
        self.state.folded.as_deref().unwrap_or(self.window)
    }

    /// The points of a checked grid, end to end. There are none while it warms up.
    pub fn grid(&self, grid: &Grid) -> Vec<f64> {
        let Density { kernel, .. } = self.density;
        let span = |column| {
            grid::span(
                self.records().column(column),
                self.density.domain(column),
                self.scales[column],
                *kernel,
            )
        };
        if self.scales.is_empty() { Vec::new() } else { grid.points(span, &mut Vec::new()).to_vec() }
    }

    /// A row for each point, with the log density in its first cell.
    pub fn densities(&self, points: &[f64]) -> Rows {
        let mut rows = Rows::new(self.density.plan().columns.len());
        self.density.score(self.state, self.records(), points, &self.scales, &mut Vec::new(), &mut rows);
        rows
    }

    /// The probability of the first column from `low` to `high`, which may be infinite. On a
    /// circle the range runs upward from `low`, past the full turn if need be.
    pub fn probability(&self, low: f64, high: f64) -> Option<f64> {
        let (domain, &scale) = (self.density.domain(0), self.scales.first()?);
        let (ends, length) = (domain.ends(), domain.length());
        let (low, high) = match domain {
            Domain::Circle(turn) if low.is_finite() && high.is_finite() && high - low < turn => {
                (domain.confine(low), domain.confine(low) + domain.confine(high - low))
            }
            Domain::Circle(_) if (high - low).is_finite() => ends,
            _ => (low.clamp(ends.0, ends.1), high.clamp(ends.0, ends.1)),
        };
        // The range has an image in each copy of the domain that a kernel reaches.
        let (mut below, mut above, mut mass) = ([low, high], [low, high], self.mass(low, high));
        for _ in 0..if domain == Domain::LINE { 0 } else { 1 + (REACH / (length * scale)).ceil() as usize } {
            (below, above) = match domain {
                Domain::Circle(turn) => (below.map(|end| end - turn), above.map(|end| end + turn)),
                Domain::Interval(..) => (
                    [above[1], above[0]].map(|end| 2.0 * ends.0 - end),
                    [below[1], below[0]].map(|end| 2.0 * ends.1 - end),
                ),
            };
            mass += self.mass(below[0], below[1]) + self.mass(above[0], above[1]);
        }
        Some(mass.min(1.0))
    }

    /// Of the kernels as they lie, without folding. It is 0 unless `low` is below `high`.
    fn mass(&self, low: f64, high: f64) -> f64 {
        let (records, kernel, scale) = (self.records(), self.density.kernel, self.scales[0]);
        let share = |value: f64| match ((low - value) * scale, (high - value) * scale) {
            // In the lower tail, a small mass keeps its digits.
            (from, to) if from > 0.0 => cumulative(kernel, -from) - cumulative(kernel, -to),
            (from, to) => cumulative(kernel, to) - cumulative(kernel, from),
        };
        let terms =
            records.column(0).iter().enumerate().map(|(index, &value)| records.weight(index) * share(value));
        if low < high { terms.sum::<f64>() / self.state.moments.weight() } else { 0.0 }
    }

    /// The value of the first column below which lies the share `level`. A circle starts at 0.
    pub fn quantile(&self, level: f64) -> Option<f64> {
        let (domain, width, values) =
            (self.density.domain(0), 1.0 / self.scales.first()?, self.records().column(0));
        let (mut low, mut high) = match (domain, extent(values)) {
            (Domain::Circle(turn), _) => (0.0, turn),
            (_, (least, most)) => {
                (domain.confine(least - REACH * width), domain.confine(most + REACH * width))
            }
        };
        let rank = ((level * values.len() as f64) as usize).min(values.len() - 1);
        let mut x = *values.to_vec().select_nth_unstable_by(rank, f64::total_cmp).1;
        // Enough to bisect across the whole range of an f64.
        for _ in 0..2200 {
            let excess = self.probability(f64::NEG_INFINITY, x)? - level;
            *(if excess < 0.0 { &mut low } else { &mut high }) = x;
            let slope = self.densities(&[x]).get(0).cells[0].number().map_or(0.0, f64::exp);
            let next = Some(x - excess / slope)
                .filter(|next| (low..=high).contains(next))
                .unwrap_or(low.midpoint(high));
            if (std::mem::replace(&mut x, next) - next).abs() <= 1e-9 * width || excess.abs() < 1e-14 * level
            {
                break;
            }
        }
        Some(x)
    }
}

/// The distribution function of a kernel in one dimension, at `t` bandwidths.
fn cumulative(kernel: Kernel, t: f64) -> f64 {
    let (u, cube) = (t.clamp(-1.0, 1.0), t.abs().min(1.0).powi(3));
    match kernel {
        Kernel::Gaussian if t > REACH => 1.0,
        Kernel::Gaussian => 0.5 * libm::erfc(-t / SQRT_2),
        _ if t.abs() >= 1.0 => f64::from(t > 0.0),
        Kernel::Uniform => 0.5 + 0.5 * u,
        Kernel::Epanechnikov => 0.5 + 0.75 * u * (1.0 - u * u / 3.0),
        Kernel::Tricube => 0.5 + 70.0 / 81.0 * u * (1.0 - cube * (0.75 - cube * (3.0 / 7.0 - cube / 10.0))),
    }
}
