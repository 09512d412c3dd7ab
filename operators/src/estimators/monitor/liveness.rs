//! Dead sensors: a column that has stopped reporting, or stopped changing.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::Monitor;
use super::params::StuckLimit;

/// When a column last reported, and since when it has had its value.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Liveness {
    value: f64,
    /// The time of the latest reading.
    last_reading: i64,
    /// The time of the first reading with this value.
    last_change: i64,
    /// Readings in a row with this value.
    repeats: u64,
}

impl Liveness {
    /// A column is awaited from its key's first record.
    pub(super) fn new(time: i64) -> Self {
        Self { value: f64::NAN, last_reading: time, last_change: time, repeats: 0 }
    }

    /// Takes the column's value in a record, which is NaN if it has none.
    pub(super) fn learn(&mut self, time: i64, value: f64) {
        if value == self.value {
            self.last_reading = time;
            self.repeats += 1;
        } else if !value.is_nan() {
            *self = Self { value, last_reading: time, last_change: time, repeats: 1 };
        }
    }

    /// Tells whether the sensor is dead at `time`, and if so replaces `reason`.
    pub(super) fn is_dead(&self, monitor: &Monitor, name: &str, time: i64, reason: &mut String) -> bool {
        let silent = monitor.silence.is_some_and(|silence| time.saturating_sub(self.last_reading) > silence);
        let stuck = monitor.stuck_limit.is_some_and(|stuck_limit| match stuck_limit {
            StuckLimit::Readings(readings) => self.repeats >= readings,
            StuckLimit::Ticks(ticks) => self.last_reading.saturating_sub(self.last_change) >= ticks,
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
