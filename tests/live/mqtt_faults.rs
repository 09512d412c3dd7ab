//! MQTT while the job or the broker dies, hangs or falls behind.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use super::mosquitto::Mosquitto;
use super::mqtt::subscribed;
use super::{readings, spikes};
use crate::support::{Folder, run, wait_until};

const STATE: &str = "--state state --checkpoint-every 1h";
const ACKNOWLEDGED: &str = "Received PUBACK from kernelflow";

#[test]
fn messages_before_a_kill_and_while_the_job_is_down_all_count() {
    for version in ["5", "3.1.1"] {
        let Some(mut broker) = Mosquitto::open() else { return };
        let (folder, job) =
            (Folder::new(), format!("density {} {STATE}", broker.url(&format!("t?version={version}"))));
        let first = subscribed(&folder, &job);
        broker.publish("t", &readings(0..500));
        // No checkpoint is due, so only the log can have let it acknowledge them.
        broker.await_log(ACKNOWLEDGED, 500);
        first.kill();
        broker.publish("t", &readings(500..600));
        let mut second = subscribed(&folder, &job);
        second.await_rows(&folder, 600);
        second.terminate().says("600 accepted");
        folder.assert_counts_to(600);
        broker.await_log(ACKNOWLEDGED, 600);
    }
}

#[test]
fn kills_in_mid_stream_lose_nothing_and_duplicates_first_drops_what_comes_twice() {
    let Some(broker) = Mosquitto::open() else { return };
    let job = format!(
        "density {} --window all --duplicates first --state state --checkpoint-every 20ms",
        broker.url("t")
    );
    let folder = Folder::new();
    let mut running = subscribed(&folder, &job);
    for round in 0..4 {
        std::thread::scope(|scope| {
            scope.spawn(|| broker.publish("t", &readings(round * 1000..(round + 1) * 1000)));
            running.await_rows(&folder, round * 1000);
            running.signal("KILL");
        });
        running.exit();
        running = subscribed(&folder, &job);
    }
    broker.publish("t", &readings(3990..4001));
    running.until(|_| folder.read("out.csv").contains(",4000"));
    running.terminate().says("4001 accepted").says(" duplicate");
    folder.assert_counts_to(4001);
}

#[test]
fn messages_that_a_wrong_option_cannot_use_wait_for_the_right_one() {
    let Some(broker) = Mosquitto::open() else { return };
    let folder = Folder::new();
    let mut wrong = subscribed(&folder, &format!("density {} {STATE} --value w", broker.url("t")));
    broker.publish("t", &readings(0..30));
    wrong.await_text("cannot start from a message", 1);
    wrong.terminate();
    let mut right = subscribed(&folder, &format!("density {} {STATE} --value v", broker.url("t")));
    right.await_rows(&folder, 30);
    folder.assert_counts_to(30);
}

#[test]
fn a_broker_that_restarts_is_subscribed_to_again_and_health_shows_the_outage() {
    let Some(mut broker) = Mosquitto::open() else { return };
    let folder = Folder::new();
    let mut server = folder.serve(&format!("density {} {STATE} -o out.csv", broker.url("t")));
    server.process.await_text("subscribed", 1);
    broker.publish("t", &readings(0..3));
    broker.await_log(ACKNOWLEDGED, 3);
    let link = format!("{{link=\"mqtt://{}/t\"}}", broker.host);
    let shows = |metric: &str, value: u8| {
        server.get("/metrics").text.contains(&format!("kernelflow_link_{metric}{link} {value}\n"))
    };
    assert!(shows("up", 1));
    broker.kill();
    wait_until(|| shows("up", 0));
    assert!(server.get("/healthz").text.contains("degraded"));
    broker.start();
    wait_until(|| shows("up", 1));
    assert!(shows("reconnects_total", 1) && !server.get("/healthz").text.contains("degraded"));
    broker.publish("t", &readings(3..6));
    server.process.await_rows(&folder, 6);
    server.stop().says("the broker has forgotten the session");
    folder.assert_counts_to(6);
}

