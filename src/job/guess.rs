//! Checks an operator's settings on guessed columns, before any record has shown the real ones.

use super::StagePlan;
use crate::error::Error;
use crate::input::InputOptions;
use crate::{Clock, Operator, Schema, limits};

/// The start of the name of a column that nobody has named.
const UNNAMED: char = '\u{fffd}';

/// What is known of a stage's columns.
#[derive(Default)]
pub(crate) struct KnownColumns {
    pub(crate) values: Vec<String>,
    pub(crate) tags: Vec<String>,
    pub(crate) is_weighted: bool,
}

impl StagePlan {
    /// Builds the operator on the first schema that has the `known` columns and that it accepts. If it accepts none, the
    /// error is that of the first schema, which is the likeliest.
    pub(crate) fn guess(&self, known: KnownColumns, options: &InputOptions) -> Result<Operator, Error> {
        let wanted = &self.wanted;
        let extra: Vec<_> = wanted.extra.iter().map(|(_, name)| name.clone()).collect();
        let mut texts: Vec<_> = wanted.label.iter().cloned().collect();
        for (_, list) in &wanted.texts {
            texts.extend(split_names(list));
        }
        let mut named = known.values;
        named.retain(|name| !texts.contains(name));
        let candidates = if named.is_empty() {
            (1..=limits::DIMENSIONS).map(unnamed_columns).collect()
        } else {
            vec![named]
        };

        let mut first_error = None;
        for values in candidates {
            for clock in [Clock::Dates, Clock::Numbers { decimals: 9 }] {
                let mut schema = Schema::new(values.iter().chain(&extra), clock);
                schema.texts = texts.clone();
                schema.tags = known.tags.clone();
                // The first records may be metrics.
                schema.has_labels = true;
                schema.weighted = known.is_weighted;
                match (self.build)(schema, options) {
                    Ok((operator, _)) => return Ok(operator),
                    Err(error) => first_error = first_error.or(Some(error)),
                }
            }
        }
        Err(first_error.expect("at least one schema was tried"))
    }
}

/// Whether an error speaks of a column whose name was made up, and so may be no mistake.
pub(crate) fn is_guessed(error: &Error) -> bool {
    error.to_string().contains(UNNAMED)
}

fn unnamed_columns(count: usize) -> Vec<String> {
    (0..count).map(|column| format!("{UNNAMED}{column}")).collect()
}

pub(crate) fn split_names(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(|name| name.trim().to_owned())
}
