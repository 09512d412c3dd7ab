//! Rows on their way to a broker or an HTTP endpoint, at least once.
//!
//! The writer puts them in a bounded [`outbox`], and a [`courier`] thread sends them until they are
//! accepted. A checkpoint is published only after that, so a restart sends again whatever was not.

mod courier;
mod http;
#[cfg(feature = "kafka")]
mod kafka;
mod mqtt;
mod outbox;

use std::time::Duration;

pub(crate) use courier::{Dispatch, RemoteSink};
pub(crate) use outbox::FlushBarrier;

use super::OutputFormat;
use crate::remote::mqtt::Broker;
use crate::remote::{Fault, Scheme, Url};
use outbox::Letter;

/// A client of one kind of server.
trait Carrier {
    /// How many letters it takes at a time.
    fn capacity(&self) -> usize;

    /// Returns once the server has answered for all. A fault has all of them sent again.
    fn carry(&mut self, letters: &[Letter]) -> Result<Rejected, Fault>;

    /// Called when there has been nothing to send for a moment. Tells whether the server is known to be there.
    fn idle(&mut self) -> Result<bool, Fault> {
        Ok(false)
    }
}

/// For each letter that the server will never take, why.
type Rejected = Vec<String>;

/// Where a sink's rows go, checked and not yet connected.
pub(crate) struct Destination {
    url: Url,
    server: Server,
    timeout: Duration,
    /// How long an outage may last.
    patience: Option<Duration>,
}

enum Server {
    Mqtt(Broker),
    #[cfg(feature = "kafka")]
    Kafka(crate::remote::kafka::Client),
    Http(http::Endpoint),
}

impl Destination {
    /// `environment` is the user's own prefix for the variables of an HTTP endpoint.
    pub(crate) fn new(
        url: Url,
        format: OutputFormat,
        environment: Option<&str>,
        timeout: Duration,
        patience: Option<Duration>,
    ) -> Result<Self, String> {
        let server = match url.scheme()? {
            _ if format == OutputFormat::Parquet => return Err("Parquet is written only to files".into()),
            Scheme::Http => Server::Http(http::Endpoint::new(&url, format, environment, timeout)?),
            _ if environment.is_some() => {
                return Err("for a broker, give ?env= in place of --http-env".into());
            }
            Scheme::Mqtt => Server::Mqtt(mqtt::broker(&url)?),
            #[cfg(feature = "kafka")]
            Scheme::Kafka => Server::Kafka(kafka::client(&url, timeout)?),
        };
        Ok(Self { url, server, timeout, patience })
    }

    /// The format that a URL's server expects.
    pub(crate) fn format(url: &Url) -> OutputFormat {
        let is_influx = url.path == "write"
            || ["api/v2/write", "api/v3/write_lp"].iter().any(|end| url.path.ends_with(end));
        match url.scheme() {
            Ok(Scheme::Http) if is_influx => OutputFormat::LineProtocol,
            _ => OutputFormat::Jsonl,
        }
    }

    fn is_webhook(&self) -> bool {
        matches!(&self.server, Server::Http(endpoint) if endpoint.is_webhook())
    }

    fn carrier(self) -> Result<Box<dyn Carrier>, String> {
        Ok(match self.server {
            Server::Mqtt(broker) => Box::new(mqtt::Publisher::new(broker, self.timeout)?),
            #[cfg(feature = "kafka")]
            Server::Kafka(client) => Box::new(kafka::Publisher::new(client, self.timeout)?),
            Server::Http(endpoint) => Box::new(endpoint),
        })
    }
}
