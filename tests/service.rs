//! The HTTP service: ingest, keys, health and its limits.

mod access;
mod admission;
mod alerts;
mod connections;
mod durability;
mod heavy_queries;
mod late_sources;
mod pressure;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Folder, Server, fleet, program, wait_until};

const JOB: &str = "density --time time --key key --value x --bandwidth 0.5";

fn status(server: &Server) -> Value {
    server.get("/v1/status").json(200)
}

#[test]
fn posts_in_any_syntax_give_the_rows_of_a_file() {
    let csv = "time,key,x\n2026-01-01T00:00:01Z,a,1.5\n2026-01-01T00:00:02Z,a,2\n";
    let jsonl = r#"{"time":"2026-01-01T00:00:03Z","key":"a","x":2.5}"#;
    let array = r#"[{"x":3,"key":"a","time":1767225604}]"#;
    let protocol = "m,key=a x=2.25 1767225605000000000\n";
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all("\u{feff}Key;X;Time\r\na;1,75;2026-01-01T00:00:06Z\r\n".as_bytes()).unwrap();
    let rest = "2026-01-01T00:00:03Z,a,2.5\n2026-01-01T00:00:04Z,a,3\n2026-01-01T00:00:05Z,a,2.25\n2026-01-01T00:00:06Z,a,1.75\n";
    let folder = Folder::new().with("all.csv", format!("{csv}{rest}"));
    let server = folder.serve(JOB);
    for (media, encoding, body) in [
        ("text/csv; charset=utf-8", "identity", csv.into()),
        ("application/x-ndjson", "identity", jsonl.into()),
        ("application/json", "identity", array.into()),
        ("text/plain", "identity", protocol.into()),
        ("text/csv", "gzip", gzip.finish().unwrap()),
    ] {
        let headers = [("content-type", media), ("content-encoding", encoding)];
        assert_eq!(server.send("POST", "/v1/records", &headers, body).json(200)["rejected"], 0);
    }
    server.send("POST", "/v1/records", &[("content-type", "image/png")], csv).refuses(415, "text/csv");
    server.send("POST", "/v1/records", &[("content-encoding", "gzip")], csv).refuses(400, "not gzip");
    assert_eq!(
        server.stop().says("stopped by a signal").output(),
        folder.run(&format!("{JOB} all.csv")).output()
    );
}

