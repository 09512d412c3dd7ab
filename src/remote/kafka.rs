//! The settings of a Kafka client, and what it reports.

use std::sync::Mutex;

use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, ClientContext};

use super::{Environment, RemoteError, Url};

const MAX_TOPIC_BYTES: usize = 249;
/// How the names of librdkafka's settings end if they may hold a secret.
const SECRET_SUFFIXES: [&str; 5] = ["password", "secret", "passphrase", "key.pem", ".config"];

/// A topic, and the settings with which to reach it. The type has no `Debug`, because it holds passwords.
pub(crate) struct Client {
    pub(crate) topic: String,
    pub(crate) config: ClientConfig,
}

/// Settings that a source or a sink brings, by librdkafka's names.
pub(crate) struct Role<'a> {
    /// The settings that the user may override.
    pub(crate) defaults: &'a [(&'a str, &'a str)],
    /// The settings on which delivery guarantees rest, and which the user may not change.
    pub(crate) fixed: &'a [(&'a str, &'a str)],
    /// The names of parameters that are not for librdkafka.
    pub(crate) own: &'a [&'a str],
}

impl Client {
    /// Checks the settings, without connecting. The URL overrides the environment, which overrides the
    /// role's defaults. Also returns the role's own parameters.
    pub(crate) fn new(url: &Url, role: &Role<'_>) -> Result<(Self, Vec<(String, String)>), String> {
        let topic = url.topic()?;
        if !is_valid_topic(&topic) {
            return Err("a topic's name has up to 249 letters, digits, dots, dashes and underscores".into());
        }
        let mut environment = Environment::new("KERNELFLOW_KAFKA");
        let mut own = Vec::new();
        let mut from_url = Vec::new();
        for (name, value) in url.parameters()? {
            if name == "env" {
                environment = Environment::chosen(&value)?;
            } else if role.own.contains(&&*name) {
                own.push((name, value));
            } else if SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(*suffix)) {
                let variable = environment.full_name(&name.to_uppercase().replace('.', "_"));
                return Err(format!("{name} has no place in a URL; set {variable}"));
            } else {
                from_url.push((name, value));
            }
        }
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &url.hosts).set("client.id", "kernelflow");
        for &(name, value) in role.defaults.iter().chain(role.fixed) {
            config.set(name, value);
        }
        let mut from_environment = Vec::new();
        for name in environment.names() {
            if let Some(value) = environment.get(&name)? {
                from_environment.push((name.to_lowercase().replace('_', "."), value));
            }
        }
        for (name, value) in from_environment.into_iter().chain(from_url) {
            if role.fixed.iter().any(|(fixed, _)| *fixed == name.trim_start_matches("topic.")) {
                return Err(format!("{name} cannot be changed, because no record may be lost unnoticed"));
            }
            config.set(name, value);
        }
        config.create_native_config().map_err(describe)?;
        Ok((Self { topic, config }, own))
    }
}

fn is_valid_topic(topic: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    topic.len() <= MAX_TOPIC_BYTES && topic.bytes().all(is_allowed)
}

/// An error's text without the value of a setting, which the crate's own text would add.
pub(crate) fn describe(error: KafkaError) -> String {
    match error {
        KafkaError::ClientConfig(_, description, ..) => description,
        error => error.rdkafka_error_code().map_or_else(|| error.to_string(), |code| code.to_string()),
    }
}

/// Classifies an error by its code: wrong credentials, rights or names are refusals.
pub(crate) fn fault(code: Code, text: String) -> RemoteError {
    match code {
        Code::Authentication
        | Code::SaslAuthenticationFailed
        | Code::SSL
        | Code::TopicAuthorizationFailed
        | Code::ClusterAuthorizationFailed
        | Code::InvalidTopic => RemoteError::Refusal(text),
        _ => RemoteError::Outage(text),
    }
}

/// Keeps librdkafka's latest reported error, which says more than the time-out that follows from it.
#[derive(Default)]
pub(crate) struct LastError(Mutex<Option<RemoteError>>);

impl LastError {
    pub(crate) fn take(&self) -> Option<RemoteError> {
        self.0.lock().ok()?.take()
    }

    /// The more telling of `error` and the latest reported error. The reported one is preferred, unless
    /// it is an outage and `error` is a refusal.
    pub(crate) fn explain(&self, error: KafkaError) -> RemoteError {
        let code = error.rdkafka_error_code().unwrap_or(Code::Unknown);
        match (fault(code, describe(error)), self.take()) {
            (RemoteError::Outage(_), Some(reported)) | (_, Some(reported @ RemoteError::Refusal(_))) => {
                reported
            }
            (fault, _) => fault,
        }
    }
}

impl ClientContext for LastError {
    fn error(&self, error: KafkaError, reason: &str) {
        // That all brokers are down follows from an error about the last of them, which says more.
        if let (Some(code), Ok(mut latest)) = (error.rdkafka_error_code(), self.0.lock())
            && (latest.is_none() || code != Code::AllBrokersDown)
        {
            *latest = Some(fault(code, reason.to_owned()));
        }
    }
}

impl ConsumerContext for LastError {}
