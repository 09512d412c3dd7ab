//! Connects every process to every other, in whatever order they start.
//!
//! A process calls those before it, process 0 first, and is called by those after it. It goes on
//! listening for as long as it runs, and hangs up on whoever calls too late.

use std::collections::HashMap;
use std::io;
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Sender, unbounded};

use super::handshake::{Failure, Hello, PATIENCE, shake};
use super::{SECRET, peer_name};
use crate::error::Error;

const RETRY: Duration = Duration::from_millis(50);
/// Handshakes that may be under way at once.
const CALLERS: usize = 512;

pub(super) struct Mesh<'a> {
    pub(super) hosts: &'a [String],
    pub(super) secret: Vec<u8>,
    pub(super) hello: Hello,
    pub(super) timeout: Duration,
}

/// The two lanes to each peer, with none at this process's own index.
pub(super) type Lanes = Vec<[Option<TcpStream>; 2]>;

impl Mesh<'_> {
    /// Afterwards the hello has the generation.
    pub(super) fn connect(&mut self) -> Result<Lanes, Error> {
        let (own, deadline) = (self.hello.process, Instant::now() + self.timeout);
        let listener = self.listen()?;
        let mut lanes = Vec::from_iter(self.hosts.iter().map(|_| [None, None]));
        for (peer, lane) in (0..own).flat_map(|peer| [(peer, 0), (peer, 1)]) {
            let (stream, theirs) = self.call(peer, lane, deadline)?;
            self.hello.generation = self.hello.generation.or(theirs.generation);
            self.check(peer, &theirs)?;
            lanes[peer][lane] = Some(stream);
        }

        let (sender, callers) = unbounded();
        // While this function holds it, callers are answered.
        let identity = Arc::new((self.secret.clone(), self.hello.clone()));
        let answering = Arc::downgrade(&identity);
        let accept = move || {
            for stream in listener.incoming() {
                match stream.ok().zip(answering.upgrade()) {
                    Some((stream, identity)) if Arc::strong_count(&identity) < CALLERS => {
                        let sender = sender.clone();
                        _ = thread::Builder::new().spawn(move || answer(stream, &identity, &sender));
                    }
                    _ => thread::sleep(RETRY / 10),
                }
            }
        };
        thread::Builder::new()
            .name("listener".into())
            .spawn(accept)
            .map_err(Error::io("the listener thread"))?;

        let (mut hint, mut incarnations) = (String::new(), HashMap::new());
        while let Some(absent) = (own + 1..lanes.len()).find(|&peer| lanes[peer].iter().any(Option::is_none))
        {
            match callers.recv_deadline(deadline).map_err(|_| self.timed_out(absent, &hint))? {
                // It may be a stranger, so it must not end the wait.
                None => hint = format!("a caller had another {SECRET}"),
                Some((stream, theirs)) => {
                    self.check(theirs.process, &theirs)?;
                    if let Some(lanes) = lanes.get_mut(theirs.process).filter(|_| theirs.process > own) {
                        // A peer may be restarted while others are still awaited.
                        if incarnations.insert(theirs.process, theirs.incarnation) != Some(theirs.incarnation)
                        {
                            *lanes = [None, None];
                        }
                        lanes[theirs.lane.min(1)] = Some(stream);
                    }
                }
            }
        }
        Ok(lanes)
    }

    /// A process that has just been killed may hold the port a moment longer.
    fn listen(&self) -> Result<TcpListener, Error> {
        let (address, deadline) = (&self.hosts[self.hello.process], Instant::now() + PATIENCE);
        loop {
            match TcpListener::bind(address) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse && Instant::now() < deadline => {
                    thread::sleep(RETRY)
                }
                bound => return bound.map_err(Error::io(format!("listening on {address}"))),
            }
        }
    }

    fn call(&self, peer: usize, lane: usize, deadline: Instant) -> Result<(TcpStream, Hello), Error> {
        let attempt = || {
            let mut connected = Err(io::ErrorKind::AddrNotAvailable.into());
            for address in self.hosts[peer].to_socket_addrs()? {
                connected = connected.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
            }
            let stream = connected?;
            let theirs = shake(&stream, true, &self.secret, &Hello { lane, ..self.hello.clone() })?;
            Ok((stream, theirs))
        };
        loop {
            match attempt() {
                Ok(connected) => return Ok(connected),
                Err(Failure::Io(_)) if Instant::now() < deadline => thread::sleep(RETRY),
                Err(Failure::Io(error)) if error.kind() == io::ErrorKind::WouldBlock => {
                    return Err(self.timed_out(peer, "it does not answer"));
                }
                Err(Failure::Io(error)) => return Err(self.timed_out(peer, &error.to_string())),
                Err(secret) => {
                    return Err(Error::Refused(format!("{} {secret}", peer_name(self.hosts, peer))));
                }
            }
        }
    }

    fn check(&self, peer: usize, theirs: &Hello) -> Result<(), Error> {
        let name = peer_name(self.hosts, peer);
        let misplaced =
            (theirs.process != peer).then(|| format!("was started as --process {}", theirs.process));
        if let Some(conflict) = self.hello.conflict(theirs).or(misplaced) {
            return Err(Error::Refused(format!("{name} {conflict}")));
        }
        match theirs.generation.is_none() || theirs.generation == self.hello.generation {
            true => Ok(()),
            false => Err(Error::Peer(format!("{name} belongs to another start of the job"))),
        }
    }

    fn timed_out(&self, peer: usize, cause: &str) -> Error {
        let (name, parting) = (peer_name(self.hosts, peer), if cause.is_empty() { "" } else { ": " });
        Error::Peer(format!(
            "{name} did not join within {:?} (see --connect-timeout){parting}{cause}",
            self.timeout
        ))
    }
}

/// Passes on a caller that proved the secret, or `None` for one that failed to.
fn answer(
    stream: TcpStream,
    (secret, hello): &(Vec<u8>, Hello),
    callers: &Sender<Option<(TcpStream, Hello)>>,
) {
    match shake(&stream, false, secret, hello) {
        Ok(theirs) => _ = callers.send(Some((stream, theirs))),
        Err(Failure::Secret) => _ = callers.send(None),
        Err(Failure::Io(_)) => {}
    }
}
