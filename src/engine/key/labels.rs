//! Records that wait for their labels.
//!
//! They are kept beside the window, so that however many come, they push no labelled record out.

use super::{Key, KeyContext, empty_window};
use crate::record::Reading;
use crate::{Clock, Operator, Texts, WindowSize};

impl Key {
    /// Keeps a record that has no label, for as long as a window would.
    pub(super) fn await_label(&mut self, reading: Reading<'_>, context: &mut KeyContext<'_>) {
        let waiting = self.common.unlabelled.get_or_insert_with(|| Box::new(empty_window(context.operator)));
        waiting.insert(reading.sample());
        while is_overfull(waiting.times(), context.operator) {
            waiting.remove(0, context.values);
        }
    }

    /// Forgets the waiting record that has now come again with its label.
    pub(super) fn stop_waiting(&mut self, reading: Reading<'_>, context: &mut KeyContext<'_>) {
        let Some(waiting) = &mut self.common.unlabelled else { return };
        let mut same_time = at_time(waiting.times(), reading.head.time);
        if let Some(index) =
            same_time.find(|&index| waiting.get(index, context.values).values == reading.values)
        {
            waiting.remove(index, context.values);
        }
    }

    /// Gives a label that came alone to the first record that waits at its time. Without one, the
    /// label is a record whose values are missing.
    #[cold]
    pub(super) fn attach_label(&mut self, label: Reading<'_>, context: &mut KeyContext<'_>) {
        let waiting = self.common.unlabelled.as_mut();
        let found =
            waiting.and_then(|waiting| Some((at_time(waiting.times(), label.head.time).next()?, waiting)));
        let Some((index, waiting)) = found else { return context.results.counters.missing += 1 };
        let mut values = Vec::new();
        let removed = waiting.remove(index, &mut values);
        let sample = removed.sample();
        let texts = Texts::join([label.texts.get(0)].into_iter().chain(sample.texts.iter().skip(1)));
        let mut whole = Reading { values: sample.values, texts: Texts::new(&texts), ..label };
        whole.head.weight = sample.weight;
        self.join(whole, true, None, context);
    }
}

fn at_time(times: &[i64], time: i64) -> std::ops::Range<usize> {
    times.partition_point(|&other| other < time)..times.partition_point(|&other| other <= time)
}

fn is_overfull(times: &[i64], operator: &Operator) -> bool {
    match operator.window {
        // A position never comes again, so only the newest is of use.
        _ if operator.timing.clock == Clock::Positions => times.len() > 1,
        WindowSize::Count(count) => times.len() > count,
        WindowSize::Span(span) => times[times.len() - 1].saturating_sub(times[0]) >= span,
        _ => false,
    }
}
