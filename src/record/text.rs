//! Numbers and times as text that reads back to the same bits.

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;

use crate::Clock;

#[inline]
pub(crate) fn write_number(text: &mut Vec<u8>, number: f64) {
    text.extend_from_slice(zmij::Buffer::new().format(number).as_bytes());
}

/// A date is RFC 3339 in UTC. A number has at least `places` digits after its point.
#[inline]
pub(crate) fn write_time(text: &mut Vec<u8>, time: i64, clock: Clock, places: u8) {
    let decimals = match clock {
        Clock::Dates => {
            let time = Timestamp::new(time / 1_000_000_000, (time % 1_000_000_000) as i32)
                .expect("jiff's range covers i64 nanoseconds");
            return DateTimePrinter::new()
                .print_timestamp(&time, text)
                .expect("writing to memory cannot fail");
        }
        Clock::Numbers { decimals } => decimals,
        _ => 0,
    };
    let unit = 10u64.pow(decimals.into());
    let (whole, fraction) = (time.unsigned_abs() / unit, time.unsigned_abs() % unit);
    if time < 0 {
        text.push(b'-');
    }
    let mut digits = itoa::Buffer::new();
    text.extend_from_slice(digits.format(whole).as_bytes());
    if fraction > 0 || (places > 0 && decimals > 0) {
        let padded = &digits.format(unit + fraction)[1..];
        let shown = padded.trim_end_matches('0').len().max(places.min(decimals).into());
        text.push(b'.');
        text.extend_from_slice(&padded.as_bytes()[..shown]);
    }
}
