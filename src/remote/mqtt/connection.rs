//! One connection to a broker: its handshake, its buffers and its pings.

use std::io;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use rumqttc_v5::mqttbytes::v5::{
    ConnAck, Connect, ConnectProperties, ConnectReturnCode as Code, Disconnect, DisconnectReasonCode, PubAck,
    Subscribe, SubscribeFilter,
};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_rustls::TlsConnector;

use super::packet::{self, Version};
use super::{Broker, Packet, Publish, QoS};
use crate::remote::RemoteError;

/// How long the broker may take to accept a connection, or what is written to one.
const IO_TIMEOUT: Duration = Duration::from_secs(10);
/// The most that is read from the socket at once.
const READ_BYTES: usize = 1 << 16;
/// The most that a packet's length can express.
const MAX_PACKET_BYTES: u32 = (1 << 28) - 1;
/// Unacknowledged messages that may be sent, if the broker states no limit.
const DEFAULT_WINDOW: u16 = 100;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// What the broker keeps for a client between connections.
pub(crate) struct Session {
    pub(crate) client_id: String,
    /// The broker is to discard what it has kept so far: MQTT's clean start.
    pub(crate) fresh: bool,
    /// How long the broker is to keep the session after a connection ends, in seconds.
    pub(crate) expiry: u32,
}

impl Session {
    pub(crate) const FOR_EVER: u32 = u32::MAX;

    /// Unless the user gave a client id, one is made from `number`. That id has 23 letters and digits,
    /// which every broker must accept.
    pub(crate) fn new(broker: &Broker, number: u64, expiry: u32) -> Self {
        let client_id =
            broker.client_id.clone().unwrap_or_else(|| format!("kernelflow{:013x}", number >> 12));
        Self { client_id, fresh: expiry != Self::FOR_EVER, expiry }
    }
}

pub(crate) struct Connection {
    stream: Box<dyn Stream>,
    version: Version,
    /// The broker had kept the session.
    pub(crate) resumed: bool,
    /// The broker's limit on unacknowledged messages.
    pub(crate) window: u16,
    /// The broker's limit on the size of a packet.
    max_packet_bytes: u32,
    received: BytesMut,
    unsent: BytesMut,
    ping_interval: Duration,
    next_ping: Instant,
    /// Nothing has come since the last ping.
    awaits_reply: bool,
}

/// A runtime for the one thread that drives a connection.
pub(crate) fn runtime() -> Result<Runtime, String> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())
}

fn timed_out() -> RemoteError {
    RemoteError::Outage("the broker does not answer".into())
}

/// The fault for a CONNACK that does not accept the connection.
fn connack_fault(code: Code, broker: &Broker) -> RemoteError {
    let problem = format!("the broker refused the connection ({code:?})");
    match code {
        Code::BadUserNamePassword | Code::NotAuthorized => {
            let username = broker.environment.full_name("USERNAME");
            let password = broker.environment.full_name("PASSWORD");
            RemoteError::Refusal(format!("{problem}; check {username} and {password}"))
        }
        Code::UnsupportedProtocolVersion | Code::ClientIdentifierNotValid | Code::Banned => {
            RemoteError::Refusal(problem)
        }
        _ => RemoteError::Outage(problem),
    }
}

impl Connection {
    /// Connects with the first of the broker's versions that it accepts.
    pub(crate) async fn open(broker: &Broker, session: &Session) -> Result<Self, RemoteError> {
        let mut versions = broker.versions.iter().peekable();
        loop {
            let version = *versions.next().expect("the last version returns");
            let has_fallback = versions.peek().is_some();
            let mut connection =
                timeout(IO_TIMEOUT, Self::dial(broker, version)).await.map_err(|_| timed_out())??;
            match timeout(IO_TIMEOUT, connection.handshake(broker, session)).await.map_err(|_| timed_out())? {
                Ok(Code::Success) => return Ok(connection),
                // An older broker refuses in its own version, which is malformed in this one, or hangs up.
                Ok(Code::UnsupportedProtocolVersion) | Err(RemoteError::Outage(_)) if has_fallback => {}
                Ok(code) => return Err(connack_fault(code, broker)),
                Err(RemoteError::Outage(problem)) => {
                    return Err(RemoteError::Outage(format!(
                        "{problem}; check the port, and mqtt:// or mqtts://"
                    )));
                }
                Err(refusal) => return Err(refusal),
            }
        }
    }

    async fn dial(Broker { host, port, tls, .. }: &Broker, version: Version) -> io::Result<Self> {
        let socket = TcpStream::connect((&**host, *port)).await?;
        socket.set_nodelay(true)?;
        let stream: Box<dyn Stream> = match tls.clone() {
            Some(tls) => {
                let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
                Box::new(TlsConnector::from(tls).connect(name, socket).await?)
            }
            None => Box::new(socket),
        };
        Ok(Self {
            stream,
            version,
            resumed: false,
            window: DEFAULT_WINDOW,
            max_packet_bytes: MAX_PACKET_BYTES,
            received: BytesMut::new(),
            unsent: BytesMut::new(),
            ping_interval: IO_TIMEOUT,
            next_ping: Instant::now() + 2 * IO_TIMEOUT,
            awaits_reply: false,
        })
    }

