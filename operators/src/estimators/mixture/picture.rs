//! A mixture's components, drawn over its window.

use std::f64::consts::TAU;

use super::Mixture;
use super::model::MixtureModel;
use super::steps::Posterior;
use crate::figure::spaced;
use crate::numerics::lanes::extent;
use crate::{Mark, Panel, Tone, Window};

impl Mixture {
    /// One column gets curves over a histogram. More are drawn in pairs, as the marginals of the fit.
    pub(super) fn picture(
        &self,
        model: &MixtureModel,
        window: &Window,
        posterior: &mut Posterior,
    ) -> Vec<Panel> {
        let d = self.shape.dimensions;
        if d == 1 {
            return vec![curves(model, window, &self.names[0])];
        }
        let mut buffer = Vec::new();
        let mut assigned = Vec::new();
        for index in Mark::sample(window.len()) {
            model.posterior_at(window.get(index, &mut buffer).values, posterior);
            assigned.push((index, posterior.likeliest));
        }
        let mut panels = Vec::new();
        for a in (0..d).step_by(2) {
            let b = (a + 1) % d;
            let mut panel = Panel::new(&self.names[a], &self.names[b]);
            for slot in model.live() {
                let own = assigned.iter().filter(|(_, likeliest)| *likeliest == slot);
                let dots = own.map(|&(index, _)| [window.column(a)[index], window.column(b)[index]]);
                let tone = Tone::Series(slot + 1);
                panel = panel.with("", tone, Mark::Dots(dots.collect()));
                panel = panel.with(label(model, slot), tone, ellipse(model, slot, a, b));
            }
            panels.push(panel);
        }
        panels
    }
}

fn label(model: &MixtureModel, slot: usize) -> String {
    format!("component {slot}, weight {:.2}", model.weights[slot])
}

fn curves(model: &MixtureModel, window: &Window, name: &str) -> Panel {
    let normal = |slot| (model.means[(slot, 0)], model.root(slot, 0, 0));
    // Each component brings points of its own, or a narrow one would fall between them.
    let reach = |(mean, deviation): (f64, f64)| spaced((mean - 3.0 * deviation, mean + 3.0 * deviation), 61);
    let mut xs = Vec::from_iter(model.live().map(normal).flat_map(reach));
    xs.extend(spaced(extent(window.column(0)), 200));
    xs.sort_by(f64::total_cmp);
    let height = |slot, x: f64| {
        let (mean, deviation) = normal(slot);
        model.weights[slot] * (-0.5 * ((x - mean) / deviation).powi(2)).exp() / (deviation * TAU.sqrt())
    };
    let total = xs.iter().map(|&x| [x, model.live().map(|slot| height(slot, x)).sum()]).collect();
    let mut panel = Panel::new(name, "density").with("window", Tone::Data, Mark::histogram(window, 0));
    panel = panel.with("mixture", Tone::Series(0), Mark::Line(total));
    for slot in model.live() {
        let curve = xs.iter().map(|&x| [x, height(slot, x)]).collect();
        panel = panel.with(label(model, slot), Tone::Series(slot + 1), Mark::Line(curve));
    }
    panel
}

/// The points at two standard deviations from a component's mean, in the columns `a` and `b`.
fn ellipse(model: &MixtureModel, slot: usize, a: usize, b: usize) -> Mark {
    let across = model.covariance(slot, a, a).sqrt();
    let shear = model.covariance(slot, a, b) / across;
    let up = (model.covariance(slot, b, b) - shear * shear).max(0.0).sqrt();
    let mean = Vec::from_iter(model.means.slot(slot));
    let point = |angle: f64| {
        let (sin, cos) = angle.sin_cos();
        [mean[a] + 2.0 * across * cos, mean[b] + 2.0 * (shear * cos + up * sin)]
    };
    Mark::Line(spaced((0.0, TAU), 73).map(point).collect())
}
