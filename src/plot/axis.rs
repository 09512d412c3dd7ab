//! An axis of numbers or of times, with round ticks.

use std::ops::Range;

use jiff::Timestamp;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use crate::{Clock, Interval};

/// A second on the clock of dates, which counts nanoseconds.
const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400 * SECOND;
/// Round lengths of time from a second to a week, in seconds.
const FIXED_STEPS: [i64; 18] =
    [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400, 172_800, 604_800];
/// Round lengths of time from a month to a century, in months.
const MONTH_STEPS: [u32; 11] = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200];
/// A range narrower than this share of its magnitude has too few digits left for ticks.
const MIN_WIDTH_RATIO: f64 = 1e-14;

#[derive(Clone)]
pub(super) struct PlotAxis {
    range: Range<f64>,
    ticks: Vec<AxisTick>,
}

#[derive(Clone)]
struct AxisTick {
    value: f64,
    label: String,
}

impl PlotAxis {
    /// An axis from `low` to `high`, widened on either side by the share `margin` of that distance.
    /// With a `clock`, the numbers are times on that clock.
    pub(super) fn new((low, high): (f64, f64), margin: f64, max_ticks: usize, clock: Option<Clock>) -> Self {
        let (low, high) = if low <= high { (low, high) } else { (0.0, 1.0) };
        let width = high - low;
        let magnitude = low.abs().max(high.abs());
        let padding = if width > MIN_WIDTH_RATIO * magnitude {
            margin * width
        } else if clock == Some(Clock::Dates) {
            SECOND as f64
        } else if magnitude > 0.0 {
            0.01 * magnitude
        } else {
            1.0
        };
        // Data that rises from 0 starts at the edge of the chart.
        let start = if low == 0.0 && high > 0.0 { low } else { low - padding };
        let range = start..high + padding;
        let ticks = match clock {
            Some(Clock::Dates) => date_ticks(&range, max_ticks),
            Some(Clock::Numbers { decimals }) => number_ticks(&range, max_ticks, 10f64.powi(decimals.into())),
            _ => number_ticks(&range, max_ticks, 1.0),
        };
        Self { range, ticks }
    }
}

/// The least of 1, 2 and 5 times a power of ten that is no less than `wanted`.
fn round_step(wanted: f64) -> f64 {
    let power = 10f64.powf(wanted.log10().floor());
    power * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= wanted).unwrap_or(10.0)
}

/// Ticks at round multiples of `unit`, labelled in that unit.
fn number_ticks(range: &Range<f64>, max_ticks: usize, unit: f64) -> Vec<AxisTick> {
    let low = range.start / unit;
    let high = range.end / unit;
    let step = round_step((high - low) / max_ticks as f64);
    let places = -step.log10().floor();
    let exponent = low.abs().max(high.abs()).log10().floor();
    let label = |value: f64| match exponent {
        -4.0..=12.0 => format!("{value:.*}", places as usize),
        _ if value == 0.0 => "0".to_owned(),
        _ => format!("{value:.*e}", (exponent + places) as usize),
    };
    let values = (0..=max_ticks).map(|index| ((low / step).ceil() + index as f64) * step);
    values
        .take_while(|&value| value <= high)
        .map(|value| AxisTick { value: value * unit, label: label(value) })
        .collect()
}

/// The shortest round interval of at least `wanted` nanoseconds, up to a century.
fn round_interval(wanted: f64) -> Interval {
    let mut steps = Vec::new();
    let decimal = Interval::Fixed(round_step(wanted.max(1.0)) as i64);
    if decimal.ticks() < SECOND {
        steps.push(decimal);
    }
    steps.extend(FIXED_STEPS.map(|seconds| Interval::Fixed(seconds * SECOND)));
    steps.extend(MONTH_STEPS.map(Interval::Months));
    steps.into_iter().find(|step| step.ticks() as f64 >= wanted).unwrap_or(Interval::Months(1200))
}

/// Ticks at round times in UTC.
fn date_ticks(range: &Range<f64>, max_ticks: usize) -> Vec<AxisTick> {
    let step = round_interval((range.end - range.start) / max_ticks as f64);
    let pattern = match step {
        Interval::Months(12..) => "%Y",
        Interval::Months(_) => "%Y-%m",
        Interval::Fixed(DAY..) => "%Y-%m-%d",
        Interval::Fixed(ticks) if ticks >= 60 * SECOND => "%b %-d %H:%M",
        _ => "%H:%M:%S%.f",
    };
    let first = step.floor(range.start as i64);
    let mut ticks = Vec::new();
    for index in 0..=max_ticks as i64 + 1 {
        if let Some(time) = step.after(first, index)
            && range.contains(&(time as f64))
            && let Ok(timestamp) = Timestamp::from_nanosecond(time.into())
        {
            ticks.push(AxisTick { value: time as f64, label: timestamp.strftime(pattern).to_string() });
        }
    }
    ticks
}

impl Ranged for PlotAxis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let share = (value - self.range.start) / (self.range.end - self.range.start);
        from + (share.clamp(0.0, 1.0) * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        // Light points would be minor grid lines, which these charts do without.
        if hint.weight().allow_light_points() {
            return Vec::new();
        }
        self.ticks.iter().map(|tick| tick.value).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for PlotAxis {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|tick| tick.value == *value).map(|tick| tick.label.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(extent: (f64, f64), clock: Option<Clock>) -> Vec<String> {
        PlotAxis::new(extent, 0.0, 5, clock).ticks.into_iter().map(|tick| tick.label).collect()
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
