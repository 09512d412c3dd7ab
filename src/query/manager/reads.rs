//! Hands out answers, once they cover what had been acknowledged when they were asked for.

use std::time::{Duration, Instant};

use super::{CommandSender, QueryError, QueryManager};
use crate::health::{MAX_LAG, Problem, ProblemKind};
use crate::limits;
use crate::query::descriptor::{QueryDescriptor, query_id};
use crate::query::results::{Answer, Behind, QueryResult, ResultStore};
use crate::query::subscription::Subscription;

/// How often a wait for the workers looks whether they are held up.
const STALL_POLL_INTERVAL: Duration = Duration::from_millis(250);
/// The workers count as held up once they have finished no epoch for this long, and an output here is blocked.
const STALL_TIMEOUT: Duration = Duration::from_secs(1);
/// Nothing is known of the outputs of other processes, so in a cluster this long is enough by itself.
const CLUSTER_STALL_TIMEOUT: Duration = Duration::from_secs(10);

impl QueryManager {
    pub(super) async fn wait_until(&self, condition: impl FnMut(&ResultStore) -> bool) {
        _ = self.results.subscribe().wait_for(condition).await;
    }

    /// Waits for a `condition` on the result store, unless the workers of a job that is ready are held up.
    async fn wait_unless_stalled(&self, condition: impl Fn(&ResultStore) -> bool) -> Result<(), QueryError> {
        if condition(&self.results.borrow()) {
            return Ok(());
        }
        let mut frontier = self.results.borrow().frontier;
        let mut moved = Instant::now();
        while tokio::time::timeout(STALL_POLL_INTERVAL, self.wait_until(&condition)).await.is_err() {
            let latest = self.results.borrow().frontier;
            if latest != frontier {
                frontier = latest;
                moved = Instant::now();
            }
            let stall = self.sender().map_or(Duration::ZERO, CommandSender::stall);
            let is_peer_stalled =
                self.processes > 1 && self.is_ready() && moved.elapsed() >= CLUSTER_STALL_TIMEOUT;
            if stall.min(moved.elapsed()) >= STALL_TIMEOUT || is_peer_stalled {
                return Err(QueryError::Stalled);
            }
        }
        Ok(())
    }

    /// Waits until every worker of the job has finished the epochs scheduled so far.
    pub(crate) async fn sync(&self) -> Result<(), QueryError> {
        self.sync_unless(|_| false).await
    }

    /// Does the same, but for no longer than until the wait `is_needless`.
    pub(super) async fn sync_unless(
        &self,
        is_needless: impl Fn(&ResultStore) -> bool,
    ) -> Result<(), QueryError> {
        let Some(sender) = self.sender() else { return Ok(()) };
        let latest = sender.latest();
        self.wait_unless_stalled(|results| results.frontier > latest || is_needless(results)).await
    }

    /// Waits until the job has read its files and logs. An output that is stalled would keep it from that for ever.
    pub(super) async fn await_history(&self) -> Result<(), QueryError> {
        while tokio::time::timeout(
            STALL_POLL_INTERVAL,
            self.wait_until(|results| self.has_caught_up(results)),
        )
        .await
        .is_err()
        {
            if self.sender().is_some_and(|sender| sender.stall() >= STALL_TIMEOUT) {
                return Err(QueryError::Stalled);
            }
        }
        Ok(())
    }

    /// Waits until a query's result covers every record acknowledged so far, or is far behind. Returns the
    /// epoch that it was to cover.
    async fn await_current(&self, name: &str) -> Result<u64, QueryError> {
        if !self.has_caught_up(&self.results.borrow()) {
            self.await_history().await?;
        }
        let epoch = self.sender().map_or(0, CommandSender::latest);
        self.sync().await?;
        let is_ready = |result: &QueryResult| result.covers(epoch) || result.is_far_behind();
        self.wait_unless_stalled(|results| results.queries.get(&query_id(name)).is_none_or(is_ready)).await?;
        Ok(epoch)
    }

    fn read<T>(&self, name: &str, read: impl FnOnce(&QueryResult) -> T) -> Result<T, QueryError> {
        let results = self.results.borrow();
        let result = results.queries.get(&query_id(name)).filter(|result| *result.descriptor.name == *name);
        let result = result.ok_or(QueryError::Unknown("query"))?;
        if let Some(error) = &result.descriptor.error {
            return Err(QueryError::Conflict(format!("the query does not fit the job's columns: {error}")));
        }
        Ok(read(result))
    }

    /// Every query with how far it is behind, in the order of their names.
    pub(crate) async fn list(&self) -> Vec<(QueryDescriptor, Option<Behind>)> {
        // A job that is held up lists the queries that it knows.
        if !self.has_caught_up(&self.results.borrow()) {
            _ = self.await_history().await;
        }
        _ = self.sync().await;
        let results = self.results.borrow();
        let mut queries = Vec::new();
        for result in results.queries.values() {
            queries.push((result.descriptor.clone(), result.behind(u64::MAX)));
        }
        queries.sort_by(|a, b| a.0.cmp(&b.0));
        queries
    }

    /// While the workers are held up, this is the latest answer that there is.
    pub(crate) async fn answer(&self, name: &str) -> Result<Answer, QueryError> {
        if let Ok(epoch) = self.await_current(name).await {
            return self.read(name, |result| result.answer(epoch));
        }
        let mut answer = self.read(name, |result| result.answer(u64::MAX))?;
        let behind = answer.behind.get_or_insert(Behind { seconds: 0.0, keys: 0, omitted_keys: 0 });
        behind.seconds = behind.seconds.max(self.lag().max(STALL_TIMEOUT).as_secs_f64());
        Ok(answer)
    }

    pub(crate) async fn subscribe(&self, name: &str) -> Result<Subscription, QueryError> {
        // A stream may begin with any answer, since the changes follow.
        _ = self.await_current(name).await;
        self.read(name, |_| ())?;
        let mut subscription = Err(QueryError::Unknown("query"));
        self.results.send_modify(|results| {
            if results.prune_subscribers() >= limits::SUBSCRIBERS {
                subscription = Err(QueryError::Busy(format!(
                    "a process has at most {} subscribers",
                    limits::SUBSCRIBERS
                )));
            } else if let Some(result) = results.queries.get_mut(&query_id(name)) {
                subscription = Ok(result.subscribe());
            }
        });
        subscription
    }

    /// The name of the query that leaves out the most keys or else is furthest behind, and how far.
    pub(crate) fn furthest_behind(&self) -> Option<(String, Behind)> {
        let results = self.results.borrow();
        let lagging = results.queries.values().filter_map(|result| Some((result, result.behind(u64::MAX)?)));
        let (result, behind) = lagging.max_by(|(_, a), (_, b)| {
            a.omitted_keys.cmp(&b.omitted_keys).then(a.seconds.total_cmp(&b.seconds))
        })?;
        Some((result.descriptor.name.to_string(), behind))
    }

    pub(crate) fn problem(&self) -> Option<Problem> {
        let (name, Behind { seconds, keys, omitted_keys }) = self.furthest_behind()?;
        let detail = if omitted_keys > 0 {
            format!("{name} leaves out {omitted_keys} keys, for want of memory; remove it, or see --memory")
        } else if seconds >= MAX_LAG.as_secs_f64() {
            format!("{name} is {seconds:.0} seconds behind, with {keys} keys to revise")
        } else {
            return None;
        };
        Some(Problem::new(ProblemKind::Query, "the queries", detail))
    }
}
