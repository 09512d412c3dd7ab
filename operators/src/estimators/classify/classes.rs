//! A key's window, sorted into classes. A class lasts as long as it has a record with weight.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Classifier, Classify, Scratch, encode};
use crate::bandwidth::{Moments, Selection};
use crate::{Change, Estimator, Mixture, Sample, Texts, Window};

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    /// The moments of the whole window, and the widths selected on it.
    pub(super) moments: Moments,
    pub(super) selection: Selection,
    /// The window's classes, by label.
    pub(super) classes: BTreeMap<Box<str>, Class>,
    /// The levels of each discrete feature.
    pub(super) levels: Vec<Levels>,
    /// The records with weight that have been learned.
    learned: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Class {
    /// The features of the class's records. Apart from the others', they can be summed as vectors.
    pub(super) window: Window,
    pub(super) moments: Moments,
    pub(super) selection: Selection,
    pub(super) mixture: Option<Box<<Mixture as Estimator>::State>>,
    /// The key's count of records when the class last got one.
    pub(super) seen: u64,
}

/// The values that a discrete feature has in the window: by code, the text and its count.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Levels(BTreeMap<u64, (Box<str>, usize)>);

impl Levels {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// The text of a level. It is empty for a level that the window lacks.
    pub(super) fn name(&self, code: f64) -> &str {
        self.0.get(&code.to_bits()).map_or("", |(name, _)| name)
    }

    fn count(&mut self, name: &str, arrives: bool) {
        let code = Texts::code(name).to_bits();
        let (_, count) = self.0.entry(code).or_insert_with(|| (name.into(), 0));
        *count = if arrives { *count + 1 } else { *count - 1 };
        if *count == 0 {
            self.0.remove(&code);
        }
    }
}

impl State {
    pub(super) fn new(classify: &Classify) -> Self {
        Self {
            moments: Moments::new(classify.names.len()),
            selection: Selection::default(),
            classes: BTreeMap::new(),
            levels: vec![Levels::default(); classify.discrete],
            learned: 0,
        }
    }

    /// The records that have weight.
    pub(super) fn records(&self) -> usize {
        self.classes.values().map(|class| class.window.len()).sum()
    }

    /// Moves `point` onto the level of each flat column, which tells nothing about the classes.
    pub(super) fn ignore_flat_columns(&self, point: &mut [f64]) {
        let Some(any) = self.classes.values().next() else { return };
        for (column, value) in point.iter_mut().enumerate() {
            if self.moments.spread(column).is_none() {
                *value = any.window.column(column)[0];
            }
        }
    }

    pub(super) fn learn(
        &mut self,
        classify: &Classify,
        window: &Window,
        change: Change<'_>,
        scratch: &mut Scratch,
    ) {
        self.moments.learn(window, change);
        if let Some(selector) = &classify.selector
            && !classify.selects_by_class()
        {
            selector.learn(&mut self.selection, window, &self.moments, change);
        }
        let (Change::Inserted(_, sample) | Change::Removed(_, sample)) = change;
        let label = sample.texts.get(0);
        let arrives = matches!(change, Change::Inserted(..));
        if sample.weight == 0.0 {
            return;
        }
        for (levels, level) in self.levels.iter_mut().zip(sample.texts.iter().skip(1)) {
            if !level.is_empty() {
                levels.count(level, arrives);
            }
        }
        if !self.classes.contains_key(label) {
            self.classes.insert(label.into(), Class::new(classify));
        }
        let class = self.classes.get_mut(label).expect("it was there or has been added");
        let removed;
        let change = if arrives {
            self.learned += 1;
            class.seen = self.learned;
            encode(sample.values, sample.texts, classify.discrete, &mut scratch.features);
            class.window.insert(Sample::new(sample.time, &scratch.features, sample.weight))
        } else {
            // Among equal times, the engine always removes the first.
            let index = class.window.times().partition_point(|&time| time < sample.time);
            removed = class.window.remove(index, &mut scratch.features);
            removed.change()
        };
        class.moments.learn(&class.window, change);
        if class.window.is_empty() {
            self.classes.remove(label);
        } else if let Some(selector) = &classify.selector
            && classify.selects_by_class()
        {
            selector.learn(&mut class.selection, &class.window, &class.moments, change);
        } else if let (Classifier::Mixture(mixture), Some(fit)) = (&classify.classifier, &mut class.mixture) {
            mixture.learn(fit, &class.window, change, &mut scratch.mixture);
        }
    }
}

impl Class {
    fn new(classify: &Classify) -> Self {
        Self {
            window: Window::new(classify.names.len() + classify.discrete, classify.weighted),
            moments: Moments::new(classify.names.len()),
            selection: Selection::default(),
            mixture: match &classify.classifier {
                Classifier::Mixture(mixture) => Some(Box::new(mixture.start())),
                _ => None,
            },
            seen: 0,
        }
    }
}
