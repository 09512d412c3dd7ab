//! The common spellings of a date and time, without a pattern for each.
//!
//! `[weekday] date [time [AM|PM]] [offset]`. A date that starts with a four-digit year, or names
//! its month, says its own order. Any other needs a [`DateOrder`].

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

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
const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// The order of day, month and year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
    Ydm,
}

impl DateOrder {
    /// Every order, after its name in `--time-format`.
    pub(crate) const NAMED: [(&str, Self); 4] =
        [("dmy", Self::Dmy), ("mdy", Self::Mdy), ("ymd", Self::Ymd), ("ydm", Self::Ydm)];
}

/// A date and time as written, and its offset if it names one. Without an `order`, only a date
/// that says its own can be read. A range stands for its start.
#[inline]
pub(crate) fn parse_date(text: &str, order: Option<DateOrder>) -> Option<(DateTime, Option<Offset>)> {
    parse_single_date(text, order).or_else(|| start_of_range(text, order))
}

#[cold]
fn start_of_range(text: &str, order: Option<DateOrder>) -> Option<(DateTime, Option<Offset>)> {
    [" - ", " – ", " to ", "/"].into_iter().find_map(|mark| {
        let (start, end) = text.split_once(mark)?;
        let has_end = parse_single_date(end, order).is_some() || (start.contains(':') && is_time_of_day(end));
        parse_single_date(start, order).filter(|_| has_end)
    })
}

#[inline]
fn parse_single_date(text: &str, order: Option<DateOrder>) -> Option<(DateTime, Option<Offset>)> {
    let mut scanner = Scanner::new(text);
    if scanner.rest.first()?.is_ascii_alphabetic() && scanner.name(&WEEKDAYS).is_some() {
        scanner.skip(b", .");
    }
    let date = scanner.date(order)?;
    scanner.skip(b"Tt _,");
    if scanner.rest.is_empty() {
        return Some((date.into(), None));
    }
    let (time, next_day) = scanner.time()?;
    scanner.skip(b" ");
    let offset = if scanner.rest.is_empty() { None } else { Some(scanner.offset()?) };
    let date = if next_day { date.tomorrow().ok()? } else { date };
    Some((date.to_datetime(time), offset))
}

/// Whether `text` is a time of day alone, such as `18:00`, `18.00.00` or `6:00 PM`.
pub(crate) fn is_time_of_day(text: &str) -> bool {
    let mut scanner = Scanner::new(text);
    (text.contains(':') || text.matches('.').count() == 2)
        && scanner.time().is_some()
        && (scanner.rest.is_empty() || scanner.offset().is_some())
}

/// Reads an offset such as `Z`, `UTC`, `GMT+1`, `+01:00` or `-0530`.
pub(crate) fn parse_offset(text: &str) -> Option<Offset> {
    Scanner::new(text).offset()
}

/// A part of a date.
#[derive(Clone, Copy)]
enum DatePart {
    /// The value, and how many digits it was written with.
    Digits(i64, usize),
    /// A month that was written by name, from 1.
    Month(i64),
}

/// Takes the pieces of a date and time off the front of a text.
struct Scanner<'a> {
    rest: &'a [u8],
}

impl<'a> Scanner<'a> {
    #[inline]
    fn new(text: &'a str) -> Self {
        Self { rest: text.as_bytes() }
    }

    /// Passes any run of these `bytes`.
    #[inline]
    fn skip(&mut self, bytes: &[u8]) {
        while self.rest.first().is_some_and(|first| bytes.contains(first)) {
            self.rest = &self.rest[1..];
        }
    }

    /// Takes from one to `most` digits, and returns their value and their number.
    #[inline]
    fn digits(&mut self, most: usize) -> Option<(i64, usize)> {
        let mut value = 0;
        let mut len = 0;
        while len < most
            && let Some(digit @ b'0'..=b'9') = self.rest.get(len)
        {
            value = value * 10 + i64::from(digit - b'0');
            len += 1;
        }
        self.rest = &self.rest[len..];
        (len > 0).then_some((value, len))
    }

