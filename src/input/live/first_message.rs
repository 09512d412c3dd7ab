//! The columns that a message gives a job that has no history.

use super::PostSyntax;
use super::body::Body;
use super::delivery::{Delivery, Message};
use super::dialect::{precision_of, splits_fields, with_precision};
use crate::Clock;
use crate::error::Error;
use crate::input::infer::{MessageLayout, describe, message_layout, names};
use crate::input::{InputOptions, ResolvedColumns, metrics};

/// Fails if the job cannot run on these columns.
pub(crate) type ColumnCheck<'a> = &'a dyn Fn(&ResolvedColumns, &InputOptions) -> Result<(), Error>;

/// The columns of the delivery's first usable message, with a description of them for the user. If no
/// message is usable, the error says why the last one is not.
pub(super) fn columns_of_delivery(
    delivery: &Delivery,
    options: &InputOptions,
    check: ColumnCheck<'_>,
) -> Result<(ResolvedColumns, String), String> {
    let precision = precision_of(delivery.syntax);
    if delivery.samples.is_some() || (precision.is_some() && splits_fields(options)) {
        metrics::layout(0, None, options).map_err(|error| error.to_string())?;
        let columns = ResolvedColumns::of_metrics(options, Clock::Dates);
        let description = if precision.is_some() {
            "line protocol, with a series for each field"
        } else {
            metrics::DESCRIPTION
        };
        return checked(columns, description.to_owned(), options, check);
    }
    let options = &with_precision(options, precision);
    let mut last_problem = String::new();
    for message in delivery.messages() {
        match columns_of_message(message, delivery.syntax, options, check) {
            Ok(found) => return Ok(found),
            Err(problem) => last_problem = problem,
        }
    }
    Err(last_problem)
}

fn columns_of_message(
    message: Message<'_>,
    syntax: Option<PostSyntax>,
    options: &InputOptions,
    check: ColumnCheck<'_>,
) -> Result<(ResolvedColumns, String), String> {
    let body = Body::new(message, syntax, options)?;
    let mut sample = body.sample(body.rows(), options)?;
    if sample.rows.is_empty() {
        return Err("it has no row that is a number, JSON, line protocol, or CSV under a header".into());
    }
    let found =
        message_layout(&mut sample, options, None, message.name_as_key).map_err(|error| error.to_string())?;
    let first = found.parse(message.name, body.rows(), body.data_line);
    let MessageLayout { layout, name_is_key, .. } = found;
    // On a broker, the device that is not wanted may have other fields than those that are.
    let is_dropped = first.counters.dropped > 0;
    if first.readings.len() == 0 && !(is_dropped && (options.wide || message.name.is_empty())) {
        return Err(match first.rejects.first() {
            Some(reject) => reject.detail.clone(),
            None if is_dropped => "--where drops it".into(),
            None => {
                let wanted = names::list(&layout.names, layout.roles.values.clone());
                let is_filled = |&column: &usize| sample.rows.iter().any(|row| !row[column].is_empty());
                let filled = names::list(&sample.names, (0..sample.names.len()).filter(is_filled));
                format!("its values are missing: it has no number in {wanted}, and has {filled}; see --value")
            }
        });
    }
    let mut columns = layout.resolved_columns(options, layout.is_dated(&first), false);
    if first.readings.len() == 0 {
        // No time has been read that could show otherwise.
        columns.dated = true;
    }
    let mut description = describe(&sample, &layout);

    // Later messages may bring a time or a key of their own.
    let wants_no_time = options.time.iter().any(|name| name.eq_ignore_ascii_case("none"));
    if columns.clock == Clock::Positions && !wants_no_time {
        columns.time = options.time.clone();
        columns.clock = Clock::Dates;
        columns.dated = true;
        description = description.replacen("no time column", "the time of arrival", 1);
    }
    if name_is_key || (options.key.is_empty() && layout.roles.key.is_empty() && !sample.has_key_name()) {
        columns.key.clear();
    }
    if name_is_key {
        description = description.replacen("no key column", &format!("keys such as {:?}", message.name), 1);
    }
    checked(columns, description, options, check)
}

fn checked(
    columns: ResolvedColumns,
    description: String,
    options: &InputOptions,
    check: ColumnCheck<'_>,
) -> Result<(ResolvedColumns, String), String> {
    let mut adopted = options.clone();
    adopted.adopt(&columns);
    check(&columns, &adopted).map_err(|error| error.to_string())?;
    Ok((columns, description))
}
