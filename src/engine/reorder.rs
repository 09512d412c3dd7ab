//! Decides when, and in what order, a key's records reach its window.

use std::collections::BTreeMap;

use super::guard::{ClockGuard, OUTVOTED, Verdict};
use super::released::{Correction, Released};
use super::resampler::Bucket;
use super::settings::Timing;
use crate::record::{Head, OwnedRecord, Reading};
use crate::{Aggregate, Clock, Reason};

/// The records of one key that have been read and have not reached its window.
#[derive(Debug, Default)]
pub(super) struct ReorderBuffer {
    pub(super) guard: ClockGuard,
    pub(super) queue: LatenessQueue,
    /// The number of records so far, which is the next one's time if there is no time column.
    pub(super) arrivals: i64,
}

/// The records that have passed the guard, and wait for `--lateness` or `--resample`.
#[derive(Debug, Default)]
pub(super) struct LatenessQueue {
    /// The records within the lateness of the newest, by time and then by arrival.
    pub(super) waiting: BTreeMap<(i64, u64), OwnedRecord>,
    /// The number of records that have been queued, which orders those at equal times.
    pub(super) queued: u64,
    pub(super) bucket: Option<Box<Bucket>>,
}

impl ReorderBuffer {
    /// Passes a record that may go to the window at once and as it is, and tells whether this is one.
    /// Any other record is for [`admit`](Self::admit).
    #[inline]
    pub(super) fn try_pass(&mut self, head: &Head, timing: &Timing) -> bool {
        timing.clock != Clock::Positions
            && timing.resample.is_none()
            && self.queue.is_bypassed(timing)
            && self.guard.try_pass(head, timing)
    }

    #[inline]
    pub(super) fn admit(&mut self, mut reading: Reading<'_>, timing: &Timing, released: &mut Released) {
        if timing.clock == Clock::Positions {
            reading.head.time = self.arrivals;
            self.arrivals += 1;
            released.push(reading);
        } else {
            self.guard.admit(reading, timing, &mut |verdict| self.queue.take(verdict, timing, released));
        }
    }

    /// Releases all that is held.
    pub(super) fn finish(&mut self, timing: &Timing, released: &mut Released) {
        self.guard.finish(&mut |verdict| self.queue.take(verdict, timing, released));
        self.flush(timing, released);
    }

    /// Releases all that has passed the guard.
    pub(super) fn flush(&mut self, timing: &Timing, released: &mut Released) {
        self.queue.release_until(i64::MAX, 0, timing, released);
        if let Some(bucket) = self.queue.bucket.take() {
            bucket.close(timing, released);
        }
    }

    /// Releases all that has passed the guard but the open interval, and gives the end of that if more records could
    /// change what it comes to. A mean of some of its records is as good as that of all.
    pub(super) fn flush_to_open_interval(&mut self, timing: &Timing, released: &mut Released) -> Option<i64> {
        let interval = timing.resample.filter(|_| timing.aggregate != Aggregate::Mean)?;
        self.guard.finish(&mut |verdict| self.queue.take(verdict, timing, released));
        self.queue.release_until(i64::MAX, 0, timing, released);
        Some(timing.calendar.next_start(interval, self.queue.bucket.as_ref()?.mean.head.time))
    }

    pub(super) fn holds_records(&self) -> bool {
        self.guard.suspect.is_some() || !self.queue.waiting.is_empty() || self.queue.bucket.is_some()
    }
}

impl LatenessQueue {
    /// Whether records need not wait. Some may be left from a run that had a `--lateness`.
    #[inline]
    fn is_bypassed(&self, timing: &Timing) -> bool {
        timing.lateness == 0 && timing.lookahead == 0 && self.waiting.is_empty()
    }

    #[inline]
    fn take(&mut self, verdict: Verdict<'_>, timing: &Timing, released: &mut Released) {
        match verdict {
            Verdict::Pass(reading) if self.is_bypassed(timing) => self.release(reading, timing, released),
            Verdict::Pass(reading) => {
                self.waiting.insert((reading.head.time, self.queued), reading.to_record());
                self.queued += 1;
                let newest = self.waiting.last_key_value().map_or(i64::MIN, |((time, _), _)| *time);
                let (wait, kept) = match timing.resample {
                    Some(interval) => (interval.ticks().saturating_mul(timing.lookahead as i64), 0),
                    None => (0, timing.lookahead),
                };
                self.release_until(newest.saturating_sub(timing.lateness.max(wait)), kept, timing, released);
            }
            Verdict::Refuse(reading, detail) => released.refuse(reading, Reason::WrongClock, detail),
            Verdict::Retract(first) => {
                *self = Self::default();
                released.correct(Correction::Restart);
                let detail = "the key's first time lies far from those that follow it; see --max-jump";
                released.refuse(first, Reason::WrongClock, detail);
            }
            Verdict::Rewind(head) => {
                for record in self.waiting.split_off(&(head.time, u64::MAX)).values() {
                    released.refuse(record.reading(), Reason::WrongClock, OUTVOTED);
                }
                if let Some(bucket) = self.bucket.take_if(|bucket| bucket.mean.head.time > head.time) {
                    released.refuse(bucket.latest.reading(), Reason::WrongClock, OUTVOTED);
                }
                released.correct(Correction::Rewind { head, cause: released.cause });
            }
        }
    }

    /// Releases the records up to `time`, as long as so many are `kept`.
    fn release_until(&mut self, time: i64, kept: usize, timing: &Timing, released: &mut Released) {
        while self.waiting.len() > kept
            && let Some(oldest) = self.waiting.first_entry()
            && oldest.key().0 <= time
        {
            let record = oldest.remove();
            self.release(record.reading(), timing, released);
        }
    }

    /// Lets a record go on, through the resampler if there is one.
    #[inline]
    pub(super) fn release(&mut self, reading: Reading<'_>, timing: &Timing, released: &mut Released) {
        let Some(interval) = timing.resample else {
            released.push(reading);
            return;
        };
        let start = timing.calendar.floor(interval, reading.head.time);
        match &mut self.bucket {
            Some(bucket) => bucket.add(reading, start, timing, released),
            None => self.bucket = Some(Box::new(Bucket::new(reading, start))),
        }
    }
}
