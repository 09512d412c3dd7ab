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

use super::failure::{Failure, Outcome};
use super::{Service, State, json};
use crate::input::{Inbox, Post, PostSyntax, Refusal};
use crate::limits;

/// How long a body may take to arrive.
const UPLOAD: Duration = Duration::from_secs(60);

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
pub(super) struct Destination {
    source: Option<String>,
}

fn too_large(limit: usize) -> Failure {
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a body has at most {limit} bytes"))
}

impl Service {
    pub(super) async fn receive(&self, body: Body, limit: usize) -> Result<Vec<u8>, Failure> {
        let _permit = self.uploads.try_acquire().map_err(|_| Refusal::Overloaded)?;
        let announced = usize::try_from(body.size_hint().lower()).ok().filter(|&bytes| bytes <= limit);
        let (mut bytes, mut chunks) =
            (Vec::with_capacity(announced.ok_or(too_large(limit))?), body.into_data_stream());
        let receive = async {
            while let Some(chunk) = chunks.next().await.transpose().map_err(Failure::invalid)? {
                if bytes.len() + chunk.len() > limit {
                    return Err(too_large(limit));
                }
                bytes.extend_from_slice(&chunk);
            }
            Ok(bytes)
        };
        let late = Failure::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time");
        tokio::time::timeout(UPLOAD, receive).await.unwrap_or(Err(late))
    }

    fn inbox(&self, source: Option<&str>) -> Result<&Inbox, Failure> {
        let inboxes = &self.job.inboxes;
        let found =
            inboxes.iter().find(|(name, _)| source.map_or(inboxes.len() == 1, |source| source == name));
        found.map(|(_, inbox)| inbox).ok_or_else(|| {
            let names = Vec::from_iter(inboxes.iter().map(|(name, _)| name.as_str()));
            Failure::invalid(format!("source: choose among {}", names.join(", ")))
        })
    }
}

fn gunzip(body: &[u8]) -> Result<Vec<u8>, Failure> {
    let (mut text, limit) = (Vec::new(), limits::POST_BYTES);
    let read = flate2::bufread::MultiGzDecoder::new(body).take(limit as u64 + 1).read_to_end(&mut text);
    match read.map_err(|error| Failure::invalid(format!("the body is not gzip: {error}")))? > limit {
        true => Err(too_large(limit)),
        false => Ok(text),
    }
}

pub(super) async fn post(
    service: State,
    destination: Result<Query<Destination>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> Outcome {
    let inbox = service.inbox(destination?.source.as_deref())?;
    let text =
        |name: &str| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let unsupported = |problem| Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, problem);
    let media = text(header::CONTENT_TYPE.as_str()).unwrap_or("text/plain".into());
    let media = media.split(';').next().unwrap_or_default().trim();
    let known = MEDIA_TYPES.iter().find(|(name, _)| name.eq_ignore_ascii_case(media));
    let &(_, syntax) =
        known.ok_or(unsupported("send text/csv, application/x-ndjson, or line protocol as text/plain"))?;
    let is_gzip =
        match text(header::CONTENT_ENCODING.as_str()).map(|name| name.to_ascii_lowercase()).as_deref() {
            None | Some("identity") => false,
            Some("gzip" | "x-gzip") => true,
            Some(_) => return Err(unsupported("the only content encoding is gzip")),
        };
    let idempotency_key = text("idempotency-key");
    if idempotency_key.as_ref().is_some_and(|key| !(1..=limits::IDEMPOTENCY_KEY_BYTES).contains(&key.len())) {
        return Err(Failure::invalid(format!(
            "an idempotency key has 1 to {} bytes",
            limits::IDEMPOTENCY_KEY_BYTES
        )));
    }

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
    let is_useless = receipt.rejected > 0 && receipt.accepted + receipt.missing == 0;
    Ok(json(if is_useless { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK }, &receipt))
}
