//! The address of a broker's topic, or of an HTTP endpoint.
//!
//! `#` and `+` are MQTT's wildcards and Kafka takes a list of hosts, so this is not the web's grammar:
//! there is no fragment, and `+` is never a space.

use std::fmt;
use std::path::Path;

use percent_encoding::percent_decode_str;

/// It shows itself without anything that could be a secret.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Url {
    scheme: String,
    pub(crate) hosts: String,
    /// Without its first slash.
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
    /// `None` for the name of a file.
    pub(crate) fn of(name: &Path) -> Option<Self> {
        let (scheme, rest) = name.to_str()?.split_once("://")?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        (scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+')).then(
            || Self {
                scheme: scheme.to_ascii_lowercase(),
                hosts: hosts.into(),
                path: path.into(),
                query: query.into(),
            },
        )
    }

    /// Fails for one that nothing here can reach.
    pub(crate) fn scheme(&self) -> Result<Scheme, String> {
        if self.hosts.contains('@') {
            return Err("credentials come from the environment, and have no place in a URL".into());
        } else if !self.has_plain_hosts() {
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

    /// The names and values after its `?`.
    pub(crate) fn parameters(&self) -> Result<Vec<(String, String)>, String> {
        let pair = |pair: &str| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            Ok((decode(name)?, decode(value)?))
        };
        self.query.split('&').filter(|pair| !pair.is_empty()).map(pair).collect()
    }

    /// All of it, secrets included.
    pub(crate) fn revealed(&self) -> String {
        let Self { scheme, hosts, path, query } = self;
        format!("{scheme}://{hosts}/{path}{}{query}", if query.is_empty() { "" } else { "?" })
    }

    /// Whether a job that reads this would be given what it writes to `output`.
    pub(crate) fn hears(&self, output: &Self) -> bool {
        let topics = self.topic().ok().zip(output.topic().ok());
        (&self.scheme, &self.hosts) == (&output.scheme, &output.hosts)
            && topics.is_some_and(|(filter, topic)| super::mqtt::matches(&filter, &topic))
    }
}

/// An IPv6 address loses its brackets.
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
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains(char::is_control));
    decoded.map(Into::into).ok_or_else(|| "it must be UTF-8 without control characters".into())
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
    fn it_shows_no_secret() {
        for text in
            ["mqtt://u:secret@h/t", "mqtt://u:secret/1@h/t", "https://h/secret", "mqtt://h/t?p=secret"]
        {
            assert!(!format!("{0} {0:?} {1:?}", url(text), url(text).scheme()).contains("secret"), "{text}");
        }
    }
}
