//! One worker's reply to a lookup.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;

use super::alerts::{Survey, find_alerts};
use super::chart::KeyChart;
use super::gauges::stage_gauges;
use super::pictures::KeyPictures;
use super::search::Words;
use super::{
    KeyDetails, KeyInOperator, KeyList, KeyOrder, KeySearch, KeySummary, Lookup, OperatorStats, SortFields,
};
use crate::engine::{KeyView, Shard, Stage};
use crate::query::json_row::{JsonRowWriter, write_json_time};
use crate::query::ranking::anomaly_score;
use crate::record::Counters;
use crate::{Capability, Clock};

/// The reply as JSON, or `None` if the lookup is about a key that this worker does not have.
/// There are `shards` and `counters` for each of the `stages`.
pub(in crate::query) fn reply(
    lookup: &Lookup,
    stages: &[Stage],
    shards: &mut [Shard],
    counters: &[Counters],
) -> Option<String> {
    match lookup {
        Lookup::Stats => {
            let mut stats = Vec::new();
            for (shard, &counters) in shards.iter_mut().zip(counters) {
                stats.push(operator_stats(shard, counters));
            }
            Some(to_json(&stats))
        }
        Lookup::Keys(search) => Some(to_json(&list_keys(search, &mut shards[listed_stage(stages)]))),
        Lookup::Key(name) => {
            let mut operators = Vec::new();
            for (stage, shard) in stages.iter().zip(shards) {
                if let Some(key) = shard.view(name) {
                    operators.push(key_in_operator(stage, key));
                }
            }
            if operators.is_empty() {
                return None;
            }
            Some(to_json(&KeyDetails { key: name.clone(), operators }))
        }
        Lookup::Chart(request) => {
            Some(to_json(&KeyChart::new(views(&request.key, stages, shards)?, request)))
        }
        Lookup::Pictures(name) => {
            let mut pictures = KeyPictures::default();
            for (operator, mut key) in views(name, stages, shards)? {
                pictures.add(operator, &mut key);
            }
            Some(to_json(&pictures))
        }
        Lookup::Alerts(search) => Some(to_json(&find_alerts(search, stages, shards))),
        Lookup::Survey(stage, selector) => Some(to_json(&Survey::of(selector, &mut shards[*stage]))),
        Lookup::Silences(stage) => Some(to_json(&shards[*stage].silences.list())),
        Lookup::Gauges(limit) => {
            let gauges = stages.iter().zip(shards).map(|(stage, shard)| stage_gauges(stage, shard, *limit));
            Some(to_json(&Vec::from_iter(gauges)))
        }
    }
}

/// The key with this `name` in each stage that has it, after the stage's name, if any has.
fn views<'a>(
    name: &str,
    stages: &'a [Stage],
    shards: &'a mut [Shard],
) -> Option<Vec<(&'a str, KeyView<'a>)>> {
    let found = Vec::from_iter(
        stages.iter().zip(shards).filter_map(|(stage, shard)| Some((&*stage.name, shard.view(name)?))),
    );
    (!found.is_empty()).then_some(found)
}

pub(in crate::query) fn to_json(reply: &impl Serialize) -> String {
    serde_json::to_string(reply).expect("a reply is plain data")
}

fn operator_stats(shard: &mut Shard, counters: Counters) -> OperatorStats {
    let mut stats = OperatorStats { counters, ..OperatorStats::default() };
    shard.view_each(|mut key| {
        stats.keys += 1;
        stats.warming_up += usize::from(key.is_warming_up());
        stats.held += u64::from(key.held_time().is_some());
        stats.alerts += usize::from(key.open_alert().is_some());
    });
    stats
}

/// The stage whose keys are listed: the first that raises alerts, or else that has a score, or else the first
/// that has been built.
fn listed_stage(stages: &[Stage]) -> usize {
    for capability in [Capability::Alerts, Capability::AnomalyScore] {
        if let Some(index) = stages.iter().position(|stage| stage.operator.has(capability)) {
            return index;
        }
    }
    stages.iter().position(|stage| stage.unbuilt.is_none()).unwrap_or(0)
}

