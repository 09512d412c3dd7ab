//! A time cell as nanoseconds, exactly.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use serde::{Deserialize, Serialize};

use super::field::{Field, civil_time};
use super::{DateOrder, is_time_of_day, parse_date};
use crate::Clock;
use crate::record::Head;

/// The units of numeric times, each with its length in nanoseconds as a power of ten.
const UNITS: [(&str, u8); 4] = [("s", 9), ("ms", 6), ("us", 3), ("ns", 0)];

/// How an input writes its times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum TimeFormat {
    /// Any common spelling; the order is for dates that do not say their own.
    Dates(Option<DateOrder>),
    /// A pattern as `strptime` takes it.
    Pattern(String),
    /// A number whose unit is `10^decimals` nanoseconds.
    Numbers { decimals: u8 },
}

impl TimeFormat {
    /// The order of day and month, if the format states one.
    pub(crate) fn date_order(&self) -> Option<DateOrder> {
        if let Self::Dates(order) = self { *order } else { None }
    }
}

impl FromStr for TimeFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(&(_, order)) = DateOrder::NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            Ok(Self::Dates(Some(order)))
        } else if let Some(&(_, decimals)) = UNITS.iter().find(|(name, _)| *name == text) {
            Ok(Self::Numbers { decimals })
        } else if text.contains('%') {
            Ok(Self::Pattern(text.to_owned()))
        } else {
            Err("expected dmy, mdy, ymd, ydm, s, ms, us, ns, or a pattern such as '%d.%m.%y %H:%M'")
        }
    }
}

impl fmt::Display for TimeFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pattern(pattern) => write!(f, "{pattern:?}"),
            Self::Dates(None) => f.write_str("dates"),
            Self::Dates(Some(order)) => write!(f, "{} dates", name_of(order, &DateOrder::NAMED)),
            Self::Numbers { decimals } => write!(f, "numbers, unit {}", name_of(decimals, &UNITS)),
        }
    }
}

