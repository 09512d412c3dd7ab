//! A subscription at work, across connections.

use std::time::Duration;

use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{Instant, sleep, sleep_until};

use super::MessageOptions;
use super::sessions::SessionFile;
use super::unacknowledged::Unacknowledged;
use crate::input::live::delivery::{Delivery, Message, now};
use crate::input::live::{Inbox, Refusal};
use crate::remote::RetryPolicy;
use crate::remote::mqtt::{self, Client, Connection, Fault, Incoming, Publication, QoS, SubscribeReasonCode};

/// How often a subscriber looks for room in a full inbox.
const FULL_INBOX_POLL_INTERVAL: Duration = Duration::from_millis(5);

pub(super) struct Subscriber {
    client: Client,
    options: MessageOptions,
    /// Where the session is remembered, if it outlasts this run.
    file: Option<SessionFile>,
    inbox: Inbox,
    retry: RetryPolicy,
    /// A subscription has been granted, in this run or an earlier one, and the broker should still have it.
    expects_session: bool,
    /// The number of messages so far in this run.
    message_count: u64,
    /// No time of arrival is earlier, even if the machine's clock is set back.
    earliest_arrival: i64,
    /// The warnings that have been given, and are not given again.
    warnings: Vec<String>,
}

/// What a subscriber knows of one connection.
struct Listening {
    /// The connection began a session, and no message came before it in this run.
    is_first_session: bool,
    is_granted: bool,
    /// Packet ids mean nothing on another connection.
    unacknowledged: Unacknowledged,
}

impl Subscriber {
    pub(super) fn new(
        client: Client,
        options: MessageOptions,
        file: Option<SessionFile>,
        inbox: Inbox,
        retry: RetryPolicy,
    ) -> Self {
        Self {
            expects_session: file.as_ref().is_some_and(|file| file.path.exists()),
            client,
            options,
            file,
            inbox,
            retry,
            message_count: 0,
            earliest_arrival: 0,
            warnings: Vec::new(),
        }
    }

    /// Connects again after every fault, until the inbox closes or the retry policy gives up.
    pub(super) async fn stay_subscribed(&mut self) -> Result<(), String> {
        let inbox = self.inbox.clone();
        loop {
            let opened = tokio::select! {
                opened = self.client.connect() => opened,
                () = inbox.closing() => return Ok(()),
            };
            let outcome = match opened {
                Ok(connection) => self.listen(connection).await,
                Err(fault) => Err(fault),
            };
            let Err(fault) = outcome else { return Ok(()) };
            tokio::select! {
                () = sleep(self.retry.on_failure(fault.into())?) => {}
                () = inbox.closing() => return Ok(()),
            }
        }
    }

    /// Delivers the messages of one connection, until it fails or the inbox closes.
    async fn listen(&mut self, mut connection: Connection) -> Result<(), Fault> {
        self.check_session(&connection);
        connection.subscribe(&self.client.broker.topic)?;
        let mut listening = Listening {
            is_first_session: !connection.resumed && self.message_count == 0,
            is_granted: false,
            unacknowledged: Unacknowledged::default(),
        };
        let grant_timeout = Duration::from_secs(self.client.broker.keep_alive.into());
        let mut grant_deadline = Instant::now() + grant_timeout;
        let (answered, mut answers) = unbounded_channel();
        loop {
            let mut delivery = Delivery::default();
            let taken = self.take_packets(&mut connection, &mut listening, &mut delivery);
            let has_messages = delivery.len() > 0;
            if has_messages {
                let answered = answered.clone();
                let last = self.message_count;
                delivery.reply = Some(Box::new(move |outcome| {
                    if outcome != Err(Refusal::Stopping) {
                        _ = answered.send(last);
                    }
                }));
                self.inbox.deliver(delivery);
            }
            taken?;
            let is_closed = self.inbox.is_closed();
            while let Ok(number) = answers.try_recv() {
                listening.unacknowledged.answer(number);
            }
            while let Some(id) = listening.unacknowledged.pop_ready() {
                connection.acknowledge(id)?;
            }
            if is_closed {
                self.leave(connection).await;
                return Ok(());
            }
            connection.flush().await?;
            let has_room = self.inbox.has_room();
            // The grant may be on its way behind the messages that the session has kept.
            if has_messages || !has_room {
                grant_deadline = Instant::now() + grant_timeout;
            }
            tokio::select! {
                biased;
                received = connection.receive(), if has_room => received?,
                Some(number) = answers.recv() => listening.unacknowledged.answer(number),
                () = sleep(FULL_INBOX_POLL_INTERVAL), if !has_room => {}
                () = self.inbox.closing() => {}
                () = sleep_until(grant_deadline), if !listening.is_granted => {
                    return Err(Fault::outage("the broker does not answer the subscription"));
                }
            }
        }
    }

