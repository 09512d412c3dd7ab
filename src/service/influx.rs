//! InfluxDB's `POST /write` and `POST /api/v2/write`, and its `GET /ping`. Databases, buckets and organisations are ignored.

use axum::body::Body;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use super::failure::{Failure, HandlerResult};
use super::posting::Taken;
use super::{Service, State, json};
use crate::input::{PostBody, PostSyntax, Precision};

#[derive(Deserialize)]
pub(super) struct WriteParams {
    source: Option<String>,
    precision: Option<String>,
}

fn precision(name: &str) -> Result<Precision, Failure> {
    let (decimals, multiple) = match name {
        "" | "n" | "ns" => (0, 1),
        "u" | "us" => (3, 1),
        "ms" => (6, 1),
        "s" => (9, 1),
        "m" => (9, 60),
        "h" => (9, 3600),
        _ => return Err(Failure::invalid("precision: choose among ns, us, ms, s, m and h")),
    };
    Ok(Precision { decimals, multiple })
}

async fn take(
    service: &Service,
    params: WriteParams,
    headers: &HeaderMap,
    body: Body,
) -> Result<Taken, Failure> {
    let target = service.target(params.source.as_deref(), headers)?;
    let precision = precision(params.precision.as_deref().unwrap_or_default())?;
    let lines = service.uploads.receive_encoded(headers, body).await?;
    service.take(target, PostBody::Text(lines, Some(PostSyntax::Influx(precision)))).await
}

/// Clients of version 1 look for `error`, and those of version 2 for `code` and `message`.
fn refusal(failure: &Failure) -> Response {
    let code = match failure.status {
        StatusCode::SERVICE_UNAVAILABLE => "unavailable",
        StatusCode::PAYLOAD_TOO_LARGE => "request too large",
        _ => "invalid",
    };
    let body = serde_json::json!({"code": code, "message": failure.error, "error": failure.error});
    failure.with_body(json(failure.status, &body))
}

/// Telegraf knows by the words `partial write` that it need not send the lines again.
pub(super) async fn post(
    service: State,
    params: Result<Query<WriteParams>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> HandlerResult {
    Ok(match service.noting_refusal(take(&service, params?.0, &headers, body).await) {
        Ok(taken) => taken.reply(match taken.complaint() {
            Some(complaint) => refusal(&Failure::invalid(format!("partial write: {complaint}"))),
            None => StatusCode::NO_CONTENT.into_response(),
        }),
        Err(failure) => refusal(&failure.retried_by_all()),
    })
}

pub(super) async fn ping() -> StatusCode {
    StatusCode::NO_CONTENT
}
