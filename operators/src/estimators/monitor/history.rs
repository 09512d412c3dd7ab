//! A key's latest alerts, for queries.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::episode::Episodes;
use crate::Alert;

/// The alerts that a key remembers.
const MAX_ALERTS: usize = 16;

/// One episode.
#[derive(Serialize, Deserialize)]
struct SavedAlert {
    /// The episode's number among the key's, from 1.
    episode: i64,
    /// The time of the `open` event.
    opened: i64,
    /// The time of the `close` event, if there has been one.
    closed: Option<i64>,
    /// Why the alert opened.
    reason: String,
}

/// A key's latest alerts, oldest first. Only the last may be open.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct History(VecDeque<SavedAlert>);

impl History {
    /// Notes the event at `time`, if there was one.
    #[inline]
    pub(super) fn follow(&mut self, episodes: &Episodes, time: i64) {
        if !episodes.has_event() {
            return;
        }
        if episodes.is_open() {
            self.open(episodes, time);
        } else if let Some(alert) = self.0.back_mut() {
            alert.closed = Some(time);
        }
    }

    fn open(&mut self, episodes: &Episodes, time: i64) {
        // The oldest alert's text is reused, so that a full history allocates nothing.
        let mut reason = String::new();
        if self.0.len() == MAX_ALERTS
            && let Some(oldest) = self.0.pop_front()
        {
            reason = oldest.reason;
        }
        reason.clone_from(&episodes.reason);
        self.0.push_back(SavedAlert { episode: episodes.id, opened: time, closed: None, reason });
    }

    pub(super) fn alerts(&self) -> impl Iterator<Item = Alert<'_>> {
        self.0.iter().map(|alert| Alert::new(alert.episode, alert.opened, alert.closed, &alert.reason))
    }
}
