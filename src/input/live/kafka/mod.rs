//! This process's partitions of a Kafka topic, read from the offsets in the checkpoint.
//!
//! The consumer joins no group, so nothing is rebalanced. Offsets are committed for lag monitors, and
//! never read back.
//!
//! No record may be passed over unnoticed. So the [`reader`] always asks for a definite offset, which the broker
//! refuses if it has expired. [`start`] fixes that offset for partitions that have given nothing yet. And whenever
//! reading begins anew, the last message is read once more, which shows that the partition is still the same log.

mod assignment;
mod message;
mod reader;
mod start;

use std::time::Duration;

use super::Inbox;
use crate::input::planned::ResumeState;
use crate::remote::kafka::{Client, Role, describe};
use crate::remote::{RetryPolicy, Url};
use reader::TopicReader;

const ROLE: Role<'_> = Role {
    // By default librdkafka rests for a second whenever its queue has been full.
    defaults: &[("group.id", "kernelflow"), ("fetch.queue.backoff.ms", "10")],
    fixed: &[
        ("auto.offset.reset", "error"),
        ("enable.auto.commit", "false"),
        // Reaching its end is the only sign that a silent partition is being read.
        ("enable.partition.eof", "true"),
    ],
    own: &["start", "expired"],
};

/// What a Kafka URL asks for.
pub(super) struct Topic {
    client: Client,
    starts_at_end: bool,
    skips_expired: bool,
    /// The time between two commits. Without one, offsets are committed only when the job stops.
    commit_interval: Option<Duration>,
}

impl Topic {
    pub(super) fn new(url: &Url) -> Result<Self, String> {
        let (client, parameters) = Client::new(url, &ROLE)?;
        let commit_interval = commit_interval(&client)?;
        let mut topic = Self { client, starts_at_end: false, skips_expired: false, commit_interval };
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
        TopicReader::new(self, past, inbox, retry)?.run()
    }
}

/// librdkafka's own setting for the interval, which is 5 seconds by default and 0 for never.
fn commit_interval(client: &Client) -> Result<Option<Duration>, String> {
    let config = client.config.create_native_config().map_err(describe)?;
    let millis = config.get("auto.commit.interval.ms").map_err(describe)?;
    Ok(millis.parse().ok().filter(|&millis| millis > 0).map(Duration::from_millis))
}
