//! Turns a counter's readings into its rate: the increase since the reading before, for each second between them.

use smallvec::SmallVec;

use super::released::{DUPLICATE, Released};
use super::settings::Timing;
use crate::record::{OwnedRecord, Reading, SeriesKind};
use crate::{Clock, Reason, limits};

/// A counter that falls below this share of its last value has been reset. A smaller fall is a meter's jitter or a
/// correction, and taking it for a reset would give a rate as large as the whole count.
const RESET_RATIO: f64 = 0.9;

/// What a key knows of its own kind, once a reading has said anything.
#[derive(Debug)]
pub(super) struct Counter {
    pub(super) kind: SeriesKind,
    /// The latest time and count in each value column. The count is NaN before the first.
    pub(super) latest: SmallVec<[(i64, f64); 1]>,
}

impl Counter {
    /// The record of rates that a `reading` gives, if it gives any.
    pub(super) fn rate(
        &mut self,
        reading: Reading<'_>,
        timing: &Timing,
        released: &mut Released,
    ) -> Option<OwnedRecord> {
        let time = reading.head.time;
        let newest = self.newest();
        if newest == Some(time) {
            released.refuse(reading, Reason::Duplicate, DUPLICATE);
            return None;
        }
        if newest > Some(time) {
            released.refuse(
                reading,
                Reason::TooOld,
                "a later reading of its counter has come; see --lateness and --sort",
            );
            return None;
        }

        let mut record = reading.to_record();
        let counts = &mut record.values[..timing.own_columns];
        self.latest.resize(counts.len(), (i64::MIN, f64::NAN));
        let mut is_whole = true;
        for (value, latest) in counts.iter_mut().zip(&mut self.latest).filter(|(value, _)| !value.is_nan()) {
            let (then, before) = std::mem::replace(latest, (time, *value));
            let ticks = time.abs_diff(then) as f64;
            let seconds = if timing.clock == Clock::Positions { ticks } else { ticks / 1e9 };
            *value = (increase(before, *value) / seconds).clamp(-limits::MAGNITUDE, limits::MAGNITUDE);
            is_whole &= !value.is_nan() && !timing.expires(then, time);
        }
        is_whole.then_some(record)
    }

    /// The time of the latest count.
    pub(super) fn newest(&self) -> Option<i64> {
        self.latest.iter().filter(|(_, count)| !count.is_nan()).map(|&(time, _)| time).max()
    }
}

/// NaN if nothing is known of it. After a reset, the counter is taken to have started from 0.
fn increase(before: f64, now: f64) -> f64 {
    if now >= before {
        now - before
    } else if (0.0..RESET_RATIO * before).contains(&now) {
        now
    } else {
        f64::NAN
    }
}
