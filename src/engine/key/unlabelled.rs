//! Records that wait for their labels.

use std::ops::Range;

use crate::record::{OwnedRecord, Reading};
use crate::{Clock, Operator, Sample, Texts, Window, WindowSize};

/// A key's records that have no label yet. They are kept beside its window, so that however many come,
/// they push no labelled record out.
pub(in crate::engine) struct Unlabelled(pub(in crate::engine) Window);

impl Unlabelled {
    /// Keeps a record for as long as the operator's window would.
    pub(super) fn insert(&mut self, sample: Sample<'_>, operator: &Operator, buffer: &mut Vec<f64>) {
        self.0.insert(sample);
        while self.is_overfull(operator) {
            self.0.remove(0, buffer);
        }
    }

    /// Forgets the record that has now come again with its label.
    pub(super) fn forget(&mut self, labelled: Reading<'_>, buffer: &mut Vec<f64>) {
        for index in self.at_time(labelled.head.time) {
            if self.0.get(index, buffer).values == labelled.values {
                self.0.remove(index, buffer);
                return;
            }
        }
    }

    /// Takes out the first record at the time of a `label` that came alone, and gives it that label.
    pub(super) fn label(&mut self, label: Reading<'_>) -> Option<OwnedRecord> {
        let index = self.at_time(label.head.time).next()?;
        let mut values = Vec::new();
        let removed = self.0.remove(index, &mut values);
        let sample = removed.sample();
        let texts = Texts::join([label.texts.get(0)].into_iter().chain(sample.texts.iter().skip(1)));
        let mut whole = Reading { head: label.head, values: sample.values, texts: Texts::new(&texts) };
        whole.head.weight = sample.weight;
        Some(whole.to_record())
    }

    fn at_time(&self, time: i64) -> Range<usize> {
        let times = self.0.times();
        times.partition_point(|&other| other < time)..times.partition_point(|&other| other <= time)
    }

    fn is_overfull(&self, operator: &Operator) -> bool {
        let times = self.0.times();
        // A position never comes again, so only the newest record is of use.
        if operator.timing.clock == Clock::Positions {
            return times.len() > 1;
        }
        match operator.window {
            WindowSize::Count(count) => times.len() > count,
            WindowSize::Span(span) => times[times.len() - 1].saturating_sub(times[0]) >= span,
            _ => false,
        }
    }
}
