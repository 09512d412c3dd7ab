//! The earlier days that are like today at this time of day, and what they did then.
//!
//! A day's *kind* is its weekday, and a holiday's is Sunday. Today's *peers* are the days of its own kind, and those of
//! any kind that usually does the same at this time. So no working week is assumed.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::diary::{DAYS, Diary, Extent};
use crate::Calendar;
use crate::calendar::{SUNDAY, day_of, weekday};
use crate::time::DAY;

const KINDS: usize = 7;
/// Two kinds do the same if the ends of their usual extents lie within so many widths, and this share of their length.
const ALIKE_WIDTHS: f32 = 3.0;
const ALIKE_SHARE: f32 = 0.25;

pub(super) type Extents = SmallVec<[Extent; DAYS as usize]>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Peers {
    /// For each peer, the latest first: the days since, and its readings around this time.
    pub(super) days: Vec<(i64, Extent)>,
    /// Whether a day of today's own kind is among them. Until then all days are peers.
    pub(super) has_own_kind: bool,
    /// What the peers usually do, if there are two or more.
    pub(super) usual: Option<Extent>,
    /// The largest jump that any kind of day usually has at this time.
    pub(super) jump: f32,
    /// The most by which another kind usually differs from today's.
    pub(super) contrast: f32,
}

pub(super) fn kind(calendar: &Calendar, day: i64) -> usize {
    if calendar.holidays().contains(&day) { SUNDAY } else { weekday(day) }
}

/// The cells by which the clocks have changed between so many days `ago` and this `time`. The sun ignores that, so
/// across a change a day counts by both clocks.
pub(super) fn sun_shift(diary: &Diary, calendar: &Calendar, time: i64, ago: i64) -> i64 {
    (calendar.offset(time.saturating_sub(ago * DAY)) - calendar.offset(time)) / diary.length
}

/// The median of each part of one or more extents. That of an even number lies between the middle two.
fn usual(extents: &[Extent]) -> Extent {
    let median = |part: fn(&Extent) -> f32| {
        let mut parts: SmallVec<[f32; DAYS as usize]> = extents.iter().map(part).collect();
        parts.sort_unstable_by(f32::total_cmp);
        [parts[(parts.len() - 1) / 2], parts[parts.len() / 2]]
    };
    let middle = |[a, b]: [f32; 2]| (a + b) / 2.0;
    // One day's jump is no schedule, so of two the lesser counts.
    let jump = median(|extent| extent.jump)[0];
    Extent { low: middle(median(|extent| extent.low)), high: middle(median(|extent| extent.high)), jump }
}

impl Peers {
    /// Finds the peers for a `cell`, which a reading at `time` has opened, under a kernel of this `width`.
    pub(super) fn find(&mut self, diary: &Diary, cell: i64, time: i64, calendar: &Calendar, width: f32) {
        let today = day_of(diary.middle(cell));
        let mut by_kind: [SmallVec<[Extent; 8]>; KINDS] = Default::default();
        self.days.clear();
        for ago in 1..=DAYS {
            let then = cell - ago * diary.cells_per_day();
            let by_sun = then + sun_shift(diary, calendar, time, ago);
            let extent = diary.span(then.min(by_sun) - diary.slack(), then.max(by_sun) + diary.slack());
            if !extent.is_empty() {
                self.days.push((ago, extent));
                by_kind[kind(calendar, today - ago)].push(extent);
            }
        }
        let usuals = by_kind.each_ref().map(|extents| (!extents.is_empty()).then(|| usual(extents)));
        self.contrast = 0.0;
        self.has_own_kind = false;
        if let Some(own) = usuals[kind(calendar, today)] {
            let gaps =
                usuals.map(|other| other.map_or(0.0, |other| own.beyond(other).max(other.beyond(own))));
            let tolerance = ALIKE_WIDTHS * width + ALIKE_SHARE * (own.high - own.low);
            self.days.retain(|&(ago, _)| gaps[kind(calendar, today - ago)] <= tolerance);
            self.contrast = gaps.into_iter().fold(0.0, f32::max);
            self.has_own_kind = true;
        }
        self.usual = (self.days.len() >= 2).then(|| usual(&self.extents()));
        self.jump = self.usual.map_or(0.0, |usual| usual.jump);
        for (extents, usual) in by_kind.iter().zip(usuals) {
            if let Some(usual) = usual.filter(|_| extents.len() >= 2) {
                self.jump = self.jump.max(usual.jump);
            }
        }
    }

    fn extents(&self) -> Extents {
        self.days.iter().map(|&(_, extent)| extent).collect()
    }
}

/// The distance within which something is on schedule, from its `distances` to each of two or more peers, the latest
/// first. That takes a quarter of the peers and at least two, so that one fault is no precedent; or the latest two, so that
/// a new schedule soon counts.
pub(super) fn agreed(distances: &mut [f32]) -> f32 {
    let latest = distances[0].max(distances[1]);
    if latest == 0.0 {
        return 0.0;
    }
    let needed = (distances.len() / 4).max(2);
    latest.min(*distances.select_nth_unstable_by(needed - 1, f32::total_cmp).1)
}
