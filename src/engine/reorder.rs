//! Decides when, and in what order, a key's records reach its window.

use std::collections::BTreeMap;

use super::counter::Counter;
use super::guard::{ClockGuard, OUTVOTED, Verdict};
use super::released::{Correction, Released};
use super::resampler::Bucket;
use super::settings::Timing;
use crate::record::{Head, OwnedRecord, Reading, SeriesKind};
use crate::{Aggregate, Clock, Reason};

/// The records of one key that have been read and have not reached its window.
#[derive(Debug, Default)]
pub(super) struct ReorderBuffer {
    pub(super) guard: ClockGuard,
    pub(super) queue: LatenessQueue,
    /// The number of records so far, which is the next one's time if there is no time column.
    pub(super) arrivals: i64,
}

/// The records that have passed the guard, and wait for `--lateness` or `--resample`. Between those two, counts become rates.
#[derive(Debug, Default)]
pub(super) struct LatenessQueue {
    /// The records within the lateness of the newest, by time and then by arrival.
    pub(super) waiting: BTreeMap<(i64, u64), OwnedRecord>,
    /// The number of records that have been queued, which orders those at equal times.
    pub(super) queued: u64,
    pub(super) counter: Option<Box<Counter>>,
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
            && self.queue.keeps_values(head.kind)
            && self.guard.try_pass(head, timing)
    }

    #[inline]
    pub(super) fn admit(&mut self, mut reading: Reading<'_>, timing: &Timing, released: &mut Released) {
        if reading.head.kind != SeriesKind::Undeclared {
            self.declare(reading.head.kind, released);
        }
        if timing.clock == Clock::Positions {
            reading.head.time = self.arrivals;
            self.arrivals += 1;
            self.queue.release(reading, timing, released);
        } else {
            self.guard.admit(reading, timing, &mut |verdict| self.queue.take(verdict, timing, released));
        }
    }

    /// Takes note of the key's `kind`. Counts and rates have nothing in common, so a key that changes between them starts afresh.
    fn declare(&mut self, kind: SeriesKind, released: &mut Released) {
        let known = self.queue.kind();
        if kind == known || (kind == SeriesKind::LikelyCounter && known != SeriesKind::Undeclared) {
            return;
        }
        let counter =
            self.queue.counter.get_or_insert_with(|| Box::new(Counter { kind, latest: Default::default() }));
        counter.kind = kind;
        if kind.is_counter() != known.is_counter() && self.guard.seen.is_some() {
            counter.latest.clear();
            self.queue.bucket = None;
            released.correct(Correction::Restart);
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
    #[inline]
    fn kind(&self) -> SeriesKind {
        self.counter.as_ref().map_or(SeriesKind::Undeclared, |counter| counter.kind)
    }

    /// Whether a reading of this `kind` is no count, and says nothing new of its key.
    #[inline]
    fn keeps_values(&self, kind: SeriesKind) -> bool {
        match self.kind() {
            SeriesKind::Undeclared => kind == SeriesKind::Undeclared,
            SeriesKind::Gauge => kind != SeriesKind::Counter,
            SeriesKind::Counter | SeriesKind::LikelyCounter => false,
        }
    }

    fn forget_counts(&mut self) {
        if let Some(counter) = &mut self.counter {
            counter.latest.clear();
        }
    }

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
                *self = Self { counter: self.counter.take(), ..Self::default() };
                self.forget_counts();
                released.correct(Correction::Restart);
                let detail = "the key's first time lies far from those that follow it; see --max-jump";
                released.refuse(first, Reason::WrongClock, detail);
            }
            Verdict::Rewind(head) => {
                self.forget_counts();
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

    /// Lets a record go on, or its rate if it is a count.
    #[inline]
    fn release(&mut self, reading: Reading<'_>, timing: &Timing, released: &mut Released) {
        match &mut self.counter {
            Some(counter) if counter.kind.is_counter() => {
                if let Some(rate) = counter.rate(reading, timing, released) {
                    self.resample(rate.reading(), timing, released);
                }
            }
            _ => self.resample(reading, timing, released),
        }
    }

    /// Passes a record on, through the resampler if there is one.
    #[inline]
    pub(super) fn resample(&mut self, reading: Reading<'_>, timing: &Timing, released: &mut Released) {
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