    /// Sends CONNECT, adopts the limits in the broker's CONNACK, and returns its code.
    async fn handshake(&mut self, broker: &Broker, session: &Session) -> Result<Code, RemoteError> {
        let properties = Some(ConnectProperties {
            session_expiry_interval: Some(session.expiry),
            receive_maximum: Some(u16::MAX),
            ..ConnectProperties::new()
        });
        let keep_alive = broker.keep_alive;
        let client_id = session.client_id.clone();
        let connect = Connect { keep_alive, client_id, clean_start: session.fresh, properties };
        self.queue(Packet::Connect(connect, None, broker.credentials.clone()))
            .map_err(RemoteError::Refusal)?;
        self.flush().await?;
        let ConnAck { session_present, code, properties } = loop {
            match self.packet()? {
                Some(Packet::ConnAck(answer)) => break answer,
                Some(_) => return Err(RemoteError::Outage("the broker did not begin with CONNACK".into())),
                None => self.receive().await?,
            }
        };
        let limits = properties.as_ref();
        self.resumed = session_present;
        self.window = limits.and_then(|limits| limits.receive_max).unwrap_or(DEFAULT_WINDOW).max(1);
        self.max_packet_bytes = limits.and_then(|limits| limits.max_packet_size).unwrap_or(MAX_PACKET_BYTES);
        let imposed = limits.and_then(|limits| limits.server_keep_alive).filter(|&seconds| seconds > 0);
        self.ping_interval = Duration::from_secs(imposed.unwrap_or(keep_alive).into()) / 2;
        self.next_ping = Instant::now() + self.ping_interval;
        Ok(code)
    }

    /// The next of the packets that have been received.
    pub(crate) fn packet(&mut self) -> Result<Option<Packet>, RemoteError> {
        match packet::read(&mut self.received, self.version)? {
            Some(Packet::Disconnect(Disconnect { reason_code, .. })) => {
                Err(RemoteError::Outage(format!("the broker ended the connection ({reason_code:?})")))
            }
            packet => Ok(packet),
        }
    }

    fn queue(&mut self, packet: Packet) -> Result<(), String> {
        packet::write(packet, self.version, self.max_packet_bytes, &mut self.unsent)
    }

    /// Waits for more bytes, or until a ping is due. Nothing is lost if the future is cancelled.
    pub(crate) async fn receive(&mut self) -> Result<(), RemoteError> {
        self.received.reserve(READ_BYTES);
        let mut stream = (&mut self.stream).take(READ_BYTES as u64);
        tokio::select! {
            biased;
            read = stream.read_buf(&mut self.received) => {
                self.awaits_reply = false;
                if read? == 0 { Err(RemoteError::Outage("the broker closed the connection".into())) } else { Ok(()) }
            }
            () = sleep_until(self.next_ping) => if self.awaits_reply { Err(timed_out()) } else { Ok(()) },
        }
    }

    /// Sends what has been queued, and a ping if one is due.
    pub(crate) async fn flush(&mut self) -> Result<(), RemoteError> {
        if Instant::now() >= self.next_ping {
            self.queue(Packet::PingReq).map_err(RemoteError::Outage)?;
            self.next_ping = Instant::now() + self.ping_interval;
            self.awaits_reply = true;
        }
        let send = async {
            self.stream.write_all(&self.unsent).await?;
            self.stream.flush().await
        };
        timeout(IO_TIMEOUT, send).await.map_err(|_| timed_out())??;
        self.unsent.clear();
        Ok(())
    }

    pub(crate) fn subscribe(&mut self, filter: &str) -> Result<(), RemoteError> {
        let subscribe = Subscribe::new(SubscribeFilter::new(filter, QoS::AtLeastOnce), None);
        self.queue(Packet::Subscribe(Subscribe { pkid: 1, ..subscribe })).map_err(RemoteError::Refusal)
    }

    pub(crate) fn acknowledge(&mut self, ids: Vec<u16>) -> Result<(), RemoteError> {
        for id in ids {
            self.queue(Packet::PubAck(PubAck::new(id, None))).map_err(RemoteError::Outage)?;
        }
        Ok(())
    }

    /// Queues a message. Fails for one that is larger than the broker allows.
    pub(crate) fn publish(&mut self, topic: &str, id: u16, payload: &[u8]) -> Result<(), String> {
        let message = Publish::new(topic, QoS::AtLeastOnce, Bytes::copy_from_slice(payload), None);
        self.queue(Packet::Publish(Publish { pkid: id, ..message }))
    }

    /// Sends DISCONNECT, and reads on until the broker hangs up. Closing a socket with unread bytes
    /// would reset it, and the last acknowledgements could be lost.
    pub(crate) async fn close(mut self) {
        let disconnect = Packet::Disconnect(Disconnect::new(DisconnectReasonCode::NormalDisconnection));
        if self.queue(disconnect).is_ok() && self.flush().await.is_ok() {
            _ = timeout(IO_TIMEOUT, tokio::io::copy(&mut self.stream, &mut tokio::io::sink())).await;
        }
    }
}
