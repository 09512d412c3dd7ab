//! The common spellings of a date and time, without a pattern for each.
//!
//! `[weekday] date [time [AM|PM]] [offset]`. A date that starts with a four-digit year, or names
//! its month, says its own order. Any other needs a [`DateOrder`].

use serde::{Deserialize, Serialize};

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// The order of day, month and year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
    Ydm,
}

/// A date and time as written, and its offset if it names one. Without an `order`, only a date
/// that says its own can be read.
#[inline]
pub(crate) fn parse_date(text: &str, order: Option<DateOrder>) -> Option<(DateTime, Option<Offset>)> {
    let mut cursor = Cursor(text.as_bytes());
    if cursor.0.first()?.is_ascii_alphabetic() && cursor.name(&WEEKDAYS).is_some() {
        cursor.skip(b", .");
    }
    let date = cursor.date(order)?;
    cursor.skip(b"Tt _,");
    if cursor.0.is_empty() {
        return Some((date.into(), None));
    }
    let (time, next_day) = cursor.time()?;
    cursor.skip(b" ");
    let offset = if cursor.0.is_empty() { None } else { Some(cursor.offset()?) };
    Some((if next_day { date.tomorrow().ok()? } else { date }.to_datetime(time), offset))
}

/// Whether `text` is a time of day alone, such as `18:00`, `18.00.00` or `6:00 PM`.
pub(crate) fn is_time_of_day(text: &str) -> bool {
    let mut cursor = Cursor(text.as_bytes());
    (text.contains(':') || text.matches('.').count() == 2)
        && cursor.time().is_some()
        && (cursor.0.is_empty() || cursor.offset().is_some())
}

/// `Z`, `UTC`, `GMT+1`, `+01:00` or `-0530`.
pub(crate) fn parse_offset(text: &str) -> Option<Offset> {
    Cursor(text.as_bytes()).offset()
}

struct Cursor<'a>(&'a [u8]);

/// A part of a date.
#[derive(Clone, Copy)]
enum Part {
    /// The value, and how many digits it was written with.
    Digits(i64, usize),
    Month(i64),
}

