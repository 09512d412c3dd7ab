//! Brokers, growing files and HTTP endpoints, with other people's programs at the far end.

mod devices;
mod follow;
mod guides;
mod hook;
#[cfg(feature = "kafka")]
mod kafka;
mod line_protocol;
mod mosquitto;
mod mqtt;
mod mqtt_faults;
mod mqtt_limits;
mod mqtt_mock;
mod mqtt_negotiation;
mod mqtt_sessions;
mod notifications;
mod prometheus;
mod rotation;
mod tls;
mod webhook;

use std::fmt::Write as _;
use std::time::Duration;

use serde_json::Value;

use crate::support::{Folder, Outcome, Running, Server, wait_until};

/// JSON Lines for the key `a`, whose time and value are their number.
fn readings(numbers: std::ops::Range<usize>) -> String {
    numbers.fold(String::new(), |mut text, number| {
        _ = writeln!(text, r#"{{"key":"a","time":{},"v":{number}}}"#, 1_790_000_000 + number);
        text
    })
}

fn objects(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// CSV in which a key spikes twice, long after `monitor` has warmed up.
fn spikes() -> String {
    let value = |step: usize| if step % 300 == 299 { 90 + step } else { 20 + step * 7 % 3 };
    (0..800).fold("key,time,v\n".to_owned(), |text, step| text + &format!("a,{step},{}\n", value(step)))
}

impl Running {
    /// Waits until `condition` holds, which it must before the process ends.
    #[track_caller]
    fn until(&mut self, mut condition: impl FnMut(&Self) -> bool) {
        wait_until(|| {
            let exited = self.has_exited();
            std::thread::sleep(Duration::from_millis(5));
            let holds = condition(self);
            assert!(holds || !exited, "it has ended:\n{}", self.said());
            holds
        });
    }

    #[track_caller]
    fn await_text(&mut self, text: &str, times: usize) {
        self.until(|job| job.said().matches(text).count() >= times);
    }

    /// Waits for so many rows in `out.csv`.
    #[track_caller]
    fn await_rows(&mut self, folder: &Folder, rows: usize) {
        self.until(|_| folder.size("out.csv") > 0 && folder.read("out.csv").matches('\n').count() > rows);
    }

    /// With SIGTERM, which it must take well.
    #[track_caller]
    fn terminate(self) -> Outcome {
        self.signal("TERM");
        let outcome = self.exit();
        outcome.output();
        outcome
    }
}

impl Server {
    /// Waits until the link whose name starts with `name` has this `condition`, and returns it.
    #[track_caller]
    fn await_link(&mut self, name: &str, condition: &str) -> Value {
        let mut found = None;
        wait_until(|| {
            assert!(!self.process.has_exited(), "it has ended:\n{}", self.process.said());
            std::thread::sleep(Duration::from_millis(10));
            let status = self.get("/v1/status").json(200);
            let is_wanted = |link: &&Value| {
                link["name"].as_str().unwrap().starts_with(name) && link["condition"] == condition
            };
            found = status["links"].as_array().unwrap().iter().find(is_wanted).cloned();
            found.is_some()
        });
        found.unwrap()
    }
}

impl Folder {
    /// `out.csv` must have the values of [`readings`] from 0, each once and in order.
    #[track_caller]
    fn assert_counts_to(&self, count: usize) {
        assert_eq!(
            self.table("out.csv").numbers("v"),
            Vec::from_iter((0..count).map(|number| number as f64))
        );
    }
}
