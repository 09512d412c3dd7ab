//! Alerts as messages for Alertmanager, Slack and templates.

use std::process::Command;

use serde_json::{Value, json};

use super::hook::Hook;
use super::spikes;
use crate::support::{Folder, Live, Running, Server, free_hosts, program, run, wait_until};

/// A key that each receiver would read as markup.
const KEY: &str = "<!channel> *a* & \"b\" [c](d)";
const JOB: &str = "monitor --key key --tag site --value v --limits 0:50";

/// A reading of each of the `keys` at so many `seconds`, as JSON Lines.
fn reading(keys: &[&str], seconds: i64, value: f64) -> String {
    let line = |key| {
        json!({"key": key, "site": "north", "time": 1_700_000_000 + seconds, "v": value}).to_string() + "\n"
    };
    keys.iter().map(line).collect()
}

/// An alert of [`KEY`] that opens and closes.
fn one_alert() -> String {
    (0..20).map(|second| reading(&[KEY], second, if second == 1 { 99.0 } else { 1.0 })).collect()
}

fn send(server: &Server, lines: &str) {
    server.send("POST", "/v1/records", &[], lines).json(200);
}

pub struct Alertmanager {
    host: String,
    _server: Running,
    _folder: Folder,
}

impl Alertmanager {
    pub fn start(host: &str) -> Option<Self> {
        let mut command = Command::new(program("prometheus-alertmanager")?);
        let folder =
            Folder::new().with("conf.yml", "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n");
        command.args(["--config.file=conf.yml", "--storage.path=data", "--cluster.listen-address="]);
        command.arg(format!("--web.listen-address={host}")).current_dir(folder.path(""));
        let started = Self { host: host.to_owned(), _server: Running::start(command), _folder: folder };
        wait_until(|| started.active().is_some());
        Some(started)
    }

    pub fn active(&self) -> Option<Vec<Value>> {
        let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
        let mut response = agent.get(format!("http://{}/api/v2/alerts", self.host)).call().ok()?;
        serde_json::from_str(&response.body_mut().read_to_string().ok()?).ok()
    }

    fn await_active(&self, count: usize) -> Vec<Value> {
        wait_until(|| self.active().unwrap().len() == count);
        self.active().unwrap()
    }
}

#[test]
fn alertmanager_holds_an_open_alert_through_restarts_and_resolves_it() {
    let (host, folder) = (free_hosts(1), Folder::new());
    let Some(alertmanager) = Alertmanager::start(&host) else { return };
    let job = format!("{JOB} --state state --format alertmanager -o http://{host}/api/v2/alerts");
    let server = folder.serve(&job);
    let dated = json!({"key": KEY, "site": "north", "time": "2023-11-14T22:13:21Z", "v": 99});
    send(&server, &format!("{dated}\n{}", reading(&["calm"], 0, 1.0)));
    let alert = alertmanager.await_active(1).remove(0);
    assert_eq!(alert["labels"], json!({"alertname": "monitor", "key": KEY, "site": "north"}));
    assert_eq!(alert["annotations"]["description"], "limit: v 99, expected 0 to 50");
    assert!(alert["startsAt"].as_str().unwrap().starts_with("2023-11-14T22:13:21"));
    assert!(alert["generatorURL"].as_str().unwrap().contains("/#key=%3C%21channel"));

    // Alertmanager forgets its alerts when it stops, so only a renewal from the checkpoint can bring this one back.
    server.stop().output();
    drop(alertmanager);
    let alertmanager = Alertmanager::start(&host).unwrap();
    let server = folder.serve(&job);
    assert_eq!(alertmanager.await_active(1)[0]["fingerprint"], alert["fingerprint"]);
    send(&server, &String::from_iter((2..20).map(|second| reading(&[KEY], second, 1.0))));
    alertmanager.await_active(0);
}

#[test]
fn an_outage_of_a_whole_fleet_is_one_message_that_links_to_the_dashboard() {
    let names = Vec::from_iter((0..26).map(|key| format!("pump {key}")));
    let keys = Vec::from_iter(names.iter().map(String::as_str));
    let input = reading(&keys, 0, 1.0) + &reading(&keys, 1, 99.0);
    let message = |flags: &str| {
        let hook = Hook::new(&[200]);
        run(
            &format!("{JOB} -o {} --group-wait 5m --dashboard-url https://plant.example/ {flags}", hook.url),
            &input,
        )
        .output();
        let [only] = &hook.bodies()[..] else { panic!("{:?}", hook.bodies()) };
        only.clone()
    };
    let plain = message("");
    assert_eq!(
        (&plain["summary"], &plain["link"]),
        (&json!("26 alerts opened in monitor"), &json!("https://plant.example/"))
    );
    assert_eq!(plain["alerts"][25]["link"], "https://plant.example/#key=pump%2025");
    let blocks = message("--format slack")["blocks"].clone();
    assert_eq!(blocks[21]["text"]["text"], "and 6 more");
    assert_eq!(blocks[22]["text"]["text"], "<https://plant.example/|Open the dashboard>");
}

#[test]
fn slack_gets_a_key_as_text() {
    let hook = Hook::new(&[200]);
    run(&format!("{JOB} -o {} --format slack", hook.url), reading(&[KEY], 0, 99.0)).output();
    let message = &hook.bodies()[0];
    let title = "Alert on &lt;!channel&gt; *a* &amp; \"b\" [c](d)";
    assert_eq!(message["blocks"][0]["text"], json!({"type": "plain_text", "text": title, "emoji": false}));
    assert!(message["mrkdwn"] == false && !message.to_string().contains("<!"));
}

