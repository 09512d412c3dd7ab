//! A fit's picture: its curve or map, its additive terms, or its varying coefficients.

use super::FitBuffers;
use super::answer::FittedWindow;
use super::local::Detail;
use crate::Panel;
use crate::regression::picture::{Canvas, Height};

const NONE: Height = [f64::NAN; 3];

impl FittedWindow<'_> {
    pub(super) fn draw(&self, buffers: &mut FitBuffers) -> Vec<Panel> {
        let Self { smooth, frame, model, .. } = *self;
        let canvas = Canvas { predictors: &smooth.predictors, frame };
        let response = &smooth.predictors.response;
        if smooth.additive {
            let mut panels = Vec::new();
            for (index, term) in smooth.terms.iter().enumerate() {
                let name = format!("term {}", smooth.term_name(term));
                let partial_residuals = smooth.view(model, frame, index).y;
                let height = |point: &[f64]| self.term_height(index, point, buffers);
                panels.extend(canvas.panels(term.axes(), &name, Some(partial_residuals), height));
            }
            return panels;
        }
        let term = &smooth.terms[0];
        let records = (term.variables.len() == term.dimensions).then_some(frame.y);
        let mut panels = canvas.panels(term.axes(), response, records, |point| self.height(point, buffers));
        for variable in term.dimensions..term.variables.len() {
            let name = format!("coefficient of {}", smooth.predictors.names[variable]);
            panels.extend(canvas.panels(term.axes(), &name, None, |point| {
                match self.term(0, point, Detail::Whole, buffers) {
                    Some(_) => [buffers.local.slope(term, point, variable), f64::NAN, f64::NAN],
                    None => NONE,
                }
            }));
        }
        panels
    }

    /// The band is even on the scale of the link, and so stays within the family's range.
    fn height(&self, point: &[f64], buffers: &mut FitBuffers) -> Height {
        let Some(estimate) = self.estimate(point, buffers) else { return NONE };
        let family = self.smooth.family;
        let margin = 2.0 * estimate.std_error.unwrap_or(f64::NAN) / family.variance(estimate.value);
        [0.0, -margin, margin].map(|offset| family.mean(family.link(estimate.value) + offset))
    }

    fn term_height(&self, index: usize, point: &[f64], buffers: &mut FitBuffers) -> Height {
        let Some(fit) = self.term(index, point, Detail::Spread, buffers) else { return NONE };
        let noise = self.model.and_then(|model| model.noise).unwrap_or(f64::NAN);
        let margin = 2.0 * (noise * fit.spread).sqrt();
        [0.0, -margin, margin].map(|offset| fit.estimate + offset)
    }
}
