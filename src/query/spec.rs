//! A query as a user writes it, in JSON or in a pipeline file.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::{Bandwidth, Components, Estimator, Forecast, Grid, Kernel, Monitor, limits};

/// A standing query. It is about one `key`, about all the windows as one `pool`, or else about each key.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Query")]
pub(crate) struct Spec {
    /// What it asks.
    pub(super) kind: Kind,
    /// The operator whose windows it asks. The default is the first that suits the kind.
    pub(super) operator: Option<String>,
    /// The one key that it is about.
    pub(super) key: Option<Scalar>,
    /// Take the windows of all keys, or of each group, as one.
    #[serde(default)]
    pub(super) pool: bool,
    /// The tag whose values make the groups.
    pub(super) group_by: Option<String>,
    /// The value columns. The default is all.
    pub(super) value: Option<Several<String>>,
    /// The points to answer at: each a number, a date, or a list with an item for each column.
    pub(super) at: Option<Several<Several<Scalar>>>,
    /// N points across the window, or "LOW:HIGH:N".
    pub(super) grid: Option<Scalar>,
    /// The default is that of a density operator, else gaussian.
    pub(super) kernel: Option<String>,
    /// A width in the data's units, one for each column, or a rule. The default is that of a density operator, else scott.
    pub(super) bandwidth: Option<Several<Scalar>>,
    /// The lower end of the range. Without it the range is open below.
    pub(super) low: Option<f64>,
    /// The upper end of the range. Without it the range is open above.
    pub(super) high: Option<f64>,
    /// The levels of the quantiles, each between 0 and 1.
    pub(super) levels: Option<Several<f64>>,
    /// The steps to forecast. The default is the operator's own horizon.
    pub(super) horizon: Option<usize>,
    /// A number, or "auto". The default is that of a mixture operator, else auto.
    pub(super) components: Option<Scalar>,
    /// The keys to list for each group. The default is 10.
    pub(super) limit: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    /// The kernel density at points or on a grid.
    Density,
    /// The probability of a range.
    Probability,
    /// Quantiles of the kernel density.
    #[serde(alias = "quantile")]
    Quantiles,
    /// The forecast to a horizon.
    Forecast,
    /// The parameters of a Gaussian mixture.
    Mixture,
    /// The operator's own answer at points.
    Points,
    /// The keys whose newest records are the most anomalous.
    Anomalies,
    /// The keys whose windows are least like those of their group.
    Outliers,
    /// The open alerts.
    Alerts,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number or a string")]
#[schemars(inline)]
pub(super) enum Scalar {
    Whole(i64),
    Number(f64),
    Text(String),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a value of the right type, or a list of them")]
#[schemars(inline)]
pub(super) enum Several<T> {
    List(Vec<T>),
    One(T),
}

/// What is wrong with one field.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {problem}")]
pub(crate) struct Fault {
    pub(crate) field: &'static str,
    pub(crate) problem: String,
}

pub(super) fn fault(field: &'static str, problem: impl fmt::Display) -> Fault {
    Fault { field, problem: problem.to_string() }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(whole) => whole.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl<T> Several<T> {
    pub(super) fn items(&self) -> &[T] {
        match self {
            Self::List(items) => items,
            Self::One(item) => std::slice::from_ref(item),
        }
    }
}

fn parse<T: FromStr<Err: fmt::Display>>(
    field: &'static str,
    text: Option<String>,
) -> Result<Option<T>, Fault> {
    text.map(|text| text.parse().map_err(|error| fault(field, error))).transpose()
}

impl Spec {
    /// Without the fields that were left out.
    pub(super) fn to_json(&self) -> String {
        let mut json = serde_json::to_value(self).expect("a query is plain data");
        json.as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|_, value| !value.is_null() && *value != false));
        json.to_string()
    }

    /// Spelled as the key of a record that has the same JSON.
    pub(super) fn key(&self) -> Option<String> {
        self.key.as_ref().map(|key| match key {
            Scalar::Number(number) => format!("{number:?}"),
            key => key.to_string().trim().nfc().collect(),
        })
    }

    /// The most rows for one key or group.
    pub(super) fn most_rows(&self) -> usize {
        let is_single = self.key.is_some() || (self.pool && self.group_by.is_none());
        if is_single { limits::ANSWER_ROWS } else { limits::ANSWER_ROWS_EACH }
    }

    pub(super) fn kernel(&self) -> Result<Option<Kernel>, Fault> {
        let names = || {
            Kernel::value_variants()
                .iter()
                .filter_map(|kernel| Some(kernel.to_possible_value()?.get_name().to_owned()))
        };
        let unknown = |_| fault("kernel", format!("choose among {}", Vec::from_iter(names()).join(", ")));
        self.kernel.as_ref().map(|name| Kernel::from_str(name, true).map_err(unknown)).transpose()
    }

    pub(super) fn bandwidth(&self) -> Result<Option<Bandwidth>, Fault> {
        let list =
            |widths: &Several<Scalar>| Vec::from_iter(widths.items().iter().map(Scalar::to_string)).join(",");
        parse("bandwidth", self.bandwidth.as_ref().map(list))
    }

    pub(super) fn grid(&self) -> Result<Option<Grid>, Fault> {
        parse("grid", self.grid.as_ref().map(Scalar::to_string))
    }

    pub(super) fn components(&self) -> Result<Option<Components>, Fault> {
        parse("components", self.components.as_ref().map(Scalar::to_string))
    }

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
        let stage = match &self.operator {
            None if self.kind == Kind::Points && operators.len() > 1 => None,
            None => operators.iter().position(|operator| operator.1 == best).or(Some(0)),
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
