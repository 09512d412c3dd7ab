//! `/v1/alerts`: the open and past alerts of all monitors, and verdicts on them.
//!
//! The doc comments on types that derive `JsonSchema` are part of the OpenAPI document.

use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use kernelflow_operators::steering::{Selector, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::failure::{Failure, HandlerResult};
use super::steering::{Moment, checked_note};
use super::{Service, State, json};
use crate::query::{AlertId, AlertSearch, AlertState, ListedAlert, QueryError};
use crate::record::Action;
use crate::{Capability, limits};

const DEFAULT_LISTED_ALERTS: usize = 100;

type AlertPath = Result<Path<String>, PathRejection>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ListParams {
    state: Option<AlertState>,
    operator: Option<String>,
    key: Option<String>,
    pattern: Option<String>,
    tag: Option<String>,
    from: Option<String>,
    until: Option<String>,
    acknowledged: Option<bool>,
    #[serde(rename = "false")]
    is_false: Option<bool>,
    after: Option<String>,
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct AlertList {
    /// The number of alerts that match, on all pages.
    matching: usize,
    /// The newest first.
    alerts: Vec<ListedAlert>,
    /// If there are more, what to give as `after` for the next page.
    next: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Note")]
pub(super) struct NoteBody {
    #[serde(default)]
    note: String,
}

pub(super) async fn list(service: State, params: Result<Query<ListParams>, QueryRejection>) -> HandlerResult {
    let ListParams { state, operator, key, pattern, tag, from, until, acknowledged, is_false, after, limit } =
        params?.0;
    let limit = limit.unwrap_or(DEFAULT_LISTED_ALERTS);
    if !(1..=limits::LISTED_ALERTS).contains(&limit) {
        return Err(Failure::invalid(format!("limit: it must be from 1 to {}", limits::LISTED_ALERTS)));
    }
    let after = after
        .map(|id| id.parse())
        .transpose()
        .map_err(|()| Failure::invalid("after: it must be an alert's id"))?;
    let mut keys = Selector { key, pattern, tags: Vec::new() };
    if let Some(tag) = tag {
        let (name, value) =
            tag.split_once('=').ok_or_else(|| Failure::invalid("tag: it must be NAME=VALUE"))?;
        keys.tags.push((name.to_owned(), value.to_owned()));
    }
    let mut stages = Vec::new();
    for (index, stage) in
        service.stages_with(Capability::Alerts, operator.as_deref()).await?.having_tags(&keys)?.iter()
    {
        let time = |text: &Option<String>, field| {
            text.clone().map(|text| Moment::Text(text).on(stage, field)).transpose()
        };
        stages.push((
            index,
            time(&from, "from")?.unwrap_or(i64::MIN),
            time(&until, "until")?.unwrap_or(i64::MAX),
        ));
    }
    // One more than a page tells whether another follows.
    let search = AlertSearch { stages, keys, state, acknowledged, is_false, after, limit: limit + 1 };
    let found = service.job.manager.alerts(search).await?;
    let has_more = found.alerts.len() > limit;
    let alerts = Vec::from_iter(found.alerts.into_iter().take(limit).map(|(_, alert)| alert));
    let next = alerts.last().filter(|_| has_more).map(|alert| alert.id.clone());
    Ok(json(StatusCode::OK, &AlertList { matching: found.matching, alerts, next }))
}

fn alert_id(path: AlertPath) -> Result<AlertId, Failure> {
    Ok(path?.0.parse().map_err(|()| QueryError::Unknown("alert"))?)
}

impl Service {
    async fn alert(&self, id: &AlertId) -> Result<ListedAlert, Failure> {
        let chosen = self.stages_with(Capability::Alerts, None).await?;
        let own = chosen.iter().filter(|(_, stage)| stage.name == id.operator);
        let search = AlertSearch {
            stages: own.map(|(index, _)| (index, id.opened(), id.opened().saturating_add(1))).collect(),
            keys: Selector { key: Some(id.key.clone()), ..Selector::default() },
            limit: limits::LISTED_ALERTS,
            ..AlertSearch::default()
        };
        let found = self.job.manager.alerts(search).await?.alerts.into_iter().find(|(own, _)| own == id);
        Ok(found.ok_or(QueryError::Unknown("alert"))?.1)
    }

    async fn judge(&self, path: AlertPath, body: Body, is_false: bool) -> HandlerResult {
        let id = alert_id(path)?;
        let NoteBody { note } = self.json_body(body).await?;
        let verdict = Verdict { is_false, note: checked_note(note)? };
        self.alert(&id).await?;
        for (_, stage) in self.monitors(Some(&id.operator), &Selector::default()).await?.iter() {
            self.instruct(
                stage,
                Action::Judge { key: id.key.clone(), episode: id.episode, verdict: verdict.clone() },
            )
            .await?;
        }
        Ok(json(StatusCode::OK, &self.alert(&id).await?))
    }
}

pub(super) async fn read(service: State, path: AlertPath) -> HandlerResult {
    Ok(json(StatusCode::OK, &service.alert(&alert_id(path)?).await?))
}

pub(super) async fn acknowledge(service: State, path: AlertPath, body: Body) -> HandlerResult {
    service.judge(path, body, false).await
}

pub(super) async fn mark_false(service: State, path: AlertPath, body: Body) -> HandlerResult {
    service.judge(path, body, true).await
}
