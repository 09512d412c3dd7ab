//! What decides the meaning of an operator's saved keys, and how two operators differ in that.

use std::collections::BTreeMap;
use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::settings::Timing;
use super::{Operator, Projection, WindowSetting};
use crate::{Aggregate, Clock, Inputs, OnChange, Options, Schema, Settings, WindowSize};

/// An operator as its saved state records it, in JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Description {
    pub(crate) estimator: String,
    /// The version of the layout of the estimator's state.
    pub(crate) version: u32,
    /// The columns of its records, as in [`Schema`].
    pub(crate) values: Vec<String>,
    pub(crate) texts: Vec<String>,
    pub(crate) tags: Vec<String>,
    /// So many of the last values are named by the estimator's own options.
    #[serde(default)]
    pub(crate) extra_values: usize,
    pub(crate) weighted: bool,
    pub(crate) output_columns: Vec<String>,
    pub(crate) options: SavedOptions,
}

/// The resolved value of each option that has one, defaults included, by its long name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedOptions(BTreeMap<String, String>);

/// An option whose value is not the saved one.
#[derive(Clone, Debug)]
pub(crate) struct OptionChange {
    pub(crate) name: String,
    /// The option's value then and now. That of a switch that is on is empty.
    then: Option<String>,
    now: Option<String>,
    pub(crate) on_change: OnChange,
}

impl Description {
    pub(crate) fn of(operator: &Operator) -> Self {
        Self {
            estimator: operator.kind().to_owned(),
            version: operator.version(),
            values: operator.schema.values.clone(),
            texts: operator.schema.texts.clone(),
            tags: operator.schema.tags.clone(),
            extra_values: operator.inputs.extra.len(),
            weighted: operator.schema.weighted,
            output_columns: operator.column_names(),
            options: SavedOptions::of(&operator.options),
        }
    }

    /// Whether the records of both have the same columns.
    pub(crate) fn has_columns_of(&self, other: &Self) -> bool {
        self.values == other.values
            && self.texts == other.texts
            && self.tags == other.tags
            && self.weighted == other.weighted
    }

    /// The names of the columns of its records, for a message.
    pub(crate) fn column_list(&self) -> String {
        [&self.values[..], &self.texts].concat().join(", ")
    }

    /// Whether a key keeps its newest score until its last rows are written, if the estimator scores records.
    pub(super) fn keeps_scores(&self) -> bool {
        self.options.get("emit") == Some("last") && self.options.get("at").is_none()
    }

    pub(super) fn resamples(&self) -> bool {
        self.options.get("resample").is_some()
    }

    /// How its open intervals are aggregated, as far as their records go.
    pub(super) fn aggregation(&self) -> Timing {
        let named = self.options.get("resample").and_then(|resample| resample.rsplit(' ').next());
        let aggregate = named.and_then(|name| Aggregate::from_str(name, false).ok()).unwrap_or_default();
        let own_columns = self.values.len().saturating_sub(self.extra_values);
        let plain = Settings::default().timing(&Schema::new(&self.values, Clock::Dates), &Inputs::default());
        Timing { aggregate, own_columns, ..plain.expect("the default settings suit any schema") }
    }

    pub(crate) fn window(&self) -> Option<WindowSize> {
        let setting: WindowSetting = self.options.get("window")?.parse().ok()?;
        // A saved span has its unit, so any clock with a time column reads it alike.
        setting.size(Clock::Dates).ok()
    }

    /// Where the columns that `wanted` reads are in these records, if they are all there, and the records have
    /// not been resampled to another grid.
    pub(crate) fn projection_for(&self, wanted: &Self) -> Option<Projection> {
        let is_alike = self.tags == wanted.tags
            && self.weighted == wanted.weighted
            && (!self.resamples() || self.options.get("resample") == wanted.options.get("resample"));
        if !is_alike {
            return None;
        }
        let places = |names: &[String], among: &[String]| -> Option<Vec<usize>> {
            names.iter().map(|name| among.iter().position(|other| other == name)).collect()
        };
        let mut texts = places(&wanted.texts, &self.texts)?;
        texts.extend(self.texts.len()..self.texts.len() + self.tags.len());
        Some(Projection { values: places(&wanted.values, &self.values)?, texts, ..Projection::default() })
    }
}

impl SavedOptions {
    pub(crate) fn of(options: &Options) -> Self {
        let mut saved = BTreeMap::new();
        for (name, value, _) in options.iter() {
            if let Some(value) = value {
                saved.insert(name.to_owned(), value.to_owned());
            }
        }
        Self(saved)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The options that have other values `now`.
    pub(crate) fn changes(&self, now: &Options) -> Vec<OptionChange> {
        let mut changes = Vec::new();
        for (name, value, on_change) in now.iter() {
            if self.get(name) != value {
                changes.push(OptionChange::new(name, self.get(name), value, on_change));
            }
        }
        changes
    }
}

impl fmt::Display for SavedOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = Vec::from_iter(self.0.iter().map(|(name, value)| as_typed(name, Some(value))));
        f.write_str(&options.join(" "))
    }
}

impl OptionChange {
    pub(crate) fn new(name: &str, then: Option<&str>, now: Option<&str>, on_change: OnChange) -> Self {
        Self { name: name.to_owned(), then: then.map(str::to_owned), now: now.map(str::to_owned), on_change }
    }

    /// The option then and now, as a user would type it.
    pub(crate) fn typed(&self) -> [String; 2] {
        [&self.then, &self.now].map(|value| as_typed(&self.name, value.as_deref()))
    }
}

impl fmt::Display for OptionChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let then = match (self.then.as_deref(), self.now.as_deref()) {
            (None, Some("")) => "off",
            (None, _) => "not set",
            (Some(""), _) => "on",
            (Some(value), _) => value,
        };
        write!(f, "{} (was {then})", as_typed(&self.name, self.now.as_deref()))
    }
}

fn as_typed(name: &str, value: Option<&str>) -> String {
    match value {
        None => format!("no --{name}"),
        Some("") => format!("--{name}"),
        Some(value) => format!("--{name} {value}"),
    }
}
