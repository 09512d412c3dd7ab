//! `POST /v1/resets`: keys start afresh, or forget a span of time.
//!
//! The doc comments on types that derive `JsonSchema` are part of the OpenAPI document.

use axum::body::Body;
use axum::http::StatusCode;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::failure::{Failure, HandlerResult};
use super::steering::{Moment, selector};
use super::{State, json};
use crate::query::QueryError;
use crate::record::Action;

/// The keys that meet all of `key`, `pattern` and `tags` forget the span from `from` up to `until`. With neither, they start afresh.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Reset {
    key: Option<String>,
    /// `*` stands for any text, and `?` for one character.
    pattern: Option<String>,
    #[serde(default)]
    tags: IndexMap<String, String>,
    /// The default is every monitor.
    operator: Option<String>,
    from: Option<Moment>,
    until: Option<Moment>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ResetKeys {
    /// The number of keys, counted once for each monitor.
    keys: usize,
}

pub(super) async fn add(service: State, body: Body) -> HandlerResult {
    let Reset { key, pattern, tags, operator, from, until } = service.json_body(body).await?;
    let keys = selector(key, pattern, tags)?;
    let monitors = service.monitors(operator.as_deref(), &keys).await?;
    // All is checked before anything is changed.
    let mut actions = Vec::new();
    let mut count = 0;
    for (index, stage) in monitors.iter() {
        let time = |moment: &Option<Moment>, field| {
            moment.as_ref().map(|moment| moment.on(stage, field)).transpose()
        };
        let action = match (time(&from, "from")?, time(&until, "until")?) {
            (None, None) => Action::StartAfresh(keys.clone()),
            (Some(from), Some(until)) if until <= from => {
                return Err(Failure::invalid("until: it must be after from"));
            }
            (from, until) => Action::Forget {
                keys: keys.clone(),
                from: from.unwrap_or(i64::MIN),
                until: until.unwrap_or(i64::MAX),
            },
        };
        count += service.job.manager.survey(index, keys.clone()).await?.keys;
        actions.push((stage, action));
    }
    if count == 0 {
        return Err(QueryError::Unknown("key").into());
    }
    for (stage, action) in actions {
        service.instruct(stage, action).await?;
    }
    Ok(json(StatusCode::OK, &ResetKeys { keys: count }))
}
