//! A fit's picture: its curve or map, its additive terms, or its varying coefficients.

use super::Work;
use super::answer::Reader;
use super::local::Detail;
use crate::Panel;
use crate::regression::picture::{Canvas, Height};

const NONE: Height = [f64::NAN; 3];

impl Reader<'_> {
    pub(super) fn draw(&self, work: &mut Work) -> Vec<Panel> {
        let Self { smooth, frame, model, .. } = *self;
        let (canvas, term) = (Canvas { predictors: &smooth.predictors, frame }, &smooth.terms[0]);
        let response = &smooth.predictors.response;
        if smooth.additive {
            let panels = smooth.terms.iter().enumerate().flat_map(|(index, term)| {
                let name = format!("term {}", smooth.term_name(term));
                let height = |point: &[f64]| self.term_height(index, point, work);
                canvas.panels(term.axes(), &name, Some(smooth.view(model, frame, index).y), height)
            });
            return panels.collect();
        }
        let records = (term.variables.len() == term.dimensions).then_some(frame.y);
        let mut panels = canvas.panels(term.axes(), response, records, |point| self.height(point, work));
        for variable in term.dimensions..term.variables.len() {
            let name = format!("coefficient of {}", smooth.predictors.names[variable]);
            panels.extend(canvas.panels(term.axes(), &name, None, |point| {
                let fit = self.term(0, point, Detail::Whole, work);
                fit.map_or(NONE, |_| [work.local.slope(term, point, variable), f64::NAN, f64::NAN])
            }));
        }
        panels
    }

    /// The band is even on the scale of the link, and so stays within the family's range.
    fn height(&self, point: &[f64], work: &mut Work) -> Height {
        let (Some(estimate), family) = (self.estimate(point, work), self.smooth.family) else { return NONE };
        let margin = 2.0 * estimate.std_error.unwrap_or(f64::NAN) / family.variance(estimate.value);
        [0.0, -margin, margin].map(|offset| family.mean(family.link(estimate.value) + offset))
    }

    fn term_height(&self, index: usize, point: &[f64], work: &mut Work) -> Height {
        let Some(fit) = self.term(index, point, Detail::Spread, work) else { return NONE };
        let noise = self.model.and_then(|model| model.noise).unwrap_or(f64::NAN);
        let margin = 2.0 * (noise * fit.spread).sqrt();
        [0.0, -margin, margin].map(|offset| fit.estimate + offset)
    }
}
