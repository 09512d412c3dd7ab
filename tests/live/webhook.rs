//! Alerts posted to a server that fails in the ways that servers do.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

use super::hook::{HANG, Hook, Reply};
use super::{objects, readings, spikes};
use crate::support::{Folder, Running, Server, free_hosts, run};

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
    for (request, body) in hook.requests().iter().zip(hook.bodies()) {
        let headers = &request.headers;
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
    std::thread::sleep(Duration::from_millis(500));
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

#[test]
fn the_pause_that_a_server_asks_for_is_kept() {
    let dates =
        vec![("Date", "Mon, 05 Jan 2026 10:00:00 GMT"), ("Retry-After", "Mon, 05 Jan 2026 10:00:01 GMT")];
    let hook = Hook::answering(move |earlier, _| match earlier {
        0 => Reply { headers: vec![("Retry-After", "1")], ..429.into() },
        1 => Reply { headers: dates.clone(), ..503.into() },
        _ => 200.into(),
    });
    run(&format!("monitor -o {}", hook.url), spikes()).says("asked for a pause of 1s").output();
    for pair in hook.requests()[..3].windows(2) {
        assert!(pair[1].arrival - pair[0].arrival >= Duration::from_secs(1));
    }
}

#[test]
fn a_long_pause_delays_neither_giving_up_nor_a_signal() {
    for (options, is_signalled) in
        [("--give-up-after 300ms", false), ("--give-up-after 1d --state state", true)]
    {
        let hook = Hook::answering(|_, _| Reply { headers: vec![("Retry-After", "3000")], ..429.into() });
        let folder = Folder::new().with("in.csv", spikes());
        let mut job = folder.start(&format!("monitor in.csv -o {} {options}", hook.url));
        job.await_text("asked for a pause", 1);
        if is_signalled {
            job.signal("TERM");
        }
        assert_eq!(job.exit().says("have not been delivered").code, Some(75));
        assert_eq!(hook.requests().len(), 1);
    }
}

#[test]
fn a_path_that_could_be_influxdbs_draws_a_warning_unless_the_format_is_given() {
    let hook = Hook::new(&[200]);
    let job = format!("density -o http://{}/hooks/write", hook.address);
    run(&job, readings(0..1)).says("give --format line-protocol or --format jsonl").output();
    assert!(!run(&format!("{job} --format jsonl"), readings(0..1)).stderr.contains("warning"));
    assert_eq!(hook.bodies().len(), 2);
}

#[track_caller]
fn assert_health(server: &Server, status: &str) {
    assert_eq!(server.get("/healthz").json(200)["status"], status);
}

#[test]
fn an_endpoint_that_has_had_no_alert_is_a_problem_only_while_it_cannot_be_reached() {
    let host = free_hosts(1);
    let folder = Folder::new().with("in.jsonl", readings(0..3));
    let mut server = folder.serve(&format!("monitor in.jsonl --follow -o http://{host}/hook"));
    assert!(server.await_link("http", "down")["problem"].as_str().unwrap().contains("refused"));
    assert_health(&server, "degraded");

    let _listener = TcpListener::bind(&host).unwrap();
    let link = server.await_link("http", "not_tried");
    assert_eq!((&link["connected"], &link["problem"]), (&false.into(), &Value::Null));
    assert_health(&server, "ok");
    assert!(server.get("/metrics").text.contains(&format!("link_up{{link=\"http://{host}\"}} 0")));
}

#[test]
fn an_endpoint_that_rejects_everything_or_never_answers_degrades_the_job() {
    let hook = Hook::new(&[400, 400, 200, HANG]);
    let folder = Folder::new().with("in.jsonl", readings(0..2));
    let append = |numbers| {
        let mut file = std::fs::File::options().append(true).open(folder.path("in.jsonl")).unwrap();
        file.write_all(readings(numbers).as_bytes()).unwrap();
    };
    let mut server = folder.serve(&format!("density in.jsonl --follow -o {} --send-timeout 1h", hook.url));
    assert!(server.await_link("http", "rejecting")["problem"].as_str().unwrap().contains("it answered 400"));
    assert_health(&server, "degraded");
    append(2..3);
    server.await_link("http", "connected");
    assert_health(&server, "ok");
    append(3..5);
    assert!(server.await_link("http", "stalled")["queued"].as_u64() > Some(0));
    assert_health(&server, "degraded");
}

/// Starts a proxy that tunnels every connection to `target`. Returns its URL, and the first line of each request.
fn start_proxy(target: String) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&requests);
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            seen.lock().unwrap().push(head[0].clone());
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(&target).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (url, requests)
}

#[test]
fn a_plain_url_goes_only_through_the_proxy_that_curl_would_use() {
    for (variable, no_proxy, is_used) in [
        ("HTTPS_PROXY", "", false),
        ("HTTP_PROXY", "", false),
        ("http_proxy", "", true),
        ("ALL_PROXY", "", true),
        ("http_proxy", "127.0.0.0/8", false),
    ] {
        let hook = Hook::new(&[200]);
        let (proxy, requests) = start_proxy(hook.address.clone());
        let folder = Folder::new().with("in.jsonl", readings(0..1));
        let mut command = folder.command(&format!("density in.jsonl -o {}", hook.url));
        command.env_clear().env(variable, proxy).env("NO_PROXY", no_proxy);
        Running::start(command).exit().output();
        assert_eq!(hook.bodies().len(), 1);
        let expected = if is_used { vec![format!("CONNECT {} HTTP/1.1", hook.address)] } else { Vec::new() };
        assert_eq!(*requests.lock().unwrap(), expected, "{variable}");
    }
}
