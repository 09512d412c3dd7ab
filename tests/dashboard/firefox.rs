//! A smoke test in Firefox, which is driven through its own Marionette protocol.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use super::{spike, steady};
use crate::support::{Folder, Running, free_hosts, program, wait_until};

/// The key under which WebDriver names an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

struct Firefox {
    connection: BufReader<TcpStream>,
    _process: Running,
    _profile: Folder,
}

impl Firefox {
    /// `None` if the test is to be skipped.
    fn start() -> Option<Self> {
        let (mut command, host) = (Command::new(program("firefox-esr")?), free_hosts(1));
        let port = host.rsplit_once(':').unwrap().1;
        // Without names and proxies, it reaches only loopback.
        let preferences =
            [("marionette.port", port), ("network.dns.disabled", "true"), ("network.proxy.type", "0")];
        let lines = preferences.map(|(name, value)| format!("user_pref(\"{name}\", {value});\n"));
        let profile = Folder::new().with("user.js", lines.concat());
        command.args(["--headless", "--marionette", "--no-remote", "--profile"]).arg(profile.path(""));
        command.env("HOME", profile.path(""));
        let process = Running::start(command);
        let mut stream = None;
        wait_until(|| {
            stream = TcpStream::connect(&host).ok();
            stream.is_some()
        });
        let mut firefox =
            Self { connection: BufReader::new(stream.unwrap()), _process: process, _profile: profile };
        assert_eq!(firefox.receive()["applicationType"], "gecko");
        firefox.call("NewSession", json!({}));
        Some(firefox)
    }

    /// A message is its length, a colon, and JSON.
    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.connection.read_until(b':', &mut length).unwrap();
        let length = String::from_utf8(length).unwrap().trim_end_matches(':').parse().unwrap();
        serde_json::from_reader(self.connection.by_ref().take(length)).unwrap()
    }

    #[track_caller]
    fn call(&mut self, command: &str, parameters: Value) -> Value {
        let message = json!([0, 1, format!("WebDriver:{command}"), parameters]).to_string();
        self.connection.get_mut().write_all(format!("{}:{message}", message.len()).as_bytes()).unwrap();
        // A reply is its type, its number, an error and a result.
        let mut reply = self.receive();
        assert!(reply[2].is_null(), "{message}: {reply}");
        reply[3]["value"].take()
    }

    /// Waits until the selector finds an element that is shown, and whose text holds this `part`.
    #[track_caller]
    fn sees(&mut self, selector: &str, part: &str) {
        let script = "const [selector, part] = arguments;
            return [...document.querySelectorAll(selector)].some(e => e.checkVisibility() && e.textContent.includes(part))";
        wait_until(|| {
            self.call("ExecuteScript", json!({ "script": script, "args": [selector, part] })) == true
        });
    }

    #[track_caller]
    fn click(&mut self, selector: &str) {
        self.sees(selector, "");
        let found = self.call("FindElement", json!({ "using": "css selector", "value": selector }));
        self.call("ElementClick", json!({ "id": found[ELEMENT] }));
    }
}

#[test]
fn each_page_works_in_firefox() {
    let Some(mut firefox) = Firefox::start() else { return };
    let folder = Folder::new();
    let job = folder.serve("monitor");
    job.post(&steady(&["fan", "pump"], 0..300));
    job.post(&spike("pump", 300));
    firefox.call("Navigate", json!({ "url": format!("http://{}/#page=alerts", job.address) }));
    firefox.click("#fleet-alerts [value=acknowledge]");
    firefox.click("#confirm");
    firefox.sees("#fleet-alerts .verdict", "Acknowledged");

    firefox.click("#fleet-alerts a");
    firefox.sees("#key", "pump");
    firefox.sees("#series .line.records", "");
    firefox.sees("#series-legend", "Expected when it opened");

    firefox.click("[data-page=queries]");
    firefox.click("#new-query button");
    firefox.sees("#answer-charts h2", "The whole fleet");
    firefox.sees("#condition", "Live");
}
