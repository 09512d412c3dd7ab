//! What can be told of a query before the job knows its columns.

use super::{Fault, Kind, Several, Spec, fault};
use crate::engine::Stage;
use crate::limits;

impl Spec {
    /// Every fault that shows without the job's columns. Each operator is a name and a kind.
    pub(crate) fn check(&self, operators: &[(&str, &str)]) -> Vec<Fault> {
        self.faults(self.stage(operators).err())
    }

    /// The index of the stage that the query asks, or the first fault that shows without the stage's columns.
    pub(crate) fn resolve(&self, stages: &[Stage]) -> Result<usize, Fault> {
        let stage = self.choose_stage(stages);
        match self.faults(stage.clone().err()).into_iter().next() {
            Some(fault) => Err(fault),
            None => stage,
        }
    }

    fn faults(&self, operator_fault: Option<Fault>) -> Vec<Fault> {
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
        faults.extend(operator_fault.into_iter().chain(parsed.into_iter().flatten()));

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
