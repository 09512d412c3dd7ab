//! A query's changes, as server-sent events.

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Sse};
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::State;
use super::download::Room;
use super::failure::HandlerResult;
use super::queries::{QueryName, raw_json};
use crate::query::{EndReason, QueryError, Revision, Subscription};

/// The data of one event. After each, the changes so far add up to the answer at `time`.
#[derive(Serialize, JsonSchema)]
pub(super) struct Changes<'a> {
    time: u64,
    /// Whether the changes start from no rows. This is true of each connection's first event, which is the whole answer.
    reset: bool,
    changes: Vec<RowChange<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Change")]
struct RowChange<'a> {
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    row: &'a RawValue,
    time: u64,
    /// 1 or -1.
    diff: isize,
}

fn revision_event(revision: &Revision, reset: bool) -> Event {
    let time = revision.time;
    let changes = revision
        .changes
        .iter()
        .map(|(row, diff)| RowChange { row: raw_json(row), time, diff: *diff })
        .collect();
    let data = serde_json::to_string(&Changes { time, reset, changes }).expect("changes are plain data");
    Event::default().data(data)
}

fn end_event(reason: EndReason) -> Event {
    let data = match reason {
        EndReason::Removed => r#"{"reason":"removed"}"#,
        EndReason::TooSlow => r#"{"reason":"too_slow"}"#,
    };
    Event::default().event("end").data(data)
}

/// The events of one connection: a revision each, and then one that says why they end.
struct EventSource {
    service: State,
    /// `None` after the last event.
    subscription: Option<Subscription>,
    /// The room of the latest event. The connection asks for the next only once it has sent most of that one.
    room: Option<Room>,
}

impl EventSource {
    async fn next(&mut self) -> Option<Event> {
        self.room = None;
        match self.subscription.as_mut()?.next().await {
            Ok(revision) => {
                self.room = Some(self.service.downloads.reserve(revision.rows()).await);
                Some(revision_event(&revision, false))
            }
            Err(reason) => {
                self.subscription = None;
                Some(end_event(reason))
            }
        }
    }
}

pub(super) async fn changes(service: State, name: QueryName) -> HandlerResult {
    let mut subscription = service.job.manager.subscribe(&name?).await?;
    let whole = subscription.next().await.map_err(|_| QueryError::Unknown("query"))?;
    let room = service.downloads.try_reserve(whole.rows())?;
    let first = revision_event(&whole, true);
    let source = EventSource { service, subscription: Some(subscription), room: Some(room) };
    let later = stream::unfold(source, async |mut source| Some((source.next().await?, source)));
    let events = stream::iter([first]).chain(later).map(Ok::<_, Infallible>);
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}
