//! Tokens, proxies, restarts, stalls, and the job's links.

use std::process::Command;

use super::proxy::Proxy;
use super::{ENTER, NAMES, sees_points, spike, steady};
use crate::support::{Browser, Folder, Server, free_hosts};

#[test]
fn the_page_asks_for_a_token_and_outlasts_a_restart() {
    let Some(browser) = Browser::start() else { return };
    let (folder, host) = (Folder::new(), free_hosts(1));
    let start = |key| {
        std::fs::write(folder.path("in.csv"), steady(&[key], 0..50)).unwrap();
        let mut command = folder.command(&format!("density in.csv --serve {host}"));
        command.env("KERNELFLOW_TOKEN", "sesame");
        Server::start(command)
    };
    let job = start("pump");
    browser.open(&job);
    browser.sees("#login-title, #refused, #keys .name", &["This job needs a token"]);
    browser.type_into("#token", &format!("barley{ENTER}"));
    browser.sees("#refused", &["That token was refused."]);
    browser.type_into("#token", &format!("sesame{ENTER}"));
    browser.sees("#condition, #key, #login-title", &["Live", "pump"]);

    job.process.kill();
    browser.sees("#condition, #trouble", &["Offline", "The job does not answer. Trying again."]);
    let _job = start("fan");
    browser.sees("#condition, #trouble, #keys .name, #absent", &["Live", "fan", "This job has no key pump."]);
}

#[test]
fn a_webhook_is_not_shown_as_connected_before_it_has_answered() {
    let Some(browser) = Browser::start() else { return };
    // This takes connections, and answers nothing.
    let hook = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = Folder::new().with("in.csv", steady(&["pump"], 0..300));
    let url = format!("http://{}/hook", hook.local_addr().unwrap());
    let job = folder.serve(&format!("monitor in.csv --follow -o {url} --send-timeout 1h"));
    browser.open(&job);
    let shown = "#condition, #links tr:last-child td:nth-child(2)";
    browser.sees(shown, &["Live", "not tried yet"]);
    let mut file = std::fs::File::options().append(true).open(folder.path("in.csv")).unwrap();
    std::io::Write::write_all(&mut file, b"pump,2026-01-05T05:00:00Z,80\n").unwrap();
    browser.sees(shown, &["Degraded", "not answering"]);
}

#[test]
fn behind_a_proxys_prefix_the_page_signs_in_reads_and_commands() {
    let Some(browser) = Browser::start() else { return };
    let folder = Folder::new();
    let mut command = folder.command("monitor --serve 0");
    command.env("KERNELFLOW_TOKEN", "sesame");
    let job = Server::start(command).ready();
    let proxy = Proxy::start("/plant/watch", &job.address);
    browser.visit(&proxy.url);
    browser.sees("#login-title", &["This job needs a token"]);
    browser.type_into("#token", &format!("sesame{ENTER}"));
    browser.sees_part("#command", &format!("curl '{}v1/records' -H \"Authorization: Bearer $", proxy.url));

    for records in [steady(&["pump"], 0..300), spike("pump", 300)] {
        job.send("POST", "/v1/records", &[("authorization", "Bearer sesame")], records).json(200);
    }
    browser.click("#concern [value=acknowledge]");
    browser.click("#confirm");
    browser.sees("#concern .verdict", &["Acknowledged"]);
    browser.reload();
    browser.sees("#condition, #key, #login-title", &["Live", "pump"]);
    sees_points(&browser, 240);
    let complaints = browser.complaints();
    assert!(complaints.iter().all(|complaint| complaint.contains("status of 401")), "{complaints:?}");
}

#[test]
fn a_job_that_is_restoring_is_never_said_to_lack_its_keys_and_alerts() {
    let Some(browser) = Browser::start() else { return };
    let (folder, host) = (Folder::new(), free_hosts(1));
    let start = || Server::start(folder.command(&format!("monitor --state state/ --serve {host}")));
    let job = start().ready();
    job.post(&steady(&["pump"], 0..300));
    job.post(&spike("pump", 300));
    browser.open(&job);
    browser.sees("#key, #state, #figures div:nth-child(2) dd", &["1", "pump", "Alert"]);
    let watch = "new MutationObserver(() => {
        const shown = document.body.innerText;
        window.untruth ??= shown.match(/has no key|Waiting for the first|Open alerts\\s+0/)?.[0];
    }).observe(document.body, { subtree: true, childList: true, attributes: true })";
    browser.evaluate(watch);
    job.stop().output();
    browser.sees("#condition", &["Offline"]);

    // With a pipe in place of its manifest, the job restores for as long as the test needs.
    let manifest =
        folder.path(&format!("{}/manifest.json", folder.state_entries("checkpoint").pop().unwrap()));
    std::fs::rename(&manifest, folder.path("manifest")).unwrap();
    assert!(Command::new("mkfifo").arg(&manifest).status().unwrap().success());
    let job = start();
    browser.sees("#condition, #absent", &["Restoring", "Restoring the keys from the checkpoint."]);
    browser.sees("#figures div:nth-child(-n+2) dd", &["–", "–"]);
    job.process.kill();
    browser.sees("#condition", &["Offline"]);

    std::fs::rename(folder.path("manifest"), &manifest).unwrap();
    let _job = start();
    browser.sees("#condition, #key, #state, #figures div:nth-child(2) dd", &["Live", "1", "pump", "Alert"]);
    assert_eq!(browser.evaluate("window.untruth ?? 'none'"), "none");
}

#[test]
fn a_suspended_job_looks_stale_and_no_chart_stays_under_another_name() {
    let Some(browser) = Browser::start() else { return };
    let folder = Folder::new().with("in.csv", steady(&["fan", "pump"], 0..50));
    let job = folder.serve("monitor in.csv");
    browser.open(&job);
    browser.sees(NAMES, &["fan", "pump"]);
    sees_points(&browser, 50);

    job.process.signal("STOP");
    browser.click("#keys [title=pump]");
    browser.sees("#key, #summary div, #series > *", &["pump", "Loading"]);
    browser.sees("#condition", &["Not answering"]);
    browser.sees_part(".stale #trouble", "may be out of date");

    job.process.signal("CONT");
    sees_points(&browser, 50);
    browser.sees("#condition, #trouble, .stale", &["Live"]);
}
