//! A finding in words, as the `reason` column has it.

use std::fmt::{self, Write};

use super::finding::{Finding, Precedent, View};
use crate::time::{DAY, SECOND};

impl Finding {
    /// Appends the reason, such as `value: temp 80, expected 19.2 to 20.8, unlike any of its last 4080 readings`.
    pub(super) fn describe(&self, names: &[String], text: &mut String) {
        // Three digits of the distance tell the numbers apart, whatever their offset.
        let to_low = (self.seen - self.low).abs();
        let to_high = (self.seen - self.high).abs();
        let farther = to_low.max(to_high);
        let distance = if farther.is_finite() { farther } else { self.seen.abs() };
        let distance =
            if self.high > self.low { distance.min(10.0 * (self.high - self.low)) } else { distance };
        let [low, high] = [self.low, self.high].map(|end| rounded(self.domain.confine(end), distance));
        let seen = rounded(self.seen, farther.min(to_low.min(to_high) * 10.0).min(self.seen.abs() / 10.0));

        let over = self.over;
        _ = write!(text, "{}: {} ", self.view.name(), names[self.column]);
        _ = match self.view {
            View::Level | View::Cycle => write!(text, "averaged {seen} over {over} readings"),
            View::Variability => write!(text, "changed by {seen} a reading over {over} readings"),
            View::Drift(percent) => {
                write!(text, "had {seen} as its {percent}% quantile over {over} readings")
            }
            View::Shape => write!(text, "lay {seen} from its most similar stretch over {over} readings"),
            View::MissedPeak => write!(text, "peaked at {seen} in the last {}", Elapsed(over as i64)),
            View::MissedDip => write!(text, "fell no lower than {seen} in the last {}", Elapsed(over as i64)),
            _ => write!(text, "{seen}"),
        };
        _ = if self.domain.confine(self.high) == f64::INFINITY {
            write!(text, ", expected at least {low}")
        } else if self.domain.confine(self.low) == f64::NEG_INFINITY {
            write!(text, ", expected at most {high}")
        } else {
            write!(text, ", expected {low} to {high}")
        };
        text.push_str(match self.view {
            View::Residual => " from the readings before",
            View::Cycle => " at this point of its cycle",
            View::Schedule | View::MissedPeak | View::MissedDip => " at this time on such days",
            _ => "",
        });
        if let Some(given) = self.given {
            _ = write!(text, " given {}", names[given]);
        }
        let last = if self.view == View::Shape { "that stretch was" } else { "last like this" };
        _ = match self.precedent {
            Precedent::Unknown => Ok(()),
            Precedent::NoneInReadings(readings) => {
                write!(text, ", unlike any of its last {readings} readings")
            }
            Precedent::NoneInDays(days) => write!(text, ", unlike any of them in the last {days} days"),
            Precedent::Ticks(ticks) => write!(text, ", {last} {} earlier", Elapsed(ticks)),
            Precedent::Readings(readings) => write!(text, ", {last} {readings} readings earlier"),
        };
    }
}

/// A length of time in its two largest units, such as `3d 4h`.
struct Elapsed(i64);

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(i64, &str); 5] =
            [(DAY, "d"), (3600 * SECOND, "h"), (60 * SECOND, "m"), (SECOND, "s"), (SECOND / 1000, "ms")];
        let first = UNITS.iter().position(|&(length, _)| self.0 >= length).unwrap_or(UNITS.len() - 1);
        let (length, unit) = UNITS[first];
        write!(f, "{}{unit}", self.0 / length)?;
        match UNITS.get(first + 1) {
            Some(&(smaller, unit)) if self.0 % length >= smaller => {
                write!(f, " {}{unit}", self.0 % length / smaller)
            }
            _ => Ok(()),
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
    use super::super::past::Past;
    use super::*;
    use crate::domain::Domain;
    use crate::estimators::monitor::precedent::KernelAxis;

    fn words(seen: f64, range: (f64, f64), domain: Domain) -> String {
        let mut text = String::new();
        Finding::new(View::Value, 0, seen, range, domain).describe(&["x".into()], &mut text);
        text
    }

    #[test]
    fn a_wild_reading_leaves_the_expected_range_its_digits() {
        for present in [80.0, 3.4e38, -3.4e38] {
            let axis =
                KernelAxis { past: Past::of(&[20.3, 20.1, 20.4]), present, width: 0.1, domain: Domain::LINE };
            let Finding { seen, low, high, .. } =
                Finding::along(View::Value, 0, axis, |_| true, &mut Vec::new());
            let text = words(seen, (low, high), Domain::LINE);
            assert!(text.ends_with("expected 20.1 to 20.4"), "{text}");
        }
    }

    #[test]
    fn a_range_with_one_end_names_only_that() {
        assert_eq!(words(12.0, (15.0, f64::INFINITY), Domain::LINE), "value: x 12, expected at least 15");
        assert_eq!(words(18.0, (f64::NEG_INFINITY, 15.0), Domain::LINE), "value: x 18, expected at most 15");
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
