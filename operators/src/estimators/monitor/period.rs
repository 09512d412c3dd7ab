//! The length of a column's cycle, from the peaks of its autocorrelation.

use serde::{Deserialize, Serialize};

use crate::numerics::lanes::dot;
use crate::time::DAY;

/// The reference must hold this many cycles.
pub(super) const CYCLES: f64 = 2.5;
/// The autocorrelation of a cycle reaches this, and rises this much from the trough before it.
const STRENGTH: f64 = 0.4;
/// The shortest lag whose peak is within this share of the highest is the period.
const NEAR_BEST: f64 = 0.97;
/// Only so many of the newest records are searched, which bounds the cost.
const SEARCHED: usize = 8192;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Cycle {
    /// Its length in ticks.
    pub(super) period: i64,
    /// A time at which it starts.
    pub(super) origin: i64,
    /// Whether the values show it, or it is only the calendar's day.
    pub(super) detected: bool,
}

impl Cycle {
    /// The share of it that has passed at `time`.
    pub(super) fn phase(self, time: i64) -> f64 {
        time.saturating_sub(self.origin).rem_euclid(self.period) as f64 / self.period as f64
    }
}

/// `centred` holds the values, less their mean, at `times`, which are usually
/// a `step` apart. With `dated` times, a period close to a day or a week is taken to be one, and a
/// day is the fallback.
pub(super) fn find(
    times: &[i64],
    step: f64,
    centred: &[f64],
    dated: bool,
    buffer: &mut Vec<f64>,
) -> Option<Cycle> {
    let span = times.last()?.saturating_sub(times[0]) as f64;

    let found = in_records(&centred[centred.len().saturating_sub(SEARCHED)..], buffer).map(|lag| lag * step);
    let fits = |period: &i64| *period as f64 >= 4.0 * step.max(1.0) && *period as f64 * CYCLES <= span;
    let calendar = |found: f64| {
        [DAY, 7 * DAY].into_iter().find(|&usual| dated && (found / usual as f64 - 1.0).abs() < 0.05)
    };
    let found = found.map(|found| calendar(found).unwrap_or(found.round() as i64));
    let found = found.filter(fits);
    let period = found.or(Some(DAY).filter(|day| dated && fits(day)))?;
    Some(Cycle { period, origin: times[0], detected: found.is_some() })
}

/// The period in records, which need not be whole.
fn in_records(centred: &[f64], correlations: &mut Vec<f64>) -> Option<f64> {
    let len = centred.len();
    let covariance = |lag: usize| dot(&centred[lag..], &centred[..len - lag]) / (len - lag) as f64;
    let variance = Some(covariance(0)).filter(|&variance| variance > 0.0)?;
    correlations.clear();
    correlations.extend((0..(len as f64 / CYCLES) as usize).map(|lag| covariance(lag) / variance));
    let last = correlations.len().checked_sub(1)?;
    let highest = |from: usize, to: usize| {
        (from..=to.min(last)).max_by(|&a, &b| correlations[a].total_cmp(&correlations[b]))
    };

    let mut trough = 1.0f64;
    let risen = correlations.iter().position(|&correlation| {
        trough = trough.min(correlation);
        correlation >= STRENGTH && correlation - trough >= STRENGTH
    })?;
    let best = correlations[highest(risen, last)?];
    let near = (risen..=last).find(|&lag| correlations[lag] >= NEAR_BEST * best)?;
    let mut period = highest(near, near + near / 4).filter(|&lag| lag < last)? as f64;
    // The peak at k periods gives the period k times as precisely.
    let mut multiple = 2.0;
    while (multiple + 0.25) * period < last as f64 {
        let peak =
            highest(((multiple - 0.25) * period) as usize, ((multiple + 0.25) * period).ceil() as usize)?;
        (period, multiple) = (peak as f64 / multiple, multiple * 2.0);
    }
    Some(period)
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
