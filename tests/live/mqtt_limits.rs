//! Messages that are too large for the broker or for the job, and a broker without QoS 1.

use super::mosquitto::Mosquitto;
use super::mqtt_mock::{DISCONNECT, MockBroker, PUBLISH, V3, V5};
use super::{objects, spikes};
use crate::support::{Folder, run};

/// CSV with a row for each of the `keys`, where `L` stands for a key of 2,000 bytes.
fn rows(keys: &str) -> String {
    let row = |(step, key): (usize, char)| {
        format!("{},{step},{step}\n", key.to_string().replace('L', &"L".repeat(2000)))
    };
    "key,time,v\n".to_owned() + &String::from_iter(keys.chars().enumerate().map(row))
}

#[test]
fn a_result_over_the_brokers_limit_is_rejected_and_the_others_are_sent_once() {
    // Mosquitto answers with a code in PUBACK, states the limit beforehand, and hangs up, in that order.
    for (setting, version) in
        [("message_size_limit", "5"), ("max_packet_size", "5"), ("max_packet_size", "3.1.1")]
    {
        let Some(mut broker) = Mosquitto::open_with(&format!("{setting} 1000")) else { return };
        let listener = broker.listen("out", 4);
        let job = format!("density --key key -o {}", broker.url(&format!("out?version={version}")));
        run(&job, rows("LabLLcLd")).says("larger than the broker allows").says("rejected 4 of 8").output();
        let sent = objects(listener.exit().output());
        assert_eq!(Vec::from_iter(sent.iter().map(|row| &row["key"])), ["a", "b", "c", "d"]);
    }
}

#[test]
fn a_broker_that_disconnects_at_a_result_for_its_size_gets_the_next() {
    let broker = MockBroker::new();
    let folder = Folder::new().with("in.csv", rows("aLb"));
    let job = folder.start(&format!("density in.csv --key key -o {}", broker.url("out")));
    let mut peer = broker.next(V5).accept(false, &[]);
    peer.acknowledge_next();
    assert!(peer.expect(PUBLISH).len() > 2000);
    peer.send(DISCONNECT, &[0x95]);
    let mut peer = broker.next(V5).accept(false, &[]);
    assert!(peer.acknowledge_next().contains("\"key\":\"b\""));
    job.exit().says("rejected 1 of 3").output();
}

#[test]
fn a_connection_that_happens_to_break_at_a_large_result_loses_nothing() {
    let broker = MockBroker::new();
    let folder = Folder::new().with("in.csv", rows("aL"));
    let job = folder.start(&format!("density in.csv --key key -o {}", broker.url("out?version=3.1.1")));
    let mut peer = broker.next(V3).accept(false, &[]);
    peer.acknowledge_next();
    for _ in 0..3 {
        peer.expect(PUBLISH);
        drop(peer);
        peer = broker.next(V3).accept(false, &[]);
    }
    assert!(peer.acknowledge_next().contains("LLL"));
    let outcome = job.exit();
    outcome.output();
    assert!(!outcome.stderr.contains("it rejected"));
}

#[test]
fn a_broker_without_qos_1_gets_every_result_at_qos_0() {
    let Some(mut broker) = Mosquitto::open_with("max_qos 0") else { return };
    let listener = broker.listen("out", 800);
    run(&format!("monitor -o {}", broker.url("out")), spikes()).says("allows only QoS 0").output();
    assert_eq!(listener.exit().output(), run("monitor --format jsonl --ids", spikes()).output());
}

#[test]
fn a_broker_that_hangs_up_at_every_result_has_rejected_none() {
    // Version 3.1.1 has no way to say that QoS 1 is not allowed.
    let Some(broker) = Mosquitto::open_with("max_qos 0") else { return };
    let job = format!("density --key key --give-up-after 1ms -o {}", broker.url("out?version=3.1.1"));
    let outcome = run(&job, rows("Lab"));
    assert_eq!(outcome.says("that it allows QoS 1").says("3 results have not been delivered").code, Some(75));
}

#[test]
fn huge_messages_are_rejects_even_before_the_job_has_started() {
    const BYTES: usize = 20 << 21;
    let broker = MockBroker::new();
    let folder = Folder::new();
    let mut job = folder.start(&format!("density {} -o out.csv --rejects bad.csv", broker.url("t")));
    let mut peer = broker.next(V5).accept(false, &[]).grant();
    let payload = vec![b'7'; BYTES - 6];
    for id in 1..=3 {
        // The length, in digits of seven bits, and then the topic, the id and no properties.
        peer.send_raw(&[PUBLISH, 0x80, 0x80, 0x80, (BYTES >> 21) as u8, 0, 1, b't', 0, id, 0]);
        peer.send_raw(&payload);
    }
    peer.publish(4, "t", &[], "1.5");
    for id in 1..=4 {
        peer.expect_acknowledgement(id);
    }
    job.await_rows(&folder, 1);
    job.signal("TERM");
    peer.expect(DISCONNECT);
    drop(peer);
    job.exit().says("1 accepted");
    let details = folder.table("bad.csv").column("detail");
    assert!(details.len() == 3 && details.iter().all(|detail| detail.contains("larger than the limit")));
}
