//! The control connection to one peer, which also shows that the peer is alive.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::Sender;
use serde::{Deserialize, Serialize};

use super::wire::{read_frame, write_frame};
use crate::codec;
use crate::error::Error;
use crate::supervisor::Supervisor;

const HEARTBEAT: Duration = Duration::from_secs(1);
/// A peer that has sent nothing for this long is lost.
pub(super) const SILENCE: Duration = Duration::from_secs(10);
const FRAME_BYTES: u32 = 1 << 30;

#[derive(Serialize, Deserialize)]
pub(super) enum Frame {
    Heartbeat,
    /// Its share of a gathering.
    Share(Vec<u8>),
    Message(Vec<u8>),
    /// It is about to exit, for this reason.
    Failed(String),
    /// It has done its part, and may now hang up.
    Goodbye,
}

pub(super) struct Link {
    pub(super) name: String,
    stream: TcpStream,
    writing: Mutex<()>,
    pub(super) has_left: AtomicBool,
}

impl Link {
    /// `shares` is dropped when the peer has hung up.
    pub(super) fn start(
        name: String,
        stream: TcpStream,
        shares: Sender<Vec<u8>>,
        messages: Sender<Vec<u8>>,
        supervisor: &Supervisor,
    ) -> Result<Arc<Self>, Error> {
        stream
            .set_read_timeout(Some(SILENCE))
            .and(stream.set_write_timeout(Some(SILENCE)))
            .map_err(Error::io(&name))?;
        let link = Arc::new(Self { name, stream, writing: Mutex::new(()), has_left: AtomicBool::new(false) });
        let (listener, beater, lost) = (Arc::clone(&link), Arc::clone(&link), supervisor.clone());
        supervisor.spawn("peer", move || {
            // The alarm comes before `shares` is dropped, so that it is the run's outcome.
            listener.listen(&shares, &messages).unwrap_or_else(|error| lost.end(Err(error)));
            Ok(())
        })?;
        supervisor.spawn("heartbeat", move || {
            while beater.send(&Frame::Heartbeat) {
                std::thread::sleep(HEARTBEAT);
            }
            Ok(())
        })?;
        Ok(link)
    }

    /// A failure to send needs no report: the listener will meet it too.
    pub(super) fn send(&self, frame: &Frame) -> bool {
        let (bytes, _writing) = (codec::to_bytes(frame), self.writing.lock());
        write_frame(&self.stream, &bytes).is_ok()
    }

    /// Sends a last frame, without waiting long for a peer that does not read.
    pub(super) fn hang_up(&self, frame: &Frame) {
        _ = self.stream.set_write_timeout(Some(HEARTBEAT));
        self.send(frame);
        _ = self.stream.shutdown(Shutdown::Write);
    }

    fn listen(&self, shares: &Sender<Vec<u8>>, messages: &Sender<Vec<u8>>) -> Result<(), Error> {
        let lost = |cause: String| Err(Error::Peer(format!("{} {cause}", self.name)));
        loop {
            let frame = read_frame(&self.stream, FRAME_BYTES);
            match frame.and_then(|bytes| codec::decode(&mut &bytes[..]).map_err(io::Error::other)) {
                Ok(Frame::Heartbeat) => {}
                Ok(Frame::Share(bytes)) => _ = shares.send(bytes),
                Ok(Frame::Message(bytes)) => _ = messages.send(bytes),
                Ok(Frame::Failed(reason)) => return lost(format!("stopped: {reason}")),
                Ok(Frame::Goodbye) => self.has_left.store(true, SeqCst),
                Err(_) if self.has_left.load(SeqCst) => return Ok(()),
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
                    return lost(format!("has sent no heartbeat for {SILENCE:?}; it is frozen or cut off"));
                }
                Err(error) => return lost(format!("is gone: {}", cause(&error))),
            }
        }
    }
}

pub(super) fn cause(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "its connection closed".to_owned(),
        _ => error.to_string(),
    }
}
