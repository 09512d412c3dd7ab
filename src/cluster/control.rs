//! The control connection to one peer, which also shows that the peer is alive.

use std::io;
use std::net::Shutdown;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::Sender;
use serde::{Deserialize, Serialize};

use super::connection::Connection;
use super::wire::{read_frame, write_frame};
use crate::codec;
use crate::error::Error;
use crate::supervisor::Supervisor;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// A peer that has sent nothing for this long is lost.
pub(super) const PEER_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest wait for a peer to take the last frame.
const HANG_UP_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_FRAME_BYTES: u32 = 1 << 30;

#[derive(Serialize, Deserialize)]
pub(super) enum ControlFrame {
    Heartbeat,
    /// The sender's share in [`Cluster::gather`](super::Cluster::gather).
    Share(Vec<u8>),
    /// A message between coordinators.
    Message(Vec<u8>),
    /// The sender is about to exit, for this reason.
    Failed(String),
    /// The sender has done its part, and may now hang up.
    Goodbye,
}

pub(super) struct ControlConnection {
    /// The peer's name, for messages.
    pub(super) peer: String,
    stream: Connection,
    /// Keeps the frames of different threads apart.
    write_lock: Mutex<()>,
    has_peer_left: AtomicBool,
}

impl ControlConnection {
    /// Starts one thread that receives and one that sends heartbeats. `shares` is dropped when the peer has
    /// hung up.
    pub(super) fn start(
        peer: String,
        stream: Connection,
        shares: Sender<Vec<u8>>,
        messages: Sender<Vec<u8>>,
        supervisor: &Supervisor,
    ) -> Result<Arc<Self>, Error> {
        stream.socket.set_read_timeout(Some(PEER_TIMEOUT)).map_err(Error::io(&peer))?;
        stream.socket.set_write_timeout(Some(PEER_TIMEOUT)).map_err(Error::io(&peer))?;
        let connection = Arc::new(Self {
            peer,
            stream,
            write_lock: Mutex::new(()),
            has_peer_left: AtomicBool::new(false),
        });

        let receiving = Arc::clone(&connection);
        let reporter = supervisor.clone();
        supervisor.spawn("peer", move || {
            // The loss is reported before `shares` is dropped, so that a failed gathering does not hide it.
            reporter.report_failure_of(|| receiving.receive(&shares, &messages));
            Ok(())
        })?;

        let sending = Arc::clone(&connection);
        supervisor.spawn("heartbeat", move || {
            while sending.send(&ControlFrame::Heartbeat) {
                std::thread::sleep(HEARTBEAT_INTERVAL);
            }
            Ok(())
        })?;
        Ok(connection)
    }

    /// Whether the peer has said goodbye, after which its connections may close.
    pub(super) fn has_peer_left(&self) -> bool {
        self.has_peer_left.load(SeqCst)
    }

    /// Tells whether the frame was sent. A failure needs no report, as the receiving thread meets it too.
    pub(super) fn send(&self, frame: &ControlFrame) -> bool {
        let bytes = codec::to_bytes(frame);
        let _writing = self.write_lock.lock();
        write_frame(&self.stream, &bytes).is_ok()
    }

    /// Sends a last frame, without waiting long for a peer that does not read.
    pub(super) fn hang_up(&self, frame: &ControlFrame) {
        _ = self.stream.socket.set_write_timeout(Some(HANG_UP_TIMEOUT));
        self.send(frame);
        _ = self.stream.socket.shutdown(Shutdown::Write);
    }

    /// Passes on what the peer sends, until it has left or is lost.
    fn receive(&self, shares: &Sender<Vec<u8>>, messages: &Sender<Vec<u8>>) -> Result<(), Error> {
        let lost = |cause: String| Err(Error::Peer(format!("{} {cause}", self.peer)));
        loop {
            match self.next_frame() {
                Ok(ControlFrame::Heartbeat) => {}
                Ok(ControlFrame::Share(bytes)) => _ = shares.send(bytes),
                Ok(ControlFrame::Message(bytes)) => _ = messages.send(bytes),
                Ok(ControlFrame::Failed(reason)) => return lost(format!("stopped: {reason}")),
                Ok(ControlFrame::Goodbye) => self.has_peer_left.store(true, SeqCst),
                Err(_) if self.has_peer_left() => return Ok(()),
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
                    return lost(format!(
                        "has sent no heartbeat for {PEER_TIMEOUT:?}; it is frozen or cut off"
                    ));
                }
                Err(error) => return lost(format!("is gone: {}", describe_loss(&error))),
            }
        }
    }

    fn next_frame(&self) -> io::Result<ControlFrame> {
        let bytes = read_frame(&self.stream, MAX_FRAME_BYTES)?;
        codec::decode(&mut &bytes[..]).map_err(io::Error::other)
    }
}

/// Why a connection to a peer failed, for a message about that peer.
pub(super) fn describe_loss(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "its connection closed".to_owned(),
        _ => error.to_string(),
    }
}
