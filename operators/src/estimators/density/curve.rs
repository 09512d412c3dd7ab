//! A kernel density as a whole distribution.
//!
//! A range's probability sums the kernel's distribution function over the records, at a cost of O(window).
//! Quantiles invert a [`Cumulative`] by Newton's method, so one pass over the window serves all levels.

use super::cumulative::{Cumulative, REACH, cumulative};
use super::{Density, Grid, State};
use crate::domain::Domain;
use crate::{Rows, Window};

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
        let mut rows = Rows::new(self.density.row_width());
        self.density.score(self.state, self.records(), points, &self.scales, &mut Vec::new(), &mut rows);
        rows
    }

    /// The probability of the first column from `low` to `high`, which may be infinite. On a
    /// circle the range runs upward from `low`, past the full turn if need be.
    pub fn probability(&self, low: f64, high: f64) -> Option<f64> {
        self.scales.first()?;
        let mut mass = 0.0;
        self.visit_images(low, high, |[low, high], _| mass += self.mass(low, high));
        Some(mass.min(1.0))
    }

    /// A range has an image in each copy of the domain that a kernel reaches. `visit` gets the ends of each image,
    /// and the index of the one that is the image of `high`.
    fn visit_images(&self, low: f64, high: f64, mut visit: impl FnMut([f64; 2], usize)) {
        let domain = self.density.domain(0);
        let (ends, length) = (domain.ends(), domain.length());
        let (low, high) = match domain {
            Domain::Circle(turn) if low.is_finite() && high.is_finite() && high - low < turn => {
                (domain.confine(low), domain.confine(low) + domain.confine(high - low))
            }
            Domain::Circle(_) if (high - low).is_finite() => ends,
            _ => (low.clamp(ends.0, ends.1), high.clamp(ends.0, ends.1)),
        };
        let copies =
            if domain == Domain::LINE { 0 } else { 1 + (REACH / (length * self.scales[0])).ceil() as usize };
        let mut below = [low, high];
        let mut above = [low, high];
        let mut image_of_high = 1;
        visit([low, high], image_of_high);
        for _ in 0..copies {
            (below, above) = match domain {
                Domain::Circle(turn) => (below.map(|end| end - turn), above.map(|end| end + turn)),
                Domain::Interval(..) => {
                    image_of_high = 1 - image_of_high;
                    (
                        [above[1], above[0]].map(|end| 2.0 * ends.0 - end),
                        [below[1], below[0]].map(|end| 2.0 * ends.1 - end),
                    )
                }
            };
            visit(below, image_of_high);
            visit(above, image_of_high);
        }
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
        self.quantiles(&[level])?.pop()
    }

    /// The [quantile](Self::quantile) at each of the `levels`.
    pub fn quantiles(&self, levels: &[f64]) -> Option<Vec<f64>> {
        let function = Cumulative::new(self.records(), self.density.kernel, *self.scales.first()?);
        Some(levels.iter().map(|&level| self.invert(&function, level)).collect())
    }

    fn invert(&self, function: &Cumulative, level: f64) -> f64 {
        let width = 1.0 / self.scales[0];
        let (mut low, mut high) = match self.density.domain(0) {
            Domain::Circle(turn) => (0.0, turn),
            domain => (
                domain.confine(function.value_at_rank(0.0) - REACH * width),
                domain.confine(function.value_at_rank(1.0) + REACH * width),
            ),
        };
        let mut x = function.value_at_rank(level);
        // Enough to bisect across the whole range of an f64.
        for _ in 0..2200 {
            let mut excess = -level;
            let mut slope = 0.0;
            self.visit_images(f64::NEG_INFINITY, x, |ends, image_of_x| {
                let at_ends = ends.map(|end| function.at(end));
                if ends[0] < ends[1] {
                    excess += at_ends[1].share - at_ends[0].share;
                }
                slope += at_ends[image_of_x].density;
            });
            if excess < 0.0 {
                low = x;
            } else {
                high = x;
            }
            let newton = x - excess / slope;
            let next = if (low..=high).contains(&newton) { newton } else { low.midpoint(high) };
            let moved = (x - next).abs();
            x = next;
            if moved <= 1e-9 * width || excess.abs() < 1e-14 * level {
                break;
            }
        }
        x
    }
}
