//! `/v1/silences`: spans in which some keys notify nobody and learn nothing.
//!
//! The doc comments on types that derive `JsonSchema` are part of the OpenAPI document.

use axum::body::Body;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use indexmap::IndexMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::failure::{Failure, HandlerResult};
use super::steering::{Moment, checked_note, selector};
use super::{State, json};
use crate::engine::Stage;
use crate::query::{QueryError, Survey, json_time_on, random_id};
use crate::record::{Action, Silence};
use crate::{Capability, Clock, Interval, Span, limits};

/// A job whose newest record is less than this old runs in the present, and is no replay.
const PRESENT_NANOS: i64 = 7 * 86_400 * 1_000_000_000;

/// Silences the keys that meet all of `key`, `pattern` and `tags`, including those that are yet to come. It needs `for` or `until`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewSilence {
    key: Option<String>,
    /// `*` stands for any text, and `?` for one character.
    pattern: Option<String>,
    #[serde(default)]
    tags: IndexMap<String, String>,
    /// The default is every monitor.
    operator: Option<String>,
    /// The default is at once.
    from: Option<Moment>,
    until: Option<Moment>,
    /// A length of time, such as 2h.
    #[serde(rename = "for")]
    length: Option<Moment>,
    #[serde(default)]
    note: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Silence")]
struct ListedSilence {
    /// A silence of several monitors is listed for each, under one id.
    id: String,
    operator: String,
    key: Option<String>,
    pattern: Option<String>,
    tags: IndexMap<String, String>,
    from: Option<Box<RawValue>>,
    until: Option<Box<RawValue>>,
    note: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct SilenceList {
    silences: Vec<ListedSilence>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct AddedSilence {
    id: String,
    /// The number of keys that it chooses now, counted once for each monitor.
    keys: usize,
    silences: Vec<ListedSilence>,
}

fn name(id: u64) -> String {
    format!("{id:016x}")
}

impl ListedSilence {
    fn new(Silence { id, keys, from, until, note }: Silence, stage: &Stage) -> Self {
        let time = |time| json_time_on(time, stage.operator.schema().clock, 0);
        Self {
            id: name(id),
            operator: stage.name.clone(),
            key: keys.key,
            pattern: keys.pattern,
            tags: keys.tags.into_iter().collect(),
            from: time(from),
            until: time(until),
            note,
        }
    }
}

/// The time on the `clock` from which a length counts: the machine's, unless the records are a replay or have no dates.
fn present(survey: Survey, clock: Clock) -> i64 {
    let now = Timestamp::now().as_nanosecond() as i64;
    let newest = survey.newest.map(|(_, latest)| latest).or(survey.latest);
    let is_live = survey.latest.map_or(clock == Clock::Dates, |latest| latest > now - PRESENT_NANOS);
    if is_live { newest.map_or(now, |newest| newest.max(now)) } else { newest.unwrap_or(0) }
}

impl NewSilence {
    /// The span on the clock of a `stage` whose keys are as in this `survey`.
    fn span(&self, stage: &Stage, survey: Survey) -> Result<(i64, i64), Failure> {
        let clock = stage.operator.schema().clock;
        let from = self.from.as_ref().map(|from| from.on(stage, "from")).transpose()?;
        let present = present(survey, clock);
        let until = match (&self.until, &self.length) {
            (Some(until), None) => until.on(stage, "until")?,
            (None, Some(length)) => {
                let until = length_on(length, clock)?.after(from.unwrap_or(present), 1);
                until.ok_or_else(|| Failure::invalid("for: it is too long"))?
            }
            _ => return Err(Failure::invalid(r#"give either for, such as "2h", or until"#)),
        };
        // From the earliest of the keys' newest records, it covers every alert that is open.
        let begins = from.unwrap_or(survey.newest.map_or(present, |(earliest, _)| earliest));
        if until <= begins {
            return Err(Failure::invalid(
                "until: it must be after from, which by default is the keys' newest record",
            ));
        }
        Ok((begins, until))
    }
}

fn length_on(length: &Moment, clock: Clock) -> Result<Interval, Failure> {
    let text = match length {
        Moment::Number(number) => number.to_string(),
        Moment::Text(text) => text.clone(),
    };
    let refuse = || {
        Failure::invalid(
            "for: it must be a length of time such as 2h, or a number where the times are numbers",
        )
    };
    if clock == Clock::Positions {
        return text
            .parse()
            .ok()
            .and_then(|records| clock.time(records))
            .map(Interval::Fixed)
            .ok_or_else(refuse);
    }
    text.parse::<Span>().map_err(|_| refuse())?.positive_on(clock, "for").map_err(|_| refuse())
}

pub(super) async fn add(service: State, body: Body) -> HandlerResult {
    let request: NewSilence = service.json_body(body).await?;
    let keys = selector(request.key.clone(), request.pattern.clone(), request.tags.clone())?;
    let note = checked_note(request.note.clone())?;
    let monitors = service.monitors(request.operator.as_deref(), &keys).await?;
    let manager = &service.job.manager;
    let id = random_id()?;
    let mut added = AddedSilence { id: name(id), keys: 0, silences: Vec::new() };
    // All is checked before anything is changed.
    let mut silences = Vec::new();
    for (index, stage) in monitors.iter() {
        let survey = manager.survey(index, keys.clone()).await?;
        let (from, until) = request.span(stage, survey)?;
        let kept = manager.silences(index).await?;
        if kept.get(limits::SILENCES - 1).is_some_and(|first_to_end| Some(first_to_end.until) > survey.latest)
        {
            let problem = format!(
                "a monitor has at most {} silences that have not ended; remove one",
                limits::SILENCES
            );
            return Err(QueryError::Conflict(problem).into());
        }
        added.keys += survey.keys;
        silences.push((stage, Silence { id, keys: keys.clone(), from, until, note: note.clone() }));
    }
    for (stage, silence) in silences {
        service.instruct(stage, Action::Silence(silence.clone())).await?;
        added.silences.push(ListedSilence::new(silence, stage));
    }
    let headers = [(header::LOCATION, format!("/v1/silences/{}", added.id))];
    Ok((headers, json(StatusCode::CREATED, &added)).into_response())
}

pub(super) async fn list(service: State) -> HandlerResult {
    let mut silences = Vec::new();
    for (index, stage) in service.stages_with(Capability::Steering, None).await?.iter() {
        let own = service.job.manager.silences(index).await?;
        silences.extend(own.into_iter().map(|silence| ListedSilence::new(silence, stage)));
    }
    Ok(json(StatusCode::OK, &SilenceList { silences }))
}

pub(super) async fn remove(service: State, path: Result<Path<String>, PathRejection>) -> HandlerResult {
    let Path(wanted) = path?;
    let mut outcome = Err(QueryError::Unknown("silence").into());
    for (index, stage) in service.stages_with(Capability::Steering, None).await?.iter() {
        let own = service.job.manager.silences(index).await?;
        if let Some(silence) = own.iter().find(|silence| name(silence.id) == wanted) {
            service.instruct(stage, Action::EndSilence(silence.id)).await?;
            outcome = Ok(StatusCode::NO_CONTENT.into_response());
        }
    }
    outcome
}
