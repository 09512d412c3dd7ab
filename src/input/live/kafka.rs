//! This process's partitions of a Kafka topic, read from the offsets in the checkpoint.
//!
//! It joins no group, so nothing is rebalanced. Offsets are committed for lag monitors, and never read back.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message as _, Offset, TopicPartitionList};

use super::bookmark::Offsets;
use super::delivery::{Delivery, Message, now};
use super::{Bookmark, Inbox, Naming};
use crate::input::{Past, Progress};
use crate::remote::kafka::{Client, Complaints, Role, describe, fault};
use crate::remote::{Fault, RetryPolicy, Url};

const ROLE: Role<'_> = Role {
    // By default librdkafka rests for a second whenever its queue has been full.
    defaults: &[("group.id", "kernelflow"), ("fetch.queue.backoff.ms", "10")],
    fixed: &[
        ("auto.offset.reset", "error"),
        ("enable.auto.commit", "false"),
        ("enable.partition.eof", "false"),
    ],
    own: &["start", "expired"],
};
/// For an answer about partitions or offsets.
const PATIENCE: Duration = Duration::from_secs(3);
/// Between two looks for new partitions.
const SURVEY: Duration = Duration::from_secs(15);
/// For a message, and between commits.
const POLL: Duration = Duration::from_millis(100);
const DELIVERY_WEIGHT: usize = 1 << 17;

pub(super) struct Topic {
    client: Client,
    starts_at_end: bool,
    skips_expired: bool,
}

struct Reading {
    topic: Topic,
    past: Past,
    consumer: BaseConsumer<Complaints>,
    inbox: Inbox,
    retry: RetryPolicy,
    /// Once the cluster is known. It also has other processes' partitions, which may yet change hands.
    offsets: Option<Offsets>,
    own: Vec<i32>,
    /// A partition has stopped at an offset that the broker does not have.
    stranded: bool,
    /// The offsets after the latest delivery that was dealt, until they are committed.
    dealt: Arc<Mutex<Option<BTreeMap<i32, i64>>>>,
}

enum Trouble {
    Passing(Fault),
    Final(String),
}

impl Topic {
    pub(super) fn new(url: &Url) -> Result<Self, String> {
        let (client, parameters) = Client::new(url, &ROLE)?;
        let mut topic = Self { client, starts_at_end: false, skips_expired: false };
        for (name, value) in parameters {
            match (&*name, &*value) {
                ("start", "earliest" | "latest") => topic.starts_at_end = value == "latest",
                ("start", _) => return Err("start is earliest or latest".into()),
                (_, "stop" | "skip") => topic.skips_expired = value == "skip",
                _ => return Err("expired is stop or skip".into()),
            }
        }
        Ok(topic)
    }

    /// Runs until the inbox closes.
    pub(super) fn run(self, past: Past, inbox: Inbox, retry: RetryPolicy) -> Result<(), String> {
        let consumer = self.client.config.create_with_context(Complaints::default()).map_err(describe)?;
        let (offsets, own, stranded, dealt) = Default::default();
        Reading { topic: self, past, consumer, inbox, retry, offsets, own, stranded, dealt }.run()
    }
}

impl Reading {
    fn run(mut self) -> Result<(), String> {
        let (mut survey_at, mut commit_at) = (Instant::now(), Instant::now());
        while !self.inbox.is_closed() {
            if Instant::now() >= survey_at {
                let pause = match self.survey() {
                    Ok(()) => {
                        self.retry.works();
                        SURVEY
                    }
                    Err(Trouble::Passing(fault)) => self.retry.fails(fault)?,
                    Err(Trouble::Final(problem)) => return Err(problem),
                };
                survey_at = Instant::now() + pause;
            }
            if Instant::now() >= commit_at {
                self.commit(CommitMode::Async);
                commit_at = Instant::now() + POLL;
            }
            if !self.inbox.has_room() {
                std::thread::sleep(POLL / 20);
            } else if let Some(fault) = self.fetch()? {
                survey_at = survey_at.min(Instant::now() + self.retry.fails(fault)?);
            } else if self.stranded && self.retry.outage().is_zero() {
                survey_at = Instant::now();
            }
        }
        self.commit(CommitMode::Sync);
        Ok(())
    }

