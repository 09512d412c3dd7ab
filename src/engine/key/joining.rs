//! How one record is answered, and takes its place in the window.

use super::{Bench, Key};
use crate::engine::sequencer::DUPLICATE;
use crate::record::Reading;
use crate::{Answers, Duplicates, Emit, Operator, Question, Reason, Rows, Status, WindowSize};

impl Key {
    #[inline(always)]
    pub(super) fn apply(&mut self, reading: Reading<'_>, next: Option<i64>, bench: &mut Bench<'_>) {
        let (operator, time) = (bench.operator, reading.head.time);
        let newest = self.newest();
        self.notice_silence(newest.map_or(0, |newest| time.saturating_sub(newest)), bench);
        if newest.is_some_and(|newest| operator.timing.expires(newest, time)) {
            self.conclude(bench);
            self.restart_if(true, bench);
        }
        if self.kept.unlabelled.is_some() && !lacks_label(reading, operator) {
            self.stop_waiting(reading, bench);
        }
        self.join(reading, newest.is_some_and(|newest| time < newest), next, bench);
    }

    /// Answers and learns one record. `next` is the time of the one that follows, if that is in hand.
    #[inline(always)]
    pub(super) fn join(
        &mut self,
        reading: Reading<'_>,
        late: bool,
        next: Option<i64>,
        bench: &mut Bench<'_>,
    ) {
        let (operator, time) = (bench.operator, reading.head.time);
        let waits = lacks_label(reading, operator);
        let behind = self.kept.window.times().last().is_some_and(|&newest| time <= newest);
        if behind && !waits && !self.make_way(reading, bench) {
            return;
        }
        if let WindowSize::Span(span) = operator.window {
            while self.kept.window.times().first().is_some_and(|&oldest| time.saturating_sub(oldest) >= span)
            {
                self.remove(0, bench);
            }
        }

        let (each, scores) = (
            operator.emit == Emit::Each,
            operator.plan.answers == Answers::Scores && operator.points.is_none(),
        );
        bench.results.rows.about(reading.values);
        if late {
            bench.results.tally.late += 1;
            if each && !operator.plan.sparse {
                bench.results.rows.push(Status::LATE, []);
            }
        } else if scores && each {
            self.answer(Question::Record(reading.sample()), bench);
        } else if scores && next.is_none_or(|next| next <= time || operator.timing.expires(time, next)) {
            // No record in hand is sure to outdate this score.
            let score = self.kept.score.get_or_insert_with(|| Box::new(Rows::new(operator.columns().len())));
            score.clear();
            score.about(reading.values);
            operator.estimator.answer(
                &self.state,
                &self.kept.window,
                Question::Record(reading.sample()),
                bench.scratch,
                score,
            );
        }

        self.kept.concluded = false;
        if waits {
            self.await_label(reading, bench);
        } else {
            if matches!(operator.window, WindowSize::Count(count) if self.kept.window.len() >= count) {
                self.remove(0, bench);
            }
            bench.journal.note(reading.sample(), 1.0);
            let change = self.kept.window.insert(reading.sample());
            operator.estimator.learn(&mut self.state, &self.kept.window, change, bench.scratch);
        }
        if !late {
            (self.kept.places, self.kept.silent) = (reading.head.places, false);
            self.note(time, reading.values, bench);
            if each && !scores {
                self.answer(Question::Window, bench);
            }
        }
        bench.stamp(time, reading.head.places);
    }

    /// Settles a record that is not newer than the whole window. Tells whether it may join.
    fn make_way(&mut self, reading: Reading<'_>, bench: &mut Bench<'_>) -> bool {
        let (times, time) = (self.kept.window.times(), reading.head.time);
        let too_old = match bench.operator.window {
            WindowSize::Count(count) => times.len() >= count && time < times[0],
            WindowSize::Span(span) => times[times.len() - 1].saturating_sub(time) >= span,
            _ => false,
        };
        if too_old {
            bench.reject(
                reading,
                Reason::TooOld,
                "it is older than its key's whole window; see --key, --sort and --lateness",
            );
            return false;
        }
        match (bench.operator.timing.duplicates, times.binary_search(&time)) {
            (Duplicates::First, Ok(_)) => {
                bench.reject(reading, Reason::Duplicate, DUPLICATE);
                return false;
            }
            (Duplicates::Last, Ok(index)) => {
                self.remove(index, bench);
                bench.results.tally.replaced += 1;
            }
            _ => {}
        }
        true
    }

    #[inline]
    pub(super) fn remove(&mut self, index: usize, bench: &mut Bench<'_>) {
        let removed = self.kept.window.remove(index, bench.values);
        bench.journal.note(removed.sample(), -1.0);
        bench.operator.estimator.learn(&mut self.state, &self.kept.window, removed.change(), bench.scratch);
    }
}

#[inline]
fn lacks_label(reading: Reading<'_>, operator: &Operator) -> bool {
    operator.inputs.label.is_some() && reading.texts.get(0).is_empty()
}
