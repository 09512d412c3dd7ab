//! How one record is answered, and takes its place in the window.

use super::{Key, KeyContext};
use crate::engine::reorder::DUPLICATE;
use crate::record::Reading;
use crate::{Answers, Duplicates, Emit, Operator, Question, Reason, Rows, Status, WindowSize};

impl Key {
    #[inline(always)]
    pub(super) fn apply(&mut self, reading: Reading<'_>, next: Option<i64>, context: &mut KeyContext<'_>) {
        let (operator, time) = (context.operator, reading.head.time);
        let newest = self.newest();
        self.notice_silence(newest.map_or(0, |newest| time.saturating_sub(newest)), context);
        if newest.is_some_and(|newest| operator.timing.expires(newest, time)) {
            self.conclude(context);
            self.restart_if(true, context);
        }
        if self.common.unlabelled.is_some() && !lacks_label(reading, operator) {
            self.stop_waiting(reading, context);
        }
        self.join(reading, newest.is_some_and(|newest| time < newest), next, context);
    }

    /// Answers and learns one record. `next` is the time of the one that follows, if that is in hand.
    #[inline(always)]
    pub(super) fn join(
        &mut self,
        reading: Reading<'_>,
        late: bool,
        next: Option<i64>,
        context: &mut KeyContext<'_>,
    ) {
        let (operator, time) = (context.operator, reading.head.time);
        let waits = lacks_label(reading, operator);
        let behind = self.common.window.times().last().is_some_and(|&newest| time <= newest);
        if behind && !waits && !self.make_way(reading, context) {
            return;
        }
        if let WindowSize::Span(span) = operator.window {
            while self
                .common
                .window
                .times()
                .first()
                .is_some_and(|&oldest| time.saturating_sub(oldest) >= span)
            {
                self.remove(0, context);
            }
        }

        let (each, scores) = (
            operator.emit == Emit::Each,
            operator.plan.answers == Answers::Scores && operator.points.is_none(),
        );
        context.results.rows.about(reading.values);
        if late {
            context.results.counters.late += 1;
            if each && !operator.plan.sparse {
                context.results.rows.push(Status::LATE, []);
            }
        } else if scores && each {
            self.answer(Question::Record(reading.sample()), context);
        } else if scores && next.is_none_or(|next| next <= time || operator.timing.expires(time, next)) {
            // No record in hand is sure to outdate this score.
            let score =
                self.common.score.get_or_insert_with(|| Box::new(Rows::new(operator.columns().len())));
            score.clear();
            score.about(reading.values);
            operator.estimator.answer(
                &self.state,
                &self.common.window,
                Question::Record(reading.sample()),
                context.scratch,
                score,
            );
        }

        self.common.concluded = false;
        if waits {
            self.await_label(reading, context);
        } else {
            if matches!(operator.window, WindowSize::Count(count) if self.common.window.len() >= count) {
                self.remove(0, context);
            }
            context.changes.note(reading.sample(), 1.0);
            let change = self.common.window.insert(reading.sample());
            operator.estimator.learn(&mut self.state, &self.common.window, change, context.scratch);
        }
        if !late {
            (self.common.places, self.common.silent) = (reading.head.places, false);
            self.note(time, reading.values, context);
            if each && !scores {
                self.answer(Question::Window, context);
            }
        }
        context.stamp(time, reading.head.places);
    }

    /// Settles a record that is not newer than the whole window. Tells whether it may join.
    fn make_way(&mut self, reading: Reading<'_>, context: &mut KeyContext<'_>) -> bool {
        let (times, time) = (self.common.window.times(), reading.head.time);
        let too_old = match context.operator.window {
            WindowSize::Count(count) => times.len() >= count && time < times[0],
            WindowSize::Span(span) => times[times.len() - 1].saturating_sub(time) >= span,
            _ => false,
        };
        if too_old {
            context.reject(
                reading,
                Reason::TooOld,
                "it is older than its key's whole window; see --key, --sort and --lateness",
            );
            return false;
        }
        match (context.operator.timing.duplicates, times.binary_search(&time)) {
            (Duplicates::First, Ok(_)) => {
                context.reject(reading, Reason::Duplicate, DUPLICATE);
                return false;
            }
            (Duplicates::Last, Ok(index)) => {
                self.remove(index, context);
                context.results.counters.replaced += 1;
            }
            _ => {}
        }
        true
    }

    #[inline]
    pub(super) fn remove(&mut self, index: usize, context: &mut KeyContext<'_>) {
        let removed = self.common.window.remove(index, context.values);
        context.changes.note(removed.sample(), -1.0);
        context.operator.estimator.learn(
            &mut self.state,
            &self.common.window,
            removed.change(),
            context.scratch,
        );
    }
}

#[inline]
fn lacks_label(reading: Reading<'_>, operator: &Operator) -> bool {
    operator.inputs.label.is_some() && reading.texts.get(0).is_empty()
}
