//! Where a broker is, and the settings with which to connect to it.

use std::sync::Arc;

use rumqttc_v5::mqttbytes::v5::ConnectAuth;
use rustls::ClientConfig;

use crate::remote::{Environment, Url, tls};

pub(in crate::remote) const PLAIN_PORT: u16 = 1883;
pub(in crate::remote) const TLS_PORT: u16 = 8883;
const DEFAULT_KEEP_ALIVE_SECONDS: u16 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Version {
    /// 3.1.1
    Three,
    Five,
}

/// A topic, and the settings with which to reach it. The type has no `Debug`, because it holds a password.
pub(crate) struct Broker {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) tls: Option<Arc<ClientConfig>>,
    pub(super) credentials: ConnectAuth,
    pub(super) environment: Environment,
    /// The keep-alive interval to ask for, in seconds.
    pub(crate) keep_alive: u16,
    /// The only version of the protocol to speak, if the user has chosen one.
    pub(super) version: Option<Version>,
    pub(crate) client_id: Option<String>,
    pub(crate) topic: String,
}

impl Broker {
    /// Checks the settings, without connecting. Also returns those of the URL's parameters whose names
    /// are among the caller's `own`.
    pub(crate) fn new(url: &Url, own: &[&str]) -> Result<(Self, Vec<(String, String)>), String> {
        let mut environment = Environment::new("KERNELFLOW_MQTT");
        let mut keep_alive = DEFAULT_KEEP_ALIVE_SECONDS;
        let mut client_id = None;
        let mut version = None;
        let mut own_parameters = Vec::new();
        for (name, value) in url.parameters()? {
            match (&*name, &*value) {
                ("env", prefix) => environment = Environment::chosen(prefix)?,
                ("client-id", "") => return Err("client-id must not be empty".into()),
                ("client-id", _) => client_id = Some(value),
                ("keep-alive", seconds) => {
                    let seconds = seconds.parse().ok().filter(|&seconds| seconds > 0);
                    keep_alive = seconds.ok_or("keep-alive is a number of seconds from 1 to 65535")?;
                }
                ("version", "5") => version = Some(Version::Five),
                ("version", "3.1.1") => version = Some(Version::Three),
                ("version", _) => return Err("version is 5 or 3.1.1".into()),
                _ if own.contains(&&*name) => own_parameters.push((name, value)),
                _ => {
                    let known = [&["client-id", "env", "keep-alive", "version"], own].concat().join(", ");
                    return Err(format!("it has the parameter {name:?}; those known are {known}"));
                }
            }
        }
        let (host, port) = url.host_and_port()?;
        let credentials = credentials(&environment)?;
        let port = port.unwrap_or(if url.is_encrypted() { TLS_PORT } else { PLAIN_PORT });
        let tls = if url.is_encrypted() { Some(tls::client(&environment)?) } else { None };
        let topic = url.topic()?;
        let is_too_long = |text: &str| text.len() > u16::MAX.into();
        if is_too_long(&topic) || client_id.as_deref().is_some_and(is_too_long) {
            return Err("a topic or a client id has at most 65535 bytes".into());
        }
        let host = host.to_owned();
        let broker =
            Self { host, port, tls, credentials, environment, keep_alive, version, client_id, topic };
        Ok((broker, own_parameters))
    }

    /// The client id that the user gave, or else one made from `number`. That has 23 letters and digits,
    /// which every broker must accept.
    pub(crate) fn client_id_or(&self, number: u64) -> String {
        self.client_id.clone().unwrap_or_else(|| format!("kernelflow{:013x}", number >> 12))
    }
}

fn credentials(environment: &Environment) -> Result<ConnectAuth, String> {
    match (environment.get("USERNAME")?, environment.get("PASSWORD")?) {
        (None, None) => Ok(ConnectAuth::None),
        (None, Some(_)) => Err(format!("a password needs {}", environment.full_name("USERNAME"))),
        (Some(username), None) => Ok(ConnectAuth::Username { username }),
        (Some(username), Some(password)) => {
            Ok(ConnectAuth::UsernamePassword { username, password: password.into() })
        }
    }
}