impl Cursor<'_> {
    #[inline]
    fn skip(&mut self, bytes: &[u8]) {
        while self.0.first().is_some_and(|first| bytes.contains(first)) {
            self.0 = &self.0[1..];
        }
    }

    #[inline]
    fn digits(&mut self, most: usize) -> Option<(i64, usize)> {
        let (mut value, mut len) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(len).filter(|_| len < most) {
            (value, len) = (value * 10 + i64::from(digit - b'0'), len + 1);
        }
        self.0 = &self.0[len..];
        (len > 0).then_some((value, len))
    }

    /// Passes one of `marks` if a digit follows it.
    #[inline]
    fn joint(&mut self, marks: &[u8]) -> bool {
        let found = matches!(self.0, [mark, b'0'..=b'9', ..] if marks.contains(mark));
        self.0 = &self.0[usize::from(found)..];
        found
    }

    fn word(&mut self, word: &str) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    /// The index of the name that the next word abbreviates to three letters or more.
    fn name(&mut self, names: &[&str]) -> Option<usize> {
        let (word, rest) =
            self.0.split_at(self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        let index = names.iter().position(|name| {
            word.len() >= 3
                && name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        })?;
        self.0 = rest;
        Some(index)
    }

    #[inline]
    fn part(&mut self) -> Option<Part> {
        self.skip(b"-/., ");
        self.digits(8)
            .map(|(value, len)| Part::Digits(value, len))
            .or_else(|| Some(Part::Month(self.name(&MONTHS)? as i64 + 1)))
    }

    #[inline]
    fn date(&mut self, order: Option<DateOrder>) -> Option<Date> {
        use Part::{Digits, Month};
        self.0.first().filter(|first| first.is_ascii_alphanumeric())?;
        let first = self.part()?;
        let (year, month, day) = if let Digits(all, 8) = first {
            (Digits(all / 10_000, 4), all / 100 % 100, all % 100)
        } else {
            let second = self.part()?;
            match (first, second, if self.0.is_empty() { None } else { Some(self.part()?) }, order) {
                (year @ Digits(_, 4), Digits(month, 2) | Month(month), None, _)
                | (Digits(month, 2) | Month(month), year @ Digits(_, 4), None, _) => (year, month, 1),
                (year @ Digits(..), Digits(day, ..=2), Some(Digits(month, ..=2)), Some(DateOrder::Ydm))
                | (year @ Digits(_, 4), Digits(month, ..=2) | Month(month), Some(Digits(day, ..=2)), _)
                | (
                    year @ Digits(..),
                    Digits(month, ..=2) | Month(month),
                    Some(Digits(day, ..=2)),
                    Some(DateOrder::Ymd),
                )
                | (Digits(day, ..=2), Month(month), Some(year), _)
                | (Month(month), Digits(day, ..=2), Some(year), _)
                | (Digits(day, ..=2), Digits(month, ..=2), Some(year), Some(DateOrder::Dmy))
                | (Digits(month, ..=2), Digits(day, ..=2), Some(year), Some(DateOrder::Mdy)) => {
                    (year, month, day)
                }
                _ => return None,
            }
        };
        let year = match year {
            Digits(year, 4) => year,
            // As POSIX reads %y.
            Digits(year, 2) => year + if year < 69 { 2000 } else { 1900 },
            _ => return None,
        };
        Date::new(year as i16, month as i8, day as i8).ok()
    }

    /// The time of day, and whether it is the 24:00 that begins the next day.
    #[inline]
    fn time(&mut self) -> Option<(Time, bool)> {
        let (mut hour, mut minute, mut second, mut nanos) = (self.digits(6)?, 0, 0, 0);
        match hour {
            (all, 6) => (hour.0, minute, second) = (all / 10_000, all / 100 % 100, all % 100),
            (all, 4) => (hour.0, minute) = (all / 100, all % 100),
            (_, 3 | 5) => return None,
            _ if self.joint(b":. ") => {
                minute = self.digits(2)?.0;
                if self.joint(b":. ") {
                    second = self.digits(2)?.0;
                }
            }
            _ => {}
        }
        if self.joint(b".,") {
            let (fraction, len) = self.digits(9)?;
            nanos = fraction * 10i64.pow(9 - len as u32);
            self.skip(b"0123456789");
        }
        self.skip(" \u{202f}".as_bytes());
        let mut hour = hour.0;
        if matches!(self.0.first(), Some(b'a' | b'A' | b'p' | b'P')) {
            let afternoon = self.word("pm") || self.word("p.m.");
            ((afternoon || self.word("am") || self.word("a.m.")) && (1..=12).contains(&hour)).then_some(())?;
            hour = hour % 12 + if afternoon { 12 } else { 0 };
        }
        let next_day = (hour, minute, second, nanos) == (24, 0, 0, 0);
        // A leap second is read as the second before it.
        let time = Time::new(
            if next_day { 0 } else { hour as i8 },
            minute as i8,
            if second == 60 { 59 } else { second as i8 },
            nanos as i32,
        );
        Some((time.ok()?, next_day))
    }

    /// An offset that ends the text.
    #[inline]
    fn offset(&mut self) -> Option<Offset> {
        if (self.word("z") || self.word("utc") || self.word("gmt")) && self.0.is_empty() {
            return Some(Offset::UTC);
        }
        let sign = if self.joint(b"+") { 1 } else { self.joint(b"-").then_some(-1)? };
        let hours = self.digits(2)?.0;
        self.joint(b":");
        let minutes = if self.0.is_empty() {
            0
        } else {
            self.digits(2).filter(|&(minutes, len)| len == 2 && minutes < 60)?.0
        };
        Offset::from_seconds((sign * (hours * 3600 + minutes * 60)) as i32).ok().filter(|_| self.0.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_spellings_mean_the_same() {
        let expected = Some((jiff::civil::datetime(2021, 4, 8, 14, 5, 0, 0), None));
        for text in [
            "2021-04-08T14:05",
            "2021/4/8 14:05:00.000",
            "20210408T140500",
            "202104081405",
            "2021 04 08 14 05",
            "8-Apr-21 2:05 PM",
            "Thu, April 8, 2021 14.05.00",
        ] {
            assert_eq!(parse_date(text, None), expected, "{text}");
        }
        for (text, order) in [
            ("08.04.2021 14:05", DateOrder::Dmy),
            ("4/8/21 02:05:00 pm", DateOrder::Mdy),
            ("21.04.08 14:05", DateOrder::Ymd),
            ("21.08.04 14:05", DateOrder::Ydm),
        ] {
            assert_eq!((parse_date(text, Some(order)), parse_date(text, None)), (expected, None), "{text}");
        }
        for text in [
            "2021-02-30",
            "2021-04-08 25:00",
            "2021-04-08 14:05 EST",
            "2021-04-08 13:05 PM",
            "1.2.3",
            "-2021-04-08",
            "March",
        ] {
            assert_eq!(parse_date(text, Some(DateOrder::Dmy)), None, "{text}");
        }
        assert_eq!(
            parse_date("2021-04-07 24:00 -0530", None),
            Some((jiff::civil::datetime(2021, 4, 8, 0, 0, 0, 0), parse_offset("GMT-05:30")))
        );
        assert_eq!(parse_offset("GMT-05:30").map(Offset::seconds), Some(-19_800));
    }
}
