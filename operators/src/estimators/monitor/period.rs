//! The length of a column's cycle, from the peaks of its autocorrelation.

use serde::{Deserialize, Serialize};

use crate::Calendar;
use crate::autocorrelation::{Normalization, autocorrelate};
use crate::time::DAY;

/// The reference must hold this many cycles.
const MIN_CYCLES: f64 = 2.5;
/// The autocorrelation of a cycle reaches this, and rises this much from the trough before it.
const MIN_CORRELATION: f64 = 0.4;
/// The shortest lag whose peak is within this share of the highest is the period.
const NEAR_BEST_SHARE: f64 = 0.97;
/// Only so many of the newest records are searched, which bounds the cost.
const MAX_SEARCHED_RECORDS: usize = 8192;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Cycle {
    /// The cycle's length in ticks.
    pub(super) period: i64,
    /// A time at which the cycle starts.
    pub(super) origin: i64,
    /// Whether the values show the cycle, or it is only the calendar's day.
    pub(super) detected: bool,
}

impl Cycle {
    /// The calendar on whose wall clock it runs: the `local` one for whole days, and otherwise UTC.
    pub(super) fn clock(self, local: &Calendar) -> &Calendar {
        if self.period % DAY == 0 { local } else { Calendar::utc() }
    }

    /// The share of the cycle that has passed at `time`.
    pub(super) fn phase(self, time: i64, local: &Calendar) -> f64 {
        self.clock(local).wall(time).saturating_sub(self.origin).rem_euclid(self.period) as f64
            / self.period as f64
    }
}

/// The cycle of the `centred` values at `times`, which are usually a `step` apart.
///
/// With `dated` times, a period close to a day or a week is taken to be one, and a day is the fallback.
pub(super) fn find(
    times: &[i64],
    step: f64,
    centred: &[f64],
    dated: bool,
    buffer: &mut Vec<f64>,
) -> Option<Cycle> {
    let span = times.last()?.saturating_sub(times[0]) as f64;
    let fits = |period: i64| period as f64 >= 4.0 * step.max(1.0) && period as f64 * MIN_CYCLES <= span;
    let searched = &centred[centred.len().saturating_sub(MAX_SEARCHED_RECORDS)..];
    if let Some(records) = in_records(searched, buffer) {
        let period = round_period(records * step, dated);
        if fits(period) {
            return Some(Cycle { period, origin: times[0], detected: true });
        }
    }
    (dated && fits(DAY)).then(|| Cycle { period: DAY, origin: times[0], detected: false })
}

/// A period of so many `ticks` as a whole number, or as the day or the week that it is close to.
fn round_period(ticks: f64, dated: bool) -> i64 {
    for calendar in [DAY, 7 * DAY] {
        if dated && (ticks / calendar as f64 - 1.0).abs() < 0.05 {
            return calendar;
        }
    }
    ticks.round() as i64
}

/// The period in records, which need not be whole.
fn in_records(centred: &[f64], correlations: &mut Vec<f64>) -> Option<f64> {
    let lags = (centred.len() as f64 / MIN_CYCLES) as usize;
    autocorrelate(centred, lags, Normalization::Variance, correlations);
    let last = correlations.len().checked_sub(1)?;
    let highest = |from: usize, to: usize| {
        (from..=to.min(last)).max_by(|&a, &b| correlations[a].total_cmp(&correlations[b]))
    };

    let risen = first_rise(correlations)?;
    let best = correlations[highest(risen, last)?];
    let near = (risen..=last).find(|&lag| correlations[lag] >= NEAR_BEST_SHARE * best)?;
    let mut period = highest(near, near + near / 4).filter(|&lag| lag < last)? as f64;
    // The peak at k periods gives the period k times as precisely.
    let mut multiple = 2.0;
    while (multiple + 0.25) * period < last as f64 {
        let peak =
            highest(((multiple - 0.25) * period) as usize, ((multiple + 0.25) * period).ceil() as usize)?;
        period = peak as f64 / multiple;
        multiple *= 2.0;
    }
    Some(period)
}

/// The first lag whose correlation is strong, and as far above the lowest one before it.
fn first_rise(correlations: &[f64]) -> Option<usize> {
    let mut trough = 1.0f64;
    for (lag, &correlation) in correlations.iter().enumerate() {
        trough = trough.min(correlation);
        if correlation >= MIN_CORRELATION && correlation - trough >= MIN_CORRELATION {
            return Some(lag);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::f64::consts::TAU;

    #[test]
    fn a_period_need_not_be_whole_and_a_ramp_has_none() {
        let wave = Vec::from_iter((0..3000).map(|step| (TAU * f64::from(step) / 37.3).sin()));
        assert!((in_records(&wave, &mut Vec::new()).unwrap() - 37.3).abs() < 0.05);
        let ramp = Vec::from_iter((-1500..1500).map(f64::from));
        assert_eq!(in_records(&ramp, &mut Vec::new()), None);
    }
}
