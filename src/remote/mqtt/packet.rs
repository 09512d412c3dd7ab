//! Packets in the types of version 5, read and written in either version by rumqttc's codecs.

use bytes::BytesMut;
use rumqttc_v4::mqttbytes::{self as bytes_v4, v4};
use rumqttc_v5::mqttbytes::v5::{
    ConnAck, ConnectAuth, ConnectReturnCode as Code, Packet, PubAck, Publish, SubAck, SubscribeReasonCode,
};
use rumqttc_v5::mqttbytes::{self as bytes_v5, QoS};

use crate::remote::RemoteError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Version {
    /// 3.1.1
    Three,
    Five,
}

/// Takes the first packet out of `bytes`, if all of it has come.
pub(super) fn read(bytes: &mut BytesMut, version: Version) -> Result<Option<Packet>, RemoteError> {
    let malformed =
        |error: &dyn std::fmt::Display| RemoteError::Outage(format!("what it sent is not MQTT: {error}"));
    match version {
        Version::Five => match Packet::read(bytes, None) {
            Err(bytes_v5::Error::InsufficientBytes(_)) => Ok(None),
            packet => packet.map(Some).map_err(|error| malformed(&error)),
        },
        Version::Three => match v4::Packet::read(bytes, usize::MAX) {
            Err(bytes_v4::Error::InsufficientBytes(_)) => Ok(None),
            Err(error) => Err(malformed(&error)),
            Ok(packet) => {
                upgrade(packet).map(Some).ok_or_else(|| malformed(&"a packet that was not asked for"))
            }
        },
    }
}

/// Appends a packet to `out`. Fails, and writes nothing, if the packet has more than `max_bytes`.
pub(super) fn write(
    packet: Packet,
    version: Version,
    max_bytes: u32,
    out: &mut BytesMut,
) -> Result<(), String> {
    match version {
        Version::Five => packet.write(out, Some(max_bytes)).map(drop).map_err(|error| error.to_string()),
        Version::Three => {
            downgrade(packet).write(out, max_bytes as usize).map(drop).map_err(|error| error.to_string())
        }
    }
}

/// A packet of version 3.1.1 in the types of version 5, if it is one that a broker sends
/// to a client at QoS 1.
fn upgrade(packet: v4::Packet) -> Option<Packet> {
    Some(match packet {
        v4::Packet::ConnAck(v4::ConnAck { session_present, code }) => {
            let code = match code {
                v4::ConnectReturnCode::Success => Code::Success,
                v4::ConnectReturnCode::RefusedProtocolVersion => Code::UnsupportedProtocolVersion,
                v4::ConnectReturnCode::BadClientId => Code::ClientIdentifierNotValid,
                v4::ConnectReturnCode::ServiceUnavailable => Code::ServerUnavailable,
                v4::ConnectReturnCode::BadUserNamePassword => Code::BadUserNamePassword,
                v4::ConnectReturnCode::NotAuthorized => Code::NotAuthorized,
            };
            Packet::ConnAck(ConnAck { session_present, code, properties: None })
        }
        v4::Packet::SubAck(v4::SubAck { pkid, return_codes }) => {
            let code = |code| match code {
                v4::SubscribeReasonCode::Success(qos) => SubscribeReasonCode::Success(qos),
                v4::SubscribeReasonCode::Failure => SubscribeReasonCode::Failure,
            };
            let return_codes = return_codes.into_iter().map(code).collect();
            Packet::SubAck(SubAck { pkid, return_codes, properties: None })
        }
        v4::Packet::Publish(v4::Publish { dup, qos, retain, topic, pkid, payload }) => {
            Packet::Publish(Publish { dup, qos, retain, topic, pkid, payload, properties: None })
        }
        v4::Packet::PubAck(v4::PubAck { pkid }) => Packet::PubAck(PubAck::new(pkid, None)),
        v4::Packet::PingResp => Packet::PingResp,
        _ => return None,
    })
}

/// A packet that a connection sends, in the types of version 3.1.1.
fn downgrade(packet: Packet) -> v4::Packet {
    match packet {
        Packet::Connect(connect, _, auth) => v4::Packet::Connect(v4::Connect {
            keep_alive: connect.keep_alive,
            client_id: connect.client_id,
            // In 3.1.1 a session lasts for ever, or as long as its connection.
            clean_session: connect.properties.and_then(|own| own.session_expiry_interval) != Some(u32::MAX),
            last_will: None,
            auth: match auth {
                ConnectAuth::Username { username } => v4::ConnectAuth::Username { username },
                ConnectAuth::UsernamePassword { username, password } => {
                    v4::ConnectAuth::UsernamePassword { username, password }
                }
                ConnectAuth::None | ConnectAuth::Password { .. } => v4::ConnectAuth::None,
            },
        }),
        Packet::Subscribe(subscribe) => {
            let filters = subscribe.filters.into_iter();
            let filters = filters.map(|filter| v4::SubscribeFilter::new(filter.path, QoS::AtLeastOnce));
            v4::Packet::Subscribe(v4::Subscribe { pkid: subscribe.pkid, filters: filters.collect() })
        }
        Packet::Publish(Publish { dup, qos, retain, topic, pkid, payload, .. }) => {
            v4::Packet::Publish(v4::Publish { dup, qos, retain, topic, pkid, payload })
        }
        Packet::PubAck(answer) => v4::Packet::PubAck(v4::PubAck::new(answer.pkid)),
        Packet::PingReq => v4::Packet::PingReq,
        Packet::Disconnect(_) => v4::Packet::Disconnect,
        _ => unreachable!("a connection sends no other packet"),
    }
}
