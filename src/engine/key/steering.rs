//! Silences, and what a person's other instructions do to one key.

use kernelflow_operators::steering::Steering;

use super::{Key, KeyContext};
use crate::record::Reading;
use crate::{Capability, Emit, Operator, Question, Status};

/// The record lies in a silence, so it was neither judged nor learned.
pub(super) const SILENCED: Status = Status::new("silenced");

impl Key {
    /// Tells the estimator the key's `name` and its tags.
    pub(in crate::engine) fn identify(&mut self, name: &str, operator: &Operator) {
        operator.estimator.identify(&mut self.state, name, crate::Texts::new(&self.tags));
    }

    /// The end of a silence that covers this `time`, if there is one.
    #[inline]
    pub(super) fn silenced_until(&self, time: i64, context: &KeyContext<'_>) -> Option<i64> {
        if context.silences.is_empty() {
            return None;
        }
        context.silences.end(time, context.name(), &context.operator.schema, self.tags())
    }

    /// Gives a record that lies in a silence its row. Nothing else comes of it, but that an open alert closes.
    #[cold]
    pub(super) fn pass_over(&mut self, reading: Reading<'_>, context: &mut KeyContext<'_>) {
        let operator = context.operator;
        let time = reading.head.time;
        let mut has_row = false;
        if self.newest().is_none_or(|newest| time >= newest) {
            self.passed = Some(time);
            self.places = reading.head.places;
            self.silent = false;
            has_row = self.steer(Steering::Silence(time), reading.values, context);
        }
        if !has_row && operator.emit == Emit::Each && !operator.plan.sparse {
            context.results.rows.about(reading.values);
            context.results.rows.push(SILENCED, []);
        }
        context.stamp(time, reading.head.places);
    }

    /// Closes the open alert of a key that has `waited` so long since its newest record, if it is silenced by now.
    pub(in crate::engine) fn heed_silences(&mut self, waited: i64, context: &mut KeyContext<'_>) {
        let Some(newest) = self.newest() else { return };
        let alerts = context.operator.estimator.alerts(&self.state);
        let Some(opened) = alerts.last().filter(|alert| alert.closed.is_none()).map(|alert| alert.opened)
        else {
            return;
        };
        let dated = newest.max(opened);
        let mut times = [dated, newest.saturating_add(waited)].into_iter();
        if let Some(time) = times.find(|&time| time >= dated && self.silenced_until(time, context).is_some())
        {
            // A sensor that is still dead when the silence ends alerts again.
            self.silent = false;
            self.interrupt(Steering::Silence, time, context);
        }
    }

    /// Forgets all that the key has learned, and closes its open alert.
    pub(in crate::engine) fn start_afresh(&mut self, context: &mut KeyContext<'_>) {
        let Some(newest) = self.newest() else { return };
        context.changes.note_all(&self.window, -1.0, context.values);
        self.window = context.operator.empty_window();
        self.passed = Some(newest);
        self.undo = None;
        self.silent = false;
        let opened = context.operator.estimator.alerts(&self.state).last().map(|alert| alert.opened);
        self.interrupt(Steering::StartAfresh, opened.map_or(newest, |opened| opened.max(newest)), context);
    }

    /// Closes the open alert of a key that is about to be forgotten.
    pub(in crate::engine) fn expire(&mut self, context: &mut KeyContext<'_>) {
        if !context.operator.has(Capability::Steering) {
            return;
        }
        let alerts = context.operator.estimator.alerts(&self.state);
        if let Some(opened) = alerts.last().filter(|alert| alert.closed.is_none()).map(|alert| alert.opened) {
            self.interrupt(
                Steering::Expire,
                self.newest().map_or(opened, |newest| newest.max(opened)),
                context,
            );
        }
    }

    /// Forgets the records from one time up to another.
    pub(in crate::engine) fn forget(&mut self, from: i64, until: i64, context: &mut KeyContext<'_>) {
        let newest = self.newest();
        let [first, end] = [from, until].map(|time| self.window.times().partition_point(|&past| past < time));
        for index in (first..end).rev() {
            let removed = self.window.remove(index, context.values);
            context.changes.note(removed.sample(), -1.0);
        }
        if self.newest() < newest {
            self.passed = newest;
        }
        self.undo = None;
        self.steer(Steering::Forget(from, until), &[], context);
    }

    /// Carries out a command that may close an alert at this `time`, in a row that has no values.
    fn interrupt(&mut self, command: fn(i64) -> Steering<'static>, time: i64, context: &mut KeyContext<'_>) {
        self.steer(command(time), &vec![f64::NAN; context.operator.schema.values.len()], context);
        context.stamp(time, self.places);
    }

    /// Tells whether the command has closed an alert, whose row then has these `values`.
    pub(in crate::engine) fn steer(
        &mut self,
        steering: Steering<'_>,
        values: &[f64],
        context: &mut KeyContext<'_>,
    ) -> bool {
        let operator = context.operator;
        let has_closed = operator.estimator.steer(&mut self.state, &self.window, steering, context.scratch);
        if has_closed && operator.emit == Emit::Each {
            context.results.rows.about(values);
            self.answer(Question::Window, context);
        }
        has_closed
    }
}
