//! What can be told of a query before the job knows its columns.

use super::{Fault, Kind, Several, Spec, fault};
use crate::{Estimator, Forecast, Monitor, limits};

impl Spec {
    /// The kind of an operator that has a density's windows, but not its settings or state.
    pub(crate) const BACKTEST_DENSITY: &str = "backtest density";

    /// Which of the job's `operators`, each a name and a kind, it asks.
    pub(crate) fn stage(&self, operators: &[(&str, &str)]) -> Result<usize, Fault> {
        let (best, needed) = match self.kind {
            Kind::Forecast => (Forecast::NAME, true),
            Kind::Alerts => (Monitor::NAME, true),
            Kind::Anomalies => (Monitor::NAME, false),
            Kind::Mixture => (crate::Mixture::NAME, false),
            _ => (crate::Density::NAME, false),
        };
        let names = || Vec::from_iter(operators.iter().map(|operator| operator.0)).join(", ");
        let first = |kind: &str| operators.iter().position(|operator| operator.1 == kind);
        let stage = match &self.operator {
            None if self.kind == Kind::Points && operators.len() > 1 => None,
            None => first(best).or_else(|| first(&format!("backtest {best}"))).or(Some(0)),
            Some(name) => operators.iter().position(|operator| operator.0 == name),
        };
        let stage = stage.ok_or_else(|| fault("operator", format!("choose among {}", names())))?;
        match operators.get(stage) {
            Some(operator) if !needed || operator.1 == best => Ok(stage),
            _ => Err(fault("kind", format!("it needs a {best} operator"))),
        }
    }

    /// Every fault that shows without the job's columns.
    pub(crate) fn check(&self, operators: &[(&str, &str)]) -> Vec<Fault> {
        use Kind::*;
        let curves = &[Density, Probability, Quantiles][..];
        let fields: [(_, _, &[Kind]); 14] = [
            (
                "key",
                self.key.is_some(),
                &[Density, Probability, Quantiles, Forecast, Mixture, Points, Alerts],
            ),
            ("pool", self.pool, &[Density, Probability, Quantiles, Mixture, Anomalies, Outliers, Alerts]),
            (
                "group_by",
                self.group_by.is_some(),
                &[Density, Probability, Quantiles, Mixture, Anomalies, Outliers, Alerts],
            ),
            ("value", self.value.is_some(), &[Density, Probability, Quantiles, Mixture, Outliers]),
            ("at", self.at.is_some(), &[Density, Points]),
            ("grid", self.grid.is_some(), &[Density]),
            ("kernel", self.kernel.is_some(), curves),
            ("bandwidth", self.bandwidth.is_some(), curves),
            ("low", self.low.is_some(), &[Probability]),
            ("high", self.high.is_some(), &[Probability]),
            ("levels", self.levels.is_some(), &[Quantiles]),
            ("horizon", self.horizon.is_some(), &[Forecast]),
            ("components", self.components.is_some(), &[Mixture]),
            ("limit", self.limit.is_some(), &[Anomalies, Outliers]),
        ];
        let kind = format!("{:?}", self.kind).to_lowercase();
        let strays = fields.iter().filter(|(_, given, kinds)| *given && !kinds.contains(&self.kind));
        let mut faults = Vec::from_iter(
            strays.map(|field| fault(field.0, format!("it does not go with the kind {kind}"))),
        );
        let parsed =
            [self.kernel().err(), self.bandwidth().err(), self.grid().err(), self.components().err()];
        faults.extend(self.stage(operators).err().into_iter().chain(parsed.into_iter().flatten()));

        let levels = self.levels.as_ref().map(Several::items);
        let is_usable = |end: &f64| end.abs() <= limits::MAGNITUDE;
        let rules = [
            (
                self.key.is_some() && (self.pool || self.group_by.is_some()),
                "key",
                "it goes with neither pool nor group_by",
            ),
            (
                self.kind == Density && self.at.is_some() == self.grid.is_some(),
                "kind",
                "a density needs either at or grid",
            ),
            (self.kind == Points && self.at.is_none(), "kind", "it needs at"),
            (
                self.kind == Probability && self.low.or(self.high).is_none(),
                "kind",
                "a probability needs low, high or both",
            ),
            (!self.low.iter().all(is_usable), "low", "it must be from -1e100 to 1e100"),
            (!self.high.iter().all(is_usable), "high", "it must be from -1e100 to 1e100"),
            (
                self.kind == Quantiles && levels.is_none(),
                "kind",
                "quantiles need levels, such as [0.05, 0.5, 0.95]",
            ),
            (
                !levels.into_iter().flatten().all(|level| 0.0 < *level && *level < 1.0),
                "levels",
                "each must lie between 0 and 1",
            ),
            (self.value.as_ref().is_some_and(|names| names.items().is_empty()), "value", "the list is empty"),
        ];
        faults
            .extend(rules.into_iter().filter(|rule| rule.0).map(|(_, field, problem)| fault(field, problem)));

        let counts = [
            ("at", self.at.as_ref().map(|points| points.items().len()), self.most_rows()),
            ("levels", levels.map(<[f64]>::len), limits::ANSWER_ROWS_EACH),
            ("horizon", self.horizon, self.most_rows()),
            ("limit", self.limit, limits::ANSWER_ROWS_EACH),
        ];
        let outside = counts
            .into_iter()
            .filter(|(_, count, most)| count.is_some_and(|count| !(1..=*most).contains(&count)));
        faults.extend(outside.map(|(field, _, most)| fault(field, format!("ask for 1 to {most} rows"))));
        faults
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
}
