//! Questions about the job that are asked once. Every worker replies for its own keys.

use std::cmp::Ordering;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::manager::{QueryError, QueryManager};
use super::portrait::Portrait;
use crate::record::Counters;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Inquiry {
    Census,
    Keys(KeySearch),
    Key(String),
    /// A key, and one of its columns.
    Portrait(String, Option<String>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeySearch {
    /// In lower case. A key matches if its name or one of its tags holds this.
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

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct KeyList {
    /// The live keys.
    pub(super) total: usize,
    /// Those that match the search.
    pub(super) matching: usize,
    pub(super) keys: Vec<Listed>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Listed {
    pub(super) key: String,
    /// How anomalous its newest record is.
    pub(super) score: Option<f64>,
    pub(super) alert: bool,
    pub(super) status: String,
    /// Of its newest record.
    pub(super) time: Option<Box<RawValue>>,
    /// In its window.
    pub(super) records: usize,
    pub(super) tags: IndexMap<String, String>,
}

/// A key's state in each operator that has it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Detailed {
    pub(super) key: String,
    pub(super) operators: Vec<KeyState>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct KeyState {
    pub(super) operator: String,
    #[serde(rename = "state")]
    pub(super) listed: Listed,
    /// The time of the oldest record in its window.
    pub(super) since: Option<Box<RawValue>>,
    /// Those of its newest record.
    pub(super) values: IndexMap<String, Option<f64>>,
    /// The operator's answer about its window, or about its newest record given that window.
    pub(super) rows: Vec<Box<RawValue>>,
}

/// For each operator.
pub(crate) type Census = Vec<OperatorCensus>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct OperatorCensus {
    pub(crate) keys: usize,
    pub(crate) warming_up: usize,
    pub(crate) alerts: usize,
    /// Since the job last started.
    pub(crate) counters: Counters,
}

/// A key's name, whether it is in alert, and its score.
pub(super) type Standing<'a> = (&'a str, bool, Option<f64>);

impl KeyOrder {
    pub(super) fn compare(self, a: Standing<'_>, b: Standing<'_>) -> Ordering {
        let by_score = || (b.1, b.2).partial_cmp(&(a.1, a.2)).unwrap_or(Ordering::Equal);
        if self == Self::Score { by_score() } else { Ordering::Equal }.then(a.0.cmp(b.0))
    }
}

impl QueryManager {
    pub(crate) async fn census(&self) -> Result<Census, QueryError> {
        let mut census = vec![OperatorCensus::default(); self.operators().len()];
        for part in self.ask::<Census>(Inquiry::Census).await? {
            for (sum, OperatorCensus { keys, warming_up, alerts, counters }) in census.iter_mut().zip(part) {
                (sum.keys, sum.warming_up, sum.alerts) =
                    (sum.keys + keys, sum.warming_up + warming_up, sum.alerts + alerts);
                sum.counters.add(&counters);
            }
        }
        Ok(census)
    }

    pub(crate) async fn keys(&self, search: KeySearch) -> Result<KeyList, QueryError> {
        let (mut list, KeySearch { order, limit, .. }) = (KeyList::default(), &search.clone());
        for KeyList { total, matching, keys } in self.ask(Inquiry::Keys(search)).await? {
            (list.total, list.matching) = (list.total + total, list.matching + matching);
            list.keys.extend(keys);
        }
        list.keys.sort_by(|a, b| order.compare((&a.key, a.alert, a.score), (&b.key, b.alert, b.score)));
        list.keys.truncate(*limit);
        Ok(list)
    }

    pub(crate) async fn key(&self, key: String) -> Result<Detailed, QueryError> {
        self.ask(Inquiry::Key(key)).await?.pop().ok_or(QueryError::Unknown("key"))
    }

    pub(crate) async fn portrait(&self, key: String, value: Option<String>) -> Result<Portrait, QueryError> {
        let reply: Option<Result<_, String>> = self.ask(Inquiry::Portrait(key, value)).await?.pop();
        reply.ok_or(QueryError::Unknown("key"))?.map_err(QueryError::Invalid)
    }
}
