//! `/v1/queries`: adding, listing, reading and removing standing queries.

use axum::body::Body;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::failure::{Failure, Outcome};
use super::{State, json};
use crate::limits;
use crate::query::{Entry, Spec};

pub(super) type Name = Result<Path<String>, PathRejection>;

#[derive(Serialize, JsonSchema)]
pub(super) struct Added {
    id: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct QueryList<'a> {
    queries: Vec<Standing<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Standing<'a> {
    id: &'a str,
    #[schemars(with = "Spec")]
    query: &'a RawValue,
    /// Why it does not fit the job's columns, which were not known when it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Answer<'a> {
    id: &'a str,
    /// The epoch of the answer's latest revision.
    time: u64,
    /// Their fields depend on the query's kind.
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    rows: Vec<&'a RawValue>,
}

pub(super) fn raw(json: &str) -> &RawValue {
    serde_json::from_str(json).expect("rows and queries are kept as JSON")
}

pub(super) async fn add(service: State, body: Body) -> Outcome {
    let body = service.receive(body, limits::QUERY_BYTES).await?;
    let spec: Spec = serde_json::from_slice(&body).map_err(Failure::invalid)?;
    let id = service.job.manager.add(&spec).await?;
    Ok(([(header::LOCATION, format!("/v1/queries/{id}"))], json(StatusCode::CREATED, &Added { id }))
        .into_response())
}

pub(super) async fn list(service: State) -> Outcome {
    let entries = service.job.manager.list().await;
    let queries = entries.iter().map(|Entry { name, spec, error, .. }| Standing {
        id: name,
        query: raw(spec),
        error: error.as_deref(),
    });
    Ok(json(StatusCode::OK, &QueryList { queries: queries.collect() }))
}

pub(super) async fn answer(service: State, name: Name) -> Outcome {
    let answer = service.job.manager.answer(&name?).await?;
    let rows = answer.rows.iter().map(|row| raw(row)).collect();
    Ok(json(StatusCode::OK, &Answer { id: &answer.entry.name, time: answer.time, rows }))
}

pub(super) async fn remove(service: State, name: Name) -> Outcome {
    service.job.manager.remove(&name?).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
