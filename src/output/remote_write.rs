//! Rows as the series of Prometheus's remote write: a metric `kernelflow_COLUMN` for each number.
//!
//! Messages that lie end to end are one message, so a request is its rows' bytes joined.

use std::collections::BTreeMap;

use kernelflow_operators::labels::{METRIC_NAME, MetricKey};
use prost::Message;

use crate::record::{OPERATOR_LABEL, RESULT_PREFIX, Results, RowHead};
use crate::{Cell, Column, Interval, Schema};

/// How far ahead of the clock a sample may lie. Prometheus refuses one over ten minutes ahead or, before version 3,
/// takes it and then refuses its own scrapes as too old.
const MAX_LEAD_NANOS: i64 = 300_000_000_000;
/// The labels that results have of their own. A key's label of such a name gains `exported_`, as it would in a scrape.
const OWN_LABELS: [&str; 8] =
    [METRIC_NAME, OPERATOR_LABEL, "key", "metric", "column", "step", "row", "ahead"];

#[derive(Clone, Message)]
struct WriteRequest {
    #[prost(message, repeated, tag = "1")]
    timeseries: Vec<TimeSeries>,
}

#[derive(Clone, Message)]
struct TimeSeries {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
}

#[derive(Clone, Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Clone, Message)]
struct Sample {
    #[prost(double, tag = "1")]
    value: f64,
    #[prost(int64, tag = "2")]
    timestamp: i64,
}

/// Labels in the order of their names, as the specification wants them.
type Labels = BTreeMap<String, String>;

/// How one operator's rows become series.
pub(super) struct SeriesFormat {
    operator: String,
    schema: Schema,
    /// For each of a row's cells, the name of its metric.
    metrics: Vec<String>,
    /// The cells that say which step of a forecast a row is, and for when.
    step: Option<usize>,
    target_time: Option<usize>,
}

/// A name with only the characters that every version of Prometheus takes.
fn plain_name(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

impl SeriesFormat {
    pub(super) fn new(operator: &str, schema: &Schema, own: &[Column]) -> Self {
        let cell = |name: &str| own.iter().position(|column| column.name == name);
        Self {
            operator: operator.to_owned(),
            schema: schema.clone(),
            metrics: own
                .iter()
                .map(|column| format!("{RESULT_PREFIX}{}", plain_name(&column.name)))
                .collect(),
            step: cell("step"),
            target_time: cell("target_time"),
        }
    }

    fn labels_of_key(&self, key: &str) -> Labels {
        let mut labels =
            Labels::from([(OPERATOR_LABEL.into(), self.operator.clone()), ("key".into(), key.into())]);
        if self.schema.has_labels {
            let parts = MetricKey::new(key);
            labels.insert("metric".into(), parts.get("_field").into_owned());
            for (name, value) in parts.labels() {
                let name = plain_name(&name);
                let is_free = name.starts_with(|first: char| first.is_ascii_alphabetic())
                    && !OWN_LABELS.contains(&&*name);
                labels.insert(if is_free { name } else { format!("exported_{name}") }, value.into_owned());
            }
        }
        labels.retain(|_, value| !value.is_empty());
        labels
    }

    /// Appends a row, which is number `row_number` of its answer, and a byte that ends it. The clock says `now`.
    pub(super) fn write_row(
        &self,
        bytes: &mut Vec<u8>,
        results: &Results,
        head: &RowHead,
        row_number: usize,
        now: i64,
    ) {
        let row = results.row(head);
        let mut labels = self.labels_of_key(results.keys.get(head.key));
        let mut request = WriteRequest::default();
        if row_number == 1 {
            for (column, &value) in
                self.schema.values.iter().zip(row.values).filter(|(_, value)| !value.is_nan())
            {
                let mut labels = labels.clone();
                labels.insert("column".into(), column.clone());
                request.timeseries.push(series(&format!("{RESULT_PREFIX}value"), labels, head.time, value));
            }
        }

        match self.step.and_then(|cell| row.cells[cell].number()) {
            Some(step) => _ = labels.insert("step".into(), step.to_string()),
            None if row_number > 1 => _ = labels.insert("row".into(), row_number.to_string()),
            None => {}
        }
        let mut time = head.time;
        if let Some(&Cell::Time(target)) = self.target_time.map(|cell| &row.cells[cell]) {
            if target <= now + MAX_LEAD_NANOS {
                time = target;
            } else {
                // Whole minutes keep a jitter in the records' times from making new series.
                let minutes = (target.saturating_sub(time) as f64 / 60e9).round() as i64;
                labels.insert(
                    "ahead".into(),
                    Interval::Fixed(minutes.saturating_mul(60_000_000_000)).to_string(),
                );
            }
        }
        for (index, (cell, metric)) in row.cells.iter().zip(&self.metrics).enumerate() {
            if let Some(number) =
                cell.number().filter(|_| Some(index) != self.step && !matches!(cell, Cell::Time(_)))
            {
                request.timeseries.push(series(metric, labels.clone(), time, number));
            }
        }
        if !request.timeseries.is_empty() {
            request.encode(bytes).expect("a vector grows as needed");
            bytes.push(b'\n');
        }
    }
}

fn series(metric: &str, mut labels: Labels, time: i64, value: f64) -> TimeSeries {
    labels.insert(METRIC_NAME.into(), metric.to_owned());
    TimeSeries {
        labels: labels.into_iter().map(|(name, value)| Label { name, value }).collect(),
        samples: vec![Sample { value, timestamp: time.div_euclid(1_000_000) }],
    }
}
