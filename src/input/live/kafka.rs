//! This process's partitions of a Kafka topic, read from the offsets in the checkpoint.
//!
//! The consumer joins no group, so nothing is rebalanced. Offsets are committed for lag monitors, and
//! never read back.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message as _, Offset, TopicPartitionList};

use super::bookmark::Offsets;
use super::delivery::{Delivery, Message, now};
use super::{Bookmark, Inbox};
use crate::input::Progress;
use crate::input::infer::NameAsKey;
use crate::input::planned::ResumeState;
use crate::remote::kafka::{Client, LastError, Role, describe, fault};
use crate::remote::{RemoteError, RetryPolicy, Url};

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
/// How long the cluster may take to answer about partitions or offsets.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
/// The time between two looks for new partitions.
const REFRESH_INTERVAL: Duration = Duration::from_secs(15);
/// The longest wait for a message, and the time between commits.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A delivery takes no more messages once it holds this much memory.
const DELIVERY_BYTES: usize = 1 << 17;

/// What a Kafka URL asks for.
pub(super) struct Topic {
    client: Client,
    starts_at_end: bool,
    skips_expired: bool,
}

struct TopicReader {
    topic: Topic,
    past: ResumeState,
    consumer: BaseConsumer<LastError>,
    inbox: Inbox,
    retry: RetryPolicy,
    /// The next offsets, once the cluster is known. They include other processes' partitions, which may
    /// yet change hands.
    offsets: Option<Offsets>,
    /// The partitions that this process reads.
    partitions: Vec<i32>,
    /// Whether a partition has stopped at an offset that the broker does not have.
    out_of_range: bool,
    /// The offsets after the latest delivery that the intake accepted, until they are committed.
    accepted: Arc<Mutex<Option<BTreeMap<i32, i64>>>>,
}

/// Why the partitions could not be assigned.
enum RefreshError {
    /// Trying again may help.
    Transient(RemoteError),
    Fatal(String),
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
    pub(super) fn run(self, past: ResumeState, inbox: Inbox, retry: RetryPolicy) -> Result<(), String> {
        let consumer = self.client.config.create_with_context(LastError::default()).map_err(describe)?;
        let reader = TopicReader {
            topic: self,
            past,
            consumer,
            inbox,
            retry,
            offsets: None,
            partitions: Vec::new(),
            out_of_range: false,
            accepted: Arc::default(),
        };
        reader.run()
    }
}

impl TopicReader {
    fn run(mut self) -> Result<(), String> {
        let mut refresh_at = Instant::now();
        let mut commit_at = Instant::now();
        while !self.inbox.is_closed() {
            if Instant::now() >= refresh_at {
                let pause = match self.refresh() {
                    Ok(()) => {
                        self.retry.on_success();
                        REFRESH_INTERVAL
                    }
                    Err(RefreshError::Transient(fault)) => self.retry.on_failure(fault)?,
                    Err(RefreshError::Fatal(problem)) => return Err(problem),
                };
                refresh_at = Instant::now() + pause;
            }
            if Instant::now() >= commit_at {
                self.commit(CommitMode::Async);
                commit_at = Instant::now() + POLL_INTERVAL;
            }
            if !self.inbox.has_room() {
                std::thread::sleep(POLL_INTERVAL / 20);
            } else if let Some(fault) = self.fetch()? {
                refresh_at = refresh_at.min(Instant::now() + self.retry.on_failure(fault)?);
            } else if self.out_of_range && self.retry.outage().is_zero() {
                refresh_at = Instant::now();
            }
        }
        self.commit(CommitMode::Sync);
        Ok(())
    }

    fn transient(&self, error: KafkaError) -> RefreshError {
        // Complaints come with polling, which can take no message while nothing is assigned.
        while self.offsets.is_none() && self.consumer.poll(Duration::ZERO).is_some() {}
        RefreshError::Transient(self.consumer.context().explain(error))
    }