#[test]
fn the_examples_make_messages_for_pagerduty_and_teams() {
    let sent = |name: &str| {
        let (hook, folder) = (Hook::new(&[202]), Folder::new().with("in.jsonl", one_alert()));
        let template = format!("{}/examples/templates/{name}.json.j2", env!("CARGO_MANIFEST_DIR"));
        let flags =
            format!("--body-template '{template}' --http-header 'X-Team: ops' --dashboard-url http://plant/");
        let mut command = folder.command(&format!("{JOB} in.jsonl -o {} {flags}", hook.url));
        command.env("KERNELFLOW_WEBHOOK_ROUTING_KEY", "r0ute");
        Running::start(command).exit().output();
        assert_eq!(hook.requests()[0].headers["x-team"], "ops");
        hook.bodies()
    };
    let events = sent("pagerduty");
    assert_eq!([&events[0]["event_action"], &events[1]["event_action"]], ["trigger", "resolve"]);
    assert_eq!([&events[0]["routing_key"], &events[0]["payload"]["source"]], ["r0ute", KEY]);
    assert!(events[0]["dedup_key"].is_string() && events[0]["dedup_key"] == events[1]["dedup_key"]);
    let title = &sent("teams")[0]["attachments"][0]["content"]["body"][0]["inlines"][0];
    assert_eq!([&title["type"], &title["text"]], ["TextRun", &format!("Alert on {KEY}")]);
}

#[test]
fn the_alerts_of_history_can_be_kept_back() {
    let (hook, folder) = (Hook::new(&[200]), Folder::new().with("old.csv", spikes()));
    let server = folder.serve(&format!("monitor old.csv --skip-history -o {}", hook.url));
    server.post("key,time,v\na,800,5000\n");
    assert!(server.get("/v1/alerts").json(200)["matching"].as_u64() > Some(2));
    server.stop().output();
    assert_eq!(Vec::from_iter(hook.bodies().iter().map(|row| row["time"].clone())), [800]);

    let hook = Hook::new(&[200]);
    let since_start = jiff::Timestamp::now().as_second() + 3600 - 1_700_000_000;
    let mut pipe = Live::start(folder.command(&format!("{JOB} --skip-history -o {}", hook.url)));
    pipe.send(&(reading(&["old"], 0, 99.0) + &reading(&["new"], since_start, 99.0)));
    pipe.finish();
    assert_eq!(Vec::from_iter(hook.bodies().iter().map(|row| row["key"].clone())), ["new"]);
}

#[test]
fn a_mistake_is_refused_before_anything_is_sent() {
    let hook = Hook::new(&[200]);
    let folder = Folder::new()
        .with("in.jsonl", one_alert())
        .with("quoted", r#"{"text": "{{ alert.key }}"}"#)
        .with("unknown", "{{ key }}")
        .with("secret", "{{ secret('NONE') }}")
        .with("endless", "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}");
    for (flags, message) in [
        ("--body-template quoted", "gets its own quotes"),
        ("--body-template unknown", "as in alert.key"),
        ("--body-template secret", "KERNELFLOW_WEBHOOK_NONE is not set"),
        ("--body-template endless", "fuel"),
        ("--http-header nonsense", "a name, a colon"),
        ("--group-wait 1h", "at most 10m"),
        ("--group-wait 1s --format csv", "made from JSON"),
    ] {
        folder.run(&format!("{JOB} in.jsonl -o {} {flags}", hook.url)).fails_with(message);
    }
    folder.run(&format!("{JOB} in.jsonl --format slack")).fails_with("needs an http");
    folder
        .run(&format!("density in.jsonl --value v --format slack -o {}", hook.url))
        .fails_with("raises none");
    assert!(hook.requests().is_empty());
}

#[test]
fn an_alert_that_outlasts_the_history_is_sent_and_closes_when_its_key_expires() {
    let (hook, folder) = (Hook::new(&[200]), Folder::new().with("old.jsonl", reading(&["a"], 0, 99.0)));
    let server = folder.serve(&format!("{JOB} old.jsonl --skip-history --expire-after 2s -o {}", hook.url));
    send(&server, &reading(&["a"], 1, 99.0));
    wait_until(|| hook.bodies().len() == 2);
    let bodies = hook.bodies();
    assert_eq!(
        [&bodies[0]["event"], &bodies[1]["event"], &bodies[1]["reason"]],
        ["open", "close", "expired"]
    );
}

#[test]
fn a_key_that_falls_silent_is_no_history() {
    let (hook, folder) = (Hook::new(&[200]), Folder::new().with("old.jsonl", reading(&["a"], 0, 1.0)));
    let _server = folder.serve(&format!("{JOB} old.jsonl --skip-history --silent-after 1s -o {}", hook.url));
    wait_until(|| !hook.requests().is_empty());
    assert!(hook.bodies()[0]["reason"].as_str().unwrap().starts_with("silent"));
}

#[test]
fn a_template_for_single_alerts_is_not_given_groups() {
    let folder = Folder::new().with("one.j2", "{{ alert.key }}").with("in.jsonl", one_alert());
    let job = format!("{JOB} in.jsonl --body-template one.j2 --group-wait 1s -o {}", Hook::new(&[200]).url);
    folder.run(&job).fails_with("would lose all but the first");
}
