//! Questions about the job's keys that are asked once. Every worker replies for its own keys.
//!
//! The doc comments on types that derive `JsonSchema` are part of the OpenAPI document.

mod alerts;
mod chart;
mod gauges;
mod pictures;
mod reply;
mod search;

use std::cmp::Ordering;

use indexmap::IndexMap;
use kernelflow_operators::steering::Selector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::record::Counters;
pub(crate) use alerts::{AlertId, AlertSearch, AlertState, FoundAlerts, ListedAlert, Survey, stages_with};
pub(crate) use chart::{ChartRequest, KeyChart};
pub(crate) use gauges::StageGauges;
pub(crate) use pictures::KeyPictures;
pub(crate) use reply::json_time_on;
pub(super) use reply::{reply, to_json};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Lookup {
    Stats,
    Keys(KeySearch),
    Key(String),
    Chart(ChartRequest),
    Pictures(String),
    Alerts(AlertSearch),
    /// The keys of the stage with this index that a selector chooses.
    Survey(usize, Selector),
    /// The silences of the stage with this index, of which every worker has all.
    Silences(usize),
    /// The numbers of so many keys of each stage.
    Gauges(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeySearch {
    /// Words that a key's name and tags must hold between them.
    pub(crate) text: String,
    pub(crate) order: KeyOrder,
    /// Only keys that sort after this one are listed.
    pub(crate) after: Option<String>,
    pub(crate) limit: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum KeyOrder {
    #[default]
    Key,
    /// Keys in alert first, and then by falling score.
    Score,
}

/// What decides a key's position in a list.
#[derive(Clone, Copy)]
pub(super) struct SortFields<'a> {
    name: &'a str,
    is_in_alert: bool,
    score: Option<f64>,
}

impl KeyOrder {
    pub(super) fn compare(self, a: SortFields<'_>, b: SortFields<'_>) -> Ordering {
        let by_name = a.name.cmp(b.name);
        match self {
            Self::Key => by_name,
            Self::Score => {
                let by_score = b.score.partial_cmp(&a.score).unwrap_or(Ordering::Equal);
                b.is_in_alert.cmp(&a.is_in_alert).then(by_score).then(by_name)
            }
        }
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct KeyList {
    /// The live keys.
    pub(super) total: usize,
    /// The number of keys that match the search.
    pub(super) matching: usize,
    pub(super) keys: Vec<KeySummary>,
    /// The key whose whole name is the search, wherever it comes in the order. Left out if there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) exact: Option<KeySummary>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Listed")]
pub(super) struct KeySummary {
    key: String,
    /// How anomalous its newest record is.
    score: Option<f64>,
    alert: bool,
    status: String,
    /// The time of the key's newest record.
    time: Option<Box<RawValue>>,
    /// The number of records in the key's window.
    records: usize,
    tags: IndexMap<String, String>,
}

impl KeyList {
    /// Takes a key whose name is the `search` but for case and accents, unless it has one that is that to the letter.
    pub(super) fn offer_exact(&mut self, key: KeySummary, search: &KeySearch) {
        let rank = |key: &KeySummary| (key.key != search.text.trim(), key.key.clone());
        self.exact = self.exact.take().into_iter().chain([key]).min_by_key(rank);
    }
}

impl KeySummary {
    pub(super) fn sort_fields(&self) -> SortFields<'_> {
        SortFields { name: &self.key, is_in_alert: self.alert, score: self.score }
    }
}

/// A key's state in each operator that has it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Detailed")]
pub(crate) struct KeyDetails {
    key: String,
    operators: Vec<KeyInOperator>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "KeyState")]
struct KeyInOperator {
    operator: String,
    state: KeySummary,
    /// The time of the oldest record in its window.
    since: Option<Box<RawValue>>,
    /// The values of the key's newest record.
    values: IndexMap<String, Option<f64>>,
    /// The time of a record that has jumped far ahead, and waits for the key's next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    held: Option<Box<RawValue>>,
    /// What the operator cannot judge yet, in words. Left out if there is nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unlearned: Vec<String>,
    /// The operator's answer about its window, or about its newest record given that window.
    rows: Vec<Box<RawValue>>,
}

/// The counts of each operator, in the job's order.
pub(crate) type Stats = Vec<OperatorStats>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct OperatorStats {
    pub(crate) keys: usize,
    pub(crate) warming_up: usize,
    pub(crate) alerts: usize,
    /// The readings that wait for their keys' next records.
    pub(crate) held: u64,
    /// The readings since the job last started.
    pub(crate) counters: Counters,
}

impl OperatorStats {
    pub(super) fn add(&mut self, other: &Self) {
        self.keys += other.keys;
        self.warming_up += other.warming_up;
        self.alerts += other.alerts;
        self.held += other.held;
        self.counters.add(&other.counters);
    }
}
