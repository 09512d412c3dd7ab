//! Two processes prove to each other that they hold the secret, and say what they run.
//!
//! Each side sends the magic bytes and a random nonce. If there is a secret, all that follows is
//! [encrypted](super::encryption). The caller then sends an HMAC-SHA256 of its side, both nonces and the
//! encrypted session's binding. If that proof holds, the listener answers in kind; otherwise with an empty frame.
//! Only then do they exchange their hellos, so that a stranger learns nothing about the job.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::connection::Connection;
use super::encryption::encrypt;
use super::wire::{read_frame, write_frame};
use crate::flags::Flags;

/// The environment variable that holds the shared secret.
pub(super) const SECRET_VARIABLE: &str = "KERNELFLOW_SECRET";

/// How a process begins if it has no secret, and if it has one.
const PLAIN_MAGIC: &[u8; 16] = b"kernelflow open\n";
const ENCRYPTED_MAGIC: &[u8; 16] = b"kernelflow tls1\n";
/// How the versions before encryption begin.
const EARLIER_MAGIC: &[u8; 16] = b"kernelflow peer\n";
const NONCE_BYTES: usize = 32;
const PROOF_BYTES: u32 = 32;
const MAX_HELLO_BYTES: u32 = 1 << 18;
/// The longest wait for any part of a handshake.
pub(super) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(3);

/// What a process says about itself and its job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hello {
    pub(super) version: String,
    pub(super) operator: String,
    pub(super) flags: Flags,
    pub(super) process: usize,
    pub(super) processes: usize,
    /// Drawn by process 0 at each start, and learned from it by the others.
    pub(super) generation: Option<u64>,
    /// Drawn by each process at its own start.
    pub(super) incarnation: u64,
    /// Which of the pair's two connections this is: 0 for control, and 1 for data.
    #[serde(rename = "lane")]
    pub(super) connection: usize,
}

impl Hello {
    /// Why a process that says `other` cannot run one job with this one.
    pub(super) fn conflict(&self, other: &Self) -> Option<String> {
        let [ours, theirs] = if self.version != other.version {
            [self, other].map(|hello| format!("version {}", hello.version))
        } else if self.operator != other.operator {
            [self, other].map(|hello| hello.operator.clone())
        } else if self.processes != other.processes {
            [self, other].map(|hello| format!("{} --hosts", hello.processes))
        } else {
            self.flags.difference(&other.flags)?
        };
        Some(format!("runs with {theirs}, and this process with {ours}"))
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum HandshakeError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("has another {SECRET_VARIABLE}, or only one of the two processes has any")]
    WrongSecret,
}

/// A process's side of a connection. The value is the byte that its proof begins with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Listener = 0,
    Caller = 1,
}

/// Sends `hello`, and returns the connection with the peer's.
pub(super) fn handshake(
    socket: TcpStream,
    side: Side,
    secret: &[u8],
    hello: &Hello,
) -> Result<(Connection, Hello), HandshakeError> {
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
    socket.set_write_timeout(Some(HANDSHAKE_TIMEOUT))?;
    let magic = if secret.is_empty() { PLAIN_MAGIC } else { ENCRYPTED_MAGIC };
    let nonces = exchange_nonces(&socket, side, magic)?;
    let (connection, binding) =
        if secret.is_empty() { (Connection::plain(socket), Vec::new()) } else { encrypt(socket, side)? };
    let session = Session { connection: &connection, secret, challenge: [nonces, binding].concat() };
    match side {
        Side::Caller => {
            session.prove(Side::Caller)?;
            session.verify(Side::Listener)?;
        }
        Side::Listener => {
            session.verify(Side::Caller)?;
            session.prove(Side::Listener)?;
        }
    }
    write_frame(&connection, &serde_json::to_vec(hello).expect("a hello is plain data"))?;
    let theirs =
        serde_json::from_slice(&read_frame(&connection, MAX_HELLO_BYTES)?).map_err(io::Error::other)?;
    Ok((connection, theirs))
}

