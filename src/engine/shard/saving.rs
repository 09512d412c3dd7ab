//! A shard's keys as bytes, slot by slot.

use std::sync::atomic::Ordering::Relaxed;

use super::Shard;
use crate::codec;
use crate::engine::key::Key;
use crate::record::slot_of_key;

impl Shard {
    /// Gives `write` each slot that has keys: its number, their count, and their bytes.
    pub(crate) fn save<E>(
        &self,
        mut write: impl FnMut(usize, usize, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut slots = Vec::from_iter(self.keys.keys().map(|name| slot_of_key(name)).zip(0..));
        slots.sort_unstable();
        let mut bytes = Vec::new();
        for slot in slots.chunk_by(|a, b| a.0 == b.0) {
            bytes.clear();
            codec::encode(&(self.live_time, slot.len()), &mut bytes);
            for (name, key) in slot.iter().filter_map(|&(_, index)| self.keys.get_index(index)) {
                codec::encode(name, &mut bytes);
                key.save(&self.operator, &mut bytes);
            }
            write(slot[0].0, slot.len(), &bytes)?;
        }
        Ok(())
    }

    /// Takes the bytes of one slot, or of several end to end. [`Shard::loaded`] follows the last.
    pub(crate) fn load(&mut self, mut bytes: &[u8]) -> Result<(), codec::Error> {
        while !bytes.is_empty() {
            let (live_time, count): (i64, usize) = codec::decode(&mut bytes)?;
            for _ in 0..count {
                let (name, mut key) = (codec::decode(&mut bytes)?, Key::load(&self.operator, &mut bytes)?);
                // A silence goes on from where it was. The time between runs does not count.
                key.common.active += self.live_time - live_time;
                self.keys.insert(name, key);
                self.operator.live_keys.fetch_add(1, Relaxed);
            }
        }
        Ok(())
    }

    pub(crate) fn loaded(&mut self) {
        self.keys.sort_by_cached_key(|_, key| key.common.first);
    }
}
