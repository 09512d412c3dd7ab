//! MQTT in and out while all goes well.

use std::process::Command;

use super::mosquitto::Mosquitto;
use super::{objects, readings, spikes};
use crate::support::{Folder, Noise, Running, free_hosts, program, run};

/// A job that has subscribed, and writes `out.csv`.
pub(super) fn subscribed(folder: &Folder, arguments: &str) -> Running {
    let mut job = folder.start(&format!("{arguments} -o out.csv"));
    job.await_text("subscribed", 1);
    job
}

#[test]
fn bare_numbers_score_as_a_file_of_the_same_records_and_times_does() {
    let Some(mut broker) = Mosquitto::open() else { return };
    let (folder, listener) = (Folder::new(), broker.listen("alerts", 800));
    let (input, output) = (broker.url("plant/+/temp"), broker.url("alerts"));
    let mut job = folder.start(&format!("monitor {input} --state state/ -o {output}"));
    job.await_text("subscribed", 1);
    let mut noise = Noise::new(3);
    for machine in ["a", "b"] {
        let value = |step| format!("{:.2}\n", if step == 350 { 80.0 } else { 20.0 + noise.normal() });
        broker.publish(&format!("plant/{machine}/temp"), &String::from_iter((0..400).map(value)));
    }
    let live = objects(listener.exit().output());
    job.terminate().says("800 accepted");
    assert!(
        live.iter().any(|row| row["key"] == "plant/b/temp" && row["value"] == 80.0 && row["event"] == "open")
    );

    let record = |row: &serde_json::Value| format!("{},{},{}\n", row["key"], row["time"], row["value"]);
    let file = "key,time,value\n".to_owned() + &String::from_iter(live.iter().map(record));
    // In a file, a record after a long pause waits for its key's next, which may come after another key's.
    let mut replayed = objects(run("monitor --format jsonl --ids", file).output());
    replayed.sort_by_key(|row| row["key"].to_string());
    assert_eq!(replayed, live);
}

#[test]
fn a_payload_is_a_number_json_or_line_protocol_and_a_bad_one_stops_nothing() {
    let Some(broker) = Mosquitto::open() else { return };
    let folder = Folder::new();
    let mut job = subscribed(&folder, &format!("density {} --rejects bad.csv", broker.url("plant/#?key=2")));
    broker.publish("plant/a/status", "online\n");
    broker.publish("plant/a/temp", "1.5\n");
    broker.publish("plant/b/temp", "{\"value\":2.5,\"time\":\"2026-01-05T00:00:00Z\"}\n{\"value\":\n");
    broker.publish("plant/c/temp", "climate value=3.5 1767571200000000000\n");
    broker.publish_with("-s -t plant/a/temp", &"7".repeat(17 << 20));
    std::fs::write(broker.folder.path("binary"), b"\xff\xfe\x00").unwrap();
    broker.publish_with("-f binary -t plant/a/temp -V 5 -D publish payload-format-indicator 0", "");
    broker.publish_with("-n -t plant/a/temp", "");
    broker.publish("plant/a/temp", " 4.5\r\n");
    job.await_rows(&folder, 4);
    job.terminate().says("4 accepted");
    let rows = folder.table("out.csv");
    assert_eq!(rows.column("key"), ["a", "b", "c", "a"]);
    assert_eq!(rows.numbers("value"), [1.5, 2.5, 3.5, 4.5]);
    assert_eq!(rows.column("time")[1..3], ["2026-01-05T00:00:00Z"; 2]);
    let arrival: jiff::Timestamp = rows.column("time")[0].parse().unwrap();
    assert!(jiff::Timestamp::now().duration_since(arrival).as_secs().abs() < 600);
    let rejects = folder.table("bad.csv");
    assert_eq!(rejects.column("line"), ["1", "4", "6", "7"]);
    assert!(rejects.column("detail")[2].contains("larger than the limit"));
}

#[test]
fn a_retained_message_is_skipped_or_else_taken_once() {
    let Some(broker) = Mosquitto::open() else { return };
    broker.publish_with("-r -t t -m 1", "");
    for (query, expected) in [("", &[2.0, 3.0][..]), ("?retained=take", &[1.0, 2.0, 3.0])] {
        let folder = Folder::new();
        for value in [2, 3] {
            let mut job =
                subscribed(&folder, &format!("density {} --state state", broker.url(&format!("t{query}"))));
            broker.publish("t", &format!("{value}\n"));
            job.await_rows(&folder, expected.len() + value - 3);
            assert_eq!(job.terminate().stderr.contains("?retained=take"), query.is_empty());
        }
        assert_eq!(folder.table("out.csv").numbers("value"), expected);
    }
}