/// Returns the caller's nonce followed by the listener's.
fn exchange_nonces(mut socket: &TcpStream, side: Side, magic: &[u8; 16]) -> Result<Vec<u8>, HandshakeError> {
    let mut ours = [0; NONCE_BYTES];
    getrandom::fill(&mut ours).map_err(io::Error::other)?;
    socket.write_all(&[&magic[..], &ours].concat())?;
    let mut opening = [0; PLAIN_MAGIC.len() + NONCE_BYTES];
    socket.read_exact(&mut opening)?;
    let (their_magic, theirs) = opening.split_first_chunk().expect("the opening is longer than the magic");
    match their_magic {
        same if same == magic => {}
        PLAIN_MAGIC | ENCRYPTED_MAGIC => return Err(HandshakeError::WrongSecret),
        EARLIER_MAGIC => return Err(io::Error::other("it runs an earlier version of kernelflow").into()),
        _ => return Err(io::Error::other("what answers is not kernelflow").into()),
    }
    Ok(match side {
        Side::Caller => [&ours[..], theirs].concat(),
        Side::Listener => [theirs, &ours[..]].concat(),
    })
}

/// A handshake that has come to the proofs.
struct Session<'a> {
    connection: &'a Connection,
    secret: &'a [u8],
    /// What the proofs cover, which no other connection has.
    challenge: Vec<u8>,
}

impl Session<'_> {
    fn proof(&self, sender: Side) -> Hmac<Sha256> {
        let mac = Hmac::<Sha256>::new_from_slice(self.secret).expect("HMAC takes a key of any length");
        mac.chain_update([sender as u8]).chain_update(&self.challenge)
    }

    fn prove(&self, sender: Side) -> io::Result<()> {
        write_frame(self.connection, &self.proof(sender).finalize().into_bytes())
    }

    fn verify(&self, sender: Side) -> Result<(), HandshakeError> {
        if self.proof(sender).verify_slice(&read_frame(self.connection, PROOF_BYTES)?).is_ok() {
            return Ok(());
        }
        _ = write_frame(self.connection, &[]);
        Err(HandshakeError::WrongSecret)
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::thread;

    use super::*;

    fn socket_pair() -> (TcpStream, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        (TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0)
    }

    fn start(
        socket: TcpStream,
        side: Side,
    ) -> thread::JoinHandle<Result<(Connection, Hello), HandshakeError>> {
        let hello = Hello {
            version: String::new(),
            operator: "density".into(),
            flags: Flags::default(),
            process: side as usize,
            processes: 2,
            generation: None,
            incarnation: 0,
            connection: 0,
        };
        thread::spawn(move || handshake(socket, side, b"secret", &hello))
    }

    #[test]
    fn both_sides_can_write_more_than_the_sockets_hold_at_once() {
        let (caller, listener) = socket_pair();
        let ends = [start(caller, Side::Caller), start(listener, Side::Listener)];
        let ends = ends.map(|end| end.join().unwrap().unwrap().0);
        let frame = Vec::from_iter((0..8_000_000_u32).map(|index| (index % 251) as u8));
        thread::scope(|scope| {
            for end in &ends {
                end.socket.set_read_timeout(None).unwrap();
                end.socket.set_write_timeout(None).unwrap();
                scope.spawn(|| write_frame(end, &frame).unwrap());
                scope.spawn(|| assert!(read_frame(end, u32::MAX).unwrap() == frame));
            }
        });
    }

    #[test]
    fn a_proof_that_is_passed_on_from_another_session_does_not_hold() {
        let ((caller, mut from_caller), (mut to_listener, listener)) = (socket_pair(), socket_pair());
        let (_caller, listener) = (start(caller, Side::Caller), start(listener, Side::Listener));
        let mut openings = [[0; PLAIN_MAGIC.len() + NONCE_BYTES]; 2];
        from_caller.read_exact(&mut openings[0]).unwrap();
        to_listener.read_exact(&mut openings[1]).unwrap();
        to_listener.write_all(&openings[0]).unwrap();
        from_caller.write_all(&openings[1]).unwrap();
        let (from_caller, _) = encrypt(from_caller, Side::Listener).unwrap();
        let (to_listener, _) = encrypt(to_listener, Side::Caller).unwrap();
        write_frame(&to_listener, &read_frame(&from_caller, PROOF_BYTES).unwrap()).unwrap();
        assert!(matches!(listener.join().unwrap(), Err(HandshakeError::WrongSecret)));
    }
}
