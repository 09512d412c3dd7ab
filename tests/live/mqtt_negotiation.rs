//! How a client and a scripted broker come to terms: the version, the subscription and the acknowledgements.

use super::mqtt_mock::{DISCONNECT, MockBroker, SUBSCRIBE, V3, V5};
use crate::support::{Folder, Running, Server, wait_until};

fn start(broker: &MockBroker, topic: &str, options: &str) -> (Folder, Running) {
    let folder = Folder::new();
    let job = folder.start(&format!("density {} -o out.csv {options}", broker.url(topic)));
    (folder, job)
}

#[test]
fn dropped_connects_change_neither_the_version_nor_the_session() {
    let broker = MockBroker::new();
    let (folder, mut job) = start(&broker, "t", "");
    drop(broker.next(V5));
    let first = broker.next(V5).accept(false, &[]).grant();
    assert!(first.clean_start);
    job.await_text("subscribed, with MQTT 5", 1);
    drop(first);
    for _ in 0..3 {
        assert!(!broker.next(V5).clean_start);
    }
    let mut peer = broker.next(V5).accept(true, &[]).grant();
    assert!(!peer.clean_start);
    peer.publish(1, "t", &[], "1.5");
    job.await_rows(&folder, 1);
    assert!(!job.said().contains("forgotten"));
}

#[test]
fn hanging_up_on_version_5_counts_only_if_it_goes_on_once_the_older_one_works() {
    for knows_version_5 in [true, false] {
        let broker = MockBroker::new();
        let (folder, mut job) = start(&broker, "t", "--state state");
        for _ in 0..3 {
            drop(broker.next(V5));
        }
        let mut probe = broker.next(V3).accept(true, &[]);
        assert!(!probe.clean_start);
        probe.expect(DISCONNECT);
        drop(probe);
        let mut peer = broker.next(V5);
        if !knows_version_5 {
            drop(peer);
            peer = broker.next(V3);
        }
        let mut peer = peer.accept(true, &[]).grant();
        peer.publish(1, "t", &[], "1.5");
        job.await_rows(&folder, 1);
    }
}

#[test]
fn a_link_is_up_only_once_the_subscription_is_granted() {
    let broker = MockBroker::new();
    let folder = Folder::new().with("history.csv", "value\n1\n");
    let job = format!("density history.csv {} -o out.csv --serve 0", broker.url("t?keep-alive=600"));
    let server = Server::start(folder.command(&job));
    let mut peer = broker.next(V5).accept(false, &[]);
    peer.expect(SUBSCRIBE);
    let is_up = || {
        let metrics = server.get("/metrics").text;
        metrics
            .lines()
            .find(|line| line.starts_with("kernelflow_link_up{link=\"mqtt"))
            .map(|line| line.ends_with('1'))
    };
    wait_until(|| is_up().is_some() && server.get("/healthz").text.contains("degraded"));
    assert_eq!(is_up(), Some(false));
    peer.send(0x90, &[0, 1, 0, 1]);
    wait_until(|| is_up() == Some(true));
}

#[test]
fn a_subscription_that_is_never_answered_is_made_again() {
    let broker = MockBroker::new();
    let (_folder, mut job) = start(&broker, "t?keep-alive=4", "");
    let mut mute = broker.next(V5).accept(false, &[]);
    mute.expect(SUBSCRIBE);
    // The broker shows life, so this is not the timeout for pings.
    job.until(|job| {
        mute.try_ping_response();
        job.said().contains("does not answer the subscription")
    });
    broker.next(V5).accept(true, &[]).expect(SUBSCRIBE);
}

#[test]
fn skipped_messages_are_acknowledged_before_the_job_starts_and_never_out_of_turn() {
    for (version, query) in [(V5, "t/+"), (V3, "t/+?version=3.1.1")] {
        let broker = MockBroker::new();
        let (folder, mut job) = start(&broker, query, "--state state");
        let mut peer = broker.next(version).accept(false, &[]).grant();
        for id in 1..=32 {
            peer.publish_retained(id, &format!("t/{id}"), "1");
        }
        for id in 1..=32 {
            peer.expect_acknowledgement(id);
        }
        peer.publish(33, "t/1", &[], "2");
        peer.publish_retained(34, "t/34", "1");
        peer.expect_acknowledgement(33);
        peer.expect_acknowledgement(34);
        job.await_rows(&folder, 1);
        assert_eq!(folder.table("out.csv").numbers("value"), [2.0]);
    }
}

#[test]
fn messages_of_a_queue_come_under_their_own_topics() {
    let broker = MockBroker::new();
    let (folder, mut job) = start(&broker, "$queue/plant/+?client-id=mine", "--state state");
    let mut peer = broker.next(V5).accept(true, &[]).grant();
    peer.publish(1, "plant/a", &[], "1.5");
    job.await_rows(&folder, 1);
    assert_eq!(folder.table("out.csv").column("key"), ["plant/a"]);
}

#[test]
fn a_publishers_faulty_property_does_not_stop_the_input() {
    let broker = MockBroker::new();
    let (folder, mut job) = start(&broker, "t", "");
    let mut peer = broker.next(V5).accept(false, &[]).grant();
    // A content type that is not UTF-8.
    peer.publish(1, "t", &[0x03, 0, 1, 0xFF], "1.5");
    peer.expect_acknowledgement(1);
    job.await_rows(&folder, 1);
}

#[test]
fn a_shorter_expiry_than_was_asked_for_is_warned_of() {
    for (options, seconds, is_shorter) in
        [("--state state", 7200_u32, true), ("", 7200, false), ("", 60, true)]
    {
        let broker = MockBroker::new();
        let (_folder, mut job) = start(&broker, "t", options);
        let expiry = [&[0x11][..], &seconds.to_be_bytes()].concat();
        let _peer = broker.next(V5).accept(false, &expiry).grant();
        job.await_text("subscribed", 1);
        assert_eq!(job.said().contains(&format!("keeps the session for only {seconds} seconds")), is_shorter);
    }
}
