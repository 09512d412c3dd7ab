//! Tells an estimator, once, that its key has gone quiet.

use super::{Key, KeyContext};
use crate::{Emit, Operator, Question};

impl Key {
    /// Whether a wait of so many ticks is a silence that the estimator has yet to hear of.
    #[inline]
    pub(in crate::engine) fn falls_silent(&self, waited: i64, operator: &Operator) -> bool {
        !self.common.silent && operator.plan.silence.is_some_and(|silence| waited > silence)
    }

    /// The row is dated when the silence became one, so that a live run and its replay agree.
    #[inline]
    pub(in crate::engine) fn notice_silence(&mut self, waited: i64, context: &mut KeyContext<'_>) {
        let operator = context.operator;
        let Some((newest, silence)) = self.newest().zip(operator.plan.silence) else {
            return;
        };
        if !self.falls_silent(waited, operator) {
            return;
        }
        let time = newest.saturating_add(silence);
        self.common.silent = true;
        operator.estimator.fall_silent(&mut self.state, time);
        let lacking = vec![f64::NAN; operator.schema.values.len()];
        self.note(time, &lacking, context);
        if operator.emit == Emit::Each {
            context.results.rows.about(&lacking);
            self.answer(Question::Window, context);
            context.stamp(time, self.common.places);
        }
    }
}
