//! The condition of one live source or remote sink.

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard};

use schemars::JsonSchema;
use serde::Serialize;

use super::locked;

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

impl LinkState {
    /// Why the link makes its job `degraded`, if it does.
    pub(crate) fn problem(&self) -> Option<String> {
        if self.connected {
            return None;
        }
        Some(self.last_error.clone().unwrap_or_else(|| "it is not connected yet".into()))
    }
}

impl Link {
    /// A link that is not connected yet.
    pub(super) fn new(name: String) -> Self {
        Self(Arc::new(Mutex::new(LinkState { name, ..LinkState::default() })))
    }

    /// A copy of the link's state as of now.
    pub(super) fn report(&self) -> LinkState {
        self.state().clone()
    }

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
