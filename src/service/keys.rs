//! `/v1/keys`, `/v1/portrait` and `/v1/pictures`: the live keys and their state.

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use serde::Deserialize;

use super::failure::{Failure, HandlerResult};
use super::{State, json};
use crate::limits;
use crate::query::{ChartRequest, KeyOrder, KeySearch};

const DEFAULT_LISTED_KEYS: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ListParams {
    #[serde(default)]
    search: String,
    #[serde(default)]
    order: KeyOrder,
    after: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ChartParams {
    /// A job without a key column has one key, which is empty.
    #[serde(default)]
    key: String,
    value: Option<String>,
    records: Option<usize>,
    from: Option<f64>,
    until: Option<f64>,
    alert: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PictureParams {
    #[serde(default)]
    key: String,
}

pub(super) async fn list(service: State, params: Result<Query<ListParams>, QueryRejection>) -> HandlerResult {
    let ListParams { search, order, after, limit } = params?.0;
    let limit = limit.unwrap_or(DEFAULT_LISTED_KEYS);
    if !(1..=limits::LISTED_KEYS).contains(&limit) {
        return Err(Failure::invalid(format!("limit: it must be from 1 to {}", limits::LISTED_KEYS)));
    }
    if after.is_some() && order != KeyOrder::Key {
        return Err(Failure::invalid(
            "after: it goes only with order=key, since scores change between pages",
        ));
    }
    let search = KeySearch { text: search, order, after, limit };
    Ok(json(StatusCode::OK, &service.job.manager.keys(search).await?))
}

pub(super) async fn state(service: State, key: Result<Option<Path<String>>, PathRejection>) -> HandlerResult {
    let key = key?.map(|Path(key)| key).unwrap_or_default();
    Ok(json(StatusCode::OK, &service.job.manager.key_details(key).await?))
}

pub(super) async fn chart(
    service: State,
    params: Result<Query<ChartParams>, QueryRejection>,
) -> HandlerResult {
    let ChartParams { key, value, records, from, until, alert } = params?.0;
    let alert = alert
        .map(|id| id.parse())
        .transpose()
        .map_err(|()| Failure::invalid("alert: it must be an alert's id"))?;
    let span = from.or(until).map(|_| [from.unwrap_or(f64::MIN), until.unwrap_or(f64::MAX)]);
    let request = ChartRequest { key, column: value, span, alert, records };
    Ok(json(StatusCode::OK, &service.job.manager.key_chart(request).await?))
}

pub(super) async fn pictures(
    service: State,
    params: Result<Query<PictureParams>, QueryRejection>,
) -> HandlerResult {
    Ok(json(StatusCode::OK, &service.job.manager.key_pictures(params?.0.key).await?))
}
