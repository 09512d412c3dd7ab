//! `POST /v1/metrics`: OpenTelemetry's protocol over HTTP.

use axum::body::Body;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;

use super::failure::{Failure, HandlerResult};
use super::posting::{PostParams, Taken, media_type};
use super::{Service, State};
use crate::input::PostBody;
use crate::input::otlp::{self, Encoding};

fn encoding_of(headers: &HeaderMap) -> Result<Encoding, Failure> {
    let stated = media_type(headers).unwrap_or_default();
    let found =
        [Encoding::Protobuf, Encoding::Json].into_iter().find(|encoding| encoding.media_type() == stated);
    found.ok_or_else(|| {
        Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send application/x-protobuf or application/json")
    })
}

async fn take(
    service: &Service,
    params: PostParams,
    headers: &HeaderMap,
    body: Body,
) -> Result<Taken, Failure> {
    let target = service.target(params.source.as_deref(), headers)?;
    let encoding = encoding_of(headers)?;
    let request = service.uploads.receive_encoded(headers, body).await?;
    let samples =
        service.uploads.unpack(request, move |request| Ok(otlp::decode(request, encoding)?)).await?;
    service.take(target, PostBody::Metrics(Box::new(samples))).await
}

/// A reply has the encoding of its request. Rejected points make a partial success, which is not sent again.
pub(super) async fn post(
    service: State,
    params: Result<Query<PostParams>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> HandlerResult {
    let outcome = service.noting_refusal(take(&service, params?.0, &headers, body).await);
    let encoding = encoding_of(&headers).unwrap_or(Encoding::Json);
    let content_type = [(header::CONTENT_TYPE, encoding.media_type())];
    Ok(match outcome.map_err(Failure::retried_by_all) {
        Ok(taken) => {
            let body = encoding.success(taken.receipt.rejected, taken.complaint().unwrap_or_default());
            taken.reply((content_type, body).into_response())
        }
        Err(failure) => failure.with_body((content_type, encoding.failure(failure.error.clone()))),
    })
}