fn name_of<T: PartialEq>(wanted: &T, named: &[(&'static str, T)]) -> &'static str {
    named.iter().find(|(_, value)| value == wanted).map_or("", |(name, _)| name)
}

const OUT_OF_RANGE: &str = "lies outside the years 1678 to 2261";
const TOO_LARGE: &str = "is too large for its unit; see --time-format";

/// Reads one input's times.
#[derive(Clone, Debug)]
pub(crate) struct Times {
    pub(crate) format: TimeFormat,
    /// The zone of times that name none, if it is not UTC.
    pub(crate) zone: Option<TimeZone>,
    /// The year of dates that have none.
    pub(crate) year: Option<i16>,
}

impl Times {
    pub(crate) fn clock(&self) -> Clock {
        if let TimeFormat::Numbers { decimals } = self.format {
            Clock::Numbers { decimals }
        } else {
            Clock::Dates
        }
    }

    /// A head with the fields about time set, or what is wrong with `text`.
    #[inline]
    pub(crate) fn read(&self, text: &str) -> Result<Head, &'static str> {
        match &self.format {
            TimeFormat::Numbers { decimals } => {
                let (time, places) = fixed_point(text, *decimals)?;
                Ok(Head { time, places, ..Head::default() })
            }
            TimeFormat::Dates(order) => {
                let parsed = match self.year {
                    Some(year) => parse_without_year(text, year, *order).or_else(|| parse_date(text, *order)),
                    None => parse_date(text, *order),
                };
                let (local, offset) = parsed.ok_or_else(|| why_no_date(text))?;
                self.resolve_local(local, offset)
            }
            TimeFormat::Pattern(pattern) => {
                const MISMATCH: &str =
                    "does not fit --time-format, which must give a date or a month; see also --year";
                let mut parts = BrokenDownTime::parse(pattern, &*with_leading_zeros(text, pattern))
                    .map_err(|_| MISMATCH)?;
                if parts.year().is_none() {
                    parts.set_year(self.year).map_err(|_| MISMATCH)?;
                }
                // A month stands for its first day.
                if parts.month().is_some() && parts.day().is_none() {
                    parts.set_day(Some(1)).map_err(|_| MISMATCH)?;
                }
                match parts.to_timestamp() {
                    Ok(instant) => self.resolve_local(Offset::UTC.to_datetime(instant), Some(Offset::UTC)),
                    Err(_) => self.resolve_local(parts.to_datetime().map_err(|_| MISMATCH)?, None),
                }
            }
        }
    }

    /// The ticks of a typed cell that needs neither parsing nor a zone, and is within the range of times.
    #[inline(always)]
    pub(crate) fn plain_time(&self, field: &Field<'_>) -> Option<i64> {
        match (field, &self.format) {
            (Field::Integer(whole), &TimeFormat::Numbers { decimals }) => {
                whole.checked_mul(10i64.checked_pow(decimals.into())?)
            }
            (_, TimeFormat::Numbers { .. }) => None,
            (Field::Local(_), _) if self.zone.is_some() => None,
            (Field::Local(nanos) | Field::Instant(nanos), _) => i64::try_from(*nanos).ok(),
            _ => None,
        }
    }

    /// Reads any typed cell.
    pub(crate) fn read_field(&self, field: Field<'_>) -> Result<Head, &'static str> {
        if let Some(time) = self.plain_time(&field) {
            return Ok(Head { time, ..Head::default() });
        }
        match (field, &self.format) {
            (Field::Integer(_), TimeFormat::Numbers { .. }) => Err(TOO_LARGE),
            (_, TimeFormat::Numbers { .. }) => self.read(&field.text()),
            (Field::Local(nanos), _) if self.zone.is_some() => {
                self.resolve_local(civil_time(nanos).ok_or(OUT_OF_RANGE)?, None)
            }
            (Field::Local(_) | Field::Instant(_), _) => Err(OUT_OF_RANGE),
            _ => self.read(&field.text()),
        }
    }

    /// Turns a local time into an instant, by its own `offset` or else by the input's zone.
    #[inline]
    fn resolve_local(&self, local: DateTime, offset: Option<Offset>) -> Result<Head, &'static str> {
        let (offset, fold) = match (offset, &self.zone) {
            (None, Some(zone)) => match zone.to_ambiguous_timestamp(local).offset() {
                AmbiguousOffset::Unambiguous { offset } => (offset, 0),
                AmbiguousOffset::Fold { before, after } => (before, before.seconds() - after.seconds()),
                AmbiguousOffset::Gap { .. } => {
                    return Err(
                        "is skipped by daylight saving in --timezone; a clock without it needs a fixed offset",
                    );
                }
            },
            (offset, _) => (offset.unwrap_or(Offset::UTC), 0),
        };
        let time =
            offset.to_timestamp(local).ok().and_then(|instant| instant.as_nanosecond().try_into().ok());
        let time = time.ok_or(OUT_OF_RANGE)?;
        Ok(Head { time, fold, ..Head::default() })
    }
}

/// Reads a date such as `01/21 22:00` or `Jan 21 22:00`. The month is first unless the `order` says otherwise.
fn parse_without_year(text: &str, year: i16, order: Option<DateOrder>) -> Option<(DateTime, Option<Offset>)> {
    let is_day_first = matches!(order, Some(DateOrder::Dmy | DateOrder::Ydm));
    // A third part would be taken for the hour.
    let date = text.split_whitespace().next()?;
    if date.split(['/', '.', '-']).filter(|part| !part.is_empty()).count() > 2 {
        return None;
    }
    parse_date(&format!("{year}/{text}"), is_day_first.then_some(DateOrder::Ydm))
}

#[cold]
fn why_no_date(text: &str) -> &'static str {
    let lacks_year = |order| parse_without_year(text, 2000, Some(order)).is_some();
    if text.contains(':')
        && !is_time_of_day(text)
        && (lacks_year(DateOrder::Mdy) || lacks_year(DateOrder::Dmy))
    {
        "has no year; give --year, and --time-format dmy if the day comes first"
    } else {
        "is not a date in a known spelling; see --time-format"
    }
}

/// A time of day that was stored as a number has lost its leading zeros, so that `100` is 01:00. This gives them back to
/// the word of the `text` that stands where the `pattern` has `%H%M` or `%H%M%S`.
fn with_leading_zeros<'a>(text: &'a str, pattern: &str) -> Cow<'a, str> {
    if !pattern.contains("%H%M") {
        return text.into();
    }
    let mut directives = pattern.split_whitespace();
    let pad = |word: &str| match directives.next() {
        Some(digits @ ("%H%M" | "%H%M%S")) => format!("{word:0>width$}", width = digits.len()),
        _ => word.to_owned(),
    };
    Vec::from_iter(text.split_whitespace().map(pad)).join(" ").into()
}

