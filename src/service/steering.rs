//! What the routes for alerts, silences and resets share: choosing monitors and keys, reading times, and sending instructions.
//!
//! The doc comments on types that derive `JsonSchema` are part of the OpenAPI document.

use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use kernelflow_operators::steering::Selector;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use super::Service;
use super::failure::Failure;
use crate::engine::Stage;
use crate::input::Refusal;
use crate::query::stages_with;
use crate::record::{Action, Instruction};
use crate::{Capability, Clock, limits};

/// A time: a date such as 2026-03-02T14:00:00Z, which without an offset is in the job's zone; or a number where the times are numbers.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Time")]
pub(super) enum Moment {
    Number(f64),
    Text(String),
}

impl Moment {
    /// The time on the clock of a `stage`. `field` is its name in the request.
    pub(super) fn on(&self, stage: &Stage, field: &str) -> Result<i64, Failure> {
        let schema = stage.operator.schema();
        let date = |text: &str| {
            let zone = schema.calendar.zone().cloned().unwrap_or(TimeZone::UTC);
            let local = || zone.to_timestamp(text.parse::<DateTime>().ok()?).ok();
            text.parse::<Timestamp>().ok().or_else(local)?.as_nanosecond().try_into().ok()
        };
        let time = match (self, schema.clock) {
            (&Self::Number(number), clock) => clock.time(number),
            (Self::Text(text), Clock::Dates) => date(text),
            (Self::Text(text), clock) => match text.parse() {
                Ok(number) => clock.time(number),
                // Numbers may be epochs.
                Err(_) => date(text).filter(|_| clock != Clock::Positions),
            },
        };
        let form = match schema.clock {
            Clock::Dates => "a date such as 2026-03-02T14:00:00Z",
            Clock::Positions => "a number, as the times are",
            _ => "a number, as the times are, or for epochs a date such as 2026-03-02T14:00:00Z",
        };
        time.ok_or_else(|| Failure::invalid(format!("{field}: it must be {form}")))
    }
}

/// The keys that a request chooses. It must choose some.
pub(super) fn selector(
    key: Option<String>,
    pattern: Option<String>,
    tags: IndexMap<String, String>,
) -> Result<Selector, Failure> {
    let selector = Selector { key, pattern, tags: tags.into_iter().collect() };
    if selector.is_empty() {
        return Err(Failure::invalid(
            r#"choose keys with key, pattern or tags; the pattern "*" chooses all"#,
        ));
    }
    Ok(selector)
}

pub(super) fn checked_note(note: String) -> Result<String, Failure> {
    if note.len() > limits::NOTE_BYTES {
        return Err(Failure::invalid(format!("note: it may have {} bytes", limits::NOTE_BYTES)));
    }
    Ok(note)
}

/// Some of a job's stages.
pub(super) struct Chosen {
    stages: Arc<[Stage]>,
    indices: Vec<usize>,
}

impl Chosen {
    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &Stage)> {
        self.indices.iter().map(|&index| (index, &self.stages[index]))
    }

    /// Leaves out the stages that lack a tag of these `keys`, unless that is all of them.
    pub(super) fn having_tags(mut self, keys: &Selector) -> Result<Self, Failure> {
        let unknown = |index: usize| keys.unknown_tag(self.stages[index].operator.schema());
        let first_unknown = self.indices.first().and_then(|&index| unknown(index));
        self.indices.retain(|&index| unknown(index).is_none());
        match first_unknown {
            Some(name) if self.indices.is_empty() => {
                Err(Failure::invalid(format!("there is no tag {name:?}; see --tag")))
            }
            _ => Ok(self),
        }
    }
}

impl Service {
    /// A small body of JSON. An empty one counts as an empty object.
    pub(super) async fn json_body<T: DeserializeOwned>(&self, body: Body) -> Result<T, Failure> {
        let body = self.uploads.receive(body, limits::INSTRUCTION_BYTES).await?;
        serde_json::from_slice(if body.trim_ascii().is_empty() { b"{}" } else { &body })
            .map_err(Failure::invalid)
    }

    /// The built stages that have a `capability`, or the one of them that is the named `operator`.
    pub(super) async fn stages_with(
        &self,
        capability: Capability,
        operator: Option<&str>,
    ) -> Result<Chosen, Failure> {
        let manager = &self.job.manager;
        if let Some(operator) = operator
            && !manager.operators().iter().any(|(name, _)| *name == operator)
        {
            return Err(Failure::invalid(format!("operator: there is no {operator:?}")));
        }
        let stages = manager.settled_stages().await?;
        Ok(Chosen { indices: stages_with(&stages, capability, operator), stages })
    }

    /// The monitors that an instruction about these `keys` is for. There must be one.
    pub(super) async fn monitors(&self, operator: Option<&str>, keys: &Selector) -> Result<Chosen, Failure> {
        let chosen = self.stages_with(Capability::Steering, operator).await?;
        if chosen.indices.is_empty() {
            return Err(Failure::new(
                StatusCode::CONFLICT,
                "this needs a monitor that has had its first record",
            ));
        }
        chosen.having_tags(keys)
    }

    /// Has a `stage` take an `action`. By the time this returns, the action is in the log, if the job has one.
    pub(super) async fn instruct(&self, stage: &Stage, action: Action) -> Result<(), Failure> {
        let (_, inbox) = &self.job.inboxes[stage.source];
        let manager = &self.job.manager;
        if manager.is_backed_up() || self.job.budget.is_at_ceiling() {
            return Err(inbox.refuse().into());
        }
        let (reply, answer) = oneshot::channel();
        let instruction = Instruction { operator: stage.name.clone(), action };
        inbox.instruct(instruction, Box::new(move |outcome| _ = reply.send(outcome)));
        answer.await.unwrap_or(Err(Refusal::Stopping))?;
        // The action stands even if the workers cannot take it up yet.
        _ = manager.sync().await;
        Ok(())
    }
}
