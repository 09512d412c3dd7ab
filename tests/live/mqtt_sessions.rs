//! Sessions that end, that are lost, and that are left behind.

use super::mosquitto::Mosquitto;
use super::mqtt::subscribed;
use super::readings;
use crate::support::Folder;

const SHARED: &str = "$share/g/t";
const FORGOTTEN: &str = "the broker has forgotten the session";

/// The client id in what a job has said.
fn client_id(said: &str) -> &str {
    said.split_once("and the client id ").unwrap().1.lines().next().unwrap()
}

/// A new member of the group must get every message, so no other session may be left in it.
#[track_caller]
fn assert_group_is_empty(broker: &Mosquitto) {
    let folder = Folder::new();
    let mut job = subscribed(&folder, &format!("density {}", broker.url(SHARED)));
    broker.publish("t", &readings(0..10));
    job.await_rows(&folder, 10);
    job.terminate();
    folder.assert_counts_to(10);
}

#[test]
fn a_job_without_state_ends_its_session_however_it_exits() {
    let Some(broker) = Mosquitto::open() else { return };
    let folder = Folder::new();
    let job = format!("density {} --strict", broker.url(SHARED));
    subscribed(&folder, &job).terminate().says("before any record was taken");
    assert_group_is_empty(&broker);

    let mut failing = subscribed(&folder, &job);
    broker.publish("t", &readings(0..1));
    failing.await_rows(&folder, 1);
    broker.publish("t", "{\"v\":\n");
    failing.exit().fails_with("--strict");
    assert_group_is_empty(&broker);
}

#[test]
fn the_session_of_a_deleted_folder_is_forgotten_by_the_client_id_that_the_job_printed() {
    let Some(broker) = Mosquitto::open() else { return };
    let outcome =
        subscribed(&Folder::new(), &format!("density {} --state state", broker.url(SHARED))).terminate();
    broker.client("mosquitto_sub", &format!("-i {} -t none -E", client_id(&outcome.stderr))).exit().output();
    assert_group_is_empty(&broker);
}

#[test]
fn a_session_that_was_lost_while_the_job_was_down_is_warned_of() {
    for query in ["t", "t?version=3.1.1", "t?client-id=mine"] {
        let Some(mut broker) = Mosquitto::open() else { return };
        let folder = Folder::new();
        let job = format!("density {} --state state --checkpoint-every 1h", broker.url(query));
        // No message comes, so no checkpoint shows that there was a session.
        let warns = || subscribed(&folder, &job).kill().stderr.contains(FORGOTTEN);
        assert_eq!([warns(), warns()], [false, false]);
        broker.kill();
        broker.start();
        assert_eq!([warns(), warns()], [true, false]);
    }
}

#[test]
fn another_broker_does_not_have_the_session() {
    let (Some(old), Some(new)) = (Mosquitto::open(), Mosquitto::open()) else { return };
    let folder = Folder::new();
    subscribed(&folder, &format!("density {} --state state", old.url("t"))).terminate();
    subscribed(&folder, &format!("density {} --state state", new.url("t"))).terminate().says(FORGOTTEN);
}

#[test]
fn a_session_that_a_change_of_topic_leaves_behind_is_named_once() {
    let Some(broker) = Mosquitto::open() else { return };
    let folder = Folder::new();
    let run =
        |topic| subscribed(&folder, &format!("density {} --state state", broker.url(topic))).terminate();
    let old = run("old");
    let changed = run("new");
    changed.says(&format!("/old with the client id {}, and this one does not", client_id(&old.stderr)));
    assert!(!changed.stderr.contains(FORGOTTEN));
    assert!(!run("new").stderr.contains("warning"));
}

#[test]
fn messages_for_an_earlier_subscription_of_a_named_session_are_discarded_aloud() {
    let Some(broker) = Mosquitto::open_with("max_inflight_messages 3") else { return };
    let folder = Folder::new();
    let start = |topic: &str| {
        let url = broker.url(&format!("{topic}?client-id=mine&version=3.1.1"));
        subscribed(&folder, &format!("density {url} --state state"))
    };
    start("old").terminate();
    broker.publish("old", &readings(10..20));
    let mut job = start("new");
    broker.publish("new", &readings(0..2));
    job.await_rows(&folder, 2);
    job.terminate().says("are discarded, such as one for \"old\"");
    folder.assert_counts_to(2);
}
