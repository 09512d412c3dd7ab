//! The loop that polls one topic, and keeps its assignment, its health and its committed offsets current.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message as _, Offset, TopicPartitionList};

use super::Topic;
use super::assignment::{AssignError, Partitions, TopicClient, TopicPosition};
use super::message::{fingerprint, push_message};
use crate::input::Progress;
use crate::input::live::bookmark::Offsets;
use crate::input::live::delivery::Delivery;
use crate::input::live::{Bookmark, Inbox};
use crate::input::planned::ResumeState;
use crate::remote::kafka::{LastError, describe};
use crate::remote::{RemoteError, RetryPolicy};

/// The time between two looks for new partitions.
const REFRESH_INTERVAL: Duration = Duration::from_secs(15);
/// The longest wait for a message.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A delivery takes no more messages once it holds this much memory.
const DELIVERY_BYTES: usize = 1 << 17;

pub(super) struct TopicReader {
    client: TopicClient,
    past: ResumeState,
    inbox: Inbox,
    retry: RetryPolicy,
    /// `None` until the cluster is known.
    position: Option<TopicPosition>,
    /// The partitions of the latest assignment.
    partitions: Vec<i32>,
    phase: Phase,
    /// Whether a partition has stopped at an offset that the broker does not have.
    out_of_range: bool,
    /// When the cluster is next asked for the partitions.
    refresh_at: Instant,
    /// The offsets after the latest delivery that the intake accepted, until they are committed.
    accepted: Arc<Mutex<Option<BTreeMap<i32, i64>>>>,
}

/// Only a fresh assignment makes a silent partition show that it is read, so every fault is followed by one.
#[derive(PartialEq)]
enum Phase {
    Unassigned,
    /// These assigned partitions have yet to give a message or to reach their end.
    Starting(BTreeSet<i32>),
    Consuming,
    /// There has been a fault, and the partitions that can be read still are.
    Impaired,
}

impl TopicReader {
    pub(super) fn new(
        topic: Topic,
        past: ResumeState,
        inbox: Inbox,
        retry: RetryPolicy,
    ) -> Result<Self, String> {
        let consumer = topic.client.config.create_with_context(LastError::default()).map_err(describe)?;
        Ok(Self {
            client: TopicClient { topic, consumer },
            past,
            inbox,
            retry,
            position: None,
            partitions: Vec::new(),
            phase: Phase::Unassigned,
            out_of_range: false,
            refresh_at: Instant::now(),
            accepted: Arc::default(),
        })
    }

    /// Runs until the inbox closes.
    pub(super) fn run(mut self) -> Result<(), String> {
        let mut committed_at = Instant::now();
        while !self.inbox.is_closed() {
            if Instant::now() >= self.refresh_at {
                self.refresh()?;
            }
            if self.client.topic.commit_interval.is_some_and(|interval| committed_at.elapsed() >= interval) {
                self.commit(CommitMode::Async);
                committed_at = Instant::now();
            }
            if !self.inbox.has_room() {
                std::thread::sleep(POLL_INTERVAL / 20);
            } else if let Some(error) = self.fetch()? {
                self.on_fetch_error(error)?;
            }
            self.report_consumption();
        }
        self.commit(CommitMode::Sync);
        Ok(())
    }

    /// Brings the link up once every partition has been heard from, or some have filled the inbox.
    fn report_consumption(&mut self) {
        let Phase::Starting(unheard) = &self.phase else { return };
        if unheard.is_empty() || (unheard.len() < self.partitions.len() && !self.inbox.has_room()) {
            self.phase = Phase::Consuming;
            self.retry.on_success();
        }
    }

    /// Takes the link down, and has the partitions assigned again after a pause.
    fn fail(&mut self, fault: RemoteError) -> Result<(), String> {
        if self.phase != Phase::Unassigned {
            self.phase = Phase::Impaired;
        }
        let pause = self.retry.on_failure(fault)?;
        self.refresh_at = self.refresh_at.min(Instant::now() + pause);
        Ok(())
    }

    /// Stops reading when the topic is out of sight, because it may be another when it comes back.
    fn unassign(&mut self) -> Result<(), String> {
        if self.phase != Phase::Unassigned {
            self.client.consumer.unassign().map_err(describe)?;
            self.phase = Phase::Unassigned;
        }
        Ok(())
    }

    fn refresh(&mut self) -> Result<(), String> {
        let outcome = self.update_assignment();
        self.refresh_at = Instant::now() + REFRESH_INTERVAL;
        match outcome {
            Ok(None) => Ok(()),
            Ok(Some(leaderless)) => {
                self.fail(RemoteError::Outage(format!("partition {leaderless} has no leader")))
            }
            Err(AssignError::Transient(error)) => {
                self.unassign()?;
                // Complaints come with polling. Any message that comes too is fetched again.
                while self.client.consumer.poll(Duration::ZERO).is_some() {}
                self.fail(self.client.consumer.context().explain(error))
            }
            Err(AssignError::Fatal(problem)) => Err(problem),
        }
    }

