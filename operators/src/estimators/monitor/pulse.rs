//! Dead sensors: a column that has stopped reporting, or stopped changing.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::Monitor;
use super::params::Patience;

/// When a column last reported, and since when it has had its value.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Pulse {
    value: f64,
    heard: i64,
    changed: i64,
    /// Readings in a row with this value.
    repeats: u64,
}

impl Pulse {
    /// A column is awaited from its key's first record.
    pub(super) fn new(time: i64) -> Self {
        Self { value: f64::NAN, heard: time, changed: time, repeats: 0 }
    }

    /// Takes the column's value in a record, which is NaN if it has none.
    pub(super) fn learn(&mut self, time: i64, value: f64) {
        if value == self.value {
            (self.heard, self.repeats) = (time, self.repeats + 1);
        } else if !value.is_nan() {
            *self = Self { value, heard: time, changed: time, repeats: 1 };
        }
    }

    /// Tells whether the sensor is dead at `time`, and if so replaces `reason`.
    pub(super) fn is_dead(&self, monitor: &Monitor, name: &str, time: i64, reason: &mut String) -> bool {
        let silent = monitor.silence.is_some_and(|silence| time.saturating_sub(self.heard) > silence);
        let stuck = monitor.patience.is_some_and(|patience| match patience {
            Patience::Readings(readings) => self.repeats >= readings,
            Patience::Ticks(ticks) => self.heard.saturating_sub(self.changed) >= ticks,
        });
        if silent {
            reason.clear();
            _ = write!(reason, "silent: {name} has had no reading for {}", monitor.silent_after);
        } else if stuck {
            reason.clear();
            _ = write!(reason, "stuck: {name} has been {:?} for {} readings", self.value, self.repeats);
        }
        silent || stuck
    }
}
