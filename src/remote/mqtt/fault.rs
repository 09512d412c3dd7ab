//! The ways in which a connection fails, told apart as far as a client acts on the difference.

use std::{fmt, io};

use rumqttc_v5::mqttbytes::v5::DisconnectReasonCode;

use crate::remote::RemoteError;

#[derive(Debug)]
pub(crate) enum Fault {
    /// The connection ended, or carried something other than MQTT, and the broker gave no reason.
    Broken(String),
    /// The broker sent DISCONNECT.
    Disconnected(Reason),
    /// The broker answered that it does not speak this version of the protocol.
    WrongVersion,
    Other(RemoteError),
}

impl Fault {
    pub(crate) fn outage(problem: impl Into<String>) -> Self {
        Self::Other(RemoteError::Outage(problem.into()))
    }

    pub(crate) fn refusal(problem: impl Into<String>) -> Self {
        Self::Other(RemoteError::Refusal(problem.into()))
    }

    pub(super) fn malformed(problem: impl fmt::Display) -> Self {
        Self::Broken(format!("what it sent is not MQTT: {problem}"))
    }
}

/// An error on an open connection.
impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match RemoteError::from(error) {
            RemoteError::Outage(problem) => Self::Broken(problem),
            other => Self::Other(other),
        }
    }
}

impl From<Fault> for RemoteError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Broken(problem) => Self::Outage(problem),
            Fault::Disconnected(Reason::SESSION_TAKEN_OVER) => {
                Self::Outage("another client has connected with the same client id".into())
            }
            Fault::Disconnected(reason) => {
                Self::Outage(format!("the broker ended the connection ({reason})"))
            }
            Fault::WrongVersion => Self::Refusal("the broker does not speak this version of MQTT".into()),
            Fault::Other(error) => error,
        }
    }
}

/// A reason code of version 5. Brokers put codes in packets for which the standard does not list them, as
/// Mosquitto does with "packet too large" in PUBACK, so any is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reason(pub(super) u8);

impl Reason {
    pub(crate) const IMPLEMENTATION_SPECIFIC: Self = Self(0x83);
    pub(crate) const NOT_AUTHORIZED: Self = Self(0x87);
    const SESSION_TAKEN_OVER: Self = Self(0x8E);
    pub(crate) const TOPIC_NAME_INVALID: Self = Self(0x90);
    pub(crate) const PACKET_TOO_LARGE: Self = Self(0x95);
    pub(crate) const PAYLOAD_FORMAT_INVALID: Self = Self(0x99);

    pub(crate) fn is_success(self) -> bool {
        self.0 < 0x80
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A code means the same in every packet, and DISCONNECT has most of them.
        match DisconnectReasonCode::try_from(self.0) {
            Ok(name) => write!(f, "{name:?}"),
            Err(_) => write!(f, "code {:#04x}", self.0),
        }
    }
}
