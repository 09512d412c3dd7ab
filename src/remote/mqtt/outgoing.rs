//! Packets for the broker: made in the types of version 5, and written in either version by rumqttc's codecs.

use bytes::BytesMut;
use rumqttc_v4::mqttbytes::v4;
use rumqttc_v5::mqttbytes::QoS;
use rumqttc_v5::mqttbytes::v5::{ConnectAuth, Packet, Publish};

use super::broker::Version;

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
