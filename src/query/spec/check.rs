//! What can be told of a query without the columns of the operator that it asks.

use super::{FieldError, Kind, Spec};
use crate::engine::Stage;
use crate::limits;

impl Spec {
    /// Every fault that shows before the `operators`, each a name and a kind, are built.
    pub(crate) fn check(&self, operators: &[(&str, &str)]) -> Vec<FieldError> {
        self.faults(self.stage(operators).err())
    }

    /// The same faults, once the operators have been built.
    pub(in crate::query) fn check_built(&self, stages: &[Stage]) -> Vec<FieldError> {
        self.faults(self.choose_stage(stages).err())
    }

    fn faults(&self, operator_fault: Option<FieldError>) -> Vec<FieldError> {
        let mut faults = Vec::new();
        self.check_fields_suit_kind(&mut faults);
        faults.extend(operator_fault);
        faults.extend(self.kernel().err());
        faults.extend(self.bandwidth().err());
        faults.extend(self.grid().err());
        faults.extend(self.components().err());
        self.check_values(&mut faults);
        self.check_row_counts(&mut faults);
        faults
    }

    fn check_fields_suit_kind(&self, faults: &mut Vec<FieldError>) {
        use Kind::*;
        let of_distributions: &[Kind] = &[Density, Probability, Quantiles];
        let of_groups: &[Kind] =
            &[Density, Probability, Quantiles, Forecast, Mixture, Anomalies, Outliers, Alerts];
        // Each field, whether it is given, and the kinds that take it.
        let fields: [(&str, bool, &[Kind]); 14] = [
            (
                "key",
                self.key.is_some(),
                &[Density, Probability, Quantiles, Forecast, Mixture, Points, Alerts],
            ),
            ("pool", self.pool, of_groups),
            ("group_by", self.group_by.is_some(), of_groups),
            ("value", self.value.is_some(), &[Density, Probability, Quantiles, Mixture, Outliers]),
            ("at", self.at.is_some(), &[Density, Points]),
            ("grid", self.grid.is_some(), &[Density]),
            ("kernel", self.kernel.is_some(), of_distributions),
            ("bandwidth", self.bandwidth.is_some(), of_distributions),
            ("low", self.low.is_some(), &[Probability]),
            ("high", self.high.is_some(), &[Probability]),
            ("levels", self.levels.is_some(), &[Quantiles]),
            ("horizon", self.horizon.is_some(), &[Forecast]),
            ("components", self.components.is_some(), &[Mixture]),
            ("limit", self.limit.is_some(), &[Anomalies, Outliers]),
        ];
        for (field, is_given, kinds) in fields {
            if is_given && !kinds.contains(&self.kind) {
                let kind = format!("{:?}", self.kind).to_lowercase();
                faults.push(FieldError::new(field, format!("it does not go with the kind {kind}")));
            }
        }
    }

    fn check_values(&self, faults: &mut Vec<FieldError>) {
        if self.key.is_some() && (self.pool || self.group_by.is_some()) {
            faults.push(FieldError::new("key", "it goes with neither pool nor group_by"));
        }
        if self.kind == Kind::Density && self.at.is_some() == self.grid.is_some() {
            faults.push(FieldError::new("kind", "a density needs either at or grid"));
        }
        if self.kind == Kind::Points && self.at.is_none() {
            faults.push(FieldError::new("kind", "it needs at"));
        }
        if self.kind == Kind::Probability && self.low.is_none() && self.high.is_none() {
            faults.push(FieldError::new("kind", "a probability needs low, high or both"));
        }
        for (field, end) in [("low", self.low), ("high", self.high)] {
            if end.is_some_and(|end| end.is_nan() || end.abs() > limits::MAGNITUDE) {
                faults.push(FieldError::new(field, "it must be from -1e100 to 1e100"));
            }
        }
        if self.kind == Kind::Quantiles && self.levels.is_none() {
            faults.push(FieldError::new("kind", "quantiles need levels, such as [0.05, 0.5, 0.95]"));
        }
        if let Some(levels) = &self.levels
            && !levels.items().iter().all(|&level| 0.0 < level && level < 1.0)
        {
            faults.push(FieldError::new("levels", "each must lie between 0 and 1"));
        }
        if self.value.as_ref().is_some_and(|names| names.items().is_empty()) {
            faults.push(FieldError::new("value", "the list is empty"));
        }
    }

    fn check_row_counts(&self, faults: &mut Vec<FieldError>) {
        let counts = [
            ("at", self.at.as_ref().map(|points| points.items().len()), self.max_rows()),
            ("levels", self.levels.as_ref().map(|levels| levels.items().len()), limits::ANSWER_ROWS_EACH),
            ("horizon", self.horizon, self.max_rows()),
            ("limit", self.limit, limits::ANSWER_ROWS_EACH),
        ];
        for (field, count, most) in counts {
            if count.is_some_and(|count| !(1..=most).contains(&count)) {
                faults.push(FieldError::new(field, format!("ask for 1 to {most} rows")));
            }
        }
    }
}
