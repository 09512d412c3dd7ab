//! Alerts as episodes: one `open`, one `close`, and hysteresis between them.

use serde::{Deserialize, Serialize};

use super::Monitor;
use crate::Cell;

/// A record below this score is calm.
pub(super) const CALM: f64 = 0.9;
/// Calm records in a row that close an alert.
const CLOSE_AFTER: u32 = 16;
/// Records after a close in which trouble is likely to be the same trouble.
const AFTERMATH: u32 = 100;
/// In the aftermath, scores are divided by the episode's peak, or by this if it is less.
const DAMPING: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Event {
    Open,
    Close,
}

/// A key's alerts so far.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Episodes {
    /// The latest episode's number, from 1.
    id: i64,
    alert: bool,
    event: Option<Event>,
    /// Calm records that the open alert still needs.
    waiting: u32,
    /// What is left of the aftermath.
    aftermath: u32,
    /// The latest episode's highest score from a density.
    peak: f64,
    /// Why the latest record that reached the threshold did.
    pub(super) reason: String,
}

impl Episodes {
    /// What scores are divided by, so that only worse trouble opens an alert straight after another.
    pub(super) fn damping(&self) -> f64 {
        if self.alert || self.aftermath == 0 { 1.0 } else { self.peak.clamp(1.0, DAMPING) }
    }

    pub(super) fn is_open(&self) -> bool {
        self.alert
    }

    pub(super) fn has_event(&self) -> bool {
        self.event.is_some()
    }

    /// Takes a record's damped score from the densities, and whether a sensor is dead. A dead
    /// sensor's return is beyond doubt, so by itself it needs no calm records.
    pub(super) fn advance(&mut self, score: f64, damping: f64, dead: bool) {
        let (was_alert, unusual) = (self.alert, score >= Monitor::THRESHOLD);
        if !was_alert && (unusual || dead) {
            (self.id, self.peak) = (self.id + 1, 0.0);
        }
        if unusual || (self.waiting > 0 && score >= CALM) {
            (self.waiting, self.peak) = (CLOSE_AFTER, self.peak.max(score * damping));
        } else {
            self.waiting = self.waiting.saturating_sub(1);
        }
        self.alert = dead || self.waiting > 0;
        self.aftermath = if self.alert { AFTERMATH } else { self.aftermath.saturating_sub(1) };
        self.event = (self.alert != was_alert).then_some(if self.alert { Event::Open } else { Event::Close });
    }

    /// The cells `state`, `event`, `reason` and `episode`.
    pub(super) fn cells(&self) -> [Cell; 4] {
        let word = |word: &'static str| Cell::Text(word.into());
        let state = word(if self.alert { "alert" } else { "normal" });
        let event = match self.event {
            Some(Event::Open) => word("open"),
            Some(Event::Close) => word("close"),
            None if self.alert => Cell::Empty,
            None => return [state, Cell::Empty, Cell::Empty, Cell::Empty],
        };
        [state, event, Cell::Text(self.reason.clone().into()), Cell::Integer(self.id)]
    }
}