    /// Asks the cluster for the partitions, and begins to read any that are new or were out of range.
    fn refresh(&mut self) -> Result<(), RefreshError> {
        let name = &self.topic.client.topic;
        let metadata = self
            .consumer
            .fetch_metadata(Some(name), REQUEST_TIMEOUT)
            .map_err(|error| self.transient(error))?;
        let Some(topic) = metadata.topics().first() else { return Ok(()) };
        if let Some(code) = topic.error().map(Code::from) {
            return Err(RefreshError::Transient(fault(code, code.to_string())));
        }
        self.consumer.context().take();
        let all = 0..topic.partitions().len() as i32;
        let partitions = Vec::from_iter(all.skip(self.past.reader_index).step_by(self.past.reader_count));
        if self.offsets.is_none() || partitions != self.partitions || self.out_of_range {
            self.assign(partitions)?;
        }
        for partition in topic.partitions() {
            if partition.leader() < 0 && self.partitions.contains(&partition.id()) {
                let problem = format!("partition {} has no leader", partition.id());
                return Err(RefreshError::Transient(RemoteError::Outage(problem)));
            }
        }
        Ok(())
    }

    /// Begins to read these partitions, each from its next offset.
    fn assign(&mut self, partitions: Vec<i32>) -> Result<(), RefreshError> {
        let mut offsets = match &self.offsets {
            Some(offsets) => offsets.clone(),
            None => self.first_offsets(&partitions)?,
        };
        if self.out_of_range {
            for &partition in &partitions {
                self.recover_offset(partition, &mut offsets)?;
            }
        }
        let start_of = |partition: i32| match offsets.next.get(&partition) {
            Some(&next) => Offset::Offset(next),
            None => Offset::Beginning,
        };
        let list = self.list(partitions.iter().map(|&partition| (partition, start_of(partition))));
        list.and_then(|list| self.consumer.assign(&list)).map_err(|error| self.transient(error))?;
        self.retry.note(format_args!("reading the partitions {partitions:?}"));
        self.offsets = Some(offsets);
        self.partitions = partitions;
        self.out_of_range = false;
        // An empty delivery takes the offsets to the next checkpoint.
        self.deliver(Delivery::default());
        Ok(())
    }

    /// The furthest that any process has come in this cluster's topic, under whichever address.
    fn first_offsets(&self, partitions: &[i32]) -> Result<Offsets, RefreshError> {
        let cluster = self.consumer.client().fetch_cluster_id(REQUEST_TIMEOUT).unwrap_or_default();
        if let Some(Bookmark::Kafka(saved)) = &self.past.bookmark
            && saved.cluster != cluster
        {
            return Err(RefreshError::Fatal(format!(
                "the saved offsets are from the cluster {:?}, and this is {cluster:?}; use another state folder",
                saved.cluster
            )));
        }
        let mut offsets = Offsets { cluster, topic: self.topic.client.topic.clone(), next: BTreeMap::new() };
        let mut is_new = true;
        for bookmark in &self.past.all_bookmarks {
            if let Bookmark::Kafka(saved) = bookmark
                && (&saved.cluster, &saved.topic) == (&offsets.cluster, &offsets.topic)
            {
                for (&partition, &next) in &saved.next {
                    offsets.advance(partition, next);
                }
                is_new = false;
            }
        }
        if is_new && self.topic.starts_at_end {
            for &partition in partitions {
                let (_, end) = self.watermarks(partition)?;
                offsets.advance(partition, end);
            }
        }
        Ok(offsets)
    }

    /// A partition's first offset, and the one after its last.
    fn watermarks(&self, partition: i32) -> Result<(i64, i64), RefreshError> {
        let watermarks = self.consumer.fetch_watermarks(&self.topic.client.topic, partition, REQUEST_TIMEOUT);
        watermarks.map_err(|error| self.transient(error))
    }

