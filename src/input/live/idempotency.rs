//! The receipts of the latest posts that had idempotency keys.

use std::collections::VecDeque;

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::Receipt;
use crate::limits;

/// The first half of an idempotency key's SHA-256, so that a key of any length costs the same.
pub(crate) type KeyDigest = u128;

/// Holds at most [`limits::IDEMPOTENCY_KEYS`] receipts, with [`limits::RECEIPT_BYTES`] of bad lines.
#[derive(Default)]
pub(crate) struct IdempotencyCache {
    receipts: HashMap<KeyDigest, Receipt>,
    /// The keys of the receipts, oldest first.
    keys: VecDeque<KeyDigest>,
    /// The memory that the receipts' bad lines take.
    bad_line_bytes: usize,
    /// How many of the oldest receipts have had their bad lines removed.
    stripped: usize,
}

impl IdempotencyCache {
    pub(super) fn digest(key: &str) -> KeyDigest {
        u128::from_le_bytes(*Sha256::digest(key).first_chunk().expect("a digest has 32 bytes"))
    }

    pub(super) fn get(&self, key: KeyDigest) -> Option<&Receipt> {
        self.receipts.get(&key)
    }

    /// Every receipt with its key, oldest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (KeyDigest, &Receipt)> {
        self.keys.iter().map(|key| (*key, &self.receipts[key]))
    }

    /// Adds receipts. A key that is already known keeps its first receipt.
    pub(crate) fn extend(&mut self, receipts: Vec<(KeyDigest, Receipt)>) {
        for (key, receipt) in receipts {
            if self.receipts.contains_key(&key) {
                continue;
            }
            self.bad_line_bytes += bad_line_bytes(&receipt);
            self.receipts.insert(key, receipt);
            self.keys.push_back(key);
            if self.keys.len() > limits::IDEMPOTENCY_KEYS {
                self.evict_oldest();
            }
            while self.bad_line_bytes > limits::RECEIPT_BYTES {
                self.strip_oldest();
            }
        }
    }

    fn evict_oldest(&mut self) {
        if let Some(key) = self.keys.pop_front()
            && let Some(receipt) = self.receipts.remove(&key)
        {
            self.bad_line_bytes -= bad_line_bytes(&receipt);
        }
        self.stripped = self.stripped.saturating_sub(1);
    }

    /// Removes the bad lines of the oldest receipt that has not been stripped yet.
    fn strip_oldest(&mut self) {
        let receipt = self.receipts.get_mut(&self.keys[self.stripped]).expect("each key has a receipt");
        self.bad_line_bytes -= bad_line_bytes(receipt);
        receipt.bad_lines = Vec::new();
        self.stripped += 1;
    }
}

fn bad_line_bytes(receipt: &Receipt) -> usize {
    receipt.bad_lines.iter().map(|line| size_of_val(line) + line.detail.len()).sum()
}
