//! One worker's reply to an inquiry.

use serde::Serialize;
use serde_json::value::RawValue;

use super::inquiry::{Detailed, Inquiry, KeyList, KeyOrder, KeySearch, KeyState, Listed, OperatorCensus};
use super::portrait::portrait;
use super::sheet::Sheet;
use super::summary::score;
use crate::engine::{KeyView, Shard, Stage};
use crate::record::{Counters, write_time};
use crate::{Capability, Clock};

/// There is none about a key that it does not have.
pub(super) fn survey(
    inquiry: &Inquiry,
    stages: &[Stage],
    shards: &mut [Shard],
    tallies: &[Counters],
) -> Option<String> {
    match inquiry {
        Inquiry::Census => json(Vec::from_iter(shards.iter_mut().zip(tallies).map(census))),
        Inquiry::Keys(search) => {
            let monitor = stages.iter().position(|stage| {
                stage.operator.has(Capability::Alerts) || stage.operator.has(Capability::AnomalyScore)
            });
            json(list(search, &mut shards[monitor.unwrap_or(0)]))
        }
        Inquiry::Key(name) => {
            let states =
                stages.iter().zip(shards).filter_map(|(stage, shard)| Some(state(stage, shard.view(name)?)));
            let operators = Some(Vec::from_iter(states)).filter(|states| !states.is_empty())?;
            json(Detailed { key: name.clone(), operators })
        }
        Inquiry::Portrait(name, value) => {
            let keys = Vec::from_iter(shards.iter_mut().filter_map(|shard| shard.view(name)));
            json(portrait(Some(keys).filter(|keys| !keys.is_empty())?, value.as_deref()))
        }
    }
}

fn json(reply: impl Serialize) -> Option<String> {
    Some(serde_json::to_string(&reply).expect("a reply is plain data"))
}

fn is_in_alert(key: &KeyView<'_>) -> bool {
    key.open_alert().is_some()
}

fn census((shard, &counters): (&mut Shard, &Counters)) -> OperatorCensus {
    let mut census = OperatorCensus { counters, ..OperatorCensus::default() };
    shard.view_each(|mut key| {
        census.keys += 1;
        census.warming_up += usize::from(key.is_warming_up());
        census.alerts += usize::from(is_in_alert(&key));
    });
    census
}

fn list(KeySearch { text, order, after, limit }: &KeySearch, shard: &mut Shard) -> KeyList {
    let (mut list, mut best, mut buffer) = (KeyList::default(), Vec::<(String, _, _)>::new(), Vec::new());
    let trim = |best: &mut Vec<(String, bool, Option<f64>)>| {
        best.sort_by(|a, b| order.compare((&a.0, a.1, a.2), (&b.0, b.1, b.2)));
        best.truncate(*limit);
    };
    shard.view_each(|key| {
        list.total += 1;
        let mut texts = [key.name].into_iter().chain(key.tags().iter());
        if text.is_empty() || texts.any(|own| own.to_lowercase().contains(text)) {
            list.matching += 1;
            if after.as_deref().is_none_or(|after| key.name > after) {
                let score = (*order == KeyOrder::Score).then(|| score(&key, &mut buffer)).flatten();
                best.push((key.name.to_owned(), is_in_alert(&key), score));
            }
            if best.len() > 2 * limit {
                trim(&mut best);
            }
        }
    });
    trim(&mut best);
    KeyList {
        keys: best.iter().filter_map(|(name, ..)| Some(listed(&mut shard.view(name)?))).collect(),
        ..list
    }
}

fn time(key: &KeyView<'_>, time: Option<&i64>) -> Option<Box<RawValue>> {
    let (clock, mut text) = (key.operator.schema().clock, Vec::new());
    write_time(&mut text, *time?, clock, key.places());
    let text = String::from_utf8_lossy(&text);
    RawValue::from_string(if clock == Clock::Dates { format!("\"{text}\"") } else { text.into_owned() }).ok()
}

fn listed(key: &mut KeyView<'_>) -> Listed {
    let tags = key.operator.schema().tags.iter().cloned().zip(key.tags().iter().map(str::to_owned));
    Listed {
        key: key.name.to_owned(),
        score: score(key, &mut Vec::new()),
        alert: is_in_alert(key),
        status: key.status().to_string(),
        time: time(key, key.window.times().last()),
        records: key.window.len(),
        tags: tags.filter(|(_, text)| !text.is_empty()).collect(),
    }
}

fn state(stage: &Stage, mut key: KeyView<'_>) -> KeyState {
    let (schema, window) = (key.operator.schema(), key.window);
    let mut sheet = Sheet::new("", &[], schema.clock, key.places());
    key.present().iter().for_each(|row| sheet.end_with(stage.operator.columns(), row));
    let newest = (0..window.dimensions()).map(|column| window.column(column).last().copied());
    KeyState {
        operator: stage.name.clone(),
        since: time(&key, window.times().first()),
        values: schema.values.iter().cloned().zip(newest).collect(),
        rows: sheet.rows.iter().filter_map(|row| RawValue::from_string(row.json.to_string()).ok()).collect(),
        listed: listed(&mut key),
    }
}
