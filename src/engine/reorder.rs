//! Decides when, and in what order, a key's records reach its window.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::guard::{ClockGuard, Verdict};
use super::resampler::Bucket;
use super::settings::Timing;
use crate::record::{Head, OwnedRecord, Reading, Readings};
use crate::{Clock, Reason};

/// What a sequencer has let go of since it was last cleared.
#[derive(Default)]
pub(super) struct Released {
    /// The index in its batch of the reading being admitted.
    pub(super) cause: u32,
    pub(super) readings: Readings,
    /// The cause of each reading.
    pub(super) causes: Vec<u32>,
    pub(super) refused: Vec<(u32, OwnedRecord, Reason, &'static str)>,
    pub(super) replaced: u64,
    /// The key starts afresh before the reading at this index.
    pub(super) restart: Option<usize>,
}

impl Released {
    #[inline]
    pub(super) fn push(&mut self, reading: Reading<'_>) {
        self.readings.push(reading);
        self.causes.push(self.cause);
    }

    pub(super) fn refuse(&mut self, reading: Reading<'_>, reason: Reason, detail: &'static str) {
        self.refused.push((self.cause, reading.to_record(), reason, detail));
    }

    pub(super) fn refuse_duplicate(&mut self, reading: Reading<'_>) {
        self.refuse(reading, Reason::Duplicate, DUPLICATE);
    }

    pub(super) fn clear(&mut self) {
        self.readings.clear();
        self.causes.clear();
        self.refused.clear();
        (self.replaced, self.restart) = (0, None);
    }
}

pub(super) const DUPLICATE: &str = "the key already has a record at this time";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct ReorderBuffer {
    pub(super) guard: ClockGuard,
    queue: Queue,
    arrivals: i64,
}

/// What waits behind the guard.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Queue {
    /// Records within the lateness of the newest, by time and then by arrival.
    waiting: BTreeMap<(i64, u64), OwnedRecord>,
    queued: u64,
    bucket: Option<Box<Bucket>>,
}

impl ReorderBuffer {
    /// Takes a record that is to be released at once and as it is, and tells whether this is one.
    /// Any other is for [`admit`](Self::admit).
    #[inline]
    pub(super) fn waves_through(&mut self, head: &Head, timing: &Timing) -> bool {
        timing.clock != Clock::Positions
            && timing.lateness == 0
            && timing.resample.is_none()
            && self.guard.waves_through(head, timing)
    }

    #[inline]
    pub(super) fn admit(&mut self, mut reading: Reading<'_>, timing: &Timing, released: &mut Released) {
        if timing.clock == Clock::Positions {
            (reading.head.time, self.arrivals) = (self.arrivals, self.arrivals + 1);
            return released.push(reading);
        }
        self.guard.admit(reading, timing, &mut |verdict| self.queue.take(verdict, timing, released));
    }

    /// Releases all that is held.
    pub(super) fn finish(&mut self, timing: &Timing, released: &mut Released) {
        self.guard.finish(&mut |verdict| self.queue.take(verdict, timing, released));
        self.flush(timing, released);
    }

    /// Releases all that has passed the guard.
    pub(super) fn flush(&mut self, timing: &Timing, released: &mut Released) {
        self.queue.release_until(i64::MAX, timing, released);
        if let Some(bucket) = self.queue.bucket.take() {
            bucket.close(released);
        }
    }
}

impl Queue {
    #[inline]
    fn take(&mut self, verdict: Verdict<'_>, timing: &Timing, released: &mut Released) {
        match verdict {
            Verdict::Pass(reading) if timing.lateness == 0 => self.release(reading, timing, released),
            Verdict::Pass(reading) => {
                self.waiting.insert((reading.head.time, self.queued), reading.to_record());
                self.queued += 1;
                let newest = self.waiting.last_key_value().map_or(i64::MIN, |((time, _), _)| *time);
                self.release_until(newest.saturating_sub(timing.lateness), timing, released);
            }
            Verdict::Refuse(reading, detail) => released.refuse(reading, Reason::WrongClock, detail),
            Verdict::Retract(first) => {
                *self = Self::default();
                released.restart = Some(released.readings.len());
                released.refuse(
                    first,
                    Reason::WrongClock,
                    "the key's first time lies far from those that follow it; see --max-jump",
                );
            }
        }
    }

    fn release_until(&mut self, time: i64, timing: &Timing, released: &mut Released) {
        while let Some(oldest) = self.waiting.first_entry().filter(|oldest| oldest.key().0 <= time) {
            let held = oldest.remove();
            self.release(held.reading(), timing, released);
        }
    }

    #[inline]
    fn release(&mut self, reading: Reading<'_>, timing: &Timing, released: &mut Released) {
        match timing.resample {
            Some(interval) => Bucket::add(&mut self.bucket, reading, interval, timing.duplicates, released),
            None => released.push(reading),
        }
    }
}
