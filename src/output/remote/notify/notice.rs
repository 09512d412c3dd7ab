//! One alert's opening or closing, as a message tells of it.

use indexmap::IndexMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use crate::{Schema, Texts};

/// What all the notices of one sink share.
#[derive(Default)]
pub(crate) struct Sender {
    pub(crate) operator: String,
    /// The schema that says which tags a key has. A template is tried without one.
    pub(crate) schema: Option<Schema>,
    pub(crate) dashboard_url: Option<String>,
}

/// Templates see these fields by name.
#[derive(Clone, Serialize)]
pub(super) struct Notice {
    pub(super) operator: String,
    pub(super) key: String,
    pub(super) tags: IndexMap<String, String>,
    pub(super) time: Value,
    pub(super) event: String,
    pub(super) episode: Value,
    pub(super) reason: String,
    /// The same for an alert's opening and its closing, and for no other alert.
    fingerprint: String,
    /// The key's page of the dashboard.
    pub(super) link: Option<String>,
    /// All the row's columns.
    row: Value,
}

impl Notice {
    /// The notice for a `row`, whose key has these `tags`.
    pub(super) fn new(row: Value, tags: Texts<'_>, sender: &Sender) -> Self {
        let text = |column: &str| row[column].as_str().unwrap_or_default().to_owned();
        let key = text("key");
        let identity = serde_json::json!([sender.operator, key, row["episode"]]).to_string();
        let link = |url| format!("{url}#key={}", utf8_percent_encode(&key, NON_ALPHANUMERIC));
        Self {
            operator: sender.operator.clone(),
            tags: sender.schema.iter().flat_map(|schema| schema.tags_of(&key, tags)).collect(),
            time: row["time"].clone(),
            event: text("event"),
            episode: row["episode"].clone(),
            reason: text("reason"),
            fingerprint: format!("{:032x}", xxh3_128(identity.as_bytes())),
            link: sender.dashboard_url.as_ref().map(link),
            key,
            row,
        }
    }

    pub(super) fn is_closing(&self) -> bool {
        self.event == "close"
    }

    /// The key, or for a job that has no key column the operator.
    pub(super) fn subject(&self) -> &str {
        if self.key.is_empty() { &self.operator } else { &self.key }
    }
}

/// The notices that go in one request. Templates see these fields by name.
#[derive(Serialize)]
pub(super) struct Group<'a> {
    operator: &'a str,
    /// One line that says what has happened.
    pub(super) summary: String,
    /// The page of the only key, or else the dashboard.
    pub(super) link: Option<&'a str>,
    pub(super) alerts: &'a [Notice],
}

impl<'a> Group<'a> {
    pub(super) fn new(alerts: &'a [Notice], sender: &'a Sender) -> Self {
        let closed = alerts.iter().filter(|notice| notice.is_closing()).count();
        let counted =
            |count: usize| if count == 1 { "1 alert".to_owned() } else { format!("{count} alerts") };
        let summary = match (alerts, alerts.len() - closed) {
            ([only], 0) => format!("Alert closed on {}", only.subject()),
            ([only], _) => format!("Alert on {}", only.subject()),
            (_, 0) => format!("{} closed in {}", counted(closed), sender.operator),
            (_, opened) if closed == 0 => format!("{} opened in {}", counted(opened), sender.operator),
            (_, opened) => format!("{} opened and {closed} closed in {}", counted(opened), sender.operator),
        };
        let link = match alerts {
            [first, others @ ..] if others.iter().all(|other| other.key == first.key) => &first.link,
            _ => &sender.dashboard_url,
        };
        Self { operator: &sender.operator, summary, link: link.as_deref(), alerts }
    }
}
