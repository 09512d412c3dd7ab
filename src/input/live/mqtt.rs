//! A subscription to an MQTT broker. A message is acknowledged once the intake has answered for it.

use std::time::Duration;

use tokio::sync::mpsc::unbounded_channel;
use tokio::time::sleep;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::delivery::{Delivery, Message, now};
use super::{Inbox, Naming, Refusal};
use crate::remote::mqtt::{self, Broker, Connection, Packet, Publish, QoS, Session, SubscribeReasonCode};
use crate::remote::{Fault, RetryPolicy, Url};

/// For how many seconds the broker keeps the messages of a job without a state folder.
const BRIEFLY: u32 = 600;
/// How often it looks for room in a full inbox.
const FULL: Duration = Duration::from_millis(5);

pub(super) struct Subscription {
    broker: Broker,
    naming: Naming,
    /// The levels of a topic that make its key, from 0. If there are none, all do.
    levels: Vec<usize>,
    takes_retained: bool,
}

struct Subscriber {
    subscription: Subscription,
    session: Session,
    inbox: Inbox,
    retry: RetryPolicy,
    /// The messages so far in this run.
    count: u64,
    /// No time of arrival is earlier, even if the machine's clock is set back.
    earliest: i64,
    has_skipped: bool,
}

impl Subscription {
    pub(super) fn new(url: &Url) -> Result<Self, String> {
        let (broker, parameters) = Broker::new(url, &["key", "retained"])?;
        if !mqtt::valid_filter(&broker.topic) {
            return Err("in a topic, + stands for one whole level, and # for all the last ones".into());
        }
        let depth = if broker.topic.ends_with('#') { usize::MAX } else { broker.topic.split('/').count() };
        let mut own = Self { broker, naming: Naming::Fallback, levels: Vec::new(), takes_retained: false };
        for (name, value) in parameters {
            match (&*name, &*value) {
                ("key", "topic") => own.naming = Naming::Preferred,
                ("key", levels) => {
                    let index =
                        |level: &str| level.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < depth);
                    let levels = levels.split(',').map(index).collect::<Option<_>>();
                    own.levels =
                        levels.ok_or("key is topic, or levels of the topic from 1, such as 2 or 2,3")?;
                    own.naming = Naming::Preferred;
                }
                (_, "skip" | "take") => own.takes_retained = value == "take",
                _ => return Err("retained is skip or take".into()),
            }
        }
        Ok(own)
    }

    /// Runs until the inbox closes. The session is tied to the identity of the `log`, if there is one.
    pub(super) fn run(self, log: Option<u64>, inbox: Inbox, retry: RetryPolicy) -> Result<(), String> {
        let session = match log {
            Some(identity) => {
                let number = xxh3_64_with_seed(self.broker.topic.as_bytes(), identity);
                Session::new(&self.broker, number, Session::FOR_EVER)
            }
            None => Session::new(&self.broker, getrandom::u64().map_err(|error| error.to_string())?, BRIEFLY),
        };
        let mut subscriber = Subscriber {
            subscription: self,
            session,
            inbox,
            retry,
            count: 0,
            earliest: 0,
            has_skipped: false,
        };
        mqtt::runtime()?.block_on(subscriber.stay_subscribed())
    }

    /// A topic without those levels is its own key.
    fn key<'a>(&self, topic: &'a str, key: &'a mut String) -> &'a str {
        key.clear();
        for &index in &self.levels {
            let Some(level) = topic.split('/').nth(index) else { return topic };
            key.extend([level, "/"]);
        }
        key.strip_suffix('/').unwrap_or(topic)
    }
}

impl Subscriber {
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
                () = sleep(self.retry.fails(fault)?) => {}
                () = inbox.closing() => return Ok(()),
            }
        }
    }

    /// Returns when the inbox closes.
    async fn listen(&mut self, mut connection: Connection) -> Result<(), Fault> {
        // A retained message comes again with every subscription. Only a new job may want it.
        let is_known = connection.resumed;
        let takes_retained = self.subscription.takes_retained && !is_known && self.count == 0;
        if !is_known && self.count > 0 {
            self.retry.warn("the broker has forgotten the session, and with it any messages for this job");
        }
        self.session.fresh = false;
        connection.subscribe(&self.subscription.broker.topic)?;
        // Ids mean nothing on another connection, so each has its own channel for them.
        let (answered, mut answers) = unbounded_channel::<Vec<u16>>();
        loop {
            let (mut delivery, mut ids) = (Delivery::default(), Vec::new());
            let unpacked = self.unpack(&mut connection, takes_retained, &mut delivery, &mut ids);
            if delivery.len() > 0 || !ids.is_empty() {
                let answered = answered.clone();
                delivery.reply = Some(Box::new(move |outcome| {
                    if outcome != Err(Refusal::Stopping) {
                        _ = answered.send(ids);
                    }
                }));
                self.inbox.deliver(delivery);
            }
            unpacked?;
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
                () = sleep(FULL), if !has_room => {}
                () = self.inbox.closing() => {}
            }
        }
    }

    fn unpack(
        &mut self,
        connection: &mut Connection,
        takes_retained: bool,
        delivery: &mut Delivery,
        ids: &mut Vec<u16>,
    ) -> Result<(), Fault> {
        let mut key = String::new();
        self.earliest = self.earliest.max(now());
        while let Some(packet) = connection.packet()? {
            match packet {
                Packet::SubAck(answer) => match answer.return_codes.first() {
                    Some(&SubscribeReasonCode::Success(granted)) => {
                        self.retry.works();
                        self.retry.note("subscribed");
                        if granted == QoS::AtMostOnce {
                            self.retry.warn("the broker grants only QoS 0, so messages can be lost");
                        }
                    }
                    code => {
                        let code = code.unwrap_or(&SubscribeReasonCode::Failure);
                        return Err(Fault::Refusal(format!(
                            "the broker refused the subscription ({code:?})"
                        )));
                    }
                },
                Packet::Publish(Publish { topic, qos, pkid, retain: retained, payload, .. }) => {
                    ids.extend((qos == QoS::AtLeastOnce).then_some(pkid));
                    let topic = &*String::from_utf8_lossy(&topic);
                    // A session that the user named may still have the subscriptions of an earlier run.
                    let Subscription { broker, naming, .. } = &self.subscription;
                    if broker.client_id.is_some() && !mqtt::matches(&broker.topic, topic) {
                        continue;
                    } else if retained && !takes_retained {
                        if !self.subscription.takes_retained
                            && !std::mem::replace(&mut self.has_skipped, true)
                        {
                            self.retry.warn("retained messages are of unknown age, and are skipped; ?retained=take uses them");
                        }
                        continue;
                    }
                    self.count += 1;
                    let (name, number) = (self.subscription.key(topic, &mut key), Some(self.count));
                    let time = self.earliest;
                    delivery.push(Message { body: &payload, name, naming: *naming, time, number });
                    // Each of its records takes a nanosecond, and has at least a byte.
                    self.earliest += payload.len() as i64;
                }
                _ => {}
            }
        }
        Ok(())
    }
}
