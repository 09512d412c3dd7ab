//! Publishes a message for each row, at QoS 1 and not retained.
//!
//! A broker has four ways to refuse a message for its size. It states a limit when it accepts the connection,
//! it says so in PUBACK or in DISCONNECT, or it just hangs up, which is all that version 3.1.1 offers. The last two
//! name no message, so a row that is larger than any that the broker has taken is sent by itself.

use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::time::{sleep, timeout};

use super::{Answer, OutgoingRow, Transport};
use crate::remote::mqtt::{self, Broker, Client, Connection, Fault, Incoming, QoS, Reason};
use crate::remote::{RemoteError, Url};

/// An idle connection is read for this long at a time.
const IDLE_READ_TIMEOUT: Duration = Duration::from_millis(1);
/// A row is taken to be what makes the broker hang up once that has happened so many times in a row.
const HANG_UPS_TO_BLAME_A_ROW: usize = 4;
/// The pause between those attempts.
const HANG_UP_PAUSE: Duration = Duration::from_millis(50);
const TOO_LARGE: &str = "a result is larger than the broker allows";

pub(super) fn broker(url: &Url) -> Result<Broker, String> {
    let (broker, _) = Broker::new(url, &[])?;
    if mqtt::valid_topic(&broker.topic) {
        Ok(broker)
    } else {
        Err("a topic to publish to has no + or #".into())
    }
}

/// What has become of a row.
#[derive(Clone, PartialEq)]
enum Outcome {
    Unanswered,
    Accepted,
    Rejected(String),
}

pub(super) struct Publisher {
    sender: Sender,
    runtime: Runtime,
    has_warned_of_qos: bool,
}

/// The part of a publisher that runs on its runtime.
struct Sender {
    client: Client,
    /// How long the broker may take to answer.
    timeout: Duration,
    /// The connection, which is dropped after a fault.
    connection: Option<Connection>,
    /// The size of the largest row that the broker has accepted in this run.
    largest_accepted: usize,
    /// The same since the last outage, after which the broker may have another limit.
    safe_bytes: usize,
}

impl Publisher {
    pub(super) fn new(broker: Broker, timeout: Duration) -> Result<Self, String> {
        let client = Client::new(broker, getrandom::u64().map_err(|error| error.to_string())?, 0);
        let sender = Sender { client, timeout, connection: None, largest_accepted: 0, safe_bytes: 0 };
        Ok(Self { sender, runtime: mqtt::runtime()?, has_warned_of_qos: false })
    }

    /// Sends `rows` in order, and returns an outcome for each. Only after a fault is any of them unanswered.
    fn publish(&mut self, rows: &[OutgoingRow]) -> (Vec<Outcome>, Result<(), RemoteError>) {
        let mut outcomes = vec![Outcome::Unanswered; rows.len()];
        let sent = self.runtime.block_on(self.sender.send(rows, &mut outcomes));
        if sent.is_err() {
            self.sender.safe_bytes = 0;
        }
        (outcomes, sent.map_err(RemoteError::from))
    }
}

impl Transport for Publisher {
    fn max_rows(&self) -> usize {
        1000
    }

    fn send(&mut self, rows: &[OutgoingRow]) -> Result<Answer, RemoteError> {
        let (outcomes, sent) = self.publish(rows);
        let mut rejected = Vec::new();
        let mut unanswered = Vec::new();
        for (index, outcome) in outcomes.into_iter().enumerate() {
            match outcome {
                Outcome::Accepted => {}
                Outcome::Rejected(why) => rejected.push(why),
                Outcome::Unanswered => unanswered.push(index),
            }
        }
        let fault = sent.err().filter(|_| !unanswered.is_empty());
        Ok(Answer { rejected, undecided: fault.map(|fault| (unanswered, fault.into())) })
    }

    fn idle(&mut self) -> Result<bool, RemoteError> {
        self.runtime.block_on(self.sender.with_connection(async |connection, _| {
            timeout(IDLE_READ_TIMEOUT, connection.receive()).await.unwrap_or(Ok(()))?;
            while connection.packet()?.is_some() {}
            connection.flush().await
        }))?;
        Ok(true)
    }

    fn take_warning(&mut self) -> Option<&'static str> {
        if self.has_warned_of_qos || self.sender.connection.as_ref()?.qos != QoS::AtMostOnce {
            return None;
        }
        self.has_warned_of_qos = true;
        Some("the broker allows only QoS 0, so results can be lost")
    }
}

