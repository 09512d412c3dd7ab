//! Keeps a record with a wrong clock out of its key's window, without reading the wall clock.

use serde::{Deserialize, Serialize};

use super::settings::Timing;
use crate::record::{Head, OwnedRecord, Reading};

/// A jump is suspect beyond this many of the key's usual gaps.
const USUAL_GAPS: u64 = 1000;
/// And beyond 400 days while no gap is known, or when it goes back before the key's first record.
const UNKNOWN_GAP: u64 = 400 * 86_400 * 1_000_000_000;
/// A lone first record is wrong if it lies this many times further from the second than the third does.
const LONELY: u64 = 20;

/// What the guard decides.
pub(super) enum Verdict<'a> {
    Pass(Reading<'a>),
    Refuse(Reading<'a>, &'static str),
    /// The key's first record was passed, and has turned out to be wrong.
    Retract(Reading<'a>),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct ClockGuard {
    /// The earliest and latest times that have passed.
    seen: Option<(i64, i64)>,
    /// The latest positive gaps, newest first; 0 where there is none yet.
    gaps: [u64; 7],
    /// The first record, until another vouches for it.
    first: Option<Box<OwnedRecord>>,
    /// A record that jumped, until the next one settles it.
    suspect: Option<Box<OwnedRecord>>,
}

impl ClockGuard {
    #[inline]
    pub(super) fn admit(
        &mut self,
        mut reading: Reading<'_>,
        timing: &Timing,
        verdict: &mut impl FnMut(Verdict<'_>),
    ) {
        let Some((_, latest)) = self.seen else {
            self.pass(reading, verdict);
            self.first = Some(Box::new(reading.to_record()));
            return;
        };
        // Of the two instants of a repeated local time, take the one that continues the series.
        if reading.head.fold != 0 {
            let expected = latest
                .saturating_add_unsigned(self.gaps[0].min(reading.head.folded().abs_diff(reading.head.time)));
            if reading.head.folded().abs_diff(expected) < reading.head.time.abs_diff(expected) {
                reading.head.time = reading.head.folded();
            }
        }
        let time = reading.head.time;
        // A straggler says nothing about a jump ahead.
        if let Some(suspect) = self.suspect.take_if(|_| time > latest || self.first.is_some()) {
            self.settle(&suspect, time, latest, verdict);
        }
        let (earliest, latest) = self.seen.unwrap_or((time, time));
        let jumps = if time >= latest {
            self.is_far(time.abs_diff(latest), timing, true)
        } else {
            time < earliest && self.is_far(time.abs_diff(earliest), timing, false)
        };
        if !jumps || reading.head.stamped {
            self.pass(reading, verdict);
        } else if time > latest || self.first.is_some() {
            self.suspect = Some(Box::new(reading.to_record()));
        } else {
            verdict(Verdict::Refuse(
                reading,
                "the time lies far before the key's other records; see --max-jump and --sort",
            ));
        }
    }

    /// If a record is held: its time, and the latest time before it.
    pub(super) fn doubt(&self) -> Option<(i64, i64)> {
        Some((self.suspect.as_ref()?.head.time, self.seen?.1))
    }

    /// Releases a suspect that nothing has refuted.
    pub(super) fn finish(&mut self, verdict: &mut impl FnMut(Verdict<'_>)) {
        if let Some(suspect) = self.suspect.take() {
            self.pass(suspect.reading(), verdict);
        }
    }

    #[cold]
    fn settle(
        &mut self,
        suspect: &OwnedRecord,
        next: i64,
        latest: i64,
        verdict: &mut impl FnMut(Verdict<'_>),
    ) {
        let onward = next.abs_diff(suspect.head.time);
        if next.abs_diff(latest) < onward {
            return verdict(Verdict::Refuse(
                suspect.reading(),
                "the time jumps, and the key's next record does not follow it; see --max-jump",
            ));
        }
        if let Some(first) =
            self.first.take().filter(|_| onward.saturating_mul(LONELY) < suspect.head.time.abs_diff(latest))
        {
            verdict(Verdict::Retract(first.reading()));
            self.seen = None;
        }
        self.pass(suspect.reading(), verdict);
    }

    #[inline]
    fn is_far(&self, jump: u64, timing: &Timing, ahead: bool) -> bool {
        let jump = jump.saturating_sub(timing.lateness as u64);
        if let Some(max_jump) = timing.max_jump {
            return jump > max_jump as u64;
        }
        let known = self.gaps.iter().filter(|&&gap| gap > 0);
        let unusual =
            || 2 * known.clone().filter(|&&gap| gap < jump / USUAL_GAPS).count() >= known.clone().count();
        jump / USUAL_GAPS > self.gaps[0].min(self.gaps[1])
            && (jump > UNKNOWN_GAP || (ahead && self.gaps[0] > 0))
            && unusual()
    }

    /// Takes the time of a record that raises no question, and tells whether this is one.
    #[inline]
    pub(super) fn waves_through(&mut self, head: &Head, timing: &Timing) -> bool {
        let is_next = |(_, latest): (i64, i64)| {
            head.time >= latest && !self.is_far(head.time.abs_diff(latest), timing, true)
        };
        let is_plain = head.fold == 0 && self.suspect.is_none() && self.seen.is_some_and(is_next);
        if is_plain {
            self.note(head.time);
        }
        is_plain
    }

    fn pass(&mut self, reading: Reading<'_>, verdict: &mut impl FnMut(Verdict<'_>)) {
        self.note(reading.head.time);
        verdict(Verdict::Pass(reading));
    }

    #[inline]
    fn note(&mut self, time: i64) {
        let (earliest, latest) = self.seen.unwrap_or((time, time));
        if time > latest {
            self.gaps.copy_within(..6, 1);
            self.gaps[0] = time.abs_diff(latest);
        }
        (self.seen, self.first) = (Some((earliest.min(time), latest.max(time))), None);
    }
}
