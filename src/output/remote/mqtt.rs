//! Publishes a message for each row, at QoS 1 and not retained.

use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::{OutgoingRow, Rejections, Transport};
use crate::remote::mqtt::{self, Broker, Connection, Packet, PubAckReason as Reason, Session};
use crate::remote::{RemoteError, Url};

/// An idle connection is read for this long at a time.
const IDLE_READ_TIMEOUT: Duration = Duration::from_millis(1);

pub(super) fn broker(url: &Url) -> Result<Broker, String> {
    let (broker, _) = Broker::new(url, &[])?;
    if mqtt::valid_topic(&broker.topic) {
        Ok(broker)
    } else {
        Err("a topic to publish to has no + or #".into())
    }
}

pub(super) struct Publisher {
    broker: Broker,
    session: Session,
    timeout: Duration,
    connection: Option<Connection>,
    runtime: Runtime,
}

impl Publisher {
    pub(super) fn new(broker: Broker, timeout: Duration) -> Result<Self, String> {
        let session = Session::new(&broker, getrandom::u64().map_err(|error| error.to_string())?, 0);
        Ok(Self { broker, session, timeout, connection: None, runtime: mqtt::runtime()? })
    }

    /// Runs `work` on the connection, which is opened if need be and dropped after a fault.
    fn with_connection<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Connection, &str) -> Result<T, RemoteError>,
    ) -> Result<T, RemoteError> {
        self.runtime.block_on(async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => Connection::open(&self.broker, &self.session).await?,
            };
            let outcome = work(&mut connection, &self.broker.topic).await?;
            self.connection = Some(connection);
            Ok(outcome)
        })
    }
}

/// Waits for at least one acknowledgement, and returns how many came.
async fn await_acknowledgements(
    connection: &mut Connection,
    rejected: &mut Rejections,
) -> Result<usize, RemoteError> {
    let mut count = 0;
    while count == 0 {
        connection.flush().await?;
        connection.receive().await?;
        while let Some(packet) = connection.packet()? {
            let Packet::PubAck(answer) = packet else { continue };
            count += 1;
            let problem = || format!("the broker refused a message ({:?})", answer.reason);
            match answer.reason {
                Reason::Success | Reason::NoMatchingSubscribers => {}
                Reason::ImplementationSpecificError | Reason::PayloadFormatInvalid => {
                    rejected.push(problem())
                }
                Reason::NotAuthorized | Reason::TopicNameInvalid => {
                    return Err(RemoteError::Refusal(problem()));
                }
                _ => return Err(RemoteError::Outage(problem())),
            }
        }
    }
    Ok(count)
}

impl Transport for Publisher {
    fn max_rows(&self) -> usize {
        1000
    }

    fn send(&mut self, rows: &[OutgoingRow]) -> Result<Rejections, RemoteError> {
        let send_timeout = self.timeout;
        self.with_connection(async |connection, topic| {
            let window = connection.window.into();
            // Each row after its packet id.
            let mut unsent = (1..).zip(rows);
            let mut in_flight = 0_usize;
            let mut rejected = Vec::new();
            loop {
                while in_flight < window
                    && let Some((id, row)) = unsent.next()
                {
                    match connection.publish(topic, id, &row.body) {
                        Ok(()) => in_flight += 1,
                        Err(_) => rejected.push("a result is larger than the broker allows".into()),
                    }
                }
                if in_flight == 0 {
                    return Ok(rejected);
                }
                match timeout(send_timeout, await_acknowledgements(connection, &mut rejected)).await {
                    Ok(acknowledged) => in_flight = in_flight.saturating_sub(acknowledged?),
                    Err(_) => return Err(RemoteError::Outage("the broker did not answer in time".into())),
                }
            }
        })
    }

    fn idle(&mut self) -> Result<bool, RemoteError> {
        self.with_connection(async |connection, _| {
            timeout(IDLE_READ_TIMEOUT, connection.receive()).await.unwrap_or(Ok(()))?;
            while connection.packet()?.is_some() {}
            connection.flush().await?;
            Ok(true)
        })
    }
}
