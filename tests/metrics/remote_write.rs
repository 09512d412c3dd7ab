//! `POST /api/v1/write`.

use serde_json::json;

use super::JOB;
use crate::support::{Folder, WriteRequest};

const STALE_MARKER: f64 = f64::from_bits(0x7ff0_0000_0000_0002);

#[test]
fn a_metric_with_its_labels_is_a_key_and_a_stale_marker_is_missing() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    let request = WriteRequest::default()
        .with("load zone=b host=a", &[(0, 1.5), (10, STALE_MARKER), (20, f64::INFINITY), (30, 2.5)])
        .with("up", &[(0, 1.0)]);
    assert_eq!(request.send(&server).status, 204);
    assert_eq!(
        server.stop().says("3 accepted, 2 missing").readings(),
        [
            r#"load{host="a",zone="b"} 2026-01-01T00:00:00Z 1.5"#,
            r#"load{host="a",zone="b"} 2026-01-01T00:00:30Z 2.5"#,
            "up 2026-01-01T00:00:00Z 1.0"
        ]
    );
}

#[test]
fn metadata_says_which_metrics_are_counters_even_to_the_next_run() {
    let (folder, job) = (Folder::new(), format!("{JOB} --state state -o out.csv"));
    let at = |second: i64| {
        let sample = [(second, 100.0 + 2.0 * second as f64)];
        WriteRequest::default().with("sent", &sample).with("disk_total", &sample).with("hits_total", &sample)
    };
    let server = folder.serve(&job);
    let types = WriteRequest::default()
        .declaring("sent", WriteRequest::COUNTER)
        .declaring("disk_total", WriteRequest::GAUGE);
    for request in [types, at(0)] {
        assert_eq!(request.send(&server).status, 204);
    }
    server.stop().output();
    let server = folder.serve(&job);
    assert_eq!(at(10).send(&server).status, 204);
    server.stop().output();
    let rows = folder.table("out.csv");
    assert_eq!(rows.column("key"), ["disk_total", "sent", "disk_total", "hits_total"]);
    assert_eq!(rows.numbers("value"), [100.0, 2.0, 120.0, 2.0]);
}

#[test]
fn a_key_that_turns_out_to_be_a_counter_forgets_its_counts() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    let counts = WriteRequest::default().with("sent", &[(0, 1000.0), (10, 1010.0)]);
    let more = WriteRequest::default().with("sent", &[(20, 1020.0), (30, 1030.0), (40, 1040.0)]);
    for request in [counts, more.declaring("sent", WriteRequest::COUNTER)] {
        assert_eq!(request.send(&server).status, 204);
    }
    let median = server.add(&json!({"kind": "quantiles", "key": "sent", "levels": [0.99]}));
    assert!(server.rows(&median)[0]["quantile"].as_f64().unwrap() < 5.0);
}

#[test]
fn labels_are_tags_for_queries_settings_and_conditions() {
    let folder = Folder::new();
    let server = folder.serve(r#"monitor --sensor 'tag=site=north limits=:50' --where 'env != "test"'"#);
    let mut request = WriteRequest::default();
    for series in ["temp site=north", "temp site=south", "temp site=north env=test"] {
        request = request.with(series, &[(0, 60.0), (10, 61.0)]);
    }
    assert_eq!(request.send(&server).status, 204);
    let groups = server.rows(&server.add(&json!({"kind": "quantiles", "group_by": "site", "levels": [0.5]})));
    assert_eq!(Vec::from_iter(groups.iter().map(|row| &row["group"])), ["north", "south"]);
    let alerts = server.rows(&server.add(&json!({"kind": "alerts"})));
    assert_eq!(Vec::from_iter(alerts.iter().map(|row| &row["key"])), [r#"temp{site="north"}"#]);
    assert!(server.get("/metrics").text.contains(r#"outcome="dropped"} 2"#));
}

#[test]
fn a_bad_sample_gets_400_and_costs_no_good_one() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    let request = WriteRequest::default()
        .with(&format!("long id={}", "x".repeat(5000)), &[(0, 1.0)])
        .with("up", &[(0, 1.0)]);
    request.send(&server).refuses(400, "the good samples are taken, and 1 rejected");
    assert_eq!(server.stop().column("key"), ["up"]);
}

#[test]
fn a_sender_of_version_2_is_told_to_fall_back() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    let headers = [("content-type", "application/x-protobuf;proto=io.prometheus.write.v2.Request")];
    server.send("POST", "/api/v1/write", &headers, "").refuses(415, "version 1");
}

#[test]
fn a_request_that_is_sent_again_after_a_crash_counts_once() {
    let (folder, job) = (Folder::new(), format!("{JOB} --state state -o out.csv"));
    let request = WriteRequest::default().with("up", &[(0, 1.0), (10, 0.0)]);
    let server = folder.serve(&job);
    assert_eq!(request.send(&server).status, 204);
    server.process.kill();
    let server = folder.serve(&job);
    assert_eq!(request.send(&server).status, 204);
    server.stop().output();
    assert_eq!(folder.table("out.csv").numbers("value"), [1.0, 0.0]);
}

#[test]
fn a_job_whose_records_have_more_columns_says_so() {
    let folder = Folder::new().with("in.csv", "time,a,b\n2026-01-01,1,2\n");
    let server = folder.serve(&format!("{JOB} in.csv --value a,b"));
    WriteRequest::default()
        .with("up", &[(0, 1.0)])
        .send(&server)
        .refuses(400, "a metric's sample is one number");
}

#[test]
fn each_operator_of_a_pipeline_chooses_its_own_metrics() {
    let operator = |name: &str, value: &str| {
        format!(
            "[operator.{name}]\nkind = 'density'\nvalue = {value}\n[sink.{name}]\nfrom = '{name}'\noutput = '{name}.csv'\n"
        )
    };
    let pipeline = "state = 'state'\n[source.metrics]\n".to_owned()
        + &operator("web", "'http_*'")
        + &operator("host", "['load', 'up']");
    let folder = Folder::new().with("job.toml", pipeline);
    for (second, dropped) in [(0, "3 dropped"), (10, "6 dropped")] {
        let mut request = WriteRequest::default();
        for name in ["http_open", "load", "other", "up"] {
            request = request.with(name, &[(second, 1.0)]);
        }
        let server = folder.serve("run job.toml");
        assert_eq!(request.send(&server).status, 204);
        server.stop().says(dropped).output();
    }
    assert_eq!(folder.table("web.csv").column("key"), ["http_open"; 2]);
    assert_eq!(folder.table("host.csv").column("key"), ["load", "up", "load", "up"]);
}

#[test]
fn options_that_choose_none_of_the_metrics_draw_a_warning_after_two_minutes_of_samples() {
    let stderr = |flags: &str, last_second: i64| {
        let folder = Folder::new();
        let server = folder.serve(&format!("{JOB} {flags}"));
        for (series, second) in [("up", 0), ("load", 60), ("up", last_second)] {
            assert_eq!(WriteRequest::default().with(series, &[(second, 1.0)]).send(&server).status, 204);
        }
        server.stop().stderr
    };
    let late = stderr("--value load,laod --rate=sent", 120);
    assert!(late.contains("--value=laod names none") && late.contains("--rate=sent names none"), "{late}");
    assert!(!late.contains("--value=load"), "{late}");
    assert!(!stderr("--value load,laod", 119).contains("names none"));
    assert!(stderr("--where value>5", 120).contains("every sample so far has been dropped"));
}
