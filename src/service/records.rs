//! `POST /v1/records`.

use axum::body::Body;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::{HeaderMap, StatusCode};

use super::failure::{Failure, HandlerResult};
use super::posting::{PostParams, Taken, media_type};
use super::{Service, State, json};
use crate::input::{PostBody, PostSyntax};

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

/// The syntax that the content type names, or `None` if the body must show it.
fn declared_syntax(headers: &HeaderMap) -> Result<Option<PostSyntax>, Failure> {
    let Some(media_type) = media_type(headers) else { return Ok(None) };
    match MEDIA_TYPES.iter().find(|(name, _)| *name == media_type) {
        Some(&(_, syntax)) => Ok(syntax),
        None => Err(Failure::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send text/csv, application/x-ndjson, or line protocol as text/plain",
        )),
    }
}

async fn take(
    service: &Service,
    params: PostParams,
    headers: &HeaderMap,
    body: Body,
) -> Result<Taken, Failure> {
    let target = service.target(params.source.as_deref(), headers)?;
    let syntax = declared_syntax(headers)?;
    let text = service.uploads.receive_encoded(headers, body).await?;
    service.take(target, PostBody::Text(text, syntax)).await
}

pub(super) async fn post(
    service: State,
    params: Result<Query<PostParams>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> HandlerResult {
    let taken = service.noting_refusal(take(&service, params?.0, &headers, body).await)?;
    let status = if taken.is_all_rejected { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK };
    Ok(taken.reply(json(status, &taken.receipt)))
}
