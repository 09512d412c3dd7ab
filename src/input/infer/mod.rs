//! Settles how an input is read from a fixed prefix of it, or says which option would.

mod columns;
mod dates;
mod decimals;
mod message;
mod names;
mod review;
mod sample;
mod table;

use super::InputOptions;
use super::layout::Layout;
pub(super) use dates::{DateEvidence, Scan};
pub(super) use message::{Fit, fit};
pub(crate) use names::find_columns;
pub(super) use review::{describe, is_newest_first, warnings};
pub(super) use sample::Sample;

/// Why a prefix does not settle the matter.
#[derive(Debug, thiserror::Error)]
pub(super) enum Doubt {
    #[error("it has no rows")]
    Empty,
    /// More rows may settle it.
    #[error("{0}")]
    Early(String),
    /// Only an option can.
    #[error("{0}")]
    Ask(String),
}

/// Chooses the columns, and how their cells are read.
pub(super) fn layout(
    sample: &Sample,
    source: u32,
    options: &InputOptions,
    scan: Scan<'_>,
) -> Result<Layout, Doubt> {
    let roles = columns::roles(sample, options)?;
    let numbers = decimals::numbers(sample, &roles, options)?;
    let times =
        (!roles.time.is_empty()).then(|| dates::times(sample, &roles.time, options, scan)).transpose()?;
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
