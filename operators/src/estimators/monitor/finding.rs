//! What a view saw and what it expected, as the `reason` column words it.

use std::fmt::Write;

use super::Direction;
use super::precedent::KernelAxis;
use super::quantile::{gather, quantile};
use crate::domain::Domain;

/// The share of the reference that an expected range leaves out at each end.
const TAIL_SHARE: f64 = 0.005;
/// A value below this share of the present keeps fewer than seven digits in their difference.
const NEGLIGIBLE_SHARE: f64 = 1e-9;

/// A departure from the reference, in one column's units.
#[derive(Clone, Copy, Debug)]
pub(super) struct Finding {
    pub(super) view: &'static str,
    pub(super) column: usize,
    /// The column that the expected range rests on most, if it is another one.
    pub(super) given: Option<usize>,
    pub(super) seen: f64,
    /// The expected range. On a circle it is unwrapped to lie near `seen`.
    pub(super) low: f64,
    pub(super) high: f64,
    pub(super) domain: Domain,
}

impl Finding {
    pub(super) const VARIABILITY: &str = "variability";

    pub(super) fn new(
        view: &'static str,
        column: usize,
        seen: f64,
        (low, high): (f64, f64),
        domain: Domain,
    ) -> Self {
        Self { view, column, given: None, seen, low, high, domain }
    }

    /// Expects the bulk of the records that `counts` picks, on the side of the present that has
    /// the nearest. So a value between two regimes is set against the nearer one.
    pub(super) fn along(
        view: &'static str,
        column: usize,
        axis: KernelAxis<'_>,
        counts: impl Fn(usize) -> bool,
        buffer: &mut Vec<f64>,
    ) -> Self {
        let picked =
            || axis.past.iter().enumerate().filter(|(index, _)| counts(*index)).map(|(_, past)| *past);
        // Offsets from an extreme reading would keep none of the reference's digits.
        let is_negligible = |past: f64| past != 0.0 && past.abs() < NEGLIGIBLE_SHARE * axis.present.abs();
        let origin =
            if axis.domain.turn().is_none() && picked().any(is_negligible) { 0.0 } else { axis.present };
        gather(buffer, picked().map(|past| axis.domain.offset(origin, past)));
        let present = axis.present - origin;
        let gaps = buffer.iter().map(|offset| offset - present);
        let nearest = gaps.min_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
        buffer.retain(|offset| (*offset < present) == (nearest < 0.0));
        let [low, high] = [TAIL_SHARE, 1.0 - TAIL_SHARE].map(|share| origin + quantile(buffer, share));
        Self::new(view, column, axis.present, (low, high), axis.domain)
    }

    /// Whether the value seen lies far enough outside the range, on a side that the user cares about.
    pub(super) fn matters(&self, direction: Direction, min_deviation: f64) -> bool {
        let above = self.seen - self.high;
        let below = self.low - self.seen;
        match direction {
            Direction::Both => above.max(below).max(0.0) >= min_deviation,
            // A fall makes a column as restless as a rise does.
            _ if self.view == Self::VARIABILITY => false,
            Direction::Above => above >= min_deviation,
            Direction::Below => below >= min_deviation,
        }
    }

    /// Appends the reason, such as `value: temp 80, expected 19.2 to 20.8`.
    pub(super) fn describe(&self, names: &[String], text: &mut String) {
        // Three digits of the distance tell the numbers apart, whatever their offset.
        let to_low = (self.seen - self.low).abs();
        let to_high = (self.seen - self.high).abs();
        let farther = to_low.max(to_high);
        let distance = if farther.is_finite() { farther } else { self.seen.abs() };
        let [low, high] = [self.low, self.high].map(|end| rounded(self.domain.confine(end), distance));
        let seen = rounded(self.seen, distance.min(to_low.min(to_high) * 10.0));
        _ = write!(text, "{}: {} {seen}, expected {low} to {high}", self.view, names[self.column]);
        if let Some(given) = self.given {
            _ = write!(text, " given {}", names[given]);
        }
    }
}

/// `number` to the third digit of `scale`, and to at least three of its own.
fn rounded(number: f64, scale: f64) -> String {
    let digits = (number.abs().log10().floor() - scale.log10().floor() + 2.0).clamp(2.0, 14.0);
    let number: f64 = format!("{number:.*e}", digits as usize).parse().unwrap_or(number);
    if number == 0.0 || (1e-4..1e12).contains(&number.abs()) {
        format!("{number}")
    } else {
        format!("{number:e}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(seen: f64, range: (f64, f64), domain: Domain) -> String {
        let mut text = String::new();
        Finding::new("value", 0, seen, range, domain).describe(&["x".into()], &mut text);
        text
    }

    #[test]
    fn a_wild_reading_leaves_the_expected_range_its_digits() {
        for present in [80.0, 3.4e38, -3.4e38] {
            let axis = KernelAxis { past: &[20.3, 20.1, 20.4], present, width: 0.1, domain: Domain::LINE };
            let Finding { seen, low, high, .. } = Finding::along("value", 0, axis, |_| true, &mut Vec::new());
            let text = words(seen, (low, high), Domain::LINE);
            assert!(text.ends_with("expected 20.1 to 20.4"), "{text}");
        }
    }

    #[test]
    fn numbers_keep_the_digits_that_tell_them_apart() {
        assert_eq!(words(80.0, (19.2345, 20.8111), Domain::LINE), "value: x 80, expected 19.2 to 20.8");
        assert_eq!(
            words(1e6 + 2.5, (1e6 - 0.123, 1e6), Domain::LINE),
            "value: x 1000002.5, expected 999999.88 to 1000000"
        );
        assert_eq!(words(9e-9, (1.2341e-9, 2e-9), Domain::LINE), "value: x 9e-9, expected 1.23e-9 to 2e-9");
        assert_eq!(words(90.0, (-10.0, 10.0), Domain::Circle(360.0)), "value: x 90, expected 350 to 10");
    }
}
