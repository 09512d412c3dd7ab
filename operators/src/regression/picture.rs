//! A fitted function, drawn over its records.

use super::contour::contour;
use super::{Predictors, RegressionData};
use crate::figure::spaced;
use crate::numerics::lanes::extent;
use crate::{Mark, Panel, Tone};

/// Points along a curve, and along each side of a map.
const CURVE_POINTS: usize = 401;
const MAP_SIDE: usize = 49;
/// About so many contours cross a map.
const CONTOURS: f64 = 8.0;

/// The estimate at a point, and the lower and upper end of its band. NaN is none.
pub(crate) type Height = [f64; 3];

/// Draws functions of a frame's predictors.
pub(crate) struct Canvas<'a> {
    pub(crate) predictors: &'a Predictors,
    pub(crate) frame: RegressionData<'a>,
}

impl Canvas<'_> {
    /// A curve or a map of `height` over the `axes`, or with more than two a slice along each.
    /// Predictors that do not vary stay at their means. `records` are drawn beside a whole curve.
    pub(crate) fn panels(
        &self,
        axes: &[usize],
        name: &str,
        records: Option<&[f64]>,
        mut height: impl FnMut(&[f64]) -> Height,
    ) -> Vec<Panel> {
        match *axes {
            [axis] => vec![self.curve(axis, name, "estimate", records, &mut height)],
            [across, up] => vec![self.map([across, up], name, records, &mut height)],
            _ => {
                let label = "estimate, other predictors at their means";
                axes.iter().map(|&axis| self.curve(axis, name, label, None, &mut height)).collect()
            }
        }
    }

    /// An empty chart along one predictor.
    pub(crate) fn panel(&self, axis: usize, name: &str) -> Panel {
        if self.frame.is_time(axis) {
            Panel::over_time(name)
        } else {
            Panel::new(&self.predictors.names[axis], name)
        }
    }

    /// Where a value of a predictor lies on a horizontal axis.
    pub(crate) fn place(&self, axis: usize, value: f64) -> f64 {
        if self.frame.is_time(axis) { value + self.frame.origin as f64 } else { value }
    }

    pub(crate) fn centre(&self) -> Vec<f64> {
        (0..self.predictors.len()).map(|axis| self.frame.mean(self.frame.x(axis))).collect()
    }

    /// A sample of the records, at these heights.
    fn dots(&self, axis: usize, heights: &[f64]) -> Mark {
        let dot = |record: usize| [self.place(axis, self.frame.x(axis)[record]), heights[record]];
        Mark::Dots(Mark::sample(self.frame.len()).map(dot).collect())
    }

    fn curve(
        &self,
        axis: usize,
        name: &str,
        label: &str,
        records: Option<&[f64]>,
        height: &mut impl FnMut(&[f64]) -> Height,
    ) -> Panel {
        let mut point = self.centre();
        let count = if self.frame.is_time(axis) {
            self.frame.len().clamp(CURVE_POINTS, 5 * CURVE_POINTS)
        } else {
            CURVE_POINTS
        };
        let mut heights = Vec::new();
        for x in spaced(extent(self.frame.x(axis)), count) {
            point[axis] = x;
            heights.push((self.place(axis, x), height(&point)));
        }
        let mut panel = self.panel(axis, name);
        if let Some(records) = records {
            panel = panel.with("records", Tone::Data, self.dots(axis, records));
        }
        if heights.iter().any(|(_, [_, lower, _])| lower.is_finite()) {
            let band = heights.iter().map(|&(x, [_, lower, upper])| [x, lower, upper]).collect();
            panel = panel.with("two standard errors", Tone::Series(0), Mark::Band(band));
        }
        panel.with(label, Tone::Series(0), Mark::Line(heights.iter().map(|&(x, [y, ..])| [x, y]).collect()))
    }

    /// Two colours part at the middle of the range, which is that of the `records` if they are narrower.
    fn map(
        &self,
        [across, up]: [usize; 2],
        name: &str,
        records: Option<&[f64]>,
        height: &mut impl FnMut(&[f64]) -> Height,
    ) -> Panel {
        let [xs, ys] = [across, up].map(|axis| Vec::from_iter(spaced(extent(self.frame.x(axis)), MAP_SIDE)));
        let mut point = self.centre();
        let mut heights = Vec::new();
        for &x in &xs {
            for &y in &ys {
                point[across] = x;
                point[up] = y;
                heights.push(height(&point)[0]);
            }
        }
        let xs = Vec::from_iter(xs.iter().map(|&x| self.place(across, x)));
        let known = extent(&Vec::from_iter(heights.iter().copied().filter(|height| height.is_finite())));
        let (low, high) = match records.map(extent) {
            Some(seen) => (known.0.max(seen.0), known.1.min(seen.1)),
            None => known,
        };
        let mut panel = self.panel(across, &self.predictors.names[up]);
        if low < high {
            let (step, decimals) = round_step((high - low) / CONTOURS);
            let middle = (low.midpoint(high) / step).round() * step + 0.0;
            let mut below = Vec::new();
            let mut above = Vec::new();
            for i in 1..MAP_SIDE {
                for j in 1..MAP_SIDE {
                    let corners = [0, 1, MAP_SIDE, MAP_SIDE + 1].map(|back| heights[i * MAP_SIDE + j - back]);
                    let mean = corners.iter().sum::<f64>() / 4.0;
                    let level = ((mean - middle) / (high - low) * 2.0).clamp(-1.0, 1.0);
                    let side = if level < 0.0 { &mut below } else { &mut above };
                    side.push([xs[i - 1], ys[j - 1], xs[i], ys[j], 0.85 * level.abs()]);
                }
            }
            let mut lines = Vec::new();
            for level in (low / step).ceil() as i64..=(high / step).floor() as i64 {
                contour(&xs, &ys, &heights, level as f64 * step, &mut lines);
            }
            panel = panel
                .with(format!("{name} below {middle:.decimals$}"), Tone::Series(0), Mark::Boxes(below))
                .with("above", Tone::Series(1), Mark::Boxes(above))
                .with(format!("contours every {step:.decimals$}"), Tone::Data, Mark::Line(lines));
        }
        panel.with("", Tone::Data, self.dots(across, self.frame.x(up)))
    }
}

/// The least of 1, 2 or 5 times a power of ten that is at least `step`, and its digits after the point.
fn round_step(step: f64) -> (f64, usize) {
    let power = 10f64.powf(step.log10().floor());
    let round = [1.0, 2.0, 5.0].into_iter().find(|times| times * power >= step).unwrap_or(10.0) * power;
    (round, (-(1.5 * round).log10().floor()) as usize)
}
