//! Produces a message for each row, under the row's key, so that a key's results stay in order.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientContext, Message as _};

use super::{Answer, OutgoingRow, Setback, Transport};
use crate::remote::kafka::{Client, LastError, Role, describe, fault};
use crate::remote::{RemoteError, Url};

const POLL_TIMEOUT: Duration = Duration::from_millis(2);
/// The time between two checks that an idle cluster is still there.
const PROBE_INTERVAL: Duration = Duration::from_secs(15);

pub(super) fn client(url: &Url, timeout: Duration) -> Result<Client, String> {
    let timeout = timeout.as_millis().clamp(100, 900_000).to_string();
    let role = Role {
        // The partitioner is that of Kafka's Java client.
        defaults: &[
            ("enable.idempotence", "true"),
            ("partitioner", "murmur2_random"),
            ("message.timeout.ms", &timeout),
        ],
        fixed: &[("delivery.report.only.error", "false")],
        own: &[],
    };
    Client::new(url, &role).map(|(client, _)| client)
}

/// A message that was not delivered.
struct Failure {
    /// The index of its row among those that were sent together.
    row: usize,
    /// `None` if the client itself refused the message, so that it joined no batch.
    partition: Option<i32>,
    code: Code,
}

/// The outcome of each message, as librdkafka reports them.
#[derive(Default)]
struct DeliveryReports {
    outcomes: Mutex<Vec<Option<Failure>>>,
    complaints: LastError,
}

impl ClientContext for DeliveryReports {
    fn error(&self, error: KafkaError, reason: &str) {
        self.complaints.error(error, reason);
    }
}

impl ProducerContext for DeliveryReports {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, row: usize) {
        let failure = result.as_ref().err().map(|(error, message)| Failure {
            row,
            partition: Some(message.partition()),
            code: code_of(error),
        });
        if let Ok(mut outcomes) = self.outcomes.lock() {
            outcomes.push(failure);
        }
    }
}

fn code_of(error: &KafkaError) -> Code {
    error.rdkafka_error_code().unwrap_or(Code::Unknown)
}

/// Tells the failures that are a message's own from those of its batch, and from those of the cluster.
///
/// A broker takes or refuses a partition's batch as a whole, and librdkafka gives that error to every message in it.
/// Only if the broker names the invalid records do the others get `InvalidDifferentRecord`.
fn answer_of(mut failures: Vec<Failure>, complaints: &LastError) -> Answer {
    failures.sort_by_key(|failure| failure.row);
    let mut partitions_with_named_records = BTreeSet::new();
    for failure in &failures {
        if failure.code == Code::InvalidDifferentRecord {
            partitions_with_named_records.insert(failure.partition);
        }
    }
    let mut rejected = Vec::new();
    let mut undecided = Vec::new();
    let mut outage = None;
    let mut too_large = None;
    let mut invalid = None;
    for Failure { row, partition, code } in failures {
        let is_own = match code {
            Code::MessageSizeTooLarge => partition.is_none(),
            Code::InvalidRecord => partitions_with_named_records.contains(&partition),
            _ => false,
        };
        if is_own {
            rejected.push(code.to_string());
            continue;
        }
        undecided.push(row);
        match code {
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => too_large = Some(code),
            Code::InvalidRecord | Code::InvalidDifferentRecord => invalid = Some(code),
            _ => outage = outage.or(Some(code)),
        }
    }
    let setback = if let Some(code) = outage {
        Some(complaints.explain(KafkaError::MessageProduction(code)).into())
    } else if let Some(code) = too_large {
        Some(Setback::TooLarge(code.to_string()))
    } else {
        invalid.map(|code| Setback::Invalid(code.to_string()))
    };
    Answer { rejected, undecided: setback.map(|setback| (undecided, setback)) }
}

pub(super) struct Publisher {
    client: Client,
    producer: BaseProducer<DeliveryReports>,
    timeout: Duration,
    probe_at: Instant,
}

impl Publisher {
    pub(super) fn new(client: Client, timeout: Duration) -> Result<Self, String> {
        let producer = client.config.create_with_context(DeliveryReports::default()).map_err(describe)?;
        Ok(Self { client, producer, timeout, probe_at: Instant::now() })
    }

