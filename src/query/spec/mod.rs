//! A query as a user writes it, in JSON or in a pipeline file.

mod check;
mod operator;

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::{Bandwidth, Components, Grid, Kernel, limits};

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
}
