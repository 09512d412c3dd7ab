//! Two processes prove to each other that they hold the secret, and say what they run.
//!
//! Each side sends the magic bytes and a random nonce. The caller then sends its hello after an
//! HMAC-SHA256 of its role, both nonces and that hello. If the proof holds, the listener answers
//! in kind; otherwise with an empty frame, so that a stranger learns nothing about the job.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::wire::{read_frame, write_frame};
use crate::flags::Flags;

const MAGIC: &[u8; 16] = b"kernelflow peer\n";
const NONCE: usize = 32;
const PROOF: usize = 32;
const HELLO_BYTES: u32 = 1 << 18;
/// The longest wait for any part of a handshake.
pub(super) const PATIENCE: Duration = Duration::from_secs(3);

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
    /// Each pair has two connections: 0 for control, and 1 for records.
    pub(super) lane: usize,
}

impl Hello {
    /// Why a process that says `other` cannot run one job with this one.
    pub(super) fn conflict(&self, other: &Self) -> Option<String> {
        let hosts = |hello: &Self| format!("{} --hosts", hello.processes);
        let pairs = [
            [self, other].map(|hello| format!("version {}", hello.version)),
            [self, other].map(|hello| hello.operator.clone()),
            [hosts(self), hosts(other)],
        ];
        let differs = pairs.into_iter().find(|[ours, theirs]| ours != theirs);
        let [ours, theirs] = differs.or_else(|| self.flags.difference(&other.flags, &[]))?;
        Some(format!("runs with {theirs}, and this process with {ours}"))
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("has another {}", super::SECRET)]
    Secret,
}

/// Exchanges hellos, as the side that `called` or the one that listened.
pub(super) fn shake(
    mut stream: &TcpStream,
    called: bool,
    secret: &[u8],
    hello: &Hello,
) -> Result<Hello, Failure> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let (mut ours, mut opening) = ([0; NONCE], [0; MAGIC.len() + NONCE]);
    getrandom::fill(&mut ours).map_err(io::Error::other)?;
    stream.write_all(&[&MAGIC[..], &ours].concat())?;
    stream.read_exact(&mut opening)?;
    let theirs =
        opening.strip_prefix(MAGIC).ok_or_else(|| io::Error::other("what answers is not kernelflow"))?;
    let nonces = if called { [&ours[..], theirs] } else { [theirs, &ours[..]] };
    let proof = |by_caller: bool, body: &[u8]| {
        let mac = Hmac::<Sha256>::new_from_slice(secret).expect("HMAC takes a key of any length");
        mac.chain_update([u8::from(by_caller)]).chain_update(nonces.concat()).chain_update(body)
    };
    let send = || {
        let body = serde_json::to_vec(hello).expect("a hello is plain data");
        write_frame(stream, &[&proof(called, &body).finalize().into_bytes()[..], &body].concat())
    };
    if called {
        send()?;
    }
    let frame = read_frame(stream, HELLO_BYTES)?;
    let proven =
        frame.split_at_checked(PROOF).filter(|(tag, body)| proof(!called, body).verify_slice(tag).is_ok());
    let Some((_, body)) = proven else {
        _ = write_frame(stream, &[]);
        return Err(Failure::Secret);
    };
    if !called {
        send()?;
    }
    Ok(serde_json::from_slice(body).map_err(io::Error::other)?)
}
