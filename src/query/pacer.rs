//! Keeps any one query from taking more than its share of a process's time while records flow.
//!
//! Work on a query puts it in debt, and the debt drains in real time. A query that is too far in debt *rests*.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::QueryId;
use crate::limits;
use crate::locking::locked;

/// A second of work is this many seconds of debt, so a query gets about a fifth of the workers' time.
const DEBT_PER_WORK: u32 = 4;
/// The debt that a query may have without resting.
const MAX_DEBT: Duration = Duration::from_millis(100);

/// Shorter work costs less than the epoch that caused it, and is not worth an account.
const FREE_WORK: Duration = Duration::from_micros(50);

pub(crate) struct Pacer {
    workers: u32,
    /// When each query's debt will have drained.
    paid_at: Mutex<HashMap<QueryId, Instant>>,
}

/// Charges a query for the time until this is dropped.
pub(crate) struct Timer<'a> {
    pacer: &'a Pacer,
    query: QueryId,
    pub(super) start: Instant,
}

impl Pacer {
    pub(crate) fn new(workers: usize) -> Self {
        Self { workers: workers as u32, paid_at: Mutex::default() }
    }

    fn paid_at(&self) -> MutexGuard<'_, HashMap<QueryId, Instant>> {
        locked(&self.paid_at)
    }

    pub(crate) fn time(&self, query: QueryId) -> Timer<'_> {
        Timer { pacer: self, query, start: Instant::now() }
    }

    pub(super) fn is_resting(&self, query: QueryId) -> bool {
        self.paid_at().get(&query).is_some_and(|&paid_at| paid_at > Instant::now() + MAX_DEBT)
    }

    /// Clears a query's debt, since work that delays no record is free.
    pub(super) fn forgive(&self, query: QueryId) {
        self.paid_at().remove(&query);
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        let now = Instant::now();
        if now - self.start < FREE_WORK {
            return;
        }
        let mut paid_at = self.pacer.paid_at();
        if paid_at.len() > 2 * limits::QUERIES {
            paid_at.retain(|_, paid_at| *paid_at > now);
        }
        let own = paid_at.entry(self.query).or_insert(now);
        *own = now.max(*own) + (now - self.start) * DEBT_PER_WORK / self.pacer.workers;
    }
}
