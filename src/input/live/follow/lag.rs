//! Tells when a follower is far behind its file.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use indicatif::DecimalBytes;

use crate::input::live::delivery::Reply;
use crate::remote::RetryPolicy;

/// A follower is far behind once bytes have been in the file for this long, and are still not taken.
const MAX_LAG: Duration = Duration::from_secs(5);

/// Counts bytes from the start of the run, through all generations.
pub(super) struct Lag {
    delivered: u64,
    /// The bytes that the job has taken from its inbox.
    taken: Arc<AtomicU64>,
    /// The bytes that had been written at the time `marked`.
    mark: u64,
    marked: Instant,
    is_behind: bool,
}

impl Lag {
    pub(super) fn new() -> Self {
        Self { delivered: 0, taken: Arc::default(), mark: 0, marked: Instant::now(), is_behind: false }
    }

    /// Counts a delivery of so many `bytes`, and returns the reply that counts them as taken.
    pub(super) fn deliver(&mut self, bytes: u64) -> Reply {
        self.delivered += bytes;
        let taken = Arc::clone(&self.taken);
        Box::new(move |_| _ = taken.fetch_add(bytes, Relaxed))
    }

    /// Shows in the link whether the follower is far behind, with so many bytes `unread` in its files.
    pub(super) fn report(&mut self, unread: u64, retry: &RetryPolicy) {
        let written = self.delivered + unread;
        let taken = self.taken.load(Relaxed);
        let is_overdue = self.marked.elapsed() >= MAX_LAG;
        let has_reached_mark = taken >= self.mark.min(written);
        if has_reached_mark {
            self.mark = written;
            self.marked = Instant::now();
        }

        let was_behind = self.is_behind;
        if is_overdue && !has_reached_mark {
            self.is_behind = true;
        } else if taken == written || (has_reached_mark && !is_overdue) {
            self.is_behind = false;
        }
        if self.is_behind {
            let problem = format!("the job is {} behind it", DecimalBytes(written - taken));
            if !was_behind {
                retry.note(&problem);
            }
            retry.link.set_lag(Some(problem));
        } else if was_behind {
            retry.note("the job has caught up with it");
            retry.link.set_lag(None);
        }
    }
}
