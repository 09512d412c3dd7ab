//! A real Prometheus, which writes its scrapes to a job and takes the results back.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::Value;

use super::hook::{Hook, Reply};
use super::line_protocol::{form, post};
use crate::support::{Folder, Running, Server, free_hosts, program};

pub struct Prometheus {
    pub host: String,
    server: Running,
}

impl Prometheus {
    /// One that runs in the `folder`, and scrapes a `target` as the job `shop`. Its file ends with these `settings`.
    pub fn start(folder: &Folder, target: &Hook, settings: &str) -> Option<Self> {
        let mut command = Command::new(program("prometheus")?);
        let scrapes = format!(
            "global: {{scrape_interval: 50ms}}\nscrape_configs: [{{job_name: shop, static_configs: [{{targets: ['{}']}}]}}]\n",
            target.address
        );
        std::fs::write(folder.path("prometheus.yml"), scrapes + settings).unwrap();
        let host = free_hosts(1);
        command.args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--web.listen-address",
            &host,
        ]);
        command
            .args(["--web.enable-lifecycle", "--web.enable-remote-write-receiver"])
            .current_dir(folder.path(""));
        let mut server = Running::start(command);
        server.await_text("Server is ready", 1);
        Some(Self { host, server })
    }

    /// Waits until a `query` has an answer, and returns its series.
    #[track_caller]
    pub fn await_series(&mut self, query: &str) -> Vec<Value> {
        let mut series = Vec::new();
        self.server.until(|_| {
            let reply = post(format!("http://{}/api/v1/query", self.host), &form("query", query)).unwrap();
            series.clone_from(
                serde_json::from_str::<Value>(&reply).unwrap()["data"]["result"].as_array().unwrap(),
            );
            !series.is_empty()
        });
        series
    }
}

/// A target whose `page` is made from the number of earlier scrapes, and from a switch that the test may throw.
pub fn target(page: fn(usize, bool) -> String) -> (Hook, Arc<AtomicBool>) {
    let switch = Arc::new(AtomicBool::new(false));
    let seen = Arc::clone(&switch);
    let headers = vec![("content-type", "text/plain; version=0.0.4")];
    let reply = move |scrapes, _: &str| Reply {
        status: 200,
        headers: headers.clone(),
        body: page(scrapes, seen.load(Relaxed)),
    };
    (Hook::answering(reply), switch)
}

#[test]
fn scrapes_come_in_with_their_types_and_stale_markers_and_results_go_back() {
    let (shop, is_closed) = target(|scrapes, is_closed| {
        let queue = if is_closed { "" } else { "queue{till=\"1\"} 7\n" };
        format!("# TYPE sold counter\nsold {}\n{queue}", 1_000_000_000 + scrapes)
    });
    let (folder, job_host) = (Folder::new(), free_hosts(1));
    let writes = format!(
        "remote_write: [{{url: 'http://{job_host}/api/v1/write', queue_config: {{batch_send_deadline: 50ms}}, metadata_config: {{send_interval: 100ms}}}}]"
    );
    let Some(mut prometheus) = Prometheus::start(&folder, &shop, &writes) else { return };
    let output = format!("http://{}/api/v1/write", prometheus.host);
    let server = Server::start(folder.command(&format!("monitor --serve {job_host} -o {output}"))).ready();

    let queue = prometheus.await_series(r#"kernelflow_value{metric="queue"}"#).remove(0);
    assert_eq!([&queue["metric"]["till"], &queue["metric"]["job"], &queue["value"][1]], ["1", "shop", "7"]);
    prometheus.await_series(r#"0 < kernelflow_value{metric="sold"} < 1e6"#);

    is_closed.store(true, Relaxed);
    let rows = || server.get("/v1/status").json(200)["rows"].clone();
    prometheus.server.until(|_| rows()["missing"].as_u64() > Some(0));
    // Prometheus sends the results on with its scrapes, and the job knows them for its own.
    prometheus.server.until(|_| rows()["dropped"].as_u64() > Some(0));
    assert!(!server.get("/v1/keys").text.contains("kernelflow_"));
    assert_eq!(rows()["rejected"], 0);
}

#[test]
fn a_forecast_lies_at_its_target_time_or_says_how_far_ahead_it_is() {
    let now = jiff::Timestamp::now().as_second();
    let rows = (0..120).map(|step| format!("a,{},{}\n", now - (119 - step) * 20, 20 + step % 4));
    let folder = Folder::new().with("in.csv", "key,time,load\n".to_owned() + &String::from_iter(rows));
    let Some(mut prometheus) = Prometheus::start(&folder, &Hook::new(&[200]), "") else { return };
    let job = "forecast in.csv --horizon 30 --emit last";
    let expected = folder.run(job);
    folder.run(&format!("{job} -o http://{}/api/v1/write", prometheus.host)).output();
    for column in ["forecast", "lower", "upper"] {
        // The first step lies 20 seconds after the last record, and the last step ten minutes.
        for (step, labels, time) in [(1, "ahead=''", now + 20), (30, "ahead='10m'", now)] {
            let query = format!("kernelflow_{column}{{key='a',step='{step}',{labels}}}[1h] @ {}", now + 60);
            let sample = &prometheus.await_series(&query)[0]["values"][0];
            assert_eq!(sample[0], time);
            assert_eq!(sample[1].as_str().unwrap().parse(), Ok(expected.numbers(column)[step - 1]));
        }
    }
}
