//! Checks an operator's settings before its columns are known, as those of a live input are not.

use super::table::Table;
use crate::engine::Stage;
use crate::error::Error;
use crate::input::InputOptions;
use crate::job::StagePlan;
use crate::{Clock, Schema, limits};

/// The start of the name of a column that neither the file nor an input has named.
const UNNAMED: char = '\u{fffd}';

/// The stage on the first schema that agrees with the file and suits it. If none does, the error
/// is that of the likeliest.
pub(super) fn guess(
    operator: &Table,
    source: Option<&Table>,
    plan: &StagePlan,
    options: &InputOptions,
) -> Result<Stage, Error> {
    let (wanted, of_source) =
        (&plan.wanted, |key| source.map_or(Vec::new(), |source| columns(&source.texts(key))));
    let extra = Vec::from_iter(wanted.extra.iter().map(|(_, name)| name.clone()));
    let discrete = columns(&Vec::from_iter(wanted.texts.iter().map(|(_, list)| list.clone())));
    let texts = Vec::from_iter(wanted.label.iter().cloned().chain(discrete));
    let mut named = match operator.mentions("value") {
        _ if source.is_some_and(|source| source.is_set("wide")) => vec!["value".to_owned()],
        true => columns(&operator.texts("value")),
        false => Vec::from_iter(of_source("value").into_iter().filter(|name| !extra.contains(name))),
    };
    named.retain(|name| !texts.contains(name));
    let unnamed = |count| Vec::from_iter((0..count).map(|column| format!("{UNNAMED}{column}")));
    let choices =
        if named.is_empty() { (1..=limits::DIMENSIONS).map(unnamed).collect() } else { vec![named] };

    let mut first = None;
    for values in choices {
        for clock in [Clock::Dates, Clock::Numbers { decimals: 9 }] {
            let mut schema = Schema::new(values.iter().chain(&extra), clock);
            (schema.texts, schema.tags) = (texts.clone(), of_source("tag"));
            schema.weighted = !of_source("weight").is_empty();
            match (plan.build)(schema, options) {
                Ok((operator, _)) => {
                    return Ok(Stage {
                        name: plan.identity.name.clone(),
                        operator,
                        source: plan.source,
                        upstream: plan.upstream,
                        projection: None,
                    });
                }
                Err(error) => _ = first.get_or_insert(error),
            }
        }
    }
    Err(first.expect("at least one schema was tried"))
}

/// Whether an error speaks of a column whose name was made up, and so may be no mistake.
pub(super) fn is_guessed(error: &Error) -> bool {
    error.to_string().contains(UNNAMED)
}

fn columns(lists: &[String]) -> Vec<String> {
    lists.iter().flat_map(|list| list.split(',')).map(|name| name.trim().to_owned()).collect()
}
