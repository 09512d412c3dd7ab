//! `POST /v1/metrics` in JSON. OpenTelemetry's own exporter tests the binary encoding, in `python/tests`.

use serde_json::{Value, json};

use super::JOB;
use crate::support::{Folder, Server};

/// The nanoseconds at so many `seconds` from the start of 2026, as the text that OTLP has for them.
fn nanos(seconds: i64) -> String {
    format!("{}000000000", 1_767_225_600 + seconds)
}

pub(super) fn request(metrics: &[Value]) -> String {
    let attributes = [("service.name", "shop"), ("telemetry.sdk.version", "1.0")]
        .map(|(key, text)| json!({"key": key, "value": {"stringValue": text}}));
    json!({"resourceMetrics": [{"resource": {"attributes": attributes}, "scopeMetrics": [{"metrics": metrics}]}]}).to_string()
}

pub(super) fn gauge(name: &str, value: f64) -> Value {
    let attributes = [json!({"key": "core", "value": {"intValue": "3"}})];
    json!({"name": name, "gauge": {"dataPoints": [{"timeUnixNano": nanos(0), "asDouble": value, "attributes": attributes}]}})
}

/// A sum with points at 10 and 20 seconds. The `temporality` is 1 for deltas, and 2 for cumulative sums.
fn sum(name: &str, temporality: u8, is_monotonic: bool, values: [&str; 2]) -> Value {
    let point = |end: i64, value: &str| {
        let start = if temporality == 1 { end - 10 } else { 0 };
        json!({"startTimeUnixNano": nanos(start), "timeUnixNano": nanos(end), "asInt": value})
    };
    let points = [point(10, values[0]), point(20, values[1])];
    json!({"name": name, "sum": {"aggregationTemporality": temporality, "isMonotonic": is_monotonic, "dataPoints": points}})
}

fn export(server: &Server, metrics: &[Value]) -> Value {
    server.send("POST", "/v1/metrics", &[("content-type", "application/json")], request(metrics)).json(200)
}

#[test]
fn gauges_keep_their_values_and_both_kinds_of_counter_give_rates() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    let metrics = [
        gauge("cpu.load", 0.5),
        sum("orders", 2, true, ["20", "50"]),
        sum("visits", 1, true, ["20", "30"]),
        sum("queue", 2, false, ["7", "4"]),
    ];
    assert_eq!(export(&server, &metrics), json!({}));
    let outcome = server.stop();
    assert_eq!(outcome.readings()[0], r#"cpu.load{core="3",service.name="shop"} 2026-01-01T00:00:00Z 0.5"#);
    assert_eq!(outcome.numbers("value"), [0.5, 3.0, 2.0, 3.0, 7.0, 4.0]);
}

#[test]
fn a_histogram_makes_a_partial_success_unless_it_is_not_wanted() {
    let folder = Folder::new();
    let histogram =
        json!({"name": "latency", "histogram": {"dataPoints": [{"timeUnixNano": nanos(0), "count": "2"}]}});
    let metrics = [histogram, gauge("load", 1.0)];
    let server = folder.serve(JOB);
    let partial = &export(&server, &metrics)["partialSuccess"];
    assert_eq!(partial["rejectedDataPoints"].to_string().trim_matches('"'), "1");
    assert!(partial["errorMessage"].as_str().unwrap().contains("\"latency\" is a histogram"));
    assert_eq!(server.stop().numbers("value"), [1.0]);
    assert_eq!(export(&folder.serve(&format!("{JOB} --value load")), &metrics), json!({}));
}

#[test]
fn a_refusal_has_the_encoding_of_its_request() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    let send = |content_type| server.send("POST", "/v1/metrics", &[("content-type", content_type)], "{");
    assert!(send("application/json").json(400)["message"].as_str().unwrap().contains("not OTLP's JSON"));
    let binary = send("application/x-protobuf");
    assert_eq!(
        (binary.status, binary.headers["content-type"].as_bytes()),
        (400, &b"application/x-protobuf"[..])
    );
    assert_eq!(send("text/csv").status, 415);
}

#[test]
fn metrics_of_one_name_in_two_scopes_are_two_keys() {
    let folder = crate::support::Folder::new();
    let server = folder.serve("density");
    let scoped = |name: &str| json!({"scope": {"name": name}, "metrics": [gauge("load", 1.0)]});
    let body = json!({"resourceMetrics": [{"scopeMetrics": [scoped("db"), scoped("web")]}]});
    server.send("POST", "/v1/metrics", &[("content-type", "application/json")], body.to_string()).json(200);
    let keys = server.get("/v1/keys").json(200);
    assert!(keys["total"] == 2 && keys.to_string().contains("otel.scope.name"), "{keys}");
}
