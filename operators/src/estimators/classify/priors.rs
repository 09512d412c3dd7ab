//! The classes' probabilities before a record is seen.

use std::fmt;
use std::str::FromStr;

use super::classes::State;
use crate::SettingError;

/// How likely each class is before its features are seen.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Priors {
    /// Each class's share of the window's weight.
    #[default]
    Window,
    /// Equal for all classes.
    Equal,
    /// These, by label. The other classes divide what is left of 1 by their weights.
    Given(Vec<(String, f64)>),
}

impl FromStr for Priors {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let entry = |entry: &str| {
            let (label, prior) = entry.rsplit_once('=')?;
            Some((label.trim().to_owned(), prior.trim().parse().ok()?))
        };
        match &*text.to_ascii_lowercase() {
            "window" => Ok(Self::Window),
            "equal" => Ok(Self::Equal),
            _ => {
                let list: Option<_> = text.split(',').map(entry).collect();
                list.map(Self::Given).ok_or("expected window, equal, or a list such as idle=0.9,fault=0.1")
            }
        }
    }
}

impl fmt::Display for Priors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Window => f.write_str("window"),
            Self::Equal => f.write_str("equal"),
            Self::Given(list) => f.write_str(
                &Vec::from_iter(list.iter().map(|(label, prior)| format!("{label}={prior}"))).join(","),
            ),
        }
    }
}

/// Decimal shares that add up to 1 on paper may miss it by this much.
const SUM_TOLERANCE: f64 = 1e-9;

impl Priors {
    pub(super) fn checked(&self) -> Result<Self, SettingError> {
        let Self::Given(list) = self else { return Ok(self.clone()) };
        let repeats = |index: usize| list[..index].iter().any(|(label, _)| *label == list[index].0);
        let allowed = if (0..list.len()).any(|index| list[index].0.is_empty() || repeats(index)) {
            "name each class once"
        } else if list.iter().all(|(_, prior)| *prior >= 0.0) && given_total(list) <= 1.0 + SUM_TOLERANCE {
            return Ok(self.clone());
        } else {
            "each prior must be at least 0, and their sum at most 1"
        };
        Err(SettingError::new("priors", self, allowed))
    }

    /// The same priors, with a list in the order of its labels.
    pub(super) fn sorted(&self) -> Self {
        let mut sorted = self.clone();
        if let Self::Given(list) = &mut sorted {
            list.sort_by(|a, b| a.0.cmp(&b.0));
        }
        sorted
    }

    /// Turns log scores that rest on the window's shares into ones that rest on these priors.
    pub(super) fn apply(&self, state: &State, scores: &mut [f64]) {
        let weights = || state.classes.iter().map(|(label, class)| (&**label, class.moments.weight()));
        match self {
            Self::Window => {}
            Self::Equal => {
                for (score, (_, weight)) in scores.iter_mut().zip(weights()) {
                    *score -= weight.ln();
                }
            }
            Self::Given(list) => {
                let given = |label: &str| list.iter().find(|(own, _)| own == label).map(|(_, prior)| *prior);
                let unnamed: f64 =
                    weights().filter(|(label, _)| given(label).is_none()).map(|(_, weight)| weight).sum();
                let left = 1.0 - given_total(list);
                let left = if left > SUM_TOLERANCE { left } else { 0.0 };
                for (score, (label, weight)) in scores.iter_mut().zip(weights()) {
                    *score += given(label).map_or(left / unnamed, |prior| prior / weight).ln();
                }
            }
        }
    }
}

fn given_total(list: &[(String, f64)]) -> f64 {
    list.iter().map(|(_, prior)| prior).sum()
}