/// A key that matches a search, and may be among those listed.
struct Match {
    name: String,
    is_in_alert: bool,
    /// Computed only if it decides the order.
    score: Option<f64>,
}

impl Match {
    fn sort_fields(&self) -> SortFields<'_> {
        SortFields { name: &self.name, is_in_alert: self.is_in_alert, score: self.score }
    }
}

fn list_keys(search: &KeySearch, shard: &mut Shard) -> KeyList {
    let mut list = KeyList::default();
    let mut matches = Vec::new();
    let mut buffer = Vec::new();
    let mut words = Words::new(&search.text);
    shard.view_each(|mut key| {
        list.total += 1;
        let Some(is_whole_name) = words.find_in(&key) else { return };
        if is_whole_name {
            list.offer_exact(key_summary(&mut key), search);
        }
        list.matching += 1;
        if search.after.as_deref().is_some_and(|after| key.name <= after) {
            return;
        }
        let score = if search.order == KeyOrder::Score { anomaly_score(&key, &mut buffer) } else { None };
        matches.push(Match { name: key.name.to_owned(), is_in_alert: key.open_alert().is_some(), score });
        // This bounds the memory by the limit, and not by the number of keys.
        if matches.len() > 2 * search.limit {
            keep_first(&mut matches, search);
        }
    });
    keep_first(&mut matches, search);
    for found in matches {
        if let Some(mut key) = shard.view(&found.name) {
            list.keys.push(key_summary(&mut key));
        }
    }
    list
}

fn keep_first(matches: &mut Vec<Match>, search: &KeySearch) {
    matches.sort_by(|a, b| search.order.compare(a.sort_fields(), b.sort_fields()));
    matches.truncate(search.limit);
}

pub(super) fn json_time(key: &KeyView<'_>, time: i64) -> Option<Box<RawValue>> {
    json_time_on(time, key.operator.schema().clock, key.places())
}

/// A `time` on a `clock`, with at least so many `places` after the point if it is a number.
pub(crate) fn json_time_on(time: i64, clock: Clock, places: u8) -> Option<Box<RawValue>> {
    let mut json = Vec::new();
    write_json_time(&mut json, time, clock, places);
    serde_json::from_slice(&json).ok()
}

/// The tags that a key has a value for.
pub(super) fn tags_of(key: &KeyView<'_>) -> IndexMap<String, String> {
    key.operator.schema().tags_of(key.name, key.tags()).into_iter().collect()
}

fn key_summary(key: &mut KeyView<'_>) -> KeySummary {
    KeySummary {
        key: key.name.to_owned(),
        score: anomaly_score(key, &mut Vec::new()),
        alert: key.open_alert().is_some(),
        status: key.status().to_string(),
        time: key.window.times().last().and_then(|&time| json_time(key, time)),
        records: key.window.len(),
        tags: tags_of(key),
    }
}

fn key_in_operator(stage: &Stage, mut key: KeyView<'_>) -> KeyInOperator {
    let schema = key.operator.schema();
    let window = key.window;
    let mut writer = JsonRowWriter::new("", &[], schema.clock, key.places());
    writer.estimator_rows(stage.operator.columns(), &key.present());
    let rows = writer.finish().iter().filter_map(|row| serde_json::from_str(&row.json).ok()).collect();
    let newest_values = (0..window.dimensions()).map(|column| window.column(column).last().copied());
    KeyInOperator {
        operator: stage.name.clone(),
        since: window.times().first().and_then(|&time| json_time(&key, time)),
        values: schema.values.iter().cloned().zip(newest_values).collect(),
        held: key.held_time().and_then(|time| json_time(&key, time)),
        unlearned: key.unlearned(),
        rows,
        state: key_summary(&mut key),
    }
}
