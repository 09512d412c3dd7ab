//! A key's latest jumps ahead, by which it can return to a clock that turns out to go on.
//!
//! Two records in a row confirm a jump, but both may be wrong. The majority settles it: the key returns once more
//! records in a row have continued the old clock than have followed the jump.

/// The jumps that a key remembers.
const MAX_JUMPS: usize = 4;
/// So many records in a row may be stragglers, however few have followed the jump.
const STRAGGLERS: u64 = 2;
/// A key that has had at most so many records may have started on a wrong clock.
const YOUNG_RECORDS: u64 = 16;

#[derive(Debug, Default)]
pub(super) struct Jumps {
    /// The number of records that came in order.
    pub(super) in_order: u64,
    /// The number of records that have continued an old clock since the last one in order.
    pub(super) dissent: u64,
    /// The jumps, oldest first.
    pub(super) recent: Vec<Jump>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Jump {
    /// The latest time on the old clock.
    pub(super) from: i64,
    /// The first time on the new clock.
    pub(super) to: i64,
    /// The number of records that had come in order before the jump.
    pub(super) in_order_before: u64,
}

impl Jumps {
    #[inline]
    pub(super) fn count_in_order(&mut self) {
        self.in_order += 1;
        self.dissent = 0;
    }

    /// Notes a jump, before its first record is counted.
    pub(super) fn note(&mut self, from: i64, to: i64) {
        if self.recent.len() == MAX_JUMPS {
            self.recent.remove(0);
        }
        self.recent.push(Jump { from, to, in_order_before: self.in_order });
    }

    /// Notes a record far before the key's `earliest`. If the key is young, its first record may have been the jump.
    pub(super) fn note_far_before(&mut self, time: i64, earliest: i64) {
        if self.in_order <= YOUNG_RECORDS && self.recent.is_empty() {
            self.recent.push(Jump { from: time, to: earliest, in_order_before: 0 });
            self.dissent = 1;
        }
    }

    /// Takes the `time` of a record that is out of order, and tells whether the key now returns to that record's clock.
    pub(super) fn is_outvoted_by(&mut self, time: i64, is_far: impl Fn(u64) -> bool) -> bool {
        let continues = |jump: &Jump| {
            let ahead = time.abs_diff(jump.to);
            jump.from < time && time.abs_diff(jump.from) < ahead && time < jump.to && is_far(ahead)
        };
        let Some(index) = self.recent.iter().position(continues) else { return false };
        let jump = &mut self.recent[index];
        jump.from = time;
        self.dissent += 1;
        let followers = self.in_order.saturating_sub(jump.in_order_before);
        if self.dissent <= followers.max(STRAGGLERS) {
            return false;
        }
        self.in_order = jump.in_order_before + self.dissent;
        self.recent.truncate(index);
        true
    }
}
