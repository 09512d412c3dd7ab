//! A process's budget of memory, and the admission of new keys, large messages and queries' rows under it.
//!
//! The budget is held against what the process really has in RAM, since an estimator's state is opaque.
//!
//! - A live input admits new [`keys`] before it logs them, up to [`ADMISSION_SHARE`] of the limit.
//!   A worker makes those whatever the limit, so that a replay makes every key that was acknowledged.
//! - A worker makes the keys from files and from other processes up to the limit itself.
//! - One large message may take the process up to [`PEAK_SHARE`] while it is computed.
//! - The keys that there are go on filling their windows, up to the *ceiling*, just short of what the system allows.
//!   There live inputs wait, since a process that the system killed could not replay its log either.

mod keys;
mod system;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use indicatif::HumanBytes;

use crate::health::{Problem, ProblemKind};
use crate::locking::locked;
pub(crate) use keys::SourceKeys;

/// These are shares of the limit.
const ADMISSION_SHARE: f64 = 0.875;
const PEAK_SHARE: f64 = 1.2;
const QUERY_SHARE: f64 = 0.25;
/// The default limit, as a share of what the system allows. The peak then still fits.
const DEFAULT_SHARE: f64 = 0.75;
/// The ceiling, as a share of the same.
const CEILING_SHARE: f64 = DEFAULT_SHARE * PEAK_SHARE;

/// A measurement serves for this long, in which a process cannot allocate much.
const SAMPLE_LIFETIME: Duration = Duration::from_millis(2);
/// Free pages are handed back at most this often.
const RELEASE_INTERVAL: Duration = Duration::from_secs(2);
/// A refusal shows as a problem for this long.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(30);

pub(crate) struct MemoryBudget {
    /// The limit in bytes, which is `u64::MAX` if there is none.
    limit: u64,
    /// The ceiling in bytes, which is never below the peak.
    ceiling: u64,
    /// The number of processes, each of which may hold all of a query's rows.
    processes: usize,
    state: Mutex<State>,
    /// What has been set aside for epochs that are under way.
    reserved: AtomicU64,
    /// What the rows of queries take.
    query_bytes: AtomicU64,
}

struct State {
    resident: u64,
    measured: Instant,
    released: Instant,
    refusals: Refusals,
    last_refusal: Option<Instant>,
}

/// What has been refused for want of memory, since the process started.
#[derive(Clone, Copy, Default)]
pub(crate) struct Refusals {
    /// A key counts again in each epoch that has its records.
    pub(crate) keys: u64,
    pub(crate) queries: u64,
}

/// Whether there is memory for the work on one message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fit {
    Now,
    /// It fits once the epochs under way are done.
    Later,
    Never,
}

impl MemoryBudget {
    /// Without a `limit`, it is most of what the system allows.
    pub(crate) fn new(limit: Option<u64>, processes: usize) -> Arc<Self> {
        let capacity = system::capacity().map_or(f64::INFINITY, |bytes| bytes as f64);
        let limit = limit.unwrap_or((capacity * DEFAULT_SHARE) as u64);
        let now = Instant::now();
        let state = State {
            resident: system::resident_bytes(),
            measured: now,
            released: now,
            refusals: Refusals::default(),
            last_refusal: None,
        };
        Arc::new(Self {
            limit,
            ceiling: (capacity * CEILING_SHARE).max(limit as f64 * PEAK_SHARE) as u64,
            processes,
            state: Mutex::new(state),
            reserved: AtomicU64::new(0),
            query_bytes: AtomicU64::new(0),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    pub(crate) fn limit(&self) -> Option<u64> {
        (self.limit != u64::MAX).then_some(self.limit)
    }

    fn share(&self, share: f64) -> u64 {
        (self.limit as f64 * share) as u64
    }

    /// The bytes that the process has in RAM.
    pub(crate) fn resident(&self) -> u64 {
        let mut state = self.state();
        if state.measured.elapsed() >= SAMPLE_LIFETIME {
            if state.resident >= self.limit / 2 && state.released.elapsed() >= RELEASE_INTERVAL {
                system::release_free_pages();
                state.released = Instant::now();
            }
            state.resident = system::resident_bytes();
            state.measured = Instant::now();
        }
        state.resident
    }

    /// The bytes that are left for new keys and queries.
    fn room(&self) -> u64 {
        self.share(ADMISSION_SHARE).saturating_sub(self.resident() + self.reserved.load(Relaxed))
    }

    fn is_exhausted(&self) -> bool {
        self.resident() >= self.limit
    }

    pub(crate) fn is_at_ceiling(&self) -> bool {
        self.resident() >= self.ceiling
    }

    /// Whether the work on one message may take so many `bytes`.
    pub(crate) fn fit(&self, bytes: u64) -> Fit {
        let peak = self.share(PEAK_SHARE);
        let reserved = self.reserved.load(Relaxed);
        if self.resident() + reserved + bytes <= peak {
            Fit::Now
        } else if reserved > 0 && bytes <= peak {
            Fit::Later
        } else {
            Fit::Never
        }
    }

    /// The bytes that the rows of all queries may take in each process that serves.
    pub(crate) fn query_limit(&self) -> u64 {
        self.share(QUERY_SHARE)
    }

    /// Whether a new query's rows may take so many `bytes` in this process.
    pub(crate) fn has_room_for_query(&self, bytes: u64) -> bool {
        bytes.max(1) <= self.room()
            && self.query_bytes.load(Relaxed) * self.processes as u64 + bytes <= self.query_limit()
    }

    /// Whether queries may give rows for more of this process's keys.
    pub(crate) fn has_room_for_rows(&self) -> bool {
        self.query_bytes.load(Relaxed) < self.query_limit() / self.processes as u64 && !self.is_exhausted()
    }

    /// Whether half of the memory for their rows is free, and more keys would be admitted.
    pub(crate) fn has_ample_room_for_rows(&self) -> bool {
        self.query_bytes.load(Relaxed) < self.query_limit() / self.processes as u64 / 2 && self.room() > 0
    }

    /// Notes that some rows of a query, which took `old` bytes, now take `new` ones.
    pub(crate) fn replace_rows(&self, old: u64, new: u64) {
        self.query_bytes.fetch_add(new.wrapping_sub(old), Relaxed);
    }

    fn count_refused_keys(&self, count: u64) {
        let mut state = self.state();
        state.refusals.keys += count;
        state.last_refusal = Some(Instant::now());
    }

    pub(crate) fn count_refused_query(&self) {
        self.state().refusals.queries += 1;
    }

    pub(crate) fn refusals(&self) -> Refusals {
        self.state().refusals
    }

    pub(crate) fn problem(&self) -> Option<Problem> {
        let resident = self.resident();
        if resident >= self.ceiling {
            let detail = format!(
                "the process has {}, which is nearly all that the system allows, so live inputs wait and posts are \
                 refused; restart it with more memory or a shorter --window",
                HumanBytes(resident)
            );
            return Some(Problem::new(ProblemKind::Memory, "memory", detail));
        }
        let state = self.state();
        let has_refused = state.last_refusal.is_some_and(|time| time.elapsed() < REFUSAL_LIFETIME);
        if !has_refused && resident < self.share(ADMISSION_SHARE) {
            return None;
        }
        let detail = format!(
            "the process has {} of the {} that --memory allows; new keys and queries that do not fit are refused ({} keys so far)",
            HumanBytes(resident),
            HumanBytes(self.limit),
            state.refusals.keys
        );
        Some(Problem::new(ProblemKind::Memory, "memory", detail))
    }
}
