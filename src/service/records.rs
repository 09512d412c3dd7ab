//! `POST /v1/records`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::{HeaderMap, StatusCode, header};
use serde::Deserialize;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::failure::{Failure, HandlerResult};
use super::{Backend, Service, State, json};
use crate::input::{Inbox, Post, PostSyntax, Refusal};
use crate::limits;

/// How often a post that waits in its inbox looks whether the job is backed up.
const BACK_PRESSURE_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long the reply to a post that has been taken waits to hear what the keys made of it.
const OUTCOME_TIMEOUT: Duration = Duration::from_secs(10);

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

impl Service {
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

    let mut body = service.uploads.receive(body, limits::POST_BYTES).await?;
    if is_gzip {
        body = service.uploads.gunzip(body).await?;
    }
    let Backend { manager, budget, .. } = &service.job;
    if budget.is_at_ceiling() {
        inbox.refuse();
        return Err(Refusal::NoMemory.into());
    }
    if manager.is_backed_up() {
        return Err(inbox.refuse().into());
    }

    let owed = service.job.health.reply_guard();
    let outcomes = manager.expect_replies()?;
    let (reply, mut answer) = oneshot::channel();
    let post = Post { body, syntax, idempotency_key, id: Some(outcomes.id) };
    inbox.post(post, Box::new(move |outcome| _ = reply.send(outcome)));
    let mut receipt = loop {
        match timeout(BACK_PRESSURE_POLL_INTERVAL, &mut answer).await {
            Ok(outcome) => break outcome.unwrap_or(Err(Refusal::Stopping))?,
            Err(_) if manager.is_backed_up() || budget.is_at_ceiling() => inbox.withdraw(outcomes.id),
            Err(_) => {}
        }
    };
    let is_all_rejected = receipt.rejected > 0 && receipt.accepted + receipt.missing == 0;
    let status = if is_all_rejected { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK };
    if receipt.accepted > 0 {
        // The post is taken whether or not the workers get to it in time. In a cluster, this wait also lets the
        // other processes see the post's epoch, so that their answers wait for it.
        _ = timeout(OUTCOME_TIMEOUT, outcomes.complete(&mut receipt)).await;
    }
    let mut response = json(status, &receipt);
    response.extensions_mut().insert(Arc::new(owed));
    Ok(response)
}
