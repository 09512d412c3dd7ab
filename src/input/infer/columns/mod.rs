//! Chooses the time, key and value columns that the options leave open.

mod key;
mod time;
mod values;

use std::collections::HashSet;

use super::kind::CellKind;
use super::{InferError, RowSample, names};
use crate::input::InputOptions;
use crate::input::layout::Roles;
use crate::input::shaping::RowKind;
use crate::input::syntax::{SERIES_FIELD, Syntax, TIME_FIELD};

pub(super) fn roles(sample: &RowSample, options: &InputOptions) -> Result<Roles, InferError> {
    let mut roles = named_roles(sample, options)?;
    assign_texts(sample, &mut roles, options)?;
    // An estimator that has discrete values to work on needs no number.
    let has_discrete = roles.texts.len() > usize::from(options.wanted.label.is_some());
    if options.time.is_empty() {
        let needs_value = roles.values.is_empty() && !has_discrete;
        roles.time = match line_protocol_column(sample, TIME_FIELD) {
            Some(column) => vec![column],
            // Each field is a series, even one that is as large as an epoch.
            None if sample.syntax == Syntax::LineProtocol && options.wide => Vec::new(),
            None => time::infer(sample, &free_untagged_columns(sample, &roles), needs_value, options)?,
        };
    }
    if options.key.is_empty() {
        roles.key = match line_protocol_column(sample, SERIES_FIELD) {
            Some(column) => vec![column],
            None => key::infer(sample, &free_columns(sample, &roles), &roles.time),
        };
    }
    if options.value.is_empty() && !options.valueless {
        let mut free = free_untagged_columns(sample, &roles);
        let tags = sample.tag_columns();
        free.retain(|column| !tags.contains(column));
        if has_discrete {
            free.retain(|&column| sample.spelling(column).is_none());
        }
        roles.values = match values::infer(sample, &free, options) {
            // A device may send a message that has no numbers.
            Err(InferError::NeedsMoreRows(_))
                if options.wide
                    && options.adopted.is_some()
                    && sample.kind == RowKind::Message
                    && sample.syntax.delimiter().is_none() =>
            {
                Vec::new()
            }
            Err(InferError::NeedsMoreRows(_)) if has_discrete => Vec::new(),
            values => values?,
        };
    }
    Ok(roles)
}

/// The roles that the options give, but for those of text.
fn named_roles(sample: &RowSample, options: &InputOptions) -> Result<Roles, InferError> {
    let mut roles = Roles::default();
    if let Some(name) = &options.weight {
        roles.weight = Some(names::find(&sample.names, name, "weight")?);
    }
    roles.time = names::find_all(&sample.names, &options.time, "time")?;
    roles.key = names::find_all(&sample.names, &options.key, "key")?;
    roles.values = names::find_all(&sample.names, &options.value, "value")?;
    for (option, name) in &options.wanted.extra {
        roles.extra.push(names::find(&sample.names, name, option)?);
    }
    roles.tags = names::find_all(&sample.names, &options.tag, "tag")?;
    for ((option, name), &column) in options.wanted.extra.iter().zip(&roles.extra) {
        if sample.kinds[column] == CellKind::Date {
            return Err(InferError::NeedsOption(format!(
                "--{option} {name:?} holds dates, which can only be the records' time; leave it out of --{option}, and see --help for how time is used"
            )));
        }
    }
    Ok(roles)
}

/// Finds the columns that the estimator reads as text, and takes them out of the values.
fn assign_texts(sample: &RowSample, roles: &mut Roles, options: &InputOptions) -> Result<(), InferError> {
    let wanted = &options.wanted;
    if let Some(name) = &wanted.label {
        roles.texts.push(names::find(&sample.names, name, "label")?);
    }
    let label = roles.texts.first().copied();
    for (option, list) in &wanted.texts {
        roles.texts.extend(names::find_all(&sample.names, std::slice::from_ref(list), option)?);
    }
    if let Some(label) = label
        && (roles.values.contains(&label) || roles.texts[1..].contains(&label))
    {
        return Err(InferError::NeedsOption(format!(
            "{:?} is the --label, so it cannot also predict it",
            sample.names[label]
        )));
    }
    roles.values.retain(|column| !roles.texts.contains(column));
    let worded = match &options.worded {
        Some(worded) => names::find_all(&sample.names, worded, "value")?,
        None if wanted.worded => {
            roles.values.iter().copied().filter(|&column| sample.kinds[column] == CellKind::Text).collect()
        }
        None => Vec::new(),
    };
    roles.values.retain(|column| !worded.contains(column));
    roles.worded = worded.len();
    roles.texts.extend(worded);
    Ok(())
}

/// The columns that have no role yet, or only that of a tag.
fn free_columns(sample: &RowSample, roles: &Roles) -> Vec<usize> {
    let Roles { time, key, values, extra, texts, weight, .. } = roles;
    let taken: HashSet<_> = [time, key, values, extra, texts].into_iter().flatten().chain(weight).collect();
    (0..sample.names.len()).filter(|column| !taken.contains(column)).collect()
}

/// A tag may be the key as well, but it is no time and no value.
fn free_untagged_columns(sample: &RowSample, roles: &Roles) -> Vec<usize> {
    let mut columns = free_columns(sample, roles);
    columns.retain(|column| !roles.tags.contains(column));
    columns
}

/// The column of one of line protocol's unnamed parts, if the sample fills it.
fn line_protocol_column(sample: &RowSample, field: &str) -> Option<usize> {
    let column = *sample.fields.get(field)?;
    (sample.syntax == Syntax::LineProtocol && sample.kinds[column] != CellKind::Missing).then_some(column)
}

/// Whether nine in ten of the steps go the same way. Restarts for a new key are the rest.
fn is_mostly_monotone(numbers: &[f64]) -> bool {
    let up = numbers.windows(2).filter(|pair| pair[0] < pair[1]).count();
    let down = numbers.windows(2).filter(|pair| pair[0] > pair[1]).count();
    9 * up.min(down) <= up.max(down)
}
