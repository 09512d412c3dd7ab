//! A pipeline's sources start one by one, each with its first record.

use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use super::status;
use crate::support::{Folder, Server, free_hosts, wait_until};

const PIPELINE: &str = r#"
    source.air = { time = "time", key = "key" }
    source.water = { time = "time", key = "key" }
    operator.odd = { kind = "density", from = "air", bandwidth = 1 }
    operator.ahead = { kind = "forecast", from = "water", order = 1 }
    operator.spread = { kind = "density", from = "ahead", value = "forecast" }
    query.typical = { kind = "quantiles", operator = "spread", levels = [0.5], output = "typical.csv" }
    sink.odd = { from = "odd", output = "odd.csv" }
    sink.ahead = { from = "ahead", output = "ahead.csv" }
"#;

fn rows(column: &str, times: std::ops::Range<usize>) -> String {
    let rows = times.map(|time| format!("{time},a,{}\n{time},b,{}\n", time * time % 7, time % 5));
    format!("time,key,{column}\n{}", String::from_iter(rows))
}

#[track_caller]
fn post(server: &Server, source: &str, body: &str) -> Value {
    server.send("POST", &format!("/v1/records?source={source}"), &[], body).json(200)
}

#[test]
fn a_silent_source_holds_up_no_other_and_joins_at_its_first_record_through_any_crash() {
    let folder = Folder::new()
        .with("job.toml", PIPELINE)
        .with("air.csv", rows("ozone", 0..40))
        .with("water.csv", rows("depth", 0..40));
    let job = "run job.toml --state state --workers 2 --checkpoint-every 1h";
    let server = folder.serve(job);
    let early = server.add(&json!({"kind": "forecast", "key": "a"}));
    let misfit = server.add(&json!({"kind": "density", "operator": "ahead", "value": "ozone", "at": 1}));
    assert_eq!(post(&server, "air", &rows("ozone", 0..20))["accepted"], 40);
    assert_eq!(server.get("/v1/keys").json(200)["total"], 2);
    assert_eq!([server.rows(&early).len(), server.rows("typical").len()], [0, 0]);
    server.process.kill();

    let server = folder.serve(job);
    post(&server, "air", &rows("ozone", 20..40));
    server.send("POST", "/v1/records?source=water", &[], "nonsense").refuses(400, "is not a column");
    post(&server, "water", &rows("depth", 0..20));
    assert_eq!([server.rows(&early).len(), server.rows("typical").len()], [1, 2]);
    server.get(&format!("/v1/queries/{misfit}")).refuses(409, "does not fit");
    server.process.kill();

    let server = folder.serve(job);
    post(&server, "water", &rows("depth", 20..40));
    server.stop().output();
    assert_eq!(folder.read("odd.csv"), folder.run("density --bandwidth 1 air.csv").output());
    assert_eq!(folder.read("ahead.csv"), folder.run("forecast --order 1 water.csv").output());
}

#[test]
fn any_process_of_a_cluster_can_start_a_source_for_all() {
    let folder = Folder::new();
    let hosts = free_hosts(2);
    let started = [0, 1].map(|process| {
        let name = format!("{process}.toml");
        std::fs::write(folder.path(&name), PIPELINE.replace(".csv", &format!("{process}.csv"))).unwrap();
        folder.start(&format!("run {name} --state state --serve 0 --hosts {hosts} --process {process}"))
    });
    let [first, second] = started.map(Server::of).map(Server::ready);
    post(&second, "water", &rows("depth", 0..20));
    post(&first, "water", &rows("depth", 20..40));
    post(&first, "air", &rows("ozone", 0..10));
    let operators = &status(&second)["operators"];
    assert_eq!([&operators[0]["rows"]["accepted"], &operators[1]["rows"]["accepted"]], [20, 80]);
    assert_eq!(second.rows("typical").len(), 2);
    first.stop().output();
    second.process.exit();
    assert_eq!(
        ["ahead0.csv", "ahead1.csv"].map(|name| folder.read(name).lines().count() - 1).iter().sum::<usize>(),
        80
    );
}

#[test]
fn a_silent_pipe_holds_up_no_other_and_the_job_ends_with_both() {
    let piped =
        PIPELINE.replace("air = {", "air = { input = 'air',").replace("water = {", "water = { input = '-',");
    let folder = Folder::new().with("job.toml", piped);
    assert!(Command::new("mkfifo").arg(folder.path("air")).status().unwrap().success());
    let mut job = folder.start("run job.toml");
    job.send(&rows("depth", 0..10));
    wait_until(|| folder.size("ahead.csv") > 0 && folder.read("ahead.csv").lines().count() == 21);
    std::fs::File::create(folder.path("air")).unwrap().write_all(rows("ozone", 0..5).as_bytes()).unwrap();
    job.finish().output();
    assert_eq!(folder.read("odd.csv").lines().count(), 11);
}
