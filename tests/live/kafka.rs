//! Kafka in and out, against librdkafka's mock cluster, with kcat as the other party.

use std::process::Command;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::types::{RDKafkaApiKey as Api, RDKafkaRespErr as Code};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::readings;
use crate::support::{Folder, Running, free_hosts, program, run};

mod sink;
mod source;

const PATIENCE: Duration = Duration::from_secs(60);
const STATE: &str = "--state state --checkpoint-every 20ms";

/// It has the topic `t`.
struct Kafka(MockCluster<'static, DefaultProducerContext>);

impl Kafka {
    fn new(brokers: i32, partitions: i32) -> Option<Self> {
        program("kcat")?;
        let cluster = MockCluster::new(brokers).unwrap();
        cluster.create_topic("t", partitions, brokers).unwrap();
        Some(Self(cluster))
    }

    fn url(&self, query: &str) -> String {
        format!("'kafka://{}/t{query}'", self.0.bootstrap_servers())
    }

    #[track_caller]
    fn kcat(&self, arguments: &str, input: &str) -> String {
        let mut command = Command::new("kcat");
        command.args(["-b", &self.0.bootstrap_servers(), "-t", "t"]).args(shlex::split(arguments).unwrap());
        let mut client = Running::start(command);
        client.send(input);
        client.finish().output().to_owned()
    }

    /// A message for each line.
    #[track_caller]
    fn produce(&self, partition: usize, lines: &str) {
        self.kcat(&format!("-P -p {partition}"), lines);
    }

    /// Produces 100 readings, from the number `from` on, that are more than the 5 MB which the mock keeps of a
    /// partition. Returns the first offset that is left.
    fn overfill(&self, partition: usize, from: usize) -> usize {
        self.produce(partition, &readings(from..from + 100).replace('}', &format!("{:60000}}}", "")));
        self.kcat(&format!("-C -p {partition} -o beginning -c 1 -f %o"), "").parse().unwrap()
    }

    fn client(&self, name: &str, value: &str) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", self.0.bootstrap_servers()).set(name, value).clone()
    }

    /// As a lag monitor would see it.
    fn committed(&self, group: &str, partition: i32) -> Offset {
        let monitor: BaseConsumer = self.client("group.id", group).create().unwrap();
        let mut list = TopicPartitionList::new();
        list.add_partition("t", partition);
        monitor.committed_offsets(list, PATIENCE).unwrap().elements()[0].offset()
    }

    fn start(&self, folder: &Folder, query: &str) -> Running {
        folder.start(&format!("density {} {STATE} -o out.csv --rejects bad.csv", self.url(query)))
    }
}

#[test]
fn a_messages_key_and_timestamp_serve_a_bare_number_and_a_bad_one_stops_nothing() {
    let Some(kafka) = Kafka::new(1, 1) else { return };
    kafka.kcat("-P -K: -Z", "a:1.5\nb:oops\nb:\n");
    for (codec, value) in [("gzip", 2), ("snappy", 3), ("lz4", 4), ("zstd", 5)] {
        kafka.kcat(&format!("-P -K: -z {codec}"), &format!("b:{value:300}\n"));
    }
    let folder = Folder::new();
    let mut job = kafka.start(&folder, "");
    job.await_rows(&folder, 5);
    job.terminate().says("6 rows read: 5 accepted");
    let rows = folder.table("out.csv");
    assert_eq!(rows.column("key"), ["a", "b", "b", "b", "b"]);
    assert_eq!(rows.numbers("value"), [1.5, 2.0, 3.0, 4.0, 5.0]);
    let stamp = rows.column("time")[0].parse::<jiff::Timestamp>().unwrap().as_millisecond();
    assert_eq!(stamp.to_string(), kafka.kcat("-C -p 0 -o beginning -c 1 -f %T", ""));
    assert_eq!(folder.table("bad.csv").column("line"), ["1"]);
}

#[test]
fn gaps_in_the_offsets_and_an_empty_partition_stall_nothing_and_no_lag_is_left() {
    let Some(kafka) = Kafka::new(1, 2) else { return };
    let producer: BaseProducer = kafka.client("transactional.id", "test").create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    for numbers in [0..3, 3..5] {
        producer.begin_transaction().unwrap();
        for line in readings(numbers).lines() {
            producer.send(BaseRecord::<(), _>::to("t").partition(1).payload(line)).unwrap();
        }
        producer.flush(PATIENCE).unwrap();
        producer.commit_transaction(PATIENCE).unwrap();
    }
    let folder = Folder::new();
    let mut job = kafka.start(&folder, "?group.id=watched&auto.commit.interval.ms=50");
    job.await_rows(&folder, 5);
    // Five records, and a marker after each transaction.
    job.until(|_| kafka.committed("watched", 1) == Offset::Offset(7));
    job.terminate();
    kafka.produce(0, &readings(5..7));
    let mut job = kafka.start(&folder, "?group.id=watched");
    job.await_rows(&folder, 7);
    job.terminate();
    folder.assert_counts_to(7);
    assert_eq!(kafka.committed("watched", 0), Offset::Offset(2));
    assert!(folder.run("state state").output().contains("next offsets 0:2 1:7"));
}

