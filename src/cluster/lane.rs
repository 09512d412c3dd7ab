//! The connection that carries records to and from one peer.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::link::{Link, SILENCE, cause};
use crate::error::Error;
use crate::supervisor::{Supervisor, rest};

/// How long the control connection gets to report a failure first, as it knows more about it.
const DEFERENCE: Duration = Duration::from_secs(1);

/// Its reads and writes never fail, because timely would panic. They raise the alarm and wait.
#[derive(Clone)]
pub(crate) struct Lane {
    stream: Arc<TcpStream>,
    link: Arc<Link>,
    supervisor: Supervisor,
}

impl Lane {
    pub(super) fn new(stream: TcpStream, link: Arc<Link>, supervisor: Supervisor) -> Result<Self, Error> {
        let prepare = || {
            stream.set_read_timeout(None)?;
            stream.set_write_timeout(None)?;
            // Heartbeats take the other connection, and a firewall may drop this one alone.
            let socket = socket2::SockRef::from(&stream);
            #[cfg(target_os = "linux")]
            socket.set_tcp_user_timeout(Some(SILENCE))?;
            socket.set_tcp_keepalive(
                &socket2::TcpKeepalive::new().with_time(SILENCE / 2).with_interval(SILENCE / 10),
            )
        };
        prepare().map_err(Error::io(&link.name))?;
        Ok(Self { stream: Arc::new(stream), link, supervisor })
    }

    fn survive(&self, moved: io::Result<usize>) -> io::Result<usize> {
        let error = match moved {
            Ok(0) => io::ErrorKind::UnexpectedEof.into(),
            Ok(bytes) => return Ok(bytes),
            Err(error) => error,
        };
        std::thread::sleep(DEFERENCE);
        if !self.link.has_left.load(SeqCst) {
            self.supervisor.end(Err(Error::Peer(format!(
                "{} is cut off: {}",
                self.link.name,
                cause(&error)
            ))));
        }
        rest()
    }
}

impl Read for Lane {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.survive((&*self.stream).read(buffer))
    }
}

impl Write for Lane {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() { Ok(0) } else { self.survive((&*self.stream).write(bytes)) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