    /// Passes one of `marks` if a digit follows it.
    #[inline]
    fn separator(&mut self, marks: &[u8]) -> bool {
        let found = matches!(self.rest, [mark, b'0'..=b'9', ..] if marks.contains(mark));
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    /// Passes `word`, in any case, if it comes next.
    fn word(&mut self, word: &str) -> bool {
        let found =
            self.rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
        if found {
            self.rest = &self.rest[word.len()..];
        }
        found
    }

    /// Takes a word that abbreviates one of the `names` to three letters or more, and returns its index.
    fn name(&mut self, names: &[&str]) -> Option<usize> {
        let (word, rest) =
            self.rest.split_at(self.rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        let index = names.iter().position(|name| {
            word.len() >= 3
                && name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        })?;
        self.rest = rest;
        Some(index)
    }

    #[inline]
    fn part(&mut self) -> Option<DatePart> {
        self.skip(b"-/., ");
        match self.digits(8) {
            Some((value, len)) => Some(DatePart::Digits(value, len)),
            None => Some(DatePart::Month(self.name(&MONTHS)? as i64 + 1)),
        }
    }

    #[inline]
    fn date(&mut self, order: Option<DateOrder>) -> Option<Date> {
        use DatePart::{Digits, Month};
        if !self.rest.first()?.is_ascii_alphanumeric() {
            return None;
        }
        let first = self.part()?;
        let (year, month, day) = if let Digits(_, 4) = first
            && let [b'Q' | b'q', quarter @ b'1'..=b'4'] | [b'-' | b' ', b'Q' | b'q', quarter @ b'1'..=b'4'] =
                *self.rest
        {
            self.rest = &[];
            (first, 3 * i64::from(quarter - b'1') + 1, 1)
        } else if let Digits(all, 8) = first {
            (Digits(all / 10_000, 4), all / 100 % 100, all % 100)
        } else {
            let second = self.part()?;
            let third = if self.rest.is_empty() { None } else { Some(self.part()?) };
            match (first, second, third, order) {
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
        let ([mut hour, mut minute, mut second], last_unit_seconds) = self.hour_minute_second()?;
        let mut nanos = 0;
        if self.separator(b".,") {
            // As in ISO 8601, a fraction is one of the last unit: 14:05,5 is 14:05:30.
            let (fraction, len) = self.digits(9)?;
            nanos = fraction * 10i64.pow(9 - len as u32) * last_unit_seconds;
            let seconds = nanos / NANOS_PER_SECOND;
            minute += seconds / 60;
            second += seconds % 60;
            nanos %= NANOS_PER_SECOND;
            self.skip(b"0123456789");
        }
        self.skip(" \u{202f}".as_bytes());
        if matches!(self.rest.first(), Some(b'a' | b'A' | b'p' | b'P')) {
            let is_pm = self.word("pm") || self.word("p.m.");
            let is_am = !is_pm && (self.word("am") || self.word("a.m."));
            if !(is_am || is_pm) || !(1..=12).contains(&hour) {
                return None;
            }
            hour = hour % 12 + if is_pm { 12 } else { 0 };
        }
        let next_day = (hour, minute, second, nanos) == (24, 0, 0, 0);
        let hour = if next_day { 0 } else { hour };
        // A leap second is read as the second before it.
        let second = if second == 60 { 59 } else { second };
        let time = Time::new(hour as i8, minute as i8, second as i8, nanos as i32).ok()?;
        Some((time, next_day))
    }

    /// Takes `HHMMSS`, `HHMM` or `H[:M[:S]]`. Also returns the seconds in the last unit that is written.
    #[inline]
    fn hour_minute_second(&mut self) -> Option<([i64; 3], i64)> {
        match self.digits(6)? {
            (all, 6) => Some(([all / 10_000, all / 100 % 100, all % 100], 1)),
            (all, 4) => Some(([all / 100, all % 100, 0], 60)),
            (_, 3 | 5) => None,
            (hour, _) => {
                if !self.separator(b":. ") {
                    return Some(([hour, 0, 0], 3600));
                }
                let minute = self.digits(2)?.0;
                if !self.separator(b":. ") {
                    return Some(([hour, minute, 0], 60));
                }
                Some(([hour, minute, self.digits(2)?.0], 1))
            }
        }
    }

    /// Takes an offset that ends the text.
    #[inline]
    fn offset(&mut self) -> Option<Offset> {
        if (self.word("z") || self.word("utc") || self.word("gmt")) && self.rest.is_empty() {
            return Some(Offset::UTC);
        }
        let sign = if self.separator(b"+") {
            1
        } else if self.separator(b"-") {
            -1
        } else {
            return None;
        };
        let hours = self.digits(2)?.0;
        self.separator(b":");
        let minutes = match self.digits(2) {
            None => 0,
            Some((minutes @ ..60, 2)) => minutes,
            Some(_) => return None,
        };
        if !self.rest.is_empty() {
            return None;
        }
        Offset::from_seconds((sign * (hours * 3600 + minutes * 60)) as i32).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fraction_of_an_hour_or_a_minute_is_not_one_of_a_second() {
        for (time, meant) in [("14,51", "14:30:36"), ("14:05,5", "14:05:30"), ("1405.25", "14:05:15")] {
            let [read, meant] =
                [time, meant].map(|time| parse_date(&format!("2021-04-08T{time}"), None).unwrap());
            assert_eq!(read, meant);
        }
    }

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
