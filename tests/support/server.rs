//! A job with `--serve`, and a client for it.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Lines};
use std::process::Command;

use serde_json::Value;

use super::command::HUNG;
use super::{Folder, Outcome, Running, wait_until};

pub struct Server {
    pub process: Running,
    /// Its host and port.
    pub address: String,
    agent: ureq::Agent,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub text: String,
}

/// A stream of a query's changes, and their sum so far.
pub struct Changes {
    lines: Lines<BufReader<ureq::BodyReader<'static>>>,
    sum: BTreeMap<String, i64>,
    time: Option<u64>,
}

/// A client for loopback, to which no status is an error.
pub(super) fn agent() -> ureq::Agent {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    config.timeout_global(Some(HUNG)).build().into()
}

impl Folder {
    /// Serves on a free port, and waits until the job is ready.
    #[track_caller]
    pub fn serve(&self, arguments: &str) -> Server {
        Server::start(self.command(&format!("{arguments} --serve 0"))).ready()
    }
}

impl Server {
    /// The command must have `--serve`, and not `--quiet`.
    #[track_caller]
    pub fn start(command: Command) -> Self {
        Self::of(Running::start(command))
    }

    /// Waits until the process has said where it serves.
    #[track_caller]
    pub fn of(mut process: Running) -> Self {
        let address =
            |said: String| Some(said.split_once("serving on http://")?.1.split_once('/')?.0.to_owned());
        wait_until(|| process.has_exited() || address(process.said()).is_some());
        let address =
            address(process.said()).unwrap_or_else(|| panic!("it does not serve:\n{}", process.said()));
        Self { process, address, agent: agent() }
    }

    #[track_caller]
    pub fn ready(self) -> Self {
        wait_until(|| self.get("/healthz").status == 200);
        self
    }

    /// With SIGTERM.
    #[track_caller]
    pub fn stop(self) -> Outcome {
        self.process.signal("TERM");
        self.process.exit()
    }

    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Reply, ureq::Error> {
        let request =
            ureq::http::Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = match method {
            "POST" => self.agent.run(request.body(body)?),
            _ => self.agent.run(request.body(())?),
        };
        let (head, mut body) = response?.into_parts();
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, text: body.read_to_string()? })
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Reply {
        let reply = self.try_send(method, path, headers, body.as_ref());
        reply.unwrap_or_else(|error| panic!("{method} {path}: {error}\n{}", self.process.said()))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    /// Posts CSV, and returns the receipt.
    #[track_caller]
    pub fn post(&self, text: &str) -> Value {
        self.send("POST", "/v1/records", &[("content-type", "text/csv")], text).json(200)
    }

    /// Returns the new query's id.
    #[track_caller]
    pub fn add(&self, query: &Value) -> String {
        self.send("POST", "/v1/queries", &[], query.to_string()).json(201)["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn remove(&self, id: &str) {
        assert_eq!(self.send("DELETE", &format!("/v1/queries/{id}"), &[], "").status, 204);
    }

    /// A query's answer, once that does not say that it is behind.
    #[track_caller]
    pub fn answer(&self, id: &str) -> Value {
        let mut answer = Value::Null;
        wait_until(|| {
            answer = self.get(&format!("/v1/queries/{id}")).json(200);
            answer["behind"].is_null()
        });
        answer
    }

    #[track_caller]
    pub fn rows(&self, id: &str) -> Vec<Value> {
        self.answer(id)["rows"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn follow(&self, id: &str) -> Changes {
        let response =
            self.agent.get(format!("http://{}/v1/queries/{id}/changes", self.address)).call().unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Changes {
            lines: BufReader::new(response.into_body().into_reader()).lines(),
            sum: BTreeMap::new(),
            time: None,
        }
    }
}

impl Reply {
    /// The body of a reply that must have this status.
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn refuses(&self, status: u16, why: &str) {
        assert!(
            self.json(status)["error"].as_str().unwrap().contains(why),
            "{why:?} is not in {}",
            self.text
        );
    }
}

impl Changes {
    /// Adds the next event to the sum, or tells why the stream has ended.
    pub fn step(&mut self) -> Result<(), String> {
        let data =
            self.lines.by_ref().find_map(|line| Some(line.unwrap().strip_prefix("data: ")?.to_owned()));
        let event: Value = serde_json::from_str(&data.expect("the stream broke off")).unwrap();
        if let Some(reason) = event["reason"].as_str() {
            return Err(reason.to_owned());
        }
        assert_eq!(event["reset"], self.time.is_none());
        assert!(event["time"].as_u64() > self.time, "{event}");
        self.time = event["time"].as_u64();
        for change in event["changes"].as_array().unwrap() {
            assert_eq!(change["time"], event["time"]);
            *self.sum.entry(change["row"].to_string()).or_default() += change["diff"].as_i64().unwrap();
        }
        self.sum.retain(|_, count| *count != 0);
        Ok(())
    }

    /// The changes up to the answer's time must add up to it.
    #[track_caller]
    pub fn assert_sum_to(&mut self, answer: &Value) {
        while self.time < answer["time"].as_u64() {
            self.step().unwrap();
        }
        let rows = answer["rows"].as_array().unwrap().iter().map(|row| (row.to_string(), 1));
        assert_eq!(self.sum, BTreeMap::from_iter(rows));
    }
}
