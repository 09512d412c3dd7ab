//! Prometheus's remote write, version 1: `prometheus.WriteRequest`.

use std::sync::RwLock;

use kernelflow_operators::labels::METRIC_NAME;

use super::protobuf::{Wire, malformed, next_field};
use super::types::MetricType;
use super::{DeclaredTypes, MetricsError, Samples};
use crate::limits;

const POISONED: &str = "nothing panics while it holds the lock";

/// Decodes a request that has been decompressed. Prometheus sends its metrics' `types` in requests of their own.
pub(crate) fn decode(body: &[u8], types: &RwLock<DeclaredTypes>) -> Result<Samples, MetricsError> {
    let mut request = body;
    while let Some(field) = next_field(&mut request).map_err(malformed)? {
        match field {
            (3, Wire::Bytes(metadata)) => declare(metadata, &mut types.write().expect(POISONED))?,
            (1, Wire::Varint(_) | Wire::Fixed32 | Wire::Fixed64(_)) => {
                return Err(malformed("a series is a number"));
            }
            _ => {}
        }
    }

    let types = types.read().expect(POISONED);
    let mut samples = Samples::of_request(body);
    let mut labels = Vec::new();
    let mut request = body;
    while let Some(field) = next_field(&mut request).map_err(malformed)? {
        if let (1, Wire::Bytes(series)) = field {
            add_series(series, &types, &mut labels, &mut samples)?;
        }
    }
    Ok(samples)
}

/// Takes a `MetricMetadata`.
fn declare(mut metadata: &[u8], types: &mut DeclaredTypes) -> Result<(), MetricsError> {
    let (mut declared, mut family) = (None, "");
    while let Some(field) = next_field(&mut metadata).map_err(malformed)? {
        match field {
            (1, Wire::Varint(1)) => declared = Some(MetricType::Counter),
            (1, Wire::Varint(2)) => declared = Some(MetricType::Gauge),
            (1, Wire::Varint(3 | 5)) => declared = Some(MetricType::Distribution),
            (2, Wire::Bytes(name)) => family = text(name)?,
            _ => {}
        }
    }
    if let Some(declared) = declared {
        types.declare(family, declared);
    }
    Ok(())
}

/// Takes a `TimeSeries`. Its `labels` are a buffer.
fn add_series<'a>(
    series: &'a [u8],
    types: &DeclaredTypes,
    labels: &mut Vec<(&'a str, &'a str)>,
    samples: &mut Samples,
) -> Result<(), MetricsError> {
    labels.clear();
    let (mut name, mut histograms) = ("", 0);
    let mut points = smallvec::SmallVec::<[&[u8]; 4]>::new();
    let mut rest = series;
    while let Some(field) = next_field(&mut rest).map_err(malformed)? {
        match field {
            (1, Wire::Bytes(label)) => match read_label(label)? {
                (METRIC_NAME, value) => name = value,
                label => labels.push(label),
            },
            (2, Wire::Bytes(sample)) => points.push(sample),
            (4, Wire::Bytes(_)) => histograms += 1,
            _ => {}
        }
        if labels.len().max(points.len()) > limits::SAMPLES {
            return Err(MetricsError::TooLarge);
        }
    }
    if histograms > 0 {
        samples.refuse(name, "is a native histogram, which is not read", histograms)?;
    }
    samples.begin_series(name, labels)?;
    let kind = types.kind(name);
    for mut point in points {
        let (mut value, mut millis) = (0.0, 0);
        while let Some(field) = next_field(&mut point).map_err(malformed)? {
            match field {
                (1, Wire::Fixed64(bits)) => value = f64::from_bits(bits),
                (2, Wire::Varint(time)) => millis = time as i64,
                (1 | 2, _) => return Err(malformed("a sample's value or time has another type")),
                _ => {}
            }
        }
        samples.push(i128::from(millis) * 1_000_000, value, kind)?;
    }
    Ok(())
}

#[inline]
fn read_label(mut label: &[u8]) -> Result<(&str, &str), MetricsError> {
    let (mut name, mut value) = ("", "");
    while let Some(field) = next_field(&mut label).map_err(malformed)? {
        match field {
            (1, Wire::Bytes(bytes)) => name = text(bytes)?,
            (2, Wire::Bytes(bytes)) => value = text(bytes)?,
            _ => {}
        }
    }
    Ok((name, value))
}

#[inline]
fn text(bytes: &[u8]) -> Result<&str, MetricsError> {
    str::from_utf8(bytes).map_err(|_| malformed("a label is not UTF-8"))
}
