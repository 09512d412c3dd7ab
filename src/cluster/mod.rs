//! The processes of one job. A job on its own is a cluster of one.
//!
//! The [`mesh`] gives each pair two connections after a [`handshake`]: a [`link`] for heartbeats
//! and control, and a [`lane`] for timely. Losing either ends the process.

mod handshake;
mod lane;
mod link;
mod mesh;
mod wire;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, unbounded};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Error;
use crate::flags::Flags;
use crate::supervisor::Supervisor;
use crate::{SettingError, codec, limits};
use handshake::Hello;
pub(crate) use lane::Lane;
use link::{Frame, Link};
use mesh::Mesh;

/// The environment variable that holds the shared secret.
const SECRET: &str = "KERNELFLOW_SECRET";

pub(crate) struct Cluster {
    pub(crate) process: usize,
    /// A random number that all the processes of this start share.
    pub(crate) generation: u64,
    /// One for each process, and `None` for this one.
    peers: Vec<Option<Peer>>,
    own_messages: Sender<Vec<u8>>,
    /// From all processes. Those of any one come in order.
    pub(crate) messages: Receiver<Vec<u8>>,
}

struct Peer {
    link: Arc<Link>,
    lane: Lane,
    shares: Receiver<Vec<u8>>,
}

/// A process's place among its peers.
pub(crate) struct Membership {
    hosts: Vec<String>,
    process: usize,
    timeout: Duration,
    secret: Vec<u8>,
}

impl Membership {
    /// With no `hosts` the process is alone.
    pub(crate) fn new(hosts: Vec<String>, process: usize, timeout: Duration) -> Result<Self, SettingError> {
        Self::check(&hosts, process)?;
        let secret = std::env::var_os(SECRET).unwrap_or_default().into_encoded_bytes();
        let is_loopback = |host: &String| {
            host.parse()
                .map_or(host.starts_with("localhost:"), |address: SocketAddr| address.ip().is_loopback())
        };
        if secret.is_empty() && !hosts.iter().all(is_loopback) {
            let allowed = format!("off loopback, every process needs the same secret in {SECRET}");
            return Err(SettingError::new("hosts", hosts.join(","), allowed));
        }
        Ok(Self { hosts, process, timeout, secret })
    }

    /// All that does not depend on the environment.
    pub(crate) fn check(hosts: &[String], process: usize) -> Result<(), SettingError> {
        let refuse = |allowed: String| Err(SettingError::new("hosts", hosts.join(","), allowed));
        let has_port = |host: &String| {
            host.rsplit_once(':')
                .is_some_and(|(name, port)| !name.is_empty() && matches!(port.parse::<u16>(), Ok(1..)))
        };
        if hosts.len() > limits::PROCESSES {
            return refuse(format!("a job has at most {} processes", limits::PROCESSES));
        } else if !hosts.iter().all(has_port) || (1..hosts.len()).any(|at| hosts[..at].contains(&hosts[at])) {
            return refuse("give each process its own HOST:PORT".into());
        }
        SettingError::within("process", process, 0..=hosts.len().saturating_sub(1)).map(drop)
    }

    /// Waits for all the others, which must run the same `operator` with the same `flags`.
    pub(crate) fn join(
        self,
        operator: &str,
        flags: Flags,
        supervisor: &Supervisor,
    ) -> Result<Cluster, Error> {
        let Self { ref hosts, process, timeout, secret } = self;
        let drawn =
            getrandom::u64().map_err(|error| Error::Stopped(format!("no random numbers: {error}")))?;
        let hello = Hello {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            operator: operator.to_owned(),
            flags,
            process,
            processes: hosts.len(),
            generation: (process == 0).then_some(drawn),
            incarnation: drawn,
            lane: 0,
        };
        let mut mesh = Mesh { hosts, secret, hello, timeout };
        let lanes = if hosts.len() > 1 { mesh.connect()? } else { vec![[None, None]] };
        let (own_messages, messages) = unbounded();
        let peer = |(index, lanes): (usize, [_; 2])| {
            let [Some(control), Some(records)] = lanes else { return Ok(None) };
            let (sender, shares) = unbounded();
            let link =
                Link::start(peer_name(hosts, index), control, sender, own_messages.clone(), supervisor)?;
            Ok(Some(Peer { lane: Lane::new(records, Arc::clone(&link), supervisor.clone())?, link, shares }))
        };
        let peers = lanes.into_iter().enumerate().map(peer).collect::<Result<_, Error>>()?;
        Ok(Cluster {
            process,
            generation: mesh.hello.generation.unwrap_or(drawn),
            peers,
            own_messages,
            messages,
        })
    }
}

fn peer_name(hosts: &[String], process: usize) -> String {
    hosts.get(process).map_or(format!("process {process}"), |host| format!("process {process} ({host})"))
}

impl Cluster {
    pub(crate) fn processes(&self) -> usize {
        self.peers.len()
    }

    pub(crate) fn lanes(&self) -> Vec<Option<Lane>> {
        self.peers.iter().map(|peer| Some(peer.as_ref()?.lane.clone())).collect()
    }

    /// Gives every process's `share` to all, in the order of the processes. All must call it.
    pub(crate) fn gather<T: Serialize + DeserializeOwned>(&self, share: &T) -> Result<Vec<T>, Error> {
        let own = codec::to_bytes(share);
        self.peers.iter().flatten().for_each(|peer| _ = peer.link.send(&Frame::Share(own.clone())));
        let receive = |peer: &Option<Peer>| {
            let bytes = peer.as_ref().map_or(Some(own.clone()), |peer| peer.shares.recv().ok());
            let share = bytes.and_then(|bytes| codec::decode(&mut &bytes[..]).ok());
            share.ok_or_else(|| Error::Peer("a peer fell out of step".into()))
        };
        self.peers.iter().map(receive).collect()
    }

    /// Sends to any process, this one too.
    pub(crate) fn send(&self, process: usize, message: &impl Serialize) {
        match &self.peers[process] {
            Some(peer) => _ = peer.link.send(&Frame::Message(codec::to_bytes(message))),
            None => _ = self.own_messages.send(codec::to_bytes(message)),
        }
    }

    /// Hangs up and waits until the others have, so that nothing sent is lost with the socket.
    pub(crate) fn leave(&self) {
        self.peers.iter().flatten().for_each(|peer| peer.link.hang_up(&Frame::Goodbye));
        self.peers.iter().flatten().for_each(|peer| peer.shares.iter().for_each(drop));
    }

    /// Tells the others why this process is about to exit.
    pub(crate) fn fail(&self, error: &Error) {
        self.peers.iter().flatten().for_each(|peer| peer.link.hang_up(&Frame::Failed(error.to_string())));
    }
}
