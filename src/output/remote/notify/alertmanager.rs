//! Alerts for Alertmanager's `POST /api/v2/alerts`.
//!
//! Alertmanager knows an alert by its labels, and resolves it at its `endsAt`. So an open alert is sent again and again
//! with a later end, and one that has closed is sent with the labels that it opened with.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::notice::Notice;

/// The time between renewals, and how long an alert lasts without one. Prometheus's own are the same.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(60);
const LIFETIME: Duration = Duration::from_secs(4 * 60);

/// The alerts that are open, by their keys, each with its start.
#[derive(Default)]
pub(super) struct OpenAlerts {
    alerts: BTreeMap<String, (Notice, Timestamp)>,
    /// When all were last sent, unless some never have been.
    renewed: Option<Instant>,
}

/// A tag's name as a label's, which has only letters, digits and underscores, and is none of kernelflow's own.
fn label_name(tag: &str) -> String {
    let name = tag.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
    let is_free =
        name.starts_with(|first: char| first.is_ascii_alphabetic()) && !matches!(&*name, "alertname" | "key");
    if is_free { name } else { format!("tag_{name}") }
}

fn alert(opening: &Notice, reason: &str, (start, end): (Timestamp, Timestamp)) -> Value {
    let mut labels =
        Map::from_iter(opening.tags.iter().map(|(name, value)| (label_name(name), value.as_str().into())));
    labels.insert("alertname".into(), opening.operator.as_str().into());
    if !opening.key.is_empty() {
        labels.insert("key".into(), opening.key.as_str().into());
    }
    let summary = format!("{}: {reason}", opening.subject());
    let mut alert = json!({
        "labels": labels,
        "annotations": {"summary": summary, "description": reason, "episode": opening.episode.to_string()},
        "startsAt": start.min(end).to_string(),
        "endsAt": end.to_string(),
    });
    if let Some(link) = &opening.link {
        alert["generatorURL"] = link.as_str().into();
    }
    alert
}

/// An alert starts at its row's time, if that is a date in the past.
fn start_of(notice: &Notice, now: Timestamp) -> Timestamp {
    notice.time.as_str().and_then(|time| time.parse().ok()).map_or(now, |time: Timestamp| time.min(now))
}

impl OpenAlerts {
    /// Notes an alert that was open when the job last stopped.
    pub(super) fn resume(&mut self, notice: Notice) {
        let start = start_of(&notice, Timestamp::now());
        self.alerts.insert(notice.key.clone(), (notice, start));
        self.renewed = None;
    }

    /// Takes note of these events, and gives the request that tells of them. Of a key's events, the last decides.
    pub(super) fn update(&mut self, notices: &[Notice]) -> Value {
        let now = Timestamp::now();
        let mut alerts = Vec::new();
        for notice in notices {
            let own = (notice.clone(), start_of(notice, now));
            if notice.is_closing() {
                let (opening, start) = self.alerts.remove(&notice.key).unwrap_or(own);
                alerts.push(alert(&opening, &notice.reason, (start, now)));
            } else {
                // An escalation keeps the labels and the start of its alert.
                let earlier = self.alerts.remove(&notice.key).filter(|_| notice.event == "escalate");
                let (mut opening, start) = earlier.unwrap_or(own);
                opening.reason.clone_from(&notice.reason);
                alerts.push(alert(&opening, &notice.reason, (start, now + LIFETIME)));
                self.alerts.insert(notice.key.clone(), (opening, start));
            }
        }
        alerts.into()
    }

    /// The open alerts, with later ends, if it is time to send them.
    pub(super) fn due(&self) -> Vec<Value> {
        if self.renewed.is_some_and(|renewed| renewed.elapsed() < RENEWAL_INTERVAL) {
            return Vec::new();
        }
        let end = Timestamp::now() + LIFETIME;
        self.alerts.values().map(|(notice, start)| alert(notice, &notice.reason, (*start, end))).collect()
    }

    pub(super) fn note_renewal(&mut self) {
        self.renewed = Some(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::super::Sender;
    use super::*;
    use crate::{Clock, Schema, Texts};

    #[test]
    fn an_open_alert_is_renewed_each_minute_and_resolved_under_its_first_labels() {
        let mut schema = Schema::new(["temp"], Clock::Dates);
        schema.tags.push("1st site".into());
        let sender = Sender { operator: "watch".into(), schema: Some(schema), dashboard_url: None };
        let notice = |event: &str, site: &str| {
            Notice::new(json!({"key": "a", "event": event}), Texts::new(&Texts::join([site])), &sender)
        };
        let mut open = OpenAlerts::default();
        let opened = open.update(&[notice("open", "north")]);
        assert_eq!(opened[0]["labels"], json!({"alertname": "watch", "key": "a", "tag_1st_site": "north"}));
        open.note_renewal();
        assert!(open.due().is_empty());
        open.renewed = Instant::now().checked_sub(RENEWAL_INTERVAL);
        assert_eq!(open.due()[0]["startsAt"], opened[0]["startsAt"]);
        assert_eq!(open.update(&[notice("close", "south")])[0]["labels"], opened[0]["labels"]);
        assert!(open.due().is_empty());
    }
}
