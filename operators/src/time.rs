//! What times mean, and lengths of time as users type them.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use crate::SettingError;

pub(crate) const SECOND: i64 = 1_000_000_000;
pub(crate) const DAY: i64 = 86_400 * SECOND;
/// The mean length of a Gregorian month.
pub(crate) const MONTH: i64 = 2_629_746 * SECOND;

/// What the `i64` time of a record counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Clock {
    /// Nanoseconds since 1970, read and written as dates.
    Dates,
    /// Nanoseconds, read and written as numbers whose unit is `10^decimals` nanoseconds.
    Numbers {
        /// 9 for seconds, 6 for milliseconds, 3 for microseconds, 0 for nanoseconds.
        decimals: u8,
    },
    /// The record's position in its key, from 0. The engine assigns it.
    Positions,
}

impl Clock {
    /// The ticks in the time column's own unit, which for dates is a second. `None` if an `i64` cannot
    /// hold them, as with more than 18 decimals.
    fn checked_unit(self) -> Option<i64> {
        match self {
            Self::Dates => Some(SECOND),
            Self::Numbers { decimals } => 10i64.checked_pow(decimals.into()),
            Self::Positions => Some(1),
        }
    }

    /// The ticks in the time column's own unit, or as many as an `i64` holds.
    pub(crate) fn unit(self) -> i64 {
        self.checked_unit().unwrap_or(i64::MAX)
    }

    /// A time in its column's own unit. A date is the seconds since 1970.
    pub fn number(self, time: i64) -> f64 {
        if let Self::Numbers { decimals: decimals @ 19.. } = self {
            return time as f64 / 10f64.powi(decimals.into());
        }
        let unit = self.unit();
        let is_exact_as_float = time.unsigned_abs() >> f64::MANTISSA_DIGITS == 0;
        if is_exact_as_float {
            time as f64 / unit as f64
        } else {
            (time / unit) as f64 + (time % unit) as f64 / unit as f64
        }
    }

    /// The roundest time that has this [`number`](Self::number), or else the nearest, if it is
    /// within the clock's range. Dates come back exactly to the microsecond.
    pub fn time(self, number: f64) -> Option<i64> {
        let unit = self.checked_unit()?;
        if number.is_nan() || number.abs() >= i64::MAX as f64 {
            return None;
        }
        let whole = (number as i64).checked_mul(unit)?;
        let ticks = number.fract() * unit as f64;
        let rounded = |step: i64| whole.checked_add((ticks / step as f64).round() as i64 * step);
        let mut candidates = (1..=unit.ilog10()).rev().filter_map(|digits| rounded(10i64.pow(digits)));
        candidates.find(|&time| self.number(time) == number).or(rounded(1))
    }
}

/// A length of time: `500ms`, `90s`, `1h30m`, `7d`, `1mo`, or a bare number in the time
/// column's own unit. A day is 24 hours.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    text: String,
    length: Length,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Length {
    Bare(f64),
    Exact(Interval),
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let length = match text.parse::<f64>() {
            Ok(number) => (number >= 0.0 && number.is_finite()).then_some(Length::Bare(number)),
            Err(_) => text.parse().ok().and_then(exact_length).map(Length::Exact),
        };
        let length = length
            .ok_or("expected a length of time such as 500ms, 90s, 15m, 6h, 7d or 1mo, up to 290 years")?;
        Ok(Self { text: text.to_owned(), length })
    }
}

fn exact_length(span: jiff::Span) -> Option<Interval> {
    let months = u32::try_from(i32::from(span.get_years()) * 12 + span.get_months()).ok()?;
    let rest = span.years(0).months(0).to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
    match (months, i64::try_from(rest.as_nanos()).ok()?) {
        (0, nanos @ 0..) => Some(Interval::Fixed(nanos)),
        (1..3500, 0) => Some(Interval::Months(months)),
        _ => None,
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Span {
    /// This length on `clock`. An error names `option` if the two do not go together.
    pub fn on(&self, clock: Clock, option: &'static str) -> Result<Interval, SettingError> {
        let refuse = |allowed| Err(SettingError::new(option, self, allowed));
        match (self.length, clock) {
            (Length::Bare(0.0), _) => Ok(Interval::Fixed(0)),
            (_, Clock::Positions) => refuse("a length of time needs a time column; name one with --time"),
            (Length::Bare(_), Clock::Dates) => {
                refuse("the times are dates, so it needs a unit, as in 90s, 15m, 6h or 7d")
            }
            (Length::Bare(number), Clock::Numbers { decimals }) => {
                Ok(Interval::Fixed((number * 10f64.powi(decimals.into())).round() as i64))
            }
            (Length::Exact(interval), _) => Ok(interval),
        }
    }

    /// Like [`Span::on`], for options to which zero makes no sense.
    pub fn positive_on(&self, clock: Clock, option: &'static str) -> Result<Interval, SettingError> {
        match self.on(clock, option)? {
            Interval::Fixed(0) => Err(SettingError::new(option, self, "it must be longer than zero")),
            interval => Ok(interval),
        }
    }
}

/// A step between times on one [`Clock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Interval {
    /// So many ticks of the clock.
    Fixed(i64),
    /// So many calendar months, in UTC.
    Months(u32),
}

/// The one way to type the interval: a whole number of the largest unit that divides it, such as `90m`.
impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(i64, &str); 6] = [
            (DAY, "d"),
            (3600 * SECOND, "h"),
            (60 * SECOND, "m"),
            (SECOND, "s"),
            (1_000_000, "ms"),
            (1000, "us"),
        ];
        match *self {
            Self::Months(months) => write!(f, "{months}mo"),
            Self::Fixed(ticks) => {
                let (length, unit) =
                    UNITS.into_iter().find(|(length, _)| ticks % length == 0).unwrap_or((1, "ns"));
                write!(f, "{}{unit}", ticks / length)
            }
        }
    }
}

