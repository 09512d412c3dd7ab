//! One connection to a broker: its opening, its buffers and its heartbeat.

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
use crate::remote::Fault;

/// For the broker to accept a connection, or what is written to one.
const PATIENCE: Duration = Duration::from_secs(10);
const READ_BYTES: usize = 1 << 16;
/// The most that a packet's length can express.
const PACKET_BYTES: u32 = (1 << 28) - 1;
/// Unacknowledged messages that may be sent, if the broker states no limit.
const IN_FLIGHT: u16 = 100;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// What the broker keeps for a client between connections.
pub(crate) struct Session {
    pub(crate) client_id: String,
    /// What it has kept so far is not wanted.
    pub(crate) fresh: bool,
    /// For how many seconds.
    pub(crate) expiry: u32,
}

impl Session {
    pub(crate) const FOR_EVER: u32 = u32::MAX;

    /// Unless the user named one, the id is made of `number`. Every broker must accept 23 letters and digits.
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
    /// The broker's limits on unacknowledged messages, and on the bytes of one.
    pub(crate) window: u16,
    packet_bytes: u32,
    received: BytesMut,
    unsent: BytesMut,
    heartbeat: Duration,
    next_ping: Instant,
    /// Nothing has come since the last ping.
    silent: bool,
}

/// For the one thread that drives a connection.
pub(crate) fn runtime() -> Result<Runtime, String> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())
}

fn timed_out<E>(_: E) -> Fault {
    Fault::Outage("the broker does not answer".into())
}

fn refusal(code: Code, broker: &Broker) -> Fault {
    let problem = format!("the broker refused the connection ({code:?})");
    match code {
        Code::BadUserNamePassword | Code::NotAuthorized => {
            let [username, password] =
                ["USERNAME", "PASSWORD"].map(|name| broker.environment.full_name(name));
            Fault::Refusal(format!("{problem}; check {username} and {password}"))
        }
        Code::UnsupportedProtocolVersion | Code::ClientIdentifierNotValid | Code::Banned => {
            Fault::Refusal(problem)
        }
        _ => Fault::Outage(problem),
    }
}

