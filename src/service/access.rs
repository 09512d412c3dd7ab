//! Who may use the service: whoever has the token or, without one, programs on this machine and
//! the service's own pages.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::State;
use super::failure::{Failure, Outcome};

/// The environment variable that holds the bearer token.
const TOKEN: &str = "KERNELFLOW_TOKEN";

/// The token's digest, so that a comparison tells nothing of its length.
pub(super) struct Access(Option<[u8; 32]>);

impl Access {
    pub(super) fn new(is_loopback: bool) -> Result<Self, String> {
        match std::env::var_os(TOKEN).unwrap_or_default().into_encoded_bytes().trim_ascii() {
            [] if is_loopback => Ok(Self(None)),
            [] => Err(format!("off loopback, the service needs a bearer token in {TOKEN}")),
            token if token.iter().all(u8::is_ascii_graphic) => Ok(Self(Some(Sha256::digest(token).into()))),
            _ => Err(format!("{TOKEN} must be printable ASCII, without spaces")),
        }
    }

    fn check(&self, headers: &HeaderMap) -> Result<(), Failure> {
        let text = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or("?"));
        if let Some(digest) = &self.0 {
            let given = text("authorization").and_then(|value| value.split_once(' '));
            let token = given
                .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
                .map_or("", |given| given.1.trim());
            return match Sha256::digest(token).ct_eq(digest).into() {
                true => Ok(()),
                false => {
                    Err(Failure::new(StatusCode::UNAUTHORIZED, "send the token as Authorization: Bearer"))
                }
            };
        }
        let (host, forbid) = (text("host"), |why: &str| Err(Failure::new(StatusCode::FORBIDDEN, why)));
        // Another site can point its own name at this machine, which makes it the same origin.
        if !host.is_none_or(names_loopback) {
            return forbid(&format!(
                "without a token in {TOKEN}, the host must be localhost or a loopback address"
            ));
        }
        let is_own_origin = text("origin")
            .is_none_or(|origin| origin.strip_prefix("http://").is_some_and(|own| Some(own) == host));
        match text("sec-fetch-site") {
            None | Some("same-origin" | "none") if is_own_origin => Ok(()),
            _ => forbid("another site's page may not use this service"),
        }
    }
}

fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

pub(super) async fn guard(service: State, request: Request, next: Next) -> Outcome {
    service.access.check(request.headers())?;
    Ok(next.run(request).await)
}

/// Keeps browsers from lending a response to another site, and from keeping it.
pub(super) async fn shield(mut response: Response) -> Response {
    for (name, value) in [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::CACHE_CONTROL, "no-store"),
        (header::HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
