//! A message for one of Slack's incoming webhooks.

use serde_json::{Value, json};

use super::notice::Group;

/// The alerts that a message lists. Slack takes 50 blocks.
const LISTED_ALERTS: usize = 20;
/// Slack takes 3,000 characters in a block, and an escape has up to five.
const LINE_CHARS: usize = 600;

/// Text in which Slack finds no mention and no link.
fn escaped(text: &str) -> String {
    let start = String::from_iter(text.chars().take(LINE_CHARS));
    start.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn plain(text: &str) -> Value {
    json!({"type": "section", "text": {"type": "plain_text", "text": escaped(text), "emoji": false}})
}

pub(super) fn body(group: &Group<'_>) -> Value {
    let mut blocks = vec![plain(&group.summary)];
    for notice in group.alerts.iter().take(LISTED_ALERTS) {
        let time = notice.time.as_str().map_or_else(|| notice.time.to_string(), str::to_owned);
        let event = match &*notice.event {
            "close" => "closed",
            "escalate" => "escalated",
            _ => "opened",
        };
        blocks.push(plain(&format!("{}, {event} at {time}: {}", notice.subject(), notice.reason)));
    }
    if group.alerts.len() > LISTED_ALERTS {
        blocks.push(plain(&format!("and {} more", group.alerts.len() - LISTED_ALERTS)));
    }
    if let Some(link) = group.link {
        let text = format!("<{}|Open the dashboard>", escaped(link));
        blocks.push(json!({"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}}));
    }
    let text = match group.alerts {
        [only] => format!("{}: {}", group.summary, only.reason),
        _ => group.summary.clone(),
    };
    json!({"text": escaped(&text), "mrkdwn": false, "blocks": blocks})
}
