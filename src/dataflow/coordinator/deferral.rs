//! When a checkpoint can wait.
//!
//! A checkpoint writes every key, however few have changed. While the input since the last one is small, it is cheaper
//! to keep that input, in the log or at its source, and to take it again after a crash.

use std::time::{Duration, Instant};

/// Checkpoints are put off until they average no more than this.
const BYTES_PER_SECOND: f64 = 200_000.0;
/// None is put off once a replay would take this long, or the last is this old.
const MAX_REPLAY: Duration = Duration::from_secs(5);
const MAX_AGE: Duration = Duration::from_secs(1800);

/// The last checkpoint, as far as it decides when the next is due.
#[derive(Clone, Copy)]
pub(super) struct Deferral {
    pub(super) began: Instant,
    /// The scheduler's busy time at that moment.
    pub(super) busy: Duration,
    /// The size of its key files.
    pub(super) bytes: u64,
}

impl Deferral {
    pub(super) fn holds(&self, now: Instant, busy: Duration) -> bool {
        let wait = Duration::from_secs_f64(self.bytes as f64 / BYTES_PER_SECOND).min(MAX_AGE);
        now - self.began < wait && busy - self.busy < MAX_REPLAY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_state_that_changes_little_waits() {
        let began = Instant::now();
        let holds = |megabytes: u64, seconds, busy: u64| {
            let last = Deferral { began, busy: Duration::from_secs(100), bytes: megabytes * 1_000_000 };
            last.holds(began + Duration::from_secs(seconds), Duration::from_secs(100 + busy))
        };
        assert!(!holds(1, 10, 0));
        assert!(holds(100, 400, 4));
        assert!(!holds(100, 600, 0));
        assert!(!holds(100, 10, 6));
        assert!(!holds(10_000, 1801, 0));
    }
}
