//! Results as line protocol, with InfluxDB and VictoriaMetrics as the judges of what they say.

use std::process::Command;

use serde_json::{Value, json};

use super::hook::{Hook, Reply};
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

/// A database server in a folder of its own.
struct Database {
    host: String,
    server: Running,
    _folder: Folder,
}

pub fn post(url: String, body: &str) -> Result<String, ureq::Error> {
    let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
    agent.post(url).content_type("application/x-www-form-urlencoded").send(body)?.body_mut().read_to_string()
}

pub fn form(name: &str, value: &str) -> String {
    format!("{name}={}", percent_encoding::utf8_percent_encode(value, percent_encoding::NON_ALPHANUMERIC))
}

impl Database {
    /// InfluxDB, with the database `results` and a small limit on requests.
    fn influxdb() -> Option<Self> {
        let mut command = Command::new(program("influxd")?);
        let hosts = free_hosts(2);
        let (host, backup) = hosts.split_once(',').unwrap();
        let settings = format!(
            "reporting-enabled = false\nreporting-disabled = true\nbind-address = '{backup}'\n[meta]\ndir = 'meta'\n\
             [data]\ndir = 'data'\nwal-dir = 'wal'\n[monitor]\nstore-enabled = false\n\
             [http]\nbind-address = '{host}'\nmax-body-size = 50000\n"
        );
        let folder = Folder::new().with("conf", settings);
        command.args(["-config", "conf"]).current_dir(folder.path(""));
        let mut server = Running::start(command);
        server.until(|_| post(format!("http://{host}/query"), &form("q", "CREATE DATABASE results")).is_ok());
        Some(Self { host: host.to_owned(), server, _folder: folder })
    }

    fn victoria_metrics() -> Option<Self> {
        let mut command = Command::new(program("victoria-metrics")?);
        let host = free_hosts(1);
        let folder = Folder::new();
        command.args(["-httpListenAddr", &host, "-storageDataPath", "data", "-retentionPeriod", "100y"]);
        command.current_dir(folder.path(""));
        let mut server = Running::start(command);
        server.until(|_| post(format!("http://{host}/health"), "").is_ok());
        Some(Self { host, server, _folder: folder })
    }

    /// The first series in InfluxDB's answer.
    fn query(&self, text: &str) -> Value {
        let answer = post(format!("http://{}/query?db=results&epoch=s", self.host), &form("q", text));
        serde_json::from_str::<Value>(&answer.unwrap()).unwrap()["results"][0]["series"][0].clone()
    }

    /// The number of points that InfluxDB holds of `density`.
    fn count(&self) -> Value {
        self.query("SELECT count(result_id) FROM density")["values"][0][1].clone()
    }
}

