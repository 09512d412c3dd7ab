//! The list of alerts, verdicts, silences, resets, and each key's metrics.

use std::ops::Range;

use serde_json::{Value, json};

use crate::support::{Folder, Noise, Server, free_hosts, wait_until};

const JOB: &str = "monitor --key key --tag site --value x --events-only";
/// 2026-01-05T00:00:00Z. Readings are a minute apart.
const START: usize = 1_767_571_200;

/// Noise from the keys `a/1`, `a/2` and `b`, with a spike of this `size` in all of them at some of the `steps`.
fn readings(steps: Range<usize>, spikes: &[usize], size: f64) -> String {
    let (mut noise, mut text) = (Noise::new(steps.start as u64), "time,key,site,x\n".to_owned());
    for step in steps {
        for (key, site) in [("a/1", "north"), ("a/2", "south"), ("b", "south")] {
            let value = noise.normal() + if spikes.contains(&step) { size } else { 0.0 };
            text += &format!("{},{key},{site},{value}\n", START + 60 * step);
        }
    }
    text
}

impl Server {
    fn alerts(&self, search: &str) -> Vec<Value> {
        self.get(&format!("/v1/alerts?{search}")).json(200)["alerts"].as_array().unwrap().clone()
    }

    /// The key and the episode of each alert.
    fn episodes(&self, search: &str) -> Vec<String> {
        self.alerts(search)
            .iter()
            .map(|alert| format!("{} {}", alert["key"].as_str().unwrap(), alert["episode"]))
            .collect()
    }

    #[track_caller]
    fn command(&self, path: &str, body: Value, status: u16) -> Value {
        self.send("POST", path, &[], body.to_string()).json(status)
    }

    fn judge(&self, alert: &Value, verdict: &str, note: &str) -> Value {
        self.command(
            &format!("/v1/alerts/{}/{verdict}", alert["id"].as_str().unwrap()),
            json!({"note": note}),
            200,
        )
    }

    fn key_state(&self, key: &str) -> Value {
        self.get(&format!("/v1/keys/{key}")).json(200)["operators"][0].clone()
    }
}

#[test]
fn alerts_are_listed_newest_first_filtered_and_paged() {
    let folder = Folder::new();
    let server = folder.serve(&format!("{JOB} --workers 3"));
    assert_eq!(server.get("/v1/alerts").json(200), json!({"matching": 0, "alerts": [], "next": null}));
    server.post(&readings(0..705, &[300, 700], 40.0));
    let all = ["a/1 2", "a/2 2", "b 2", "a/1 1", "a/2 1", "b 1"];
    assert_eq!(server.episodes(""), all);
    assert_eq!(server.episodes("state=open&tag=site=south"), ["a/2 2", "b 2"]);
    assert_eq!(server.episodes("pattern=a/*&until=2026-01-05T06:00"), ["a/1 1", "a/2 1"]);
    assert_eq!(server.episodes("key=b&from=2026-01-05T08:00:00Z&operator=monitor"), ["b 2"]);
    let page = server.get("/v1/alerts?limit=4").json(200);
    assert_eq!(page["matching"], 6);
    assert_eq!(server.episodes(&format!("after={}", page["next"].as_str().unwrap())), all[4..]);

    let first = &server.alerts("key=b&state=closed")[0];
    assert_eq!((&first["opened"], &first["tags"]), (&json!(START + 300 * 60), &json!({"site": "south"})));
    assert!(first["closed"].as_u64() > first["opened"].as_u64() && first["peak"].as_f64() > Some(5.0));
    assert!(
        first["reason"].as_str().unwrap().starts_with("value") && first["latest_reason"] != first["reason"]
    );
    assert!(server.key_state("b")["unlearned"].to_string().contains("it has not seen a"));
    for (search, why) in
        [("limit=0", "limit"), ("from=soon", "a date"), ("tag=floor=1", "no tag"), ("operator=x", "no \"x\"")]
    {
        server.get(&format!("/v1/alerts?{search}")).refuses(400, why);
    }
    server.get("/v1/alerts/1_1_61_62").refuses(404, "no such alert");
}

/// Commands of every kind at one of the `servers`, and then records at another, after a `restart` of them all.
fn steer(servers: Vec<Server>, restart: impl Fn(Vec<Server>) -> Vec<Server>) {
    let desk = servers.last().unwrap();
    servers[0].post(&readings(0..405, &[400], 40.0));
    let [first, second, _] = &desk.alerts("")[..] else { panic!("three alerts are open") };
    assert_eq!(desk.judge(first, "acknowledge", "on my way")["note"], "on my way");
    assert_eq!(desk.judge(second, "false", "a door")["false"], true);
    assert_eq!(desk.command("/v1/silences", json!({"pattern": "b*", "for": "10h"}), 201)["keys"], 1);
    assert_eq!(desk.episodes("key=b&state=closed"), ["b 1"]);

    let servers = restart(servers);
    let desk = servers.last().unwrap();
    servers[0].post(&readings(405..900, &[800], 40.0));
    servers[0].post(&format!("time,key,site,x\n{},b2,west,1\n", START + 60 * 500));
    assert_eq!(desk.episodes("from=2026-01-05T12:00:00Z"), ["a/1 2"]);
    assert_eq!(desk.episodes("acknowledged=true&false=false"), ["a/1 1"]);
    assert_eq!(
        [&desk.key_state("b")["state"]["records"], &desk.key_state("b2")["state"]["records"]],
        [405, 0]
    );
    assert_eq!(desk.key_state("b")["state"]["status"], "silenced");

    // The silence has ended, and a fall is not like the rise that was false.
    servers[0].post(&readings(900..1300, &[1299], -40.0));
    assert_eq!(desk.episodes("state=open"), ["a/1 3", "a/2 2", "b 2"]);
    assert_eq!(desk.command("/v1/resets", json!({"tags": {"site": "north"}}), 200)["keys"], 1);
    desk.command("/v1/resets", json!({"key": "b", "until": "2026-01-05T05:00:00Z"}), 200);

    let servers = restart(servers);
    servers[0].post(&readings(1300..1302, &[], 0.0));
    let state = |key| servers[0].key_state(key)["state"].clone();
    assert_eq!((&state("a%2F1")["records"], &state("a%2F1")["status"]), (&json!(2), &json!("warming_up")));
    assert_eq!(state("b")["records"], 405 - 300 + 1302 - 1004);
    assert_eq!(servers[0].episodes("key=a/1&state=closed"), ["a/1 3", "a/1 2", "a/1 1"]);
}

