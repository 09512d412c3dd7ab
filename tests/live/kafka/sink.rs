//! Results produced to a cluster that fails in part, or refuses whole batches.

use rdkafka::types::{RDKafkaApiKey as Api, RDKafkaRespErr as Code};

use super::Kafka;
use crate::live::{objects, readings, spikes};
use crate::support::{Folder, fleet, run};

#[test]
fn results_arrive_in_order_under_their_keys_despite_failed_requests() {
    let Some(kafka) = Kafka::new(1, 3) else { return };
    let errors = [Code::RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS, Code::RD_KAFKA_RESP_ERR__TRANSPORT];
    kafka.0.request_errors(Api::Produce, &errors);
    run(&format!("monitor -o {}", kafka.url("")), spikes()).output();
    let expected = objects(run("monitor --format jsonl --ids", spikes()).output());
    assert_eq!(objects(&kafka.kcat("-C -e -q", "")), expected);
    assert_eq!(kafka.kcat("-C -e -q -f %k", ""), "a".repeat(expected.len()));

    kafka.0.broker_down(1).unwrap();
    let outcome =
        run(&format!("monitor -o {} --send-timeout 200ms --give-up-after 200ms", kafka.url("")), spikes());
    assert_eq!(outcome.says("800 results have not been delivered").code, Some(75));
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_unstable();
    lines
}

#[test]
fn an_error_about_a_batch_costs_no_row() {
    let input = readings(0..200);
    let expected = run("density --format jsonl --ids", &input);
    for error in [
        Code::RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
        Code::RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE,
        Code::RD_KAFKA_RESP_ERR_INVALID_RECORD,
        Code::RD_KAFKA_RESP_ERR__INVALID_DIFFERENT_RECORD,
    ] {
        let Some(kafka) = Kafka::new(1, 1) else { return };
        kafka.0.request_errors(Api::Produce, &[error; 2]);
        let outcome = run(&format!("density -o {}", kafka.url("?linger.ms=100")), &input);
        outcome.output();
        assert!(!outcome.stderr.contains("warning"), "{error:?}: {}", outcome.stderr);
        assert_eq!(sorted_lines(&kafka.kcat("-C -e -q", "")), sorted_lines(expected.output()), "{error:?}");
    }
}

#[test]
fn a_row_that_is_refused_by_itself_is_the_only_one_rejected() {
    let Some(kafka) = Kafka::new(1, 1) else { return };
    // A broker that cannot take the first of four rows refuses all four, the first two, and the first.
    kafka.0.request_errors(Api::Produce, &[Code::RD_KAFKA_RESP_ERR_INVALID_RECORD; 3]);
    // The client itself refuses the row with this key.
    let input = readings(0..4) + &readings(4..5).replace("\"a\"", &format!("\"{}\"", "k".repeat(2000)));
    let url = kafka.url("?linger.ms=500&message.max.bytes=2000");
    run(&format!("density -o {url}"), input).says("it rejected 2 of 5 results").output();
    let values = objects(&kafka.kcat("-C -e -q", "")).into_iter().map(|row| row["v"].as_f64().unwrap());
    assert_eq!(Vec::from_iter(values), [1.0, 2.0, 3.0]);
}

#[test]
fn a_partition_without_a_leader_repeats_no_row_of_the_others() {
    let Some(kafka) = Kafka::new(1, 3) else { return };
    kafka.0.partition_leader("t", 1, None).unwrap();
    let folder = Folder::new().with("in.csv", fleet(0..20, 0..5));
    let url = kafka.url("?topic.metadata.refresh.interval.ms=200");
    let mut job = folder.start(&format!("density in.csv -o {url} --send-timeout 2s"));
    job.await_text("trying again", 1);
    kafka.0.partition_leader("t", 1, Some(1)).unwrap();
    job.exit().output();
    let expected = folder.run("density in.csv --format jsonl --ids");
    assert_eq!(sorted_lines(&kafka.kcat("-C -e -q", "")), sorted_lines(expected.output()));
}

#[test]
fn a_topic_that_is_missing_shows_before_there_is_a_result() {
    let Some(kafka) = Kafka::new(1, 1) else { return };
    kafka.0.topic_error("t", Code::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART).unwrap();
    let folder = Folder::new().with("in.jsonl", readings(0..3));
    let mut server = folder.serve(&format!("monitor in.jsonl --follow --events-only -o {}", kafka.url("")));
    server.await_link("kafka", "down");
    kafka.0.topic_error("t", Code::RD_KAFKA_RESP_ERR_NO_ERROR).unwrap();
    server.await_link("kafka", "connected");
}
