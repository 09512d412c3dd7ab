//! One connection to a broker: its handshake, its buffers and its pings.

use std::io;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use rumqttc_v5::mqttbytes::v5::{
    ConnAckProperties, Connect, ConnectReturnCode as Code, Disconnect, DisconnectProperties,
    DisconnectReasonCode, Packet, PubAck, Publish, Subscribe, SubscribeFilter,
};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_rustls::TlsConnector;

use super::broker::Version;
use super::incoming::PacketReader;
use super::{Broker, Fault, Incoming, QoS, outgoing};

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

pub(crate) struct Connection {
    stream: Box<dyn Stream>,
    pub(super) version: Version,
    /// The broker had kept the session.
    pub(crate) resumed: bool,
    /// For how many seconds the broker will keep the session, if it has named a time of its own.
    pub(crate) granted_expiry: Option<u32>,
    /// The broker's limit on unacknowledged messages.
    pub(crate) window: u16,
    /// The QoS at which to publish, which is 1 unless the broker allows only 0.
    pub(crate) qos: QoS,
    /// The broker's limit on the size of a packet.
    max_packet_bytes: u32,
    reader: PacketReader,
    unsent: BytesMut,
    ping_interval: Duration,
    next_ping: Instant,
    /// Nothing has come since the last ping.
    awaits_reply: bool,
    unanswered_pings: u32,
}

fn timed_out() -> Fault {
    Fault::outage("the broker does not answer")
}

/// The fault for a CONNACK that does not accept the connection.
fn connack_fault(code: Code, broker: &Broker) -> Fault {
    let problem = format!("the broker refused the connection ({code:?})");
    match code {
        Code::BadUserNamePassword | Code::NotAuthorized => {
            let username = broker.environment.full_name("USERNAME");
            let password = broker.environment.full_name("PASSWORD");
            Fault::refusal(format!("{problem}; check {username} and {password}"))
        }
        Code::UnsupportedProtocolVersion => Fault::WrongVersion,
        Code::ClientIdentifierNotValid | Code::Banned => Fault::refusal(problem),
        _ => Fault::outage(problem),
    }
}

async fn dial(Broker { host, port, tls, .. }: &Broker) -> io::Result<Box<dyn Stream>> {
    let socket = TcpStream::connect((&**host, *port)).await?;
    socket.set_nodelay(true)?;
    let Some(tls) = tls.clone() else { return Ok(Box::new(socket)) };
    let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
    Ok(Box::new(TlsConnector::from(tls).connect(name, socket).await?))
}

impl Connection {
    pub(super) async fn open(broker: &Broker, version: Version, request: Connect) -> Result<Self, Fault> {
        let dialled = timeout(IO_TIMEOUT, dial(broker)).await.map_err(|_| timed_out())?;
        let mut connection = Self {
            stream: dialled.map_err(|error| Fault::Other(error.into()))?,
            version,
            resumed: false,
            granted_expiry: None,
            window: DEFAULT_WINDOW,
            qos: QoS::AtLeastOnce,
            max_packet_bytes: MAX_PACKET_BYTES,
            reader: PacketReader::new(version),
            unsent: BytesMut::new(),
            ping_interval: Duration::from_secs(request.keep_alive.into()) / 2,
            next_ping: Instant::now() + 2 * IO_TIMEOUT,
            awaits_reply: false,
            unanswered_pings: 0,
        };
        timeout(IO_TIMEOUT, connection.handshake(broker, request)).await.map_err(|_| timed_out())??;
        Ok(connection)
    }

    /// Sends CONNECT, and waits for the broker to accept it.
    async fn handshake(&mut self, broker: &Broker, request: Connect) -> Result<(), Fault> {
        self.queue(Packet::Connect(request, None, broker.credentials.clone())).map_err(Fault::refusal)?;
        let Incoming::ConnAck(answer) = self.await_packet().await? else {
            return Err(Fault::malformed("it did not begin with CONNACK"));
        };
        if answer.code != Code::Success {
            return Err(connack_fault(answer.code, broker));
        }
        self.resumed = answer.session_present;
        if let Some(limits) = &answer.properties {
            self.adopt(limits);
        }
        self.next_ping = Instant::now() + self.ping_interval;
        Ok(())
    }

    fn adopt(&mut self, limits: &ConnAckProperties) {
        self.granted_expiry = limits.session_expiry_interval;
        self.window = limits.receive_max.unwrap_or(DEFAULT_WINDOW).max(1);
        self.max_packet_bytes = limits.max_packet_size.unwrap_or(MAX_PACKET_BYTES);
        if limits.max_qos == Some(0) {
            self.qos = QoS::AtMostOnce;
        }
        if let Some(seconds @ 1..) = limits.server_keep_alive {
            self.ping_interval = Duration::from_secs(seconds.into()) / 2;
        }
    }