#[test]
fn a_broker_that_stops_answering_is_noticed() {
    let Some(broker) = Mosquitto::open() else { return };
    let folder = Folder::new();
    let mut job = subscribed(&folder, &format!("density {} {STATE}", broker.url("t?keep-alive=2")));
    broker.signal("STOP");
    job.await_text("does not answer", 1);
    broker.signal("CONT");
    job.await_text("it works again", 1);
    broker.publish("t", &readings(0..1));
    job.await_rows(&folder, 1);
}

#[test]
fn a_broker_that_knows_only_the_older_version_is_spoken_to_in_that() {
    let Some(broker) = Mosquitto::open() else { return };
    let (door, host) = (TcpListener::bind("127.0.0.1:0").unwrap(), broker.host.clone());
    let url = format!("mqtt://{}/t", door.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in door.incoming().flatten() {
            let mut connect = [0; 256];
            let length = client.read(&mut connect).unwrap();
            // The protocol level follows the two bytes of the header and the six of the name.
            if connect[8] != 4 {
                client.write_all(&[0x20, 2, 0, 1]).unwrap();
                continue;
            }
            let mut server = TcpStream::connect(&host).unwrap();
            server.write_all(&connect[..length]).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            }
        }
    });
    let folder = Folder::new();
    let mut job = subscribed(&folder, &format!("density {url}"));
    broker.publish("t", &readings(0..50));
    job.await_rows(&folder, 50);
    folder.assert_counts_to(50);
}

#[test]
fn a_job_that_waits_for_its_sink_keeps_its_connection() {
    let Some(broker) = Mosquitto::open() else { return };
    let folder = Folder::new();
    assert!(std::process::Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success());
    let mut job = folder.start(&format!("density {} --window 2 -o pipe", broker.url("t?keep-alive=4")));
    job.await_text("subscribed", 1);
    let padded = readings(0..12_000).replace('}', &format!("{:1000}}}", ""));
    broker.publish("t", &padded);
    let pipe = std::fs::File::open(folder.path("pipe")).unwrap();
    let pings = || broker.log().matches("Received PINGREQ from kernelflow").count();
    let before = pings();
    let connections = broker.log().matches("New client connected").count();
    job.until(|_| pings() >= before + 4);
    assert!(broker.log().matches(ACKNOWLEDGED).count() < 12_000);
    let rows = std::thread::spawn(|| std::io::read_to_string(pipe).unwrap().lines().count());
    job.until(|_| broker.log().matches(ACKNOWLEDGED).count() == 12_000);
    let stopped = job.terminate();
    stopped.says("12000 accepted").says("warning: the output of density: it has been blocked");
    // The stall and the lag that it causes are the only problems: the broker's connection has none.
    for warning in stopped.stderr.lines().filter(|line| line.contains("warning")) {
        assert!(
            ["the output of density", "caught up", "under way", "faster than"]
                .iter()
                .any(|it| warning.contains(it)),
            "{warning}"
        );
    }
    assert_eq!(broker.log().matches("New client connected").count(), connections);
    assert_eq!(rows.join().unwrap(), 12_001);
}

#[test]
fn results_wait_for_a_broker_that_is_down_and_no_checkpoint_passes_them() {
    let Some(mut broker) = Mosquitto::open() else { return };
    let folder = Folder::new().with("in.csv", spikes());
    let job = format!("monitor in.csv --state state -o {}", broker.url("out"));
    broker.kill();
    let outcome = folder.run(&format!("{job} --give-up-after 300ms"));
    assert_eq!(outcome.says("800 results have not been delivered").code, Some(75));
    broker.start();
    let listener = broker.listen("out", 800);
    folder.run(&job).output();
    assert_eq!(listener.exit().output(), run("monitor --format jsonl --ids", spikes()).output());
}