impl Interval {
    /// The length in ticks, with months at their mean length.
    pub fn ticks(self) -> i64 {
        match self {
            Self::Fixed(ticks) => ticks,
            Self::Months(months) => MONTH.saturating_mul(months.into()),
        }
    }

    /// The time `steps` intervals after `time`, if it can be represented. The last day of a
    /// month leads to the last days of later months.
    pub fn after(self, time: i64, steps: i64) -> Option<i64> {
        let Self::Months(months) = self else {
            return time.checked_add(self.ticks().checked_mul(steps)?);
        };
        let from = civil(time);
        let to =
            from.checked_add(jiff::Span::new().try_months(steps.checked_mul(months.into())?).ok()?).ok()?;
        nanos(if from.day() == from.days_in_month() { to.last_of_month() } else { to })
    }

    /// The start of the interval that holds `time`, with intervals laid end to end from 1970.
    pub fn floor(self, time: i64) -> i64 {
        let Self::Months(months) = self else {
            return time.saturating_sub(time.checked_rem_euclid(self.ticks()).unwrap_or(0));
        };
        let date = civil(time);
        let elapsed = (i64::from(date.year()) - 1970) * 12 + i64::from(date.month()) - 1;
        let into_interval = elapsed.checked_rem_euclid(months.into()).unwrap_or(0);
        let Ok(into_interval) = jiff::Span::new().try_months(into_interval) else { return i64::MIN };
        let start = date.first_of_month().start_of_day().checked_sub(into_interval);
        start.ok().and_then(nanos).unwrap_or(i64::MIN)
    }
}

pub(crate) fn civil(time: i64) -> jiff::civil::DateTime {
    Offset::UTC
        .to_datetime(Timestamp::from_nanosecond(time.into()).expect("jiff's range covers i64 nanoseconds"))
}

pub(crate) fn nanos(time: jiff::civil::DateTime) -> Option<i64> {
    Offset::UTC.to_timestamp(time).ok()?.as_nanosecond().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> i64 {
        nanos(text.parse().unwrap()).unwrap()
    }

    #[test]
    fn spans_resolve_on_their_clock() {
        let on = |text: &str, clock| text.parse::<Span>().unwrap().on(clock, "lateness");
        assert_eq!(on("1h30m", Clock::Dates), Ok(Interval::Fixed(5400 * SECOND)));
        assert_eq!(on("2w", Clock::Dates), Ok(Interval::Fixed(14 * DAY)));
        assert_eq!(on("1y", Clock::Dates), Ok(Interval::Months(12)));
        assert_eq!(on("2.5", Clock::Numbers { decimals: 6 }), Ok(Interval::Fixed(2_500_000)));
        assert!(on("5", Clock::Dates).is_err());
        assert!(on("5s", Clock::Positions).is_err());
        for bad in ["-5m", "-1", "NaN", "1mo2d", "soon", "999999d"] {
            assert!(bad.parse::<Span>().is_err(), "{bad}");
        }
    }

    #[test]
    fn equal_intervals_display_alike() {
        for (typed, shown) in
            [("360m", "6h"), ("1h30m", "90m"), ("1w", "7d"), ("1y", "12mo"), ("1.5s", "1500ms")]
        {
            assert_eq!(typed.parse::<Span>().unwrap().on(Clock::Dates, "window").unwrap().to_string(), shown);
        }
    }

    #[test]
    fn times_come_back_from_their_numbers() {
        for time in [0, 1, -1_500_000_001, 1_790_000_000_123_000_000, -1_790_000_000_123_457_000] {
            assert_eq!(Clock::Dates.time(Clock::Dates.number(time)), Some(time));
        }
        assert_eq!(Clock::Numbers { decimals: 6 }.time(2.5), Some(2_500_000));
        assert_eq!([1e10, 1e300, f64::NAN].map(|number| Clock::Dates.time(number)), [None; 3]);
    }

    #[test]
    fn a_clock_too_fine_for_its_unit_does_not_panic() {
        for decimals in [19, u8::MAX] {
            let clock = Clock::Numbers { decimals };
            assert_eq!([0.0, 0.5, 1.0].map(|number| clock.time(number)), [None; 3]);
            assert!((0.0..1.0).contains(&clock.number(i64::MAX)));
            let interval = "1".parse::<Span>().unwrap().positive_on(clock, "step").unwrap();
            assert_eq!((interval.floor(7), interval.after(7, 1)), (0, None));
        }
        assert_eq!(Clock::Numbers { decimals: 19 }.number(5_000_000_000_000_000_000), 0.5);
        assert_eq!(Interval::Fixed(0).floor(7), 7);
        assert_eq!(Interval::Months(u32::MAX).floor(-1), i64::MIN);
    }

    #[test]
    fn months_follow_the_calendar() {
        assert_eq!(Interval::Months(1).after(at("2023-02-28"), 1), Some(at("2023-03-31")));
        assert_eq!(Interval::Months(3).after(at("1749-01-01"), 5), Some(at("1750-04-01")));
        assert_eq!(Interval::Months(3).floor(at("1969-08-17T05:00")), at("1969-07-01"));
        assert_eq!(Interval::Months(12).after(at("2200-01-01"), 100), None);
    }
}
