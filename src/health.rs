//! How each live source and sink is doing, for the service to show.

use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

/// The links of one process. Clones share them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Health {
    links: Arc<Mutex<Vec<Link>>>,
    /// The sources that have yet to take leave of their brokers.
    draining: Arc<AtomicUsize>,
}

/// A source holds it until it has sent its last acknowledgements.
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
    /// It holds no credentials, and no other link has it.
    pub(crate) name: String,
    pub(crate) connected: bool,
    /// It stays after the link has recovered.
    pub(crate) last_error: Option<String>,
    /// Connections after the first.
    pub(crate) reconnects: u64,
    /// Messages or requests that were given up or turned away.
    pub(crate) dropped: u64,
    /// Those that are waiting.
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
        let numbered = (2..).map(|number| format!("{name} ({number})"));
        let is_free = |name: &String| links.iter().all(|link| link.state().name != *name);
        let name = std::iter::once(name.to_string()).chain(numbered).find(is_free).unwrap_or_default();
        let link = Link(Arc::new(Mutex::new(LinkState { name, ..LinkState::default() })));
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

    /// A broker that does not answer delays the end of the process by a few seconds at most.
    pub(crate) fn await_drained(&self) {
        let deadline = Instant::now() + Duration::from_secs(3);
        while self.draining.load(Relaxed) > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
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
        let was_down = !std::mem::replace(&mut state.connected, true);
        state.reconnects += u64::from(std::mem::replace(&mut state.has_connected, true) && was_down);
    }

    pub(crate) fn down(&self, error: impl Display) {
        let mut state = self.state();
        (state.connected, state.last_error) = (false, Some(error.to_string()));
    }

    /// Tells whether these are the first.
    pub(crate) fn dropped(&self, count: u64, why: impl Display) -> bool {
        let mut state = self.state();
        (state.dropped, state.last_error) = (state.dropped + count, Some(why.to_string()));
        state.dropped == count
    }

    pub(crate) fn set_queued(&self, count: usize) {
        self.state().queued = count as u64;
    }
}
