//! `POST /v1/records`, and the reading of any request's body.

use std::io::Read;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::{HeaderMap, StatusCode, header};
use futures_util::StreamExt;
use serde::Deserialize;
use tokio::sync::oneshot;

use super::failure::{Failure, HandlerResult};
use super::{Service, State, json};
use crate::input::{Inbox, Post, PostSyntax, Refusal};
use crate::limits;

/// How long a body may take to arrive.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);

/// The media types, with the syntax of each. Without one, the body shows it.
pub(super) const MEDIA_TYPES: [(&str, Option<PostSyntax>); 10] = [
    ("text/csv", Some(PostSyntax::Csv)),
    ("text/tab-separated-values", Some(PostSyntax::Csv)),
    ("application/json", Some(PostSyntax::JsonLines)),
    ("application/x-ndjson", Some(PostSyntax::JsonLines)),
    ("application/jsonl", Some(PostSyntax::JsonLines)),
    ("application/x-jsonlines", Some(PostSyntax::JsonLines)),
    ("application/vnd.influx.line-protocol", Some(PostSyntax::LineProtocol)),
    ("text/plain", None),
    ("application/octet-stream", None),
    // What curl sends unless it is told otherwise.
    ("application/x-www-form-urlencoded", None),
];

#[derive(Deserialize)]
pub(super) struct PostParams {
    source: Option<String>,
}

fn too_large(limit: usize) -> Failure {
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a body has at most {limit} bytes"))
}

impl Service {
    /// Reads a request's body, of at most `limit` bytes.
    pub(super) async fn receive(&self, body: Body, limit: usize) -> Result<Vec<u8>, Failure> {
        let _permit = self.uploads.try_acquire().map_err(|_| Refusal::Overloaded)?;
        match tokio::time::timeout(UPLOAD_TIMEOUT, read_body(body, limit)).await {
            Ok(outcome) => outcome,
            Err(_) => Err(Failure::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time")),
        }
    }

    /// The inbox of the `source` that a post names. A job with one source needs no name.
    fn inbox(&self, source: Option<&str>) -> Result<&Inbox, Failure> {
        let inboxes = &self.job.inboxes;
        let found = match source {
            Some(source) => inboxes.iter().find(|(name, _)| name == source),
            None if inboxes.len() == 1 => inboxes.first(),
            None => None,
        };
        let Some((_, inbox)) = found else {
            let names = Vec::from_iter(inboxes.iter().map(|(name, _)| name.as_str()));
            return Err(Failure::invalid(format!("source: choose among {}", names.join(", "))));
        };
        Ok(inbox)
    }
}

async fn read_body(body: Body, limit: usize) -> Result<Vec<u8>, Failure> {
    let announced = body.size_hint().lower();
    if announced > limit as u64 {
        return Err(too_large(limit));
    }
    let mut bytes = Vec::with_capacity(announced as usize);
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(Failure::invalid)?;
        if bytes.len() + chunk.len() > limit {
            return Err(too_large(limit));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn gunzip(body: &[u8]) -> Result<Vec<u8>, Failure> {
    let limit = limits::POST_BYTES;
    let mut text = Vec::new();
    let mut decoder = flate2::bufread::MultiGzDecoder::new(body).take(limit as u64 + 1);
    decoder
        .read_to_end(&mut text)
        .map_err(|error| Failure::invalid(format!("the body is not gzip: {error}")))?;
    if text.len() > limit {
        return Err(too_large(limit));
    }
    Ok(text)
}

fn lossy_header(headers: &HeaderMap, name: &str) -> Option<String> {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

/// The syntax that the content type names, or `None` if the body must show it.
fn declared_syntax(headers: &HeaderMap) -> Result<Option<PostSyntax>, Failure> {
    let Some(content_type) = lossy_header(headers, header::CONTENT_TYPE.as_str()) else { return Ok(None) };
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    match MEDIA_TYPES.iter().find(|(name, _)| name.eq_ignore_ascii_case(media_type)) {
        Some(&(_, syntax)) => Ok(syntax),
        None => Err(Failure::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send text/csv, application/x-ndjson, or line protocol as text/plain",
        )),
    }
}

fn is_gzip(headers: &HeaderMap) -> Result<bool, Failure> {
    let Some(encoding) = lossy_header(headers, header::CONTENT_ENCODING.as_str()) else { return Ok(false) };
    match encoding.to_ascii_lowercase().as_str() {
        "identity" => Ok(false),
        "gzip" | "x-gzip" => Ok(true),
        _ => Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the only content encoding is gzip")),
    }
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, Failure> {
    let Some(key) = lossy_header(headers, "idempotency-key") else { return Ok(None) };
    let most = limits::IDEMPOTENCY_KEY_BYTES;
    if !(1..=most).contains(&key.len()) {
        return Err(Failure::invalid(format!("an idempotency key has 1 to {most} bytes")));
    }
    Ok(Some(key))
}

pub(super) async fn post(
    service: State,
    params: Result<Query<PostParams>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> HandlerResult {
    let inbox = service.inbox(params?.source.as_deref())?;
    let syntax = declared_syntax(&headers)?;
    let is_gzip = is_gzip(&headers)?;
    let idempotency_key = idempotency_key(&headers)?;

    let mut body = service.receive(body, limits::POST_BYTES).await?;
    if is_gzip {
        let _permit = service.uploads.try_acquire().map_err(|_| Refusal::Overloaded)?;
        body = tokio::task::spawn_blocking(move || gunzip(&body)).await.map_err(|_| Refusal::Stopping)??;
    }
    let (reply, receipt) = oneshot::channel();
    inbox.post(Post { body, syntax, idempotency_key }, Box::new(move |outcome| _ = reply.send(outcome)));
    let receipt = receipt.await.unwrap_or(Err(Refusal::Stopping))?;
    if !service.job.is_alone {
        // The other processes must have seen the epoch, for their answers to wait for it.
        service.job.manager.sync().await;
    }
    let is_all_rejected = receipt.rejected > 0 && receipt.accepted + receipt.missing == 0;
    Ok(json(if is_all_rejected { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK }, &receipt))
}
