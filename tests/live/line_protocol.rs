//! Results as line protocol, with InfluxDB as the judge of what they say.

use std::process::Command;

use serde_json::{Value, json};

use super::{objects, readings, spikes};
use crate::support::{Folder, Running, free_hosts, program, run};

#[test]
fn a_file_has_a_point_for_each_row_and_reads_back() {
    let folder = Folder::new().with("in.jsonl", readings(0..2));
    folder.run("density in.jsonl --bandwidth 1 -o out.lp").output();
    let density = folder.run("density in.jsonl --bandwidth 1");
    let points = folder.read("out.lp");
    assert_eq!(
        points.lines().next(),
        Some("density,key=a,row=1 v=0.0,status=\"warming_up\" 1790000000000000000")
    );
    assert_eq!(
        folder.run("density out.lp --value v --key key --bandwidth 1").column("log_density"),
        density.column("log_density")
    );
}

#[test]
fn an_id_tells_rows_apart_and_depends_on_no_format() {
    let folder = Folder::new().with("in.csv", spikes());
    let ids = folder.run("forecast in.csv --horizon 3 --ids").column("result_id");
    assert_eq!(std::collections::BTreeSet::from_iter(&ids).len(), ids.len());
    for name in ["out.jsonl", "out.lp", "out.parquet"] {
        folder.run(&format!("forecast in.csv --horizon 3 --ids --workers 3 -o {name}")).output();
        let rows = folder.rows(name);
        assert!(
            rows.lines().count() == ids.len() && rows.lines().zip(&ids).all(|(row, id)| row.contains(id)),
            "{name}"
        );
    }
}

#[test]
fn influxdb_holds_every_row_as_it_was_meant() {
    let Some(influxd) = program("influxd") else { return };
    let hosts = free_hosts(2);
    let (host, backup) = hosts.split_once(',').unwrap();
    let keys = ["plain", "a b,c=d", "end\\", "two\nlines\"", "größe"];
    let record = |step: usize| {
        let (key, value) = (keys[step % keys.len()], (step as f64 / 40.0).sin());
        json!({"key": key, "time": 1_790_000_000 + step / keys.len(), "flow, m=3": value}).to_string() + "\n"
    };
    let settings = format!(
        "reporting-enabled = false\nreporting-disabled = true\nbind-address = '{backup}'\n[meta]\ndir = 'meta'\n\
         [data]\ndir = 'data'\nwal-dir = 'wal'\n[monitor]\nstore-enabled = false\n\
         [http]\nbind-address = '{host}'\nmax-body-size = 50000\n"
    );
    let folder =
        Folder::new().with("conf", settings).with("in.jsonl", String::from_iter((0..500).map(record)));
    let mut command = Command::new(influxd);
    command.args(["-config", "conf"]).current_dir(folder.path(""));
    let (mut server, agent) =
        (Running::start(command), ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build()));
    let query = |text: &str| {
        let answer = agent.post(format!("http://{host}/query?db=results&epoch=s")).send_form([("q", text)]);
        answer.map(|answer| serde_json::from_reader::<_, Value>(answer.into_body().into_reader()).unwrap())
    };
    server.until(|_| query("CREATE DATABASE results").is_ok());

    let job = "forecast in.jsonl --order 2 --horizon 3";
    // The second time overwrites each point with itself.
    for _ in 0..2 {
        folder.run(&format!("{job} -o http://{host}/write?db=results")).output();
    }
    let stored =
        query(r#"SELECT result_id, "key", "time", "flow, m=3", forecast, step, status FROM forecast"#)
            .unwrap();
    let stored = &stored["results"][0]["series"][0];
    let (columns, points) = (stored["columns"].as_array().unwrap(), stored["values"].as_array().unwrap());
    let cell =
        |point: &'_ Value, name: &str| point[columns.iter().position(|own| own == name).unwrap()].clone();
    let rows = objects(folder.run(&format!("{job} --format jsonl --ids")).output());
    assert_eq!(points.len(), rows.len());
    for row in rows {
        let point = points.iter().find(|point| cell(point, "result_id") == row["result_id"]).unwrap();
        let key = row["key"].as_str().unwrap().replace('\\', "%5C").replace('\n', "%0A").replace('"', "%22");
        assert_eq!([cell(point, "key"), cell(point, "status")], [json!(key), row["status"].clone()]);
        for name in ["time", "flow, m=3", "forecast", "step"] {
            assert_eq!(cell(point, name).as_f64(), row[name].as_f64(), "{name}");
        }
    }
    folder.run(&format!("{job} -o http://{host}/write?db=absent")).fails_with("404");
    run(&format!("density -o http://{host}/write?precision=s"), "1\n").fails_with("nanoseconds");
}