    fn passing(&self, error: KafkaError) -> Trouble {
        // Complaints come with polling, which can take no message while nothing is assigned.
        while self.offsets.is_none() && self.consumer.poll(Duration::ZERO).is_some() {}
        Trouble::Passing(self.consumer.context().explain(error))
    }

    /// Asks the cluster for the partitions, and begins to read any that are new or stranded.
    fn survey(&mut self) -> Result<(), Trouble> {
        let name = &self.topic.client.topic;
        let metadata =
            self.consumer.fetch_metadata(Some(name), PATIENCE).map_err(|error| self.passing(error))?;
        let Some(topic) = metadata.topics().first() else { return Ok(()) };
        if let Some(code) = topic.error().map(Code::from) {
            return Err(Trouble::Passing(fault(code, code.to_string())));
        }
        self.consumer.context().take();
        let (place, readers) = self.past.share;
        let own = Vec::from_iter((0..topic.partitions().len() as i32).skip(place).step_by(readers));
        if self.offsets.is_none() || own != self.own || self.stranded {
            let mut offsets = self.offsets.clone().map_or_else(|| self.first_offsets(&own), Ok)?;
            if self.stranded {
                own.iter().try_for_each(|&partition| self.refloat(partition, &mut offsets))?;
            }
            let at = |partition| {
                offsets.next.get(&partition).map_or(Offset::Beginning, |&next| Offset::Offset(next))
            };
            let list = self.list(own.iter().map(|&partition| (partition, at(partition))));
            list.and_then(|list| self.consumer.assign(&list)).map_err(|error| self.passing(error))?;
            self.retry.note(format_args!("reading the partitions {own:?}"));
            (self.offsets, self.own, self.stranded) = (Some(offsets), own, false);
            self.deliver(Delivery::default());
        }
        match topic
            .partitions()
            .iter()
            .find(|partition| partition.leader() < 0 && self.own.contains(&partition.id()))
        {
            Some(partition) => {
                Err(Trouble::Passing(Fault::Outage(format!("partition {} has no leader", partition.id()))))
            }
            None => Ok(()),
        }
    }

    /// The furthest that any process has come in this cluster's topic, under whichever address.
    fn first_offsets(&self, own: &[i32]) -> Result<Offsets, Trouble> {
        let cluster = self.consumer.client().fetch_cluster_id(PATIENCE).unwrap_or_default();
        if let Some(Bookmark::Kafka(saved)) = &self.past.own
            && saved.cluster != cluster
        {
            return Err(Trouble::Final(format!(
                "the saved offsets are from the cluster {:?}, and this is {cluster:?}; use another state folder",
                saved.cluster
            )));
        }
        let mut offsets = Offsets { cluster, topic: self.topic.client.topic.clone(), next: BTreeMap::new() };
        let mut is_new = true;
        for bookmark in &self.past.all {
            if let Bookmark::Kafka(saved) = bookmark
                && (&saved.cluster, &saved.topic) == (&offsets.cluster, &offsets.topic)
            {
                saved.next.iter().for_each(|(&partition, &next)| _ = offsets.advance(partition, next));
                is_new = false;
            }
        }
        for &partition in own.iter().filter(|_| is_new && self.topic.starts_at_end) {
            offsets.advance(partition, self.watermarks(partition)?.1);
        }
        Ok(offsets)
    }

    fn watermarks(&self, partition: i32) -> Result<(i64, i64), Trouble> {
        let watermarks = self.consumer.fetch_watermarks(&self.topic.client.topic, partition, PATIENCE);
        watermarks.map_err(|error| self.passing(error))
    }

    /// Fails if the broker no longer has the partition's next offset, unless the user would rather skip.
    fn refloat(&self, partition: i32, offsets: &mut Offsets) -> Result<(), Trouble> {
        let Some(&next) = offsets.next.get(&partition) else { return Ok(()) };
        let (first, end) = self.watermarks(partition)?;
        let lost = format!(
            "in partition {partition} the offsets {next} to {} expired before they were read",
            first - 1
        );
        if next > end {
            return Err(Trouble::Final(format!(
                "partition {partition} ends at offset {end}, and was read up to {next}, so it has been truncated or made anew; use another state folder"
            )));
        } else if next < first && !self.topic.skips_expired {
            return Err(Trouble::Final(format!("{lost}; add ?expired=skip to go on without them")));
        } else if offsets.advance(partition, first) {
            self.retry.link.dropped((first - next) as u64, &lost);
            self.retry.warn(lost);
        }
        Ok(())
    }

