//! A headless Chromium, driven through chromedriver by the WebDriver protocol.

use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::command::HUNG;
use super::server::agent;
use super::{Folder, Running, Server, free_hosts, program, wait_until};

/// The viewer's zone, which is five hours behind UTC in winter.
const ZONE: &str = "America/New_York";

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
        command.env("TZ", ZONE);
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

    /// The same with a phone's screen, 390 pixels wide, which takes touches.
    pub fn phone() -> Option<Self> {
        let browser = Self::start()?;
        let screen = json!({ "width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": true });
        browser.devtools("Emulation.setDeviceMetricsOverride", screen);
        browser
            .devtools("Emulation.setTouchEmulationEnabled", json!({ "enabled": true, "maxTouchPoints": 2 }));
        Some(browser)
    }

    fn try_post(&self, path: &str, body: &Value) -> Result<Value, Value> {
        let mut response = agent().post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        let value = serde_json::from_str::<Value>(&text).unwrap()["value"].take();
        if response.status().is_success() { Ok(value) } else { Err(value) }
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        match self.try_post(path, &body) {
            Ok(value) => value,
            Err(error) => panic!("{path} {body}: {}", error["message"]),
        }
    }

    #[track_caller]
    fn devtools(&self, command: &str, parameters: Value) {
        self.post("/goog/cdp/execute", json!({ "cmd": command, "params": parameters }));
    }

    #[track_caller]
    pub fn open(&self, server: &Server) {
        self.visit(&format!("http://{}/", server.address));
    }

    #[track_caller]
    pub fn visit(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    #[track_caller]
    pub fn reload(&self) {
        self.post("/refresh", json!({}));
    }

    #[track_caller]
    pub fn back(&self) {
        self.post("/back", json!({}));
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// Waits until a JavaScript expression is true.
    #[track_caller]
    pub fn await_true(&self, expression: &str) {
        self.retry(|| match self.evaluate(expression) {
            Value::Bool(true) => Ok(()),
            other => Err(format!("{expression} stayed {other}")),
        });
    }

    /// Repeats an `attempt` until it succeeds.
    #[track_caller]
    fn retry<T>(&self, attempt: impl Fn() -> Result<T, String>) -> T {
        let deadline = Instant::now() + HUNG;
        loop {
            match attempt() {
                Ok(value) => return value,
                Err(why) => assert!(Instant::now() < deadline, "{why}\n{:#?}", self.complaints()),
            }
            std::thread::sleep(Duration::from_millis(50));
        }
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
        self.retry(|| {
            let texts = self.texts(selector);
            if condition(&texts) { Ok(texts) } else { Err(format!("{selector} stayed {texts:?}")) }
        })
    }

    /// Waits until one of the texts that the selector finds holds this `part`.
    #[track_caller]
    pub fn sees_part(&self, selector: &str, part: &str) {
        self.await_texts(selector, |texts| texts.iter().any(|text| text.contains(part)));
    }

    /// Waits until the selector finds just these texts.
    #[track_caller]
    pub fn sees(&self, selector: &str, expected: &[&str]) {
        self.await_texts(selector, |texts| texts == expected);
    }

    /// It tries again if the page has just replaced or covered the element.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.retry(|| {
            let outcome = self.try_post(&format!("{}/click", self.find(selector)), &json!({}));
            outcome.map_err(|error| format!("{selector}: {}", error["message"]))
        });
    }

    /// Presses `keys` together, wherever the focus is. WebDriver has characters for keys such as Tab.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        let downs = keys.chars().map(|key| json!({ "type": "keyDown", "value": key }));
        let ups = keys.chars().rev().map(|key| json!({ "type": "keyUp", "value": key }));
        let keyboard =
            json!({ "type": "key", "id": "keyboard", "actions": Vec::from_iter(downs.chain(ups)) });
        self.post("/actions", json!({ "actions": [keyboard] }));
    }

    /// Drags the mouse across an element, between two shares of its width.
    #[track_caller]
    pub fn drag(&self, selector: &str, from: f64, to: f64) {
        let [from, to] = [from, to].map(|share| {
            let point = self.point(selector, share);
            json!({ "type": "pointerMove", "x": point["x"], "y": point["y"] })
        });
        let [down, up] = ["pointerDown", "pointerUp"].map(|kind| json!({ "type": kind, "button": 0 }));
        let mouse = json!({ "type": "pointer", "id": "mouse", "actions": [from, down, to, up] });
        self.post("/actions", json!({ "actions": [mouse] }));
    }

    /// Touches an element, moves, and lets go. Each of the `steps` has each finger's share of the element's width.
    #[track_caller]
    pub fn touch(&self, selector: &str, steps: &[&[f64]]) {
        let dispatch = |kind: &str, fingers: &[f64]| {
            let mut points = Vec::from_iter(fingers.iter().map(|&share| self.point(selector, share)));
            for (id, point) in points.iter_mut().enumerate() {
                point["id"] = id.into();
            }
            self.devtools("Input.dispatchTouchEvent", json!({ "type": kind, "touchPoints": points }));
        };
        dispatch("touchStart", steps[0]);
        for fingers in &steps[1..] {
            dispatch("touchMove", fingers);
        }
        dispatch("touchEnd", &[]);
    }

    /// The finger lands and lifts in one request, so that a slow machine does not make it a long press.
    #[track_caller]
    pub fn tap(&self, selector: &str) {
        let point = self.point(selector, 0.5);
        let aim = json!({ "type": "pointerMove", "x": point["x"], "y": point["y"] });
        let [down, up] = ["pointerDown", "pointerUp"].map(|kind| json!({ "type": kind, "button": 0 }));
        let finger = json!({
            "type": "pointer", "id": "finger", "parameters": { "pointerType": "touch" }, "actions": [aim, down, up],
        });
        self.post("/actions", json!({ "actions": [finger] }));
    }

    /// Scrolls an element into sight, and gives the point at half its height and a `share` of its width.
    #[track_caller]
    fn point(&self, selector: &str, share: f64) -> Value {
        let script = "const [selector, share] = arguments;
            const element = document.querySelector(selector);
            element.scrollIntoView({ block: 'nearest' });
            const { x, y, width, height } = element.getBoundingClientRect();
            return { x: Math.round(x + share * width), y: Math.round(y + height / 2) };";
        self.post("/execute/sync", json!({ "script": script, "args": [selector, share] }))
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
