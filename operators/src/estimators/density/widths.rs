//! A key's bandwidths. A record is scored with those that were last selected, and anything else
//! gets a selection of its own, so that a curve depends on the window alone.

use super::{Density, State};
use crate::bandwidth::{Moments, Selection, Selector};
use crate::domain::Domain;
use crate::{Bandwidth, Window};

pub(super) fn selector(rule: &Bandwidth, domains: &[Domain]) -> Option<Selector> {
    Selector::new(rule, domains.iter().map(|domain| domain.turn()).collect(), false)
}

impl Density {
    /// The [scales](Self::scales) after a new selection. The `window` is the folded one, if there is one.
    pub(super) fn fresh_scales(&self, state: &State, window: &Window, scales: &mut Vec<f64>) -> bool {
        let selection = self.selector.as_ref().map(|selector| selector.afresh(window, &state.moments));
        self.scales(&state.moments, selection.as_ref(), scales)
    }

    /// Puts one over each column's bandwidth in `scales`, and tells whether there are any yet.
    pub(super) fn scales(
        &self,
        moments: &Moments,
        selection: Option<&Selection>,
        scales: &mut Vec<f64>,
    ) -> bool {
        scales.clear();
        match &self.bandwidth {
            Bandwidth::Fixed(widths) if moments.weight() > 0.0 => {
                scales.extend(widths.iter().map(|width| 1.0 / width))
            }
            rule if moments.has_spread() => {
                let factor = self.deviation / moments.factor(rule, self.dimensions);
                for column in 0..self.dimensions {
                    let selected = selection.and_then(|selection| selection.width(column));
                    let mut scale = match (selected, &self.folding) {
                        (Some(width), _) => self.deviation / width,
                        (None, Some(folding)) => factor / folding.deviation(moments, column),
                        (None, None) => factor / moments.deviation(column),
                    };
                    if self.folding.is_some() {
                        // No bandwidth exceeds its domain.
                        scale = scale.max(1.0 / self.domain(column).length());
                    }
                    scales.push(scale);
                }
            }
            _ => return false,
        }
        true
    }
}
