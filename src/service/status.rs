//! `/healthz` and `/v1/status`: how the job is doing.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::Response;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Service, State, json};
use crate::health::{LinkState, Problem, ProblemKind};
use crate::input::InputOptions;
use crate::locking::locked;
use crate::memory::Refusals;
use crate::record::Counters;

/// How long a report waits for the workers. A job that is stalled must still be able to say so.
const STATS_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Condition")]
pub(super) enum JobCondition {
    /// The job is restoring its state, or reading its files.
    Starting,
    Ok,
    /// The job runs, and has problems.
    Degraded,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Healthiness")]
pub(super) struct HealthReport {
    status: JobCondition,
    /// The kinds of the job's problems, if it has any. The status has their details.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<ProblemKind>,
}

/// Counts are those of the whole job, since it last started. The lag, the memory, the problems and the
/// links are this process's own.
#[derive(Serialize, JsonSchema)]
pub(super) struct Status {
    pub(super) status: JobCondition,
    pub(super) uptime_seconds: f64,
    pub(super) operators: Vec<OperatorStatus>,
    /// The first operator's counts of rows.
    rows: RowCounts,
    /// How long the oldest unfinished records have been in the dataflow.
    pub(super) lag_seconds: f64,
    pub(super) checkpoint_age_seconds: Option<f64>,
    pub(super) queries: usize,
    /// How far behind the query is that is furthest.
    pub(super) query_lag_seconds: f64,
    pub(super) memory: MemoryStatus,
    pub(super) problems: Vec<Problem>,
    pub(super) links: Vec<LinkState>,
    /// Why the latest post to this process was of no use. Left out if it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_refusal: Option<String>,
    /// A word to whoever watches, such as that the demo has ended. Left out if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    notice: Option<String>,
    named_columns: NamedColumns,
    /// The sources that a post can name.
    sources: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct MemoryStatus {
    /// What the process has in RAM.
    pub(super) bytes: u64,
    pub(super) limit_bytes: Option<u64>,
    /// A key counts again each time that it is refused.
    pub(super) refused_keys: u64,
    /// The queries that were refused for their cost or their number.
    pub(super) refused_queries: u64,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct OperatorStatus {
    pub(super) name: String,
    kind: String,
    /// Its value columns, once they are known.
    values: Vec<String>,
    pub(super) keys: usize,
    pub(super) warming_up: usize,
    pub(super) alerts: usize,
    pub(super) rows: RowCounts,
}

#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
#[schemars(rename = "Outcomes")]
pub(super) struct RowCounts {
    pub(super) accepted: u64,
    /// Waiting now for their keys' next records, since they jumped far ahead in time. Left out if there are none.
    #[serde(skip_serializing_if = "is_zero")]
    pub(super) held: u64,
    pub(super) missing: u64,
    /// Not wanted, by `--where` or `--value`. Left out if there are none.
    #[serde(skip_serializing_if = "is_zero")]
    pub(super) dropped: u64,
    pub(super) replaced: u64,
    pub(super) rejected: u64,
    /// Accepted, but after newer records of their key.
    pub(super) late: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl RowCounts {
    fn new(counters: Counters, held: u64) -> Self {
        let Counters { missing, dropped, replaced, late, .. } = counters;
        Self {
            accepted: counters.accepted().saturating_sub(held),
            held,
            missing,
            dropped,
            replaced,
            rejected: counters.rejected(),
            late,
        }
    }
}

/// The columns that the options of the first source name. The rest are inferred.
#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct NamedColumns {
    time: Vec<String>,
    /// The keys and the tags.
    keys: Vec<String>,
    values: Vec<String>,
}

impl NamedColumns {
    pub(crate) fn of(options: &InputOptions) -> Self {
        let names = |lists: &[String]| {
            let all = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
            Vec::from_iter(all.filter(|&name| name != "none").map(str::to_owned))
        };
        Self {
            time: names(&options.time),
            keys: [names(&options.key), options.tags()].concat(),
            values: names(&options.value),
        }
    }
}

impl Service {
    fn condition(&self, problems: &[Problem]) -> JobCondition {
        if !self.job.manager.is_ready() {
            JobCondition::Starting
        } else if problems.is_empty() {
            JobCondition::Ok
        } else {
            JobCondition::Degraded
        }
    }

    /// Each operator's counts: fresh ones if the workers reply in time, and otherwise the latest.
    async fn operator_statuses(&self) -> Vec<OperatorStatus> {
        let manager = &self.job.manager;
        let reply = tokio::time::timeout(STATS_TIMEOUT, manager.stats()).await;
        let mut latest = locked(&self.stats);
        if let Ok(Ok(fresh)) = reply {
            *latest = fresh;
        }
        let mut operators = Vec::new();
        let stages = manager.stages();
        for (index, ((name, kind), stats)) in manager.operators().into_iter().zip(latest.iter()).enumerate() {
            let built = stages.get(index).filter(|stage| stage.unbuilt.is_none());
            operators.push(OperatorStatus {
                name: name.into(),
                kind: kind.into(),
                values: built.map_or(Vec::new(), |stage| stage.operator.schema().values.clone()),
                keys: stats.keys,
                warming_up: stats.warming_up,
                alerts: stats.alerts,
                rows: RowCounts::new(stats.counters, stats.held),
            });
        }
        operators
    }

    pub(super) async fn status(&self) -> Status {
        let operators = self.operator_statuses().await;
        let checkpoint_age = self.job.folder.as_ref().and_then(|folder| folder.age());
        let problems = self.job.health.problems();
        let budget = &self.job.budget;
        let Refusals { keys, queries } = budget.refusals();
        Status {
            status: self.condition(&problems),
            uptime_seconds: self.started.elapsed().as_secs_f64(),
            rows: operators.first().map(|operator| operator.rows).unwrap_or_default(),
            operators,
            lag_seconds: self.job.manager.lag().as_secs_f64(),
            checkpoint_age_seconds: checkpoint_age.map(|age| age.as_secs_f64()),
            queries: self.job.manager.count(),
            query_lag_seconds: self.job.manager.furthest_behind().map_or(0.0, |(_, behind)| behind.seconds),
            memory: MemoryStatus {
                bytes: budget.resident(),
                limit_bytes: budget.limit(),
                refused_keys: keys,
                refused_queries: queries,
            },
            problems,
            links: self.job.health.links(),
            notice: self.job.notice.get().cloned(),
            named_columns: self.job.named_columns.clone(),
            sources: self.job.inboxes.iter().map(|(name, _)| name.clone()).collect(),
            last_refusal: locked(&self.last_refusal).clone(),
        }
    }
}

pub(super) async fn health(service: State) -> Response {
    let problems = service.job.health.problems();
    let status = service.condition(&problems);
    let mut problems = Vec::from_iter(problems.iter().map(|problem| problem.kind));
    problems.dedup();
    let code =
        if status == JobCondition::Starting { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
    json(code, &HealthReport { status, problems })
}

pub(super) async fn status(service: State) -> Response {
    json(StatusCode::OK, &service.status().await)
}
