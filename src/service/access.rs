//! Who may use the service: whoever has the token or, without one, programs on this machine and
//! the service's own pages.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::State;
use super::failure::{Failure, HandlerResult};

/// The environment variable that holds the bearer token.
const TOKEN_VARIABLE: &str = "KERNELFLOW_TOKEN";

pub(super) struct Access {
    /// The token's digest, if there is a token. Comparing digests tells nothing of the token's length.
    token_digest: Option<[u8; 32]>,
}

impl Access {
    pub(super) fn new(is_loopback: bool) -> Result<Self, String> {
        let variable = std::env::var_os(TOKEN_VARIABLE).unwrap_or_default().into_encoded_bytes();
        let token = variable.trim_ascii();
        if token.is_empty() {
            if !is_loopback {
                return Err(format!("off loopback, the service needs a bearer token in {TOKEN_VARIABLE}"));
            }
            return Ok(Self { token_digest: None });
        }
        if !token.iter().all(u8::is_ascii_graphic) {
            return Err(format!("{TOKEN_VARIABLE} must be printable ASCII, without spaces"));
        }
        Ok(Self { token_digest: Some(Sha256::digest(token).into()) })
    }

    /// A variable that is set and empty was probably meant to hold a token.
    pub(super) fn warning(&self) -> Option<String> {
        let is_empty = self.token_digest.is_none() && std::env::var_os(TOKEN_VARIABLE).is_some();
        is_empty
            .then(|| format!("{TOKEN_VARIABLE} is empty, so any program on this machine may use the service"))
    }

    fn check(&self, headers: &HeaderMap) -> Result<(), Failure> {
        match &self.token_digest {
            Some(digest) => check_token(headers, digest),
            None => check_local_origin(headers),
        }
    }
}

/// A header that is not visible ASCII reads as `?`, which passes no check.
fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}

/// InfluxDB's clients call the scheme `Token`, or in version 1 give it as the password of any user.
fn given_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, credentials) = header_text(headers, "authorization")?.split_once(' ')?;
    match &*scheme.to_ascii_lowercase() {
        "bearer" | "token" => Some(credentials.trim().into()),
        "basic" => {
            let mut pair = BASE64_STANDARD.decode(credentials.trim()).ok()?;
            Some(pair.split_off(pair.iter().position(|&byte| byte == b':')? + 1))
        }
        _ => None,
    }
}

fn check_token(headers: &HeaderMap, digest: &[u8; 32]) -> Result<(), Failure> {
    if bool::from(Sha256::digest(given_token(headers).unwrap_or_default()).ct_eq(digest)) {
        Ok(())
    } else {
        Err(Failure::new(StatusCode::UNAUTHORIZED, "send the token as Authorization: Bearer"))
    }
}

/// Refuses a request that a browser sends for another site's page.
fn check_local_origin(headers: &HeaderMap) -> Result<(), Failure> {
    let host = header_text(headers, "host");
    // Another site can point its own name at this machine, which makes it the same origin.
    if !host.is_none_or(is_loopback_host) {
        let problem =
            format!("without a token in {TOKEN_VARIABLE}, the host must be localhost or a loopback address");
        return Err(Failure::new(StatusCode::FORBIDDEN, problem));
    }
    let is_own_origin = match header_text(headers, "origin") {
        Some(origin) => host.is_some() && origin.strip_prefix("http://") == host,
        None => true,
    };
    let is_own_site = matches!(header_text(headers, "sec-fetch-site"), None | Some("same-origin" | "none"));
    if is_own_origin && is_own_site {
        Ok(())
    } else {
        Err(Failure::new(StatusCode::FORBIDDEN, "another site's page may not use this service"))
    }
}

fn is_loopback_host(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The middleware that refuses a request without access.
pub(super) async fn guard(service: State, request: Request, next: Next) -> HandlerResult {
    service.access.check(request.headers())?;
    Ok(next.run(request).await)
}

/// Keeps browsers from lending a response to another site, and from keeping it.
pub(super) async fn security_headers(mut response: Response) -> Response {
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
