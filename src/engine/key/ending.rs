//! The end of the input, after which a saved key may yet go on.

use serde::{Deserialize, Serialize};

use super::{Key, KeyContext};
use crate::engine::reorder::Released;

/// A key as it was before the end of the input released a record whose clock was in doubt. The
/// next run may refute that record, which would otherwise make all the later ones late.
#[derive(Serialize, Deserialize)]
pub(super) struct Undo {
    /// The record's time, and the latest time before it.
    times: (i64, i64),
    key: Vec<u8>,
}

impl Key {
    /// Releases all that is held, and writes the last rows.
    pub(in crate::engine) fn finish(&mut self, released: &mut Released, context: &mut KeyContext<'_>) {
        let (operator, order) = (context.operator, context.order);
        let undo = self.common.reorder.guard.doubt().map(|times| {
            released.clear();
            self.common.reorder.flush(&operator.timing, released);
            self.take(released, |_| order, context);
            let mut key = Vec::new();
            self.save(operator, &mut key);
            Box::new(Undo { times, key })
        });
        released.clear();
        self.common.reorder.finish(&operator.timing, released);
        self.take(released, |_| order, context);
        self.common.undo = undo.or(self.common.undo.take());
        self.conclude(context);
    }

    /// Puts that record back with the guard if the `next` one does not follow it.
    #[inline]
    pub(in crate::engine) fn reconsider(&mut self, next: i64, context: &mut KeyContext<'_>) {
        let refutes = |undo: &Undo| next.abs_diff(undo.times.1) < next.abs_diff(undo.times.0);
        if let Some(undo) = self.common.undo.take().filter(|undo| refutes(undo)) {
            let earlier =
                Self::load(context.operator, &mut &undo.key[..]).expect("these bytes were saved from a key");
            self.log_window(-1.0, context);
            *self = Self { trace: self.trace.take(), ..earlier };
            self.log_window(1.0, context);
            // It counts as read again, so that this run's account adds up.
            context.results.counters.rows += 1;
            context.results.counters.readings += 1;
        }
    }
}
