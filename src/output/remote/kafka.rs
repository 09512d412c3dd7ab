//! Produces a message for each row, under the row's key, so that a key's results stay in order.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};

use super::{Carrier, Letter, Rejected};
use crate::remote::kafka::{Client, Complaints, Role, describe};
use crate::remote::{Fault, Url};

const POLL: Duration = Duration::from_millis(2);
/// Between two looks at an idle cluster.
const SURVEY: Duration = Duration::from_secs(15);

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
struct Reports {
    outcomes: Mutex<Vec<Option<KafkaError>>>,
    complaints: Complaints,
}

impl ClientContext for Reports {
    fn error(&self, error: KafkaError, reason: &str) {
        self.complaints.error(error, reason);
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        self.outcomes
            .lock()
            .iter_mut()
            .for_each(|outcomes| outcomes.push(result.as_ref().err().map(|error| error.0.clone())));
    }
}

pub(super) struct Publisher {
    client: Client,
    producer: BaseProducer<Reports>,
    timeout: Duration,
    survey_at: Instant,
}

impl Publisher {
    pub(super) fn new(client: Client, timeout: Duration) -> Result<Self, String> {
        let producer = client.config.create_with_context(Reports::default()).map_err(describe)?;
        Ok(Self { client, producer, timeout, survey_at: Instant::now() })
    }

    /// The errors of those that were not delivered.
    fn produce(&self, letters: &[Letter]) -> Vec<KafkaError> {
        let (mut errors, mut awaited) = (Vec::new(), 0);
        let collect = |awaited: &mut usize, errors: &mut Vec<_>| {
            self.producer.poll(POLL);
            for outcome in
                self.producer.context().outcomes.lock().iter_mut().flat_map(|outcomes| outcomes.drain(..))
            {
                *awaited -= 1;
                errors.extend(outcome);
            }
        };
        for Letter { key, body, .. } in letters {
            loop {
                match self.producer.send(BaseRecord::to(&self.client.topic).key(&**key).payload(&**body)) {
                    Ok(()) => awaited += 1,
                    Err((KafkaError::MessageProduction(Code::QueueFull), _)) if awaited > 0 => {
                        collect(&mut awaited, &mut errors);
                        continue;
                    }
                    Err((error, _)) => errors.push(error),
                }
                break;
            }
        }
        while awaited > 0 {
            collect(&mut awaited, &mut errors);
        }
        errors
    }
}

impl Carrier for Publisher {
    fn capacity(&self) -> usize {
        10_000
    }

    fn carry(&mut self, letters: &[Letter]) -> Result<Rejected, Fault> {
        // A producer that has lost track of its sequence numbers takes nothing more.
        if self.producer.client().fatal_error().is_some() {
            let fresh = self.client.config.create_with_context(Reports::default());
            self.producer = fresh.map_err(|error| Fault::Outage(describe(error)))?;
        }
        self.producer.context().complaints.take();
        let judge = |error: KafkaError| match error.rdkafka_error_code() {
            Some(Code::MessageSizeTooLarge | Code::InvalidRecord) => Ok(describe(error)),
            _ => Err(self.producer.context().complaints.explain(error)),
        };
        self.produce(letters).into_iter().map(judge).collect()
    }

    fn idle(&mut self) -> Result<bool, Fault> {
        if Instant::now() < self.survey_at {
            return Ok(false);
        }
        let metadata = self.producer.client().fetch_metadata(Some(&self.client.topic), self.timeout);
        self.producer.poll(POLL);
        metadata.map_err(|error| self.producer.context().complaints.explain(error))?;
        self.survey_at = Instant::now() + SURVEY;
        Ok(true)
    }
}
