//! The options that make messages of a webhook's alerts.

use std::path::PathBuf;
use std::time::Duration;

use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri, header};

use super::options::duration;
use crate::output::{Message, Notifying, Template};
use crate::remote::Environment;
use crate::{SettingError, Span};

/// Slack takes about one message a second.
const SLACK_GROUP_WAIT: Duration = Duration::from_secs(2);
/// A checkpoint waits for a group.
const MAX_GROUP_WAIT: Duration = Duration::from_secs(600);

/// A receiver that has a form of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Receiver {
    Alertmanager,
    Slack,
}

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Notifications")]
pub(super) struct NotifyingOptions {
    /// Make the body of each request from this Jinja template
    #[arg(id = "job_body_template", long = "body-template", value_name = "FILE")]
    body_template: Option<PathBuf>,
    /// Add a header to each request, such as 'X-Team: ops'; may be repeated
    #[arg(id = "job_http_header", long = "http-header", value_name = "NAME: VALUE")]
    http_header: Vec<String>,
    /// Send the alerts that come within this time of the first as one message [default: 2s for Slack, else each alone]
    #[arg(id = "job_group_wait", long = "group-wait", value_name = "SPAN")]
    group_wait: Option<Span>,
    /// The dashboard's address, for the links in messages [default: that of --serve]
    #[arg(id = "job_dashboard_url", long = "dashboard-url", value_name = "URL")]
    dashboard_url: Option<String>,
    /// Send nothing for the records of plain files, or in a job's first run for those dated before it began, posts aside
    #[arg(id = "job_skip_history", long = "skip-history")]
    pub(super) skip_history: bool,
}

impl NotifyingOptions {
    /// The first option that is given and needs an HTTP endpoint.
    pub(super) fn first_for_http(&self) -> Option<&'static str> {
        let given = [
            ("body-template", self.body_template.is_some()),
            ("http-header", !self.http_header.is_empty()),
            ("group-wait", self.group_wait.is_some()),
            ("dashboard-url", self.dashboard_url.is_some()),
        ];
        given.into_iter().find(|&(_, is_given)| is_given).map(|(name, _)| name)
    }

    pub(super) fn headers(&self) -> Result<HeaderMap, SettingError> {
        let mut headers = HeaderMap::new();
        for text in &self.http_header {
            // The value may be a secret, so only the name is shown.
            let (name, value) = text.split_once(':').unwrap_or_default();
            let refuse = |allowed| SettingError::new("http-header", format!("{name:?}"), allowed);
            let (Ok(name), Ok(value)) =
                (name.trim().parse::<HeaderName>(), value.trim().parse::<HeaderValue>())
            else {
                return Err(refuse("it must be a name, a colon and one line of text, as in 'X-Team: ops'"));
            };
            if [header::CONTENT_LENGTH, header::TRANSFER_ENCODING].contains(&name) {
                return Err(refuse("kernelflow sets it"));
            }
            headers.append(name, value);
        }
        Ok(headers)
    }

    /// How to make messages for a `receiver`, unless the rows go as they are. A template's secrets are in this `environment`.
    pub(super) fn notifying(
        &self,
        receiver: Option<Receiver>,
        environment: Environment,
    ) -> Result<Option<Notifying>, SettingError> {
        let mut group_wait = self.group_wait.as_ref().map(|span| duration(span, "group-wait")).transpose()?;
        if let Some(span) = self.group_wait.as_ref().filter(|_| group_wait > Some(MAX_GROUP_WAIT)) {
            return Err(SettingError::new("group-wait", span, "it may be at most 10m"));
        }
        let message = match (&self.body_template, receiver) {
            (Some(path), None) => {
                let headers = self.headers()?;
                let content_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
                let template = Template::read(path, content_type.unwrap_or("application/json"), environment);
                let template = template
                    .map_err(|problem| SettingError::new("body-template", path.display(), problem))?;
                if let Some(span) = self.group_wait.as_ref().filter(|_| template.ignores_groups()) {
                    let allowed =
                        "the template never reads `alerts`, so it would lose all but the first of a group";
                    return Err(SettingError::new("group-wait", span, allowed));
                }
                Message::Template(Box::new(template))
            }
            (Some(path), Some(_)) => {
                return Err(SettingError::new(
                    "body-template",
                    path.display(),
                    "it takes the place of --format",
                ));
            }
            (None, Some(Receiver::Alertmanager)) => Message::Alertmanager,
            (None, Some(Receiver::Slack)) => {
                group_wait.get_or_insert(SLACK_GROUP_WAIT);
                Message::Slack
            }
            (None, None) if group_wait.is_some() => Message::Group,
            (None, None) => return Ok(None),
        };
        if let Some(url) = &self.dashboard_url
            && !url.parse::<Uri>().is_ok_and(|uri| {
                matches!(uri.scheme_str(), Some("http" | "https")) && !url.contains(['#', '|'])
            })
        {
            return Err(SettingError::new(
                "dashboard-url",
                url,
                "it must be a URL such as https://plant.example/",
            ));
        }
        Ok(Some(Notifying { message, group_wait, dashboard_url: self.dashboard_url.clone() }))
    }
}
