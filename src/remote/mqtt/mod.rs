//! An MQTT client for QoS 1, which speaks version 5 and falls back to 3.1.1.
//!
//! Version 5 lets a subscriber ask for 65,535 unacknowledged messages where brokers otherwise allow
//! about 20, so that one sync of the log can cover thousands.
//!
//! The codecs are rumqttc's, but not its event loop. That pings only while it is polled, and polling
//! also reads. A job that waits for a slow sink would be cut off, and get its last messages twice.

mod broker;
mod client;
mod connection;
mod fault;
mod incoming;
mod outgoing;
mod topic;

pub(crate) use broker::Broker;
pub(super) use broker::{PLAIN_PORT, TLS_PORT};
pub(crate) use client::{Client, runtime};
pub(crate) use connection::Connection;
pub(crate) use fault::{Fault, Reason};
pub(crate) use incoming::{Incoming, Publication};
pub(crate) use rumqttc_v5::mqttbytes::v5::SubscribeReasonCode;
pub(crate) use rumqttc_v5::mqttbytes::{QoS, valid_filter, valid_topic};
pub(crate) use topic::{is_shared, matches, may_deliver};