#[test]
fn influxdb_holds_every_row_as_it_was_meant() {
    let Some(influxdb) = Database::influxdb() else { return };
    let host = &influxdb.host;
    let keys = ["plain", "a b,c=d", "end\\", "two\nlines\"", "größe"];
    let record = |step: usize| {
        let (key, value) = (keys[step % keys.len()], (step as f64 / 40.0).sin());
        json!({"key": key, "time": 1_790_000_000 + step / keys.len(), "flow, m=3": value}).to_string() + "\n"
    };
    let folder = Folder::new().with("in.jsonl", String::from_iter((0..500).map(record)));
    let job = "forecast in.jsonl --order 2 --horizon 3";
    // The second time overwrites each point with itself.
    for _ in 0..2 {
        folder.run(&format!("{job} -o http://{host}/write?db=results")).output();
    }
    let stored = influxdb
        .query(r#"SELECT result_id, "key", "time", "flow, m=3", forecast, step, status FROM forecast"#);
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

#[test]
fn influxdb_costs_only_the_rows_that_it_drops() {
    let Some(influxdb) = Database::influxdb() else { return };
    let url = format!("http://{}/write?db=results", influxdb.host);
    let job = format!("density -o {url}");
    let record = |key: &str, time: i64| json!({"key": key, "time": time, "v": 1.5}).to_string() + "\n";
    let now = jiff::Timestamp::now().as_second();
    let recent = String::from_iter((0..97).map(|age| record("a", now - 100 + age)));

    // In two earlier weeks, each of which has a shard of its own, `v` is already text. InfluxDB counts only one.
    let weeks_ago = [now - 20 * 86_400, now - 40 * 86_400];
    for time in weeks_ago {
        post(format!("{url}&precision=s"), &format!("density v=\"text\" {time}")).unwrap();
    }
    let input = record("b", weeks_ago[0]) + &recent + &record("c", weeks_ago[1]);
    run(&job, input).says("field type conflict").says("it rejected 2 of 99 results").output();
    assert_eq!(influxdb.count(), 97);

    influxdb.query("ALTER RETENTION POLICY autogen ON results DURATION 100d");
    let input = record("old", now - 200 * 86_400) + &recent.replace("\"a\"", "\"d\"");
    run(&job, input).says("beyond retention policy").says("it rejected 1 of 98 results").output();
    assert_eq!(influxdb.count(), 2 * 97);
}

#[test]
fn victoria_metrics_holds_every_value_at_its_time() {
    let Some(mut database) = Database::victoria_metrics() else { return };
    let host = &database.host;
    // VictoriaMetrics would take the nanoseconds of early 1970 for a coarser unit.
    let input = "key,time,v\na b,1970-01-01T00:00:01Z,1.5\na b,1970-01-01T00:00:02Z,2.5\n";
    run(&format!("density -o http://{host}/influx/write"), input).output();
    let mut series = String::new();
    database.server.until(|_| {
        post(format!("http://{host}/internal/force_flush"), "").unwrap();
        series = post(format!("http://{host}/api/v1/export"), &form("match[]", "density_v")).unwrap();
        series.contains("1.5") && series.contains("2.5")
    });
    let metric = json!({"__name__": "density_v", "key": "a b", "row": "1"});
    assert_eq!(
        objects(&series),
        [json!({"metric": metric, "values": [1.5, 2.5], "timestamps": [1000, 2000]})]
    );
}

/// The line of [`readings`] that the servers below cannot take.
const BAD_LINE: &str = " v=1234.0,";

#[test]
fn one_bad_line_costs_no_other_where_a_request_is_all_or_nothing() {
    // InfluxDB 2 stores none of a request that has a line which it cannot parse.
    let hook = Hook::answering(|_, body| {
        if body.contains(BAD_LINE) {
            Reply { body: r#"{"code":"invalid","message":"unable to parse"}"#.into(), ..400.into() }
        } else {
            204.into()
        }
    });
    let job = "density --window 10 --bandwidth 1";
    let url = format!("http://{}/api/v2/write?bucket=b", hook.address);
    run(&format!("{job} -o {url}"), readings(0..5000)).says("it rejected 1 of 5000 results").output();
    let requests = hook.requests();
    let stored = requests.iter().filter(|request| !request.body.contains(BAD_LINE));
    let all = run(&format!("{job} --format line-protocol --ids"), readings(0..5000));
    let good = all.output().lines().filter(|line| !line.contains(BAD_LINE));
    assert!(stored.flat_map(|request| request.body.lines()).eq(good));
    assert!(requests.len() < 50);
}

#[test]
fn influxdb_3_is_told_the_precision_and_believed_about_its_bad_lines() {
    let hook = Hook::answering(|_, body| match body.lines().position(|line| line.contains(BAD_LINE)) {
        Some(index) => {
            let data = json!([{"line_number": index + 1, "error_message": "invalid column type"}]);
            let body = json!({"error": "partial write of line protocol occurred", "data": data});
            Reply { body: body.to_string(), ..400.into() }
        }
        None => 204.into(),
    });
    let job = format!("density -o http://{}/api/v3/write_lp?db=d", hook.address);
    run(&job, readings(1200..1300)).says("it rejected 1 of 100 results").output();
    let requests = hook.requests();
    assert_eq!(requests.iter().map(|request| request.body.lines().count()).sum::<usize>(), 100);
    assert_eq!(requests[0].uri.query(), Some("db=d&precision=nanosecond"));
}

#[test]
fn a_request_that_is_wrong_whatever_its_lines_is_not_halved() {
    let hook =
        Hook::answering(|_, _| Reply { body: r#"{"error":"database is required"}"#.into(), ..400.into() });
    let outcome = run(&format!("density -o http://{}/write", hook.address), readings(0..100));
    outcome.fails_with("it rejected every result").says("database is required");
    assert_eq!(hook.requests().iter().map(|request| request.body.lines().count()).sum::<usize>(), 100);
}
