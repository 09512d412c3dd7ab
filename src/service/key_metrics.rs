//! `/metrics/keys`: each key's present numbers in Prometheus's text format.

use axum::http::StatusCode;
use prometheus::{GaugeVec, Opts, Registry};

use super::State;
use super::failure::{Failure, HandlerResult};
use super::metrics::{new_registry, text_response};
use crate::query::StageGauges;

fn gather(operators: &[(&str, &str)], stages: &[StageGauges]) -> prometheus::Result<Registry> {
    let registry = new_registry()?;
    let gauge = |name: &str, help: &str, labels: &[&str]| {
        let gauges = GaugeVec::new(Opts::new(name, help), labels)?;
        registry.register(Box::new(gauges.clone())).map(|()| gauges)
    };
    let by_key = |name, help| gauge(name, help, &["operator", "key"]);
    let omitted = gauge("keys_omitted", "Keys beyond the limit of --key-metrics.", &["operator"])?;
    let values =
        gauge("key_value", "The key's newest reading outside a silence.", &["operator", "key", "column"])?;
    let singles = [
        by_key("key_score", "The newest record's anomaly score; a monitor alerts at 1.")?,
        by_key("key_alert", "Whether the key is in alert.")?,
        by_key("key_forecast", "The forecast for the next step.")?,
        by_key("key_forecast_lower", "The lower end of its interval.")?,
        by_key("key_forecast_upper", "The upper end of its interval.")?,
    ];
    for (&(operator, _), stage) in operators.iter().zip(stages) {
        omitted.with_label_values(&[operator]).set((stage.keys - stage.shown.len()) as f64);
        for key in &stage.shown {
            for (column, value) in &key.values {
                values.with_label_values(&[&key.operator, &key.key, column]).set(*value);
            }
            let numbers = [key.score, key.is_in_alert.map(f64::from)].into_iter().chain(key.forecast);
            for (gauges, number) in singles.iter().zip(numbers) {
                if let Some(number) = number {
                    gauges.with_label_values(&[&key.operator, &key.key]).set(number);
                }
            }
        }
    }
    Ok(registry)
}

pub(super) async fn metrics(service: State) -> HandlerResult {
    let Some(limit) = service.job.key_metrics else {
        return Err(Failure::new(
            StatusCode::NOT_FOUND,
            "start the job with --key-metrics N to have this route",
        ));
    };
    let manager = &service.job.manager;
    let stages = manager.gauges(limit).await?;
    text_response(gather(&manager.operators(), &stages))
}
