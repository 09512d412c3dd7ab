//! The times of the week at which a key has no records, such as nights and weekends.
//!
//! The week is cut into *cells*, one for each step. A cell is closed if it, or its time of day, has been passed so
//! often without a record that lost records are no likely cause.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Interval;
use crate::calendar::day_of;
use crate::time::{DAY, SECOND};

/// A week of shorter steps has too many cells.
const MIN_STEP: i64 = 60 * SECOND;
/// The chance that lost records alone close any cell.
const FALSE_CLOSURE_CHANCE: f64 = 0.01;
/// Fewer visits than this could all lie in one long outage, or in a holiday season.
const MIN_WEEKS: u32 = 3;
const MIN_DAYS: u32 = 4;
/// A stray record in so many visits does not open a cell.
const VISITS_PER_STRAY: u32 = 20;
/// A key that is open for less than one cell in so many has another interval, and no closures.
const MAX_CELLS_PER_OPEN: i64 = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in super::super) struct Closures {
    /// The sampling interval, which divides a day.
    ticks: i64,
    /// The wall time at which cell 0 begins.
    origin: i64,
    /// The runs of closed cells within a week, in order.
    closed: Vec<Range<i64>>,
    /// The open cells in a week, and in each day that has any if those are alike.
    pub(in super::super) open_per_week: i64,
    pub(in super::super) open_per_day: Option<i64>,
    /// Whether the key has no records on holidays either.
    pub(super) rests_on_holidays: bool,
}

/// How often a cell was passed, and how often it then had a record.
#[derive(Clone, Copy, Default)]
struct Visits {
    passed: u32,
    filled: u32,
}

impl Visits {
    fn add(&mut self, other: Self) {
        self.passed += other.passed;
        self.filled += other.filled;
    }

    fn is_idle(self) -> bool {
        self.filled * VISITS_PER_STRAY <= self.passed
    }
}

impl Closures {
    /// The closures of a key whose records have these wall times, if it has any.
    pub(super) fn find(walls: &[i64], interval: Interval, holidays: &BTreeSet<i64>) -> Option<Self> {
        let Interval::Fixed(ticks @ MIN_STEP..) = interval else { return None };
        if DAY % ticks != 0 {
            return None;
        }
        let origin = walls.last()?.rem_euclid(ticks) - ticks / 2;
        let mut closures = Self {
            ticks,
            origin,
            closed: Vec::new(),
            open_per_week: 0,
            open_per_day: None,
            rests_on_holidays: false,
        };
        let (weekly, on_holidays) = closures.count_visits(walls, holidays);
        let is_closed = closed_cells(&weekly);

        let mut open_on_holidays = Visits::default();
        for (cell, &is_closed) in (0..).zip(&is_closed) {
            match closures.closed.last_mut() {
                _ if !is_closed => {
                    closures.open_per_week += 1;
                    open_on_holidays.add(on_holidays[cell as usize]);
                }
                Some(run) if run.end == cell => run.end += 1,
                _ => closures.closed.push(cell..cell + 1),
            }
        }
        let per_day = is_closed.len() / 7;
        let open_days =
            (0..per_day).map(|cell| is_closed[cell..].iter().step_by(per_day).filter(|&&it| !it).count());
        let open_days = BTreeSet::from_iter(open_days.filter(|&days| days > 0));
        if let [days] = Vec::from_iter(open_days)[..] {
            closures.open_per_day = Some(closures.open_per_week / days as i64);
        }
        // Until a holiday has shown it, a key that works every day is taken to work on holidays too.
        let works_every_day = closures.open_per_day.is_some_and(|open| 7 * open == closures.open_per_week);
        closures.rests_on_holidays =
            if open_on_holidays.passed > 0 { open_on_holidays.is_idle() } else { !works_every_day };
        let has_closures = !closures.closed.is_empty() || closures.rests_on_holidays;
        (has_closures && closures.open_per_week * MAX_CELLS_PER_OPEN >= closures.week()).then_some(closures)
    }

    /// The visits to each cell of the week on ordinary days, and on holidays. A gap of over a week is an outage,
    /// which says nothing.
    fn count_visits(&self, walls: &[i64], holidays: &BTreeSet<i64>) -> (Vec<Visits>, Vec<Visits>) {
        let week = self.week();
        let mut visits = [vec![Visits::default(); week as usize], vec![Visits::default(); week as usize]];
        let mut latest = i64::MIN;
        for cell in walls.iter().map(|&wall| self.cell(wall)) {
            let first = if cell.saturating_sub(latest) > week { cell } else { latest + 1 };
            for passed in first..=cell {
                let middle = passed.saturating_mul(self.ticks).saturating_add(self.origin + self.ticks / 2);
                let is_holiday = holidays.contains(&day_of(middle));
                let visit = Visits { passed: 1, filled: u32::from(passed == cell) };
                visits[usize::from(is_holiday)][passed.rem_euclid(week) as usize].add(visit);
            }
            latest = latest.max(cell);
        }
        visits.into()
    }

