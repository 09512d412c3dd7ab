//! The calendar's view: what a column does at this local time on this kind of day, from a memory that outlasts the window.
//!
//! A reading is set against its [`peers`] in the [`diary`]. So is a brief event that they had and today has not. The
//! distance is in widths of the value's kernel, or in those of the column's own usual misses if they are larger.
//! What keeps to the schedule also excuses the other views, as far as the schedule accounts for what they found.

mod diary;
mod peers;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::finding::{Finding, Precedent, View};
use super::quantile::{gather, quantile};
use super::reference::LEVEL_READINGS;
use super::shape::ECHO_READINGS;
use crate::Calendar;
use crate::calendar::{day_of, weekday};
use crate::domain::Domain;
use crate::time::DAY;
use diary::{DAYS, Diary, Extent, cell_length};
use peers::{Extents, Peers, agreed, sun_shift};

/// The peers that a verdict needs, and the days of misses.
const MIN_PEERS: usize = 3;
const MIN_DAYS: usize = 5;
/// The distance that opens an alert under the usual budget: in widths, and in the greatest misses of a usual day.
const ALERT_WIDTHS: f64 = 5.0;
const ALERT_MISSES: f64 = 2.0;
/// The share of the days whose greatest misses are usual.
const USUAL_DAYS: f64 = 0.75;
/// The value's kernel is as wide as a whole cycle needs. At one time of day the noise will do, down to this share of that.
const WIDTH_SHARE: f64 = 0.25;
/// A reading keeps to the schedule within so many widths of its peers, or this share of their usual extent.
const KEPT_WIDTHS: f64 = 2.0;
const KEPT_SHARE: f64 = 0.5;
/// A usual jump of so many times the column's noise is an event.
const EVENT_NOISES: f64 = 8.0;
/// An event accounts for a departure of up to so many times its size.
const EVENT_MARGIN: f64 = 1.5;

type Distances = SmallVec<[f32; DAYS as usize]>;

/// The largest of something within the latest readings.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Latest {
    size: f32,
    age: usize,
}

