//! The samples of one request, decoded and not yet read as rows.

use kernelflow_operators::labels::write_metric_key;
use xxhash_rust::xxh3::xxh3_128;

use super::{KIND_COLUMN, SERIES_COLUMN, TIME_COLUMN, VALUE_COLUMN, name_of_kind};
use crate::input::Field;
use crate::input::layout::{FieldReader, Layout, excerpt};
use crate::record::{BatchBuilder, Keys, Origin, SeriesKind};
use crate::{Reason, Reject, limits};

/// Why none of a request can be taken.
#[derive(Debug, thiserror::Error)]
pub(crate) enum MetricsError {
    #[error("{0}")]
    Malformed(String),
    #[error(
        "it has more than {} samples or parts, or over {} bytes of keys; send fewer at a time",
        limits::SAMPLES,
        limits::SAMPLE_KEY_BYTES
    )]
    TooLarge,
}

struct Sample {
    /// An index into the keys.
    series: u32,
    kind: SeriesKind,
    /// The nanoseconds since 1970.
    time: i128,
    value: f64,
}

#[derive(Default)]
pub(crate) struct Samples {
    keys: Keys,
    samples: Vec<Sample>,
    /// The bytes of the keys, and of the rejects that they will give.
    key_bytes: usize,
    /// The metrics that cannot be read, each with the reason and the number of its samples.
    unreadable: Vec<(String, &'static str, u64)>,
    /// A hash of the request. Samples have their times, so the same bytes again are a retry.
    pub(crate) digest: u128,
    /// A buffer for one key.
    key: String,
}

impl Samples {
    pub(super) fn of_request(body: &[u8]) -> Self {
        Self { digest: xxh3_128(body), ..Self::default() }
    }

    /// Begins a series, to which the samples that follow belong. Of `labels` with one name, the first counts.
    pub(super) fn begin_series(
        &mut self,
        name: &str,
        labels: &mut Vec<(&str, &str)>,
    ) -> Result<(), MetricsError> {
        if !labels.is_sorted_by(|a, b| a.0 < b.0) {
            labels.sort_by_key(|&(name, _)| name);
            labels.dedup_by_key(|&mut (name, _)| name);
        }
        self.key.clear();
        write_metric_key(&mut self.key, name, labels.iter().copied());
        self.keys.push(&self.key);
        self.charge(self.key.len() + 1)
    }

    pub(super) fn push(&mut self, time: i128, value: f64, kind: SeriesKind) -> Result<(), MetricsError> {
        self.samples.push(Sample { series: self.keys.len() as u32 - 1, kind, time, value });
        // A key that is too long costs each of its samples a reject that repeats it.
        self.charge(if self.key.len() > limits::KEY_BYTES { self.key.len() } else { 0 })
    }

    /// Notes so many samples of the metric with this `name` that cannot be read, and `why`.
    pub(super) fn refuse(
        &mut self,
        name: &str,
        why: &'static str,
        samples: usize,
    ) -> Result<(), MetricsError> {
        if samples > 0 {
            self.unreadable.push((excerpt(name).to_owned(), why, samples as u64));
        }
        self.charge(200)
    }

    fn charge(&mut self, key_bytes: usize) -> Result<(), MetricsError> {
        self.key_bytes += key_bytes;
        let is_too_large = self.samples.len().max(self.keys.len()) > limits::SAMPLES
            || self.key_bytes > limits::SAMPLE_KEY_BYTES;
        if is_too_large { Err(MetricsError::TooLarge) } else { Ok(()) }
    }

    pub(crate) fn len(&self) -> usize {
        self.samples.len()
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.keys.iter()
    }

    pub(super) fn first_time(&self) -> Option<i128> {
        self.samples.first().map(|sample| sample.time)
    }

    /// About how many bytes of memory it holds.
    pub(in crate::input) fn bytes(&self) -> usize {
        self.key_bytes + self.samples.len() * size_of::<Sample>()
    }

    /// Reads the samples as rows, which are numbered from 1, and adds what they give to a `builder`.
    pub(in crate::input) fn read(&self, layout: &Layout, builder: &mut BatchBuilder) {
        builder.reserve(self.samples.len(), self.keys.len());
        let mut reader = FieldReader::appending(layout, std::mem::take(builder));
        let mut row = vec![Field::Missing; layout.names.len()];
        for (sample, number) in self.samples.iter().zip(1..) {
            row[SERIES_COLUMN] = Field::Text(self.keys.get(sample.series));
            row[TIME_COLUMN] = Field::Instant(sample.time);
            // Infinities are legal samples, and so is the NaN that marks a series as stale.
            row[VALUE_COLUMN] =
                if sample.value.is_finite() { Field::Number(sample.value) } else { Field::Missing };
            row[KIND_COLUMN] = Field::Text(name_of_kind(sample.kind));
            reader.read(&row, number);
        }
        *builder = reader.into_builder();
        for (name, why, count) in &self.unreadable {
            builder.batch.counters.rows += count;
            builder.batch.counters.readings += count;
            let patterns = &layout.wanted_metrics;
            if patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(name)) {
                let origin = Origin { source: layout.source, line: 0 };
                builder
                    .reject(Reject::new(Reason::BadValue, format!("{name:?} {why}"), name, origin), *count);
            } else {
                builder.batch.counters.dropped += count;
            }
        }
    }
}
