//! Two processes prove to each other that they hold the secret, and say what they run.
//!
//! Each side sends the magic bytes and a random nonce. The caller then sends its hello after an
//! HMAC-SHA256 of its side, both nonces and that hello. If the proof holds, the listener answers
//! in kind; otherwise with an empty frame, so that a stranger learns nothing about the job.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::wire::{read_frame, write_frame};
use crate::flags::Flags;

/// The environment variable that holds the shared secret.
pub(super) const SECRET_VARIABLE: &str = "KERNELFLOW_SECRET";

const MAGIC: &[u8; 16] = b"kernelflow peer\n";
const NONCE_BYTES: usize = 32;
const PROOF_BYTES: usize = 32;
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
    #[error("has another {SECRET_VARIABLE}")]
    WrongSecret,
}

/// A process's side of a connection. The value is the byte that its proof begins with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Listener = 0,
    Caller = 1,
}

/// Sends `hello`, and returns the peer's.
pub(super) fn handshake(
    stream: &TcpStream,
    side: Side,
    secret: &[u8],
    hello: &Hello,
) -> Result<Hello, HandshakeError> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
    stream.set_write_timeout(Some(HANDSHAKE_TIMEOUT))?;
    let session = Session { stream, secret, nonces: exchange_nonces(stream, side)? };
    let theirs = match side {
        Side::Caller => {
            session.send(Side::Caller, hello)?;
            session.receive(Side::Listener)?
        }
        Side::Listener => {
            let theirs = session.receive(Side::Caller)?;
            session.send(Side::Listener, hello)?;
            theirs
        }
    };
    Ok(serde_json::from_slice(&theirs).map_err(io::Error::other)?)
}

/// Returns the caller's nonce followed by the listener's.
fn exchange_nonces(mut stream: &TcpStream, side: Side) -> io::Result<Vec<u8>> {
    let mut ours = [0; NONCE_BYTES];
    getrandom::fill(&mut ours).map_err(io::Error::other)?;
    stream.write_all(&[&MAGIC[..], &ours].concat())?;
    let mut opening = [0; MAGIC.len() + NONCE_BYTES];
    stream.read_exact(&mut opening)?;
    let Some(theirs) = opening.strip_prefix(MAGIC) else {
        return Err(io::Error::other("what answers is not kernelflow"));
    };
    Ok(match side {
        Side::Caller => [&ours[..], theirs].concat(),
        Side::Listener => [theirs, &ours[..]].concat(),
    })
}

/// A handshake whose nonces have been exchanged.
struct Session<'a> {
    stream: &'a TcpStream,
    secret: &'a [u8],
    nonces: Vec<u8>,
}

impl Session<'_> {
    fn proof(&self, sender: Side, body: &[u8]) -> Hmac<Sha256> {
        let mac = Hmac::<Sha256>::new_from_slice(self.secret).expect("HMAC takes a key of any length");
        mac.chain_update([sender as u8]).chain_update(&self.nonces).chain_update(body)
    }

    fn send(&self, sender: Side, hello: &Hello) -> io::Result<()> {
        let body = serde_json::to_vec(hello).expect("a hello is plain data");
        let proof = self.proof(sender, &body).finalize().into_bytes();
        write_frame(self.stream, &[&proof[..], &body].concat())
    }

    /// The peer's hello as JSON, if its proof holds.
    fn receive(&self, sender: Side) -> Result<Vec<u8>, HandshakeError> {
        let frame = read_frame(self.stream, MAX_HELLO_BYTES)?;
        if let Some((proof, body)) = frame.split_at_checked(PROOF_BYTES)
            && self.proof(sender, body).verify_slice(proof).is_ok()
        {
            return Ok(body.to_vec());
        }
        _ = write_frame(self.stream, &[]);
        Err(HandshakeError::WrongSecret)
    }
}