    /// Fails if the broker no longer has the partition's next offset, unless the user would rather skip.
    fn recover_offset(&self, partition: i32, offsets: &mut Offsets) -> Result<(), RefreshError> {
        let Some(&next) = offsets.next.get(&partition) else { return Ok(()) };
        let (first, end) = self.watermarks(partition)?;
        let lost = format!(
            "in partition {partition} the offsets {next} to {} expired before they were read",
            first - 1
        );
        if next > end {
            return Err(RefreshError::Fatal(format!(
                "partition {partition} ends at offset {end}, and was read up to {next}, so it has been truncated or made anew; use another state folder"
            )));
        } else if next < first && !self.topic.skips_expired {
            return Err(RefreshError::Fatal(format!("{lost}; add ?expired=skip to go on without them")));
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
    fn fetch(&mut self) -> Result<Option<RemoteError>, String> {
        let mut delivery = Delivery::default();
        // Only the first poll waits.
        let mut wait = POLL_INTERVAL;
        let mut moved = false;
        let mut failure = None;
        while delivery.weight() < DELIVERY_BYTES && failure.is_none() {
            match (self.consumer.poll(std::mem::take(&mut wait)), &mut self.offsets) {
                (Some(Err(error)), _) => failure = Some(error),
                (Some(Ok(message)), Some(offsets)) => {
                    if offsets.advance(message.partition(), message.offset() + 1) {
                        moved = true;
                        push_message(&message, &mut delivery);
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
        if matches!(error, KafkaError::MessageConsumptionFatal(_)) {
            return Err(describe(error));
        }
        match error.rdkafka_error_code() {
            Some(Code::AutoOffsetReset | Code::OffsetOutOfRange) => self.out_of_range = true,
            // Brokers close idle connections, and one that is lost matters only if it leads a partition.
            Some(Code::BrokerTransportFailure | Code::Resolve) => {}
            _ => return Ok(Some(self.consumer.context().explain(error))),
        }
        Ok(None)
    }

    fn deliver(&self, mut delivery: Delivery) {
        let Some(offsets) = &self.offsets else { return };
        let accepted = Arc::clone(&self.accepted);
        let next = offsets.next.clone();
        delivery.progress = Some(Progress::Live(Bookmark::Kafka(offsets.clone())));
        delivery.reply = Some(Box::new(move |outcome| {
            if let (Ok(_), Ok(mut accepted)) = (outcome, accepted.lock()) {
                *accepted = Some(next);
            }
        }));
        self.inbox.deliver(delivery);
    }

    /// Commits the accepted offsets. A commit that fails is made up for by the next.
    fn commit(&self, mode: CommitMode) {
        let accepted = self.accepted.lock().ok().and_then(|mut accepted| accepted.take()).unwrap_or_default();
        let offsets = self
            .partitions
            .iter()
            .filter_map(|partition| Some((*partition, Offset::Offset(*accepted.get(partition)?))));
        if let Ok(list) = self.list(offsets)
            && list.count() > 0
        {
            _ = self.consumer.commit(&list, mode);
        }
    }
}

/// Adds a message with the time that Kafka keeps for it, so that reading it again gives the same record.
/// A tombstone is no record.
fn push_message(message: &BorrowedMessage<'_>, delivery: &mut Delivery) {
    let Some(body) = message.payload() else { return };
    let key = message.key().unwrap_or_default();
    let escaped: String;
    let name = match str::from_utf8(key) {
        Ok(name) => name,
        Err(_) => {
            escaped = key.escape_ascii().to_string();
            escaped.as_str()
        }
    };
    delivery.push(Message {
        body,
        is_oversized: false,
        name,
        name_as_key: if name.is_empty() { NameAsKey::Never } else { NameAsKey::Fallback },
        time: message
            .timestamp()
            .to_millis()
            .and_then(|millis| millis.checked_mul(1_000_000))
            .unwrap_or_else(now),
        number: Some(message.offset() as u64),
    });
}
