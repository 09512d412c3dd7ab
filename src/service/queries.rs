//! `/v1/queries`: adding, listing, reading and removing standing queries.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use bytes::Bytes;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::download::Download;
use super::failure::{Failure, HandlerResult};
use super::{State, json, json_line, json_response};
use crate::limits;
use crate::query::{Behind, Spec};

pub(super) type QueryName = Result<Path<String>, PathRejection>;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Added")]
pub(super) struct AddedQuery {
    id: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct QueryList<'a> {
    queries: Vec<ListedQuery<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Standing")]
struct ListedQuery<'a> {
    id: &'a str,
    #[schemars(with = "Spec")]
    query: &'a RawValue,
    /// Why it does not fit the job's columns, which were not known when it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    behind: Option<Behind>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Answer")]
pub(super) struct AnswerBody<'a> {
    id: &'a str,
    /// The epoch of the answer's latest revision.
    time: u64,
    /// Their fields depend on the query's kind.
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    rows: Vec<&'a RawValue>,
    /// Left out if the answer covers every record that was acknowledged before it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    behind: Option<Behind>,
}

pub(super) fn raw_json(json: &str) -> &RawValue {
    serde_json::from_str(json).expect("rows and queries are kept as JSON")
}

pub(super) async fn add(service: State, body: Body) -> HandlerResult {
    let body = service.uploads.receive(body, limits::QUERY_BYTES).await?;
    let spec: Spec = serde_json::from_slice(&body).map_err(Failure::invalid)?;
    let id = service.job.manager.add(&spec).await?;
    let headers = [(header::LOCATION, format!("/v1/queries/{id}"))];
    Ok((headers, json(StatusCode::CREATED, &AddedQuery { id })).into_response())
}

pub(super) async fn list(service: State) -> HandlerResult {
    let descriptors = service.job.manager.list().await;
    let mut queries = Vec::new();
    for (query, behind) in &descriptors {
        queries.push(ListedQuery {
            id: &query.name,
            query: raw_json(&query.json),
            error: query.error.as_deref(),
            behind: *behind,
        });
    }
    Ok(json(StatusCode::OK, &QueryList { queries }))
}

pub(super) async fn answer(service: State, name: QueryName) -> HandlerResult {
    let answer = service.job.manager.answer(&name?).await?;
    let is_large = answer.rows.len() > limits::ANSWER_ROWS;
    let room = service.downloads.try_reserve(answer.rows.iter())?;
    let render = move || {
        let rows = answer.rows.iter().map(|row| raw_json(row)).collect();
        let body = AnswerBody { id: &answer.query.name, time: answer.time, rows, behind: answer.behind };
        json_response(StatusCode::OK, Bytes::from_owner(Download { text: json_line(&body), _room: room }))
    };
    if !is_large {
        return Ok(render());
    }
    // Other requests go on meanwhile. The permit bounds the copies that are being made.
    let turn = Arc::clone(&service.large_answers).acquire_owned().await;
    let rendered = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        render()
    })
    .await;
    rendered.map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))
}

pub(super) async fn remove(service: State, name: QueryName) -> HandlerResult {
    service.job.manager.remove(&name?).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
