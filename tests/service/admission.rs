//! What is checked before a post is logged, and what its receipt says.

use std::ops::Range;

use serde_json::{Value, json};

use super::{JOB, status};
use crate::support::{Folder, Server, wait_until};

/// A row at this `time` for each of these keys.
pub(super) fn keys(time: usize, keys: Range<usize>) -> String {
    "time,key,x\n".to_owned()
        + &String::from_iter(keys.map(|key| format!("{time},k{key},{}\n", (key + time * time) % 11)))
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

#[test]
fn under_strict_a_bad_post_is_not_logged_and_the_restart_works() {
    let folder = Folder::new();
    let job = format!("{JOB} --strict --state state -o out.csv --checkpoint-every 1h");
    let server = folder.serve(&job);
    server.post("time,key,x\n1,a,1\n");
    let receipt = server.send("POST", "/v1/records", &[], "time,key,x\n2,a,2\n3,a,oops\n").json(422);
    assert_eq!([&receipt["accepted"], &receipt["rejected"], &receipt["bad_lines"][0]["line"]], [0, 2, 3]);
    server.process.exit().fails_with("line 3").says("stopped by --strict");

    let server = folder.serve(&job);
    server.post("time,key,x\n2,a,2\n");
    server.stop().output();
    assert_eq!(folder.read("out.csv").lines().count(), 3);
}

#[test]
fn under_strict_a_row_that_its_key_refuses_stops_the_job_only_once() {
    let folder = Folder::new();
    let job =
        format!("{JOB} --window 2 --strict --state state -o out.csv --rejects bad.csv --checkpoint-every 1h");
    let server = folder.serve(&job);
    server.post("time,key,x\n5,a,1\n6,a,1\n");
    server.post("time,key,x\n1,a,1\n7,a,1\n");
    server.process.exit().fails_with("stopped by --strict");
    folder.serve(&job).stop().output();
    assert_eq!([folder.read("out.csv"), folder.read("bad.csv")].map(|text| text.lines().count()), [4, 2]);
}

#[test]
fn an_idempotency_key_goes_with_one_body_even_after_a_crash() {
    let folder = Folder::new();
    let job = format!("{JOB} --state state -o out.csv");
    let post =
        |server: &Server, body: &str| server.send("POST", "/v1/records", &[("idempotency-key", "one")], body);
    let server = folder.serve(&job);
    assert_eq!(post(&server, &keys(1, 0..2)).json(200)["duplicate"], false);
    post(&server, &keys(2, 0..2)).refuses(422, "another body");
    server.process.kill();

    let server = folder.serve(&job);
    post(&server, &keys(2, 0..2)).refuses(422, "another body");
    assert_eq!(post(&server, &keys(1, 0..2)).json(200)["duplicate"], true);
    server.stop().output();
    assert_eq!(folder.read("out.csv").lines().count(), 3);
}

#[test]
fn a_reading_that_jumps_ahead_shows_as_held_until_the_next_settles_it() {
    let folder = Folder::new();
    let server = folder.serve(&format!("{JOB} --max-jump 100 --workers 2"));
    server.post("time,key,x\n1,a,1\n2,a,2\n1,b,1\n");
    let receipt = server.post("time,key,x\n5000,a,3\n2,b,2\n");
    assert_eq!([&receipt["accepted"], &receipt["held"]], [1, 1]);
    let rows = &status(&server)["rows"];
    assert_eq!([&rows["accepted"], &rows["held"]], [4, 1]);
    assert!(server.get("/metrics").text.contains("kernelflow_held_rows{operator=\"density\"} 1"));
    assert_eq!(server.get("/v1/keys/a").json(200)["operators"][0]["held"], 5000);

    assert_eq!(server.post("time,key,x\n5001,a,3\n")["held"], Value::Null);
    assert_eq!(status(&server)["rows"]["accepted"], 6);
    assert_eq!(server.get("/v1/keys/a").json(200)["operators"][0]["held"], Value::Null);
}

#[test]
fn a_receipt_counts_the_keys_past_max_keys() {
    let folder = Folder::new();
    let receipt = folder.serve(&format!("{JOB} --max-keys 3")).post(&keys(1, 0..5));
    assert_eq!([&receipt["accepted"], &receipt["rejected"], &receipt["bad_lines"][0]["line"]], [3, 2, 5]);
}

#[cfg(target_os = "linux")]
#[test]
fn past_its_memory_a_job_refuses_new_keys_goes_on_with_the_old_and_replays_the_same() {
    let folder = Folder::new();
    let job = format!("{JOB} --memory 96M --workers 2 --state state -o out.csv --checkpoint-every 1h");
    let server = folder.serve(&job);
    let mut accepted = 0;
    let mut rejected = 0;
    for start in (0..400_000).step_by(10_000) {
        let reply = server.send("POST", "/v1/records", &[], keys(1, start..start + 10_000));
        let receipt: Value = serde_json::from_str(&reply.text).unwrap();
        accepted += number(&receipt["accepted"]);
        rejected += number(&receipt["rejected"]);
        if reply.status == 422 {
            assert!(receipt["bad_lines"][0]["detail"].as_str().unwrap().contains("--memory"));
            break;
        }
    }
    assert!(accepted >= 10_000 && rejected >= 10_000, "{accepted} and {rejected}");
    assert_eq!(server.post(&keys(2, 0..1000))["accepted"], 1000);
    let figures = status(&server);
    assert_eq!([&figures["operators"][0]["keys"], &figures["rows"]["rejected"]], [accepted, rejected]);
    assert_eq!(figures["memory"]["refused_keys"], rejected);
    assert_eq!(server.get("/healthz").json(200), json!({"status": "degraded", "problems": ["memory"]}));
    server.send("POST", "/v1/queries", &[], r#"{"kind":"density","grid":16}"#).refuses(409, "--memory");
    server.send("POST", "/v1/records", &[], keys(3, 0..500_000)).refuses(413, "--memory");
    wait_until(|| server.process.said().contains("warning: memory: "));
    wait_until(|| folder.read("out.csv").lines().count() == 1 + accepted + 1000);
    server.process.kill();

    let before = folder.read("out.csv");
    let server = folder.serve(&job);
    assert_eq!(status(&server)["operators"][0]["keys"], accepted);
    server.stop().output();
    assert!(folder.read("out.csv") == before);
}

#[cfg(target_os = "linux")]
#[test]
fn under_a_real_cap_a_file_of_too_many_keys_gives_rejects_and_no_abort() {
    let folder = Folder::new().with("in.csv", keys(1, 0..400_000));
    let mut command = std::process::Command::new("sh");
    let script = r#"ulimit -d 300000 && exec "$0" monitor --key key --value x in.csv -o /dev/null"#;
    command.args(["-c", script, env!("CARGO_BIN_EXE_kernelflow")]).current_dir(folder.path(""));
    let outcome = crate::support::Running::start(command).exit();
    outcome.fails_with("most rows were unusable").says("400000 rows read").says("no memory for a new key");
}

#[cfg(target_os = "linux")]
#[test]
fn windows_that_fill_a_real_cap_stop_the_posts_and_not_the_job() {
    let folder = Folder::new();
    let start = || {
        let mut command = std::process::Command::new("sh");
        let script = format!(
            r#"ulimit -d 200000 && exec "$0" {JOB} --emit last --state state --serve 0 --checkpoint-every 1h"#
        );
        command.args(["-c", &script, env!("CARGO_BIN_EXE_kernelflow")]).current_dir(folder.path(""));
        Server::start(command).ready()
    };
    let server = start();
    let mut accepted = 0;
    for time in 0.. {
        assert!(time < 4096, "the windows are full");
        let reply = server.send("POST", "/v1/records", &[], keys(time, 0..8000));
        if reply.status != 200 {
            reply.refuses(429, "again");
            if reply.text.contains("memory") {
                break;
            }
        } else {
            accepted += number(&reply.json(200)["accepted"]);
        }
    }
    assert_eq!(server.get("/healthz").json(200), json!({"status": "degraded", "problems": ["memory"]}));
    assert_eq!(server.get("/v1/keys").json(200)["total"], 8000);
    server.process.kill();
    let rows = &status(&start())["rows"];
    assert_eq!(number(&rows["accepted"]) + rows["held"].as_u64().unwrap_or(0) as usize, accepted);
}
