//! Numbers against the standard library, dates against jiff, and numeric times against arithmetic on their digits.

use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::fuzzing::{damaged_text, fuzz};

const TOKENS: &[&[u8]] = &[
    b"0",
    b"9",
    b"24",
    b"60",
    b"99999999999999999999",
    b"-",
    b"+",
    b".",
    b",",
    b":",
    b"/",
    b" ",
    b"'",
    b"e",
    b"T",
    b"Z",
    b"pm",
    b"May",
    b"%",
    b"\xe2\x88\x92",
    b"\xef\xbc\x95",
    b"\xe2\x80\xaf",
];
const MARKS: [Option<DecimalMark>; 3] = [None, Some(DecimalMark::Point), Some(DecimalMark::Comma)];
const DECIMAL: &str = "[-+]?[0-9]{1,22}(\\.[0-9]{0,22})?([eE][-+]?[0-9]{1,3})?";

/// Spellings of a date and time to the second, each with the order that it needs.
const SPELLINGS: &[(&str, Option<DateOrder>)] = &[
    ("%Y-%m-%dT%H:%M:%S%.f", None),
    ("%Y%m%dT%H%M%S%.f", None),
    ("%Y%m%d%H%M%S", None),
    ("%Y/%-m/%-d %-H:%M:%S", None),
    ("%Y %m %d %H %M %S", None),
    ("%a, %d %b %Y %H:%M:%S", None),
    ("%A, %B %-d, %Y %-I:%M:%S%.f %p", None),
    ("%d-%b-%Y_%H.%M.%S", None),
    ("%d.%m.%Y %H:%M:%S", Some(DateOrder::Dmy)),
    ("%-m/%-d/%Y %I:%M:%S %P", Some(DateOrder::Mdy)),
    ("%Y.%d.%m %H:%M:%S", Some(DateOrder::Ydm)),
];

fn read_time(text: &str, format: TimeFormat) -> Option<i64> {
    Times { format, zone: None, year: None }.read(text).ok().map(|head| head.time)
}

#[test]
fn a_number_has_the_bits_that_the_standard_library_reads() {
    let text = prop_oneof![DECIMAL, any::<f64>().prop_map(|number| format!("{number:?}"))];
    fuzz(prop_oneof![text.clone(), damaged_text(text, TOKENS)], |text| {
        let read = MARKS.map(|mark| Numbers::new(mark, &[]).read(&text));
        for cell in read {
            assert!(!matches!(cell, NumberCell::Value(value) if !value.is_finite()));
        }
        let Ok(expected) = text.parse::<f64>() else { return };
        assert_ne!(MarkEvidence::of(&text), MarkEvidence::Needs(DecimalMark::Comma));
        // Where the mark is a comma, a point may group thousands.
        for cell in &read[..2] {
            match cell {
                NumberCell::Value(value) => assert_eq!(value.to_bits(), expected.to_bits()),
                _ => assert!(!expected.is_finite()),
            }
        }
    });
}

#[test]
fn grouping_and_the_decimal_mark_change_no_value() {
    let groups = ("-?[1-9][0-9]{0,2}", prop::collection::vec("[0-9]{3}", 0..5));
    let separator = select(&["other", "", " ", "'", "\u{2019}", "\u{a0}", "\u{202f}"][..]);
    fuzz(
        (groups, "[0-9]{0,6}", separator, any::<bool>()),
        |((first, rest), fraction, separator, has_comma)| {
            let (mark, decimal, other) =
                if has_comma { (DecimalMark::Comma, ",", ".") } else { (DecimalMark::Point, ".", ",") };
            let groups = [vec![first], rest].concat();
            let whole = groups.join(if separator == "other" { other } else { separator });
            let text = if fraction.is_empty() { whole } else { format!("{whole}{decimal}{fraction}") };
            let expected = NumberCell::Value(format!("{}.{fraction}", groups.concat()).parse().unwrap());
            assert_eq!(Numbers::new(Some(mark), &[]).read(&text), expected);
            if let MarkEvidence::Needs(needed) = MarkEvidence::of(&text) {
                assert_eq!((needed, Numbers::new(None, &[]).read(&text)), (mark, expected));
            }
        },
    );
}

/// `text` times `10^decimals` without its fraction, found by moving the point among the digits.
fn shifted(text: &str, decimals: u8) -> Option<i64> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.trim_start_matches(['-', '+']);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let length = whole.len() as i64 + exponent.parse::<i64>().unwrap() + i64::from(decimals);
    let digits = whole.chars().chain(fraction.chars()).chain(std::iter::repeat('0'));
    let sign = if text.starts_with('-') { "-" } else { "" };
    format!("{sign}0{}", String::from_iter(digits.take(length.max(0) as usize))).parse().ok()
}

#[test]
fn a_numeric_time_is_exact_or_too_large() {
    let text = prop_oneof![DECIMAL, "-?0{0,3}[0-9]{0,45}\\.0{0,25}[0-9]{1,25}e-?[0-4]?[0-9]"];
    fuzz((text, select(&[0, 3, 6, 9][..])), |(text, decimals)| {
        assert_eq!(read_time(&text, TimeFormat::Numbers { decimals }), shifted(&text, decimals));
    });
}

