//! What could make a job pass over a topic's records, or look well while it reads none.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use rdkafka::Offset;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::types::{RDKafkaApiKey as Api, RDKafkaRespErr as Code};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::{Kafka, PATIENCE};
use crate::live::readings;
use crate::support::{Folder, Server};

/// Replaces text in the manifests of a state folder, and mends their checksums.
fn edit_manifests(folder: &Folder, from: &str, to: &str) {
    for checkpoint in folder.state_entries("checkpoint") {
        let name = format!("{checkpoint}/manifest.json");
        let text = folder.read(&name);
        let envelope: BTreeMap<&str, &RawValue> = serde_json::from_str(&text).unwrap();
        let edited = envelope["checkpoint"].get().replace(from, to);
        let xxh3 = xxh3_64(edited.as_bytes());
        let manifest = format!(r#"{{"format":{},"xxh3":{xxh3},"checkpoint":{edited}}}"#, envelope["format"]);
        std::fs::write(folder.path(&name), manifest).unwrap();
    }
}

#[test]
fn a_topic_that_was_made_anew_is_noticed_however_far_it_has_grown() {
    for (length, problem) in
        [(1, "ends at offset 1, and was read up to 3"), (9, "offset 2 holds another message")]
    {
        let Some(kafka) = Kafka::new(1, 1) else { return };
        let folder = Folder::new();
        kafka.produce(0, &readings(0..3));
        let mut job = kafka.start(&folder, "");
        job.await_rows(&folder, 3);
        job.terminate();

        // The mock cannot delete a topic, so the saved offsets are passed off as those of another.
        kafka.0.create_topic("anew", 1, 1).unwrap();
        kafka.kcat("-P -t anew", &readings(10..10 + length));
        edit_manifests(&folder, r#""topic": "t""#, r#""topic": "anew""#);
        let url = kafka.url("").replace("/t'", "/anew'");
        folder
            .start(&format!("density {url} --state state -o out.csv"))
            .exit()
            .fails_with(problem)
            .says("made anew");
        folder.assert_counts_to(3);
    }
}

#[test]
fn a_crash_before_the_first_record_does_not_move_the_start() {
    let Some(kafka) = Kafka::new(1, 2) else { return };
    let folder = Folder::new();
    kafka.produce(0, &readings(50..60));
    let mut job = kafka.start(&folder, "?start=latest");
    job.await_text("reading the partitions", 1);
    job.kill();
    assert!(folder.state_entries("checkpoint").is_empty());
    kafka.produce(0, &readings(0..3));
    kafka.start(&folder, "?start=latest").await_rows(&folder, 3);
    folder.assert_counts_to(3);
}

#[test]
fn records_that_expire_in_a_partition_that_was_silent_are_named() {
    for has_checkpoint in [true, false] {
        let Some(kafka) = Kafka::new(1, 2) else { return };
        let folder = Folder::new();
        let mut job = kafka.start(&folder, "");
        job.await_text("reading the partitions", 1);
        if has_checkpoint {
            kafka.produce(0, &readings(0..3));
            folder.await_checkpoint("next offsets 0:3 1:0");
        }
        job.kill();
        let first = kafka.overfill(1, 3);
        let lost = format!("in partition 1 the offsets 0 to {} expired", first - 1);
        kafka.start(&folder, "").exit().fails_with(&lost);
    }
}

#[test]
fn it_is_no_loss_if_only_records_that_were_read_have_expired() {
    let Some(kafka) = Kafka::new(1, 1) else { return };
    let producer: BaseProducer = kafka.client("message.max.bytes", "10000000").create().unwrap();
    // The mock has no room for two of these in a partition.
    let produce_large = |number: usize| {
        let large = readings(number..number + 1) + &" ".repeat(3 << 20);
        producer.send(BaseRecord::<(), _>::to("t").payload(&large)).map_err(|(error, _)| error).unwrap();
        producer.flush(PATIENCE).unwrap();
    };
    let folder = Folder::new();
    produce_large(0);
    let mut job = kafka.start(&folder, "");
    job.await_rows(&folder, 1);
    job.terminate();
    kafka.produce(0, &readings(1..2));
    produce_large(2);
    assert_eq!(kafka.kcat("-C -o beginning -c 1 -f %o", ""), "1");
    let mut job = kafka.start(&folder, "");
    job.await_rows(&folder, 3);
    assert!(!job.terminate().stderr.contains("expired"));
    folder.assert_counts_to(3);
}

#[test]
fn a_partition_without_a_leader_holds_up_no_other() {
    let Some(kafka) = Kafka::new(1, 2) else { return };
    let folder = Folder::new();
    kafka.produce(0, &readings(0..2));
    kafka.produce(1, &readings(2..4));
    kafka.0.partition_leader("t", 1, None).unwrap();
    let mut job = kafka.start(&folder, "");
    job.await_rows(&folder, 2);
    job.await_text("partition 1 has no leader", 1);
    kafka.0.partition_leader("t", 1, Some(1)).unwrap();
    job.await_rows(&folder, 4);
    job.await_text("it works again", 1);
    folder.assert_counts_to(4);
}

#[test]
fn the_link_is_up_only_once_a_fetch_has_worked() {
    let Some(kafka) = Kafka::new(1, 2) else { return };
    let folder = Folder::new();
    kafka.produce(0, &readings(0..1));
    // The client retries this error by itself, and says nothing. In the empty partition it sees only the end.
    kafka.0.request_errors(Api::Fetch, &[Code::RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR; 10_000]);
    let mut server = Server::start(folder.command(&format!("density {} --serve 0", kafka.url(""))));
    server.process.await_text("reading the partitions", 1);
    assert_eq!(server.await_link("kafka", "connecting")["connected"], false);
    kafka.0.clear_request_errors(Api::Fetch);
    server.await_link("kafka", "connected");

    kafka.0.broker_down(1).unwrap();
    server.await_link("kafka", "down");
    kafka.0.broker_up(1).unwrap();
    server.await_link("kafka", "connected");
}

#[test]
fn a_topic_that_may_be_described_but_not_read_fails_the_run() {
    let Some(kafka) = Kafka::new(1, 1) else { return };
    kafka.produce(0, &readings(0..1));
    kafka.0.request_errors(Api::Fetch, &[Code::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED; 100]);
    kafka.start(&Folder::new(), "").exit().fails_with("authorization failed");
}

#[test]
fn offsets_are_committed_seldom_and_when_the_job_stops() {
    let Some(kafka) = Kafka::new(1, 1) else { return };
    let folder = Folder::new();
    let began = Instant::now();
    let mut job = kafka.start(&folder, "");
    let mut commits = BTreeSet::new();
    for count in 1..=5 {
        kafka.produce(0, &readings(count - 1..count));
        job.await_rows(&folder, count);
        if let Offset::Offset(offset) = kafka.committed("kernelflow", 0) {
            commits.insert(offset);
        }
    }
    assert!(commits.len() as u64 <= began.elapsed().as_secs() / 5, "{commits:?}");
    job.terminate();
    assert_eq!(kafka.committed("kernelflow", 0), Offset::Offset(5));
}

#[test]
fn json_for_a_schema_registry_is_read_and_avro_is_named() {
    let Some(kafka) = Kafka::new(1, 1) else { return };
    let framed = |id: u32, payload: &[u8]| [&[0], &id.to_be_bytes()[..], payload].concat();
    let producer: BaseProducer = kafka.client("linger.ms", "0").create().unwrap();
    for (key, value) in [
        // In Avro these are the integer 25, and the double 21.5.
        (b"pump".to_vec(), framed(7, b"2")),
        (b"pump".to_vec(), framed(200, &21.5_f64.to_le_bytes())),
        (b"pump".to_vec(), framed(10, br#"{"v":1.5}"#)),
        (framed(9, br#""fan""#), framed(1000, br#"{"v":2.5}"#)),
    ] {
        producer.send(BaseRecord::to("t").key(&key).payload(&value)).map_err(|(error, _)| error).unwrap();
        producer.flush(PATIENCE).unwrap();
    }
    let folder = Folder::new();
    let mut job = kafka.start(&folder, "");
    job.await_rows(&folder, 2);
    job.terminate();
    assert_eq!(folder.table("out.csv").column("key"), ["pump", "fan"]);
    assert_eq!(folder.table("out.csv").numbers("v"), [1.5, 2.5]);
    let details = folder.table("bad.csv").column("detail");
    assert_eq!(details.len(), 2);
    for (detail, id) in details.iter().zip([7, 200]) {
        assert!(detail.contains(&format!("Schema Registry message with the schema id {id},")), "{detail}");
    }
}
