//! Who may use the service: whoever has the token or, without one, programs on this machine and
//! the service's own pages.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::State;
use super::failure::{Failure, HandlerResult};

/// The environment variables that hold the bearer token, and the one with which a viewer may only read.
const TOKEN_VARIABLE: &str = "KERNELFLOW_TOKEN";
const READ_TOKEN_VARIABLE: &str = "KERNELFLOW_READ_TOKEN";

/// Comparing the digests of tokens tells nothing of their lengths.
type TokenDigest = [u8; 32];

pub(super) struct Access {
    token_digest: Option<TokenDigest>,
    read_token_digest: Option<TokenDigest>,
}

/// The digest of the token in an environment `variable`, if that is set and not empty.
fn token_digest(variable: &str) -> Result<Option<TokenDigest>, String> {
    let value = std::env::var_os(variable).unwrap_or_default().into_encoded_bytes();
    let token = value.trim_ascii();
    if !token.iter().all(u8::is_ascii_graphic) {
        return Err(format!("{variable} must be printable ASCII, without spaces"));
    }
    Ok((!token.is_empty()).then(|| Sha256::digest(token).into()))
}

impl Access {
    pub(super) fn new(is_loopback: bool) -> Result<Self, String> {
        let access = Self {
            token_digest: token_digest(TOKEN_VARIABLE)?,
            read_token_digest: token_digest(READ_TOKEN_VARIABLE)?,
        };
        match (access.token_digest, access.read_token_digest) {
            (None, _) if !is_loopback => {
                Err(format!("off loopback, the service needs a bearer token in {TOKEN_VARIABLE}"))
            }
            (full, Some(read)) if full.is_none_or(|full| full == read) => Err(format!(
                "{READ_TOKEN_VARIABLE} needs another token in {TOKEN_VARIABLE}, for those who write"
            )),
            _ => Ok(access),
        }
    }

    /// A variable that is set and empty was probably meant to hold a token.
    pub(super) fn warning(&self) -> Option<String> {
        let is_empty = self.token_digest.is_none() && std::env::var_os(TOKEN_VARIABLE).is_some();
        is_empty
            .then(|| format!("{TOKEN_VARIABLE} is empty, so any program on this machine may use the service"))
    }

    fn check(&self, method: &Method, headers: &HeaderMap) -> Result<(), Failure> {
        let Some(full) = &self.token_digest else { return check_local_origin(headers) };
        let given = Sha256::digest(given_token(headers).unwrap_or_default());
        let is_given = |digest: &TokenDigest| bool::from(given.ct_eq(digest));
        let is_viewer = self.read_token_digest.as_ref().is_some_and(is_given);
        if is_given(full) || (is_viewer && method.is_safe()) {
            Ok(())
        } else if is_viewer {
            Err(Failure::new(StatusCode::FORBIDDEN, "this token may only read"))
        } else {
            Err(Failure::new(StatusCode::UNAUTHORIZED, "send the token as Authorization: Bearer"))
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
        Some(origin) => {
            host.is_some() && origin.strip_prefix("http://").or(origin.strip_prefix("https://")) == host
        }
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
    service.access.check(request.method(), request.headers())?;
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
