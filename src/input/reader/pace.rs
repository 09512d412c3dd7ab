//! How much text goes into an epoch.
//!
//! A checkpoint or a signal waits for the epochs in flight. However costly a record is, that wait
//! stays short if an epoch shrinks whenever the workers keep the reader waiting long for a credit.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::input::text::BLOCK;

/// An epoch grows after a wait shorter than the first, and shrinks after one longer than the second.
const WAITS: [Duration; 2] = [Duration::from_millis(20), Duration::from_millis(40)];

#[derive(Clone)]
pub(crate) struct Pace {
    bytes: Cell<usize>,
    least: usize,
    most: usize,
}

impl Pace {
    /// At its largest, an epoch's output stays small however many rows a record gives. Unless it
    /// is to be `prompt`, it is always that large.
    pub(super) fn new(rows_per_record: usize, prompt: bool) -> Self {
        let most = (4 * BLOCK / rows_per_record).clamp(1, BLOCK);
        let (least, first) = if prompt { (most.div_ceil(256), most.div_ceil(16)) } else { (most, most) };
        Self { bytes: Cell::new(first), least, most }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes.get()
    }

    /// Times the handing over of an epoch.
    pub(crate) fn time<T>(&self, give: impl FnOnce() -> T) -> T {
        let (start, outcome) = (Instant::now(), give());
        self.follow(start.elapsed());
        outcome
    }

    fn follow(&self, wait: Duration) {
        let bytes = match self.bytes() {
            bytes if wait < WAITS[0] => bytes + bytes.div_ceil(8),
            bytes if wait > WAITS[1] => bytes - bytes / 4,
            bytes => bytes,
        };
        self.bytes.set(bytes.clamp(self.least, self.most));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_epoch_settles_at_a_short_wait_or_at_its_largest() {
        let settled = |nanos_a_byte: usize, prompt| {
            let pace = Pace::new(1, prompt);
            (0..100).for_each(|_| pace.follow(Duration::from_nanos((pace.bytes() * nanos_a_byte) as u64)));
            pace.bytes()
        };
        assert!((2000..=4000).contains(&settled(10_000, true)));
        assert_eq!([settled(10, true), settled(10_000, false)], [BLOCK; 2]);
    }
}
