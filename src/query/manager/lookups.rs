//! Sends a lookup to every worker, and merges their replies.

use serde::de::DeserializeOwned;

use super::{QueryError, QueryManager, random_id};
use crate::query::descriptor::QueryId;
use crate::query::lookup::{KeyChart, KeyDetails, KeyList, KeySearch, Lookup, OperatorStats, Stats};
use crate::query::messages::Command;

impl QueryManager {
    pub(crate) async fn stats(&self) -> Result<Stats, QueryError> {
        let mut totals = vec![OperatorStats::default(); self.operators.len()];
        for reply in self.look_up::<Stats>(Lookup::Stats).await? {
            for (total, part) in totals.iter_mut().zip(&reply) {
                total.add(part);
            }
        }
        Ok(totals)
    }

    pub(crate) async fn keys(&self, search: KeySearch) -> Result<KeyList, QueryError> {
        let mut list = KeyList::default();
        for reply in self.look_up::<KeyList>(Lookup::Keys(search.clone())).await? {
            list.total += reply.total;
            list.matching += reply.matching;
            list.keys.extend(reply.keys);
        }
        list.keys.sort_by(|a, b| search.order.compare(a.sort_fields(), b.sort_fields()));
        list.keys.truncate(search.limit);
        Ok(list)
    }

    pub(crate) async fn key_details(&self, key: String) -> Result<KeyDetails, QueryError> {
        self.look_up(Lookup::Key(key)).await?.pop().ok_or(QueryError::Unknown("key"))
    }

    pub(crate) async fn key_chart(
        &self,
        key: String,
        column: Option<String>,
    ) -> Result<KeyChart, QueryError> {
        match self.look_up::<Result<KeyChart, String>>(Lookup::Chart { key, column }).await?.pop() {
            Some(chart) => chart.map_err(QueryError::Invalid),
            None => Err(QueryError::Unknown("key")),
        }
    }

    /// The replies of the workers that have one. There are none before the dataflow runs.
    async fn look_up<T: DeserializeOwned>(&self, lookup: Lookup) -> Result<Vec<T>, QueryError> {
        self.check_load()?;
        let pending = PendingLookup::register(self, random_id()?);
        self.send(Command::Lookup(pending.id, lookup));
        self.sync().await;
        pending.parse_replies()
    }
}

/// Has the result store keep a lookup's replies, until it is dropped.
struct PendingLookup<'a> {
    manager: &'a QueryManager,
    id: QueryId,
}

impl<'a> PendingLookup<'a> {
    fn register(manager: &'a QueryManager, id: QueryId) -> Self {
        manager.results.send_modify(|results| {
            results.replies.insert(id, Vec::new());
        });
        Self { manager, id }
    }

    fn parse_replies<T: DeserializeOwned>(&self) -> Result<Vec<T>, QueryError> {
        let results = self.manager.results.borrow();
        let mut replies = Vec::new();
        for json in &results.replies[&self.id] {
            replies.push(serde_json::from_str(json).map_err(|error| QueryError::Failed(error.to_string()))?);
        }
        Ok(replies)
    }
}

impl Drop for PendingLookup<'_> {
    fn drop(&mut self) {
        self.manager.results.send_modify(|results| {
            results.replies.remove(&self.id);
        });
    }
}