    /// Sends the rows, waits for a report on each, and returns the failures.
    fn produce(&self, rows: &[OutgoingRow]) -> Vec<Failure> {
        let mut failures = Vec::new();
        let mut awaited: usize = 0;
        for (row, OutgoingRow { key, body, .. }) in rows.iter().enumerate() {
            loop {
                let record = BaseRecord::with_opaque_to(&self.client.topic, row).key(&**key).payload(&**body);
                match self.producer.send(record) {
                    Ok(()) => awaited += 1,
                    Err((KafkaError::MessageProduction(Code::QueueFull), _)) if awaited > 0 => {
                        awaited -= self.collect_reports(&mut failures);
                        continue;
                    }
                    Err((error, _)) => failures.push(Failure { row, partition: None, code: code_of(&error) }),
                }
                break;
            }
        }
        while awaited > 0 {
            awaited -= self.collect_reports(&mut failures);
        }
        failures
    }

    /// Polls once, adds to the `failures`, and returns how many reports came.
    fn collect_reports(&self, failures: &mut Vec<Failure>) -> usize {
        self.producer.poll(POLL_TIMEOUT);
        let Ok(mut outcomes) = self.producer.context().outcomes.lock() else { return 0 };
        let count = outcomes.len();
        failures.extend(outcomes.drain(..).flatten());
        count
    }
}

impl Transport for Publisher {
    fn max_rows(&self) -> usize {
        10_000
    }

    fn send(&mut self, rows: &[OutgoingRow]) -> Result<Answer, RemoteError> {
        // A producer that has lost track of its sequence numbers takes nothing more.
        if self.producer.client().fatal_error().is_some() {
            let fresh = self.client.config.create_with_context(DeliveryReports::default());
            self.producer = fresh.map_err(|error| RemoteError::Outage(describe(error)))?;
        }
        let complaints = &self.producer.context().complaints;
        complaints.take();
        Ok(answer_of(self.produce(rows), complaints))
    }

    fn idle(&mut self) -> Result<bool, RemoteError> {
        if Instant::now() < self.probe_at {
            return Ok(false);
        }
        let metadata = self.producer.client().fetch_metadata(Some(&self.client.topic), self.timeout);
        self.producer.poll(POLL_TIMEOUT);
        let metadata = metadata.map_err(|error| self.producer.context().complaints.explain(error))?;
        // A topic that is missing or forbidden takes no result, though its cluster answers.
        if let Some(code) = metadata.topics().first().and_then(|topic| topic.error()).map(Code::from) {
            return Err(fault(code, code.to_string()));
        }
        self.probe_at = Instant::now() + PROBE_INTERVAL;
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The answer if the rows from 0 on fail with these codes, in these partitions.
    fn answer(outcomes: &[(Option<i32>, Code)]) -> Answer {
        let failures =
            outcomes.iter().enumerate().map(|(row, &(partition, code))| Failure { row, partition, code });
        answer_of(failures.rev().collect(), &LastError::default())
    }

    #[test]
    fn a_message_is_rejected_only_for_an_error_of_its_own() {
        let Answer { rejected, undecided } = answer(&[
            (Some(0), Code::InvalidDifferentRecord),
            (Some(0), Code::InvalidRecord),
            (Some(1), Code::InvalidRecord),
            (None, Code::MessageSizeTooLarge),
        ]);
        assert_eq!(rejected, [Code::InvalidRecord.to_string(), Code::MessageSizeTooLarge.to_string()]);
        assert!(matches!(undecided, Some((rows, Setback::Invalid(_))) if rows == [0, 2]));

        let Answer { rejected, undecided } = answer(&[(Some(0), Code::MessageSizeTooLarge)]);
        assert!(rejected.is_empty() && matches!(undecided, Some((_, Setback::TooLarge(_)))));
    }

    #[test]
    fn a_fault_of_the_cluster_comes_before_any_split() {
        let answer = answer(&[(Some(0), Code::MessageBatchTooLarge), (Some(1), Code::MessageTimedOut)]);
        assert!(matches!(answer.undecided, Some((rows, Setback::Fault { .. })) if rows == [0, 1]));
    }
}
