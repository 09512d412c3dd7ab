//! Cuts what a broker sends into packets, in bounded memory.
//!
//! rumqttc's codecs read CONNACK and SUBACK. The other packets are read here, and only as far as a client needs
//! them. The codecs would hold a message of any size, and they refuse what real brokers send: a reason code
//! from another packet's list, a DISCONNECT without properties, or a publisher's faulty property. A broker
//! sends such a message again on every connection, so refusing it would stop the input for good.

use bytes::{Buf, Bytes, BytesMut};
use rumqttc_bytes::primitives::{self, ParsedFixedHeader, parse_fixed_header, read_mqtt_bytes, read_u16};
use rumqttc_v4::mqttbytes::v4;
use rumqttc_v5::mqttbytes::v5::{self, ConnAck, ConnectReturnCode as Code, SubscribeReasonCode};

use super::broker::Version;
use super::{Fault, Reason};
use crate::limits;

/// The types of packet, as the upper half of the first byte has them.
const CONNACK: u8 = 2;
const PUBLISH: u8 = 3;
const PUBACK: u8 = 4;
const SUBACK: u8 = 9;
const PINGRESP: u8 = 13;
const DISCONNECT: u8 = 14;

/// The most that the fixed header, the topic and the id of a message can take.
const MAX_HEAD_BYTES: usize = 5 + 2 + u16::MAX as usize + 2;
/// A larger packet is never held. This leaves room for the head and the properties of the largest usable message.
const MAX_HELD_BYTES: usize = limits::MESSAGE_BYTES + 2 * MAX_HEAD_BYTES;

#[derive(Debug, PartialEq)]
pub(crate) enum Incoming {
    ConnAck(Box<ConnAck>),
    SubAck(SubscribeReasonCode),
    Publish(Publication),
    PubAck { id: u16, reason: Reason },
    PingResp,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Publication {
    pub(crate) topic: Bytes,
    /// The id by which to acknowledge a message of QoS 1.
    pub(crate) id: Option<u16>,
    pub(crate) is_retained: bool,
    /// The broker has tried to deliver the message before, in this session.
    pub(crate) is_redelivered: bool,
    /// `None` for a payload that was too large to hold.
    pub(crate) payload: Option<Bytes>,
}

pub(super) struct PacketReader {
    version: Version,
    /// The bytes that have come, and are in no packet yet.
    pub(super) received: BytesMut,
    /// A message that is too large to hold, and the number of its bytes that are still to be discarded.
    skipping: Option<(Publication, usize)>,
}

impl PacketReader {
    pub(super) fn new(version: Version) -> Self {
        Self { version, received: BytesMut::new(), skipping: None }
    }

    /// The next packet, if all of it has come. A DISCONNECT is a fault.
    pub(super) fn next(&mut self) -> Result<Option<Incoming>, Fault> {
        if self.skipping.is_some() {
            return Ok(self.skip());
        }
        let header = match parse_fixed_header(self.received.iter()) {
            Ok(header) => header,
            Err(primitives::Error::InsufficientBytes(_)) => return Ok(None),
            Err(error) => return Err(Fault::malformed(error)),
        };
        let length = header.frame_length();
        if length <= MAX_HELD_BYTES {
            if self.received.len() < length {
                return Ok(None);
            }
            return decode(header, self.received.split_to(length), self.version).map(Some);
        }
        if header.byte1 >> 4 != PUBLISH {
            return Err(Fault::malformed(format_args!("a packet of {length} bytes")));
        }
        if self.received.len() < MAX_HEAD_BYTES {
            return Ok(None);
        }
        let mut head = Bytes::copy_from_slice(&self.received[1 + header.remaining_len_len..MAX_HEAD_BYTES]);
        self.skipping = Some((read_head(header.byte1, &mut head).map_err(Fault::malformed)?, length));
        Ok(self.skip())
    }

