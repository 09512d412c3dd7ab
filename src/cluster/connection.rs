//! A socket to a peer, perhaps encrypted, that one thread reads while another writes.
//!
//! A rustls stream does not allow that. Here the TLS session has a lock of its own, which is never held while the
//! socket blocks.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;

use crate::locking::locked;

/// The most that is read from the socket at once.
const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct Connection {
    /// For settings only. Bytes go through the connection.
    pub(super) socket: TcpStream,
    encryption: Option<Box<Encryption>>,
}

struct Encryption {
    session: Mutex<rustls::Connection>,
    incoming: Mutex<BufReader<TcpStream>>,
    /// The records on their way to the socket. Its lock keeps them in the order in which they were sealed.
    outgoing: Mutex<Vec<u8>>,
}

impl Connection {
    pub(super) fn plain(socket: TcpStream) -> Self {
        Self { socket, encryption: None }
    }

    /// The `session` has completed its handshake on this `socket`.
    pub(super) fn encrypted(socket: TcpStream, session: rustls::Connection) -> io::Result<Self> {
        let encryption = Encryption {
            session: Mutex::new(session),
            incoming: Mutex::new(BufReader::with_capacity(BUFFER_BYTES, socket.try_clone()?)),
            outgoing: Mutex::default(),
        };
        Ok(Self { socket, encryption: Some(Box::new(encryption)) })
    }
}

impl Read for &Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(encryption) = &self.encryption else { return (&self.socket).read(buffer) };
        let mut incoming = locked(&encryption.incoming);
        loop {
            let decrypted = locked(&encryption.session).reader().read(buffer);
            if !decrypted.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
                return decrypted;
            }
            let mut records = incoming.fill_buf()?;
            if records.is_empty() {
                return Ok(0);
            }
            let mut session = locked(&encryption.session);
            let taken = session.read_tls(&mut records)?;
            incoming.consume(taken);
            session.process_new_packets().map_err(io::Error::other)?;
        }
    }
}

impl Write for &Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(encryption) = &self.encryption else { return (&self.socket).write(bytes) };
        let mut outgoing = locked(&encryption.outgoing);
        outgoing.clear();
        let mut session = locked(&encryption.session);
        let taken = session.writer().write(bytes)?;
        while session.wants_write() {
            session.write_tls(&mut *outgoing)?;
        }
        drop(session);
        (&self.socket).write_all(&outgoing)?;
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
