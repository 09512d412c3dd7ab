//! An MQTT client for QoS 1, which speaks version 5 and falls back to 3.1.1.
//!
//! Version 5 lets a subscriber ask for 65,535 unacknowledged messages where brokers otherwise allow
//! about 20, so that one sync of the log can cover thousands.
//!
//! The packets are rumqttc's, but not its event loop. That pings only while it is polled, and polling
//! also reads. A job that waits for a slow sink would be cut off, and get its last messages twice.

mod broker;
mod connection;
mod packet;
mod topic;

pub(crate) use broker::Broker;
pub(crate) use connection::{Connection, Session, runtime};
pub(crate) use rumqttc_v5::mqttbytes::v5::{Packet, PubAckReason, Publish, SubscribeReasonCode};
pub(crate) use rumqttc_v5::mqttbytes::{QoS, valid_filter, valid_topic};
pub(crate) use topic::{is_shared, matches};
