//! Alerts as episodes: one `open`, one `close`, and hysteresis between them.

use serde::{Deserialize, Serialize};

use super::{DEFAULT_WINDOW, Monitor};
use crate::Cell;

/// A record below this score is calm.
pub(super) const CALM_SCORE: f64 = 0.9;
/// Calm records in a row that close an alert.
const CALM_RECORDS_TO_CLOSE: u32 = 16;
/// Records after a close in which an anomaly is likely to be the same one.
const COOLDOWN_RECORDS: u32 = 100;
/// What each alert adds to the divisor of later scores. It fades over a default window.
const FATIGUE_PER_ALERT: f64 = 0.08;
/// The most that scores are divided by.
const MAX_DAMPING: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Transition {
    Open,
    Close,
    /// A limit has been crossed during an alert that opened for something else.
    Escalate,
}

/// A key's alerts so far.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Episodes {
    /// The latest episode's number, from 1.
    pub(super) id: i64,
    /// Whether the latest episode is open.
    alert: bool,
    /// What the newest record did to the alert.
    event: Option<Transition>,
    /// Calm records that the open alert still needs.
    waiting: u32,
    /// The records that are left of the cooldown after an alert.
    cooldown: u32,
    /// The latest episode's highest score from a density.
    peak: f64,
    /// The number of recent alerts from densities, with older ones counting less.
    recent: f64,
    /// Why the latest record that reached the threshold did.
    pub(super) reason: String,
}

impl Episodes {
    /// What a score is divided by between alerts. Straight after one, only a higher score opens
    /// another. A key that alerts often needs more too, by the view's `fatigue_weight` from 0 to 1.
    /// No alert opens below the key's `bar`.
    pub(super) fn damping(&self, fatigue_weight: f64, bar: f64) -> f64 {
        if self.alert {
            return 1.0;
        }
        let cooldown = if self.cooldown > 0 { self.peak } else { 1.0 };
        cooldown.max(1.0 + fatigue_weight * FATIGUE_PER_ALERT * self.recent).min(MAX_DAMPING).max(bar)
    }

    pub(super) fn is_open(&self) -> bool {
        self.alert
    }

    pub(super) fn has_event(&self) -> bool {
        self.event.is_some()
    }

    pub(super) fn has_just_opened(&self) -> bool {
        self.event == Some(Transition::Open)
    }

    /// Makes the newest record an event of the open alert, unless it is one already.
    pub(super) fn escalate(&mut self) {
        self.event.get_or_insert(Transition::Escalate);
    }

    /// Takes a record's damped score from the densities, and whether a sensor is dead. A dead
    /// sensor's return is beyond doubt, so by itself it needs no calm records.
    pub(super) fn advance(&mut self, score: f64, dead: bool) {
        let was_alert = self.alert;
        let unusual = score >= Monitor::THRESHOLD;
        if !was_alert && (unusual || dead) {
            self.id += 1;
            self.peak = 0.0;
        }
        self.recent = self.recent * (1.0 - 1.0 / DEFAULT_WINDOW as f64) + f64::from(unusual && !was_alert);
        if unusual || (self.waiting > 0 && score >= CALM_SCORE) {
            self.waiting = CALM_RECORDS_TO_CLOSE;
            self.peak = self.peak.max(score);
        } else {
            self.waiting = self.waiting.saturating_sub(1);
        }
        self.alert = dead || self.waiting > 0;
        self.cooldown = if self.alert { COOLDOWN_RECORDS } else { self.cooldown.saturating_sub(1) };
        self.event = match (was_alert, self.alert) {
            (false, true) => Some(Transition::Open),
            (true, false) => Some(Transition::Close),
            _ => None,
        };
    }

    /// Closes the open alert at once, for this `reason`, and tells whether there was one.
    pub(super) fn interrupt(&mut self, reason: &str) -> bool {
        let was_alert = self.alert;
        self.event = was_alert.then_some(Transition::Close);
        self.alert = false;
        self.waiting = 0;
        self.cooldown = 0;
        reason.clone_into(&mut self.reason);
        was_alert
    }

    /// Forgets how restless the key has been.
    pub(super) fn rest(&mut self) {
        self.recent = 0.0;
    }

    /// The cells `state`, `event`, `reason` and `episode`.
    pub(super) fn cells(&self) -> [Cell; 4] {
        let word = |word: &'static str| Cell::Text(word.into());
        let state = word(if self.alert { "alert" } else { "normal" });
        let event = match self.event {
            Some(Transition::Open) => word("open"),
            Some(Transition::Close) => word("close"),
            Some(Transition::Escalate) => word("escalate"),
            None if self.alert => Cell::Empty,
            None => return [state, Cell::Empty, Cell::Empty, Cell::Empty],
        };
        [state, event, Cell::Text(self.reason.clone().into()), Cell::Integer(self.id)]
    }
}
