//! `/metrics`: the status in Prometheus's text format.

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus::core::{AtomicF64, GenericCounterVec};
use prometheus::{GaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder};

use super::State;
use super::failure::{Failure, Outcome};
use super::status::{Condition, OperatorStatus, Outcomes, Status};
use crate::health::LinkState;

/// The values of a metric's labels, and its own.
type Sample<'a> = (Vec<&'a str>, f64);

fn render(status: &Status) -> prometheus::Result<String> {
    let registry = Registry::new_custom(Some("kernelflow".into()), None)?;
    let add = |name: &str, help: &str, labels: &[&str], samples: Vec<Sample<'_>>| {
        if name.ends_with("_total") {
            let counters = GenericCounterVec::<AtomicF64>::new(Opts::new(name, help), labels)?;
            samples.iter().for_each(|(labels, value)| counters.with_label_values(labels).inc_by(*value));
            return registry.register(Box::new(counters));
        }
        let gauges = GaugeVec::new(Opts::new(name, help), labels)?;
        samples.iter().for_each(|(labels, value)| gauges.with_label_values(labels).set(*value));
        registry.register(Box::new(gauges))
    };
    let single = |name, help, value: Option<f64>| {
        add(name, help, &[], Vec::from_iter(value.map(|value| (Vec::new(), value))))
    };
    let by_operator = |name, help, value: fn(&OperatorStatus) -> usize| {
        let samples = status.operators.iter().map(|operator| (vec![&*operator.name], value(operator) as f64));
        add(name, help, &["operator"], samples.collect())
    };
    let by_link = |name, help, value: fn(&LinkState) -> u64| {
        add(
            name,
            help,
            &["link"],
            status.links.iter().map(|link| (vec![&*link.name], value(link) as f64)).collect(),
        )
    };
    let outcomes = status.operators.iter().flat_map(|OperatorStatus { name, rows, .. }| {
        let &Outcomes { accepted, missing, replaced, rejected, .. } = rows;
        [("accepted", accepted), ("missing", missing), ("replaced", replaced), ("rejected", rejected)]
            .map(|(outcome, count)| (vec![&**name, outcome], count as f64))
    });

    add(
        "rows_total",
        "Readings by their outcome, in the whole job.",
        &["operator", "outcome"],
        outcomes.collect(),
    )?;
    by_operator("late_rows_total", "Accepted readings that came after newer ones.", |own| {
        own.rows.late as usize
    })?;
    by_operator("keys", "Live keys.", |own| own.keys)?;
    by_operator("keys_warming_up", "Keys with too few records for an answer.", |own| own.warming_up)?;
    by_operator("open_alerts", "Keys in alert.", |own| own.alerts)?;
    single(
        "ready",
        "Whether the job has caught up with its history.",
        Some((status.status != Condition::Starting).into()),
    )?;
    single("uptime_seconds", "The time since this process started.", Some(status.uptime_seconds))?;
    single(
        "lag_seconds",
        "How long this process's oldest unfinished records have been under way.",
        Some(status.lag_seconds),
    )?;
    single("checkpoint_age_seconds", "The time since the newest checkpoint.", status.checkpoint_age_seconds)?;
    single("queries", "Standing queries.", Some(status.queries as f64))?;
    by_link("link_up", "Whether a live source or sink is connected.", |link| link.connected.into())?;
    by_link("link_queued", "Messages or requests that wait.", |link| link.queued)?;
    by_link("link_reconnects_total", "Connections after the first.", |link| link.reconnects)?;
    by_link("link_dropped_total", "Messages or requests that were given up or turned away.", |link| {
        link.dropped
    })?;
    TextEncoder::new().encode_to_string(&registry.gather())
}

pub(super) async fn metrics(service: State) -> Outcome {
    let mut status = service.status().await;
    // A reading may be replaced or refuted after it was accepted, and a counter that fell would read as a restart.
    let mut shown = service.accepted.lock().expect("nothing panics while it holds the lock");
    for (operator, shown) in status.operators.iter_mut().zip(&mut *shown) {
        *shown = operator.rows.accepted.max(*shown);
        operator.rows.accepted = *shown;
    }
    let text = render(&status).map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], text).into_response())
}
