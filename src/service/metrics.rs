//! `/metrics`: the status in Prometheus's text format.

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus::core::{AtomicF64, GenericCounterVec};
use prometheus::{GaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder};

use super::State;
use super::failure::{Failure, HandlerResult};
use super::status::{JobCondition, OperatorStatus, Status};
use crate::health::{LinkState, ProblemKind};
use crate::locking::locked;

/// The values of a metric's labels, and the metric's own value.
type MetricSample<'a> = (Vec<&'a str>, f64);

/// Registers the metrics of one status.
struct MetricWriter<'a> {
    registry: Registry,
    status: &'a Status,
}

impl MetricWriter<'_> {
    /// A metric whose name ends in `_total` is a counter, and any other is a gauge.
    fn add(
        &self,
        name: &str,
        help: &str,
        labels: &[&str],
        samples: &[MetricSample<'_>],
    ) -> prometheus::Result<()> {
        if name.ends_with("_total") {
            let counters = GenericCounterVec::<AtomicF64>::new(Opts::new(name, help), labels)?;
            for (label_values, value) in samples {
                counters.with_label_values(label_values).inc_by(*value);
            }
            self.registry.register(Box::new(counters))
        } else {
            let gauges = GaugeVec::new(Opts::new(name, help), labels)?;
            for (label_values, value) in samples {
                gauges.with_label_values(label_values).set(*value);
            }
            self.registry.register(Box::new(gauges))
        }
    }

    fn single(&self, name: &str, help: &str, value: f64) -> prometheus::Result<()> {
        self.add(name, help, &[], &[(Vec::new(), value)])
    }

    fn by_operator(
        &self,
        name: &str,
        help: &str,
        value: fn(&OperatorStatus) -> usize,
    ) -> prometheus::Result<()> {
        let samples =
            self.status.operators.iter().map(|operator| (vec![&*operator.name], value(operator) as f64));
        self.add(name, help, &["operator"], &Vec::from_iter(samples))
    }

    fn by_link(&self, name: &str, help: &str, value: fn(&LinkState) -> u64) -> prometheus::Result<()> {
        let samples = self.status.links.iter().map(|link| (vec![&*link.name], value(link) as f64));
        self.add(name, help, &["link"], &Vec::from_iter(samples))
    }

    fn add_operator_metrics(&self) -> prometheus::Result<()> {
        let mut outcomes = Vec::new();
        for OperatorStatus { name, rows, .. } in &self.status.operators {
            let counts = [
                ("accepted", rows.accepted),
                ("missing", rows.missing),
                ("replaced", rows.replaced),
                ("rejected", rows.rejected),
            ];
            let dropped = (rows.dropped > 0).then_some(("dropped", rows.dropped));
            for (outcome, count) in counts.into_iter().chain(dropped) {
                outcomes.push((vec![name.as_str(), outcome], count as f64));
            }
        }
        self.add(
            "rows_total",
            "Readings by their outcome, in the whole job.",
            &["operator", "outcome"],
            &outcomes,
        )?;
        let help = "Accepted readings that came after newer ones.";
        self.by_operator("late_rows_total", help, |operator| operator.rows.late as usize)?;
        let help = "Readings that have jumped far ahead in time, and wait for their keys' next records.";
        self.by_operator("held_rows", help, |operator| operator.rows.held as usize)?;
        self.by_operator("keys", "Live keys.", |operator| operator.keys)?;
        let help = "Keys with too few records for an answer.";
        self.by_operator("keys_warming_up", help, |operator| operator.warming_up)?;
        self.by_operator("open_alerts", "Keys in alert.", |operator| operator.alerts)
    }

    fn add_process_metrics(&self) -> prometheus::Result<()> {
        let status = self.status;
        let is_ready = status.status != JobCondition::Starting;
        self.single("ready", "Whether the job has caught up with its history.", is_ready.into())?;
        self.single("uptime_seconds", "The time since this process started.", status.uptime_seconds)?;
        let help = "How long this process's oldest unfinished records have been under way.";
        self.single("lag_seconds", help, status.lag_seconds)?;
        if let Some(age) = status.checkpoint_age_seconds {
            self.single("checkpoint_age_seconds", "The time since the newest checkpoint.", age)?;
        }
        self.single(
            "query_lag_seconds",
            "How far behind the query is that is furthest.",
            status.query_lag_seconds,
        )?;
        self.single("queries", "Standing queries.", status.queries as f64)
    }

    fn add_health_metrics(&self) -> prometheus::Result<()> {
        let Status { status, problems, memory, .. } = self.status;
        self.single(
            "degraded",
            "Whether the job runs with problems.",
            (*status == JobCondition::Degraded).into(),
        )?;
        let count = |kind| problems.iter().filter(|problem| problem.kind == kind).count() as f64;
        let counts = ProblemKind::ALL.map(|kind| (vec![kind.name()], count(kind)));
        self.add("problems", "This process's problems, by kind.", &["kind"], &counts)?;
        self.single("memory_bytes", "What this process has in RAM.", memory.bytes as f64)?;
        if let Some(limit) = memory.limit_bytes {
            self.single("memory_limit_bytes", "This process's limit on memory.", limit as f64)?;
        }
        self.single(
            "refused_keys_total",
            "New keys for which there was no memory.",
            memory.refused_keys as f64,
        )?;
        self.single("refused_queries_total", "Queries that cost too much.", memory.refused_queries as f64)
    }

    fn add_link_metrics(&self) -> prometheus::Result<()> {
        self.by_link("link_up", "Whether a live source or sink is connected.", |link| link.connected.into())?;
        self.by_link("link_queued", "Messages or requests that wait.", |link| link.queued)?;
        self.by_link("link_reconnects_total", "Connections after the first.", |link| link.reconnects)?;
        let help = "Messages or requests that were given up or turned away.";
        self.by_link("link_dropped_total", help, |link| link.dropped)
    }
}

/// A registry whose metrics' names all start alike.
pub(super) fn new_registry() -> prometheus::Result<Registry> {
    Registry::new_custom(Some("kernelflow".into()), None)
}

pub(super) fn text_response(registry: prometheus::Result<Registry>) -> HandlerResult {
    let text = registry.and_then(|registry| TextEncoder::new().encode_to_string(&registry.gather()));
    let text = text.map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], text).into_response())
}

fn gather(status: &Status) -> prometheus::Result<Registry> {
    let writer = MetricWriter { registry: new_registry()?, status };
    writer.add_operator_metrics()?;
    writer.add_process_metrics()?;
    writer.add_health_metrics()?;
    writer.add_link_metrics()?;
    Ok(writer.registry)
}

pub(super) async fn metrics(service: State) -> HandlerResult {
    let mut status = service.status().await;
    // A reading may be replaced or refuted after it was accepted, and a counter that fell would read as a restart.
    let mut highest_shown = locked(&service.accepted);
    for (operator, shown) in status.operators.iter_mut().zip(&mut *highest_shown) {
        *shown = operator.rows.accepted.max(*shown);
        operator.rows.accepted = *shown;
    }
    text_response(gather(&status))
}
