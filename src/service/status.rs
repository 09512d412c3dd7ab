//! `/healthz` and `/v1/status`: how the job is doing.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::Response;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Service, State, json};
use crate::health::LinkState;
use crate::query::OperatorCensus;
use crate::record::Counters;

/// How long a report waits for the workers. A job that is stalled must still be able to say so.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Condition {
    /// It is restoring its state, or reading its files.
    Starting,
    Ok,
    /// A broker or another endpoint is out of reach.
    Degraded,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Healthiness {
    status: Condition,
}

/// Counts are those of the whole job, since it last started. The lag and the links are this process's own.
#[derive(Serialize, JsonSchema)]
pub(super) struct Status {
    pub(super) status: Condition,
    pub(super) uptime_seconds: f64,
    pub(super) operators: Vec<OperatorStatus>,
    /// Those of the first operator.
    rows: Outcomes,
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
    pub(super) rows: Outcomes,
}

#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub(super) struct Outcomes {
    pub(super) accepted: u64,
    pub(super) missing: u64,
    pub(super) replaced: u64,
    pub(super) rejected: u64,
    /// Accepted, but after newer records of their key.
    pub(super) late: u64,
}

impl From<Counters> for Outcomes {
    fn from(counters: Counters) -> Self {
        let Counters { missing, replaced, late, .. } = counters;
        Self { accepted: counters.accepted(), missing, replaced, rejected: counters.rejected(), late }
    }
}

impl Service {
    fn condition(&self) -> Condition {
        match self.job.health.links().iter().all(|link| link.connected) {
            _ if !self.job.manager.is_ready() => Condition::Starting,
            true => Condition::Ok,
            false => Condition::Degraded,
        }
    }

    pub(super) async fn status(&self) -> Status {
        let manager = &self.job.manager;
        let fresh = tokio::time::timeout(PATIENCE, manager.census()).await.ok().and_then(Result::ok);
        let mut census = self.census.lock().expect("nothing panics while it holds the lock");
        fresh.into_iter().for_each(|fresh| *census = fresh);
        let operator = |((name, kind), census): ((&str, &str), &OperatorCensus)| {
            let &OperatorCensus { keys, warming_up, alerts, counters } = census;
            OperatorStatus {
                name: name.into(),
                kind: kind.into(),
                keys,
                warming_up,
                alerts,
                rows: counters.into(),
            }
        };
        let operators = Vec::from_iter(manager.operators().into_iter().zip(&*census).map(operator));
        Status {
            status: self.condition(),
            uptime_seconds: self.started.elapsed().as_secs_f64(),
            rows: operators.first().map(|operator| operator.rows).unwrap_or_default(),
            operators,
            lag_seconds: manager.lag().as_secs_f64(),
            checkpoint_age_seconds: self
                .job
                .folder
                .as_ref()
                .and_then(|folder| Some(folder.age()?.as_secs_f64())),
            queries: manager.count(),
            links: self.job.health.links(),
        }
    }
}

pub(super) async fn health(service: State) -> Response {
    let status = service.condition();
    let code = if status == Condition::Starting { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
    json(code, &Healthiness { status })
}

pub(super) async fn status(service: State) -> Response {
    json(StatusCode::OK, &service.status().await)
}
