//! How a running job is doing, for the service to show and the log to tell.
//!
//! Each live source and remote sink has a [`link`], which it keeps up to date. Any other part of the job registers a
//! *probe*, which is asked for its [`problem`] whenever someone wants to know.

mod link;
mod problem;

use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::locking::locked;
pub(crate) use link::{Link, LinkState};
pub(crate) use problem::{Problem, ProblemKind};

/// Records or answers that have waited this long are a problem.
pub(crate) const MAX_LAG: Duration = Duration::from_secs(10);
/// The longest that a broker which does not answer may delay the end of a job.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
/// The longest that the replies to posts may delay it.
const REPLY_TIMEOUT: Duration = Duration::from_secs(1);
const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(5);

type Probe = Arc<dyn Fn() -> Option<Problem> + Send + Sync>;

/// The links and probes of one process. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Health {
    links: Arc<Mutex<Vec<Link>>>,
    probes: Arc<Mutex<Vec<Probe>>>,
    /// The number of sources that have yet to send their brokers their last acknowledgements.
    draining: Arc<AtomicUsize>,
    /// The number of posts that have yet to get their replies.
    replying: Arc<AtomicUsize>,
}

/// A guard that is held until the last acknowledgements have been sent.
pub(crate) struct DrainGuard(Arc<AtomicUsize>);

impl DrainGuard {
    fn new(count: &Arc<AtomicUsize>) -> Self {
        count.fetch_add(1, Relaxed);
        Self(Arc::clone(count))
    }
}

impl Drop for DrainGuard {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

/// The job is restoring its state for as long as any clone of this lives.
#[derive(Clone)]
pub(crate) struct RestoreGuard {
    _alive: Arc<()>,
}

impl Health {
    /// A new link, which is not connected yet. A name that is taken gains a number.
    pub(crate) fn link(&self, name: impl Display) -> Link {
        let mut links = locked(&self.links);
        let mut unique = name.to_string();
        let mut number = 1;
        while links.iter().any(|link| link.name() == unique) {
            number += 1;
            unique = format!("{name} ({number})");
        }
        let link = Link::new(unique);
        links.push(link.clone());
        link
    }

    pub(crate) fn links(&self) -> Vec<LinkState> {
        locked(&self.links).iter().map(Link::report).collect()
    }

    /// Adds a probe, which must be quick, and must not own this `Health`.
    pub(crate) fn add_probe(&self, probe: impl Fn() -> Option<Problem> + Send + Sync + 'static) {
        locked(&self.probes).push(Arc::new(probe));
    }

    /// All that is wrong now, by kind.
    pub(crate) fn problems(&self) -> Vec<Problem> {
        let probes = locked(&self.probes).clone();
        let mut problems = Vec::from_iter(probes.iter().filter_map(|probe| probe()));
        for link in self.links() {
            problems.extend(link.problem().map(|detail| Problem::new(ProblemKind::Link, &link.name, detail)));
        }
        problems.sort_by_key(|problem| problem.kind);
        problems
    }

    pub(crate) fn restore_guard(&self) -> RestoreGuard {
        let alive = Arc::new(());
        let watched = Arc::downgrade(&alive);
        let problem = Problem::new(ProblemKind::Restoring, "the state", "it is being restored");
        self.add_probe(move || watched.upgrade().map(|_| problem.clone()));
        RestoreGuard { _alive: alive }
    }

    /// A guard for a source that owes its broker acknowledgements.
    pub(crate) fn drain_guard(&self) -> DrainGuard {
        DrainGuard::new(&self.draining)
    }

    /// A guard for a post that is owed its reply.
    pub(crate) fn reply_guard(&self) -> DrainGuard {
        DrainGuard::new(&self.replying)
    }

    /// Waits until every source has dropped its guard, or for [`DRAIN_TIMEOUT`].
    pub(crate) fn await_drained(&self) {
        await_zero(&self.draining, DRAIN_TIMEOUT);
    }

    /// Waits until every post has had its reply, or for [`REPLY_TIMEOUT`].
    pub(crate) fn await_replies(&self) {
        await_zero(&self.replying, REPLY_TIMEOUT);
    }
}

fn await_zero(count: &AtomicUsize, timeout: Duration) {
    let deadline = Instant::now() + timeout;
    while count.load(Relaxed) > 0 && Instant::now() < deadline {
        std::thread::sleep(DRAIN_POLL_INTERVAL);
    }
}