#[test]
fn more_retained_messages_than_the_broker_keeps_in_flight_do_not_hold_up_a_new_job() {
    let Some(broker) = Mosquitto::open_with("max_inflight_messages 3") else { return };
    for topic in 0..5 {
        broker.publish_with(&format!("-r -t t/{topic} -m 1"), "");
    }
    let folder = Folder::new();
    let mut job = subscribed(&folder, &format!("density {} --state state", broker.url("t/+?version=3.1.1")));
    broker.publish("t/0", "2\n");
    job.await_rows(&folder, 1);
    assert_eq!(folder.table("out.csv").numbers("value"), [2.0]);
}

#[test]
fn retained_messages_that_a_wrong_option_cannot_use_wait_for_the_right_one() {
    let Some(broker) = Mosquitto::open() else { return };
    broker.publish_with("-r -l -t t", &readings(0..1));
    let folder = Folder::new();
    let job = format!("density {} --state state", broker.url("t?retained=take"));
    let mut wrong = subscribed(&folder, &format!("{job} --value w"));
    wrong.await_text("cannot start from a message", 1);
    wrong.terminate();
    let mut right = subscribed(&folder, &format!("{job} --value v"));
    broker.publish("t", &readings(1..2));
    right.await_rows(&folder, 2);
    right.terminate();
    folder.assert_counts_to(2);
}

#[test]
fn tls_and_a_password_come_from_the_environment_and_stay_there() {
    const PASSWORD: &str = "c0rrect-horse";
    let prepare = |folder: &Folder| {
        let script = format!(
            "new='openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256'
             for name in ca stranger; do $new -subj /CN=$name -keyout $name.key -out $name.pem; done
             for name in server client; do $new -subj /CN=$name -keyout $name.key -out $name.pem -CA ca.pem \
               -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false; done
             mosquitto_passwd -c -b users ann {PASSWORD}"
        );
        let made = Command::new("sh").args(["-ec", &script]).current_dir(folder.path("")).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    };
    let settings = "cafile ca.pem\ncertfile server.pem\nkeyfile server.key\nrequire_certificate true\npassword_file users";
    let Some(broker) = program("openssl").and_then(|_| Mosquitto::with(settings, prepare)) else { return };
    let folder = Folder::new();
    let start = |authority: &str, password: &str| {
        let mut command =
            folder.command(&format!("density mqtts://{}/t --state state -o out.csv", broker.host));
        for (name, file) in [("CA", authority), ("CERT", "client.pem"), ("KEY", "client.key")] {
            command.env(format!("KERNELFLOW_MQTT_{name}"), broker.folder.path(file));
        }
        command.env("KERNELFLOW_MQTT_USERNAME", "ann").env("KERNELFLOW_MQTT_PASSWORD", password);
        Running::start(command)
    };
    start("stranger.pem", PASSWORD).exit().fails_with("TLS: invalid peer certificate");
    let refused = start("ca.pem", "wr0ng-horse").exit();
    assert!(!refused.fails_with("KERNELFLOW_MQTT_PASSWORD").stderr.contains("horse"));

    let mut job = start("ca.pem", PASSWORD);
    job.await_text("subscribed", 1);
    let door = format!("--cafile ca.pem --cert client.pem --key client.key -u ann -P {PASSWORD}");
    broker.publish_with(&format!("-l -t t {door}"), &readings(0..3));
    job.await_rows(&folder, 3);
    assert!(!job.terminate().stderr.contains(PASSWORD));
    let search = Command::new("grep").args(["-r", PASSWORD]).arg(folder.path("")).status().unwrap();
    assert_eq!(search.code(), Some(1));
}

#[test]
fn a_pipeline_reads_a_file_and_then_a_topic_and_writes_to_both() {
    let Some(mut broker) = Mosquitto::open() else { return };
    let (listener, [input, output]) =
        (broker.listen("out", 5), ["in/#", "out"].map(|topic| broker.url(topic)));
    let pipeline = format!(
        "[source.s]\ninput = ['old.jsonl', {input}]\n[operator.d]\nkind = 'density'\n\
         [sink.file]\noutput = '../out.csv'\nids = true\n[sink.topic]\noutput = {output}\n"
    );
    let folder = Folder::new();
    std::fs::create_dir(folder.path("job")).unwrap();
    let folder = folder.with("job/old.jsonl", readings(0..3)).with("job/p.toml", pipeline);
    let mut job = folder.start("run job/p.toml");
    job.await_text("subscribed", 1);
    broker.publish("in/x", &readings(3..5));
    let sent = objects(listener.exit().output());
    job.await_rows(&folder, 5);
    folder.assert_counts_to(5);
    let ids = Vec::from_iter(sent.iter().map(|row| row["result_id"].as_str().unwrap()));
    assert_eq!(folder.table("out.csv").column("result_id"), ids);
}

