//! Connects every process to every other, in whatever order they start.
//!
//! A process calls those before it, process 0 first, and is called by those after it. It goes on
//! listening for as long as it runs, and hangs up on whoever calls too late.

use std::collections::HashMap;
use std::io;
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Sender, unbounded};

use super::connection::Connection;
use super::handshake::{HANDSHAKE_TIMEOUT, HandshakeError, Hello, SECRET_VARIABLE, Side, handshake};
use crate::error::Error;

/// The pause before another attempt to bind or to call.
const RETRY_DELAY: Duration = Duration::from_millis(50);
/// The pause after a caller that was not answered.
const ACCEPT_DELAY: Duration = Duration::from_millis(5);
/// How long a process that has just been killed may still hold its port.
const BIND_TIMEOUT: Duration = Duration::from_secs(3);
/// The handshakes that may be under way at once.
const MAX_HANDSHAKES: usize = 512;

pub(super) struct Mesh<'a> {
    pub(super) hosts: &'a [String],
    pub(super) secret: Vec<u8>,
    pub(super) hello: Hello,
    pub(super) timeout: Duration,
}

/// The sockets to one peer, by [`Hello::connection`].
pub(super) type SocketPair = [Option<Connection>; 2];

/// What a listener needs in order to answer callers.
struct Credentials {
    secret: Vec<u8>,
    hello: Hello,
}

/// A caller whose handshake has ended.
enum Caller {
    Proven(Connection, Hello),
    WrongSecret,
}

impl Mesh<'_> {
    /// A pair of sockets for each process, which is empty for this one. Afterwards `hello` has the generation.
    pub(super) fn connect(&mut self) -> Result<Vec<SocketPair>, Error> {
        let deadline = Instant::now() + self.timeout;
        let listener = self.listen()?;
        let mut sockets = Vec::from_iter(self.hosts.iter().map(|_| SocketPair::default()));
        self.call_earlier(&mut sockets, deadline)?;
        self.await_later(listener, &mut sockets, deadline)?;
        Ok(sockets)
    }

    fn listen(&self) -> Result<TcpListener, Error> {
        let address = &self.hosts[self.hello.process];
        let deadline = Instant::now() + BIND_TIMEOUT;
        loop {
            match TcpListener::bind(address) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse && Instant::now() < deadline => {
                    thread::sleep(RETRY_DELAY)
                }
                bound => return bound.map_err(Error::io(format!("listening on {address}"))),
            }
        }
    }

    /// Connects to the processes before this one.
    fn call_earlier(&mut self, sockets: &mut [SocketPair], deadline: Instant) -> Result<(), Error> {
        for (peer, pair) in sockets[..self.hello.process].iter_mut().enumerate() {
            for (connection, socket) in pair.iter_mut().enumerate() {
                let (stream, theirs) = self.call(peer, connection, deadline)?;
                self.hello.generation = self.hello.generation.or(theirs.generation);
                self.check(peer, &theirs)?;
                *socket = Some(stream);
            }
        }
        Ok(())
    }

    fn call(&self, peer: usize, connection: usize, deadline: Instant) -> Result<(Connection, Hello), Error> {
        loop {
            match self.call_once(peer, connection) {
                Ok(connected) => return Ok(connected),
                Err(HandshakeError::Io(_)) if Instant::now() < deadline => thread::sleep(RETRY_DELAY),
                Err(HandshakeError::Io(error)) if error.kind() == io::ErrorKind::WouldBlock => {
                    return Err(self.timed_out(peer, Some("it does not answer".into())));
                }
                Err(HandshakeError::Io(error)) => return Err(self.timed_out(peer, Some(error.to_string()))),
                Err(error @ HandshakeError::WrongSecret) => {
                    return Err(Error::Refused(format!("{} {error}", peer_name(self.hosts, peer))));
                }
            }
        }
    }

    fn call_once(&self, peer: usize, connection: usize) -> Result<(Connection, Hello), HandshakeError> {
        let stream = connect_to_any(&self.hosts[peer])?;
        let hello = Hello { connection, ..self.hello.clone() };
        handshake(stream, Side::Caller, &self.secret, &hello)
    }

    /// Takes the calls of the processes after this one.
    fn await_later(
        &self,
        listener: TcpListener,
        sockets: &mut [SocketPair],
        deadline: Instant,
    ) -> Result<(), Error> {
        // Callers are answered for as long as this function holds the credentials.
        let credentials = Arc::new(Credentials { secret: self.secret.clone(), hello: self.hello.clone() });
        let answering = Arc::downgrade(&credentials);
        let (sender, callers) = unbounded();
        thread::Builder::new()
            .name("listener".into())
            .spawn(move || accept(&listener, &answering, &sender))
            .map_err(Error::io("the listener thread"))?;

        let later = self.hello.process + 1..sockets.len();
        let mut hint = None;
        let mut incarnations = HashMap::new();
        while let Some(absent) = later.clone().find(|&peer| sockets[peer].iter().any(Option::is_none)) {
            let (stream, theirs) = match callers.recv_deadline(deadline) {
                Ok(Caller::Proven(stream, theirs)) => (stream, theirs),
                // The caller may be a stranger, so it must not end the wait.
                Ok(Caller::WrongSecret) => {
                    hint = Some(format!("a caller had another {SECRET_VARIABLE}"));
                    continue;
                }
                Err(_) => return Err(self.timed_out(absent, hint)),
            };
            self.check(theirs.process, &theirs)?;
            if later.contains(&theirs.process) {
                let pair = &mut sockets[theirs.process];
                // A peer may be restarted while others are still awaited.
                if incarnations.insert(theirs.process, theirs.incarnation) != Some(theirs.incarnation) {
                    *pair = SocketPair::default();
                }
                pair[theirs.connection.min(1)] = Some(stream);
            }
        }
        Ok(())
    }

    /// Fails unless the process that says `theirs` can be the job's process number `peer`.
    fn check(&self, peer: usize, theirs: &Hello) -> Result<(), Error> {
        let name = peer_name(self.hosts, peer);
        if let Some(conflict) = self.hello.conflict(theirs) {
            return Err(Error::Refused(format!("{name} {conflict}")));
        }
        if theirs.process != peer {
            return Err(Error::Refused(format!("{name} was started as --process {}", theirs.process)));
        }
        if theirs.generation.is_some() && theirs.generation != self.hello.generation {
            return Err(Error::Peer(format!("{name} belongs to another start of the job")));
        }
        Ok(())
    }

    fn timed_out(&self, peer: usize, cause: Option<String>) -> Error {
        let name = peer_name(self.hosts, peer);
        let problem = format!("{name} did not join within {:?} (see --connect-timeout)", self.timeout);
        Error::Peer(match cause {
            Some(cause) => format!("{problem}: {cause}"),
            None => problem,
        })
    }
}

