//! A subscription to an MQTT broker. A message is acknowledged once the intake has answered for it.

mod sessions;
mod subscriber;
mod unacknowledged;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Inbox;
use super::log::LogIdentity;
use crate::input::infer::NameAsKey;
use crate::remote::mqtt::{self, Broker, Client};
use crate::remote::{RetryPolicy, Url};
use sessions::SessionFile;
pub(super) use sessions::review_sessions;
use subscriber::Subscriber;

/// For how many seconds the broker keeps the messages of a job without a state folder.
const STATELESS_SESSION_SECONDS: u32 = 600;

/// What an MQTT URL asks for.
pub(super) struct Subscription {
    url: Url,
    broker: Broker,
    options: MessageOptions,
}

/// How a subscription's messages are used.
struct MessageOptions {
    name_as_key: NameAsKey,
    /// The levels of a topic that make its key, from 0. If there are none, all do.
    key_levels: Vec<usize>,
    takes_retained: bool,
}

impl Subscription {
    pub(super) fn new(url: &Url) -> Result<Self, String> {
        let (broker, parameters) = Broker::new(url, &["key", "retained"])?;
        if !mqtt::valid_filter(&broker.topic) {
            return Err("in a topic, + stands for one whole level, and # for all the last ones".into());
        }
        let depth = if broker.topic.ends_with('#') { usize::MAX } else { broker.topic.split('/').count() };
        let mut options = MessageOptions {
            name_as_key: NameAsKey::Fallback,
            key_levels: Vec::new(),
            takes_retained: false,
        };
        for (name, value) in parameters {
            match (&*name, &*value) {
                ("key", "topic") => options.name_as_key = NameAsKey::Preferred,
                ("key", levels) => {
                    options.key_levels = parse_levels(levels, depth)
                        .ok_or("key is topic, or levels of the topic from 1, such as 2 or 2,3")?;
                    options.name_as_key = NameAsKey::Preferred;
                }
                (_, "skip" | "take") => options.takes_retained = value == "take",
                _ => return Err("retained is skip or take".into()),
            }
        }
        Ok(Self { url: url.clone(), broker, options })
    }

    /// Runs until the inbox closes. If there is a `log`, the session belongs to that and outlasts the run.
    pub(super) fn run(
        self,
        log: Option<LogIdentity>,
        inbox: Inbox,
        retry: RetryPolicy,
    ) -> Result<(), String> {
        let file = log.as_ref().map(|log| self.session_file(log));
        let (number, expiry) = match &log {
            Some(log) => (self.session_number(log), Client::FOR_EVER),
            None => (getrandom::u64().map_err(|error| error.to_string())?, STATELESS_SESSION_SECONDS),
        };
        let client = Client::new(self.broker, number, expiry);
        let mut subscriber = Subscriber::new(client, self.options, file, inbox, retry);
        mqtt::runtime()?.block_on(subscriber.stay_subscribed())
    }

    /// The number from which the client id is made, which is the same in every run with this log and topic.
    fn session_number(&self, log: &LogIdentity) -> u64 {
        xxh3_64_with_seed(self.broker.topic.as_bytes(), log.number)
    }

    fn session_file(&self, log: &LogIdentity) -> SessionFile {
        SessionFile::new(&log.folder, &self.url, self.broker.client_id_or(self.session_number(log)))
    }
}

impl MessageOptions {
    /// The key for a topic, made in the buffer `key`. A topic that lacks a key level is its own key.
    fn key<'a>(&self, topic: &'a str, key: &'a mut String) -> &'a str {
        key.clear();
        for &index in &self.key_levels {
            let Some(level) = topic.split('/').nth(index) else { return topic };
            key.extend([level, "/"]);
        }
        key.strip_suffix('/').unwrap_or(topic)
    }
}

/// Turns a list of levels from 1 into their indices, if a topic of this `depth` has them all.
fn parse_levels(list: &str, depth: usize) -> Option<Vec<usize>> {
    let mut indices = Vec::new();
    for level in list.split(',') {
        let level = level.parse::<usize>().ok()?;
        if !(1..=depth).contains(&level) {
            return None;
        }
        indices.push(level - 1);
    }
    Some(indices)
}
