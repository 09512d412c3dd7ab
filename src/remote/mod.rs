//! What sources and sinks share in order to talk to brokers and servers.

mod contact;
mod environment;
#[cfg(feature = "kafka")]
pub(crate) mod kafka;
pub(crate) mod mqtt;
pub(crate) mod tls;
mod url;

pub(crate) use contact::{Contact, Fault, Remark};
pub(crate) use environment::Environment;
pub(crate) use url::{Scheme, Url};
