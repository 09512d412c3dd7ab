//! Where a column's values can lie: on the whole line, between bounds, or on a circle.

use std::f64::consts::TAU;
use std::fmt;

use crate::setting::listed;
use crate::{OnChange, Options, SettingError, limits};

/// The value columns that are bounded or circular. An entry without `COLUMN=` is for all of them.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct Domains {
    /// The values that a column can take, such as humidity=0:100, or rain=0: for one bound
    #[arg(long, value_name = "[COLUMN=]LOW:HIGH", value_delimiter = ',', allow_hyphen_values = true)]
    pub bounds: Vec<String>,
    /// A column that wraps around, and its full turn, such as wind_dir=360
    #[arg(long, value_name = "[COLUMN=]TURN", value_delimiter = ',')]
    pub circular: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Domain {
    /// The lower and the upper bound, either of which may be infinite.
    Interval(f64, f64),
    /// The full turn. Values run from 0 up to it.
    Circle(f64),
}

/// Reads a domain, or says what is allowed.
type Parser = fn(&str) -> Result<Domain, &'static str>;

impl Domains {
    /// The domain of each of `columns`.
    pub(crate) fn checked(&self, columns: &[String]) -> Result<Vec<Domain>, SettingError> {
        let bounds = self.bounds.iter().map(|entry| ("bounds", entry, Domain::interval as Parser));
        let circles = self.circular.iter().map(|entry| ("circular", entry, Domain::circle as Parser));
        assign(bounds.chain(circles), columns)
    }

    /// Lists `--bounds` and `--circular` from the [`checked`](Self::checked) domain of each of `columns`.
    /// Every entry names its column, and the entries are in the columns' order.
    pub(crate) fn list(options: &mut Options, domains: &[Domain], columns: &[String], on_change: OnChange) {
        let mut bounds = Vec::new();
        let mut circular = Vec::new();
        for (column, &domain) in columns.iter().zip(domains) {
            match domain {
                Domain::Circle(_) => circular.push(format!("{column}={domain}")),
                Domain::Interval(..) if domain != Domain::LINE => bounds.push(format!("{column}={domain}")),
                Domain::Interval(..) => {}
            }
        }
        for (name, entries) in [("bounds", bounds), ("circular", circular)] {
            options.set(name, listed(&entries), on_change);
        }
    }
}

/// The domain of each of `columns`, from `entries` that each come after their option and before their parser.
fn assign<'a>(
    entries: impl Iterator<Item = (&'static str, &'a String, Parser)>,
    columns: &[String],
) -> Result<Vec<Domain>, SettingError> {
    let mut domains = vec![Domain::LINE; columns.len()];
    for (option, entry, parse) in entries {
        let refuse = |allowed: &str| SettingError::new(option, entry, allowed);
        let (name, text) = match entry.rsplit_once('=') {
            Some((name, text)) => (Some(name), text),
            None => (None, entry.as_str()),
        };
        let domain = parse(text).map_err(refuse)?;
        if name.is_some_and(|name| !columns.iter().any(|column| column == name)) {
            return Err(refuse(&format!("the value columns are {}", columns.join(", "))));
        }
        for (column, slot) in columns.iter().zip(&mut domains) {
            if name.is_some_and(|name| name != column) {
                continue;
            }
            if *slot != Domain::LINE {
                let already = if option == "limits" { "limited" } else { "bounded or circular" };
                return Err(refuse(&format!("{column} is already {already}")));
            }
            *slot = domain;
        }
    }
    Ok(domains)
}

/// The domain as `--bounds` or `--circular` takes it: `0:100`, `0:` or `360`.
impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Adding zero turns -0 into 0.
        let bound = |bound: f64| if bound.is_finite() { (bound + 0.0).to_string() } else { String::new() };
        match *self {
            Self::Interval(low, high) => write!(f, "{}:{}", bound(low), bound(high)),
            Self::Circle(turn) => write!(f, "{turn}"),
        }
    }
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.abs() <= limits::MAGNITUDE)
}

impl Domain {
    pub(crate) const LINE: Self = Self::Interval(f64::NEG_INFINITY, f64::INFINITY);

    /// The alarm limits of each of `columns`, from the `entries` of `--limits`.
    pub(crate) fn limits(entries: &[String], columns: &[String]) -> Result<Vec<Self>, SettingError> {
        assign(entries.iter().map(|entry| ("limits", entry, Self::interval as Parser)), columns)
    }

    fn interval(text: &str) -> Result<Self, &'static str> {
        const EXPECTED: &str = "expected LOW:HIGH with LOW below HIGH, as in 0:100, 0: or humidity=0:100";
        let bound = |text: &str, open| if text.trim().is_empty() { Some(open) } else { number(text) };
        let (low, high) = text.split_once(':').ok_or(EXPECTED)?;
        match (bound(low, f64::NEG_INFINITY), bound(high, f64::INFINITY)) {
            (Some(low), Some(high)) if high - low >= 1.0 / limits::MAGNITUDE => Ok(Self::Interval(low, high)),
            _ => Err(EXPECTED),
        }
    }

    fn circle(text: &str) -> Result<Self, &'static str> {
        match number(text) {
            Some(turn) if turn >= 1.0 / limits::MAGNITUDE => Ok(Self::Circle(turn)),
            _ => Err("expected the positive length of a full turn, as in 360 or wind_dir=360"),
        }
    }

    pub(crate) fn turn(self) -> Option<f64> {
        match self {
            Self::Circle(turn) => Some(turn),
            Self::Interval(..) => None,
        }
    }

    pub(crate) fn ends(self) -> (f64, f64) {
        match self {
            Self::Interval(low, high) => (low, high),
            Self::Circle(turn) => (0.0, turn),
        }
    }

    pub(crate) fn length(self) -> f64 {
        self.ends().1 - self.ends().0
    }

    /// `value` as the domain writes it, or `None` if it is out of bounds or NaN.
    #[inline]
    pub(crate) fn admit(self, value: f64) -> Option<f64> {
        match self {
            Self::Interval(low, high) => (low..=high).contains(&value).then_some(value),
            Self::Circle(_) => value.is_finite().then(|| self.confine(value)),
        }
    }

    /// The point of the domain that is nearest to `value`.
    #[inline]
    pub(crate) fn confine(self, value: f64) -> f64 {
        match self {
            Self::Interval(low, high) => value.clamp(low, high),
            Self::Circle(turn) => value.rem_euclid(turn),
        }
    }

    /// `to - from`, the short way round a circle.
    #[inline]
    pub(crate) fn offset(self, from: f64, to: f64) -> f64 {
        match self {
            Self::Interval(..) => to - from,
            Self::Circle(turn) => (to - from) - turn * ((to - from) / turn).round(),
        }
    }

    /// The mean of one or more values; on a circle, their mean direction.
    pub(crate) fn mean(self, values: &[f64]) -> f64 {
        // Measured from one of the values, the mean of equal ones is exact.
        let offsets = values.iter().map(|value| value - values[0]);
        let Self::Circle(turn) = self else { return values[0] + offsets.sum::<f64>() / values.len() as f64 };
        let (mut x, mut y) = (0.0, 0.0);
        for offset in offsets {
            let [along, across] = plane(offset, turn);
            x += along;
            y += across;
        }
        self.confine(values[0] + f64::atan2(y, x) * turn / TAU)
    }
}

/// Where `value` lies in the plane, on a circle whose circumference is `turn`.
pub(crate) fn plane(value: f64, turn: f64) -> [f64; 2] {
    let (sin, cos) = (value / turn * TAU).sin_cos();
    [cos * turn / TAU, sin * turn / TAU]
}
