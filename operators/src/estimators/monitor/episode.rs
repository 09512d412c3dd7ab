//! Alerts as episodes: one `open`, one `close`, and hysteresis between them.

use serde::{Deserialize, Serialize};

use super::{Monitor, WINDOW};
use crate::Cell;

/// A record below this score is calm.
pub(super) const CALM: f64 = 0.9;
/// Calm records in a row that close an alert.
const CLOSE_AFTER: u32 = 16;
/// Records after a close in which trouble is likely to be the same trouble.
const AFTERMATH: u32 = 100;
/// What each alert adds to the divisor of later scores. It fades over a default window.
const FATIGUE: f64 = 0.08;
/// The most that scores are divided by.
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
    pub(super) id: i64,
    alert: bool,
    event: Option<Event>,
    /// Calm records that the open alert still needs.
    waiting: u32,
    /// What is left of the aftermath.
    aftermath: u32,
    /// The latest episode's highest score from a density.
    peak: f64,
    /// The number of recent alerts from densities, with older ones counting less.
    recent: f64,
    /// Why the latest record that reached the threshold did.
    pub(super) reason: String,
}

impl Episodes {
    /// What a score is divided by between alerts. Straight after one, only worse trouble opens
    /// another; and a key that alerts often needs more, as far as the view `tires`, from 0 to 1.
    pub(super) fn damping(&self, tires: f64) -> f64 {
        let aftermath = if self.aftermath > 0 { self.peak } else { 1.0 };
        if self.alert { 1.0 } else { aftermath.max(1.0 + tires * FATIGUE * self.recent).min(DAMPING) }
    }

    pub(super) fn is_open(&self) -> bool {
        self.alert
    }

    pub(super) fn has_event(&self) -> bool {
        self.event.is_some()
    }

    /// Takes a record's damped score from the densities, and whether a sensor is dead. A dead
    /// sensor's return is beyond doubt, so by itself it needs no calm records.
    pub(super) fn advance(&mut self, score: f64, dead: bool) {
        let (was_alert, unusual) = (self.alert, score >= Monitor::THRESHOLD);
        if !was_alert && (unusual || dead) {
            (self.id, self.peak) = (self.id + 1, 0.0);
        }
        self.recent = self.recent * (1.0 - 1.0 / WINDOW as f64) + f64::from(unusual && !was_alert);
        if unusual || (self.waiting > 0 && score >= CALM) {
            (self.waiting, self.peak) = (CLOSE_AFTER, self.peak.max(score));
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
