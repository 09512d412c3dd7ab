//! A headless Chromium, driven through chromedriver by the WebDriver protocol.

use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::command::HUNG;
use super::server::agent;
use super::{Folder, Running, Server, free_hosts, program, wait_until};

pub struct Browser {
    /// The address of the session.
    session: String,
    _driver: Running,
    _profile: Folder,
}

impl Browser {
    /// `None` if the test is to be skipped.
    pub fn start() -> Option<Self> {
        let (chromium, host, profile) = (program("chromium")?, free_hosts(1), Folder::new());
        let mut command = Command::new(program("chromedriver")?);
        command.arg(format!("--port={}", host.rsplit_once(':').unwrap().1)).env("TMPDIR", profile.path(""));
        let driver = Running::start(command);
        wait_until(|| TcpStream::connect(&host).is_ok());

        let mut browser =
            Self { session: format!("http://{host}/session"), _driver: driver, _profile: profile };
        let args = [
            "--headless",
            // The sandbox cannot start as root, nor in most containers.
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--window-size=1440,1000",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let wanted = json!({
            "goog:chromeOptions": { "binary": chromium, "args": args },
            "goog:loggingPrefs": { "browser": "WARNING" },
            "timeouts": { "implicit": HUNG.as_millis() / 2 },
        });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        Some(browser)
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let mut response = agent().post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{path} {body}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    #[track_caller]
    pub fn open(&self, server: &Server) {
        self.post("/url", json!({ "url": format!("http://{}/", server.address) }));
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// The text of each element that a CSS selector finds, unless it is hidden.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts = self.evaluate(&format!("{all}.filter(e => e.checkVisibility()).map(e => e.textContent)"));
        serde_json::from_value(texts).unwrap()
    }

    /// Waits until the [`texts`](Self::texts) meet a condition, and returns them.
    #[track_caller]
    pub fn await_texts(&self, selector: &str, condition: impl Fn(&[String]) -> bool) -> Vec<String> {
        let deadline = Instant::now() + HUNG;
        loop {
            let texts = self.texts(selector);
            if condition(&texts) {
                return texts;
            }
            assert!(Instant::now() < deadline, "{selector} stayed {texts:?}\n{:#?}", self.complaints());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Waits until the selector finds just these texts.
    #[track_caller]
    pub fn sees(&self, selector: &str, expected: &[&str]) {
        self.await_texts(selector, |texts| texts == expected);
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.find(selector)), json!({}));
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, text: &str) {
        self.post(&format!("{}/value", self.find(selector)), json!({ "text": text }));
    }

    #[track_caller]
    fn find(&self, selector: &str) -> String {
        let found = self.post("/element", json!({ "using": "css selector", "value": selector }));
        format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    /// The console's warnings and errors since the last call, such as exceptions and failed requests.
    pub fn complaints(&self) -> Vec<String> {
        let entries = self.post("/se/log", json!({ "type": "browser" }));
        entries.as_array().unwrap().iter().map(|entry| entry["message"].to_string()).collect()
    }
}

impl Drop for Browser {
    /// Chromium would outlive its driver.
    fn drop(&mut self) {
        _ = agent().delete(&self.session).call();
    }
}
