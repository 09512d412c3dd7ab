//! What sources and sinks share in order to talk to brokers and servers.

mod environment;
#[cfg(test)]
mod fuzz;
mod host;
#[cfg(feature = "kafka")]
pub(crate) mod kafka;
pub(crate) mod mqtt;
pub(crate) mod proxy;
mod retry;
pub(crate) mod tls;
mod url;

pub(crate) use environment::Environment;
pub(crate) use retry::{RemoteError, RetryPolicy};
pub(crate) use url::{Scheme, Url};
