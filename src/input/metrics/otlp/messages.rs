//! The parts of OTLP's messages that are read or written, for both Protocol Buffers and JSON.

use std::fmt::Display;
use std::str::FromStr;

use prost::Message;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

/// How deeply the messages of a request nest.
pub(super) const LEVELS: usize = 9;

#[derive(Clone, Message, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ExportRequest {
    #[prost(message, repeated, tag = "1")]
    #[serde(default)]
    pub(super) resource_metrics: Vec<ResourceMetrics>,
}

#[derive(Clone, Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ResourceMetrics {
    #[prost(message, optional, tag = "1")]
    pub(super) resource: Option<Resource>,
    #[prost(message, repeated, tag = "2")]
    pub(super) scope_metrics: Vec<ScopeMetrics>,
}

#[derive(Clone, Message, Deserialize)]
#[serde(default)]
pub(super) struct Resource {
    #[prost(message, repeated, tag = "1")]
    pub(super) attributes: Vec<Attribute>,
}

#[derive(Clone, Message, Deserialize)]
#[serde(default)]
pub(super) struct ScopeMetrics {
    #[prost(message, optional, tag = "1")]
    pub(super) scope: Option<Scope>,
    #[prost(message, repeated, tag = "2")]
    pub(super) metrics: Vec<Metric>,
}

#[derive(Clone, Message, Deserialize)]
#[serde(default)]
pub(super) struct Scope {
    #[prost(string, tag = "1")]
    pub(super) name: String,
}

#[derive(Clone, Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metric {
    #[prost(string, tag = "1")]
    pub(super) name: String,
    #[prost(message, optional, tag = "5")]
    pub(super) gauge: Option<Numbers>,
    #[prost(message, optional, tag = "7")]
    pub(super) sum: Option<Numbers>,
    #[prost(message, optional, tag = "9")]
    pub(super) histogram: Option<Distributions>,
    #[prost(message, optional, tag = "10")]
    pub(super) exponential_histogram: Option<Distributions>,
    #[prost(message, optional, tag = "11")]
    pub(super) summary: Option<Distributions>,
}

/// A `Sum`, or a `Gauge`, which has only the first field.
#[derive(Clone, Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Numbers {
    #[prost(message, repeated, tag = "1")]
    pub(super) data_points: Vec<NumberPoint>,
    #[prost(int32, tag = "2")]
    #[serde(deserialize_with = "temporality")]
    pub(super) aggregation_temporality: i32,
    #[prost(bool, tag = "3")]
    pub(super) is_monotonic: bool,
}

pub(super) const DELTA: i32 = 1;

/// A histogram or a summary, whose points are only counted.
#[derive(Clone, Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Distributions {
    #[prost(message, repeated, tag = "1")]
    pub(super) data_points: Vec<Unread>,
}

#[derive(Clone, Message, Deserialize)]
pub(super) struct Unread {}

#[derive(Clone, Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NumberPoint {
    #[prost(message, repeated, tag = "7")]
    pub(super) attributes: Vec<Attribute>,
    #[prost(fixed64, optional, tag = "2")]
    #[serde(deserialize_with = "number")]
    pub(super) start_time_unix_nano: Option<u64>,
    #[prost(fixed64, optional, tag = "3")]
    #[serde(deserialize_with = "number")]
    pub(super) time_unix_nano: Option<u64>,
    #[prost(double, optional, tag = "4")]
    #[serde(deserialize_with = "number")]
    pub(super) as_double: Option<f64>,
    #[prost(sfixed64, optional, tag = "6")]
    #[serde(deserialize_with = "number")]
    pub(super) as_int: Option<i64>,
    #[prost(uint32, tag = "8")]
    pub(super) flags: u32,
}

/// The flag of a point that marks its series as stale.
pub(super) const NO_RECORDED_VALUE: u32 = 1;

#[derive(Clone, Message, Deserialize)]
#[serde(default)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    pub(super) key: String,
    #[prost(message, optional, tag = "2")]
    pub(super) value: Option<Scalar>,
}

/// An `AnyValue`, which has none of these if it is an array, a map or bytes.
#[derive(Clone, Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Scalar {
    #[prost(string, optional, tag = "1")]
    pub(super) string_value: Option<String>,
    #[prost(bool, optional, tag = "2")]
    pub(super) bool_value: Option<bool>,
    #[prost(int64, optional, tag = "3")]
    #[serde(deserialize_with = "number")]
    pub(super) int_value: Option<i64>,
    #[prost(double, optional, tag = "4")]
    #[serde(deserialize_with = "number")]
    pub(super) double_value: Option<f64>,
}

#[derive(Clone, Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ExportResponse {
    #[prost(message, optional, tag = "1")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) partial_success: Option<PartialSuccess>,
}

#[derive(Clone, Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PartialSuccess {
    #[prost(int64, tag = "1")]
    #[serde(serialize_with = "as_string")]
    pub(super) rejected_data_points: i64,
    #[prost(string, tag = "2")]
    pub(super) error_message: String,
}

/// `google.rpc.Status`, whose code OTLP does not use.
#[derive(Clone, Message, Serialize)]
pub(super) struct Status {
    #[prost(string, tag = "2")]
    pub(super) message: String,
}

/// JSON has a number either bare or as a string, as it must for 64 bits and for `NaN`.
fn number<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(json: D) -> Result<Option<T>, D::Error> {
    let Some(raw) = Option::<&RawValue>::deserialize(json)? else { return Ok(None) };
    raw.get().trim_matches('"').parse().map(Some).map_err(D::Error::custom)
}

/// OTLP has enums as numbers, but general encoders write their names.
fn temporality<'de, D: Deserializer<'de>>(json: D) -> Result<i32, D::Error> {
    let is_delta =
        matches!(<&RawValue>::deserialize(json)?.get(), "1" | r#""AGGREGATION_TEMPORALITY_DELTA""#);
    Ok(if is_delta { DELTA } else { 0 })
}

fn as_string<S: serde::Serializer>(count: &i64, json: S) -> Result<S::Ok, S::Error> {
    json.collect_str(count)
}