#[test]
fn a_saved_offset_that_has_expired_is_an_error_until_the_user_skips_it() {
    let Some(kafka) = Kafka::new(1, 1) else { return };
    let folder = Folder::new();
    kafka.produce(0, &readings(0..3));
    let mut job = kafka.start(&folder, "");
    job.await_rows(&folder, 3);
    job.terminate();
    let first = kafka.overfill(0, 3);
    let lost = format!("the offsets 3 to {} expired", first - 1);
    kafka.start(&folder, "").exit().fails_with(&lost).says("?expired=skip");
    folder.assert_counts_to(3);
    let mut job = kafka.start(&folder, "?expired=skip");
    job.await_rows(&folder, 3 + 103 - first);
    job.terminate().says(&lost);
    assert_eq!(folder.table("out.csv").numbers("v")[3], first as f64);
}

#[test]
fn outages_failed_fetches_and_a_new_leader_cost_no_record() {
    let Some(kafka) = Kafka::new(2, 1) else { return };
    kafka.0.partition_leader("t", 0, Some(1)).unwrap();
    kafka.produce(0, &readings(0..10));
    kafka.0.broker_down(-1).unwrap();
    let folder = Folder::new();
    let mut job = kafka.start(&folder, "");
    job.await_text("trying again", 1);
    kafka.0.broker_up(-1).unwrap();
    job.await_rows(&folder, 10);
    let errors = [
        Code::RD_KAFKA_RESP_ERR__TRANSPORT,
        Code::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION,
        Code::RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT,
    ];
    kafka.0.request_errors(Api::Fetch, &errors);
    kafka.0.request_errors(Api::OffsetCommit, &[Code::RD_KAFKA_RESP_ERR_NOT_COORDINATOR]);
    kafka.0.partition_leader("t", 0, Some(2)).unwrap();
    kafka.produce(0, &readings(10..20));
    job.await_rows(&folder, 20);
    job.terminate();
    folder.assert_counts_to(20);
}

#[test]
fn each_record_counts_once_through_kills_and_changes_in_the_number_of_processes() {
    let Some(kafka) = Kafka::new(2, 4) else { return };
    let (folder, mut file) = (Folder::new(), String::new());
    let rows = || {
        let names = (0..3).map(|process| format!("{process}.csv")).filter(|name| folder.size(name) > 0);
        let mut rows = Vec::from_iter(
            names.flat_map(|name| folder.read(&name).lines().skip(1).map(str::to_owned).collect::<Vec<_>>()),
        );
        rows.sort();
        rows
    };
    for (round, processes) in [2, 3, 1, 2].into_iter().enumerate() {
        let job = format!("density {} {STATE} --hosts {}", kafka.url(""), free_hosts(processes));
        let start = |process| folder.start(&format!("{job} --process {process} -o {process}.csv"));
        let mut jobs = Vec::from_iter((0..processes).map(start));
        for partition in 0..4 {
            let lines =
                readings(round * 300..(round + 1) * 300).replace("\"a\"", &format!("\"k{partition}\""));
            kafka.produce(partition, &lines);
            file += &lines;
        }
        jobs[0].until(|_| rows().len() > round * 1200);
        if round == 3 {
            jobs[1].await_text("reading the partitions [1, 3]", 1);
            jobs[0].until(|_| rows().len() >= 4800);
            jobs.remove(0).terminate().says("4800 rows read: 4800 accepted");
        }
    }
    let mut expected = Vec::from_iter(run("density", file).output().lines().skip(1).map(str::to_owned));
    expected.sort();
    assert!(rows() == expected);
}

#[test]
fn only_a_new_job_starts_at_the_end_and_another_cluster_is_read_from_its_start() {
    let Some(kafka) = Kafka::new(1, 1) else { return };
    let folder = Folder::new();
    kafka.produce(0, &readings(50..60));
    let mut job = kafka.start(&folder, "?start=latest");
    job.await_text("reading the partitions", 1);
    kafka.produce(0, &readings(0..2));
    job.await_rows(&folder, 2);
    job.terminate();
    kafka.produce(0, &readings(2..4));
    let mut job = kafka.start(&folder, "?start=latest");
    job.await_rows(&folder, 4);
    job.terminate();
    let other = Kafka::new(1, 1).unwrap();
    other.produce(0, &readings(4..6));
    other.start(&folder, "").await_rows(&folder, 6);
    folder.assert_counts_to(6);
}

#[test]
fn settings_reach_the_client_and_secrets_nothing_else() {
    let Some(kafka) = Kafka::new(1, 1) else { return };
    let start = |query: &str| {
        let folder = Folder::new();
        let mut command = folder.command(&format!("density {}", kafka.url(query)));
        command.env("KERNELFLOW_KAFKA_SASL_USERNAME", "ann").env("KERNELFLOW_KAFKA_SASL_PASSWORD", "hunter2");
        Running::start(command)
    };
    for (query, problem) in [
        ("?no.such.setting=hunter2", "no.such.setting"),
        ("?sasl.password=hunter2", "set KERNELFLOW_KAFKA_SASL_PASSWORD"),
        ("?auto.offset.reset=latest", "cannot be changed"),
        ("?security.protocol=ssl&ssl.ca.location=absent.pem", "ssl.ca.location failed"),
    ] {
        assert!(!start(query).exit().fails_with(problem).stderr.contains("hunter2"));
    }
    // The mock does not speak SASL, so this shows only that the client tries.
    let mut job = start("?security.protocol=sasl_plaintext&sasl.mechanism=SCRAM-SHA-256");
    job.await_text("SASL", 1);
    assert!(!job.said().contains("hunter2"));
}
