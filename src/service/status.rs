//! `/healthz` and `/v1/status`: how the job is doing.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::Response;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Service, State, json};
use crate::health::LinkState;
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
    /// A broker or another endpoint is out of reach.
    Degraded,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Healthiness")]
pub(super) struct HealthReport {
    status: JobCondition,
}

/// Counts are those of the whole job, since it last started. The lag and the links are this process's own.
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
    pub(super) links: Vec<LinkState>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct OperatorStatus {
    pub(super) name: String,
    kind: String,
    pub(super) keys: usize,
    pub(super) warming_up: usize,
    pub(super) alerts: usize,
    pub(super) rows: RowCounts,
}

#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
#[schemars(rename = "Outcomes")]
pub(super) struct RowCounts {
    pub(super) accepted: u64,
    pub(super) missing: u64,
    pub(super) replaced: u64,
    pub(super) rejected: u64,
    /// Accepted, but after newer records of their key.
    pub(super) late: u64,
}

impl From<Counters> for RowCounts {
    fn from(counters: Counters) -> Self {
        let Counters { missing, replaced, late, .. } = counters;
        Self { accepted: counters.accepted(), missing, replaced, rejected: counters.rejected(), late }
    }
}

impl Service {
    fn condition(&self) -> JobCondition {
        if !self.job.manager.is_ready() {
            JobCondition::Starting
        } else if self.job.health.links().iter().all(|link| link.problem().is_none()) {
            JobCondition::Ok
        } else {
            JobCondition::Degraded
        }
    }

    /// Each operator's counts: fresh ones if the workers reply in time, and otherwise the latest.
    async fn operator_statuses(&self) -> Vec<OperatorStatus> {
        let manager = &self.job.manager;
        let reply = tokio::time::timeout(STATS_TIMEOUT, manager.stats()).await;
        let mut latest = self.stats.lock().expect("nothing panics while it holds the lock");
        if let Ok(Ok(fresh)) = reply {
            *latest = fresh;
        }
        let mut operators = Vec::new();
        for ((name, kind), stats) in manager.operators().into_iter().zip(latest.iter()) {
            operators.push(OperatorStatus {
                name: name.into(),
                kind: kind.into(),
                keys: stats.keys,
                warming_up: stats.warming_up,
                alerts: stats.alerts,
                rows: stats.counters.into(),
            });
        }
        operators
    }

    pub(super) async fn status(&self) -> Status {
        let operators = self.operator_statuses().await;
        let checkpoint_age = self.job.folder.as_ref().and_then(|folder| folder.age());
        Status {
            status: self.condition(),
            uptime_seconds: self.started.elapsed().as_secs_f64(),
            rows: operators.first().map(|operator| operator.rows).unwrap_or_default(),
            operators,
            lag_seconds: self.job.manager.lag().as_secs_f64(),
            checkpoint_age_seconds: checkpoint_age.map(|age| age.as_secs_f64()),
            queries: self.job.manager.count(),
            links: self.job.health.links(),
        }
    }
}

pub(super) async fn health(service: State) -> Response {
    let status = service.condition();
    let code =
        if status == JobCondition::Starting { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
    json(code, &HealthReport { status })
}

pub(super) async fn status(service: State) -> Response {
    json(StatusCode::OK, &service.status().await)
}
