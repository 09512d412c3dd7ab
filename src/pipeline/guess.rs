//! Checks an operator's settings on guessed columns. A live input's columns are not known until its
//! first records come.

use super::table::TomlTable;
use crate::engine::Stage;
use crate::error::Error;
use crate::input::InputOptions;
use crate::job::{KnownColumns, StagePlan, split_names};

/// Builds the stage on columns that agree with the file.
pub(super) fn guess(
    operator: &TomlTable,
    source: Option<&TomlTable>,
    plan: &StagePlan,
    options: &InputOptions,
) -> Result<Stage, Error> {
    let extra: Vec<_> = plan.wanted.extra.iter().map(|(_, name)| name.clone()).collect();
    let known = KnownColumns {
        values: value_columns(operator, source, &extra),
        tags: source.map_or(Vec::new(), |source| columns(source, "tag")),
        is_weighted: source.is_some_and(|source| !columns(source, "weight").is_empty()),
    };
    let stage = Stage::alone(plan.identity.name.clone(), plan.guess(known, options)?);
    Ok(Stage { source: plan.source, upstream: plan.upstream, ..stage })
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

/// The names of the columns that a table lists under `key`.
fn columns(table: &TomlTable, key: &str) -> Vec<String> {
    table.texts(key).iter().flat_map(|list| split_names(list)).collect()
}
