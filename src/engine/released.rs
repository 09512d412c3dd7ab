//! The records that a reorder buffer hands on to its key, or refuses.

use crate::Reason;
use crate::record::{OwnedRecord, Reading, Readings};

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
    /// The key starts afresh before the reading at this index.
    pub(super) restart: Option<usize>,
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

    pub(super) fn clear(&mut self) {
        self.readings.clear();
        self.causes.clear();
        self.refused.clear();
        self.replaced = 0;
        self.restart = None;
    }
}
