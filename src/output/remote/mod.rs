//! Rows on their way to a broker or an HTTP endpoint, at least once.
//!
//! The writer hands rows to a [`sink`], which puts them in a bounded [`outbox`]. A [`delivery`] worker sends
//! them through a [`Transport`] until the server has answered. A checkpoint is published only after that, so
//! a restart sends again whatever was not delivered.

mod answer;
mod delivery;
mod history;
mod http;
#[cfg(feature = "kafka")]
mod kafka;
mod mqtt;
mod notify;
mod outbox;
mod sink;

use std::time::Duration;

use ureq::http::HeaderMap;

pub(crate) use history::History;
pub(crate) use notify::{Message, Notifying, ResumedAlerts, Template};
pub(crate) use outbox::FlushBarrier;
pub(crate) use sink::{DeliveryContext, RemoteSink, SinkStage};

use super::OutputFormat;
use crate::remote::mqtt::Broker;
use crate::remote::{RemoteError, Scheme, Url};
use answer::{Answer, Setback};
use notify::{Notifier, Sender};
use outbox::OutgoingRow;

/// A client of one kind of server.
trait Transport {
    /// The most rows that one call of [`send`](Self::send) takes.
    fn max_rows(&self) -> usize;

    /// How long the first row of a call waits for others.
    fn group_wait(&self) -> Duration {
        Duration::ZERO
    }

    /// Returns once the server has answered for all the rows. After an error, all of them are sent again.
    fn send(&mut self, rows: &[OutgoingRow]) -> Result<Answer, RemoteError>;

    /// Called when there has been nothing to send for a moment. Tells whether the server is known to be there.
    fn idle(&mut self) -> Result<bool, RemoteError> {
        Ok(false)
    }

    /// What the user should know about the server, and has not been told yet.
    fn take_warning(&mut self) -> Option<&'static str> {
        None
    }

    /// Called after [`idle`](Self::idle) in a job that may never end, for a server that answers nothing but rows.
    /// Tells whether its address has just taken a connection, which does not show that it would take a row.
    fn probe(&mut self) -> Result<bool, RemoteError> {
        Ok(false)
    }
}

/// The reason for each row that the server will never take.
type Rejections = Vec<String>;

/// Where a sink's rows go, checked and not yet connected.
pub(crate) struct Destination {
    url: Url,
    server: Server,
    /// How long the server may take to answer.
    timeout: Duration,
    /// How long an outage may last, if the user has said.
    give_up_after: Option<Duration>,
}

enum Server {
    Mqtt(Broker),
    #[cfg(feature = "kafka")]
    Kafka(crate::remote::kafka::Client),
    Http(http::Endpoint, Option<Notifying>),
}

/// What only an HTTP endpoint takes.
pub(crate) struct HttpOptions<'a> {
    /// The user's own prefix for the environment variables that hold credentials.
    pub(crate) environment: Option<&'a str>,
    pub(crate) headers: HeaderMap,
    pub(crate) notifying: Option<Notifying>,
}

impl Destination {
    pub(crate) fn new(
        url: Url,
        format: OutputFormat,
        HttpOptions { environment, headers, notifying }: HttpOptions<'_>,
        timeout: Duration,
        give_up_after: Option<Duration>,
    ) -> Result<Self, String> {
        let scheme = url.scheme()?;
        if format == OutputFormat::Parquet {
            return Err("Parquet is written only to files".into());
        }
        let server = match scheme {
            Scheme::Http if notifying.is_some() && format != OutputFormat::Jsonl => {
                return Err("messages are made from JSON, so they go with no other --format".into());
            }
            Scheme::Http => {
                Server::Http(http::Endpoint::new(&url, format, (environment, headers), timeout)?, notifying)
            }
            _ if environment.is_some() => {
                return Err("for a broker, give ?env= in place of --http-env".into());
            }
            Scheme::Mqtt => Server::Mqtt(mqtt::broker(&url)?),
            #[cfg(feature = "kafka")]
            Scheme::Kafka => Server::Kafka(kafka::client(&url, timeout)?),
        };
        Ok(Self { url, server, timeout, give_up_after })
    }

    /// The format that a URL's server expects.
    pub(crate) fn format(url: &Url) -> OutputFormat {
        match url.scheme() {
            Ok(Scheme::Http) if http::influx::is_write_api(url) => OutputFormat::LineProtocol,
            Ok(Scheme::Http) if url.path.trim_end_matches('/').ends_with("api/v1/write") => {
                OutputFormat::RemoteWrite
            }
            _ => OutputFormat::Jsonl,
        }
    }

    /// Whether a URL that [`format`](Self::format) takes for a webhook could as well expect line protocol.
    pub(crate) fn is_format_in_doubt(url: &Url) -> bool {
        url.scheme() == Ok(Scheme::Http)
            && http::influx::may_be_write_api(url)
            && Self::format(url) == OutputFormat::Jsonl
    }

    fn is_webhook(&self) -> bool {
        matches!(&self.server, Server::Http(endpoint, _) if endpoint.is_webhook())
    }

    /// Whether its receiver takes nothing but alerts.
    fn needs_events(&self) -> bool {
        matches!(
            self.server,
            Server::Http(_, Some(Notifying { message: Message::Alertmanager | Message::Slack, .. }))
        )
    }

    fn into_transport(self, sender: Sender, resumed: ResumedAlerts) -> Result<Box<dyn Transport>, String> {
        Ok(match self.server {
            Server::Mqtt(broker) => Box::new(mqtt::Publisher::new(broker, self.timeout)?),
            #[cfg(feature = "kafka")]
            Server::Kafka(client) => Box::new(kafka::Publisher::new(client, self.timeout)?),
            Server::Http(endpoint, None) => Box::new(endpoint),
            Server::Http(endpoint, Some(notifying)) => {
                Box::new(Notifier::new(endpoint, notifying, sender, resumed))
            }
        })
    }
}
