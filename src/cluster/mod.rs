//! The processes of one job. A job on its own is a cluster of one.
//!
//! The [`mesh`] gives each pair two connections after a [`handshake`]: one for heartbeats and [`control`]
//! messages, and one for timely's [`data`]. Losing either fails the job. The threads that serve these
//! connections end with the process, so only the command line runs clusters.

mod connection;
mod control;
mod data;
mod encryption;
mod handshake;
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
use connection::Connection;
use control::{ControlConnection, ControlFrame};
pub(crate) use data::DataConnection;
use handshake::{Hello, SECRET_VARIABLE};
use mesh::{Mesh, SocketPair, peer_name};

/// The version of the messages between processes. Peers must have the same, so raise it when a layout changes.
const PROTOCOL: u32 = 3;

/// One process's connections to all the others.
pub(crate) struct Cluster {
    pub(crate) process: usize,
    /// A random number that all the processes of this start share.
    pub(crate) generation: u64,
    /// One entry for each process, with `None` for this one.
    peers: Vec<Option<Peer>>,
    /// The sending end of `messages`, for those that the process sends to itself.
    loopback: Sender<Vec<u8>>,
    /// The control messages from all processes. Those of any one process come in order.
    pub(crate) messages: Receiver<Vec<u8>>,
}

struct Peer {
    control: Arc<ControlConnection>,
    data: DataConnection,
    /// The peer's shares for [`Cluster::gather`]. The channel closes when the peer has hung up.
    shares: Receiver<Vec<u8>>,
}

impl Peer {
    fn start(
        name: String,
        [control, data]: [Connection; 2],
        messages: Sender<Vec<u8>>,
        supervisor: &Supervisor,
    ) -> Result<Self, Error> {
        let (share_sender, shares) = unbounded();
        let control = ControlConnection::start(name, control, share_sender, messages, supervisor)?;
        let data = DataConnection::new(data, Arc::clone(&control), supervisor.clone())?;
        Ok(Self { control, data, shares })
    }
}

impl Cluster {
    pub(crate) fn processes(&self) -> usize {
        self.peers.len()
    }

    /// One entry for each process, with `None` for this one.
    pub(crate) fn data_connections(&self) -> Vec<Option<DataConnection>> {
        self.peers.iter().map(|peer| peer.as_ref().map(|peer| peer.data.clone())).collect()
    }

    fn others(&self) -> impl Iterator<Item = &Peer> {
        self.peers.iter().flatten()
    }

    /// Gives every process's `share` to all, in the order of the processes. All must call it.
    pub(crate) fn gather<T: Serialize + DeserializeOwned>(&self, share: &T) -> Result<Vec<T>, Error> {
        let own = codec::to_bytes(share);
        for peer in self.others() {
            peer.control.send(&ControlFrame::Share(own.clone()));
        }
        let out_of_step = || Error::Peer("a peer fell out of step".into());
        let mut shares = Vec::new();
        for peer in &self.peers {
            let bytes = match peer {
                Some(peer) => peer.shares.recv().map_err(|_| out_of_step())?,
                None => own.clone(),
            };
            shares.push(codec::decode(&mut &bytes[..]).map_err(|_| out_of_step())?);
        }
        Ok(shares)
    }

    /// Sends a control message to any process, this one too.
    pub(crate) fn send(&self, process: usize, message: &impl Serialize) {
        let bytes = codec::to_bytes(message);
        match &self.peers[process] {
            Some(peer) => _ = peer.control.send(&ControlFrame::Message(bytes)),
            None => _ = self.loopback.send(bytes),
        }
    }

    /// Sends a control message to every process, this one too.
    pub(crate) fn broadcast(&self, message: &impl Serialize) {
        for process in 0..self.processes() {
            self.send(process, message);
        }
    }

    /// Hangs up and waits until the others have, so that nothing sent is lost with the socket.
    pub(crate) fn leave(&self) {
        for peer in self.others() {
            peer.control.hang_up(&ControlFrame::Goodbye);
        }
        for peer in self.others() {
            while peer.shares.recv().is_ok() {}
        }
    }

    /// Tells the others why this process is about to exit.
    pub(crate) fn fail(&self, error: &Error) {
        for peer in self.others() {
            peer.control.hang_up(&ControlFrame::Failed(error.to_string()));
        }
    }
}

/// A process's place among its peers, before it has connected to them.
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
        let secret = std::env::var_os(SECRET_VARIABLE).unwrap_or_default().into_encoded_bytes();
        if secret.is_empty() && !hosts.iter().all(|host| is_loopback(host)) {
            let allowed = format!("off loopback, every process needs the same secret in {SECRET_VARIABLE}");
            return Err(SettingError::new("hosts", hosts.join(","), allowed));
        }
        Ok(Self { hosts, process, timeout, secret })
    }

    /// Checks all that does not depend on the environment.
    pub(crate) fn check(hosts: &[String], process: usize) -> Result<(), SettingError> {
        let refuse = |allowed: String| Err(SettingError::new("hosts", hosts.join(","), allowed));
        if hosts.len() > limits::PROCESSES {
            return refuse(format!("a job has at most {} processes", limits::PROCESSES));
        }
        let has_repeats = (1..hosts.len()).any(|index| hosts[..index].contains(&hosts[index]));
        if has_repeats || !hosts.iter().all(|host| has_port(host)) {
            return refuse("give each process its own HOST:PORT".into());
        }
        SettingError::within("process", process, 0..=hosts.len().saturating_sub(1))?;
        Ok(())
    }

    /// Waits for all the others, which must run the same `operator` with the same `flags`.
    pub(crate) fn join(
        self,
        operator: &str,
        flags: Flags,
        supervisor: &Supervisor,
    ) -> Result<Cluster, Error> {
        let Self { ref hosts, process, timeout, secret } = self;
        let incarnation =
            getrandom::u64().map_err(|error| Error::Stopped(format!("no random numbers: {error}")))?;
        let hello = Hello {
            version: format!("{} (protocol {PROTOCOL})", env!("CARGO_PKG_VERSION")),
            operator: operator.to_owned(),
            flags,
            process,
            processes: hosts.len(),
            generation: (process == 0).then_some(incarnation),
            incarnation,
            connection: 0,
        };
        let mut mesh = Mesh { hosts, secret, hello, timeout };
        let sockets = if hosts.len() > 1 { mesh.connect()? } else { vec![SocketPair::default()] };

        let (loopback, messages) = unbounded();
        let mut peers = Vec::new();
        for (index, pair) in sockets.into_iter().enumerate() {
            peers.push(match pair {
                [Some(control), Some(data)] => {
                    Some(Peer::start(peer_name(hosts, index), [control, data], loopback.clone(), supervisor)?)
                }
                _ => None,
            });
        }
        let generation = mesh.hello.generation.unwrap_or(incarnation);
        Ok(Cluster { process, generation, peers, loopback, messages })
    }
}

fn is_loopback(host: &str) -> bool {
    match host.parse::<SocketAddr>() {
        Ok(address) => address.ip().is_loopback(),
        Err(_) => host.starts_with("localhost:"),
    }
}

fn has_port(host: &str) -> bool {
    let Some((name, port)) = host.rsplit_once(':') else { return false };
    !name.is_empty() && matches!(port.parse::<u16>(), Ok(1..))
}
