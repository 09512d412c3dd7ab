//! The records that a reorder buffer hands on to its key, or refuses.

use crate::Reason;
use crate::record::{Head, OwnedRecord, Reading, Readings};

pub(super) const DUPLICATE: &str = "the key already has a record at this time";

/// What a reorder buffer has let go of since this was last cleared.
#[derive(Default)]
pub(super) struct Released {
    /// The index in its batch of the record being admitted. It *causes* whatever is released meanwhile.
    pub(super) cause: u32,
    pub(super) readings: Readings,
    /// The cause of each reading.
    pub(super) causes: Vec<u32>,
    /// The refused records, as `(cause, record, reason, detail)`.
    pub(super) refused: Vec<(u32, OwnedRecord, Reason, &'static str)>,
    /// The number of records that a duplicate has replaced.
    pub(super) replaced: u64,
    /// What the key must take back, each before the reading at its index.
    pub(super) corrections: Vec<(usize, Correction)>,
}

/// Something that a key has learned on a wrong clock.
#[derive(Clone, Copy)]
pub(super) enum Correction {
    /// All of it, so the key starts afresh.
    Restart,
    /// The records after the time in this head, whose own record is the `cause`.
    Rewind { head: Head, cause: u32 },
}

impl Released {
    #[inline]
    pub(super) fn push(&mut self, reading: Reading<'_>) {
        self.readings.push(reading);
        self.causes.push(self.cause);
    }

    pub(super) fn refuse(&mut self, reading: Reading<'_>, reason: Reason, detail: &'static str) {
        self.refused.push((self.cause, reading.to_record(), reason, detail));
    }

    pub(super) fn correct(&mut self, correction: Correction) {
        self.corrections.push((self.readings.len(), correction));
    }

    pub(super) fn clear(&mut self) {
        self.readings.clear();
        self.causes.clear();
        self.refused.clear();
        self.replaced = 0;
        self.corrections.clear();
    }
}
