//! Infers how an input is read from a fixed prefix of it, or says which option would decide.
//!
//! A [`sample`] splits the prefix into cells, with the help of [`table`] for delimited text. Then
//! [`columns`] gives each column its role, and [`decimals`] and [`dates`] decide how cells are read.

mod columns;
mod date_evidence;
mod dates;
mod decimals;
mod doubts;
mod kind;
mod message;
pub(super) mod names;
mod review;
mod sample;
mod suspicions;
mod table;

use super::InputOptions;
use super::layout::Layout;
use super::metrics;
use super::syntax::Syntax;
pub(super) use date_evidence::DateEvidence;
use dates::DateScan;
pub(super) use doubts::Doubts;
pub(super) use message::{MessageLayout, NameAsKey, message_layout, unread_fields};
pub(crate) use names::find_columns;
pub(super) use review::{describe, is_newest_first, notes};
pub(super) use sample::{RowSample, most_sampled_rows};
pub(super) use suspicions::warnings;

/// Why a prefix does not show how its input is read.
#[derive(Debug, thiserror::Error)]
pub(super) enum InferError {
    #[error("it has no rows")]
    NoRows,
    /// More rows may decide the matter.
    #[error("{0}")]
    NeedsMoreRows(String),
    /// Only an option can decide the matter.
    #[error("{0}")]
    NeedsOption(String),
}

/// Chooses the columns, and how their cells are read, for the input with the index `source`.
pub(super) fn layout(
    sample: &mut RowSample,
    source: u32,
    options: &InputOptions,
    scan: DateScan<'_>,
) -> Result<Layout, InferError> {
    if sample.syntax == Syntax::Metrics {
        let layout = metrics::layout(source, dates::metric_times(sample, options), options)?;
        sample.names.clone_from(&layout.names);
        return Ok(layout);
    }
    sample.derive(options)?;
    let roles = columns::roles(sample, options)?;
    let mut numbers = decimals::numbers(sample, &roles, options)?;
    numbers.spellings.clone_from(&sample.spellings);
    let times =
        if roles.time.is_empty() { None } else { Some(dates::times(sample, &roles.time, options, scan)?) };
    let columns = (sample.names.clone(), sample.fields.clone());
    let layout = Layout::new(source, sample.syntax, columns, roles, (numbers, times), sample.kind, options)?;
    Ok(Layout { derived: sample.added.clone(), ..layout })
}