    fn list(&self, offsets: impl Iterator<Item = (i32, Offset)>) -> Result<TopicPartitionList, KafkaError> {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            list.add_partition_offset(&self.topic.client.topic, partition, offset)?;
        }
        Ok(list)
    }

    /// Delivers the messages that are at hand, and returns the fault that ended them, if one did.
    fn fetch(&mut self) -> Result<Option<Fault>, String> {
        let (mut delivery, mut wait, mut moved, mut failure) = (Delivery::default(), POLL, false, None);
        while delivery.weight() < DELIVERY_WEIGHT && failure.is_none() {
            match (self.consumer.poll(std::mem::take(&mut wait)), &mut self.offsets) {
                (Some(Err(error)), _) => failure = Some(error),
                (Some(Ok(message)), Some(offsets)) => {
                    if offsets.advance(message.partition(), message.offset() + 1) {
                        moved = true;
                        pack(&message, &mut delivery);
                    }
                }
                // The client passes over the markers of transactions, which have offsets too.
                (None, Some(offsets)) if !moved => {
                    for position in self.consumer.position().iter().flat_map(TopicPartitionList::elements) {
                        if let Offset::Offset(next) = position.offset() {
                            moved |= offsets.advance(position.partition(), next);
                        }
                    }
                    break;
                }
                _ => break,
            }
        }
        if moved {
            self.deliver(delivery);
        }
        let Some(error) = failure else { return Ok(None) };
        match error.rdkafka_error_code() {
            _ if matches!(error, KafkaError::MessageConsumptionFatal(_)) => return Err(describe(error)),
            Some(Code::AutoOffsetReset | Code::OffsetOutOfRange) => self.stranded = true,
            // Brokers close idle connections, and one that is lost matters only if it leads a partition.
            Some(Code::BrokerTransportFailure | Code::Resolve) => {}
            _ => return Ok(Some(self.consumer.context().explain(error))),
        }
        Ok(None)
    }

    fn deliver(&self, mut delivery: Delivery) {
        let Some(offsets) = &self.offsets else { return };
        let (dealt, next) = (Arc::clone(&self.dealt), offsets.next.clone());
        delivery.progress = Some(Progress::Live(Bookmark::Kafka(offsets.clone())));
        delivery.reply = Some(Box::new(move |outcome| {
            if let (Ok(_), Ok(mut dealt)) = (outcome, dealt.lock()) {
                *dealt = Some(next);
            }
        }));
        self.inbox.deliver(delivery);
    }

    /// One that fails is made up for by the next.
    fn commit(&self, mode: CommitMode) {
        let dealt = self.dealt.lock().ok().and_then(|mut dealt| dealt.take()).unwrap_or_default();
        let own = self
            .own
            .iter()
            .filter_map(|partition| Some((*partition, Offset::Offset(*dealt.get(partition)?))));
        if let Some(list) = self.list(own).ok().filter(|list| list.count() > 0) {
            _ = self.consumer.commit(&list, mode);
        }
    }
}

/// Its time is the one that Kafka keeps, so that reading it again gives the same record. A tombstone is no record.
fn pack(message: &BorrowedMessage<'_>, delivery: &mut Delivery) {
    let Some(body) = message.payload() else { return };
    let (key, escaped) = (message.key().unwrap_or_default(), std::cell::OnceCell::new());
    let name = str::from_utf8(key).unwrap_or_else(|_| escaped.get_or_init(|| key.escape_ascii().to_string()));
    delivery.push(Message {
        body,
        name,
        naming: if name.is_empty() { Naming::Never } else { Naming::Fallback },
        time: message
            .timestamp()
            .to_millis()
            .and_then(|millis| millis.checked_mul(1_000_000))
            .unwrap_or_else(now),
        number: Some(message.offset() as u64),
    });
}