impl Connection {
    pub(crate) async fn open(broker: &Broker, session: &Session) -> Result<Self, Fault> {
        let mut versions = broker.versions.iter().peekable();
        loop {
            let version = *versions.next().expect("the last version returns");
            let mut connection =
                timeout(PATIENCE, Self::dial(broker, version)).await.map_err(timed_out)??;
            match timeout(PATIENCE, connection.greet(broker, session)).await.map_err(timed_out)? {
                Ok(Code::Success) => return Ok(connection),
                // An older broker refuses in its own version, which is malformed in this one, or hangs up.
                Ok(Code::UnsupportedProtocolVersion) | Err(Fault::Outage(_)) if versions.peek().is_some() => {
                }
                Ok(code) => return Err(refusal(code, broker)),
                Err(Fault::Outage(problem)) => {
                    return Err(Fault::Outage(format!("{problem}; check the port, and mqtt:// or mqtts://")));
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
            window: IN_FLIGHT,
            packet_bytes: PACKET_BYTES,
            received: BytesMut::new(),
            unsent: BytesMut::new(),
            heartbeat: PATIENCE,
            next_ping: Instant::now() + 2 * PATIENCE,
            silent: false,
        })
    }

    async fn greet(&mut self, broker: &Broker, session: &Session) -> Result<Code, Fault> {
        let properties = Some(ConnectProperties {
            session_expiry_interval: Some(session.expiry),
            receive_maximum: Some(u16::MAX),
            ..ConnectProperties::new()
        });
        let (keep_alive, client_id) = (broker.keep_alive, session.client_id.clone());
        let connect = Connect { keep_alive, client_id, clean_start: session.fresh, properties };
        self.queue(Packet::Connect(connect, None, broker.credentials.clone())).map_err(Fault::Refusal)?;
        self.flush().await?;
        let ConnAck { session_present, code, properties } = loop {
            match self.packet()? {
                Some(Packet::ConnAck(answer)) => break answer,
                Some(_) => return Err(Fault::Outage("the broker did not begin with CONNACK".into())),
                None => self.receive().await?,
            }
        };
        let limits = properties.as_ref();
        self.resumed = session_present;
        self.window = limits.and_then(|limits| limits.receive_max).unwrap_or(IN_FLIGHT).max(1);
        self.packet_bytes = limits.and_then(|limits| limits.max_packet_size).unwrap_or(PACKET_BYTES);
        let imposed = limits.and_then(|limits| limits.server_keep_alive).filter(|&seconds| seconds > 0);
        self.heartbeat = Duration::from_secs(imposed.unwrap_or(keep_alive).into()) / 2;
        self.next_ping = Instant::now() + self.heartbeat;
        Ok(code)
    }

    /// The next of the packets that have been received.
    pub(crate) fn packet(&mut self) -> Result<Option<Packet>, Fault> {
        match packet::read(&mut self.received, self.version)? {
            Some(Packet::Disconnect(Disconnect { reason_code, .. })) => {
                Err(Fault::Outage(format!("the broker ended the connection ({reason_code:?})")))
            }
            packet => Ok(packet),
        }
    }

    fn queue(&mut self, packet: Packet) -> Result<(), String> {
        packet::write(packet, self.version, self.packet_bytes, &mut self.unsent)
    }

    /// Waits for more bytes, or until a ping is due. It loses nothing if it is cancelled.
    pub(crate) async fn receive(&mut self) -> Result<(), Fault> {
        self.received.reserve(READ_BYTES);
        let mut stream = (&mut self.stream).take(READ_BYTES as u64);
        tokio::select! {
            biased;
            read = stream.read_buf(&mut self.received) => {
                self.silent = false;
                if read? == 0 { Err(Fault::Outage("the broker closed the connection".into())) } else { Ok(()) }
            }
            () = sleep_until(self.next_ping) => if self.silent { Err(timed_out(())) } else { Ok(()) },
        }
    }

    /// Sends what has been queued, and a ping if one is due.
    pub(crate) async fn flush(&mut self) -> Result<(), Fault> {
        if Instant::now() >= self.next_ping {
            self.queue(Packet::PingReq).map_err(Fault::Outage)?;
            (self.next_ping, self.silent) = (Instant::now() + self.heartbeat, true);
        }
        let send = async {
            self.stream.write_all(&self.unsent).await?;
            self.stream.flush().await
        };
        timeout(PATIENCE, send).await.map_err(timed_out)??;
        self.unsent.clear();
        Ok(())
    }

    pub(crate) fn subscribe(&mut self, filter: &str) -> Result<(), Fault> {
        let subscribe = Subscribe::new(SubscribeFilter::new(filter, QoS::AtLeastOnce), None);
        self.queue(Packet::Subscribe(Subscribe { pkid: 1, ..subscribe })).map_err(Fault::Refusal)
    }

    pub(crate) fn acknowledge(&mut self, ids: Vec<u16>) -> Result<(), Fault> {
        ids.into_iter()
            .try_for_each(|id| self.queue(Packet::PubAck(PubAck::new(id, None))))
            .map_err(Fault::Outage)
    }

    /// Fails for a message that is larger than the broker allows.
    pub(crate) fn publish(&mut self, topic: &str, id: u16, payload: &[u8]) -> Result<(), String> {
        let message = Publish::new(topic, QoS::AtLeastOnce, Bytes::copy_from_slice(payload), None);
        self.queue(Packet::Publish(Publish { pkid: id, ..message }))
    }

    /// Reads on until the broker hangs up. Closing a socket with unread bytes would reset it, and
    /// the last acknowledgements could be lost.
    pub(crate) async fn close(mut self) {
        let drain_guard = Packet::Disconnect(Disconnect::new(DisconnectReasonCode::NormalDisconnection));
        if self.queue(drain_guard).is_ok() && self.flush().await.is_ok() {
            _ = timeout(PATIENCE, tokio::io::copy(&mut self.stream, &mut tokio::io::sink())).await;
        }
    }
}