#[test]
fn commands_outlast_a_kill_and_a_checkpoint_with_the_same_output() {
    let output = |restart: fn(Server), workers: [usize; 2]| {
        let folder = Folder::new();
        let start =
            |workers| {
                vec![folder.serve(&format!(
                    "{JOB} --state state -o out.csv --checkpoint-every 1h --workers {workers}"
                ))]
            };
        steer(start(workers[0]), |mut servers| {
            restart(servers.remove(0));
            start(workers[1])
        });
        start(1).remove(0).stop().output();
        folder.read("out.csv")
    };
    let replayed = output(|server| _ = server.process.kill(), [1, 2]);
    assert!(
        replayed.contains(",close,silenced,1,") && replayed.contains(",close,started afresh,3,"),
        "{replayed}"
    );
    assert_eq!(output(|server| _ = server.stop(), [3, 1]), replayed);
}

#[test]
fn commands_are_the_same_in_a_cluster() {
    let (folder, hosts) = (Folder::new(), free_hosts(2));
    let start = |process| folder.start(&format!("{JOB} --hosts {hosts} --process {process} --serve 0"));
    steer([0, 1].map(start).map(Server::of).map(Server::ready).into(), |servers| servers);
}

#[test]
fn a_dead_sensor_is_quiet_while_it_is_silenced_and_alerts_again_when_that_is_removed() {
    let folder = Folder::new();
    let server = folder.serve("monitor --silent-after 200ms");
    server.post(&format!("time,key,x\n{},a,1\n", jiff::Timestamp::now()));
    wait_until(|| server.episodes("state=open") == ["a 1"]);
    let id =
        server.command("/v1/silences", json!({"key": "a", "for": "1h", "note": "repair"}), 201)["id"].clone();
    server.post(&format!("time,key,x\n{},witness,1\n", jiff::Timestamp::now()));
    wait_until(|| server.episodes("state=open") == ["witness 1"]);
    assert_eq!(server.get("/v1/silences").json(200)["silences"][0]["note"], "repair");
    let path = format!("/v1/silences/{}", id.as_str().unwrap());
    assert_eq!(server.send("DELETE", &path, &[], "").status, 204);
    wait_until(|| server.episodes("key=a&state=open") == ["a 2"]);
    server.send("DELETE", &path, &[], "").refuses(404, "no such silence");
}

#[test]
fn a_bad_command_is_refused_by_its_field() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    let post = |path, body: Value| server.send("POST", path, &[], body.to_string());
    post("/v1/silences", json!({"key": "b", "for": "1h"})).refuses(409, "first record");
    server.post(&readings(0..3, &[], 0.0));
    for (body, why) in [
        (json!({"for": "1h"}), "choose keys"),
        (json!({"key": "b"}), "give either for"),
        (json!({"key": "b", "for": "soon"}), "for: it must be"),
        (json!({"key": "b", "until": "2020-01-01"}), "after from"),
        (json!({"tags": {"floor": "1"}, "for": "1h"}), "no tag"),
        (json!({"key": "b", "for": "1h", "note": "x".repeat(2000)}), "note"),
        (json!({"keys": "b"}), "unknown field"),
    ] {
        post("/v1/silences", body).refuses(400, why);
    }
    post("/v1/resets", json!({"key": "nobody"})).refuses(404, "no such key");
}

#[test]
fn the_first_keys_have_metrics_if_that_is_asked_for() {
    let job = "serve = '0'\nkey-metrics = 2\nworkers = 2\n[source.plant]\nkey = 'key'\nvalue = 'x'\n\
               [operator.watch]\nkind = 'monitor'\n[operator.next]\nkind = 'forecast'\n";
    let folder = Folder::new().with("job.toml", job);
    let server = Server::start(folder.command("run job.toml")).ready();
    server.post(&readings(0..301, &[300], 40.0));
    let text = server.get("/metrics/keys").text;
    for line in [
        "kernelflow_key_alert{key=\"a/2\",operator=\"watch\"} 1\n",
        "kernelflow_key_score{key=\"a/1\",operator=\"watch\"} ",
        "kernelflow_key_forecast_upper{key=\"a/1\",operator=\"next\"} ",
        "kernelflow_keys_omitted{operator=\"next\"} 1\n",
    ] {
        assert!(text.contains(line), "{line} is not in:\n{text}");
    }
    assert!(!text.contains("\"b\""));
    folder.serve(JOB).get("/metrics/keys").refuses(404, "--key-metrics");
}

#[test]
fn a_machine_that_was_repaired_in_a_short_silence_stays_quiet() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    server.post(&readings(0..406, &[400, 401, 402, 403, 404, 405], 40.0));
    server.command("/v1/silences", json!({"pattern": "*", "for": "12m"}), 201);
    server.post(&readings(406..700, &[], 0.0));
    assert_eq!(server.episodes(""), ["a/1 1", "a/2 1", "b 1"]);
}
