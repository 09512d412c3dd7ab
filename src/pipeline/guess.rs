//! Checks an operator's settings on guessed columns. A live input's columns are not known until its
//! first records come.

use super::table::TomlTable;
use crate::engine::Stage;
use crate::error::Error;
use crate::input::InputOptions;
use crate::job::StagePlan;
use crate::{Clock, Schema, limits};

/// The start of the name of a column that neither the file nor an input has named.
const UNNAMED: char = '\u{fffd}';

/// Builds the stage on the first schema that agrees with the file and that the operator accepts. If
/// it accepts none, the error is that of the first schema, which is the likeliest.
pub(super) fn guess(
    operator: &TomlTable,
    source: Option<&TomlTable>,
    plan: &StagePlan,
    options: &InputOptions,
) -> Result<Stage, Error> {
    let wanted = &plan.wanted;
    let extra: Vec<_> = wanted.extra.iter().map(|(_, name)| name.clone()).collect();
    let mut texts: Vec<_> = wanted.label.iter().cloned().collect();
    for (_, list) in &wanted.texts {
        texts.extend(split_names(list));
    }
    let mut named = value_columns(operator, source, &extra);
    named.retain(|name| !texts.contains(name));
    let candidates =
        if named.is_empty() { (1..=limits::DIMENSIONS).map(unnamed_columns).collect() } else { vec![named] };

    let mut first_error = None;
    for values in candidates {
        for clock in [Clock::Dates, Clock::Numbers { decimals: 9 }] {
            let mut schema = Schema::new(values.iter().chain(&extra), clock);
            schema.texts = texts.clone();
            if let Some(source) = source {
                schema.tags = columns(source, "tag");
                schema.weighted = !columns(source, "weight").is_empty();
            }
            match (plan.build)(schema, options) {
                Ok((operator, _)) => {
                    return Ok(Stage {
                        name: plan.identity.name.clone(),
                        operator,
                        source: plan.source,
                        upstream: plan.upstream,
                        projection: None,
                        unbuilt: None,
                    });
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
    }
    Err(first_error.expect("at least one schema was tried"))
}

/// Whether an error speaks of a column whose name was made up, and so may be no mistake.
pub(super) fn is_guessed(error: &Error) -> bool {
    error.to_string().contains(UNNAMED)
}

/// The value columns that the file names for an operator, if any. The source's `extra` columns are
/// read for another purpose.
fn value_columns(operator: &TomlTable, source: Option<&TomlTable>, extra: &[String]) -> Vec<String> {
    match source {
        Some(source) if source.is_set("wide") => vec!["value".to_owned()],
        _ if operator.mentions("value") => columns(operator, "value"),
        Some(source) => columns(source, "value").into_iter().filter(|name| !extra.contains(name)).collect(),
        None => Vec::new(),
    }
}

fn unnamed_columns(count: usize) -> Vec<String> {
    (0..count).map(|column| format!("{UNNAMED}{column}")).collect()
}

/// The names of the columns that a table lists under `key`.
fn columns(table: &TomlTable, key: &str) -> Vec<String> {
    table.texts(key).iter().flat_map(|list| split_names(list)).collect()
}

fn split_names(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(|name| name.trim().to_owned())
}
