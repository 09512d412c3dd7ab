//! The classes' densities and probabilities, or their regions in the plane.

use super::classes::{Class, State};
use super::output::likeliest;
use super::{Classifier, Classify, Scratch};
use crate::figure::spaced;
use crate::numerics::lanes::extent;
use crate::{Bandwidth, Mark, Panel, Texts, Tone, limits};

/// Points along a curve, and along each side of a map.
const CURVE_POINTS: usize = 201;
const MAP_SIDE: usize = 64;
/// The most columns that get a panel.
const MAX_PANELS: usize = 12;

impl Classify {
    pub(super) fn picture(&self, state: &State, scratch: &mut Scratch) -> Vec<Panel> {
        let warm = state.moments.has_spread() || matches!(self.bandwidth, Bandwidth::Fixed(_));
        if !warm || !(1..=limits::CLASSES).contains(&state.classes.len()) {
            return Vec::new();
        }
        match self.names.len() {
            1 => vec![self.densities(0, state, scratch), self.probabilities(state, scratch)],
            2 => vec![self.map(state, scratch)],
            columns => {
                (0..columns.min(MAX_PANELS)).map(|column| self.densities(column, state, scratch)).collect()
            }
        }
    }

    /// Makes `point` the features, with every discrete one missing.
    fn place(&self, point: &[f64], scratch: &mut Scratch) {
        point.clone_into(&mut scratch.features);
        scratch.features.resize(point.len() + self.discrete, Texts::code(""));
    }

    /// Each class's kernel density of one column, or its mixture if there is no other column.
    fn densities(&self, column: usize, state: &State, scratch: &mut Scratch) -> Panel {
        let xs = spaced(range(state, column), CURVE_POINTS);
        layers(Panel::new(&self.names[column], "density"), state, |index, class| {
            let scale = scratch.scales.of_class(index)[column];
            let mut log_density = |x: f64| match self.classifier {
                Classifier::Mixture(_) if self.names.len() == 1 => {
                    self.place(&[x], scratch);
                    self.log_density(index, class, state, scratch)
                }
                _ => class.log_kernel_sum(self.kernel, column, &[x], &[scale]) - self.kernel.log_volume(1),
            };
            Mark::Line(xs.clone().map(|x| [x, log_density(x).exp()]).collect())
        })
    }

    fn probabilities(&self, state: &State, scratch: &mut Scratch) -> Panel {
        let mut curves = Vec::new();
        for x in spaced(range(state, 0), CURVE_POINTS) {
            self.place(&[x], scratch);
            let has_answer = self.posterior(state, scratch).is_ok();
            curves.push((x, has_answer.then(|| scratch.scores.clone())));
        }
        layers(Panel::new(&self.names[0], "probability"), state, |index, _| {
            Mark::Line(
                curves.iter().map(|(x, all)| [*x, all.as_ref().map_or(f64::NAN, |all| all[index])]).collect(),
            )
        })
    }

    /// Each cell has its likeliest class's colour, the deeper the likelier, and none if it abstains.
    fn map(&self, state: &State, scratch: &mut Scratch) -> Panel {
        let [across, up] = [0, 1].map(|column| spaced(range(state, column), MAP_SIDE + 1));
        let mut regions = vec![Vec::new(); state.classes.len()];
        for (left, right) in across.clone().zip(across.skip(1)) {
            for (bottom, top) in up.clone().zip(up.clone().skip(1)) {
                self.place(&[left.midpoint(right), bottom.midpoint(top)], scratch);
                if self.posterior(state, scratch).is_ok() {
                    let (best, _) = likeliest(state, &scratch.scores);
                    let probability = scratch.scores[best];
                    let opacity = 0.3 * probability * probability;
                    if probability >= self.layout.min_probability {
                        regions[best].push([left, bottom, right, top, opacity]);
                    }
                }
            }
        }
        let mut panel = Panel::new(&self.names[0], &self.names[1]);
        for (index, boxes) in regions.into_iter().enumerate() {
            panel = panel.with("", Tone::Series(index), Mark::Boxes(boxes));
        }
        layers(panel, state, |_, Class { window, .. }| {
            Mark::Dots(
                Mark::sample(window.len()).map(|at| [window.column(0)[at], window.column(1)[at]]).collect(),
            )
        })
    }
}

/// Adds a layer for each class.
fn layers(mut panel: Panel, state: &State, mut mark: impl FnMut(usize, &Class) -> Mark) -> Panel {
    for (index, (label, class)) in state.classes.iter().enumerate() {
        panel = panel.with(&**label, Tone::Series(index), mark(index, class));
    }
    panel
}

/// A column's values, with a margin.
fn range(state: &State, column: usize) -> (f64, f64) {
    let extents = state.classes.values().map(|class| extent(class.window.column(column)));
    let (low, high) = extents.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).expect("there is a class");
    let margin = if high > low { 0.05 * (high - low) } else { crate::bandwidth::flat_spread(low) };
    (low - margin, high + margin)
}
