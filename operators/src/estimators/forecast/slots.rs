//! What a regular series holds for each slot: its values, and a byte for all the rest.

use serde::{Deserialize, Serialize};

use crate::window::SlidingColumns;

/// Where a slot's value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SlotSource {
    Record,
    /// The slot lies in a short gap, and its value is interpolated.
    Filled,
    /// The slot lies in a long gap, and only keeps later slots in phase.
    Hole,
}

const SOURCES: [SlotSource; 3] = [SlotSource::Record, SlotSource::Filled, SlotSource::Hole];

// The bits of a slot's mark.
const SOURCE_BITS: u8 = 3;
const HAS_WEIGHT: u8 = 4;
/// The slot does not continue the one before it.
const BREAKS: u8 = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "SlidingColumns<f64>", into = "SlidingColumns<f64>")]
pub(super) struct Slots {
    marks: SlidingColumns<u8>,
    /// The target, and then each covariate.
    pub(super) values: SlidingColumns<f64>,
    /// The weights, once there has been one that is neither 0 nor 1.
    weights: Option<SlidingColumns<f64>>,
    /// The number of slots since the last break.
    unbroken: usize,
}

impl Slots {
    pub(super) fn new(columns: usize) -> Self {
        Self {
            marks: SlidingColumns::new(1),
            values: SlidingColumns::new(columns),
            weights: None,
            unbroken: 0,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.marks.len()
    }

    #[inline]
    pub(super) fn unbroken(&self) -> usize {
        self.unbroken
    }

    #[inline]
    pub(super) fn source(&self, slot: usize) -> SlotSource {
        SOURCES[usize::from(self.marks.column(0)[slot] & SOURCE_BITS)]
    }

    #[inline]
    pub(super) fn weight(&self, slot: usize) -> f64 {
        match &self.weights {
            Some(weights) => weights.column(0)[slot],
            None => f64::from(self.marks.column(0)[slot] & HAS_WEIGHT != 0),
        }
    }

    /// Writes the weights of the slots from `first` on to the start of `weights`.
    #[inline(always)]
    pub(super) fn copy_weights(&self, first: usize, weights: &mut [f64]) {
        if let Some(own) = &self.weights {
            weights[..self.len() - first].copy_from_slice(&own.column(0)[first..]);
            return;
        }
        for (weight, mark) in weights.iter_mut().zip(&self.marks.column(0)[first..]) {
            *weight = f64::from(mark & HAS_WEIGHT != 0);
        }
    }

    /// The slots, but for the first, that do not continue the one before.
    pub(super) fn breaks(&self) -> impl Iterator<Item = usize> {
        let marks = self.marks.column(0);
        (1..marks.len().min(marks.len() - self.unbroken + 1)).filter(|&slot| marks[slot] & BREAKS != 0)
    }

    /// Adds a slot of no weight, with the covariates of the one before.
    #[inline]
    pub(super) fn push(&mut self, source: SlotSource, breaks: bool, target: f64) {
        let slot = self.len();
        self.marks.push([source as u8 | if breaks { BREAKS } else { 0 }]);
        self.values.push([target].into_iter().chain(std::iter::repeat(0.0)));
        for column in 1..self.values.width() {
            let column = self.values.column_mut(column);
            column[slot] = column[slot.saturating_sub(1)];
        }
        if let Some(weights) = &mut self.weights {
            weights.push([0.0]);
        }
        self.unbroken = if breaks { 1 } else { self.unbroken + 1 };
    }

    #[inline]
    pub(super) fn set_weight(&mut self, slot: usize, weight: f64) {
        if self.weights.is_none() && weight != 0.0 && weight != 1.0 {
            let mut weights = vec![0.0; self.len()];
            self.copy_weights(0, &mut weights);
            self.weights = Some(SlidingColumns::of(&[&weights], weights.len()));
        }
        if let Some(weights) = &mut self.weights {
            weights.column_mut(0)[slot] = weight;
        }
        let mark = &mut self.marks.column_mut(0)[slot];
        *mark = if weight > 0.0 { *mark | HAS_WEIGHT } else { *mark & !HAS_WEIGHT };
    }

    #[inline]
    pub(super) fn drop_oldest(&mut self) {
        self.remove(0);
        self.unbroken = self.unbroken.min(self.len());
    }

    pub(super) fn drop_newest(&mut self) {
        self.remove(self.len() - 1);
        let last_break = self.marks.column(0).iter().rposition(|mark| mark & BREAKS != 0);
        self.unbroken = self.len() - last_break.unwrap_or(0);
    }

    #[inline]
    fn remove(&mut self, slot: usize) {
        self.marks.remove(slot);
        self.values.remove(slot);
        if let Some(weights) = &mut self.weights {
            weights.remove(slot);
        }
    }

    pub(super) fn clear(&mut self) {
        self.marks.clear();
        self.values.clear();
        self.weights = None;
        self.unbroken = 0;
    }
}

/// The saved columns are the weight, the number of slots since the last break, the source, and then the values.
const SAVED_VALUES: usize = 3;

impl From<Slots> for SlidingColumns<f64> {
    fn from(slots: Slots) -> Self {
        let mut weights = vec![0.0; slots.len()];
        slots.copy_weights(0, &mut weights);
        let mut runs = Vec::with_capacity(slots.len());
        let mut sources = Vec::with_capacity(slots.len());
        for mark in slots.marks.column(0) {
            runs.push(runs.last().filter(|_| mark & BREAKS == 0).map_or(0.0, |run| run + 1.0));
            sources.push(f64::from(mark & SOURCE_BITS));
        }
        let mut columns = vec![&weights[..], &runs, &sources];
        columns.extend((0..slots.values.width()).map(|column| slots.values.column(column)));
        Self::of(&columns, slots.len())
    }
}

impl TryFrom<SlidingColumns<f64>> for Slots {
    type Error = &'static str;

    fn try_from(saved: SlidingColumns<f64>) -> Result<Self, Self::Error> {
        if saved.width() <= SAVED_VALUES {
            return Err("a series has no values");
        }
        let mut slots = Self::new(saved.width() - SAVED_VALUES);
        for slot in 0..saved.len() {
            let source = SOURCES.get(saved.column(2)[slot] as usize).ok_or("a slot has no known source")?;
            slots.push(*source, saved.column(1)[slot] == 0.0, 0.0);
            slots.set_weight(slot, saved.column(0)[slot]);
        }
        let values = Vec::from_iter((SAVED_VALUES..saved.width()).map(|column| saved.column(column)));
        slots.values = SlidingColumns::of(&values, saved.len());
        Ok(slots)
    }
}
