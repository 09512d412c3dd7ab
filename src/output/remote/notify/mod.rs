//! Alerts as the messages that their receivers take: Alertmanager's, Slack's, or those of a template.
//!
//! The rows reach a [`Notifier`] as JSON, and it makes one request of each group of them.

mod alertmanager;
mod notice;
mod slack;
mod template;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use super::http::Endpoint;
use super::{Answer, OutgoingRow, Setback, Transport};
use crate::locking::locked;
use crate::remote::RemoteError;
use crate::{Texts, limits};
use alertmanager::OpenAlerts;
pub(super) use notice::Sender;
use notice::{Group, Notice};
pub(crate) use template::Template;

/// The form of a request's body.
pub(crate) enum Message {
    /// The [`Group`] as JSON.
    Group,
    Alertmanager,
    Slack,
    Template(Box<Template>),
}

pub(crate) struct Notifying {
    pub(crate) message: Message,
    /// How long the first row of a group waits for others. Without one, each row goes alone.
    pub(crate) group_wait: Option<Duration>,
    pub(crate) dashboard_url: Option<String>,
}

/// The alerts that were open in the checkpoint that a job resumes, each as its opening row and its joined tags. The
/// workers add them before they give any row.
pub(crate) type ResumedAlerts = Arc<Mutex<Vec<(Value, String)>>>;

pub(super) struct Notifier {
    endpoint: Endpoint,
    message: Message,
    group_wait: Option<Duration>,
    sender: Sender,
    resumed: ResumedAlerts,
    open: OpenAlerts,
}

impl Notifier {
    pub(super) fn new(
        endpoint: Endpoint,
        notifying: Notifying,
        mut sender: Sender,
        resumed: ResumedAlerts,
    ) -> Self {
        let Notifying { message, group_wait, dashboard_url } = notifying;
        sender.dashboard_url = dashboard_url.or(sender.dashboard_url);
        Self { endpoint, message, group_wait, sender, resumed, open: OpenAlerts::default() }
    }

    /// Sends Alertmanager the open alerts again, if that is due, and tells whether it has taken them.
    fn renew(&mut self) -> Result<bool, RemoteError> {
        for (row, tags) in locked(&self.resumed).drain(..) {
            self.open.resume(Notice::new(row, Texts::new(&tags), &self.sender));
        }
        let due = self.open.due();
        for alerts in due.chunks(limits::LISTED_ALERTS) {
            let answer = self.endpoint.deliver(&to_bytes(alerts), alerts.len(), None)?;
            if let Some((_, Setback::Fault { error, .. })) = answer.undecided {
                return Err(error);
            }
        }
        if !due.is_empty() {
            self.open.note_renewal();
        }
        Ok(!due.is_empty())
    }
}

fn to_bytes(body: impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(&body).expect("a message is plain data")
}

impl Transport for Notifier {
    fn max_rows(&self) -> usize {
        if self.group_wait.is_some() || matches!(self.message, Message::Alertmanager) {
            limits::LISTED_ALERTS
        } else {
            1
        }
    }

    fn group_wait(&self) -> Duration {
        self.group_wait.unwrap_or_default()
    }

    fn send(&mut self, rows: &[OutgoingRow]) -> Result<Answer, RemoteError> {
        self.renew()?;
        let notice = |row: &OutgoingRow| {
            let cells = serde_json::from_slice(&row.body).expect("a row is written as JSON");
            Notice::new(cells, Texts::new(&row.tags), &self.sender)
        };
        let notices = Vec::from_iter(rows.iter().map(notice));
        let group = Group::new(&notices, &self.sender);
        let body = match &self.message {
            Message::Group => to_bytes(&group),
            Message::Alertmanager => to_bytes(self.open.update(&notices)),
            Message::Slack => to_bytes(slack::body(&group)),
            Message::Template(template) => match template.render(&group) {
                Ok(body) => body,
                Err(problem) => return Ok(Answer::all_undecided(rows.len(), Setback::Invalid(problem))),
            },
        };
        let id = match rows {
            [only] => only.id,
            _ => xxh3_128(Vec::from_iter(rows.iter().map(|row| row.id.to_le_bytes())).as_flattened()),
        };
        self.endpoint.deliver(&body, rows.len(), Some(id))
    }

    fn idle(&mut self) -> Result<bool, RemoteError> {
        self.renew()
    }

    fn probe(&mut self) -> Result<bool, RemoteError> {
        self.endpoint.probe()
    }
}