    /// Whether some closure is shorter than a day.
    pub(super) fn has_closed_hours(&self) -> bool {
        self.closed.iter().any(|run| (run.end - run.start) * self.ticks < DAY)
    }

    /// The cells in a week.
    fn week(&self) -> i64 {
        7 * DAY / self.ticks
    }

    fn cell(&self, wall: i64) -> i64 {
        wall.saturating_sub(self.origin).div_euclid(self.ticks)
    }

    pub(super) fn is_closed(&self, wall: i64) -> bool {
        let cell = self.cell(wall).rem_euclid(self.week());
        self.closed
            .get(self.closed.partition_point(|run| run.end <= cell))
            .is_some_and(|run| run.start <= cell)
    }

    /// The number of open cells from 1970 up to the one at a `wall` time, that one included.
    pub(super) fn rank(&self, wall: i64) -> i64 {
        let cell = self.cell(wall);
        let passed = cell.rem_euclid(self.week()) + 1;
        let closed: i64 = self.closed.iter().map(|run| passed.clamp(run.start, run.end) - run.start).sum();
        cell.div_euclid(self.week()) * self.open_per_week + passed - closed
    }

    /// Whether both leave the same slots in a week. Jitter may have given their cells other numbers.
    pub(super) fn has_slots_of(&self, other: &Self) -> bool {
        let middles = (0..self.week()).map(|cell| self.origin + cell * self.ticks + self.ticks / 2);
        middles.into_iter().all(|wall| self.is_closed(wall) == other.is_closed(wall))
    }
}

/// Whether each cell of the week is closed.
fn closed_cells(weekly: &[Visits]) -> Vec<bool> {
    let per_day = weekly.len() / 7;
    let mut daily = vec![Visits::default(); per_day];
    let mut in_use = Visits { passed: 2, filled: 1 };
    for (cell, &visits) in weekly.iter().enumerate() {
        daily[cell % per_day].add(visits);
        if !visits.is_idle() {
            in_use.add(visits);
        }
    }
    let loss_rate = 1.0 - f64::from(in_use.filled) / f64::from(in_use.passed);
    let needed = ((FALSE_CLOSURE_CHANCE / weekly.len() as f64).ln() / loss_rate.ln()).ceil() as u32;
    let is_closed = |visits: Visits, fewest: u32| visits.is_idle() && visits.passed >= needed.max(fewest);
    let mut closed = Vec::new();
    for (cell, &visits) in weekly.iter().enumerate() {
        closed.push(
            is_closed(visits, MIN_WEEKS) || (visits.is_idle() && is_closed(daily[cell % per_day], MIN_DAYS)),
        );
    }
    closed
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_xoshiro::SplitMix64;

    use super::*;

    const HOUR: i64 = 3600 * SECOND;

    fn of_hours(hours: impl Iterator<Item = i64>) -> Option<Closures> {
        Closures::find(
            &Vec::from_iter(hours.map(|hour| hour * HOUR)),
            Interval::Fixed(HOUR),
            &BTreeSet::new(),
        )
    }

    #[test]
    fn the_rank_counts_the_open_hours() {
        let is_open = |hour: &i64| (7..17).contains(&hour.rem_euclid(24)) && hour.rem_euclid(168) < 120;
        let closures = of_hours((-400..400).filter(is_open)).unwrap();
        assert_eq!((closures.open_per_week, closures.open_per_day), (50, Some(10)));
        for hour in -400..400 {
            assert_eq!(closures.is_closed(hour * HOUR), !is_open(&hour));
            assert_eq!(
                closures.rank(hour * HOUR) - closures.rank((hour - 1) * HOUR),
                i64::from(is_open(&hour))
            );
        }
    }

    #[test]
    fn lost_records_and_outages_close_nothing() {
        let mut noise = SplitMix64::seed_from_u64(1);
        for loss in [0.02, 0.2, 0.5] {
            for weeks in 1..9 {
                assert!(of_hours((0..weeks * 168).filter(|_| !noise.random_bool(loss))).is_none());
            }
        }
        assert!(of_hours((0..30).chain(150..170).chain(900..930)).is_none());
    }
}
