//! How each live source and sink is doing, for the service to show.

use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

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

/// One source's or sink's own handle on its state.
#[derive(Clone, Debug)]
pub(crate) struct Link(Arc<Mutex<LinkState>>);

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct LinkState {
    /// The link's unique name, without credentials.
    pub(crate) name: String,
    pub(crate) connected: bool,
    /// The latest error, which stays after the link has recovered.
    pub(crate) last_error: Option<String>,
    /// Connections after the first.
    pub(crate) reconnects: u64,
    /// Messages or requests that were given up or turned away.
    pub(crate) dropped: u64,
    /// Messages or requests that are waiting.
    pub(crate) queued: u64,
    #[serde(skip)]
    has_connected: bool,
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
        while links.iter().any(|link| link.state().name == unique) {
            number += 1;
            unique = format!("{name} ({number})");
        }
        let link = Link(Arc::new(Mutex::new(LinkState { name: unique, ..LinkState::default() })));
        links.push(link.clone());
        link
    }

    pub(crate) fn links(&self) -> Vec<LinkState> {
        locked(&self.links).iter().map(|link| link.state().clone()).collect()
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

impl Link {
    fn state(&self) -> MutexGuard<'_, LinkState> {
        locked(&self.0)
    }

    pub(crate) fn name(&self) -> String {
        self.state().name.clone()
    }

    pub(crate) fn up(&self) {
        let mut state = self.state();
        if state.has_connected && !state.connected {
            state.reconnects += 1;
        }
        state.connected = true;
        state.has_connected = true;
    }

    pub(crate) fn down(&self, error: impl Display) {
        let mut state = self.state();
        state.connected = false;
        state.last_error = Some(error.to_string());
    }

    /// Counts messages that were given up or turned away, and tells whether they are the link's first.
    pub(crate) fn dropped(&self, count: u64, why: impl Display) -> bool {
        let mut state = self.state();
        state.dropped += count;
        state.last_error = Some(why.to_string());
        state.dropped == count
    }

    pub(crate) fn set_queued(&self, count: usize) {
        self.state().queued = count as u64;
    }
}