impl Latest {
    fn follow(&mut self, size: f32, readings: usize) {
        self.age += 1;
        if size >= self.size || self.age > readings {
            *self = Self { size, age: 0 };
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Schedule {
    diary: Diary,
    /// A reading is kept as its offset from `origin`, in this `unit`, so that it fits an `f32`.
    origin: f64,
    unit: f64,
    /// The latest reading and its cell, the cell's peers, and the reading's distance from them.
    latest: f32,
    cell: i64,
    peers: Peers,
    distance: f32,
    /// The latest reading's change from the one before.
    change: f32,
    /// For each of the latest cells, a bit for each of its peers' days.
    latest_peers: [u32; 4],
    /// Today's extent, all the peers' together and the distance, if the latest score is for an event that has not come.
    missed: Option<(Extent, Extent, f32)>,
    /// The greatest miss of each day, with the day's number. The last is today's.
    misses: VecDeque<(i64, f32)>,
    /// Their usual size, once there are enough.
    usual_miss: Option<f64>,
    /// The scheduled jumps that still echo in the means and in the shape, and the contrast between kinds of day lately.
    jump: Latest,
    long_jump: Latest,
    contrast: Latest,
}

/// What the schedule is told of its column.
#[derive(Clone, Copy)]
pub(super) struct Scales {
    /// The width of the value's kernel, and the median change between readings.
    pub(super) width: f64,
    pub(super) noise: f64,
}

impl Schedule {
    /// A schedule that starts at a `wall` time, for readings near `origin` that are a `step` apart and differ by about a
    /// `unit`. Steps of over a day have none.
    pub(super) fn new(wall: i64, step: f64, origin: f64, unit: f64) -> Option<Self> {
        Some(Self {
            diary: Diary::new(cell_length(step)?, wall),
            origin,
            unit,
            latest: f32::NAN,
            cell: -1,
            peers: Peers::default(),
            distance: f32::INFINITY,
            change: 0.0,
            latest_peers: [0; 4],
            missed: None,
            misses: VecDeque::new(),
            usual_miss: None,
            jump: Latest::default(),
            long_jump: Latest::default(),
            contrast: Latest::default(),
        })
    }

    /// Whether its cells are about right for readings that are a `step` apart.
    pub(super) fn suits(&self, step: f64) -> bool {
        cell_length(step)
            .is_some_and(|length| length.max(self.diary.length) < 4 * length.min(self.diary.length))
    }

    fn to_value(&self, offset: f32) -> f64 {
        self.origin + f64::from(offset) * self.unit
    }

    /// The width of the kernel, in the schedule's unit. It covers the rounding of an `f32`.
    fn width(&self, scales: Scales) -> f64 {
        (scales.noise.min(scales.width).max(WIDTH_SHARE * scales.width) / self.unit)
            .max(1e-6 * f64::from(self.latest.abs()))
    }

    /// Judges and learns a reading. Gives its distance from the schedule, over that which opens an alert.
    pub(super) fn observe(
        &mut self,
        time: i64,
        value: f64,
        scales: Scales,
        calendar: &Calendar,
        buffer: &mut Vec<f64>,
    ) -> f64 {
        let offset = ((value - self.origin) / self.unit).clamp(-1e30, 1e30) as f32;
        let cell = self.diary.cell_at(calendar.wall(time));
        let jump = if cell - self.cell <= 2 { (offset - self.latest).abs().max(0.0) } else { 0.0 };
        let reading = Extent { low: offset, high: offset, jump };
        self.latest = offset;
        self.change = jump;
        let width = self.width(scales);
        self.missed = None;
        let mut missed = 0.0;
        if cell != self.cell {
            missed = self.miss_event(cell, time, calendar);
            self.open_day(cell.div_euclid(self.diary.cells_per_day()), buffer);
            self.peers.find(&self.diary, cell, time, calendar, width as f32);
            self.latest_peers.rotate_left(1);
            self.latest_peers[3] = self.peers.days.iter().map(|&(ago, _)| 1 << ago).sum();
            self.cell = cell;
        }
        self.diary.add(cell, reading);

        let is_event = |size: f32| f64::from(size) * self.unit >= EVENT_NOISES * scales.noise;
        let [jump, contrast] =
            [self.peers.jump, self.peers.contrast].map(|size| if is_event(size) { size } else { 0.0 });
        self.jump.follow(jump, LEVEL_READINGS + 1);
        self.long_jump.follow(jump, ECHO_READINGS);
        self.contrast.follow(contrast, 2 * ECHO_READINGS);

        let before = std::mem::replace(&mut self.distance, f32::INFINITY);
        if self.peers.days.len() < 2 {
            return 0.0;
        }
        self.distance =
            agreed(&mut Distances::from_iter(self.peers.days.iter().map(|&(_, peer)| reading.beyond(peer))));
        // A lone reading is left to the other views.
        let lasting = self.distance.min(before);
        if missed <= lasting {
            self.missed = None;
        }
        let miss = lasting.max(missed);
        if let Some((_, greatest)) = self.misses.back_mut() {
            *greatest = greatest.max(miss);
        }
        match self.usual_miss {
            Some(usual) if self.peers.has_own_kind && self.peers.days.len() >= MIN_PEERS => {
                f64::from(miss) / (ALERT_WIDTHS * width).max(ALERT_MISSES * usual)
            }
            _ => 0.0,
        }
    }

    /// How far the peers went, in the cells that a reading in `cell` has left behind, beyond all that today did around them.
    fn miss_event(&mut self, cell: i64, time: i64, calendar: &Calendar) -> f32 {
        let is_covered = (1..=4).all(|ago| !self.diary.span(cell - ago, cell - ago).is_empty());
        if self.diary.slack() == 0 || cell != self.cell + 1 || !is_covered {
            return 0.0;
        }
        let today = self.diary.span(cell - 4, cell - 1);
        let mut extents = Extents::new();
        let throughout = self.latest_peers.iter().fold(u32::MAX, |all, peers| all & peers);
        for ago in (1..=DAYS).filter(|ago| throughout >> ago & 1 == 1) {
            let then = cell - ago * self.diary.cells_per_day();
            let by_wall = self.diary.span(then - 3, then - 2);
            let shift = sun_shift(&self.diary, calendar, time, ago);
            let by_sun = self.diary.span(then + shift - 3, then + shift - 2);
            let follows_sun = !by_sun.is_empty() && by_sun.beyond(today) < by_wall.beyond(today);
            extents.push(if follows_sun { by_sun } else { by_wall });
        }
        extents.retain(|extent| !extent.is_empty());
        if extents.len() < MIN_PEERS {
            return 0.0;
        }
        let missed = agreed(&mut Distances::from_iter(extents.iter().map(|peer| peer.beyond(today))));
        self.missed =
            (missed > 0.0).then(|| (today, extents.into_iter().fold(Extent::EMPTY, Extent::with), missed));
        missed
    }

    fn open_day(&mut self, day: i64, buffer: &mut Vec<f64>) {
        if self.misses.back().is_some_and(|&(latest, _)| day <= latest) {
            return;
        }
        self.misses.retain(|&(earlier, miss)| day - earlier <= DAYS && !miss.is_nan());
        let misses = gather(buffer, self.misses.iter().map(|&(_, miss)| f64::from(miss)));
        self.usual_miss = (misses.len() >= MIN_DAYS).then(|| quantile(misses, USUAL_DAYS));
        self.misses.push_back((day, f32::NAN));
    }

    /// What the schedule saw and expected at the latest reading, whose `value` this is, in a column with this `noise`.
    pub(super) fn finding(&self, column: usize, value: f64, noise: f64) -> Finding {
        let latest = Extent { low: self.latest, high: self.latest, jump: 0.0 };
        let Some((today, peers, missed)) = self.missed else {
            let peers = self.peers.usual.unwrap_or(latest);
            let (low, high) = (self.to_value(peers.low), self.to_value(peers.high));
            // Cells of one reading show none of the noise.
            let room = (low - value).max(value - high).max(0.0);
            let widening = (2.0 * noise - (high - low) / 2.0).clamp(0.0, room / 2.0);
            let range = (low - widening, high + widening);
            let like = self.peers.days.iter().find(|&&(_, peer)| latest.beyond(peer) == 0.0);
            let precedent = like.map_or(Precedent::NoneInDays(DAYS), |&(ago, _)| Precedent::Ticks(ago * DAY));
            return Finding { precedent, ..Finding::new(View::Schedule, column, value, range, Domain::LINE) };
        };
        let (view, seen, low, high) = if peers.high - today.high >= today.low - peers.low {
            (View::MissedPeak, today.high, today.high + missed, peers.high)
        } else {
            (View::MissedDip, today.low, peers.low, today.low - missed)
        };
        let range = (self.to_value(low), self.to_value(high));
        let finding = Finding::new(view, column, self.to_value(seen), range, Domain::LINE);
        Finding { over: (4 * self.diary.length) as usize, ..finding }
    }

    /// Whether the latest reading keeps to the schedule, so that it may [excuse](Self::excuses) a finding.
    pub(super) fn is_kept(&self, scales: Scales) -> bool {
        let Some(usual) = self.peers.usual else { return false };
        f64::from(self.distance)
            <= (KEPT_WIDTHS * self.width(scales)).max(KEPT_SHARE * f64::from(usual.high - usual.low))
    }

    /// Whether the schedule accounts for what another view has found, in a column whose cycle `is_daily` or not.
    pub(super) fn excuses(&self, finding: &Finding, is_daily: bool) -> bool {
        let Some(peers) = self.peers.usual else { return false };
        let covers = |latest: Latest| EVENT_MARGIN * f64::from(latest.size) * self.unit > finding.deviation();
        let lies_beyond = |low: f32, high: f32| {
            if finding.is_above() {
                self.to_value(low) > finding.high
            } else {
                self.to_value(high) < finding.low
            }
        };
        let middle = (peers.low + peers.high) / 2.0;
        match finding.view {
            View::Value | View::Level => covers(self.jump) || lies_beyond(middle, middle),
            // The peers know nothing of a cycle of another length.
            View::Cycle => covers(self.jump) || (is_daily && lies_beyond(middle, middle)),
            // A forecast that leans on the day before misses on another kind of day, though the readings move as usual.
            View::Residual => {
                covers(self.jump)
                    || (is_daily
                        && (f64::from(self.change) <= EVENT_MARGIN * f64::from(peers.jump)
                            || lies_beyond(middle, middle)))
            }
            View::Variability => finding.is_above() && covers(self.jump),
            View::Shape | View::Joint => covers(self.long_jump) || covers(self.contrast),
            View::Drift(_) => covers(self.contrast),
            View::Bounds | View::Limit | View::Schedule | View::MissedPeak | View::MissedDip => false,
        }
    }

    /// Forgets the readings from one time up to another.
    pub(super) fn forget(&mut self, from: i64, until: i64, calendar: &Calendar) {
        self.diary.forget(calendar.wall(from), calendar.wall(until));
        self.cell = self.cell.saturating_sub(3);
    }

    /// What it cannot judge yet, in words.
    pub(super) fn unlearned(&self) -> Option<String> {
        const NAMES: [&str; 7] =
            ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
        let per_day = self.diary.cells_per_day();
        let mut days = [0; NAMES.len()];
        for ago in 1..=DAYS {
            let then = self.diary.newest - ago * per_day;
            if !self.diary.span(then - per_day / 2, then + per_day / 2).is_empty() {
                days[weekday(day_of(self.diary.middle(then)))] += 1;
            }
        }
        let unseen =
            Vec::from_iter(NAMES.into_iter().zip(days).filter(|&(_, days)| days == 0).map(|(name, _)| name));
        if !unseen.is_empty() {
            return Some(format!("schedule: it has not seen a {}", unseen.join(", ")));
        }
        let weeks = days.into_iter().min().unwrap_or(0);
        (weeks < MIN_PEERS).then(|| {
            format!("schedule: it has seen {weeks} of the {MIN_PEERS} weeks that tell each day apart")
        })
    }
}
