//! Numbers and times as text that reads back to the same bits.

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::{Offset, TimeZone};

use crate::Clock;

#[inline]
pub(crate) fn write_number(text: &mut Vec<u8>, number: f64) {
    text.extend_from_slice(zmij::Buffer::new().format(number).as_bytes());
}

/// The same text as [`write_number`]'s, and quicker for a reading, which seldom has more than a few decimals.
#[inline]
pub(crate) fn write_reading(text: &mut Vec<u8>, number: f64) {
    const UNIT: u32 = 10_000;
    let parts = (number.abs() * f64::from(UNIT) + 0.5) as u32;
    // No other number of so few digits reads back to the same bits, so these digits are the shortest.
    if parts == 0 || parts >= UNIT * UNIT || f64::from(parts) / f64::from(UNIT) != number.abs() {
        return write_number(text, number);
    }
    if number < 0.0 {
        text.push(b'-');
    }
    let digits = |number: u32| [number / 1000, number / 100 % 10, number / 10 % 10, number % 10];
    let whole = u32::from_le_bytes(digits(parts / UNIT).map(|digit| digit as u8));
    let fraction = u32::from_le_bytes(digits(parts % UNIT).map(|digit| digit as u8));
    let leading_zeros = (whole.trailing_zeros() / 8).min(3);
    let trailing_zeros = (fraction.leading_zeros() / 8).min(3);
    // Copies of a fixed length need no call, and the excess is cut off.
    const ZEROS: u32 = u32::from_le_bytes(*b"0000");
    text.extend_from_slice(&((whole | ZEROS) >> (8 * leading_zeros)).to_le_bytes());
    text.truncate(text.len() - leading_zeros as usize);
    text.push(b'.');
    text.extend_from_slice(&(fraction | ZEROS).to_le_bytes());
    text.truncate(text.len() - trailing_zeros as usize);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_has_the_text_of_any_other_number() {
        let decimals =
            (-30_000..30_000).flat_map(|count| [1.0, 1e2, 1e4, 1e5].map(|unit| f64::from(count) / unit));
        for number in decimals.chain([-0.0, 9999.9999, 1000.0001, 0.1 + 0.2, 1e-300, 1e100]) {
            let (mut quick, mut plain) = (b"x".to_vec(), b"x".to_vec());
            write_reading(&mut quick, number);
            write_number(&mut plain, number);
            assert_eq!(String::from_utf8(quick), String::from_utf8(plain));
        }
    }
}
