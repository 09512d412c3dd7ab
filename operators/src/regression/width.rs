//! The bandwidth of a regression, as a user gives it and once it is checked.

use std::fmt;
use std::str::FromStr;

use super::Predictors;
use crate::setting::comma_list;
use crate::{Bandwidth, Clock, Interval, SettingError, Span};

/// The bandwidth of a regression.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Width {
    /// Numbers, or a rule that looks at the predictors alone.
    Bandwidth(Bandwidth),
    /// A length of time, where time is the one predictor.
    Time(Span),
    /// The one with the least leave-one-out error.
    LeaveOneOut,
    /// The one with the least error by generalised cross-validation.
    Generalized,
}

impl FromStr for Width {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "cv" | "loo" => Ok(Self::LeaveOneOut),
            "gcv" => Ok(Self::Generalized),
            _ => match (text.parse(), text.parse()) {
                (Ok(bandwidth), _) => Ok(Self::Bandwidth(bandwidth)),
                (_, Ok(span)) => Ok(Self::Time(span)),
                _ => Err(
                    "expected a positive number, a length of time such as 2h, cv, gcv, scott or silverman",
                ),
            },
        }
    }
}

impl fmt::Display for Width {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bandwidth(bandwidth) => bandwidth.fmt(f),
            Self::Time(span) => span.fmt(f),
            Self::LeaveOneOut => f.write_str("cv"),
            Self::Generalized => f.write_str("gcv"),
        }
    }
}

/// A checked [`Width`].
#[derive(Clone, Debug)]
pub(crate) enum WidthRule {
    /// A width for each predictor, in a [`RegressionData`](super::RegressionData)'s units.
    Fixed(Vec<f64>),
    /// A multiple of each predictor's standard deviation.
    Reference(Bandwidth),
    Search(Criterion),
}

impl WidthRule {
    /// The one way to type the rule as `--bandwidth`.
    pub(crate) fn text(&self, predictors: &Predictors) -> String {
        let has_times = predictors.clock.is_some_and(|clock| clock != Clock::Positions);
        match self {
            Self::Fixed(widths) => match widths[..] {
                [ticks] if has_times && ticks == ticks as i64 as f64 => {
                    Interval::Fixed(ticks as i64).to_string()
                }
                _ => {
                    let typed = widths.iter().enumerate().map(|(axis, width)| width / predictors.unit(axis));
                    comma_list(&Vec::from_iter(typed))
                }
            },
            Self::Reference(rule) => rule.to_string(),
            Self::Search(Criterion::LeaveOneOut) => Width::LeaveOneOut.to_string(),
            Self::Search(Criterion::Generalized) => Width::Generalized.to_string(),
        }
    }
}

/// What a search for a width minimises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Criterion {
    /// The mean loss of each record under the fit to the others.
    LeaveOneOut,
    /// The mean loss under the fit to all, over `(1 - df / n)²`.
    Generalized,
}

impl Criterion {
    /// What generalised cross-validation makes of a mean `loss` and `df / n`. Next to interpolation
    /// both it and its divisor are rounding noise.
    pub(crate) fn generalized(loss: f64, leverage: f64) -> f64 {
        if leverage < 0.99 { loss / (1.0 - leverage).powi(2) } else { f64::INFINITY }
    }
}

impl Width {
    /// Checks the width for a kernel over the first `count` of the predictors.
    pub(crate) fn checked(&self, predictors: &Predictors, count: usize) -> Result<WidthRule, SettingError> {
        let refuse = |allowed: String| Err(SettingError::new("bandwidth", self, allowed));
        match self {
            Self::LeaveOneOut => Ok(WidthRule::Search(Criterion::LeaveOneOut)),
            Self::Generalized => Ok(WidthRule::Search(Criterion::Generalized)),
            Self::Time(span) => match predictors.clock {
                Some(clock) if count == 1 => {
                    Ok(WidthRule::Fixed(vec![span.positive_on(clock, "bandwidth")?.ticks() as f64]))
                }
                _ => refuse("a length of time needs time as the one predictor; give numbers".into()),
            },
            Self::Bandwidth(bandwidth) => Ok(match Self::plain(bandwidth, count)? {
                Bandwidth::Fixed(widths) => {
                    WidthRule::Fixed((0..count).map(|axis| widths[axis] * predictors.unit(axis)).collect())
                }
                rule => WidthRule::Reference(rule),
            }),
        }
    }

    /// Checks a bandwidth that needs no search, for a kernel that takes `count` widths.
    pub(crate) fn plain(bandwidth: &Bandwidth, count: usize) -> Result<Bandwidth, SettingError> {
        let refuse = |allowed: &str| Err(SettingError::new("bandwidth", bandwidth, allowed));
        match (bandwidth, bandwidth.checked(count)) {
            (_, Ok(plain @ (Bandwidth::Fixed(_) | Bandwidth::Scott | Bandwidth::Silverman))) => Ok(plain),
            (Bandwidth::Fixed(widths), _) if widths.len() > 1 && count == 1 => refuse("give one number"),
            (Bandwidth::Fixed(widths), _) if ![1, count].contains(&widths.len()) => {
                refuse(&format!("give one number, or one for each predictor ({count})"))
            }
            _ => refuse("it must be cv, gcv, scott, silverman, or a positive number from 1e-100 to 1e100"),
        }
    }
}
