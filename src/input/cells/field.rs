//! A cell that has a type of its own, as those of Parquet files and data frames do.

use std::borrow::Cow;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::{NumberCell, Numbers};

/// One cell of a record.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Field<'a> {
    /// A cell that is empty.
    Missing,
    /// A number, which is missing if it is NaN.
    Number(f64),
    /// A whole number.
    Integer(i64),
    /// True or false, which as a value is 1 or 0.
    Flag(bool),
    /// Text, which is read as a cell of CSV is.
    Text(&'a str),
    /// The nanoseconds since 1970 in UTC.
    Instant(i128),
    /// The nanoseconds since 1970 on the wall clock of `--timezone`.
    Local(i128),
}

/// The date and the time of day that lie so many nanoseconds after the start of 1970.
pub(super) fn civil_time(nanos: i128) -> Option<DateTime> {
    let since_1970 = SignedDuration::try_from_nanos_i128(nanos)?;
    Some(Offset::UTC.to_datetime(Timestamp::from_duration(since_1970).ok()?))
}

impl<'a> Field<'a> {
    /// The cell as CSV would have it.
    #[inline(always)]
    pub(in crate::input) fn text(&self) -> Cow<'a, str> {
        match *self {
            Self::Text(text) if !text.starts_with(' ') && !text.ends_with(' ') => text.into(),
            _ => self.converted_text(),
        }
    }

    fn converted_text(&self) -> Cow<'a, str> {
        let date = |nanos: i128, zone: &str| match civil_time(nanos) {
            Some(time) => format!("{time}{zone}"),
            None => format!("{nanos} ns from 1970"),
        };
        match *self {
            Self::Text(text) => text.trim_matches(' ').into(),
            Self::Integer(integer) => itoa::Buffer::new().format(integer).to_owned().into(),
            Self::Number(number) if !number.is_nan() => zmij::Buffer::new().format(number).to_owned().into(),
            Self::Missing | Self::Number(_) => "".into(),
            Self::Flag(flag) => if flag { "true" } else { "false" }.into(),
            Self::Instant(nanos) => date(nanos, "Z").into(),
            Self::Local(nanos) => date(nanos, "").into(),
        }
    }

    /// A number that is whole, as an integer. pandas makes floats of all the integers in a column that lacks one.
    pub(in crate::input) fn as_whole(self) -> Self {
        match self {
            Self::Number(number) if number.fract() == 0.0 && number.abs() < 1e15 => {
                Self::Integer(number as i64)
            }
            other => other,
        }
    }

    /// Its text, with a local midnight as its date alone, so that a column with the time of day can follow.
    pub(in crate::input) fn short_text(self) -> Cow<'a, str> {
        let text = self.text();
        match text.strip_suffix("T00:00:00") {
            Some(date) if matches!(self, Self::Local(_)) => date.to_owned().into(),
            _ => text,
        }
    }

    #[inline(always)]
    pub(in crate::input) fn number(&self, numbers: &Numbers) -> NumberCell {
        match *self {
            Self::Number(number) if number.is_finite() => numbers.admit(number),
            Self::Integer(integer) => numbers.admit(integer as f64),
            Self::Flag(flag) => NumberCell::Value(flag.into()),
            _ => numbers.read(&self.text()),
        }
    }
}
