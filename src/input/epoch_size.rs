//! How much text goes into an epoch.
//!
//! A checkpoint or a signal waits for the epochs in flight. However costly a record is, that wait
//! stays short if an epoch shrinks whenever the workers keep the reader waiting long for a credit.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::text::BLOCK;
use super::work::{EpochInput, InputProgress, Stop, WorkSink, submit};

/// An epoch grows after a shorter wait than this.
const SHORT_WAIT: Duration = Duration::from_millis(20);
/// An epoch shrinks after a longer wait than this.
const LONG_WAIT: Duration = Duration::from_millis(40);

#[derive(Clone)]
pub(super) struct EpochSizer {
    bytes: Cell<usize>,
    min_bytes: usize,
    max_bytes: usize,
}

impl EpochSizer {
    /// At its largest, an epoch's output stays small however many rows a record gives. Unless the
    /// size is `adaptive`, every epoch is that large.
    pub(super) fn new(rows_per_record: usize, adaptive: bool) -> Self {
        let max_bytes = (4 * BLOCK / rows_per_record).clamp(1, BLOCK);
        if adaptive {
            Self { bytes: Cell::new(max_bytes.div_ceil(16)), min_bytes: max_bytes.div_ceil(256), max_bytes }
        } else {
            Self { bytes: Cell::new(max_bytes), min_bytes: max_bytes, max_bytes }
        }
    }

    /// The size for the next epoch.
    pub(super) fn bytes(&self) -> usize {
        self.bytes.get()
    }

    /// Sends an epoch, and sizes the next by how long the sink kept this one waiting.
    pub(super) fn send_timed(
        &self,
        sink: WorkSink<'_>,
        work: EpochInput,
        progress: InputProgress,
    ) -> Result<(), Stop> {
        self.await_credit(sink);
        submit(sink, work, progress)
    }

    /// Waits for room, and sizes the next epoch by how long that took.
    pub(super) fn await_credit(&self, sink: WorkSink<'_>) {
        let start = Instant::now();
        sink.await_credit();
        self.adapt(start.elapsed());
    }

    fn adapt(&self, wait: Duration) {
        let mut bytes = self.bytes();
        if wait < SHORT_WAIT {
            bytes += bytes.div_ceil(8);
        } else if wait > LONG_WAIT {
            bytes -= bytes / 4;
        }
        self.bytes.set(bytes.clamp(self.min_bytes, self.max_bytes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_epoch_settles_at_a_short_wait_or_at_its_largest() {
        let settled = |nanos_a_byte: usize, adaptive| {
            let sizer = EpochSizer::new(1, adaptive);
            for _ in 0..100 {
                sizer.adapt(Duration::from_nanos((sizer.bytes() * nanos_a_byte) as u64));
            }
            sizer.bytes()
        };
        assert!((2000..=4000).contains(&settled(10_000, true)));
        assert_eq!([settled(10, true), settled(10_000, false)], [BLOCK; 2]);
    }
}
