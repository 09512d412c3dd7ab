//! Produces a message for each row, under the row's key, so that a key's results stay in order.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};

use super::{OutgoingRow, Rejections, Transport};
use crate::remote::kafka::{Client, LastError, Role, describe};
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

/// The outcome of each message, as librdkafka reports them.
#[derive(Default)]
struct DeliveryReports {
    outcomes: Mutex<Vec<Option<KafkaError>>>,
    complaints: LastError,
}

impl ClientContext for DeliveryReports {
    fn error(&self, error: KafkaError, reason: &str) {
        self.complaints.error(error, reason);
    }
}

impl ProducerContext for DeliveryReports {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let failure = result.as_ref().err().map(|error| error.0.clone());
        if let Ok(mut outcomes) = self.outcomes.lock() {
            outcomes.push(failure);
        }
    }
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

    /// Sends the rows, waits for a report on each, and returns the errors of those that were not delivered.
    fn produce(&self, rows: &[OutgoingRow]) -> Vec<KafkaError> {
        let mut errors = Vec::new();
        let mut awaited: usize = 0;
        for OutgoingRow { key, body, .. } in rows {
            loop {
                match self.producer.send(BaseRecord::to(&self.client.topic).key(&**key).payload(&**body)) {
                    Ok(()) => awaited += 1,
                    Err((KafkaError::MessageProduction(Code::QueueFull), _)) if awaited > 0 => {
                        awaited -= self.collect_reports(&mut errors);
                        continue;
                    }
                    Err((error, _)) => errors.push(error),
                }
                break;
            }
        }
        while awaited > 0 {
            awaited -= self.collect_reports(&mut errors);
        }
        errors
    }

    /// Polls once, adds the failures to `errors`, and returns how many reports came.
    fn collect_reports(&self, errors: &mut Vec<KafkaError>) -> usize {
        self.producer.poll(POLL_TIMEOUT);
        let Ok(mut outcomes) = self.producer.context().outcomes.lock() else { return 0 };
        let count = outcomes.len();
        errors.extend(outcomes.drain(..).flatten());
        count
    }
}

impl Transport for Publisher {
    fn max_rows(&self) -> usize {
        10_000
    }

    fn send(&mut self, rows: &[OutgoingRow]) -> Result<Rejections, RemoteError> {
        // A producer that has lost track of its sequence numbers takes nothing more.
        if self.producer.client().fatal_error().is_some() {
            let fresh = self.client.config.create_with_context(DeliveryReports::default());
            self.producer = fresh.map_err(|error| RemoteError::Outage(describe(error)))?;
        }
        self.producer.context().complaints.take();
        let mut rejected = Vec::new();
        for error in self.produce(rows) {
            match error.rdkafka_error_code() {
                Some(Code::MessageSizeTooLarge | Code::InvalidRecord) => rejected.push(describe(error)),
                _ => return Err(self.producer.context().complaints.explain(error)),
            }
        }
        Ok(rejected)
    }

    fn idle(&mut self) -> Result<bool, RemoteError> {
        if Instant::now() < self.probe_at {
            return Ok(false);
        }
        let metadata = self.producer.client().fetch_metadata(Some(&self.client.topic), self.timeout);
        self.producer.poll(POLL_TIMEOUT);
        metadata.map_err(|error| self.producer.context().complaints.explain(error))?;
        self.probe_at = Instant::now() + PROBE_INTERVAL;
        Ok(true)
    }
}
