//! A mixture's components, drawn over its window.

use std::f64::consts::TAU;

use super::Mixture;
use super::model::Model;
use super::steps::Posterior;
use crate::figure::spaced;
use crate::numerics::lanes::extent;
use crate::{Mark, Panel, Tone, Window};

impl Mixture {
    /// One column gets curves over a histogram. More are drawn in pairs, as the marginals of the fit.
    pub(super) fn picture(&self, model: &Model, window: &Window, posterior: &mut Posterior) -> Vec<Panel> {
        let d = self.shape.dimensions;
        if d == 1 {
            return vec![curves(model, window, &self.names[0])];
        }
        let mut buffer = Vec::new();
        let assigned = Vec::from_iter(Mark::sample(window.len()).map(|index| {
            model.explain(window.get(index, &mut buffer).values, posterior);
            (index, posterior.likeliest)
        }));
        let pair = |a: usize| {
            let b = (a + 1) % d;
            model.live().fold(Panel::new(&self.names[a], &self.names[b]), |panel, slot| {
                let own = assigned.iter().filter(|(_, likeliest)| *likeliest == slot);
                let dots =
                    own.map(|&(index, _)| [window.column(a)[index], window.column(b)[index]]).collect();
                let tone = Tone::Series(slot + 1);
                panel.with("", tone, Mark::Dots(dots)).with(
                    label(model, slot),
                    tone,
                    ellipse(model, slot, a, b),
                )
            })
        };
        (0..d).step_by(2).map(pair).collect()
    }
}

fn label(model: &Model, slot: usize) -> String {
    format!("component {slot}, weight {:.2}", model.weights[slot])
}

fn curves(model: &Model, window: &Window, name: &str) -> Panel {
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
    let panel = Panel::new(name, "density").with("window", Tone::Data, Mark::histogram(window, 0)).with(
        "mixture",
        Tone::Series(0),
        Mark::Line(total),
    );
    model.live().fold(panel, |panel, slot| {
        let curve = xs.iter().map(|&x| [x, height(slot, x)]).collect();
        panel.with(label(model, slot), Tone::Series(slot + 1), Mark::Line(curve))
    })
}

/// The points at two standard deviations from a component's mean, in the columns `a` and `b`.
fn ellipse(model: &Model, slot: usize, a: usize, b: usize) -> Mark {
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
