//! Saves a shard's keys as they stood at one moment, while records go on reaching them.
//!
//! Every key is marked at that moment. A marked key is saved before anything changes it, and the rest are saved
//! a few at a time, between epochs.

use super::Shard;
use crate::Operator;
use crate::engine::key::Key;
use crate::engine::snapshot;
use crate::record::slot_of_key;

/// Where saved keys go.
pub(crate) trait KeySink: Send + Sync {
    /// Takes the bytes of one key of this `slot`, which [`Shard::load`] reads.
    fn write(&mut self, slot: usize, bytes: &[u8]);

    /// Is called after the last key.
    fn finish(self: Box<Self>);
}

/// The saving that a shard has under way.
pub(super) struct Saving {
    sink: Box<dyn KeySink>,
    /// The shard's live time at the moment that is saved.
    live_time: i64,
    /// No key from this index on is marked. Keys are only added at the end, and removing one moves others down.
    unswept: usize,
    bytes: Vec<u8>,
}

/// Saves a `key` that is about to change, if it is marked.
#[inline]
pub(super) fn preserve(saving: &mut Option<Saving>, name: &str, key: &mut Key, operator: &Operator) {
    if let Some(saving) = saving
        && key.is_unsaved
    {
        key.is_unsaved = false;
        saving.bytes.clear();
        snapshot::write_slot(saving.live_time, [(name, &*key)].into_iter(), operator, &mut saving.bytes);
        saving.sink.write(slot_of_key(name), &saving.bytes);
    }
}

impl Shard {
    /// Begins to save the keys as they stand. No earlier saving may be under way.
    pub(crate) fn begin_saving(&mut self, sink: Box<dyn KeySink>) {
        for key in self.keys.values_mut() {
            key.is_unsaved = true;
        }
        self.saving =
            Some(Saving { sink, live_time: self.live_time, unswept: self.keys.len(), bytes: Vec::new() });
    }

    pub(crate) fn is_saving(&self) -> bool {
        self.saving.is_some()
    }

    /// Saves one more key, or finishes the sink if none is left.
    pub(crate) fn save_next(&mut self) {
        let Some(saving) = &mut self.saving else { return };
        let Some(index) = saving.unswept.min(self.keys.len()).checked_sub(1) else {
            return self.saving.take().expect("it was just seen").sink.finish();
        };
        saving.unswept = index;
        let (name, key) = self.keys.get_index_mut(index).expect("the index is within the keys");
        preserve(&mut self.saving, name, key, &self.operator);
    }
}

#[cfg(test)]
mod tests;
