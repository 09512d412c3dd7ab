//! What lasts from one connection to the next: the session, and the version of the protocol.

use rumqttc_v5::mqttbytes::v5::{Connect, ConnectProperties};
use tokio::runtime::Runtime;

use super::broker::Version;
use super::{Broker, Connection, Fault};

/// Version 3.1.1 is tried once a broker has hung up on version 5 so many times.
const HANG_UPS_BEFORE_FALLBACK: u32 = 3;

/// A runtime for the one thread that drives a connection.
pub(crate) fn runtime() -> Result<Runtime, String> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())
}

pub(crate) struct Client {
    pub(crate) broker: Broker,
    pub(crate) id: String,
    /// How long the broker is to keep the session after a connection ends, in seconds.
    pub(crate) expiry: u32,
    /// The version of the latest connection that the broker accepted.
    accepted: Option<Version>,
    /// The attempts in version 5 that ended without an answer, before the first connection.
    hang_ups: u32,
}

impl Client {
    /// The expiry of a session that also outlasts this run.
    pub(crate) const FOR_EVER: u32 = u32::MAX;

    /// Unless the user gave a client id, one is made from `number`.
    pub(crate) fn new(broker: Broker, number: u64, expiry: u32) -> Self {
        Self { id: broker.client_id_or(number), broker, expiry, accepted: None, hang_ups: 0 }
    }

    pub(crate) async fn connect(&mut self) -> Result<Connection, Fault> {
        let outcome = match self.broker.version {
            Some(version) => self.open(version).await,
            None => self.negotiate().await,
        };
        match outcome {
            Ok(connection) => {
                self.accepted = Some(connection.version);
                Ok(connection)
            }
            Err(Fault::Broken(problem)) => {
                Err(Fault::outage(format!("{problem}; check the port, and mqtt:// or mqtts://")))
            }
            Err(fault) => Err(fault),
        }
    }

    /// Connects in version 5, unless the broker shows that it knows only 3.1.1.
    ///
    /// An older broker should say so, but some only hang up, as a proxy does whose broker is not up yet. A
    /// hang-up therefore counts only if version 5 has never worked, and fails again right after 3.1.1 has worked.
    async fn negotiate(&mut self) -> Result<Connection, Fault> {
        if self.accepted == Some(Version::Three) {
            return self.open(Version::Three).await;
        }
        match self.open(Version::Five).await {
            Err(Fault::WrongVersion) => self.open(Version::Three).await,
            Err(fault @ Fault::Broken(_)) if self.accepted.is_none() => {
                self.hang_ups += 1;
                if self.hang_ups < HANG_UPS_BEFORE_FALLBACK {
                    return Err(fault);
                }
                self.open(Version::Three).await?.close().await;
                match self.open(Version::Five).await {
                    Err(Fault::Broken(_) | Fault::WrongVersion) => self.open(Version::Three).await,
                    outcome => outcome,
                }
            }
            outcome => outcome,
        }
    }

    async fn open(&self, version: Version) -> Result<Connection, Fault> {
        // A session that is only for this run must not go on from an earlier one with the same client id.
        let clean_start = match self.expiry {
            0 => true,
            Self::FOR_EVER => false,
            _ => self.accepted.is_none(),
        };
        // No Maximum Packet Size is stated, because a broker would drop a larger message without a word.
        let properties = Some(ConnectProperties {
            session_expiry_interval: Some(self.expiry),
            receive_maximum: Some(u16::MAX),
            ..ConnectProperties::new()
        });
        let keep_alive = self.broker.keep_alive;
        let request = Connect { keep_alive, client_id: self.id.clone(), clean_start, properties };
        Connection::open(&self.broker, version, request).await
    }
}
