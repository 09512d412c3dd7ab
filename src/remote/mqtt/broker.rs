//! Where a broker is, and what it is told at the door.

use std::sync::Arc;

use rumqttc_v5::mqttbytes::v5::ConnectAuth;
use rustls::ClientConfig;

use super::packet::Version;
use crate::remote::{Environment, Url, tls};

/// It has no `Debug`, because it holds a password.
pub(crate) struct Broker {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) tls: Option<Arc<ClientConfig>>,
    pub(super) credentials: ConnectAuth,
    pub(super) environment: Environment,
    /// In seconds.
    pub(super) keep_alive: u16,
    /// Those to try, in order.
    pub(super) versions: &'static [Version],
    pub(crate) client_id: Option<String>,
    pub(crate) topic: String,
}

impl Broker {
    /// Also returns those of the URL's parameters whose names are among the caller's `own`.
    pub(crate) fn new(url: &Url, own: &[&str]) -> Result<(Self, Vec<(String, String)>), String> {
        let (mut environment, mut others) = (Environment::new("KERNELFLOW_MQTT"), Vec::new());
        let (mut keep_alive, mut client_id, mut versions) = (30, None, &[Version::Five, Version::Three][..]);
        for (name, value) in url.parameters()? {
            match (&*name, &*value) {
                ("env", prefix) => environment = Environment::chosen(prefix)?,
                ("client-id", "") => return Err("client-id must not be empty".into()),
                ("client-id", _) => client_id = Some(value),
                ("keep-alive", seconds) => {
                    let seconds = seconds.parse().ok().filter(|&seconds| seconds > 0);
                    keep_alive = seconds.ok_or("keep-alive is a number of seconds from 1 to 65535")?;
                }
                ("version", "5") => versions = &[Version::Five],
                ("version", "3.1.1") => versions = &[Version::Three],
                ("version", _) => return Err("version is 5 or 3.1.1".into()),
                _ if own.contains(&&*name) => others.push((name, value)),
                _ => {
                    let known = [&["client-id", "env", "keep-alive", "version"], own].concat().join(", ");
                    return Err(format!("it has the parameter {name:?}; those known are {known}"));
                }
            }
        }
        let (host, port) = url.host_and_port()?;
        let credentials = match (environment.get("USERNAME")?, environment.get("PASSWORD")?) {
            (None, None) => ConnectAuth::None,
            (None, Some(_)) => return Err(format!("a password needs {}", environment.full_name("USERNAME"))),
            (Some(username), None) => ConnectAuth::Username { username },
            (Some(username), Some(password)) => {
                ConnectAuth::UsernamePassword { username, password: password.into() }
            }
        };
        let broker = Self {
            host: host.into(),
            port: port.unwrap_or(if url.is_encrypted() { 8883 } else { 1883 }),
            tls: url.is_encrypted().then(|| tls::client(&environment)).transpose()?,
            credentials,
            environment,
            keep_alive,
            versions,
            client_id,
            topic: url.topic()?,
        };
        if broker.client_id.iter().chain([&broker.topic]).any(|text| text.len() > u16::MAX.into()) {
            return Err("a topic or a client id has at most 65535 bytes".into());
        }
        Ok((broker, others))
    }
}