    /// Discards what has come of the message that is too large, and returns the message after its last byte.
    fn skip(&mut self) -> Option<Incoming> {
        let (publication, left) = self.skipping.take()?;
        let discarded = left.min(self.received.len());
        self.received.advance(discarded);
        if discarded < left {
            self.skipping = Some((publication, left - discarded));
            return None;
        }
        Some(Incoming::Publish(publication))
    }
}

fn decode(header: ParsedFixedHeader, mut frame: BytesMut, version: Version) -> Result<Incoming, Fault> {
    let kind = header.byte1 >> 4;
    if kind == CONNACK || kind == SUBACK {
        return match version {
            // In version 5 a CONNACK has properties, so this one is from an older broker.
            Version::Five if kind == CONNACK && header.remaining_len == 2 => Err(Fault::WrongVersion),
            Version::Five => decode_answer_5(&mut frame),
            Version::Three => decode_answer_3(&mut frame),
        };
    }
    let mut body = frame.freeze().slice(1 + header.remaining_len_len..);
    // A reason code may be left out, and is then a success.
    let reason = |rest: &Bytes| Reason(rest.first().copied().unwrap_or(0));
    match kind {
        PUBLISH => {
            read_publication(header.byte1, body, version).map(Incoming::Publish).map_err(Fault::malformed)
        }
        PUBACK => {
            let id = read_u16(&mut body).map_err(Fault::malformed)?;
            Ok(Incoming::PubAck { id, reason: reason(&body) })
        }
        PINGRESP => Ok(Incoming::PingResp),
        DISCONNECT => Err(Fault::Disconnected(reason(&body))),
        _ => Err(unexpected()),
    }
}

fn unexpected() -> Fault {
    Fault::malformed("a packet that was not asked for")
}

/// Reads a message up to its id. `flags` is the packet's first byte.
fn read_head(flags: u8, body: &mut Bytes) -> Result<Publication, primitives::Error> {
    let qos = (flags >> 1) & 0b11;
    let topic = read_mqtt_bytes(body)?;
    let id = if qos > 0 { Some(read_u16(body)?) } else { None };
    Ok(Publication {
        topic,
        id: if qos == 1 { id } else { None },
        is_retained: flags & 0b0001 != 0,
        is_redelivered: flags & 0b1000 != 0,
        payload: None,
    })
}

fn read_publication(flags: u8, mut body: Bytes, version: Version) -> Result<Publication, primitives::Error> {
    let head = read_head(flags, &mut body)?;
    if version == Version::Five {
        let (prefix, properties) = primitives::length(body.iter())?;
        if prefix + properties > body.len() {
            return Err(primitives::Error::MalformedPacket);
        }
        body.advance(prefix + properties);
    }
    Ok(Publication { payload: Some(body), ..head })
}

fn decode_answer_5(frame: &mut BytesMut) -> Result<Incoming, Fault> {
    match v5::Packet::read(frame, None).map_err(Fault::malformed)? {
        v5::Packet::ConnAck(answer) => Ok(Incoming::ConnAck(Box::new(answer))),
        v5::Packet::SubAck(answer) => {
            Ok(Incoming::SubAck(answer.return_codes.first().copied().unwrap_or(SubscribeReasonCode::Failure)))
        }
        _ => Err(unexpected()),
    }
}

/// A CONNACK or a SUBACK of version 3.1.1, in the types of version 5.
fn decode_answer_3(frame: &mut BytesMut) -> Result<Incoming, Fault> {
    match v4::Packet::read(frame, usize::MAX).map_err(Fault::malformed)? {
        v4::Packet::ConnAck(v4::ConnAck { session_present, code }) => {
            let code = match code {
                v4::ConnectReturnCode::Success => Code::Success,
                v4::ConnectReturnCode::RefusedProtocolVersion => Code::UnsupportedProtocolVersion,
                v4::ConnectReturnCode::BadClientId => Code::ClientIdentifierNotValid,
                v4::ConnectReturnCode::ServiceUnavailable => Code::ServerUnavailable,
                v4::ConnectReturnCode::BadUserNamePassword => Code::BadUserNamePassword,
                v4::ConnectReturnCode::NotAuthorized => Code::NotAuthorized,
            };
            Ok(Incoming::ConnAck(Box::new(ConnAck { session_present, code, properties: None })))
        }
        v4::Packet::SubAck(answer) => Ok(Incoming::SubAck(match answer.return_codes.first() {
            Some(&v4::SubscribeReasonCode::Success(qos)) => SubscribeReasonCode::Success(qos),
            _ => SubscribeReasonCode::Failure,
        })),
        _ => Err(unexpected()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rumqttc_v5::mqttbytes::QoS;

    use super::*;

    fn read(bytes: &[u8], version: Version) -> Result<Option<Incoming>, Fault> {
        let mut reader = PacketReader::new(version);
        reader.received.extend_from_slice(bytes);
        reader.next()
    }

    #[test]
    fn what_mosquitto_says_of_a_message_that_is_too_large_is_understood() {
        let reason = Reason::PACKET_TOO_LARGE;
        assert_eq!(
            read(&[0x40, 3, 0, 2, 0x95], Version::Five).unwrap(),
            Some(Incoming::PubAck { id: 2, reason })
        );
        assert!(matches!(
            read(&[0xE0, 1, 0x95], Version::Five),
            Err(Fault::Disconnected(Reason::PACKET_TOO_LARGE))
        ));
    }

    #[test]
    fn a_message_of_200_megabytes_is_never_held() {
        const PIECE: usize = 50_000;
        let mut reader = PacketReader::new(Version::Three);
        reader.received.extend_from_slice(&[0x32]);
        primitives::write_remaining_length(&mut reader.received, 5 + 4000 * PIECE).unwrap();
        reader.received.extend_from_slice(&[0, 1, b't', 0, 7]);
        for _ in 0..4000 {
            assert_eq!(reader.next().unwrap(), None);
            reader.received.extend_from_slice(&[b'7'; PIECE]);
            assert!(reader.received.capacity() < 1 << 20);
        }
        reader.received.extend_from_slice(&[0xD0, 0]);
        let Some(Incoming::Publish(skipped)) = reader.next().unwrap() else { panic!("it is a message") };
        assert_eq!((&*skipped.topic, skipped.id, skipped.payload), (&b"t"[..], Some(7), None));
        assert_eq!(reader.next().unwrap(), Some(Incoming::PingResp));
    }

    proptest! {
        #[test]
        fn a_message_is_read_as_the_codec_wrote_it(
            topic in "[a-zé/]{1,200}",
            payload: Vec<u8>,
            content_type in "[a-z]{0,200}",
            id in 1_u16..,
            is_retained: bool,
            is_redelivered: bool,
        ) {
            let properties = v5::PublishProperties { content_type: Some(content_type), ..Default::default() };
            let message = v5::Publish::new(&topic, QoS::AtLeastOnce, payload.clone(), Some(properties));
            let message = v5::Publish { pkid: id, retain: is_retained, dup: is_redelivered, ..message };
            let mut bytes = BytesMut::new();
            message.write(&mut bytes).unwrap();
            prop_assert_eq!(read(&bytes[..bytes.len() - 1], Version::Five).unwrap(), None);
            let payload = Some(payload.into());
            let expected = Publication { topic: topic.into(), id: Some(id), is_retained, is_redelivered, payload };
            prop_assert_eq!(read(&bytes, Version::Five).unwrap(), Some(Incoming::Publish(expected)));
        }

        #[test]
        fn any_whole_frame_gives_a_packet_or_a_fault(
            first: u8,
            body in prop::collection::vec(prop_oneof![0_u8..4, any::<u8>()], 0..24),
        ) {
            let frame = [&[first, body.len() as u8][..], &body].concat();
            for version in [Version::Three, Version::Five] {
                prop_assert!(!matches!(read(&frame, version), Ok(None)));
            }
        }
    }
}
