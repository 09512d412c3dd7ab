//! How a key takes the records that were held back, and takes back those whose clock proves wrong.

use std::ops::Range;

use super::{Key, KeyContext};
use crate::Reason;
use crate::engine::guard::OUTVOTED;
use crate::engine::released::{Correction, Released};
use crate::engine::snapshot;
use crate::record::{Head, Origin, Reading, Readings};

/// A key as it was before the end of the input released a record whose clock was in doubt. The
/// next run may refute that record, which would otherwise make all the later ones late.
///
/// The same serves an interval that the end of the input cut short, and the next run may continue. Its end then stands for
/// the record in doubt.
pub(in crate::engine) struct Undo {
    /// The time of the record in doubt.
    pub(in crate::engine) suspect: i64,
    /// The latest time before that record.
    pub(in crate::engine) latest: i64,
    pub(in crate::engine) key: Key,
}

impl Key {
    /// Gives the `readings` at these `indices` to the window, or to the reorder buffer. `held` follows the order of
    /// the one whose clock is in doubt.
    #[inline]
    pub(in crate::engine) fn take_observed(
        &mut self,
        readings: &Readings,
        indices: &[u32],
        orders: &[u64],
        released: &mut Released,
        held: &mut Option<u64>,
        context: &mut KeyContext<'_>,
    ) {
        self.reconsider(readings.heads[indices[0] as usize].time, context);
        // Records that come in order go straight from the batch to the window, without a copy.
        let timing = &context.operator.timing;
        let mut direct = 0;
        while direct < indices.len()
            && self.reorder.try_pass(&readings.heads[indices[direct] as usize], timing)
        {
            direct += 1;
        }
        let run = indices[..direct].iter().map(|&index| (index as usize, orders[index as usize].into()));
        self.take_run(readings, run, context);

        released.clear();
        for &index in &indices[direct..] {
            released.cause = index;
            let doubt = self.reorder.guard.doubt();
            self.reorder.admit(readings.get(index as usize), timing, released);
            if self.reorder.guard.doubt() != doubt {
                *held = self.reorder.guard.doubt().map(|_| orders[index as usize]);
            }
        }
        self.take_released(released, |cause| orders[cause as usize].into(), context);
    }

    /// Learns and answers all that the reorder buffer released. `order` maps a cause to its order.
    fn take_released(
        &mut self,
        released: &Released,
        order: impl Fn(u32) -> u128,
        context: &mut KeyContext<'_>,
    ) {
        for (cause, record, reason, detail) in &released.refused {
            context.order = order(*cause);
            context.reject(record.reading(), *reason, *detail);
        }
        context.results.counters.replaced += released.replaced;
        let run = |indices: Range<usize>| indices.map(|index| (index, order(released.causes[index])));
        let mut start = 0;
        for &(end, correction) in &released.corrections {
            self.take_run(&released.readings, run(start..end), context);
            match correction {
                Correction::Restart => self.reset(context),
                Correction::Rewind { head, cause } => {
                    context.order = order(cause);
                    self.rewind(&head, context);
                }
            }
            start = end;
        }
        self.take_run(&released.readings, run(start..released.causes.len()), context);
    }

    /// Rejects the window's records after the time of `head`, and rebuilds the state from those that remain.
    #[cold]
    fn rewind(&mut self, head: &Head, context: &mut KeyContext<'_>) {
        let mut values = Vec::new();
        let kept = self.window.times().partition_point(|&time| time <= head.time);
        for index in kept..self.window.len() {
            let sample = self.window.get(index, &mut values);
            // A window does not know the lines that its records came from.
            let origin = Origin { line: 0, ..head.origin };
            let head = Head { time: sample.time, origin, ..*head };
            context.reject(
                Reading { head, values: sample.values, texts: sample.texts },
                Reason::WrongClock,
                OUTVOTED,
            );
            context.changes.note(sample, -1.0);
        }
        for index in (kept..self.window.len()).rev() {
            self.window.remove(index, &mut values);
        }
        if let Some(unlabelled) = &mut self.unlabelled {
            while unlabelled.0.times().last().is_some_and(|&time| time > head.time) {
                unlabelled.0.remove(unlabelled.0.len() - 1, &mut values);
            }
        }
        self.passed = self.passed.filter(|&passed| passed <= head.time);
        self.score = None;
        let estimator = &context.operator.estimator;
        let state = std::mem::replace(&mut self.state, estimator.start());
        self.state = estimator.rebuild(state, &self.window, &["window"], context.scratch);
    }

    /// At the end of the input: releases all that is held, and writes the last rows.
    pub(in crate::engine) fn finish(&mut self, released: &mut Released, context: &mut KeyContext<'_>) {
        let operator = context.operator;
        let order = context.order;
        if let Some((suspect, latest)) = self.reorder.guard.doubt() {
            released.clear();
            self.reorder.flush(&operator.timing, released);
            self.take_released(released, |_| order, context);
            let key = snapshot::duplicate(self, operator);
            self.undo = Some(Box::new(Undo { suspect, latest, key }));
        } else if operator.is_resumable {
            released.clear();
            let end = self.reorder.flush_to_open_interval(&operator.timing, released);
            self.take_released(released, |_| order, context);
            if let Some(end) = end {
                self.undo = None;
                self.undo = Some(Box::new(Undo {
                    suspect: end,
                    latest: end - 1,
                    key: snapshot::duplicate(self, operator),
                }));
            }
        }
        released.clear();
        self.reorder.finish(&operator.timing, released);
        self.take_released(released, |_| order, context);
        self.conclude(context);
    }

    /// Goes back to the [`Undo`], if there is one and the `next` record's time refutes the record in doubt.
    #[inline]
    fn reconsider(&mut self, next: i64, context: &mut KeyContext<'_>) {
        let Some(undo) = self.undo.take() else { return };
        if next.abs_diff(undo.latest) < next.abs_diff(undo.suspect) {
            context.changes.note_all(&self.window, -1.0, context.values);
            let future = self.window.future.take();
            *self = Self { trace: self.trace.take(), active: self.active, ..undo.key };
            self.identify(context.name(), context.operator);
            self.window.future = future.filter(|future| !future.0.is_empty()).or(self.window.future.take());
            context.changes.note_all(&self.window, 1.0, context.values);
            // A record in doubt counts as read again, so that this run's summary adds up.
            let doubted = u64::from(self.reorder.guard.doubt().is_some());
            context.results.counters.rows += doubted;
            context.results.counters.readings += doubted;
        }
    }
}
