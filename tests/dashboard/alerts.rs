//! The page of alerts, and the commands about them.

use serde_json::Value;

use super::{ENTER, spike, steady};
use crate::support::{Browser, Folder, Server};

const KEYS: &str = "#fleet-alerts .name";

#[test]
fn alerts_are_acknowledged_marked_false_and_silenced() {
    let Some(browser) = Browser::start() else { return };
    let folder = Folder::new();
    let job = folder.serve("monitor");
    let keys = ["boiler", "fan", "pump"];
    job.post(&steady(&keys, 0..300));
    for key in keys {
        job.post(&spike(key, 300));
    }
    let alert = |key: &str| job.get(&format!("/v1/alerts?key={key}")).json(200)["alerts"][0].take();
    browser.open(&job);
    browser.click("[data-page=alerts]");
    browser.sees(KEYS, &keys);
    browser.sees("#alerts-shown", &["3 alerts, 3 open"]);

    browser.click("#fleet-alerts li:nth-child(3) [value=false]");
    browser.sees("#command-title", &["Mark false: pump"]);
    browser.click("#cancel");
    browser.click("#fleet-alerts li:nth-child(1) [value=acknowledge]");
    browser.type_into("#command-dialog input", &format!("on my way{ENTER}"));
    browser.sees("#fleet-alerts .verdict", &["Acknowledged: on my way"]);
    browser.click("#fleet-alerts li:nth-child(2) [value=false]");
    browser.click("#confirm");
    browser.sees("#fleet-alerts .verdict", &["Acknowledged: on my way", "Marked false"]);
    assert_eq!(keys.map(|key| alert(key)["acknowledged"].take()), [true, true, false]);
    assert_eq!(keys.map(|key| alert(key)["false"].take()), [false, true, false]);

    browser.click("#fleet-alerts li:nth-child(3) [value=silence]");
    browser.click("#silence-length [value='4h']");
    browser.type_into("#command-dialog input", &format!("repair{ENTER}"));
    let silence = ["pump", "monitor", "5 Jan 2026, 00:00 EST", "5 Jan 2026, 04:00 EST", "repair", "End it"];
    browser.sees("#silences td", &silence);
    job.post(&spike("pump", 301));
    browser.click("#alert-state [value=open]");
    browser.await_texts(KEYS, |names| names.contains(&"boiler".into()) && !names.contains(&"pump".into()));
    assert_eq!(alert("pump")["state"], "closed");
    browser.click("#silences button");
    browser.sees("#silenced", &[]);
    assert_eq!(job.get("/v1/silences").json(200)["silences"], Value::Array(Vec::new()));
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn every_monitors_alerts_have_their_first_and_latest_reasons_and_their_end() {
    let Some(browser) = Browser::start() else { return };
    let pipeline = "source.s = {}
        operator.strict = { kind = 'monitor', limits = '0:30' }
        operator.lax = { kind = 'monitor', limits = '0:60' }";
    let folder = Folder::new().with("job.toml", pipeline);
    let job = folder.serve("run job.toml");
    job.post(&steady(&["pump"], 0..20));
    job.post("key,time,temp\npump,2026-01-05T00:20:00Z,40\n");
    browser.visit(&format!("http://{}/#page=alerts", job.address));
    let reasons = "#fleet-alerts :is(.reason, .latest-reason)";
    browser.sees(reasons, &["limit: temp 40, expected 0 to 30"]);

    job.post(&spike("pump", 21));
    let both = [
        "limit: temp 80, expected 0 to 60",
        "limit: temp 40, expected 0 to 30",
        "Latest: limit: temp 80, expected 0 to 30",
    ];
    browser.sees(reasons, &both);

    job.post(&steady(&["pump"], 22..60));
    browser.sees("#alerts-shown", &["2 alerts, 0 open"]);
    browser.sees_part("#fleet-alerts .when", "4 Jan 2026, 19:20 EST to 4 Jan 2026, 19:37 EST · 17 min");
}

#[test]
fn another_keys_alerts_are_shown_from_the_top() {
    let Some(browser) = Browser::start() else { return };
    let folder = Folder::new();
    let job = folder.serve("monitor --limits 0:30");
    for start in (0..400).step_by(40) {
        job.post(&steady(&["fan", "pump"], start..start + 39));
        job.post(&spike("fan", start + 39));
        job.post(&spike("pump", start + 39));
    }
    browser.visit(&format!("http://{}/#key=fan", job.address));
    browser.await_texts("#alerts li", |alerts| alerts.len() >= 10);
    let scroll = "document.querySelector('#alerts').scrollTop";
    assert_eq!(browser.evaluate(&format!("({scroll} = 100, {scroll})")), 100);
    browser.click("#keys [title=pump]");
    browser.await_texts("#alerts a[href*='key=pump']", |alerts| alerts.len() >= 10);
    assert_eq!(browser.evaluate(scroll), 0);
}

#[test]
fn a_key_opens_on_its_column_at_fault_and_a_lost_alert_is_said_to_be() {
    let Some(browser) = Browser::start() else { return };
    let folder = Folder::new();
    let job = folder.serve("monitor --time when --key dev --tag site --value temp,rpm --limits rpm=0:2000");
    browser.open(&job);
    browser.sees_part("#command", "rpm");
    let command = browser.evaluate("document.querySelector('#command').textContent");
    let body = shlex::split(command.as_str().unwrap()).unwrap().pop().unwrap();
    assert_eq!(job.send("POST", "/v1/records", &[], body).json(200)["accepted"], 1);

    let later = jiff::Timestamp::now() + std::time::Duration::from_secs(60);
    job.post(&format!("when,dev,site,temp,rpm\n{later},pump,north,20,3000\n"));
    browser.evaluate("location.hash = 'key=pump'");
    browser.sees("#key, #values [aria-pressed=true]", &["pump", "rpm"]);
    let alerts = job.get("/v1/alerts").json(200);
    let (stem, _) = alerts["alerts"][0]["id"].as_str().unwrap().rsplit_once('_').unwrap();
    browser.evaluate(&format!("location.hash = 'key=pump&alert={stem}_11'"));
    browser.sees("#lost-alert, #concern .reason", &["That alert is no longer kept."]);
}

#[test]
fn a_viewer_is_asked_for_the_other_token_at_a_command() {
    let Some(browser) = Browser::start() else { return };
    let folder = Folder::new();
    let mut command = folder.command("monitor --serve 0");
    command.env("KERNELFLOW_TOKEN", "owner").env("KERNELFLOW_READ_TOKEN", "viewer");
    let job = Server::start(command).ready();
    for records in [steady(&["pump"], 0..300), spike("pump", 300)] {
        job.send("POST", "/v1/records", &[("authorization", "Bearer owner")], records).json(200);
    }
    browser.open(&job);
    browser.sees("#login-title", &["This job needs a token"]);
    browser.type_into("#token", &format!("viewer{ENTER}"));
    browser.click("#concern [value=acknowledge]");
    browser.click("#confirm");
    browser.sees_part("#refused", "may only read");
    browser.type_into("#token", &format!("owner{ENTER}"));
    browser.sees("#concern .verdict", &["Acknowledged"]);
}
