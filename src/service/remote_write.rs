//! `POST /api/v1/write`: Prometheus's remote write.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;

use super::failure::{Failure, HandlerResult};
use super::posting::{PostParams, Taken, lossy_header};
use super::upload::unsnap;
use super::{Service, State};
use crate::input::{PostBody, remote_write};
use crate::limits;

/// A sender of version 2, or of another compression, falls back when it gets 415.
fn check_headers(headers: &HeaderMap) -> Result<(), Failure> {
    let header =
        |name| lossy_header(headers, name).map(|value| value.replace([' ', '"'], "").to_ascii_lowercase());
    let is_version_1 = header("content-type").is_none_or(|own| {
        ["application/x-protobuf", "application/x-protobuf;proto=prometheus.writerequest"].contains(&&*own)
    });
    if is_version_1 && header("content-encoding").is_none_or(|own| own == "snappy") {
        return Ok(());
    }
    let wanted = "send version 1 of remote write: prometheus.WriteRequest as application/x-protobuf, in snappy's block format";
    Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, wanted))
}

async fn take(
    service: &Service,
    params: PostParams,
    headers: &HeaderMap,
    body: Body,
) -> Result<Taken, Failure> {
    let target = service.target(params.source.as_deref(), headers)?;
    check_headers(headers)?;
    let compressed = service.uploads.receive(body, limits::POST_BYTES).await?;
    let types = Arc::clone(&service.metric_types);
    let decode = move |compressed: &[u8]| Ok(remote_write::decode(&unsnap(compressed)?, &types)?);
    let samples = service.uploads.unpack(compressed, decode).await?;
    service.take(target, PostBody::Metrics(Box::new(samples))).await
}

/// The specification has a request with any bad sample answered with 400, which is not sent again. Its good ones are taken.
pub(super) async fn post(
    service: State,
    params: Result<Query<PostParams>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> HandlerResult {
    let taken = service
        .noting_refusal(take(&service, params?.0, &headers, body).await)
        .map_err(Failure::retried_by_all)?;
    Ok(taken.reply(match taken.complaint() {
        Some(complaint) if taken.is_all_rejected => Failure::invalid(complaint).into_response(),
        Some(complaint) => {
            Failure::invalid(format!("the good samples are taken, and {complaint}")).into_response()
        }
        None => StatusCode::NO_CONTENT.into_response(),
    }))
}