#[test]
fn a_bad_line_is_reported_by_number_and_costs_no_good_one() {
    let folder = Folder::new();
    let server = folder.serve("forecast --window 1h --max-keys 2");
    let post = |body: &str| server.send("POST", "/v1/records", &[], body);
    post("hello").refuses(400, "no column holds numbers");
    post("key,time,a,b\nx,2026-01-01,1,2\n").refuses(400, "--value");
    let receipt =
        post("key,time,v\nx,2026-01-01,1\nx,2026-01-02,1.2.3\ny,2026-01-02,3\nx,2026-01-03,\n").json(200);
    assert_eq!([&receipt["accepted"], &receipt["missing"], &receipt["rejected"]], [2, 1, 1]);
    assert_eq!(receipt["bad_lines"][0]["line"], 3);
    assert_eq!(post("key,time,v\nx,never,1\n").json(422)["bad_lines"][0]["line"], 2);
    post(r#"{"key":"one too many","time":"2026-01-04","v":4}"#).json(200);
    post(r#"{"key":"y","time":"2026-01-03","v":4}"#).json(200);
    assert_eq!(
        status(&server)["rows"],
        json!({"accepted": 3, "missing": 1, "replaced": 0, "rejected": 3, "late": 0})
    );
    assert_eq!(server.stop().column("key"), ["x", "y", "y"]);
}

#[test]
fn a_row_without_a_header_is_refused_and_a_key_may_come_later() {
    let folder = Folder::new();
    let server = folder.serve("density");
    for body in
        [r#"{"value":1}"#, r#"{"sensor":"a","value":2}"#, "sensor,value\n", r#"{"note":"b","value":2}"#]
    {
        server.send("POST", "/v1/records", &[], body).json(200);
    }
    server.send("POST", "/v1/records", &[], "a,2,3").refuses(400, "no row under a header");
    assert_eq!(server.stop().column("key"), ["", "a", ""]);
}

#[test]
fn the_first_posts_dates_and_decimals_outlast_a_kill() {
    let (folder, job) =
        (Folder::new(), "density --key key --value x --max-jump 99d --state state -o out.csv");
    let server = folder.serve(job);
    server.post("key;time;x\na;13/01/2024 10:00;1,5\n");
    server.process.kill();
    let server = folder.serve(job);
    server.post("key;time;x\na;01/02/2024 10:00;1,234\n");
    server.stop().output();
    assert!(folder.read("out.csv").contains("a,2024-02-01T10:00:00Z,1.234,"), "{}", folder.read("out.csv"));
}

#[test]
fn history_comes_first_and_posts_flow_beside_an_open_pipe() {
    let folder = Folder::new().with("old.csv", "time,key,x\n1,a,1\n2,a,2\n");
    let server = folder.serve(&format!("{JOB} old.csv"));
    assert_eq!(server.get("/v1/keys/a").json(200)["operators"][0]["state"]["records"], 2);

    let mut server = folder.serve(&format!("{JOB} -"));
    server.process.send("time,key,x\n1,a,1\n");
    server.post("time,key,x\n1,b,1\n");
    wait_until(|| server.get("/v1/keys").json(200)["total"] == 2);
    server.process.end_input();
    server.post("time,key,x\n2,b,1\n");
    assert_eq!(server.stop().column("key").len(), 3);
}

#[test]
fn keys_are_listed_searched_and_described() {
    let folder = Folder::new();
    let server = folder.serve(&format!("{JOB} --tag site --workers 3"));
    assert_eq!(server.get("/v1/keys").json(200), json!({"total": 0, "matching": 0, "keys": []}));
    let rows =
        (0..9).flat_map(|time| ["a/b c", "pump", "Valve"].map(|key| (time, key))).map(|(time, key)| {
            format!(
                "{time},{key},{},{}\n",
                if (time, key) == (8, "pump") { 40 } else { time % 3 },
                &key[..1].repeat(3)
            )
        });
    server.post(&format!("time,key,x,site\n{}", String::from_iter(rows)));
    let keys = |search: &str| {
        let list = server.get(&format!("/v1/keys?{search}")).json(200);
        Vec::from_iter(
            list["keys"].as_array().unwrap().iter().map(|key| key["key"].as_str().unwrap().to_owned()),
        )
    };
    assert_eq!(keys(""), ["Valve", "a/b c", "pump"]);
    assert_eq!(keys("after=Valve&limit=1"), ["a/b c"]);
    assert_eq!(keys("order=score&limit=1"), ["pump"]);
    assert_eq!((keys("search=vAL"), keys("search=ppp")), (vec!["Valve".into()], vec!["pump".into()]));
    let key = &server.get("/v1/keys/a%2Fb%20c").json(200)["operators"][0];
    assert_eq!(
        (&key["state"]["tags"], &key["values"], &key["since"]),
        (&json!({"site": "aaa"}), &json!({"x": 2.0}), &json!(0))
    );
    server.get("/v1/keys/nobody").refuses(404, "no such key");
    server.get("/v1/keys?limit=0").refuses(400, "limit");
    server.get("/v1/nothing").refuses(404, "/openapi.json");
}

#[test]
fn prometheus_accepts_the_metrics() {
    let folder = Folder::new();
    let server = folder.serve("monitor --state state --workers 2");
    server.post(&fleet(0..3, 0..200));
    server.post("time,key,x\n1767571200,new,1\n1767571201,new,bad\n");
    let (text, rows) = (server.get("/metrics").text, status(&server)["rows"].clone());
    let accepted =
        format!(r#"kernelflow_rows_total{{operator="monitor",outcome="accepted"}} {}"#, rows["accepted"]);
    assert!(rows["accepted"].as_u64() > Some(590) && rows["rejected"].as_u64() >= Some(1), "{rows}");
    let keys =
        ["kernelflow_keys{operator=\"monitor\"} 4\n", "kernelflow_keys_warming_up{operator=\"monitor\"} 1\n"];
    for line in
        [&accepted, keys[0], keys[1], "\nkernelflow_lag_seconds ", "\nkernelflow_checkpoint_age_seconds "]
    {
        assert!(text.contains(line), "{line} is not in:\n{text}");
    }
    let Some(promtool) = program("promtool") else { return };
    let mut check = Command::new(promtool).args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    check.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    assert!(check.wait().unwrap().success());
}

#[test]
fn every_route_of_the_openapi_document_answers_as_it_says() {
    let folder = Folder::new();
    let server = folder.serve("monitor --time time --key key --value x --limits 2:3 --key-metrics 5");
    let (document, records) = (server.get("/openapi.json"), "time,key,x\n2026-01-01,a,1\n");
    server.post(records);
    let query = json!({"kind": "density", "key": "a", "at": [1]});
    let (text, document) = (document.text.clone(), document.json(200));
    for reference in text.split("\"$ref\":\"#").skip(1) {
        assert!(document.pointer(reference.split('"').next().unwrap()).is_some(), "{reference}");
    }
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.len() >= 10);
    for (path, methods) in paths.iter().filter(|(path, _)| !path.ends_with("changes")) {
        for (method, operation) in methods.as_object().unwrap() {
            let silence = json!({"key": "nobody", "for": "1h"}).to_string();
            let (id, body) = match path.split('/').nth(2) {
                Some("alerts") => {
                    (server.get("/v1/alerts").json(200)["alerts"][0]["id"].clone(), String::new())
                }
                Some("silences") => {
                    (server.send("POST", "/v1/silences", &[], &silence).json(201)["id"].clone(), silence)
                }
                Some("resets") => (json!(""), json!({"key": "a"}).to_string()),
                Some("records") => (json!(""), records.to_owned()),
                // These requests are empty: of remote write in snappy, of OTLP, and of line protocol.
                Some("v1") => (json!(""), "\0".to_owned()),
                Some("metrics") => (json!(""), "{}".to_owned()),
                Some("v2") | None => (json!(""), String::new()),
                _ => (server.add(&query).into(), query.to_string()),
            };
            let path = path
                .replace("{id}", id.as_str().unwrap())
                .replace("{key}", "a")
                .replace("portrait", "portrait?key=a")
                .replace("pictures", "pictures?key=a");
            let headers =
                Vec::from_iter((path == "/v1/metrics").then_some(("content-type", "application/json")));
            let reply = server.send(&method.to_uppercase(), &path, &headers, body);
            assert!(reply.status < 300, "{method} {path}: {reply:?}");
            let described = &operation["responses"][reply.status.to_string()];
            assert!(described.is_object(), "{method} {path}: {}", reply.status);
            if let Some(reference) = described["content"]["application/json"]["schema"]["$ref"].as_str() {
                let fields = &document.pointer(&reference[1..]).unwrap()["properties"];
                assert!(
                    reply
                        .json(reply.status)
                        .as_object()
                        .unwrap()
                        .keys()
                        .all(|field| !fields[field].is_null()),
                    "{path}"
                );
            }
        }
    }
}