/// A decimal number times `10^decimals`, and its digits after the point. Finer digits are dropped.
#[inline]
fn fixed_point(text: &str, decimals: u8) -> Result<(i64, u8), &'static str> {
    if let Ok(whole) = text.parse::<i64>()
        && let Some(time) = whole.checked_mul(10i64.pow(decimals.into()))
    {
        return Ok((time, 0));
    }
    const NO_NUMBER: &str = "is not a number, as the times before it are";
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    // The number is value × 10^-places, but for digits that lie too far behind its first to reach a time's last.
    let mut value = 0i128;
    let mut places = 0;
    let mut has_point = false;
    let mut has_digit = false;
    for (at, byte) in digits.bytes().enumerate() {
        match byte {
            b'0'..=b'9' if value > i128::MAX / 100 => places -= i32::from(!has_point),
            b'0'..=b'9' => {
                value = value * 10 + i128::from(byte - b'0');
                places += i32::from(has_point);
                has_digit = true;
            }
            b'.' | b',' if !has_point => has_point = true,
            b'e' | b'E' => {
                places -= i32::from(digits[at + 1..].parse::<i16>().map_err(|_| NO_NUMBER)?);
                break;
            }
            _ => return Err(NO_NUMBER),
        }
    }
    if !has_digit {
        return Err(NO_NUMBER);
    }
    let signed = if text.starts_with('-') { -value } else { value };
    let time = rescale(signed, places, decimals.into()).ok_or(TOO_LARGE)?;
    Ok((time, places.clamp(0, 9) as u8))
}

/// `value × 10^(to − from)` without its fraction, if that fits.
#[inline]
fn rescale(value: i128, from: i32, to: i32) -> Option<i64> {
    if value == 0 {
        return Some(0);
    }
    let power = 10i128.checked_pow(from.abs_diff(to));
    let scaled = if from <= to { value.checked_mul(power?)? } else { power.map_or(0, |power| value / power) };
    scaled.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numeric_times_are_exact() {
        assert_eq!(fixed_point("1790000000.123", 9), Ok((1_790_000_000_123_000_000, 3)));
        assert_eq!(fixed_point("1.790000000123e+12", 6), Ok((1_790_000_000_123_000_000, 0)));
        assert_eq!(fixed_point("-0,50", 9), Ok((-500_000_000, 2)));
        for bad in ["", ".", "e5", "1.2.3", "9999999999", "1e400"] {
            assert!(fixed_point(bad, 9).is_err(), "{bad}");
        }
    }

    #[test]
    fn an_exponent_brings_any_digit_into_reach() {
        let time = |text: &str| fixed_point(text, 0).map(|(time, _)| time);
        assert_eq!(time(&format!("43281{}e-45", "0".repeat(45))), Ok(43_281));
        assert_eq!(time(&format!("0.{}43281e25", "0".repeat(20))), Ok(43_281));
        assert_eq!(time("0e400"), Ok(0));
        assert_eq!(time("-9223372036854775808.0"), Ok(i64::MIN));
    }
}
