//! A broker whose devices each have fields of their own.

use super::mosquitto::Mosquitto;
use crate::support::{Folder, Outcome};

/// The door speaks first, and the plug's last message has a field that its first lacks.
const MESSAGES: [(&str, &str); 5] = [
    ("home/door", r#"{"battery":90,"contact":true}"#),
    ("home/attic", r#"{"battery":80,"temperature":7.5}"#),
    ("home/bridge", r#"{"version":"one"}"#),
    ("home/plug", r#"{"state":"ON"}"#),
    ("home/plug", r#"{"state":"OFF","power":12,"temperature":30}"#),
];

/// What a job with these `flags` says and writes, once it has so many `rows`.
fn hear(flags: &str, rows: usize) -> Option<Outcome> {
    let (mut broker, folder) = (Mosquitto::open()?, Folder::new());
    let mut job = folder.start(&format!("density {} {flags} -o out.csv", broker.url("home/+")));
    broker.await_log("Sending SUBACK", 1);
    for (topic, payload) in MESSAGES {
        broker.publish(topic, &format!("{payload}\n"));
    }
    broker.publish("home/door", "{\"battery\":89}\n");
    job.await_rows(&folder, rows);
    Some(Outcome { stdout: folder.read("out.csv"), ..job.terminate() })
}

#[test]
fn with_wide_every_field_of_every_device_is_a_series() {
    let Some(outcome) = hear("--wide", 9) else { return };
    let series = [
        "door/battery",
        "door/contact",
        "attic/battery",
        "attic/temperature",
        "plug/state",
        "plug/state",
        "plug/power",
        "plug/temperature",
        "door/battery",
    ];
    assert_eq!(outcome.says(" 0 rejected").column("key"), series.map(|name| format!("home/{name}")));
    assert_eq!(outcome.numbers("value"), [90.0, 1.0, 80.0, 7.5, 1.0, 0.0, 12.0, 30.0, 89.0]);
}

#[test]
fn named_values_are_judged_on_the_devices_that_have_them() {
    let Some(outcome) = hear("--wide --value temperature,power", 3) else { return };
    assert_eq!(
        outcome.says(" 0 rejected").column("key"),
        ["home/attic/temperature", "home/plug/temperature", "home/plug/power"]
    );
    let outcome = hear("--value temperature", 2).unwrap();
    assert_eq!(outcome.column("key"), ["home/attic", "home/plug"]);
}

#[test]
fn without_wide_each_unread_field_is_reported_once() {
    let Some(outcome) = hear("", 3) else { return };
    assert_eq!(outcome.numbers("battery"), [90.0, 80.0, 89.0]);
    for field in ["\"temperature\"", "\"power\""] {
        let reports =
            outcome.stderr.lines().filter(|line| line.contains("not read; --wide") && line.contains(field));
        assert_eq!(reports.count(), 1, "{}", outcome.stderr);
    }
}

#[test]
fn a_reading_that_only_looks_like_a_time_is_a_series() {
    let folder = Folder::new();
    let server = folder.serve("density --wide");
    let now = jiff::Timestamp::now().as_second();
    for fields in [
        r#""lux":4"#,
        r#""t":21.5,"h":40"#,
        r#""free":4000000000,"load":1"#,
        &format!(r#""seen":{now},"rain":2"#),
    ] {
        server.send("POST", "/v1/records", &[], format!("{{{fields}}}")).json(200);
    }
    assert_eq!(server.stop().column("key"), ["lux", "t", "h", "free", "load", "rain"]);
}
