//! Which of a job's operators a query asks.

use super::{FieldError, Kind, Spec};
use crate::engine::Stage;
use crate::{Backtest, Capability, Classify, Density, Estimator, Forecast, Mixture, Monitor, Rbf, Smooth};

/// The estimators whose capabilities are known from their names, before any operator is built.
const BUILT_IN: [(&str, &[Capability]); 9] = [
    (Backtest::NAME, Backtest::CAPABILITIES),
    (Classify::NAME, Classify::CAPABILITIES),
    (Density::NAME, Density::CAPABILITIES),
    (Forecast::NAME, Forecast::CAPABILITIES),
    (Mixture::NAME, Mixture::CAPABILITIES),
    (Monitor::NAME, Monitor::CAPABILITIES),
    (Rbf::NAME, Rbf::CAPABILITIES),
    (Smooth::NAME, Smooth::CAPABILITIES),
    (Spec::BACKTEST_DENSITY, &[]),
];

/// An operator that a query might ask.
pub(in crate::query) struct Candidate<'a> {
    name: &'a str,
    estimator: &'a str,
    /// `None` for a user's estimator that has not been built yet.
    capabilities: Option<&'static [Capability]>,
}

impl<'a> Candidate<'a> {
    pub(in crate::query) fn built(stage: &'a Stage) -> Self {
        if let Some((estimator, _)) = &stage.unbuilt {
            return Self::unbuilt(&stage.name, estimator);
        }
        let operator = &stage.operator;
        Self { name: &stage.name, estimator: operator.kind(), capabilities: Some(operator.capabilities()) }
    }

    pub(in crate::query) fn unbuilt(name: &'a str, estimator: &'a str) -> Self {
        let built_in = BUILT_IN.iter().find(|(known, _)| *known == estimator);
        Self { name, estimator, capabilities: built_in.map(|&(_, capabilities)| capabilities) }
    }
}

/// What a kind of query looks for in an operator.
struct Preference {
    capability: Capability,
    /// The built-in estimator that has the capability.
    estimator: &'static str,
    /// Whether the query has no answer without the capability. Otherwise any operator's windows will do.
    is_required: bool,
}

impl Kind {
    fn preference(self) -> Preference {
        let (capability, estimator) = match self {
            Self::Forecast => (Capability::Forecast, Forecast::NAME),
            Self::Alerts => (Capability::Alerts, Monitor::NAME),
            Self::Anomalies => (Capability::AnomalyScore, Monitor::NAME),
            Self::Mixture => (Capability::Mixture, Mixture::NAME),
            Self::Density | Self::Probability | Self::Quantiles | Self::Points | Self::Outliers => {
                (Capability::Distribution, Density::NAME)
            }
        };
        Preference { capability, estimator, is_required: matches!(self, Self::Forecast | Self::Alerts) }
    }
}

impl Preference {
    /// How well an operator suits, where less is better, or `None` if it has only its windows to offer.
    fn rank(&self, candidate: &Candidate<'_>) -> Option<u8> {
        let is_capable = candidate.capabilities.is_some_and(|all| all.contains(&self.capability));
        // A backtest bears the name of the estimator that it tests, and has that estimator's windows.
        let is_namesake = candidate.estimator.trim_start_matches("backtest ") == self.estimator;
        match (is_capable, is_namesake) {
            (true, true) => Some(0),
            (true, false) => Some(1),
            (false, true) => Some(2),
            (false, false) => None,
        }
    }
}

impl Spec {
    /// The kind of an operator that has a density's windows, but not its settings or state.
    pub(crate) const BACKTEST_DENSITY: &str = "backtest density";

    /// The index of the operator that the query asks, before the `operators`, each a name and a kind, are built.
    ///
    /// A user's estimator is taken to have the capability that the query requires, until [`fit`](Self::fit) can tell.
    pub(crate) fn stage(&self, operators: &[(&str, &str)]) -> Result<usize, FieldError> {
        self.choose(&Vec::from_iter(operators.iter().map(|&(name, kind)| Candidate::unbuilt(name, kind))))
    }

    /// The index of the stage that the query asks.
    pub(in crate::query) fn choose_stage(&self, stages: &[Stage]) -> Result<usize, FieldError> {
        self.choose(&Vec::from_iter(stages.iter().map(Candidate::built)))
    }

    /// The index of the candidate that the query asks.
    pub(in crate::query) fn choose(&self, candidates: &[Candidate<'_>]) -> Result<usize, FieldError> {
        let preference = self.kind.preference();
        let chosen = match &self.operator {
            Some(name) => candidates.iter().position(|candidate| candidate.name == name),
            None if self.kind == Kind::Points && candidates.len() > 1 => None,
            None => default_operator(&preference, candidates),
        };
        let Some(index) = chosen else {
            let names = Vec::from_iter(candidates.iter().map(|candidate| candidate.name));
            return Err(FieldError::new("operator", format!("choose among {}", names.join(", "))));
        };
        let may_answer = |candidate: &Candidate<'_>| {
            !preference.is_required
                || candidate.capabilities.is_none()
                || preference.rank(candidate).is_some()
        };
        if candidates.get(index).is_some_and(may_answer) {
            Ok(index)
        } else {
            Err(FieldError::new("kind", format!("it needs a {} operator", preference.estimator)))
        }
    }
}

/// The operator for a query that names none. It is `None` if any of several unbuilt ones might be meant.
fn default_operator(preference: &Preference, candidates: &[Candidate<'_>]) -> Option<usize> {
    let ranked =
        candidates.iter().enumerate().filter_map(|(index, one)| Some((preference.rank(one)?, index)));
    if let Some((_, best)) = ranked.min() {
        return Some(best);
    }
    if !preference.is_required {
        return Some(0);
    }
    let unbuilt =
        Vec::from_iter((0..candidates.len()).filter(|&index| candidates[index].capabilities.is_none()));
    match unbuilt[..] {
        [] => Some(0),
        [only] => Some(only),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_density_is_asked_before_a_backtest_of_one() {
        let spec: Spec = serde_json::from_str(r#"{"kind":"density","at":1}"#).unwrap();
        let operators = [("a", "forecast"), ("b", Spec::BACKTEST_DENSITY), ("c", "density")];
        assert_eq!([3, 2, 1].map(|count| spec.stage(&operators[..count])), [Ok(2), Ok(1), Ok(0)]);
    }

    #[test]
    fn an_unbuilt_estimator_of_a_user_may_have_alerts() {
        let spec: Spec = serde_json::from_str(r#"{"kind":"alerts"}"#).unwrap();
        let operators = [("a", "density"), ("b", "mine"), ("c", "yours"), ("d", "monitor")];
        assert_eq!(spec.stage(&operators[..1]), Err(FieldError::new("kind", "it needs a monitor operator")));
        assert_eq!(spec.stage(&operators[..2]), Ok(1));
        assert_eq!(spec.stage(&operators[..3]), Err(FieldError::new("operator", "choose among a, b, c")));
        assert_eq!(spec.stage(&operators), Ok(3));
    }
}
