//! `/v1/keys` and `/v1/portrait`: the live keys and their state.

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use serde::Deserialize;

use super::failure::{Failure, Outcome};
use super::{State, json};
use crate::limits;
use crate::query::{KeyOrder, KeySearch};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    #[serde(default)]
    search: String,
    #[serde(default)]
    order: KeyOrder,
    after: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Subject {
    /// A job without a key column has one key, which is empty.
    #[serde(default)]
    key: String,
    value: Option<String>,
}

pub(super) async fn list(service: State, search: Result<Query<Search>, QueryRejection>) -> Outcome {
    let Search { search, order, after, limit } = search?.0;
    let limit = limit.unwrap_or(100);
    if !(1..=limits::LISTED_KEYS).contains(&limit) {
        return Err(Failure::invalid(format!("limit: it must be from 1 to {}", limits::LISTED_KEYS)));
    }
    if after.is_some() && order != KeyOrder::Key {
        return Err(Failure::invalid(
            "after: it goes only with order=key, since scores change between pages",
        ));
    }
    let search = KeySearch { text: search.to_lowercase(), order, after, limit };
    Ok(json(StatusCode::OK, &service.job.manager.keys(search).await?))
}

pub(super) async fn state(service: State, key: Result<Option<Path<String>>, PathRejection>) -> Outcome {
    Ok(json(StatusCode::OK, &service.job.manager.key(key?.map(|key| key.0).unwrap_or_default()).await?))
}

pub(super) async fn portrait(service: State, subject: Result<Query<Subject>, QueryRejection>) -> Outcome {
    let Subject { key, value } = subject?.0;
    Ok(json(StatusCode::OK, &service.job.manager.portrait(key, value).await?))
}
