//! The address of a broker's topic, or of an HTTP endpoint.
//!
//! `#` and `+` are MQTT's wildcards and Kafka takes a list of hosts, so this is not the web's grammar:
//! there is no fragment, and `+` is never a space.

use std::fmt;
use std::path::Path;

use percent_encoding::percent_decode_str;

use super::{host, mqtt};

const KAFKA_PORT: u16 = 9092;

/// A URL whose `Display` and `Debug` leave out anything that could be a secret.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Url {
    scheme: String,
    /// A host with perhaps a port, or several such with commas between.
    pub(crate) hosts: String,
    /// The path, without its first slash.
    pub(crate) path: String,
    query: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    Mqtt,
    #[cfg(feature = "kafka")]
    Kafka,
    Http,
}

impl Url {
    /// Splits the name of an input or an output into a URL's parts. Gives `None` for the name of a file.
    pub(crate) fn of(name: &Path) -> Option<Self> {
        let (scheme, rest) = name.to_str()?.split_once("://")?;
        // A single letter is a Windows drive.
        if scheme.len() <= 1 || !scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+') {
            return None;
        }
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        Some(Self {
            scheme: scheme.to_ascii_lowercase(),
            hosts: hosts.into(),
            path: path.into(),
            query: query.into(),
        })
    }

    /// The protocol to speak. Fails for a URL that this build cannot reach, or that holds credentials.
    pub(crate) fn scheme(&self) -> Result<Scheme, String> {
        if self.hosts.contains('@') {
            return Err("credentials come from the environment, and have no place in a URL".into());
        }
        if !self.has_plain_hosts() {
            return Err("expected a host and perhaps a port, such as localhost:1883".into());
        }
        match &*self.scheme {
            "mqtt" | "mqtts" => Ok(Scheme::Mqtt),
            #[cfg(feature = "kafka")]
            "kafka" => Ok(Scheme::Kafka),
            #[cfg(not(feature = "kafka"))]
            "kafka" => Err("this build has no Kafka client; build it with --features kafka".into()),
            "http" | "https" => Ok(Scheme::Http),
            _ => {
                Err("a URL starts with mqtt://, mqtts:// or kafka://, or for output http:// or https://"
                    .into())
            }
        }
    }

    pub(crate) fn is_encrypted(&self) -> bool {
        matches!(&*self.scheme, "mqtts" | "https")
    }

    fn has_plain_hosts(&self) -> bool {
        self.hosts.split(',').all(|host| host_and_port(host).is_some())
    }

    pub(crate) fn host_and_port(&self) -> Result<(&str, Option<u16>), String> {
        host_and_port(&self.hosts).ok_or_else(|| "expected one host".into())
    }

    pub(crate) fn topic(&self) -> Result<String, String> {
        if self.path.is_empty() { Err("it needs a topic after the host".into()) } else { decode(&self.path) }
    }

    /// The names and values after the `?`, decoded.
    pub(crate) fn parameters(&self) -> Result<Vec<(String, String)>, String> {
        let mut parameters = Vec::new();
        for pair in self.query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            parameters.push((decode(name)?, decode(value)?));
        }
        Ok(parameters)
    }

    /// The last value of a parameter, if the URL has it.
    pub(crate) fn parameter(&self, name: &str) -> Option<String> {
        let (_, value) = self.parameters().ok()?.into_iter().rfind(|(other, _)| other == name)?;
        Some(value)
    }

    /// The whole URL, secrets included.
    pub(crate) fn revealed(&self) -> String {
        let Self { scheme, hosts, path, query } = self;
        format!("{scheme}://{hosts}/{path}{}{query}", if query.is_empty() { "" } else { "?" })
    }

    /// Whether a job that reads this URL would be given what it writes to `output`.
    pub(crate) fn subscribes_to(&self, output: &Self) -> bool {
        let (Ok(filter), Ok(topic)) = (self.topic(), output.topic()) else { return false };
        mqtt::matches(&filter, &topic) && self.is_same_broker(output)
    }

    /// Whether both URLs lead to one broker or cluster, however they spell it. This may look up host names.
    pub(crate) fn is_same_broker(&self, other: &Self) -> bool {
        let scheme = self.scheme();
        if scheme != other.scheme() || matches!(scheme, Err(_) | Ok(Scheme::Http)) {
            return false;
        }
        // One address may serve many brokers, which TLS tells apart by name. Kafka's URLs do not show TLS.
        let names_matter = self.scheme != "mqtt" && other.scheme != "mqtt";
        // A host's two standard ports are the plain and the encrypted way to one broker.
        let is_standard_pair = |first, second| {
            self.scheme != other.scheme && first == self.default_port() && second == other.default_port()
        };
        for (host, port) in self.addresses() {
            for (other_host, other_port) in other.addresses() {
                if (port == other_port || is_standard_pair(port, other_port))
                    && host::is_same(host, other_host, names_matter)
                {
                    return true;
                }
            }
        }
        false
    }

    /// Whether the URL means another server on every machine, as `localhost` does.
    pub(crate) fn is_loopback(&self) -> bool {
        self.addresses().any(|(host, _)| host::is_loopback(host))
    }

    /// Each of a broker's hosts, with its port.
    fn addresses(&self) -> impl Iterator<Item = (&str, u16)> {
        let hosts = self.hosts.split(',').filter_map(host_and_port);
        hosts.map(|(host, port)| (host, port.unwrap_or(self.default_port())))
    }

    fn default_port(&self) -> u16 {
        match &*self.scheme {
            "mqtt" => mqtt::PLAIN_PORT,
            "mqtts" => mqtt::TLS_PORT,
            _ => KAFKA_PORT,
        }
    }
}