#[test]
fn a_files_rows_are_all_published_in_order_in_either_version() {
    for version in ["5", "3.1.1"] {
        let Some(mut broker) = Mosquitto::open() else { return };
        let listener = broker.listen("out", 800);
        run(&format!("monitor -o {}", broker.url(&format!("out?version={version}"))), spikes()).output();
        assert_eq!(listener.exit().output(), run("monitor --format jsonl --ids", spikes()).output());
    }
}

#[test]
fn processes_split_a_shared_subscription_and_may_not_both_take_a_plain_one() {
    let Some(broker) = Mosquitto::open() else { return };
    let folder = Folder::new();
    let start = |topic: &str| {
        let job = format!("density {} --state state --hosts {}", broker.url(topic), free_hosts(2));
        [0, 1].map(|process| folder.start(&format!("{job} --process {process} -o {process}.csv")))
    };
    let refusals = start("t").map(|job| job.exit().stderr).concat();
    assert!(refusals.contains("$share/GROUP/"), "{refusals}");

    let mut jobs = start("$share/g/t");
    jobs.iter_mut().for_each(|job| job.await_text("subscribed", 1));
    broker.publish("t", &"1.5\n".repeat(100));
    let lines = |name| if folder.size(name) > 0 { folder.read(name).lines().count() } else { 0 };
    jobs[0].until(|_| lines("0.csv") + lines("1.csv") == 102);
    let [first, _second] = jobs;
    first.terminate().says("100 accepted");
}

#[test]
fn a_url_that_cannot_work_is_refused_before_anything_connects() {
    for (arguments, problem) in [
        ("mqtt://127.0.0.1:1", "needs a topic"),
        ("mqtt://127.0.0.1:1/a#", "# for all the last"),
        ("mqtt://ann:hunter2@127.0.0.1:1/t", "credentials come from the environment"),
        ("mqtt://127.0.0.1:1/t?password=hunter2", "those known are"),
        ("mqtt://127.0.0.1:1/a/b?key=3", "levels of the topic"),
        ("mqtt://127.0.0.1:1/t mqtt://127.0.0.1:1/t", "named twice"),
        ("mqtt://127.0.0.1:1/# -o mqtt://127.0.0.1:1/alerts", "read the results back"),
        ("mqtt://127.0.0.1:1/$queue/# -o mqtt://127.0.0.1:1/alerts", "read the results back"),
        ("- -o mqtt://127.0.0.1:1/+", "no + or #"),
        ("- -o mqtt://ann:hunter2@127.0.0.1:1/t", "credentials come from the environment"),
        ("- -o mqtt://127.0.0.1:1/t --format parquet", "only to files"),
        ("amqp://127.0.0.1:1/t", "starts with mqtt://"),
    ] {
        let outcome = Folder::new().run(&format!("density {arguments}"));
        assert!(!outcome.fails_with(problem).stderr.contains("hunter2"), "{outcome:?}");
    }
}

#[test]
fn one_broker_under_two_names_is_still_one_to_check_and_to_run() {
    let mut cases = vec![
        ("'mqtt://127.0.0.1:1/#'", "mqtt://localhost:1/out", "read the results back"),
        ("'mqtt://127.0.0.1:1/t', 'mqtt://localhost:1/t'", "out.csv", "named twice"),
        ("'mqtt://127.0.0.1:1/t?client-id=x'", "mqtt://LOCALHOST:1/out?client-id=x", "the same client-id"),
        (
            "'mqtt://[::1]:1/t?client-id=x', 'mqtt://localhost:1/u?client-id=x'",
            "out.csv",
            "the same client-id",
        ),
    ];
    if cfg!(feature = "kafka") {
        cases.push(("'kafka://127.0.0.1:1,127.0.0.1:2/t'", "kafka://localhost:2/t", "read the results back"));
        cases.push(("'kafka://127.0.0.1:1/t', 'kafka://localhost:1/t'", "out.csv", "named twice"));
    }
    let folder = |inputs: &str, output: &str| {
        let text = format!(
            "[source.s]\ninput = [{inputs}]\n[operator.d]\nkind = 'density'\n[sink.o]\noutput = '{output}'\n"
        );
        Folder::new().with("p.toml", text)
    };
    for (inputs, output, problem) in cases {
        folder(inputs, output).run("check p.toml").fails_with(problem);
        folder(inputs, output).run("run p.toml").fails_with(problem);
    }
    folder("'mqtt://127.0.0.1:1/#?client-id=x'", "mqtt://localhost:2/out?client-id=x")
        .run("check p.toml")
        .output();
}

#[test]
fn processes_may_not_have_one_client_id() {
    let Some(broker) = Mosquitto::open() else { return };
    let folder = Folder::new();
    let job = format!("density {} --hosts {}", broker.url("$share/g/t?client-id=x"), free_hosts(2));
    let jobs = [0, 1].map(|process| folder.start(&format!("{job} --process {process} -o {process}.csv")));
    for job in jobs {
        assert_ne!(job.exit().says("the same client-id").code, Some(0));
    }
}
