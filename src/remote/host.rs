//! Whether two names or addresses stand for one machine.

use std::net::{IpAddr, Ipv4Addr, ToSocketAddrs};

const LOCALHOST: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// Whether both hosts lead to one address. A name that cannot be looked up is the same only as itself.
/// If `names_matter`, two names of other machines differ even if they share an address.
pub(super) fn is_same(first: &str, second: &str, names_matter: bool) -> bool {
    let [first, second] = [first, second].map(normal_form);
    if first == second {
        return true;
    }
    let are_names = first.parse::<IpAddr>().is_err() && second.parse::<IpAddr>().is_err();
    let others = addresses(&second);
    let is_telling = |address: &IpAddr| *address == LOCALHOST || !(names_matter && are_names);
    addresses(&first).iter().any(|address| others.contains(address) && is_telling(address))
}

/// Whether a host is whichever machine names it. This looks nothing up.
pub(super) fn is_loopback(host: &str) -> bool {
    let host = normal_form(host);
    host == "localhost" || host.parse().is_ok_and(|address| canonical(address).is_loopback())
}

fn normal_form(host: &str) -> String {
    host.trim_end_matches('.').to_ascii_lowercase()
}

/// A host's addresses, with `LOCALHOST` among them if it is this machine.
fn addresses(host: &str) -> Vec<IpAddr> {
    if let Ok(address) = host.parse() {
        return vec![canonical(address)];
    }
    if host == "localhost" {
        return vec![LOCALHOST];
    }
    let found = (host, 0).to_socket_addrs().into_iter().flatten();
    let mut addresses = Vec::from_iter(found.map(|socket| canonical(socket.ip())));
    if gethostname::gethostname().eq_ignore_ascii_case(host) {
        addresses.push(LOCALHOST);
    }
    addresses
}

/// One form for the addresses that reach a server at `localhost`. Others, such as 127.0.0.2, may reach another.
fn canonical(address: IpAddr) -> IpAddr {
    let address = address.to_canonical();
    if address.is_unspecified() || (address.is_ipv6() && address.is_loopback()) { LOCALHOST } else { address }
}
