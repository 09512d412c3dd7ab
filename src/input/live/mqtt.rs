//! A subscription to an MQTT broker. A message is acknowledged once the intake has answered for it.

use std::time::Duration;

use tokio::sync::mpsc::unbounded_channel;
use tokio::time::sleep;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::delivery::{Delivery, Message, now};
use super::{Inbox, Refusal};
use crate::input::infer::NameAsKey;
use crate::remote::mqtt::{self, Broker, Connection, Packet, Publish, QoS, Session, SubscribeReasonCode};
use crate::remote::{RemoteError, RetryPolicy, Url};

/// For how many seconds the broker keeps the messages of a job without a state folder.
const STATELESS_SESSION_SECONDS: u32 = 600;
/// How often a subscriber looks for room in a full inbox.
const FULL_INBOX_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// What an MQTT URL asks for.
pub(super) struct Subscription {
    broker: Broker,
    name_as_key: NameAsKey,
    /// The levels of a topic that make its key, from 0. If there are none, all do.
    key_levels: Vec<usize>,
    takes_retained: bool,
}

/// A subscription at work, across connections.
struct Subscriber {
    subscription: Subscription,
    session: Session,
    inbox: Inbox,
    retry: RetryPolicy,
    /// The number of messages so far in this run.
    message_count: u64,
    /// No time of arrival is earlier, even if the machine's clock is set back.
    earliest_arrival: i64,
    has_warned_of_retained: bool,
}

impl Subscription {
    pub(super) fn new(url: &Url) -> Result<Self, String> {
        let (broker, parameters) = Broker::new(url, &["key", "retained"])?;
        if !mqtt::valid_filter(&broker.topic) {
            return Err("in a topic, + stands for one whole level, and # for all the last ones".into());
        }
        let depth = if broker.topic.ends_with('#') { usize::MAX } else { broker.topic.split('/').count() };
        let mut subscription =
            Self { broker, name_as_key: NameAsKey::Fallback, key_levels: Vec::new(), takes_retained: false };
        for (name, value) in parameters {
            match (&*name, &*value) {
                ("key", "topic") => subscription.name_as_key = NameAsKey::Preferred,
                ("key", levels) => {
                    subscription.key_levels = parse_levels(levels, depth)
                        .ok_or("key is topic, or levels of the topic from 1, such as 2 or 2,3")?;
                    subscription.name_as_key = NameAsKey::Preferred;
                }
                (_, "skip" | "take") => subscription.takes_retained = value == "take",
                _ => return Err("retained is skip or take".into()),
            }
        }
        Ok(subscription)
    }

    /// Runs until the inbox closes. The session is tied to the identity of the `log`, if there is one.
    pub(super) fn run(self, log: Option<u64>, inbox: Inbox, retry: RetryPolicy) -> Result<(), String> {
        let session = match log {
            Some(identity) => {
                let number = xxh3_64_with_seed(self.broker.topic.as_bytes(), identity);
                Session::new(&self.broker, number, Session::FOR_EVER)
            }
            None => Session::new(
                &self.broker,
                getrandom::u64().map_err(|error| error.to_string())?,
                STATELESS_SESSION_SECONDS,
            ),
        };
        let mut subscriber = Subscriber {
            subscription: self,
            session,
            inbox,
            retry,
            message_count: 0,
            earliest_arrival: 0,
            has_warned_of_retained: false,
        };
        mqtt::runtime()?.block_on(subscriber.stay_subscribed())
    }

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

impl Subscriber {
    /// Connects again after every fault, until the inbox closes or the retry policy gives up.
    async fn stay_subscribed(&mut self) -> Result<(), String> {
        let inbox = self.inbox.clone();
        loop {
            let opened = tokio::select! {
                opened = Connection::open(&self.subscription.broker, &self.session) => opened,
                () = inbox.closing() => return Ok(()),
            };
            let outcome = match opened {
                Ok(connection) => self.listen(connection).await,
                Err(fault) => Err(fault),
            };
            let Err(fault) = outcome else { return Ok(()) };
            tokio::select! {
                () = sleep(self.retry.on_failure(fault)?) => {}
                () = inbox.closing() => return Ok(()),
            }
        }
    }

