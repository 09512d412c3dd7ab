//! Infers how an input is read from a fixed prefix of it, or says which option would decide.
//!
//! A [`sample`] splits the prefix into cells, with the help of [`table`] for delimited text. Then
//! [`columns`] gives each column its role, and [`decimals`] and [`dates`] decide how cells are read.

mod columns;
mod date_evidence;
mod dates;
mod decimals;
mod kind;
mod message;
pub(super) mod names;
mod review;
mod sample;
mod table;

use super::InputOptions;
use super::layout::Layout;
pub(super) use date_evidence::DateEvidence;
use dates::DateScan;
pub(super) use message::{MessageLayout, NameAsKey, message_layout};
pub(crate) use names::find_columns;
pub(super) use review::{describe, is_newest_first, warnings};
pub(super) use sample::{RowSample, most_sampled_rows};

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
    sample: &RowSample,
    source: u32,
    options: &InputOptions,
    scan: DateScan<'_>,
) -> Result<Layout, InferError> {
    let roles = columns::roles(sample, options)?;
    let numbers = decimals::numbers(sample, &roles, options)?;
    let times =
        if roles.time.is_empty() { None } else { Some(dates::times(sample, &roles.time, options, scan)?) };
    Ok(Layout {
        source,
        syntax: sample.syntax,
        names: sample.names.clone(),
        fields: sample.fields.clone(),
        roles,
        wide: options.wide,
        wanted: options.wanted.clone(),
        numbers,
        times,
    })
}
