//! Runs every command of the guides in `docs/`, as it stands on its page but for the ports.

use std::collections::VecDeque;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;

use super::hook::Hook;
use super::mosquitto::Mosquitto;
use super::notifications::Alertmanager;
use super::prometheus::{Prometheus, target};
use crate::support::{Folder, Outcome, Running, Server, free_hosts, program, wait_until};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A page's blocks of commands that are yet to be run. None may be left at the end.
struct Guide<'a> {
    blocks: VecDeque<String>,
    folder: &'a Folder,
}

impl<'a> Guide<'a> {
    /// The `hosts` pair each port on the page with the host whose port is to replace it. The job's own is any free one.
    fn open(name: &str, folder: &'a Folder, hosts: &[(&str, &str)]) -> Self {
        let page = std::fs::read_to_string(format!("{ROOT}/docs/{name}.md")).unwrap();
        let own = free_hosts(1);
        let hosts = [hosts, &[("8080", &own)]].concat();
        let with_port = |word: &str| {
            let number = word.trim_end_matches(|letter: char| !letter.is_ascii_digit());
            match hosts.iter().find(|(port, _)| *port == number) {
                Some((port, host)) => word.replace(port, host.split_once(':').unwrap().1),
                None => word.to_owned(),
            }
        };
        let page =
            String::from_iter(page.split_inclusive(|letter: char| !letter.is_ascii_digit()).map(with_port));
        let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned());
        Self { blocks: blocks.collect(), folder }
    }

    /// A shell for a `script`, in which `kernelflow` is the binary under test.
    fn shell(&self, script: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_kernelflow")).parent().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.folder.path("")).env("no_proxy", "*");
        shell.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
        shell
    }

    /// The next block, which is one command that goes on running.
    fn command(&mut self) -> Command {
        let block = self.blocks.pop_front().unwrap();
        self.shell(&format!("exec {block}"))
    }

    /// Runs the next block, which must succeed.
    #[track_caller]
    fn run(&mut self) -> Outcome {
        let block = self.blocks.pop_front().unwrap();
        let outcome = Running::start(self.shell(&block)).finish();
        outcome.output();
        outcome
    }
}

impl Drop for Guide<'_> {
    fn drop(&mut self) {
        assert!(self.blocks.is_empty() || std::thread::panicking(), "not run: {:?}", self.blocks);
    }
}

#[test]
fn from_prometheus_to_alertmanager() {
    let (shop, is_surging) = target(|scrapes, is_surging| {
        // A mere step would soon be normal, and its alert resolved.
        let errors = if is_surging { 1.05_f64.powi(scrapes as i32) } else { scrapes as f64 };
        format!("# TYPE http_errors_total counter\nhttp_errors_total{{path=\"/pay\"}} {errors}\n")
    });
    let (folder, alertmanager_host) = (Folder::new(), free_hosts(1));
    let Some(mut prometheus) = program("curl").and_then(|_| Prometheus::start(&folder, &shop, "")) else {
        return;
    };
    let Some(alertmanager) = Alertmanager::start(&alertmanager_host) else { return };
    prometheus.await_series("count_over_time(http_errors_total[1h]) > 140");

    let hosts = [("9090", &*prometheus.host), ("9093", &alertmanager_host)];
    let mut guide = Guide::open("guide-prometheus", &folder, &hosts);
    guide.run();
    let server = Server::start(guide.command()).ready();
    let accepted = || server.get("/v1/status").json(200)["rows"]["accepted"].as_u64();
    let history = accepted();
    guide.run();
    wait_until(|| accepted() > history);
    assert!(guide.run().stdout.contains("http_errors_total"));

    is_surging.store(true, Relaxed);
    let is_surge = |alert: &Value| alert["labels"]["path"] == "/pay" && alert["labels"]["job"] == "shop";
    wait_until(|| alertmanager.active().unwrap().iter().any(is_surge));
    assert!(guide.run().stdout.contains("http_errors_total"));
}

#[test]
fn from_a_broker_of_mixed_devices_to_a_chat_message() {
    let Some(mut broker) = program("curl").and_then(|_| Mosquitto::open()) else { return };
    let (folder, chat) = (Folder::new(), Hook::new(&[200]));
    let mut guide = Guide::open("guide-mqtt", &folder, &[("1883", &broker.host)]);
    let mut job = guide.command();
    job.env("CHAT_URL", &chat.url);
    let server = Server::start(job).ready();
    broker.await_log("Sending SUBACK", 1);
    guide.run();
    wait_until(|| server.get("/v1/keys").text.contains("freezer"));
    let keys = guide.run().stdout;
    assert!(
        keys.contains("zigbee2mqtt/plug/power")
            && !keys.contains("door")
            && !keys.contains("attic/temperature"),
        "{keys}"
    );
    guide.run();
    wait_until(|| !chat.requests().is_empty());
    let message = chat.bodies()[0].to_string();
    assert!(message.contains("zigbee2mqtt/freezer/temperature") && message.contains("limit"), "{message}");
}

#[test]
fn a_day_ahead_load_forecast_with_weather() {
    let Some(_) = program("curl") else { return };
    let folder = Folder::new();
    std::os::unix::fs::symlink(format!("{ROOT}/examples"), folder.path("examples")).unwrap();
    let mut guide = Guide::open("guide-load-forecast", &folder, &[]);
    guide.run();

    let [without, with] = [guide.run(), guide.run()].map(|backtest| {
        let is_overall = |line: &&str| line.starts_with("forecast ");
        let overall =
            backtest.stdout.lines().find(is_overall).unwrap_or_else(|| panic!("{}", backtest.stdout));
        overall.split_whitespace().filter_map(|cell| cell.parse::<f64>().ok()).nth(1).unwrap()
    });
    assert!(with < 0.6 * without, "{with} with the weather, and {without} without");

    guide.run();
    assert_eq!(folder.table("forecast.csv").column("status"), ["ok"; 24]);
    assert!(folder.read("forecast.svg").contains("<svg"));

    let _server = Server::start(guide.command()).ready();
    let first_step = |outcome: Outcome| {
        let answer: Value = serde_json::from_str(outcome.stdout.lines().last().unwrap()).unwrap();
        answer["rows"][0]["forecast"].as_f64().unwrap()
    };
    let (mild, cold) = (first_step(guide.run()), first_step(guide.run()));
    assert_eq!(mild, folder.table("forecast.csv").numbers("forecast")[0]);
    assert!(cold > mild, "{cold} in the cold, and {mild} before");
}
