//! Moves keys between shards, so that those of one thread can be lent to several workers.

use std::sync::atomic::Ordering::Relaxed;

use super::Shard;
use crate::record::{slot_of_key, worker_of_slot};

impl Shard {
    /// Takes all the keys out, in a shard for each of so many `workers`.
    pub(crate) fn share_out(&mut self, workers: usize) -> Vec<Self> {
        let mut shares = Vec::new();
        for _ in 0..workers {
            let mut share = Self::new(self.operator.clone());
            share.traced = self.traced;
            share.silences = self.silences.clone();
            shares.push(share);
        }
        for (name, key) in self.keys.drain(..) {
            shares[worker_of_slot(slot_of_key(&name), workers)].keys.insert(name, key);
        }
        shares
    }

    /// Takes back the keys of the `shares`, and any new ones.
    pub(crate) fn take_back(&mut self, shares: Vec<Self>) {
        for mut share in shares {
            self.keys.extend(share.keys.drain(..));
        }
        self.traced = self.keys.values().filter(|key| key.trace.is_some()).count();
        self.finish_loading();
    }

    /// Forgets the keys that are not to be `kept`, with any records that they hold back.
    pub(crate) fn retain_keys(&mut self, mut kept: impl FnMut(&str) -> bool) {
        let before = self.keys.len();
        self.keys.retain(|name, _| kept(name));
        self.operator.live_keys.fetch_sub(before - self.keys.len(), Relaxed);
        self.traced = self.keys.values().filter(|key| key.trace.is_some()).count();
    }
}
