//! How each live source and sink is doing, for the service to show.

mod link;

use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub(crate) use link::{Link, LinkState};

/// The longest that a broker which does not answer may delay the end of a job.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The links of one process: one for each live source and remote sink. Clones share them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Health {
    links: Arc<Mutex<Vec<Link>>>,
    /// The number of sources that have yet to send their brokers their last acknowledgements.
    draining: Arc<AtomicUsize>,
}

/// A guard that a source holds until it has sent its last acknowledgements.
pub(crate) struct DrainGuard(Arc<AtomicUsize>);

impl Drop for DrainGuard {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics while it holds the lock")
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

    pub(crate) fn drain_guard(&self) -> DrainGuard {
        self.draining.fetch_add(1, Relaxed);
        DrainGuard(Arc::clone(&self.draining))
    }

    /// Waits until every [`DrainGuard`] has been dropped, or for [`DRAIN_TIMEOUT`].
    pub(crate) fn await_drained(&self) {
        let deadline = Instant::now() + DRAIN_TIMEOUT;
        while self.draining.load(Relaxed) > 0 && Instant::now() < deadline {
            std::thread::sleep(DRAIN_POLL_INTERVAL);
        }
    }
}