    /// The version of the protocol, as a URL names it.
    pub(crate) fn version_name(&self) -> &'static str {
        match self.version {
            Version::Three => "3.1.1",
            Version::Five => "5",
        }
    }

    /// The next of the packets that have been received.
    pub(crate) fn packet(&mut self) -> Result<Option<Incoming>, Fault> {
        let packet = self.reader.next()?;
        if let Some(Incoming::PingResp) = packet {
            self.unanswered_pings = self.unanswered_pings.saturating_sub(1);
        }
        Ok(packet)
    }

    /// Sends what has been queued, and waits for the next packet.
    pub(crate) async fn await_packet(&mut self) -> Result<Incoming, Fault> {
        loop {
            if let Some(packet) = self.packet()? {
                return Ok(packet);
            }
            match self.flush().await {
                // A broker that has hung up may have said why, and reading then fails in its turn.
                Ok(()) | Err(Fault::Broken(_)) => self.receive().await?,
                Err(fault) => return Err(fault),
            }
        }
    }

    /// Waits for the answer to a ping, by which the broker has read all that was queued before. Other
    /// packets are discarded.
    pub(crate) async fn round_trip(&mut self) -> Result<(), Fault> {
        self.queue_ping()?;
        while self.unanswered_pings > 0 {
            self.await_packet().await?;
        }
        Ok(())
    }

    fn queue(&mut self, packet: Packet) -> Result<(), String> {
        outgoing::write(packet, self.version, self.max_packet_bytes, &mut self.unsent)
    }

    fn queue_ping(&mut self) -> Result<(), Fault> {
        self.unanswered_pings = self.unanswered_pings.saturating_add(1);
        self.queue(Packet::PingReq).map_err(Fault::outage)
    }

    /// Waits for more bytes, or until a ping is due. Nothing is lost if the future is cancelled.
    pub(crate) async fn receive(&mut self) -> Result<(), Fault> {
        self.reader.received.reserve(READ_BYTES);
        let mut stream = (&mut self.stream).take(READ_BYTES as u64);
        tokio::select! {
            biased;
            read = stream.read_buf(&mut self.reader.received) => {
                self.awaits_reply = false;
                if read? == 0 { Err(Fault::Broken("the broker closed the connection".into())) } else { Ok(()) }
            }
            () = sleep_until(self.next_ping) => if self.awaits_reply { Err(timed_out()) } else { Ok(()) },
        }
    }

    /// Sends what has been queued, and a ping if one is due.
    pub(crate) async fn flush(&mut self) -> Result<(), Fault> {
        if Instant::now() >= self.next_ping {
            self.queue_ping()?;
            self.next_ping = Instant::now() + self.ping_interval;
            self.awaits_reply = true;
        }
        let send = async {
            self.stream.write_all_buf(&mut self.unsent).await?;
            self.stream.flush().await
        };
        Ok(timeout(IO_TIMEOUT, send).await.map_err(|_| timed_out())??)
    }

    pub(crate) fn subscribe(&mut self, filter: &str) -> Result<(), Fault> {
        let subscribe = Subscribe::new(SubscribeFilter::new(filter, QoS::AtLeastOnce), None);
        self.queue(Packet::Subscribe(Subscribe { pkid: 1, ..subscribe })).map_err(Fault::refusal)
    }

    pub(crate) fn acknowledge(&mut self, id: u16) -> Result<(), Fault> {
        self.queue(Packet::PubAck(PubAck::new(id, None))).map_err(Fault::outage)
    }

    /// Queues a message. Fails for one that is larger than the broker allows.
    pub(crate) fn publish(&mut self, topic: &str, id: u16, payload: &[u8]) -> Result<(), String> {
        let message = Publish::new(topic, self.qos, Bytes::copy_from_slice(payload), None);
        self.queue(Packet::Publish(Publish { pkid: id, ..message }))
    }

    /// Closes the connection, and leaves the session to the broker until it expires.
    pub(crate) async fn close(self) {
        self.disconnect(None).await;
    }

    /// Closes the connection, and has the broker discard the session. In 3.1.1 a session that is not for
    /// ever ends with its connection anyway.
    pub(crate) async fn end_session(self) {
        let properties = DisconnectProperties {
            session_expiry_interval: Some(0),
            reason_string: None,
            user_properties: Vec::new(),
            server_reference: None,
        };
        self.disconnect(Some(properties)).await;
    }

    /// Sends DISCONNECT, and reads on until the broker hangs up. Closing a socket with unread bytes
    /// would reset it, and the last acknowledgements could be lost.
    async fn disconnect(mut self, properties: Option<DisconnectProperties>) {
        let disconnect = Disconnect { reason_code: DisconnectReasonCode::NormalDisconnection, properties };
        if self.queue(Packet::Disconnect(disconnect)).is_ok() && self.flush().await.is_ok() {
            _ = timeout(IO_TIMEOUT, tokio::io::copy(&mut self.stream, &mut tokio::io::sink())).await;
        }
    }
}
