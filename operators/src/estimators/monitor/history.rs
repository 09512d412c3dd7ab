//! What a key's monitor can tell of its recent past: its latest alerts, and its reference.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::episode::Episodes;
use super::reference::Feature;
use super::state::State;

/// The alerts that a key remembers.
const KEPT: usize = 16;

/// One episode.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alert {
    /// Its number among the key's, from 1.
    pub episode: i64,
    /// The time of its `open`.
    pub opened: i64,
    /// The time of its `close`, if there has been one.
    pub closed: Option<i64>,
    /// Why it opened.
    pub reason: String,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct History(VecDeque<Alert>);

impl History {
    /// Notes the event at `time`, if there was one.
    #[inline]
    pub(super) fn follow(&mut self, episodes: &Episodes, time: i64) {
        if episodes.has_event() && episodes.is_open() {
            let spare = (self.0.len() == KEPT).then(|| self.0.pop_front()).flatten();
            let mut reason = spare.map(|alert| alert.reason).unwrap_or_default();
            reason.clone_from(&episodes.reason);
            self.0.push_back(Alert { episode: episodes.id, opened: time, closed: None, reason });
        } else if let Some(alert) = self.0.back_mut().filter(|_| episodes.has_event()) {
            alert.closed = Some(time);
        }
    }
}

/// A key's latest alerts, oldest first. Only the last may be open.
pub fn alerts(state: &State) -> impl DoubleEndedIterator<Item = &Alert> {
    state.history.0.iter()
}

/// The score of a key's newest record, if it could be judged.
pub fn score(state: &State) -> Option<f64> {
    state.score
}

/// The readings that a column is judged against.
pub fn reference(state: &State, column: usize) -> &[f64] {
    state.channels[column].reference.column(Feature::Value)
}
