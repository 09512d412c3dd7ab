//! The proxy for a URL, chosen from the environment by curl's rules.
//!
//! ureq's own choice differs: it takes the first variable that is set, whatever the URL's scheme.

use std::net::IpAddr;

use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

/// The port of a plain proxy that names none.
const DEFAULT_PORT: u16 = 1080;

/// A proxy, and the variable that named it.
pub(crate) struct ChosenProxy {
    pub(crate) proxy: Proxy,
    pub(crate) variable: &'static str,
}

/// The proxy for a `host`, if any. `variable` gives an environment variable's value.
pub(crate) fn choose(
    host: &str,
    is_encrypted: bool,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<ChosenProxy>, String> {
    let first_set = |names: &[&'static str]| {
        names.iter().find_map(|&name| Some((name, variable(name).filter(|value| !value.is_empty())?)))
    };
    if first_set(&["no_proxy", "NO_PROXY"]).is_some_and(|(_, list)| is_exempt(host, &list)) {
        return Ok(None);
    }
    // `HTTP_PROXY` is left out, because a web server sets it for its programs from a request's header.
    let names: &[&str] = if is_encrypted {
        &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]
    } else {
        &["http_proxy", "all_proxy", "ALL_PROXY"]
    };
    let Some((variable, value)) = first_set(names) else { return Ok(None) };
    // The value is never shown, as it may hold a password.
    match parse(&value) {
        Some(proxy) => Ok(Some(ChosenProxy { proxy, variable })),
        None => Err(format!("{variable} must name an http:// or https:// proxy; or add {host} to no_proxy")),
    }
}

fn parse(value: &str) -> Option<Proxy> {
    let (scheme, rest) = value.split_once("://").unwrap_or(("http", value));
    let uri: Uri = format!("{scheme}://{rest}").parse().ok()?;
    let proxy = Proxy::new(&uri.to_string()).ok()?;
    match proxy.protocol() {
        ProxyProtocol::Http if uri.port().is_none() => {
            Proxy::new(&format!("http://{}:{DEFAULT_PORT}", uri.authority()?)).ok()
        }
        ProxyProtocol::Http | ProxyProtocol::Https => Some(proxy),
        _ => None,
    }
}

/// Whether a `no_proxy` list covers a host: as `*`, by a domain that it is in, or by a range that has its address.
fn is_exempt(host: &str, list: &str) -> bool {
    let mut entries = list.split([',', ' ', '\t']).filter(|entry| !entry.is_empty());
    match host.parse() {
        _ if list == "*" => true,
        Ok(address) => entries.any(|range| is_in_range(address, range)),
        Err(_) => entries.any(|domain| is_in_domain(host, domain)),
    }
}

fn is_in_domain(host: &str, domain: &str) -> bool {
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    let domain = domain.trim_matches('.').to_ascii_lowercase();
    host == domain || host.ends_with(&format!(".{domain}"))
}

/// `range` is an address, perhaps with the length of a prefix: `10.0.0.0/8`.
fn is_in_range(address: IpAddr, range: &str) -> bool {
    let (network, prefix) = range.split_once('/').unwrap_or((range, "128"));
    let (Ok(network), Ok(prefix)) = (network.parse(), prefix.parse::<u32>()) else { return false };
    // The leading zeros of the difference are the bits that the two share.
    match (address, network) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= prefix.min(32),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= prefix,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The proxy's host and port for `example.org`, under variables given as `NAME=VALUE` with spaces between.
    fn chosen(is_encrypted: bool, variables: &str) -> Result<Option<String>, String> {
        let variable = |name: &str| {
            variables.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        let chosen = choose("example.org", is_encrypted, variable)?;
        Ok(chosen.map(|ChosenProxy { proxy, .. }| format!("{}:{}", proxy.host(), proxy.port())))
    }

    #[test]
    fn each_scheme_has_its_own_variables() {
        for (is_encrypted, variables, proxy) in [
            (false, "HTTPS_PROXY=a:1 HTTP_PROXY=b:2", None),
            (false, "ALL_PROXY=a:1 http_proxy=http://ann:secret@b/", Some("b:1080")),
            (false, "http_proxy= ALL_PROXY=https://a", Some("a:443")),
            (true, "http_proxy=a:1", None),
            (true, "all_proxy=a:1 HTTPS_PROXY=b:2 https_proxy=c:3", Some("c:3")),
            (true, "https_proxy=socks5://a:1 NO_PROXY=example.org", None),
        ] {
            assert_eq!(chosen(is_encrypted, variables).unwrap().as_deref(), proxy, "{variables}");
        }
        let problem = chosen(true, "ALL_PROXY=socks5://ann:secret@a:1").unwrap_err();
        assert!(problem.starts_with("ALL_PROXY") && !problem.contains("secret"));
    }

    #[test]
    fn no_proxy_has_domains_and_ranges() {
        for (host, list, expected) in [
            ("a.Example.org", "localhost, example.org", true),
            ("example.org", ".example.org", true),
            ("badexample.org", "example.org", false),
            ("example.org", "*", true),
            ("example.org", "*.org", false),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("11.1.2.3", "10.0.0.0/8,2.3,11.1.2.4", false),
            ("127.0.0.1", "::1,127.0.0.1", true),
            ("::1", "::1", true),
        ] {
            assert_eq!(is_exempt(host, list), expected, "{host} in {list}");
        }
    }
}