impl Sender {
    /// Runs `work` on the connection, which is opened if need be, and the topic.
    async fn with_connection(
        &mut self,
        work: impl AsyncFnOnce(&mut Connection, &str) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.client.connect().await?,
        };
        work(&mut connection, &self.client.broker.topic).await?;
        self.connection = Some(connection);
        Ok(())
    }

    /// Fails, and leaves no connection, unless the broker answers a ping.
    async fn check_connection(&mut self) -> Result<(), Fault> {
        let limit = self.timeout;
        self.with_connection(async |connection, _| within(limit, connection.round_trip()).await).await
    }

    /// Sends `rows` in order, and notes in `outcomes` what becomes of each.
    async fn send(&mut self, rows: &[OutgoingRow], outcomes: &mut [Outcome]) -> Result<(), Fault> {
        // The size of the smallest row at which the broker hangs up. No larger one is tried.
        let mut fatal_bytes = usize::MAX;
        let mut next = 0;
        while next < rows.len() {
            let safe = rows[next..].iter().take_while(|row| row.body.len() <= self.safe_bytes).count();
            let range = next..next + safe.max(1);
            let bytes = rows[next].body.len();
            if safe > 0 {
                self.send_together(&rows[range.clone()], &mut outcomes[range.clone()]).await?;
            } else if bytes < fatal_bytes {
                outcomes[next] = self.send_alone(&rows[next]).await?;
                match outcomes[next] {
                    Outcome::Accepted => self.safe_bytes = bytes,
                    Outcome::Unanswered => fatal_bytes = bytes,
                    Outcome::Rejected(_) => {}
                }
                self.largest_accepted = self.largest_accepted.max(self.safe_bytes);
            }
            next = range.end;
        }
        if fatal_bytes == usize::MAX {
            return Ok(());
        }
        // Brokers hang up for other reasons too, so size is to blame only if smaller rows get through.
        let smaller_get_through = self.safe_bytes > 0 || (1..fatal_bytes).contains(&self.largest_accepted);
        if !smaller_get_through {
            return Err(Fault::outage(
                "the broker hangs up at every result; check its limit on size, the right to publish to \
                 this topic, and that it allows QoS 1",
            ));
        }
        for outcome in outcomes.iter_mut().filter(|outcome| **outcome == Outcome::Unanswered) {
            *outcome = Outcome::Rejected(format!("{TOO_LARGE}: it hangs up at {fatal_bytes} bytes"));
        }
        Ok(())
    }

    /// Sends a row that may be too large. It stays unanswered if the broker hangs up at it every time.
    async fn send_alone(&mut self, row: &OutgoingRow) -> Result<Outcome, Fault> {
        for attempt in 0..HANG_UPS_TO_BLAME_A_ROW {
            if attempt > 0 {
                // A broker that drops a connection without the row has an outage.
                sleep(HANG_UP_PAUSE).await;
                self.check_connection().await?;
            }
            let mut outcome = [Outcome::Unanswered];
            match self.send_together(std::slice::from_ref(row), &mut outcome).await {
                Ok(()) => {
                    let [outcome] = outcome;
                    if outcome != Outcome::Accepted {
                        // Mosquitto may hang up after a refusal, which must not count against the next row.
                        _ = self.check_connection().await;
                    }
                    return Ok(outcome);
                }
                Err(Fault::Disconnected(Reason::PACKET_TOO_LARGE)) => {
                    return Ok(Outcome::Rejected(TOO_LARGE.into()));
                }
                Err(Fault::Broken(_)) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(Outcome::Unanswered)
    }

    /// Sends rows with as many in flight as the broker allows. A row's packet id is its place, from 1.
    async fn send_together(&mut self, rows: &[OutgoingRow], outcomes: &mut [Outcome]) -> Result<(), Fault> {
        let limit = self.timeout;
        self.with_connection(async |connection, topic| {
            let mut sent = 0;
            let mut in_flight = 0;
            while sent < rows.len() || in_flight > 0 {
                if sent < rows.len() && in_flight < usize::from(connection.window) {
                    match connection.publish(topic, sent as u16 + 1, &rows[sent].body) {
                        Ok(()) => in_flight += 1,
                        Err(_) => outcomes[sent] = Outcome::Rejected(TOO_LARGE.into()),
                    }
                    sent += 1;
                } else {
                    in_flight -= within(limit, await_answers(connection, &mut outcomes[..sent])).await?;
                }
            }
            Ok(())
        })
        .await
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    timeout(limit, work).await.unwrap_or_else(|_| Err(Fault::outage("the broker did not answer in time")))
}

/// Waits until the broker has answered for some of the rows that have been `sent`, and returns for how many.
async fn await_answers(connection: &mut Connection, sent: &mut [Outcome]) -> Result<usize, Fault> {
    if connection.qos == QoS::AtMostOnce {
        // Nothing is acknowledged at QoS 0, but the answer to a later ping shows that the rows have arrived.
        connection.round_trip().await?;
        let mut count = 0;
        for outcome in sent.iter_mut().filter(|outcome| **outcome == Outcome::Unanswered) {
            *outcome = Outcome::Accepted;
            count += 1;
        }
        return Ok(count);
    }
    loop {
        if let Incoming::PubAck { id: id @ 1.., reason } = connection.await_packet().await?
            && let Some(outcome @ Outcome::Unanswered) = sent.get_mut(usize::from(id) - 1)
        {
            *outcome = outcome_of(reason)?;
            return Ok(1);
        }
    }
}

/// The outcome that a PUBACK gives its row. A reason that is not about the row is a fault.
fn outcome_of(reason: Reason) -> Result<Outcome, Fault> {
    let problem = || format!("the broker refused a message ({reason})");
    match reason {
        _ if reason.is_success() => Ok(Outcome::Accepted),
        Reason::PACKET_TOO_LARGE => Ok(Outcome::Rejected(TOO_LARGE.into())),
        Reason::IMPLEMENTATION_SPECIFIC | Reason::PAYLOAD_FORMAT_INVALID => Ok(Outcome::Rejected(problem())),
        Reason::NOT_AUTHORIZED | Reason::TOPIC_NAME_INVALID => Err(Fault::refusal(problem())),
        _ => Err(Fault::outage(problem())),
    }
}