/// Splits `host` or `host:port`. An IPv6 address loses its brackets.
fn host_and_port(text: &str) -> Option<(&str, Option<u16>)> {
    let (host, port) = match text.strip_prefix('[') {
        Some(rest) => rest.split_once(']')?,
        None => text.split_at(text.find(':').unwrap_or(text.len())),
    };
    let port = if port.is_empty() { None } else { Some(port.strip_prefix(':')?.parse().ok()?) };
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte);
    (!host.is_empty() && host.bytes().all(is_plain)).then_some((host, port))
}

fn decode(text: &str) -> Result<String, String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) if !decoded.contains(char::is_control) => Ok(decoded.into_owned()),
        _ => Err("it must be UTF-8 without control characters".into()),
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scheme, hosts, path, .. } = self;
        match self.scheme() {
            // A webhook's path is often its secret.
            Ok(Scheme::Http) => write!(f, "{scheme}://{hosts}"),
            Ok(_) => write!(f, "{scheme}://{hosts}/{path}"),
            Err(_) => write!(f, "{scheme}://..."),
        }
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        Url::of(Path::new(text)).unwrap()
    }

    #[test]
    fn wildcards_are_part_of_the_topic() {
        let url = url("MQTT://[::1]:1884/a%3Fb/+/#?client-id=x+y");
        assert_eq!(url.host_and_port(), Ok(("::1", Some(1884))));
        assert_eq!(url.topic().unwrap(), "a?b/+/#");
        assert_eq!(url.parameters().unwrap(), [("client-id".into(), "x+y".into())]);
        assert_eq!(Url::of(Path::new("data/a://b")), None);
    }

    #[test]
    fn a_broker_is_known_under_any_spelling() {
        let local = url("mqtt://127.0.0.1/t");
        for same in ["localhost:1883", "LocalHost.", "[::1]", "0.0.0.0", "[::ffff:127.0.0.1]:1883"] {
            assert!(local.is_same_broker(&url(&format!("mqtt://{same}/u"))), "{same}");
        }
        assert!(local.is_same_broker(&url("mqtts://localhost/t")));
        for other in
            ["mqtt://localhost:1884", "mqtts://localhost:8884", "mqtt://127.0.0.2", "http://localhost:1883"]
        {
            assert!(!local.is_same_broker(&url(other)), "{other}");
        }
    }

    #[test]
    fn it_shows_no_secret() {
        for text in
            ["mqtt://u:secret@h/t", "mqtt://u:secret/1@h/t", "https://h/secret", "mqtt://h/t?p=secret"]
        {
            assert!(!format!("{0} {0:?} {1:?}", url(text), url(text).scheme()).contains("secret"), "{text}");
        }
    }
}
