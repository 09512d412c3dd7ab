//! A query's changes, as server-sent events.

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Sse};
use futures_util::stream;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::State;
use super::failure::Outcome;
use super::queries::{Name, raw};
use crate::query::{Ending, Revision};

/// The data of one event. After each, the changes so far add up to the answer at `time`.
#[derive(Serialize, JsonSchema)]
pub(super) struct Changes<'a> {
    time: u64,
    /// They start from no rows. It is true of each connection's first event, which is the whole answer.
    reset: bool,
    changes: Vec<Change<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Change<'a> {
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    row: &'a RawValue,
    time: u64,
    /// 1 or -1.
    diff: isize,
}

fn event(&Revision { time, ref changes }: &Revision, reset: bool) -> Event {
    let changes = changes.iter().map(|(row, diff)| Change { row: raw(row), time, diff: *diff }).collect();
    Event::default()
        .data(serde_json::to_string(&Changes { time, reset, changes }).expect("changes are plain data"))
}

pub(super) async fn changes(service: State, name: Name) -> Outcome {
    let subscription = service.job.manager.subscribe(&name?).await?;
    let events = stream::unfold((Some(subscription), true), async |(subscription, is_first)| {
        let mut subscription = subscription?;
        let reason = match subscription.next().await {
            Ok(revision) => {
                return Some((Ok::<_, Infallible>(event(&revision, is_first)), (Some(subscription), false)));
            }
            Err(Ending::Removed) => r#"{"reason":"removed"}"#,
            Err(Ending::TooSlow) => r#"{"reason":"too_slow"}"#,
        };
        Some((Ok(Event::default().event("end").data(reason)), (None, false)))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}
