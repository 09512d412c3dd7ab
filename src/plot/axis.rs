//! An axis of numbers or of times, with round ticks.

use std::ops::Range;

use jiff::Timestamp;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use crate::{Clock, Interval};

const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400 * SECOND;
/// Round lengths of time from a second to a fortnight, in seconds.
const FIXED_STEPS: [i64; 18] =
    [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400, 172_800, 604_800];
const MONTH_STEPS: [u32; 11] = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200];

#[derive(Clone)]
pub(super) struct Axis {
    range: Range<f64>,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// Spans `extent` and a `margin` of it on either side, with at most `most` ticks. With a
    /// `clock`, the numbers are its ticks.
    pub(super) fn new((low, high): (f64, f64), margin: f64, most: usize, clock: Option<Clock>) -> Self {
        let (low, high) = if low <= high { (low, high) } else { (0.0, 1.0) };
        let size = low.abs().max(high.abs());
        // Below this share of its size, a range has too few digits left for ticks.
        let room = match high - low {
            width if width > 1e-14 * size => margin * width,
            _ if clock == Some(Clock::Dates) => SECOND as f64,
            _ if size > 0.0 => 0.01 * size,
            _ => 1.0,
        };
        let range = (if low == 0.0 && high > 0.0 { low } else { low - room })..high + room;
        let ticks = match clock {
            Some(Clock::Dates) => dates(&range, most),
            Some(Clock::Numbers { decimals }) => numbers(&range, most, 10f64.powi(decimals.into())),
            _ => numbers(&range, most, 1.0),
        };
        Self { range, ticks }
    }
}

/// The least of 1, 2 and 5 times a power of ten that is no less than `wanted`.
fn round_step(wanted: f64) -> f64 {
    let power = 10f64.powf(wanted.log10().floor());
    power * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= wanted).unwrap_or(10.0)
}

fn numbers(range: &Range<f64>, most: usize, unit: f64) -> Vec<(f64, String)> {
    let (low, high) = (range.start / unit, range.end / unit);
    let step = round_step((high - low) / most as f64);
    let (places, size) = (-step.log10().floor(), low.abs().max(high.abs()).log10().floor());
    let label = |value: f64| match size {
        -4.0..=12.0 => format!("{value:.*}", places as usize),
        _ if value == 0.0 => "0".to_owned(),
        _ => format!("{value:.*e}", (size + places) as usize),
    };
    let values = (0..=most).map(|index| ((low / step).ceil() + index as f64) * step);
    values.take_while(|&value| value <= high).map(|value| (value * unit, label(value))).collect()
}

fn dates(range: &Range<f64>, most: usize) -> Vec<(f64, String)> {
    let wanted = (range.end - range.start) / most as f64;
    let brief =
        Some(Interval::Fixed(round_step(wanted.max(1.0)) as i64)).filter(|step| step.ticks() < SECOND);
    let steps = FIXED_STEPS.map(|seconds| Interval::Fixed(seconds * SECOND));
    let mut steps = brief.into_iter().chain(steps).chain(MONTH_STEPS.map(Interval::Months));
    let step = steps.find(|step| step.ticks() as f64 >= wanted).unwrap_or(Interval::Months(1200));
    let pattern = match step {
        Interval::Months(12..) => "%Y",
        Interval::Months(_) => "%Y-%m",
        Interval::Fixed(DAY..) => "%Y-%m-%d",
        Interval::Fixed(ticks) if ticks >= 60 * SECOND => "%b %-d %H:%M",
        _ => "%H:%M:%S%.f",
    };
    let label = |time: i64| Some(Timestamp::from_nanosecond(time.into()).ok()?.strftime(pattern).to_string());
    let first = step.floor(range.start as i64);
    let times = (0..=most as i64 + 1).filter_map(|index| step.after(first, index));
    times
        .filter(|&time| range.contains(&(time as f64)))
        .filter_map(|time| Some((time as f64, label(time)?)))
        .collect()
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let share = (value - self.range.start) / (self.range.end - self.range.start);
        from + (share.clamp(0.0, 1.0) * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks.iter().map(|tick| tick.0).filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|tick| tick.0 == *value).map(|tick| tick.1.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(extent: (f64, f64), clock: Option<Clock>) -> Vec<String> {
        Axis::new(extent, 0.0, 5, clock).ticks.into_iter().map(|tick| tick.1).collect()
    }

    #[test]
    fn ticks_are_round_at_any_scale() {
        assert_eq!(labels((-0.3, 0.45), None), ["-0.2", "0.0", "0.2", "0.4"]);
        assert_eq!(labels((0.9e-9, 3.2e-9), None), ["1.0e-9", "1.5e-9", "2.0e-9", "2.5e-9", "3.0e-9"]);
        assert_eq!(labels((1e6, 1e6 + 0.021), None)[1], "1000000.005");
        assert_eq!(labels((0.0, 4e9), Some(Clock::Numbers { decimals: 9 })), ["0", "1", "2", "3", "4"]);
        let days = |count: f64| labels((1.0, count * DAY as f64), Some(Clock::Dates));
        assert_eq!(days(0.9), ["Jan 1 06:00", "Jan 1 12:00", "Jan 1 18:00"]);
        assert_eq!(days(400.0), ["1970-04", "1970-07", "1970-10", "1971-01"]);
    }

    #[test]
    fn a_degenerate_range_still_has_ticks() {
        for extent in [(5.0, 5.0), (0.0, 0.0), (1e100, 1e100), (f64::INFINITY, f64::NEG_INFINITY)] {
            assert!(labels(extent, None).len() > 1, "{extent:?}");
        }
    }
}
