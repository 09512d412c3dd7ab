//! URLs against their own parts, and against the parser of the HTTP client that is given them.

use std::net::Ipv6Addr;
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;

use super::{Scheme, Url};
use crate::fuzzing::{damaged_text, fuzz};

const TOKENS: &[&[u8]] = &[
    b":",
    b"/",
    b"://",
    b"?",
    b"&",
    b"=",
    b"#",
    b"+",
    b"@",
    b",",
    b"[",
    b"]",
    b"%",
    b"%00",
    b"%ff",
    b"\\",
    b" ",
    b"\n",
    b"\xc3\xa9",
    b"65536",
];
const TEXT: &str = "[a-cé/?&=#+%@: ]{1,8}";

#[derive(Clone, Debug)]
struct Parts {
    scheme: String,
    host: String,
    port: Option<u16>,
    topic: String,
    parameters: Vec<(String, String)>,
}

impl Parts {
    fn text(&self) -> String {
        let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        // Levels and wildcards need no escapes in a topic.
        let topic = self.topic.replace('%', "%25").replace('?', "%3F");
        let host = if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() };
        let port = self.port.map_or(String::new(), |port| format!(":{port}"));
        let mut text = format!("{}://{host}{port}/{topic}", self.scheme);
        for (index, (name, value)) in self.parameters.iter().enumerate() {
            text += &format!("{}{}={}", if index == 0 { '?' } else { '&' }, encode(name), encode(value));
        }
        text
    }
}

fn parts() -> impl Strategy<Value = Parts> {
    let host =
        prop_oneof!["[a-c0-9][a-c0-9._-]{0,8}", any::<Ipv6Addr>().prop_map(|address| address.to_string())];
    ("(?i-u)mqtts?|https?", host, any::<Option<u16>>(), TEXT, prop::collection::vec((TEXT, TEXT), 0..3))
        .prop_map(|(scheme, host, port, topic, parameters)| Parts { scheme, host, port, topic, parameters })
}

fn parse(text: &str) -> Option<Url> {
    Url::of(Path::new(text))
}

#[test]
fn a_url_has_the_parts_that_it_was_made_of() {
    fuzz(parts(), |parts| {
        let url = parse(&parts.text()).unwrap();
        assert!(url.scheme().is_ok());
        assert_eq!(url.is_encrypted(), parts.scheme.ends_with(['s', 'S']));
        assert_eq!(url.host_and_port(), Ok((&*parts.host, parts.port)));
        assert_eq!((url.topic(), url.parameters()), (Ok(parts.topic), Ok(parts.parameters)));
    });
}

#[test]
fn a_damaged_url_names_the_host_that_the_http_client_would_call() {
    fuzz(damaged_text(parts().prop_map(|parts| parts.text()), TOKENS), |text| {
        let Some(url) = parse(&text) else { return };
        assert_eq!(parse(&url.revealed()).as_ref(), Some(&url));
        assert!(!url.topic().unwrap_or_default().contains(char::is_control));
        for (name, value) in url.parameters().unwrap_or_default() {
            assert!(!name.contains(char::is_control) && !value.contains(char::is_control));
        }
        if url.scheme() == Ok(Scheme::Http)
            && let Ok((host, port)) = url.host_and_port()
            && let Ok(uri) = url.revealed().parse::<ureq::http::Uri>()
        {
            assert_eq!((uri.host().unwrap().trim_matches(['[', ']']), uri.port_u16()), (host, port));
        }
    });
}

#[test]
fn no_login_query_or_webhook_path_is_ever_shown() {
    let login = prop_oneof![Just(String::new()), "[a-c]{0,2}:[0-9a/?#@:]{0,3}SECRET[0-9a/?#@:]{0,2}@"];
    fuzz(("mqtts?|https?|kafka|ftp", login, "h(:1883)?", "[a/@]{0,3}"), |(scheme, login, host, path)| {
        let path = if scheme.starts_with("http") { format!("{path}SECRET") } else { path };
        let url = parse(&format!("{scheme}://{login}{host}/{path}?token=SECRET")).unwrap();
        // A password of digits and then a slash makes a well-formed port and topic, which nothing can tell from one.
        let is_ambiguous = login.split_once('/').is_some_and(|(host, _)| {
            host.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
        });
        assert!(is_ambiguous || !format!("{url} {url:?} {:?}", url.scheme()).contains("SECRET"));
    });
}