#[test]
fn a_damaged_numeric_time_is_read_only_if_it_is_a_number() {
    fuzz(damaged_text(DECIMAL, TOKENS), |text| {
        if let Some(time) = read_time(&text, TimeFormat::Numbers { decimals: 9 }) {
            let text = text.replace(',', ".");
            assert!(text.parse::<f64>().is_ok());
            assert_eq!(Some(time), shifted(&text, 9));
        }
    });
}

/// Local times over all the years that a time can have, many of them in whole seconds.
fn local_time() -> impl Strategy<Value = DateTime> {
    let nanos = prop_oneof![Just(0), 0..1_000_000_000, (0..1000).prop_map(|millis| millis * 1_000_000)];
    (-9_200_000_000..9_200_000_000i64, nanos).prop_map(|(seconds, nanos)| {
        Offset::UTC.to_datetime(Timestamp::from_second(seconds).unwrap()) + SignedDuration::new(0, nanos)
    })
}

fn spelt_date() -> impl Strategy<Value = String> {
    let offset = "|Z| UTC|[-+][01][0-9](:?[0-5][0-9])?";
    (local_time(), select(SPELLINGS), offset)
        .prop_map(|(local, (pattern, _), offset)| format!("{}{offset}", local.strftime(pattern)))
}

#[test]
fn a_date_that_jiff_wrote_reads_back_in_every_spelling() {
    let offset =
        proptest::option::of((-1080..=1080).prop_map(|minutes| Offset::from_seconds(minutes * 60).unwrap()));
    let offset_pattern = select(&["%:z", "%z", " %z", " GMT%:z"][..]);
    fuzz(
        (local_time(), select(SPELLINGS), offset, offset_pattern),
        |(local, spelling, offset, offset_pattern)| {
            let (pattern, order) = spelling;
            let local = if pattern.contains("%.f") {
                local
            } else {
                local.with().subsec_nanosecond(0).build().unwrap()
            };
            let zoned = TimeZone::fixed(offset.unwrap_or(Offset::UTC)).to_zoned_datetime(local).unwrap();
            let pattern = format!("{pattern}{}", if offset.is_some() { offset_pattern } else { "" });
            let text = zoned.strftime(&pattern).to_string();
            assert_eq!(parse_date(&text, order), Some((local, offset)), "{text}");
            let nanos = zoned.timestamp().as_nanosecond() as i64;
            assert_eq!(read_time(&text, TimeFormat::Dates(order)), Some(nanos), "{text}");
        },
    );
}

#[test]
fn a_fraction_belongs_to_the_last_unit_as_in_iso_8601() {
    let units = select(&[("%H", 3600), ("%H:%M", 60), ("%H%M", 60), ("%H:%M:%S", 1)][..]);
    fuzz((local_time(), units, 0..1_000_000i64), |(local, (pattern, seconds), millionths)| {
        let whole = local.strftime(&format!("%Y-%m-%dT{pattern}")).to_string();
        let expected =
            whole.parse::<DateTime>().or_else(|_| DateTime::strptime("%Y-%m-%dT%H%M", &whole)).unwrap()
                + SignedDuration::from_micros(seconds * millionths);
        assert_eq!(parse_date(&format!("{whole},{millionths:06}"), None), Some((expected, None)));
    });
}

#[test]
fn a_damaged_date_that_jiff_reads_too_means_the_same() {
    let order = proptest::option::of(select(DateOrder::NAMED.map(|(_, order)| order).to_vec()));
    fuzz((damaged_text(spelt_date(), TOKENS), order), |(text, order)| {
        is_time_of_day(&text);
        parse_offset(&text);
        read_time(&text, TimeFormat::Dates(order));
        let (Some((local, offset)), Ok(pieces)) = (parse_date(&text, None), Pieces::parse(&text)) else {
            return;
        };
        assert_eq!(local, pieces.date().to_datetime(pieces.time().unwrap_or_default()));
        assert_eq!(offset, pieces.to_numeric_offset());
    });
}

#[test]
fn a_local_time_is_one_of_the_instants_that_its_zone_gives_it() {
    // These zones move their clocks by an hour, by half an hour, and once by a whole day.
    let zone = select(&["Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe", "Pacific/Apia"][..]);
    fuzz((zone, -2_000_000_000..2_000_000_000i64, -7200..7200i64), |(zone, start, seconds)| {
        let zone = TimeZone::get(zone).unwrap();
        let start = Timestamp::from_second(start).unwrap();
        let transition = zone.following(start).next().map_or(start, |transition| transition.timestamp());
        let instant = transition + SignedDuration::from_secs(seconds);
        let text = zone.to_datetime(instant).to_string();
        let head =
            Times { format: TimeFormat::Dates(None), zone: Some(zone), year: None }.read(&text).unwrap();
        assert!([head.time, head.folded()].contains(&(instant.as_nanosecond() as i64)), "{text}");
    });
}

#[test]
fn no_pattern_and_no_text_cause_a_panic() {
    let pattern = "(%[-_0^#:.]?[0-9]?[A-Za-z%]|[-/:T. ]){1,8}";
    let spelling = select(SPELLINGS).prop_map(|(pattern, _)| pattern.to_owned());
    let text = prop_oneof![damaged_text(spelt_date(), TOKENS), "[-+]?[0-9]{1,20}"];
    fuzz((prop_oneof![pattern, spelling, Just("%s".to_owned())], text), |(pattern, text)| {
        read_time(&text, TimeFormat::Pattern(pattern));
    });
}
