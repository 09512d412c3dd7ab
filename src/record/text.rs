//! Numbers and times as text that reads back to the same bits.

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::{Offset, TimeZone};

use crate::Clock;

#[inline]
pub(crate) fn write_number(text: &mut Vec<u8>, number: f64) {
    text.extend_from_slice(zmij::Buffer::new().format(number).as_bytes());
}

/// Appends a time. A date is RFC 3339 in UTC. A number has at least `places` digits after its point.
#[inline]
pub(crate) fn write_time(text: &mut Vec<u8>, time: i64, clock: Clock, places: u8) {
    match clock {
        Clock::Dates => write_date(text, time),
        Clock::Numbers { decimals } => write_fixed_point(text, time, decimals, places),
        _ => write_fixed_point(text, time, 0, places),
    }
}

#[inline]
fn timestamp(nanos: i64) -> Timestamp {
    Timestamp::new(nanos / 1_000_000_000, (nanos % 1_000_000_000) as i32)
        .expect("jiff's range covers i64 nanoseconds")
}

#[inline]
fn write_date(text: &mut Vec<u8>, nanos: i64) {
    DateTimePrinter::new().print_timestamp(&timestamp(nanos), text).expect("writing to memory cannot fail");
}

/// Appends a date as RFC 3339 with its offset in a `zone`. That has no seconds, which some offsets once had.
pub(crate) fn write_local_date(text: &mut Vec<u8>, nanos: i64, zone: &TimeZone) {
    let time = timestamp(nanos);
    let offset = Offset::from_seconds(zone.to_offset(time).seconds() / 60 * 60).unwrap_or(Offset::UTC);
    DateTimePrinter::new()
        .print_timestamp_with_offset(&time, offset, text)
        .expect("writing to memory cannot fail");
}

/// Appends `time / 10^decimals`. Zeros at the end are dropped, but not within the first `places` digits.
#[inline]
fn write_fixed_point(text: &mut Vec<u8>, time: i64, decimals: u8, places: u8) {
    let unit = 10u64.pow(decimals.into());
    let whole = time.unsigned_abs() / unit;
    let fraction = time.unsigned_abs() % unit;
    if time < 0 {
        text.push(b'-');
    }
    let mut digits = itoa::Buffer::new();
    text.extend_from_slice(digits.format(whole).as_bytes());
    if fraction > 0 || (places > 0 && decimals > 0) {
        // Adding `unit` keeps the fraction's leading zeros, behind a 1 that is then cut off.
        let padded = &digits.format(unit + fraction)[1..];
        let shown = padded.trim_end_matches('0').len().max(places.min(decimals).into());
        text.push(b'.');
        text.extend_from_slice(&padded.as_bytes()[..shown]);
    }
}

/// A zone's name or offset, or `None` for UTC, which is the default.
pub(crate) fn zone_name(zone: &TimeZone) -> Option<String> {
    match (zone.to_fixed_offset(), zone.iana_name()) {
        (Ok(offset), _) => (!offset.is_zero()).then(|| offset.to_string()),
        (_, Some("UTC" | "Etc/UTC")) => None,
        (_, name) => name.map(str::to_owned),
    }
}
