//! Metrics as monitoring systems send and save them. A metric with its labels is a key, and each sample is a row.
//!
//! [`remote_write`] and [`otlp`] decode requests into [`Samples`]. Prometheus's text, in [`exposition`], and its replies to
//! queries, in [`query_reply`], become lines. Either way the rows have the same [`COLUMNS`], and one [`layout`] reads them.

pub(super) mod exposition;
#[cfg(test)]
mod fuzz;
pub(crate) mod otlp;
mod protobuf;
pub(super) mod query_reply;
pub(crate) mod remote_write;
mod samples;
mod types;
mod unmatched;

use wildmatch::WildMatch;

use super::InputOptions;
use super::cells::{DecimalMark, Numbers, Times};
use super::infer::InferError;
use super::layout::{Layout, Roles};
use super::shaping::RowKind;
use super::syntax::Syntax;
use crate::record::SeriesKind;
pub(crate) use samples::{MetricsError, Samples};
pub(crate) use types::DeclaredTypes;
pub(super) use unmatched::UnmatchedOptions;

const COLUMNS: [&str; 4] = ["_series", "_time", "value", "_kind"];
pub(super) const SERIES_COLUMN: usize = 0;
pub(super) const TIME_COLUMN: usize = 1;
const VALUE_COLUMN: usize = 2;
pub(super) const KIND_COLUMN: usize = 3;

/// What the user is told of an input of metrics.
pub(super) const DESCRIPTION: &str = "metrics, with a series for each name and set of labels";

/// How a row says its series' kind.
const KINDS: [(&str, SeriesKind); 4] = [
    ("untyped", SeriesKind::Undeclared),
    ("counter", SeriesKind::Counter),
    ("gauge", SeriesKind::Gauge),
    ("total", SeriesKind::LikelyCounter),
];

fn name_of_kind(kind: SeriesKind) -> &'static str {
    KINDS.iter().find(|(_, own)| *own == kind).map_or("", |(name, _)| name)
}

#[inline]
pub(super) fn kind_named(name: &str) -> SeriesKind {
    KINDS.iter().find(|(own, _)| *own == name).map_or(SeriesKind::Undeclared, |(_, kind)| *kind)
}

/// Whether a job with these `options` takes records that are one number and no more, as a sample is.
pub(super) fn suit(options: &InputOptions) -> bool {
    let wanted = &options.wanted;
    let is_one_number =
        options.adopted.as_ref().is_none_or(|job| job.values.len() == 1 && job.texts.is_empty());
    is_one_number
        && wanted.extra.is_empty()
        && wanted.texts.is_empty()
        && wanted.label.is_none()
        && !options.is_weighted()
}

/// The layout of metrics from the input with the index `source`. The options that name columns do not apply, except that
/// `--value` chooses among the metrics and `--tag` among the labels.
pub(super) fn layout(
    source: u32,
    times: Option<Times>,
    options: &InputOptions,
) -> Result<Layout, InferError> {
    if !suit(options) {
        return Err(InferError::NeedsOption(
            "a metric's sample is one number, and this job's records have more columns".into(),
        ));
    }
    let names = Vec::from(COLUMNS.map(str::to_owned));
    let fields = names.iter().cloned().zip(0..).collect();
    let roles = Roles {
        key: vec![SERIES_COLUMN],
        time: Vec::from_iter(times.is_some().then_some(TIME_COLUMN)),
        values: vec![VALUE_COLUMN],
        ..Roles::default()
    };
    let numbers = Numbers::new(Some(DecimalMark::Point), &options.missing);
    let mut layout = Layout::new(
        source,
        Syntax::Metrics,
        (names, fields),
        roles,
        (numbers, times),
        RowKind::Metric,
        options,
    )?;
    // These columns come last, so that no expression takes one for its label.
    for tag in options.tags() {
        let column = layout.names.iter().position(|name| *name == tag).unwrap_or(layout.names.len());
        if column == layout.names.len() {
            layout.names.push(tag);
        }
        layout.roles.tags.push(column);
    }
    let is_idle = |column: &usize| {
        *column >= COLUMNS.len()
            && !layout.roles.tags.contains(column)
            && layout.shaping.read_columns().all(|read| read != *column)
    };
    if let Some(column) = layout.shaping.derived_columns().find(is_idle) {
        return Err(InferError::NeedsOption(format!(
            "nothing uses the derived column {:?}; a metric's number is changed by --derive 'value = …'",
            layout.names[column]
        )));
    }
    layout.wanted_metrics =
        options.named_values().filter(|&name| name != "value").map(WildMatch::new).collect();
    Ok(layout)
}
