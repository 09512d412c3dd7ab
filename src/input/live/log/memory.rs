//! The receipts of the latest posts that had idempotency keys.

use std::collections::VecDeque;

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use crate::input::live::Receipt;
use crate::limits;

#[derive(Default)]
pub(crate) struct Memory {
    receipts: HashMap<u128, Receipt>,
    /// Oldest first.
    keys: VecDeque<u128>,
    /// The bytes of the bad lines in them.
    details: usize,
    /// So many of the oldest have given up their bad lines.
    stripped: usize,
}

fn details(receipt: &Receipt) -> usize {
    receipt.bad_lines.iter().map(|line| size_of_val(line) + line.detail.len()).sum()
}

impl Memory {
    /// A key of any length is kept as the first half of its SHA-256.
    pub(crate) fn digest(key: &str) -> u128 {
        u128::from_le_bytes(*Sha256::digest(key).first_chunk().expect("a digest has 32 bytes"))
    }

    pub(crate) fn get(&self, key: u128) -> Option<&Receipt> {
        self.receipts.get(&key)
    }

    /// Oldest first.
    pub(super) fn receipts(&self) -> Vec<(u128, &Receipt)> {
        self.keys.iter().map(|key| (*key, &self.receipts[key])).collect()
    }

    pub(crate) fn extend(&mut self, receipts: Vec<(u128, Receipt)>) {
        for (key, receipt) in receipts {
            if self.receipts.contains_key(&key) {
                continue;
            }
            self.details += details(&receipt);
            self.receipts.insert(key, receipt);
            self.keys.push_back(key);
            if self.keys.len() > limits::IDEMPOTENCY_KEYS {
                let oldest = self.keys.pop_front().and_then(|key| self.receipts.remove(&key));
                self.details -= oldest.as_ref().map_or(0, details);
                self.stripped = self.stripped.saturating_sub(1);
            }
            while self.details > limits::RECEIPT_BYTES {
                let receipt =
                    self.receipts.get_mut(&self.keys[self.stripped]).expect("each key has a receipt");
                (self.details, self.stripped) = (self.details - details(receipt), self.stripped + 1);
                receipt.bad_lines = Vec::new();
            }
        }
    }
}
