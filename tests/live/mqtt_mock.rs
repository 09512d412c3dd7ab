//! A broker whose every packet a test writes, for what Mosquitto cannot be made to do.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use crate::support::wait_until;

/// The first byte of each packet that a client sends.
const CONNECT: u8 = 0x10;
pub const PUBLISH: u8 = 0x32;
const PUBACK: u8 = 0x40;
pub const SUBSCRIBE: u8 = 0x82;
const PINGREQ: u8 = 0xC0;
pub const DISCONNECT: u8 = 0xE0;

/// The protocol levels of versions 3.1.1 and 5.
pub const V3: u8 = 4;
pub const V5: u8 = 5;

pub struct MockBroker(TcpListener);

/// A client that has sent CONNECT. Dropping it hangs up.
pub struct Peer {
    stream: TcpStream,
    pub version: u8,
    pub clean_start: bool,
}

impl MockBroker {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn url(&self, topic: &str) -> String {
        format!("'mqtt://{}/{topic}'", self.0.local_addr().unwrap())
    }

    /// The next client, which must speak this `version`.
    #[track_caller]
    pub fn next(&self, version: u8) -> Peer {
        let mut accepted = None;
        wait_until(|| {
            accepted = self.0.accept().ok();
            accepted.is_some()
        });
        let (stream, _) = accepted.unwrap();
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let mut peer = Peer { stream, version, clean_start: false };
        // The level and the flags follow the six bytes of the protocol's name.
        let connect = peer.expect(CONNECT);
        assert_eq!(connect[6], version);
        peer.clean_start = connect[7] & 2 != 0;
        peer
    }
}

impl Peer {
    fn byte(&mut self) -> u8 {
        let mut byte = [0];
        self.stream.read_exact(&mut byte).unwrap();
        byte[0]
    }

    /// The body of the next packet, which must begin with `first`. Pings on the way are answered.
    #[track_caller]
    pub fn expect(&mut self, first: u8) -> Vec<u8> {
        loop {
            let kind = self.byte();
            let mut length = 0;
            for shift in [0, 7, 14, 21] {
                let digit = self.byte();
                length |= usize::from(digit & 0x7F) << shift;
                if digit < 0x80 {
                    break;
                }
            }
            let mut body = vec![0; length];
            self.stream.read_exact(&mut body).unwrap();
            if kind != PINGREQ {
                assert_eq!(kind, first);
                return body;
            }
            self.send(0xD0, &[]);
        }
    }

    /// Sends a packet of less than 128 bytes.
    pub fn send(&mut self, first: u8, body: &[u8]) {
        self.send_raw(&[&[first, i8::try_from(body.len()).unwrap() as u8], body].concat());
    }

    pub fn send_raw(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).unwrap();
    }

    /// Sends PINGRESP, unless the client has gone.
    pub fn try_ping_response(&mut self) {
        _ = self.stream.write_all(&[0xD0, 0]);
    }

    /// The properties of a packet after their length, which version 3.1.1 does not have.
    fn properties(&self, properties: &[u8]) -> Vec<u8> {
        if self.version == V5 { [&[properties.len() as u8], properties].concat() } else { Vec::new() }
    }

    /// Accepts the connection.
    pub fn accept(mut self, has_session: bool, properties: &[u8]) -> Self {
        self.send(0x20, &[&[has_session.into(), 0][..], &self.properties(properties)].concat());
        self
    }

    /// Grants the subscription that comes next, at QoS 1.
    #[track_caller]
    pub fn grant(mut self) -> Self {
        let request = self.expect(SUBSCRIBE);
        self.send(0x90, &[&request[..2], &self.properties(&[]), &[1]].concat());
        self
    }

    /// Sends a message at QoS 1.
    pub fn publish(&mut self, id: u8, topic: &str, properties: &[u8], payload: &str) {
        self.publish_as(PUBLISH, id, topic, properties, payload);
    }

    pub fn publish_retained(&mut self, id: u8, topic: &str, payload: &str) {
        self.publish_as(PUBLISH | 1, id, topic, &[], payload);
    }

    fn publish_as(&mut self, first: u8, id: u8, topic: &str, properties: &[u8], payload: &str) {
        let head =
            [&[0, topic.len() as u8], topic.as_bytes(), &[0, id], &self.properties(properties)].concat();
        self.send(first, &[&head, payload.as_bytes()].concat());
    }

    #[track_caller]
    pub fn expect_acknowledgement(&mut self, id: u8) {
        assert_eq!(self.expect(PUBACK), [0, id]);
    }

    /// Acknowledges the message that comes next, and returns its packet as text.
    #[track_caller]
    pub fn acknowledge_next(&mut self) -> String {
        let message = self.expect(PUBLISH);
        let id_start = 2 + usize::from(message[1]);
        self.send(PUBACK, &message[id_start..id_start + 2]);
        String::from_utf8_lossy(&message).into_owned()
    }
}
