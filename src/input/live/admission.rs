//! What is checked of live records before they are logged, so that whatever is acknowledged can be replayed.

use std::sync::Arc;

use memchr::memchr_iter;

use super::Refusal;
use crate::Clock;
use crate::engine::NO_MEMORY;
use crate::memory::{Fit, SourceKeys};
use crate::record::Batch;

/// The memory that a reading takes on its way, in a batch, the log's entry and perhaps a reject.
const READING_BYTES: u64 = 400;
/// The memory that a row of results takes, as cells and as text.
const ROW_BYTES: u64 = 200;
/// A message whose work takes no more than this is always taken, so that the keys that there are go on.
const SMALL_MESSAGE_BYTES: u64 = 16 << 20;
/// The text that a reading of a wide table is taken to have.
const WIDE_CELL_BYTES: usize = 6;

pub(crate) struct Admission {
    pub(crate) keys: Arc<SourceKeys>,
    /// Whether this process holds the key with this name. Other processes judge their own keys.
    pub(crate) is_own_key: Box<dyn Fn(&str) -> bool + Send>,
    /// The memory that a new key takes in all the source's stages.
    pub(crate) key_bytes: u64,
    /// The rows that a record gives in all of them.
    pub(crate) rows_per_record: u64,
    pub(crate) is_wide: bool,
    /// Whether a bad row stops the job.
    pub(crate) is_strict: bool,
}

impl Admission {
    /// Refuses a message whose records and results would not fit in memory together. It may be wide though the job is not.
    pub(super) fn check_size(&self, body: &[u8], is_wide: bool) -> Result<(), Refusal> {
        if body.len() as u64 * self.bytes_per_reading() <= SMALL_MESSAGE_BYTES {
            return Ok(());
        }
        let mut readings = memchr_iter(b'\n', body).count().max(memchr_iter(b'{', body).count());
        if self.is_wide || is_wide {
            readings = readings.max(body.len() / WIDE_CELL_BYTES);
        }
        self.check_count(readings)
    }

    fn bytes_per_reading(&self) -> u64 {
        READING_BYTES + ROW_BYTES * self.rows_per_record
    }

    /// Does the same for so many `readings`.
    pub(super) fn check_count(&self, readings: usize) -> Result<(), Refusal> {
        let bytes_per_reading = self.bytes_per_reading();
        let bytes = readings as u64 * bytes_per_reading;
        match self.keys.budget().fit(bytes) {
            Fit::Later if bytes > SMALL_MESSAGE_BYTES => Err(Refusal::Overloaded),
            Fit::Never if bytes > SMALL_MESSAGE_BYTES => {
                Err(Refusal::TooLarge { readings, most: (SMALL_MESSAGE_BYTES / bytes_per_reading).max(1) })
            }
            _ => Ok(()),
        }
    }

    /// Sets memory aside for a batch, and rejects the readings of the new keys for which there is none. Tells
    /// whether it rejected any.
    pub(super) fn admit(&self, batch: &mut Batch, clock: Clock) -> bool {
        let own_keys = batch.keys.iter().enumerate().filter(|(_, key)| (self.is_own_key)(key));
        let work_bytes = batch.readings.len() as u64 * ROW_BYTES * self.rows_per_record;
        let mut refused = vec![false; batch.keys.len()];
        let reservation = self.keys.reserve(own_keys, self.key_bytes, work_bytes, |key| refused[key] = true);
        batch.provenance.reservation = Some(Arc::new(reservation));
        let has_refused = refused.contains(&true);
        if has_refused {
            batch.reject_keys(&refused, clock, NO_MEMORY);
        }
        has_refused
    }
}