pub(super) fn peer_name(hosts: &[String], process: usize) -> String {
    match hosts.get(process) {
        Some(host) => format!("process {process} ({host})"),
        None => format!("process {process}"),
    }
}

/// Tries the addresses of `host` in turn.
fn connect_to_any(host: &str) -> io::Result<TcpStream> {
    let mut last_error = io::ErrorKind::AddrNotAvailable.into();
    for address in host.to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, HANDSHAKE_TIMEOUT) {
            Ok(stream) => return Ok(stream),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

/// Answers each caller on a thread of its own, so that a slow one holds back no other. Each of those
/// threads holds the `credentials`, whose count of references therefore counts the handshakes.
fn accept(listener: &TcpListener, credentials: &Weak<Credentials>, callers: &Sender<Caller>) {
    for stream in listener.incoming() {
        if let Ok(stream) = stream
            && let Some(credentials) = credentials.upgrade()
            && Arc::strong_count(&credentials) < MAX_HANDSHAKES
        {
            let callers = callers.clone();
            _ = thread::Builder::new().spawn(move || answer(stream, &credentials, &callers));
        } else {
            thread::sleep(ACCEPT_DELAY);
        }
    }
}

fn answer(stream: TcpStream, credentials: &Credentials, callers: &Sender<Caller>) {
    match handshake(stream, Side::Listener, &credentials.secret, &credentials.hello) {
        Ok((stream, theirs)) => _ = callers.send(Caller::Proven(stream, theirs)),
        Err(HandshakeError::WrongSecret) => _ = callers.send(Caller::WrongSecret),
        Err(HandshakeError::Io(_)) => {}
    }
}
