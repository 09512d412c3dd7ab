//! A kernel density as a whole distribution.
//!
//! A range's probability sums the kernel's distribution function over the records, and a quantile
//! inverts that by Newton's method. Each costs O(window).

use std::f64::consts::SQRT_2;

use super::{Density, Grid, State};
use crate::domain::Domain;
use crate::numerics::lanes::extent;
use crate::{Estimator, Kernel, Rows, Window};

/// Past so many bandwidths, a kernel holds less than 1e-18 of its mass.
const REACH: f64 = 9.0;

/// An estimate, ready to be asked.
pub struct Curve<'a> {
    density: &'a Density,
    state: &'a State,
    window: &'a Window,
    /// One over each column's bandwidth; empty while it warms up.
    scales: Vec<f64>,
}

impl<'a> Curve<'a> {
    /// The estimate of a key of the operator `density`.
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
        let mut points = Vec::new();
        if !self.scales.is_empty() {
            grid.points(|column| self.density.grid_range(self.records(), &self.scales, column), &mut points);
        }
        points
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
        let domain = self.density.domain(0);
        let scale = *self.scales.first()?;
        let (ends, length) = (domain.ends(), domain.length());
        let (low, high) = match domain {
            Domain::Circle(turn) if low.is_finite() && high.is_finite() && high - low < turn => {
                (domain.confine(low), domain.confine(low) + domain.confine(high - low))
            }
            Domain::Circle(_) if (high - low).is_finite() => ends,
            _ => (low.clamp(ends.0, ends.1), high.clamp(ends.0, ends.1)),
        };
        // The range has an image in each copy of the domain that a kernel reaches.
        let copies = if domain == Domain::LINE { 0 } else { 1 + (REACH / (length * scale)).ceil() as usize };
        let mut below = [low, high];
        let mut above = [low, high];
        let mut mass = self.mass(low, high);
        for _ in 0..copies {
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

    /// The kernels' mass in a range, without folding. It is 0 unless `low` is below `high`.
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
        let domain = self.density.domain(0);
        let width = 1.0 / self.scales.first()?;
        let values = self.records().column(0);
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
            if excess < 0.0 {
                low = x;
            } else {
                high = x;
            }
            let slope = self.densities(&[x]).get(0).cells[0].number().map_or(0.0, f64::exp);
            let newton = x - excess / slope;
            let next = if (low..=high).contains(&newton) { newton } else { low.midpoint(high) };
            let moved = (x - next).abs();
            x = next;
            if moved <= 1e-9 * width || excess.abs() < 1e-14 * level {
                break;
            }
        }
        Some(x)
    }
}

/// The distribution function of a kernel in one dimension, at `t` bandwidths.
fn cumulative(kernel: Kernel, t: f64) -> f64 {
    let u = t.clamp(-1.0, 1.0);
    let cube = t.abs().min(1.0).powi(3);
    match kernel {
        Kernel::Gaussian if t > REACH => 1.0,
        Kernel::Gaussian => 0.5 * libm::erfc(-t / SQRT_2),
        _ if t.abs() >= 1.0 => f64::from(t > 0.0),
        Kernel::Uniform => 0.5 + 0.5 * u,
        Kernel::Epanechnikov => 0.5 + 0.75 * u * (1.0 - u * u / 3.0),
        Kernel::Tricube => 0.5 + 70.0 / 81.0 * u * (1.0 - cube * (0.75 - cube * (3.0 / 7.0 - cube / 10.0))),
    }
}
