//! The connection that carries timely's messages to and from one peer.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};

use super::connection::Connection;
use super::control::{ControlConnection, PEER_TIMEOUT, describe_loss};
use crate::error::Error;
use crate::supervisor::Supervisor;

/// How long the control connection gets to report a failure first, as it knows more about the cause.
const REPORT_DELAY: Duration = Duration::from_secs(1);

/// A socket whose reads and writes never fail, because timely would panic. A failure goes to the
/// supervisor instead, and the calling thread waits for the process to end.
#[derive(Clone)]
pub(crate) struct DataConnection {
    stream: Arc<Connection>,
    control: Arc<ControlConnection>,
    supervisor: Supervisor,
}

impl DataConnection {
    pub(super) fn new(
        stream: Connection,
        control: Arc<ControlConnection>,
        supervisor: Supervisor,
    ) -> Result<Self, Error> {
        configure(&stream.socket).map_err(Error::io(&control.peer))?;
        Ok(Self { stream: Arc::new(stream), control, supervisor })
    }

    /// The number of bytes that a read or a write has `transferred`. After a failure it never returns.
    fn bytes_or_report(&self, transferred: io::Result<usize>) -> usize {
        let error = match transferred {
            Ok(0) => io::ErrorKind::UnexpectedEof.into(),
            Ok(bytes) => return bytes,
            Err(error) => error,
        };
        thread::sleep(REPORT_DELAY);
        if !self.control.has_peer_left() {
            let problem = format!("{} is cut off: {}", self.control.peer, describe_loss(&error));
            self.supervisor.end(Err(Error::Peer(problem)));
        }
        loop {
            thread::park();
        }
    }
}

fn configure(stream: &TcpStream) -> io::Result<()> {
    stream.set_read_timeout(None)?;
    stream.set_write_timeout(None)?;
    // Heartbeats take the other connection, and a firewall may drop this one alone.
    let socket = SockRef::from(stream);
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(PEER_TIMEOUT))?;
    socket
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(PEER_TIMEOUT / 2).with_interval(PEER_TIMEOUT / 10))
}

impl Read for DataConnection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.bytes_or_report((&*self.stream).read(buffer)))
    }
}

impl Write for DataConnection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        Ok(self.bytes_or_report((&*self.stream).write(bytes)))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
