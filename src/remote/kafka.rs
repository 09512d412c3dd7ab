//! The settings of a Kafka client, and what it reports.

use std::sync::Mutex;

use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, ClientContext};

use super::{Environment, Fault, Url};

/// It has no `Debug`, because it holds passwords.
pub(crate) struct Client {
    pub(crate) topic: String,
    pub(crate) config: ClientConfig,
}

/// Settings that a source or a sink brings, by librdkafka's names.
pub(crate) struct Role<'a> {
    pub(crate) defaults: &'a [(&'a str, &'a str)],
    /// Its guarantees rest on these.
    pub(crate) fixed: &'a [(&'a str, &'a str)],
    /// The names of parameters that are not for librdkafka.
    pub(crate) own: &'a [&'a str],
}

impl Client {
    /// It connects to nothing. Also returns the role's own parameters.
    pub(crate) fn new(url: &Url, role: &Role<'_>) -> Result<(Self, Vec<(String, String)>), String> {
        let topic = url.topic()?;
        if topic.len() > 249
            || !topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        {
            return Err("a topic's name has up to 249 letters, digits, dots, dashes and underscores".into());
        }
        let (mut environment, mut own, mut given) =
            (Environment::new("KERNELFLOW_KAFKA"), Vec::new(), Vec::new());
        for (name, value) in url.parameters()? {
            if name == "env" {
                environment = Environment::chosen(&value)?;
            } else if role.own.contains(&&*name) {
                own.push((name, value));
            } else if ["password", "secret", "passphrase", "key.pem", ".config"]
                .iter()
                .any(|end| name.ends_with(end))
            {
                let variable = environment.full_name(&name.to_uppercase().replace('.', "_"));
                return Err(format!("{name} has no place in a URL; set {variable}"));
            } else {
                given.push((name, value));
            }
        }
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &url.hosts).set("client.id", "kernelflow");
        role.defaults.iter().chain(role.fixed).for_each(|&(name, value)| _ = config.set(name, value));
        let mut settings = Vec::new();
        for name in environment.names() {
            settings
                .extend(environment.get(&name)?.map(|value| (name.to_lowercase().replace('_', "."), value)));
        }
        for (name, value) in settings.into_iter().chain(given) {
            if role.fixed.iter().any(|(fixed, _)| *fixed == name.trim_start_matches("topic.")) {
                return Err(format!("{name} cannot be changed, because no record may be lost unnoticed"));
            }
            config.set(name, value);
        }
        config.create_native_config().map_err(describe)?;
        Ok((Self { topic, config }, own))
    }
}

/// Without the value of a setting, which the crate's own text would add.
pub(crate) fn describe(error: KafkaError) -> String {
    match error {
        KafkaError::ClientConfig(_, description, ..) => description,
        error => error.rdkafka_error_code().map_or_else(|| error.to_string(), |code| code.to_string()),
    }
}

pub(crate) fn fault(code: Code, text: String) -> Fault {
    match code {
        Code::Authentication
        | Code::SaslAuthenticationFailed
        | Code::SSL
        | Code::TopicAuthorizationFailed
        | Code::ClusterAuthorizationFailed
        | Code::InvalidTopic => Fault::Refusal(text),
        _ => Fault::Outage(text),
    }
}

/// Keeps librdkafka's latest complaint, which says more than the time-out that follows from it.
#[derive(Default)]
pub(crate) struct Complaints(Mutex<Option<Fault>>);

impl Complaints {
    pub(crate) fn take(&self) -> Option<Fault> {
        self.0.lock().ok()?.take()
    }

    pub(crate) fn explain(&self, error: KafkaError) -> Fault {
        let code = error.rdkafka_error_code().unwrap_or(Code::Unknown);
        match (fault(code, describe(error)), self.take()) {
            (Fault::Outage(_), Some(complaint)) | (_, Some(complaint @ Fault::Refusal(_))) => complaint,
            (fault, _) => fault,
        }
    }
}

impl ClientContext for Complaints {
    fn error(&self, error: KafkaError, reason: &str) {
        // That all brokers are down follows from a complaint about the last of them.
        if let (Some(code), Ok(mut latest)) = (error.rdkafka_error_code(), self.0.lock())
            && (latest.is_none() || code != Code::AllBrokersDown)
        {
            *latest = Some(fault(code, reason.to_owned()));
        }
    }
}

impl ConsumerContext for Complaints {}
