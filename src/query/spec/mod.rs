//! A query as a user writes it, in JSON or in a pipeline file.
//!
//! The doc comments on types that derive `JsonSchema` are part of the OpenAPI document and the pipeline schema.

mod check;
mod operator;

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::{Bandwidth, Components, Grid, Kernel, SettingError, limits};
pub(super) use operator::Candidate;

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
    /// Take the windows of all keys, or of each group, as one. A forecast is then the total of their means.
    #[serde(default)]
    pub(super) pool: bool,
    /// The tag whose values make the groups.
    pub(super) group_by: Option<String>,
    /// The value columns. The default is all.
    pub(super) value: Option<OneOrMany<String>>,
    /// The points to answer at: each a number, a date, or a list with an item for each column.
    pub(super) at: Option<OneOrMany<OneOrMany<Scalar>>>,
    /// N points across the window, or "LOW:HIGH:N".
    pub(super) grid: Option<Scalar>,
    /// The default is that of a density operator, else gaussian.
    pub(super) kernel: Option<String>,
    /// A width in the data's units, one for each column, or a rule. The default is that of a density operator, else scott.
    pub(super) bandwidth: Option<OneOrMany<Scalar>>,
    /// The lower end of the range. Without it the range is open below.
    pub(super) low: Option<f64>,
    /// The upper end of the range. Without it the range is open above.
    pub(super) high: Option<f64>,
    /// The levels of the quantiles, each between 0 and 1.
    pub(super) levels: Option<OneOrMany<f64>>,
    /// The steps to forecast. The default is the operator's own horizon.
    pub(super) horizon: Option<usize>,
    /// A number, or "auto". The default is that of a mixture operator, else auto.
    pub(super) components: Option<Scalar>,
    /// The keys to list for each group. The default is 10.
    pub(super) limit: Option<usize>,
}

impl Spec {
    /// The query as JSON, without the fields that were left out.
    pub(super) fn to_json(&self) -> String {
        let mut json = serde_json::to_value(self).expect("a query is plain data");
        if let Some(fields) = json.as_object_mut() {
            fields.retain(|_, value| !value.is_null() && *value != false);
        }
        json.to_string()
    }

    /// The query's key, spelled as the key of a record that has the same JSON.
    pub(super) fn key(&self) -> Option<String> {
        match self.key.as_ref()? {
            Scalar::Number(number) => Some(format!("{number:?}")),
            key => Some(key.to_string().trim().nfc().collect()),
        }
    }

    /// The most rows that the query may give for one key or group.
    pub(super) fn max_rows(&self) -> usize {
        let is_single = self.key.is_some() || (self.pool && self.group_by.is_none());
        if is_single { limits::ANSWER_ROWS } else { limits::ANSWER_ROWS_EACH }
    }

    pub(super) fn kernel(&self) -> Result<Option<Kernel>, FieldError> {
        let Some(name) = &self.kernel else { return Ok(None) };
        if let Ok(kernel) = Kernel::from_str(name, true) {
            return Ok(Some(kernel));
        }
        let known = Kernel::value_variants().iter().filter_map(Kernel::to_possible_value);
        let names = Vec::from_iter(known.map(|value| value.get_name().to_owned()));
        Err(FieldError::new("kernel", format!("choose among {}", names.join(", "))))
    }

    pub(super) fn bandwidth(&self) -> Result<Option<Bandwidth>, FieldError> {
        let Some(widths) = &self.bandwidth else { return Ok(None) };
        let list = Vec::from_iter(widths.items().iter().map(Scalar::to_string)).join(",");
        parse_field("bandwidth", &list).map(Some)
    }

    pub(super) fn grid(&self) -> Result<Option<Grid>, FieldError> {
        let Some(grid) = &self.grid else { return Ok(None) };
        parse_field("grid", &grid.to_string()).map(Some)
    }

    pub(super) fn components(&self) -> Result<Option<Components>, FieldError> {
        let Some(components) = &self.components else { return Ok(None) };
        parse_field("components", &components.to_string()).map(Some)
    }
}

/// Parses a field as the flag of the same name is parsed.
fn parse_field<T: FromStr<Err: fmt::Display>>(field: &'static str, text: &str) -> Result<T, FieldError> {
    text.parse().map_err(|error| FieldError::new(field, error))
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

impl Kind {
    /// Whether the kind fits a density or a mixture, and so can pool the windows of many keys.
    pub(super) fn fits_a_model(self) -> bool {
        matches!(self, Self::Density | Self::Probability | Self::Quantiles | Self::Mixture)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number or a string")]
#[schemars(inline)]
pub(super) enum Scalar {
    Whole(i64),
    Number(f64),
    Text(String),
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

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a value of the right type, or a list of them")]
#[schemars(inline)]
pub(super) enum OneOrMany<T> {
    List(Vec<T>),
    One(T),
}

impl<T> OneOrMany<T> {
    pub(super) fn items(&self) -> &[T] {
        match self {
            Self::List(items) => items,
            Self::One(item) => std::slice::from_ref(item),
        }
    }
}

/// What is wrong with one field.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {problem}")]
pub(crate) struct FieldError {
    pub(crate) field: &'static str,
    pub(crate) problem: String,
}

impl FieldError {
    pub(super) fn new(field: &'static str, problem: impl fmt::Display) -> Self {
        Self { field, problem: problem.to_string() }
    }
}

impl From<SettingError> for FieldError {
    fn from(error: SettingError) -> Self {
        let (field, allowed) = error.parts();
        Self::new(field, allowed)
    }
}
