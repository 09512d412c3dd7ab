//! The end of the input, after which a saved key may yet go on.

use serde::{Deserialize, Serialize};

use super::{Bench, Key};
use crate::engine::sequencer::Released;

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
    pub(in crate::engine) fn finish(&mut self, released: &mut Released, bench: &mut Bench<'_>) {
        let (operator, order) = (bench.operator, bench.order);
        let undo = self.kept.sequencer.guard.doubt().map(|times| {
            released.clear();
            self.kept.sequencer.flush(&operator.timing, released);
            self.take(released, |_| order, bench);
            let mut key = Vec::new();
            self.save(operator, &mut key);
            Box::new(Undo { times, key })
        });
        released.clear();
        self.kept.sequencer.finish(&operator.timing, released);
        self.take(released, |_| order, bench);
        self.kept.undo = undo.or(self.kept.undo.take());
        self.conclude(bench);
    }

    /// Puts that record back with the guard if the `next` one does not follow it.
    #[inline]
    pub(in crate::engine) fn reconsider(&mut self, next: i64, bench: &mut Bench<'_>) {
        let refutes = |undo: &Undo| next.abs_diff(undo.times.1) < next.abs_diff(undo.times.0);
        if let Some(undo) = self.kept.undo.take().filter(|undo| refutes(undo)) {
            let earlier =
                Self::load(bench.operator, &mut &undo.key[..]).expect("these bytes were saved from a key");
            self.journal_window(-1.0, bench);
            *self = Self { trace: self.trace.take(), ..earlier };
            self.journal_window(1.0, bench);
            // It counts as read again, so that this run's account adds up.
            bench.results.tally.rows += 1;
            bench.results.tally.readings += 1;
        }
    }
}
