//! The keys that one source has in one process, so that a live input can tell the new ones before it logs them.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;
use foldhash::quality::RandomState;

use super::MemoryBudget;
use crate::engine::KeyGate;
use crate::locking::locked;

pub(crate) struct SourceKeys {
    budget: Arc<MemoryBudget>,
    /// For the hash of each key, the number of stages and reservations that have it. A source without live inputs
    /// has no use for this.
    holders: Option<Mutex<HashMap<u64, u32>>>,
    hasher: RandomState,
}

/// Memory and new keys that are set aside for one epoch, until the epoch has been computed and written.
pub(crate) struct Reservation {
    source: Arc<SourceKeys>,
    bytes: u64,
    keys: Vec<u64>,
}

impl SourceKeys {
    pub(crate) fn new(budget: Arc<MemoryBudget>, is_live: bool) -> Arc<Self> {
        Arc::new(Self { budget, holders: is_live.then(Mutex::default), hasher: RandomState::default() })
    }

    pub(crate) fn budget(&self) -> &MemoryBudget {
        &self.budget
    }

    fn holders(&self) -> Option<MutexGuard<'_, HashMap<u64, u32>>> {
        self.holders.as_ref().map(locked)
    }

    /// Sets aside `work_bytes`, and `key_bytes` for each new one of the `keys` that fits. `refuse` gets the number
    /// that came with each of the others.
    pub(crate) fn reserve<'a>(
        self: &Arc<Self>,
        keys: impl Iterator<Item = (usize, &'a str)>,
        key_bytes: u64,
        work_bytes: u64,
        mut refuse: impl FnMut(usize),
    ) -> Reservation {
        let mut admitted = Vec::new();
        let mut refused = 0;
        if let Some(mut holders) = self.holders() {
            // Memory is measured only if there is a new key.
            let mut most = None;
            for (number, key) in keys {
                let hash = self.hasher.hash_one(key);
                if holders.contains_key(&hash) {
                    continue;
                }
                let most = *most.get_or_insert_with(|| self.budget.room() / key_bytes);
                if (admitted.len() as u64) < most {
                    holders.insert(hash, 1);
                    admitted.push(hash);
                } else {
                    refused += 1;
                    refuse(number);
                }
            }
        }
        if refused > 0 {
            self.budget.count_refused_keys(refused);
        }
        let bytes = work_bytes + key_bytes * admitted.len() as u64;
        self.budget.reserved.fetch_add(bytes, Relaxed);
        Reservation { source: Arc::clone(self), bytes, keys: admitted }
    }

    fn release(&self, hashes: &[u64]) {
        let Some(mut holders) = self.holders() else { return };
        for hash in hashes {
            if let Some(count) = holders.get_mut(hash) {
                *count -= 1;
                if *count == 0 {
                    holders.remove(hash);
                }
            }
        }
    }
}

impl KeyGate for SourceKeys {
    fn has_room(&self, is_admitted: bool) -> bool {
        let is_exhausted = if is_admitted { self.budget.is_at_ceiling() } else { self.budget.is_exhausted() };
        if is_exhausted {
            self.budget.count_refused_keys(1);
        }
        !is_exhausted
    }

    fn key_added(&self, name: &str) {
        if let Some(mut holders) = self.holders() {
            *holders.entry(self.hasher.hash_one(name)).or_default() += 1;
        }
    }

    fn key_removed(&self, name: &str) {
        self.release(&[self.hasher.hash_one(name)]);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.source.release(&self.keys);
        self.source.budget.reserved.fetch_sub(self.bytes, Relaxed);
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Reservation({} bytes)", self.bytes)
    }
}
