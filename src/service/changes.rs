//! A query's changes, as server-sent events.

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Sse};
use futures_util::stream;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::State;
use super::failure::HandlerResult;
use super::queries::{QueryName, raw_json};
use crate::query::{EndReason, Revision, Subscription};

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
    /// `None` after the last event.
    subscription: Option<Subscription>,
    is_first: bool,
}

impl EventSource {
    async fn next(&mut self) -> Option<Event> {
        let event = match self.subscription.as_mut()?.next().await {
            Ok(revision) => revision_event(&revision, self.is_first),
            Err(reason) => {
                self.subscription = None;
                end_event(reason)
            }
        };
        self.is_first = false;
        Some(event)
    }
}

pub(super) async fn changes(service: State, name: QueryName) -> HandlerResult {
    let subscription = service.job.manager.subscribe(&name?).await?;
    let source = EventSource { subscription: Some(subscription), is_first: true };
    let events = stream::unfold(source, async |mut source| {
        let event = source.next().await?;
        Some((Ok::<_, Infallible>(event), source))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}