    /// Asks the cluster for the partitions, and assigns them if need be. Returns one that has no leader, if any.
    fn update_assignment(&mut self) -> Result<Option<i32>, AssignError> {
        let partitions = self.client.partitions(&self.past)?;
        self.client.consumer.context().take();
        let position = match self.position.take() {
            Some(position) => position,
            None => TopicPosition::restore(&self.client, &self.past, &partitions)?,
        };
        let position = self.position.insert(position);
        position.begin(&self.client, &partitions)?;
        if self.out_of_range {
            position.recover(&self.client, &partitions, &self.retry)?;
            self.out_of_range = false;
        }

        let Partitions { own: mut readable, led, .. } = partitions;
        let leaderless = readable.iter().copied().find(|partition| !led.contains(partition));
        readable.retain(|&partition| position.has_offset(partition));
        let has_changed = readable != self.partitions;
        let has_recovered = self.phase == Phase::Impaired && leaderless.is_none();
        if has_changed || has_recovered || self.phase == Phase::Unassigned {
            let start_of = |partition| (partition, Offset::Offset(position.offsets.resume_at(partition)));
            self.client.consumer.assign(&self.client.list(readable.iter().copied().map(start_of))?)?;
            if has_changed || readable.is_empty() {
                self.retry.note(format_args!("reading the partitions {readable:?}"));
            }
            self.phase = Phase::Starting(readable.iter().copied().collect());
            self.partitions = readable;
            // An empty delivery takes the offsets to the next checkpoint.
            self.deliver(Delivery::default());
        }
        Ok(leaderless)
    }

    /// Delivers the messages that are at hand, and returns the error that ended them, if one did.
    fn fetch(&mut self) -> Result<Option<KafkaError>, String> {
        let consumer = &self.client.consumer;
        let mut delivery = Delivery::default();
        // Only the first poll waits.
        let mut wait = POLL_INTERVAL;
        let mut moved = false;
        let mut failure = None;
        while delivery.weight() < DELIVERY_BYTES && failure.is_none() {
            let position = self.position.as_mut().filter(|_| self.phase != Phase::Unassigned);
            match (consumer.poll(std::mem::take(&mut wait)), position) {
                (Some(Err(KafkaError::PartitionEOF(partition))), _) => self.phase.heard_from(partition),
                (Some(Err(error)), _) => failure = Some(error),
                (Some(Ok(message)), Some(position)) => {
                    self.phase.heard_from(message.partition());
                    if is_new(&message, &mut position.offsets)? {
                        moved = true;
                        push_message(&message, &mut delivery);
                    }
                }
                // The client passes over the markers of transactions, which have offsets too.
                (None, Some(position)) if !moved => {
                    for element in consumer.position().iter().flat_map(TopicPartitionList::elements) {
                        if let Offset::Offset(next) = element.offset() {
                            moved |= position.offsets.advance(element.partition(), next);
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
        Ok(failure)
    }

    fn on_fetch_error(&mut self, error: KafkaError) -> Result<(), String> {
        if matches!(error, KafkaError::MessageConsumptionFatal(_)) {
            return Err(describe(error));
        }
        match error.rdkafka_error_code() {
            // Brokers close idle connections, and one that is lost matters only if it leads a partition.
            Some(Code::BrokerTransportFailure | Code::Resolve) => return Ok(()),
            Some(Code::AutoOffsetReset | Code::OffsetOutOfRange) => {
                self.out_of_range = true;
                self.refresh_at = Instant::now() + POLL_INTERVAL;
                return self.unassign();
            }
            Some(
                Code::AllBrokersDown
                | Code::UnknownTopicOrPartition
                | Code::UnknownTopic
                | Code::UnknownPartition,
            ) => {
                self.unassign()?;
            }
            _ => {}
        }
        self.fail(self.client.consumer.context().explain(error))
    }

    fn deliver(&self, mut delivery: Delivery) {
        let Some(TopicPosition { offsets, .. }) = &self.position else { return };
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
        if let Ok(list) = self.client.list(offsets)
            && list.count() > 0
        {
            _ = self.client.consumer.commit(&list, mode);
        }
    }
}

impl Phase {
    fn heard_from(&mut self, partition: i32) {
        if let Self::Starting(unheard) = self {
            unheard.remove(&partition);
        }
    }
}

/// Moves the `offsets` past a message, and tells whether it had yet to be read. Fails if another message was read
/// at its offset before.
fn is_new(message: &BorrowedMessage<'_>, offsets: &mut Offsets) -> Result<bool, String> {
    let partition = message.partition();
    let found = fingerprint(message);
    if offsets.advance(partition, found.offset + 1) {
        offsets.last.insert(partition, found);
        return Ok(true);
    }
    match offsets.last.get(&partition) {
        Some(last) if last.offset == found.offset && last.xxh3 != found.xxh3 => Err(format!(
            "in partition {partition} the offset {} holds another message than was read there, so the topic has been truncated or made anew; use another state folder",
            found.offset
        )),
        _ => Ok(false),
    }
}
