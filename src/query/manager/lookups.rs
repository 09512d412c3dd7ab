//! Sends a lookup to every worker, and merges their replies.

use std::sync::Arc;

use kernelflow_operators::steering::Selector;
use serde::de::DeserializeOwned;

use super::{QueryError, QueryManager, random_id};
use crate::engine::Stage;
use crate::input::Receipt;
use crate::query::cost::Estimate;
use crate::query::descriptor::{QueryDescriptor, QueryId};
use crate::query::lookup::{
    AlertSearch, ChartRequest, FoundAlerts, KeyChart, KeyDetails, KeyList, KeyPictures, KeySearch, Lookup,
    OperatorStats, StageGauges, Stats, Survey,
};
use crate::query::messages::Command;
use crate::query::posts::PostOutcome;
use crate::query::results::Replies;
use crate::record::Silence;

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
            if let Some(exact) = reply.exact {
                list.offer_exact(exact, &search);
            }
        }
        list.keys.sort_by(|a, b| search.order.compare(a.sort_fields(), b.sort_fields()));
        list.keys.truncate(search.limit);
        Ok(list)
    }

    pub(crate) async fn key_details(&self, key: String) -> Result<KeyDetails, QueryError> {
        self.look_up(Lookup::Key(key)).await?.pop().ok_or(QueryError::Unknown("key"))
    }

    pub(crate) async fn key_pictures(&self, key: String) -> Result<KeyPictures, QueryError> {
        self.look_up(Lookup::Pictures(key)).await?.pop().ok_or(QueryError::Unknown("key"))
    }

    pub(crate) async fn key_chart(&self, request: ChartRequest) -> Result<KeyChart, QueryError> {
        match self.look_up::<Result<KeyChart, String>>(Lookup::Chart(request)).await?.pop() {
            Some(chart) => chart.map_err(QueryError::Invalid),
            None => Err(QueryError::Unknown("key")),
        }
    }

    /// The stages, once the job has read its files and logs. There are none before its first record.
    pub(crate) async fn settled_stages(&self) -> Result<Arc<[Stage]>, QueryError> {
        self.await_history().await?;
        Ok(self.stages())
    }

    /// The stages as they are now.
    pub(crate) fn stages(&self) -> Arc<[Stage]> {
        self.dataflow.get().map_or_else(Arc::default, |dataflow| dataflow.stages.get())
    }

    pub(crate) async fn alerts(&self, search: AlertSearch) -> Result<FoundAlerts, QueryError> {
        let limit = search.limit;
        let mut all = FoundAlerts::default();
        for found in self.look_up::<FoundAlerts>(Lookup::Alerts(search)).await? {
            all.matching += found.matching;
            all.alerts.extend(found.alerts);
        }
        all.keep_first(limit);
        Ok(all)
    }

    pub(crate) async fn survey(&self, stage: usize, keys: Selector) -> Result<Survey, QueryError> {
        let mut all = Survey::default();
        for part in self.look_up(Lookup::Survey(stage, keys)).await? {
            all.add(part);
        }
        Ok(all)
    }

    /// The silences of the stage with this index, the one that ends last first.
    pub(crate) async fn silences(&self, stage: usize) -> Result<Vec<Silence>, QueryError> {
        Ok(self.look_up(Lookup::Silences(stage)).await?.pop().unwrap_or_default())
    }

    /// The numbers of the first `limit` keys of each stage.
    pub(crate) async fn gauges(&self, limit: usize) -> Result<Vec<StageGauges>, QueryError> {
        let mut stages = Vec::from_iter(self.operators.iter().map(|_| StageGauges::default()));
        for reply in self.look_up::<Vec<StageGauges>>(Lookup::Gauges(limit)).await? {
            for (all, part) in stages.iter_mut().zip(reply) {
                all.keys += part.keys;
                all.shown.extend(part.shown);
                all.shown.sort_unstable_by(|a, b| a.key.cmp(&b.key));
                all.shown.truncate(limit);
            }
        }
        Ok(stages)
    }

    pub(super) async fn estimate(&self, query: &QueryDescriptor) -> Result<Estimate, QueryError> {
        let mut total = Estimate::default();
        for part in self.ask::<Estimate>(|id| Command::Estimate(id, query.clone())).await? {
            total.new.add(part.new);
            total.standing.add(part.standing);
        }
        Ok(total)
    }

    async fn look_up<T: DeserializeOwned>(&self, lookup: Lookup) -> Result<Vec<T>, QueryError> {
        self.ask(|id| Command::Lookup(id, lookup)).await
    }

    /// The replies to a `command` of the workers that have one. There are none before the dataflow runs.
    async fn ask<T: DeserializeOwned>(
        &self,
        command: impl FnOnce(QueryId) -> Command,
    ) -> Result<Vec<T>, QueryError> {
        self.check_load()?;
        let pending = self.expect_replies()?;
        self.send(command(pending.id));
        self.sync().await?;
        pending.parse_replies()
    }

    /// Draws a number under which the workers may reply.
    pub(crate) fn expect_replies(&self) -> Result<PendingReplies<'_>, QueryError> {
        let id = random_id()?;
        self.results.send_if_modified(|results| {
            results.replies.insert(id, Replies::default());
            false
        });
        Ok(PendingReplies { manager: self, id })
    }

    /// Notes that one of this process's `workers` has taken every reading that it got of the post with this `id`. Once all
    /// the job's have, the post's sender need not wait for the queries to follow.
    pub(crate) fn note_post_taken(&self, id: QueryId, workers: usize) {
        self.results.send_if_modified(|results| {
            let Some(replies) = results.replies.get_mut(&id) else { return false };
            replies.silent_workers += 1;
            replies.are_all_silent = replies.silent_workers == workers * self.processes;
            replies.are_all_silent
        });
    }
}

/// Has the result store keep the replies under one number, until it is dropped.
pub(crate) struct PendingReplies<'a> {
    manager: &'a QueryManager,
    pub(crate) id: QueryId,
}

impl PendingReplies<'_> {
    /// Waits for the workers to take the post that had this number, and puts what they made of it in its `receipt`.
    pub(crate) async fn complete(&self, receipt: &mut Receipt) -> Result<(), QueryError> {
        self.manager.sync_unless(|results| results.replies[&self.id].are_all_silent).await?;
        PostOutcome::apply(self.parse_replies()?, receipt);
        Ok(())
    }

    fn parse_replies<T: DeserializeOwned>(&self) -> Result<Vec<T>, QueryError> {
        let results = self.manager.results.borrow();
        let mut replies = Vec::new();
        for json in &results.replies[&self.id].texts {
            replies.push(serde_json::from_str(json).map_err(|error| QueryError::Failed(error.to_string()))?);
        }
        Ok(replies)
    }
}

impl Drop for PendingReplies<'_> {
    fn drop(&mut self) {
        self.manager.results.send_if_modified(|results| {
            results.replies.remove(&self.id);
            false
        });
    }
}
