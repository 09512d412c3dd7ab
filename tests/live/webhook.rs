//! Alerts posted to a server that fails in the ways that servers do.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::{objects, spikes};
use crate::support::{Folder, Running, run};

/// An answer that never comes.
const HANG: u16 = 0;

struct Hook {
    url: String,
    requests: Arc<Mutex<Vec<(HeaderMap, Value)>>>,
}

impl Hook {
    /// It answers with these statuses in turn, and from then on with the last.
    fn new(statuses: &'static [u16]) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}/hook/s3cret", listener.local_addr().unwrap());
        let hook = Self { url, requests: Arc::default() };
        let requests = Arc::clone(&hook.requests);
        let answer = move |headers: HeaderMap, body: String| {
            let mut requests = requests.lock().unwrap();
            let status = statuses[requests.len().min(statuses.len() - 1)];
            requests.push((headers, serde_json::from_str(&body).unwrap()));
            async move {
                match StatusCode::from_u16(status) {
                    Ok(status) => (status, [("Location", "/hook/s3cret")]),
                    Err(_) => std::future::pending().await,
                }
            }
        };
        let router = axum::Router::new().route("/hook/s3cret", axum::routing::post(answer));
        let serve = async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await };
        std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve)
        });
        hook
    }

    fn bodies(&self) -> Vec<Value> {
        self.requests.lock().unwrap().iter().map(|(_, body)| body.clone()).collect()
    }
}

fn alerts() -> Vec<Value> {
    let alerts = objects(run("monitor --events-only --format jsonl --ids", spikes()).output());
    assert!(alerts.len() >= 4);
    alerts
}

#[test]
fn each_alert_is_posted_until_it_is_taken_under_one_id() {
    let (hook, folder) = (Hook::new(&[503, HANG, 429, 200]), Folder::new().with("in.csv", spikes()));
    let mut command = folder.command(&format!("monitor in.csv -o {} --send-timeout 1s", hook.url));
    command.env("KERNELFLOW_WEBHOOK_TOKEN", "t0ken");
    let outcome = Running::start(command).exit();
    outcome.says("it answered 503; trying again").says("it works again").output();
    assert!(!outcome.stderr.contains("s3cret") && !outcome.stderr.contains("t0ken"));
    let mut bodies = hook.bodies();
    assert_eq!(bodies[0], bodies[3]);
    bodies.dedup();
    assert_eq!(bodies, alerts());
    for (headers, body) in hook.requests.lock().unwrap().iter() {
        assert_eq!(headers["idempotency-key"], body["result_id"].as_str().unwrap());
        assert_eq!(
            [&headers["authorization"], &headers["content-type"]],
            ["Bearer t0ken", "application/json"]
        );
    }
}

#[test]
fn an_alert_in_flight_at_a_kill_is_sent_again_with_its_id() {
    let (hook, folder) = (Hook::new(&[200, HANG, 200]), Folder::new().with("in.csv", spikes()));
    let arguments =
        format!("monitor in.csv -o {} --send-timeout 1h --state state --checkpoint-every 1ms", hook.url);
    let mut job = folder.start(&arguments);
    job.until(|_| hook.bodies().len() == 2);
    // Long enough for a checkpoint that did not wait.
    std::thread::sleep(std::time::Duration::from_millis(500));
    job.kill();
    folder.run(&format!("{arguments} --workers 2")).output();
    assert!(hook.bodies()[2..].ends_with(&alerts()[1..]));
    let search = std::process::Command::new("grep").args(["-r", "s3cret"]).arg(folder.path("")).status();
    assert_eq!(search.unwrap().code(), Some(1));
}

#[test]
fn one_that_is_rejected_holds_up_no_other() {
    let hook = Hook::new(&[200, 400, 200]);
    run(&format!("monitor -o {}", hook.url), spikes()).says("it rejected 1 of").output();
    assert_eq!(hook.bodies(), alerts());
}

#[test]
fn an_endpoint_that_takes_nothing_fails_the_run() {
    for (statuses, problem) in [
        (&[401], "check the URL and the token"),
        (&[307], "redirects are not followed"),
        (&[400], "rejected every"),
    ] {
        run(&format!("monitor -o {}", Hook::new(statuses).url), spikes()).fails_with(problem);
    }
    let outcome = run(&format!("monitor -o {} --give-up-after 200ms", Hook::new(&[500]).url), spikes());
    assert_eq!(outcome.says("have not been delivered").code, Some(75));
}
