//! An HTTP client that trusts servers by this module's rules. ureq's own TLS takes no other verifier.

use std::io::{self, Read, Write};
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::config::Config;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout,
    TcpConnector, Transport, TransportAdapter,
};
use ureq::{Agent, Error};

use crate::remote::{Environment, Url};

/// An agent with ureq's `config` for requests to `url`. It trusts what the variable `CA` names.
pub(crate) fn http_agent(config: Config, url: &Url, environment: &Environment) -> Result<Agent, String> {
    let plain = ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default());
    let has_tls_proxy = config.proxy().is_some_and(|proxy| proxy.uri().scheme_str() == Some("https"));
    if !url.is_encrypted() && !has_tls_proxy {
        return Ok(Agent::with_parts(config, plain, DefaultResolver::default()));
    }
    let encrypt = Encrypt(Arc::new(super::trusting(environment)?.with_no_client_auth()));
    Ok(Agent::with_parts(config, plain.chain(encrypt), DefaultResolver::default()))
}

/// The last link in a chain of connectors, which encrypts a connection to an `https` address.
#[derive(Debug)]
struct Encrypt(Arc<ClientConfig>);

impl<Plain: Transport> Connector<Plain> for Encrypt {
    type Out = Either<Plain, Encrypted>;

    fn connect(
        &self,
        details: &ConnectionDetails<'_>,
        plain: Option<Plain>,
    ) -> Result<Option<Self::Out>, Error> {
        let plain = match plain {
            Some(plain) if details.needs_tls() => plain,
            other => return Ok(other.map(Either::A)),
        };
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let host = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let session = ClientConnection::new(Arc::clone(&self.0), host)?;
        let socket: Box<dyn Transport> = Box::new(plain);
        let socket = TransportAdapter::new(socket, Arc::clone(&details.current_time));
        let limits = details.config;
        Ok(Some(Either::B(Encrypted {
            stream: Stream(StreamOwned::new(session, socket)),
            clear_text: LazyBuffers::new(limits.input_buffer_size(), limits.output_buffer_size()),
        })))
    }
}

/// A TLS connection, whose handshake takes place at its first write.
#[derive(Debug)]
struct Encrypted {
    stream: Stream,
    clear_text: LazyBuffers,
}

struct Stream(StreamOwned<ClientConnection, TransportAdapter>);

impl Stream {
    fn within(&mut self, timeout: NextTimeout) -> &mut (impl Read + Write) {
        self.0.sock.set_timeout(timeout);
        &mut self.0
    }
}

impl std::fmt::Debug for Stream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.conn.fmt(f)
    }
}

impl Transport for Encrypted {
    fn is_tls(&self) -> bool {
        true
    }

    fn is_open(&mut self) -> bool {
        self.stream.0.sock.get_mut().is_open()
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.clear_text
    }

    fn transmit_output(&mut self, length: usize, timeout: NextTimeout) -> Result<(), Error> {
        let stream = self.stream.within(timeout);
        stream.write_all(&self.clear_text.output()[..length])?;
        Ok(stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let length = self.stream.within(timeout).read(self.clear_text.input_append_buf())?;
        self.clear_text.input_appended(length);
        Ok(length != 0)
    }
}
