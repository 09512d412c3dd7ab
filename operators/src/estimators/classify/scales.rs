//! The bandwidths of an answer: the whole window's, which measure nearness, and each class's own.

use super::classes::State;
use super::{Classifier, Classify};
use crate::bandwidth::{Moments, Selection};
use crate::estimators::mixture::MAX_FLOOR_RATIO;
use crate::{Bandwidth, Window};

/// One over each column's bandwidth: for the whole window, and then class after class.
#[derive(Default)]
pub(super) struct Scales {
    all: Vec<f64>,
    columns: usize,
}

impl Scales {
    pub(super) fn of_window(&self) -> &[f64] {
        &self.all[..self.columns]
    }

    pub(super) fn of_class(&self, index: usize) -> &[f64] {
        &self.all[(index + 1) * self.columns..][..self.columns]
    }
}

impl Classify {
    /// Whether widths are selected for each class, and not for the whole window.
    pub(super) fn selects_by_class(&self) -> bool {
        matches!(self.classifier, Classifier::Kde | Classifier::NaiveBayes)
    }

    /// Given the `window`, a rule that selects does so afresh. Otherwise its last selection serves.
    pub(super) fn find_scales(&self, state: &State, window: Option<&Window>, scales: &mut Scales) {
        scales.all.clear();
        scales.columns = self.names.len();
        let mut add = |moments, last: &Selection, window: Option<&Window>| {
            let fresh =
                self.selector.as_ref().zip(window).map(|(selector, window)| selector.afresh(window, moments));
            self.add_scales(moments, fresh.as_ref().unwrap_or(last), &state.moments, &mut scales.all);
        };
        let by_class = self.selects_by_class();
        add(&state.moments, &state.selection, if by_class { None } else { window });
        for class in state.classes.values() {
            add(&class.moments, &class.selection, (by_class && window.is_some()).then_some(&class.window));
        }
    }

    /// Adds the scales of records with the moments `own`. Where they have no spread, that of `all` stands in.
    fn add_scales(&self, own: &Moments, selection: &Selection, all: &Moments, scales: &mut Vec<f64>) {
        if let Bandwidth::Fixed(widths) = &self.bandwidth {
            scales.extend(widths.iter().map(|width| 1.0 / width));
            return;
        }
        let dimensions = if matches!(self.classifier, Classifier::NaiveBayes) { 1 } else { self.names.len() };
        let factor = self.deviation / self.bandwidth.factor(own.records(), dimensions);
        scales.extend((0..self.names.len()).map(|column| {
            match (selection.width(column), own.spread(column).or_else(|| all.spread(column))) {
                (Some(width), _) => self.deviation / width,
                (None, Some(spread)) => factor / spread,
                // A column that is flat throughout is ignored, so all classes share a scale: a mixture's.
                (None, None) => 1.0 / (MAX_FLOOR_RATIO * all.deviation(column)),
            }
        }));
    }
}