    /// Delivers the messages of one connection, until it fails or the inbox closes.
    async fn listen(&mut self, mut connection: Connection) -> Result<(), RemoteError> {
        // A retained message comes again with every subscription. Only a new job may want it.
        let is_resumed = connection.resumed;
        let takes_retained = self.subscription.takes_retained && !is_resumed && self.message_count == 0;
        if !is_resumed && self.message_count > 0 {
            self.retry.warn("the broker has forgotten the session, and with it any messages for this job");
        }
        self.session.fresh = false;
        connection.subscribe(&self.subscription.broker.topic)?;
        // Ids mean nothing on another connection, so each has its own channel for them.
        let (answered, mut answers) = unbounded_channel::<Vec<u16>>();
        loop {
            let mut delivery = Delivery::default();
            let mut ids = Vec::new();
            let taken = self.take_packets(&mut connection, takes_retained, &mut delivery, &mut ids);
            if delivery.len() > 0 || !ids.is_empty() {
                let answered = answered.clone();
                delivery.reply = Some(Box::new(move |outcome| {
                    if outcome != Err(Refusal::Stopping) {
                        _ = answered.send(ids);
                    }
                }));
                self.inbox.deliver(delivery);
            }
            taken?;
            let is_closed = self.inbox.is_closed();
            while let Ok(ids) = answers.try_recv() {
                connection.acknowledge(ids)?;
            }
            if is_closed {
                connection.close().await;
                return Ok(());
            }
            connection.flush().await?;
            let has_room = self.inbox.has_room();
            tokio::select! {
                received = connection.receive(), if has_room => received?,
                Some(ids) = answers.recv() => connection.acknowledge(ids)?,
                () = sleep(FULL_INBOX_POLL_INTERVAL), if !has_room => {}
                () = self.inbox.closing() => {}
            }
        }
    }

    /// Adds the messages that have come to `delivery`, and the ids by which to acknowledge them to `ids`.
    fn take_packets(
        &mut self,
        connection: &mut Connection,
        takes_retained: bool,
        delivery: &mut Delivery,
        ids: &mut Vec<u16>,
    ) -> Result<(), RemoteError> {
        let mut key = String::new();
        self.earliest_arrival = self.earliest_arrival.max(now());
        while let Some(packet) = connection.packet()? {
            match packet {
                Packet::SubAck(answer) => self.check_subscribed(answer.return_codes.first())?,
                Packet::Publish(Publish { topic, qos, pkid, retain, payload, .. }) => {
                    if qos == QoS::AtLeastOnce {
                        ids.push(pkid);
                    }
                    let topic = &*String::from_utf8_lossy(&topic);
                    // A session that the user named may still have the subscriptions of an earlier run.
                    let broker = &self.subscription.broker;
                    if broker.client_id.is_some() && !mqtt::matches(&broker.topic, topic) {
                        continue;
                    }
                    if retain && !takes_retained {
                        self.warn_of_retained();
                        continue;
                    }
                    self.message_count += 1;
                    delivery.push(Message {
                        body: &payload,
                        name: self.subscription.key(topic, &mut key),
                        name_as_key: self.subscription.name_as_key,
                        time: self.earliest_arrival,
                        number: Some(self.message_count),
                    });
                    // Each of the message's records takes a nanosecond, and has at least a byte.
                    self.earliest_arrival += payload.len() as i64;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Fails unless the broker's answer to the subscription is a success.
    fn check_subscribed(&mut self, code: Option<&SubscribeReasonCode>) -> Result<(), RemoteError> {
        let code = code.unwrap_or(&SubscribeReasonCode::Failure);
        let &SubscribeReasonCode::Success(granted) = code else {
            return Err(RemoteError::Refusal(format!("the broker refused the subscription ({code:?})")));
        };
        self.retry.on_success();
        self.retry.note("subscribed");
        if granted == QoS::AtMostOnce {
            self.retry.warn("the broker grants only QoS 0, so messages can be lost");
        }
        Ok(())
    }

    /// Warns once that retained messages are skipped, unless the user has asked for them.
    fn warn_of_retained(&mut self) {
        if !self.subscription.takes_retained && !self.has_warned_of_retained {
            self.has_warned_of_retained = true;
            self.retry
                .warn("retained messages are of unknown age, and are skipped; ?retained=take uses them");
        }
    }
}
