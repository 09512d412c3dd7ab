//! Works out the offset from which each partition is to be read.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use super::Topic;
use super::start::{Start, StartFiles};
use crate::input::live::Bookmark;
use crate::input::live::bookmark::Offsets;
use crate::input::planned::ResumeState;
use crate::remote::RetryPolicy;
use crate::remote::kafka::LastError;

/// How long the cluster may take to answer about partitions or offsets.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

/// Why the partitions could not be assigned.
pub(super) enum AssignError {
    /// Trying again may help.
    Transient(KafkaError),
    Fatal(String),
}

impl From<KafkaError> for AssignError {
    fn from(error: KafkaError) -> Self {
        Self::Transient(error)
    }
}

/// A topic, and the consumer through which its cluster is asked about it.
pub(super) struct TopicClient {
    pub(super) topic: Topic,
    pub(super) consumer: BaseConsumer<LastError>,
}

/// A topic's partitions, as the cluster has just described them.
pub(super) struct Partitions {
    count: i32,
    /// The partitions that this process reads.
    pub(super) own: Vec<i32>,
    /// Those of them that have a leader, which alone can answer about offsets.
    pub(super) led: Vec<i32>,
}

/// Where the job stands in a topic.
pub(super) struct TopicPosition {
    /// These include other processes' partitions, which may yet change hands.
    pub(super) offsets: Offsets,
    start: Start,
    /// `None` in a job without a state folder.
    start_files: Option<StartFiles>,
}

impl TopicClient {
    pub(super) fn list(
        &self,
        offsets: impl Iterator<Item = (i32, Offset)>,
    ) -> Result<TopicPartitionList, KafkaError> {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            list.add_partition_offset(&self.topic.client.topic, partition, offset)?;
        }
        Ok(list)
    }

    pub(super) fn partitions(&self, past: &ResumeState) -> Result<Partitions, KafkaError> {
        let metadata = self.consumer.fetch_metadata(Some(&self.topic.client.topic), REQUEST_TIMEOUT)?;
        let topic = metadata.topics().first().ok_or(KafkaError::MetadataFetch(Code::UnknownTopic))?;
        if let Some(error) = topic.error() {
            return Err(KafkaError::MetadataFetch(error.into()));
        }
        let count = topic.partitions().len() as i32;
        let own = Vec::from_iter((0..count).skip(past.reader_index).step_by(past.reader_count));
        let mut led = Vec::new();
        for partition in topic.partitions() {
            let has_leader = metadata.brokers().iter().any(|broker| broker.id() == partition.leader());
            if has_leader && own.contains(&partition.id()) {
                led.push(partition.id());
            }
        }
        Ok(Partitions { count, own, led })
    }

    /// A partition's first offset, and the one after its last.
    fn watermarks(&self, partition: i32) -> Result<(i64, i64), KafkaError> {
        self.consumer.fetch_watermarks(&self.topic.client.topic, partition, REQUEST_TIMEOUT)
    }
}

impl TopicPosition {
    /// The furthest that any process has come in this cluster's topic, under whichever address.
    pub(super) fn restore(
        client: &TopicClient,
        past: &ResumeState,
        partitions: &Partitions,
    ) -> Result<Self, AssignError> {
        let cluster = client.consumer.client().fetch_cluster_id(REQUEST_TIMEOUT).unwrap_or_default();
        if let Some(Bookmark::Kafka(saved)) = &past.bookmark
            && saved.cluster != cluster
        {
            return Err(AssignError::Fatal(format!(
                "the saved offsets are from the cluster {:?}, and this is {cluster:?}; use another state folder",
                saved.cluster
            )));
        }
        let Topic { client, starts_at_end, .. } = &client.topic;
        let mut offsets = Offsets { cluster, topic: client.topic.clone(), ..Offsets::default() };
        let mut is_new = true;
        for bookmark in &past.all_bookmarks {
            if let Bookmark::Kafka(saved) = bookmark
                && (&saved.cluster, &saved.topic) == (&offsets.cluster, &offsets.topic)
            {
                offsets.merge(saved);
                is_new = false;
            }
        }

        // Until its first checkpoint, a job may still be given another `start`.
        let identity = format!("{} {} {starts_at_end}", offsets.cluster, offsets.topic);
        let start_files =
            past.start_folder.as_deref().map(|folder| StartFiles::new(folder, &identity, past.reader_index));
        let saved_start = match &start_files {
            Some(files) => files.load().map_err(AssignError::Fatal)?,
            None => None,
        };
        let start = saved_start.unwrap_or(Start {
            at_end: is_new && *starts_at_end,
            partitions: partitions.count,
            offsets: BTreeMap::new(),
        });
        Ok(Self { offsets, start, start_files })
    }

    /// Gives a first offset to each of this process's partitions that has none, as far as the cluster can tell.
    pub(super) fn begin(&mut self, client: &TopicClient, partitions: &Partitions) -> Result<(), AssignError> {
        for &partition in &partitions.led {
            if !self.has_offset(partition) && self.start.offset(partition).is_none() {
                let (first, end) = client.watermarks(partition)?;
                self.start.offsets.insert(partition, if self.start.at_end { end } else { first });
            }
        }
        let mut has_begun_any = false;
        for &partition in &partitions.own {
            if !self.has_offset(partition)
                && let Some(first) = self.start.offset(partition)
            {
                self.offsets.next.insert(partition, first);
                has_begun_any = true;
            }
        }
        match &self.start_files {
            Some(files) if has_begun_any => files.save(&self.start).map_err(AssignError::Fatal),
            _ => Ok(()),
        }
    }

    pub(super) fn has_offset(&self, partition: i32) -> bool {
        self.offsets.next.contains_key(&partition)
    }

    /// After the broker has refused an offset: fails if a partition no longer has its next one, unless the user would
    /// rather skip what has expired.
    pub(super) fn recover(
        &mut self,
        client: &TopicClient,
        partitions: &Partitions,
        retry: &RetryPolicy,
    ) -> Result<(), AssignError> {
        for &partition in &partitions.led {
            let Some(&next) = self.offsets.next.get(&partition) else { continue };
            let (first, end) = client.watermarks(partition)?;
            if next > end {
                return Err(AssignError::Fatal(format!(
                    "partition {partition} ends at offset {end}, and was read up to {next}, so it has been truncated or made anew; use another state folder"
                )));
            }
            if next < first {
                let last_lost = first - 1;
                let lost = format!(
                    "in partition {partition} the offsets {next} to {last_lost} expired before they were read"
                );
                if !client.topic.skips_expired {
                    return Err(AssignError::Fatal(format!(
                        "{lost}; add ?expired=skip to go on without them"
                    )));
                }
                self.offsets.advance(partition, first);
                retry.link.dropped((first - next) as u64, &lost);
                retry.warn(lost);
            }
            // It is no loss if only the last message that was read has expired.
            if self.offsets.resume_at(partition) < first {
                self.offsets.last.remove(&partition);
            }
        }
        Ok(())
    }
}
