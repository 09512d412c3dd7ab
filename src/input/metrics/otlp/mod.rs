//! OpenTelemetry's metrics over HTTP: gauges and sums.
//!
//! A series' labels are its point's attributes and its resource's. A cumulative sum that only grows is a counter. A sum of
//! deltas is divided by its interval here, so that both kinds of exporter give the same rates.

mod messages;

use foldhash::{HashMap, HashSet};
use memchr::memchr2_iter;
use prost::Message;
use serde::Serialize;

use super::protobuf::{count_nested, malformed};
use super::{MetricsError, Samples};
use crate::limits;
use crate::record::SeriesKind;
use messages::{
    Attribute, DELTA, ExportRequest, ExportResponse, LEVELS, Metric, NO_RECORDED_VALUE, NumberPoint,
    PartialSuccess, ScopeMetrics, Status,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Protobuf,
    Json,
}

impl Encoding {
    pub(crate) fn media_type(self) -> &'static str {
        if self == Self::Json { "application/json" } else { "application/x-protobuf" }
    }

    /// The body of the reply to a request that has been taken, but for so many `rejected` points, and `why`.
    pub(crate) fn success(self, rejected: u64, why: String) -> Vec<u8> {
        let partial = PartialSuccess { rejected_data_points: rejected as i64, error_message: why };
        self.encode(&ExportResponse { partial_success: (rejected > 0).then_some(partial) })
    }

    /// The body of a refusal.
    pub(crate) fn failure(self, message: String) -> Vec<u8> {
        self.encode(&Status { message })
    }

    fn encode(self, message: &(impl Message + Serialize)) -> Vec<u8> {
        match self {
            Self::Protobuf => message.encode_to_vec(),
            Self::Json => serde_json::to_vec(message).expect("a reply is plain data"),
        }
    }
}

pub(crate) fn decode(body: &[u8], encoding: Encoding) -> Result<Samples, MetricsError> {
    let parts = match encoding {
        Encoding::Protobuf => count_nested(body, LEVELS),
        // serde takes an array for a struct too.
        Encoding::Json => memchr2_iter(b'{', b'[', body).count(),
    };
    if parts > limits::SAMPLES {
        return Err(MetricsError::TooLarge);
    }
    let request: ExportRequest = match encoding {
        Encoding::Protobuf => Message::decode(body).map_err(malformed)?,
        Encoding::Json => serde_json::from_slice(body)
            .map_err(|error| MetricsError::Malformed(format!("the body is not OTLP's JSON: {error}")))?,
    };
    let mut samples = Samples::of_request(body);
    for resource in &request.resource_metrics {
        let mut shared = labels(resource.resource.as_ref().map_or(&[], |resource| &resource.attributes));
        // These describe the exporter, and would start new series whenever that is upgraded.
        shared.retain(|(name, _)| !name.starts_with("telemetry."));
        let repeated = names_in_several_scopes(&resource.scope_metrics);
        for scoped in &resource.scope_metrics {
            let scope = scoped.scope.as_ref().map_or("", |scope| &scope.name);
            for metric in &scoped.metrics {
                let needs_scope = !scope.is_empty() && repeated.contains(metric.name.as_str());
                add_metric(metric, &shared, needs_scope.then_some(scope), &mut samples)?;
            }
        }
    }
    Ok(samples)
}

/// Two libraries may each have a metric of the same name.
fn names_in_several_scopes(scopes: &[ScopeMetrics]) -> HashSet<&str> {
    let mut first_scopes = HashMap::default();
    let mut repeated = HashSet::default();
    for scoped in scopes {
        let scope = scoped.scope.as_ref().map(|scope| &scope.name);
        for metric in &scoped.metrics {
            if *first_scopes.entry(&metric.name).or_insert(scope) != scope {
                repeated.insert(metric.name.as_str());
            }
        }
    }
    repeated
}

/// The attributes that are scalars and not empty, as text.
fn labels(attributes: &[Attribute]) -> Vec<(&str, String)> {
    let mut labels = Vec::new();
    for Attribute { key, value } in attributes {
        let Some(value) = value else { continue };
        let text = value.string_value.clone().or(value.bool_value.map(|flag| flag.to_string()));
        let number = value
            .int_value
            .map(|whole| whole.to_string())
            .or(value.double_value.map(|number| number.to_string()));
        labels.extend(text.or(number).filter(|text| !text.is_empty()).map(|text| (key.as_str(), text)));
    }
    labels.sort_by_key(|&(name, _)| name);
    labels.dedup_by_key(|&mut (name, _)| name);
    labels
}

fn add_metric(
    metric: &Metric,
    shared: &[(&str, String)],
    scope: Option<&str>,
    samples: &mut Samples,
) -> Result<(), MetricsError> {
    let Metric { name, gauge, sum, histogram, exponential_histogram, summary } = metric;
    for points in [histogram, exponential_histogram, summary].into_iter().flatten() {
        samples.refuse(
            name,
            "is a histogram or a summary, and only gauges and sums are read",
            points.data_points.len(),
        )?;
    }
    let Some(numbers) = gauge.as_ref().or(sum.as_ref()) else { return Ok(()) };
    let is_delta = numbers.aggregation_temporality == DELTA;
    let kind = if numbers.is_monotonic && !is_delta { SeriesKind::Counter } else { SeriesKind::Gauge };
    for point in &numbers.data_points {
        let Some(time) = point.time_unix_nano.filter(|&time| time > 0) else {
            samples.refuse(name, "has a point without a time", 1)?;
            continue;
        };
        let own = labels(&point.attributes);
        let mut all = Vec::from_iter(own.iter().chain(shared).map(|(name, value)| (*name, value.as_str())));
        all.extend(scope.map(|scope| ("otel.scope.name", scope)));
        samples.begin_series(name, &mut all)?;
        samples.push(time.into(), value(point, time, is_delta), kind)?;
    }
    Ok(())
}

/// NaN for a point that has none.
fn value(point: &NumberPoint, time: u64, is_delta: bool) -> f64 {
    let value = point.as_double.or(point.as_int.map(|whole| whole as f64));
    let value = value.filter(|_| point.flags & NO_RECORDED_VALUE == 0).unwrap_or(f64::NAN);
    match point.start_time_unix_nano {
        Some(start) if is_delta && (1..time).contains(&start) => value / ((time - start) as f64 / 1e9),
        // An interval of no length has no rate.
        Some(start) if is_delta && start >= time => f64::NAN,
        _ => value,
    }
}