    /// A session that no later run can resume is ended. It would go on taking its part of a shared subscription.
    async fn leave(&self, connection: Connection) {
        if self.file.is_some() {
            connection.close().await;
        } else {
            connection.end_session().await;
        }
    }

    /// Warns if the broker has not kept the session, or will not keep it for as long as it was asked to.
    fn check_session(&mut self, connection: &Connection) {
        if self.expects_session && !connection.resumed {
            self.expects_session = false;
            self.retry.warn("the broker has forgotten the session, and with it any messages for this job");
        }
        if let Some(seconds) = connection.granted_expiry
            && seconds < self.client.expiry
        {
            self.warn_once(&format!(
                "the broker keeps the session for only {seconds} seconds; after a longer absence, messages are lost"
            ));
        }
    }

    /// Handles the packets that have come, and adds their messages to `delivery`.
    fn take_packets(
        &mut self,
        connection: &mut Connection,
        listening: &mut Listening,
        delivery: &mut Delivery,
    ) -> Result<(), Fault> {
        let mut key = String::new();
        self.earliest_arrival = self.earliest_arrival.max(now());
        while let Some(packet) = connection.packet()? {
            match packet {
                Incoming::SubAck(code) => {
                    self.check_grant(code, connection)?;
                    listening.is_granted = true;
                }
                Incoming::Publish(publication) => {
                    let topic = &*String::from_utf8_lossy(&publication.topic);
                    if !self.wants(&publication, topic, listening.is_first_session) {
                        listening.unacknowledged.push_skipped(publication.id);
                        continue;
                    }
                    self.message_count += 1;
                    listening.unacknowledged.push_delivered(publication.id, self.message_count);
                    let body = publication.payload.as_deref().unwrap_or_default();
                    delivery.push(Message {
                        body,
                        is_oversized: publication.payload.is_none(),
                        name: self.options.key(topic, &mut key),
                        name_as_key: self.options.name_as_key,
                        time: self.earliest_arrival,
                        number: Some(self.message_count),
                    });
                    // Each of the message's records takes a nanosecond, and has at least a byte.
                    self.earliest_arrival += body.len() as i64;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether a message is for the job. Warns of the first of each kind that is not.
    fn wants(&mut self, publication: &Publication, topic: &str, is_first_session: bool) -> bool {
        // A session that the user named may still have the subscriptions of an earlier run.
        let broker = &self.client.broker;
        if self.file.is_some() && broker.client_id.is_some() && !mqtt::may_deliver(&broker.topic, topic) {
            let problem = "the session also has an earlier run's subscription, whose messages are discarded";
            if self.retry.link.dropped(1, problem) {
                self.retry.warn(format_args!("{problem}, such as one for {topic:?}"));
            }
            return false;
        }
        if !publication.is_retained {
            return true;
        }
        if !self.options.takes_retained {
            self.warn_once("retained messages are of unknown age, and are skipped; ?retained=take uses them");
            return false;
        }
        // A retained message comes again with every subscription. It is wanted from the first, which a run
        // may have left unacknowledged.
        is_first_session || publication.is_redelivered
    }

    /// Fails unless the broker has granted the subscription. Only then is the link up.
    fn check_grant(&mut self, code: SubscribeReasonCode, connection: &Connection) -> Result<(), Fault> {
        let SubscribeReasonCode::Success(granted) = code else {
            return Err(Fault::refusal(format!("the broker refused the subscription ({code:?})")));
        };
        self.expects_session = true;
        if let Some(file) = &self.file
            && let Err(error) = file.write()
        {
            let path = file.path.display();
            self.retry
                .warn(format_args!("{path}: {error}; a restart may not notice that the session is lost"));
        }
        self.retry.on_success();
        let version = connection.version_name();
        self.retry.note(format_args!("subscribed, with MQTT {version} and the client id {}", self.client.id));
        if granted == QoS::AtMostOnce {
            self.warn_once("the broker grants only QoS 0, so messages can be lost");
        }
        Ok(())
    }

    fn warn_once(&mut self, text: &str) {
        if !self.warnings.iter().any(|given| given == text) {
            self.warnings.push(text.to_owned());
            self.retry.warn(text);
        }
    }
}
