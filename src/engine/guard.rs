//! Keeps a record with a wrong clock out of its key's window, without reading the wall clock.

use super::jumps::Jumps;
use super::settings::Timing;
use crate::record::{Head, OwnedRecord, Reading};

/// A jump is suspect beyond this many of the key's usual gaps.
const JUMP_RATIO: u64 = 1000;
/// While no gap is known, or when it goes back before the key's first record, a jump must also exceed 400 days.
const LONG_JUMP: u64 = 400 * 86_400 * 1_000_000_000;
/// A key's first record is wrong if it lies this many times further from the second than the third does.
const FIRST_GAP_RATIO: u64 = 20;

/// Why the records that followed a jump are rejected after all.
pub(super) const OUTVOTED: &str =
    "the time jumped, and the key's later records went on from before the jump; see --max-jump";

/// What the guard decides about a record.
pub(super) enum Verdict<'a> {
    Pass(Reading<'a>),
    Refuse(Reading<'a>, &'static str),
    /// The key's first record was passed, and has turned out to be wrong.
    Retract(Reading<'a>),
    /// The key returns to the clock of this record, which follows. All later times were on a wrong one.
    Rewind(Head),
}

#[derive(Debug, Default)]
pub(super) struct ClockGuard {
    /// The earliest and latest times that have passed.
    pub(super) seen: Option<(i64, i64)>,
    /// The latest positive gaps, newest first; 0 where there is none yet.
    pub(super) gaps: [u64; 7],
    /// The key's first record, until another confirms its time.
    pub(super) first: Option<Box<OwnedRecord>>,
    /// A record that jumped, until the next one confirms or refutes it.
    pub(super) suspect: Option<Box<OwnedRecord>>,
    pub(super) jumps: Jumps,
}

impl ClockGuard {
    /// Passes a record whose time raises no question, and tells whether this is one.
    #[inline]
    pub(super) fn try_pass(&mut self, head: &Head, timing: &Timing) -> bool {
        let Some((_, latest)) = self.seen else { return false };
        let is_plain = head.fold == 0
            && self.suspect.is_none()
            && head.time >= latest
            && !self.is_far(head.time.abs_diff(latest), timing, true);
        if is_plain {
            self.observe(head.time);
        }
        is_plain
    }

    /// Gives `verdict` what becomes of this record, unless it is held, and of any that it settles.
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
        if reading.head.fold != 0 {
            reading.head.time = self.resolve_fold(&reading.head, latest);
        }
        let time = reading.head.time;
        // A straggler says nothing about a jump ahead.
        if (time > latest || self.first.is_some())
            && let Some(suspect) = self.suspect.take()
        {
            self.settle(&suspect, time, latest, verdict);
        }
        let (earliest, latest) = self.seen.unwrap_or((time, time));
        if time < latest && !self.jumps.recent.is_empty() && self.rewinds_to(&reading.head, timing, verdict) {
            self.seen = Some((earliest.min(time), time));
            self.pass(reading, verdict);
            return;
        }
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
            self.jumps.note_far_before(time, earliest);
            let detail = "the time lies far before the key's other records; see --max-jump and --sort";
            verdict(Verdict::Refuse(reading, detail));
        }
    }

    /// Counts a record that is out of order against the key's jumps, and tells whether it undoes one.
    #[cold]
    fn rewinds_to(&mut self, head: &Head, timing: &Timing, verdict: &mut impl FnMut(Verdict<'_>)) -> bool {
        let mut jumps = std::mem::take(&mut self.jumps);
        let is_outvoted = jumps.is_outvoted_by(head.time, |ahead| self.is_far(ahead, timing, true));
        self.jumps = jumps;
        if is_outvoted {
            if let Some(suspect) = self.suspect.take() {
                verdict(Verdict::Refuse(suspect.reading(), OUTVOTED));
            }
            verdict(Verdict::Rewind(*head));
        }
        is_outvoted
    }

    /// If a record is held: its time, and the latest time before it.
    pub(super) fn doubt(&self) -> Option<(i64, i64)> {
        Some((self.suspect.as_ref()?.head.time, self.seen?.1))
    }

    /// Releases a suspect that nothing has refuted.
    pub(super) fn finish(&mut self, verdict: &mut impl FnMut(Verdict<'_>)) {
        if let Some(suspect) = self.suspect.take() {
            self.pass_suspect(&suspect, verdict);
        }
    }

    /// The instant that continues the series, of the two of a local time that daylight saving repeats.
    fn resolve_fold(&self, head: &Head, latest: i64) -> i64 {
        let (first, second) = (head.time, head.folded());
        let expected = latest.saturating_add_unsigned(self.gaps[0].min(second.abs_diff(first)));
        if second.abs_diff(expected) < first.abs_diff(expected) { second } else { first }
    }

    /// Judges the suspect by whether the `next` time lies nearer to it, or to the `latest` before it.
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
            let detail = "the time jumps, and the key's next record does not follow it; see --max-jump";
            verdict(Verdict::Refuse(suspect.reading(), detail));
            return;
        }
        if let Some(first) = self.first.take()
            && onward.saturating_mul(FIRST_GAP_RATIO) < suspect.head.time.abs_diff(latest)
        {
            verdict(Verdict::Retract(first.reading()));
            self.seen = None;
        }
        self.pass_suspect(suspect, verdict);
    }

    fn pass_suspect(&mut self, suspect: &OwnedRecord, verdict: &mut impl FnMut(Verdict<'_>)) {
        if let Some((_, latest)) = self.seen
            && suspect.head.time > latest
        {
            self.jumps.note(latest, suspect.head.time);
        }
        self.pass(suspect.reading(), verdict);
    }

    /// Whether a `jump`, ahead or back, is too long to take on trust.
    #[inline]
    fn is_far(&self, jump: u64, timing: &Timing, ahead: bool) -> bool {
        let jump = jump.saturating_sub(timing.lateness as u64);
        if let Some(max_jump) = timing.max_jump {
            return jump > max_jump as u64;
        }
        // The jump is far if the usual gap is shorter than this.
        let bound = jump / JUMP_RATIO;
        if bound <= self.gaps[0].min(self.gaps[1]) {
            return false;
        }
        let known = self.gaps.iter().filter(|&&gap| gap > 0).count();
        let shorter = self.gaps.iter().filter(|&&gap| gap > 0 && gap < bound).count();
        (jump > LONG_JUMP || (ahead && self.gaps[0] > 0)) && 2 * shorter >= known
    }

    fn pass(&mut self, reading: Reading<'_>, verdict: &mut impl FnMut(Verdict<'_>)) {
        self.observe(reading.head.time);
        verdict(Verdict::Pass(reading));
    }

    #[inline]
    fn observe(&mut self, time: i64) {
        let (earliest, latest) = self.seen.unwrap_or((time, time));
        if time >= latest {
            self.jumps.count_in_order();
        }
        if time > latest {
            let [a, b, c, d, e, f, _] = self.gaps;
            self.gaps = [time.abs_diff(latest), a, b, c, d, e, f];
        }
        self.seen = Some((earliest.min(time), latest.max(time)));
        self.first = None;
    }
}
