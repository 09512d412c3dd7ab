//! POST requests: a row in each to a webhook, or thousands of lines to InfluxDB.

use std::io::Read;
use std::time::Duration;

use ureq::Agent;
use ureq::http::{HeaderValue, Uri};

use super::{OutgoingRow, Rejections, Transport};
use crate::output::OutputFormat;
use crate::remote::{Environment, RemoteError, Url, tls};

/// The most lines in one request to InfluxDB.
const MAX_INFLUX_LINES: usize = 5000;
/// The bytes of a response's body that a message shows.
const EXCERPT_BYTES: u64 = 200;

pub(super) struct Endpoint {
    agent: Agent,
    uri: Uri,
    format: OutputFormat,
    authorization: Option<HeaderValue>,
}

impl Endpoint {
    /// `prefix` is the user's own prefix for the environment variables that hold credentials.
    pub(super) fn new(
        url: &Url,
        format: OutputFormat,
        prefix: Option<&str>,
        timeout: Duration,
    ) -> Result<Self, String> {
        let is_influx = format == OutputFormat::LineProtocol;
        let environment = match prefix {
            Some(prefix) => Environment::chosen(prefix)?,
            None if is_influx => Environment::new("KERNELFLOW_INFLUX"),
            None => Environment::new("KERNELFLOW_WEBHOOK"),
        };
        if is_influx {
            check_precision(url)?;
        }
        url.host_and_port()?;
        let uri = url.revealed().parse().map_err(|error| format!("it is not a URL: {error}"))?;
        let authorization = authorization(&environment, if is_influx { "Token" } else { "Bearer" })?;
        Ok(Self { agent: agent(url, &environment, timeout)?, uri, format, authorization })
    }

    pub(super) fn is_webhook(&self) -> bool {
        self.format != OutputFormat::LineProtocol
    }

    /// Returns the response's status, and the start of its body.
    fn post(&self, rows: &[OutgoingRow]) -> Result<(u16, String), RemoteError> {
        let mut request = self.agent.post(&self.uri).content_type(match self.format {
            OutputFormat::Jsonl => "application/json",
            OutputFormat::Csv => "text/csv; charset=utf-8; header=absent",
            _ => "text/plain; charset=utf-8",
        });
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization);
        }
        if self.is_webhook() {
            request = request.header("Idempotency-Key", format!("{:032x}", rows[0].id));
        }
        let body = Vec::from_iter(rows.iter().map(|row| &*row.body)).join(&b'\n');
        let response = request.send(&body).map_err(fault_of)?;
        let status = response.status().as_u16();
        let mut start = Vec::new();
        _ = response.into_body().into_reader().take(EXCERPT_BYTES).read_to_end(&mut start);
        Ok((status, String::from_utf8_lossy(start.trim_ascii()).into_owned()))
    }
}

/// Refuses an InfluxDB URL under which the times would be read in another unit.
fn check_precision(url: &Url) -> Result<(), String> {
    for (name, value) in url.parameters()? {
        if name == "precision" && !["n", "ns", "nanosecond"].contains(&value.as_str()) {
            return Err("times are written in nanoseconds; leave precision out".into());
        }
    }
    Ok(())
}

/// The `Authorization` header, if the environment has a token.
fn authorization(environment: &Environment, scheme: &str) -> Result<Option<HeaderValue>, String> {
    let Some(token) = environment.get("TOKEN")? else { return Ok(None) };
    match format!("{scheme} {token}").parse() {
        Ok(header) => Ok(Some(header)),
        Err(_) => Err(format!("{} holds a control character", environment.full_name("TOKEN"))),
    }
}

fn agent(url: &Url, environment: &Environment, timeout: Duration) -> Result<Agent, String> {
    // A redirect would turn the POST into a GET, and take the results to a host that nobody named.
    let config = Agent::config_builder()
        .timeout_global(Some(timeout))
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("kernelflow/", env!("CARGO_PKG_VERSION")));
    tls::http_agent(config.build(), url, environment)
}

fn fault_of(error: ureq::Error) -> RemoteError {
    match error {
        ureq::Error::Io(error) => error.into(),
        ureq::Error::Rustls(error) => RemoteError::Refusal(format!("TLS: {error}")),
        ureq::Error::Timeout(_) => RemoteError::Outage("it did not answer in time".into()),
        // This error's own text would repeat the URL.
        ureq::Error::BadUri(_) => RemoteError::Refusal("the URL cannot be used".into()),
        error => RemoteError::Outage(error.to_string()),
    }
}

impl Transport for Endpoint {
    fn max_rows(&self) -> usize {
        if self.is_webhook() { 1 } else { MAX_INFLUX_LINES }
    }

    fn send(&mut self, rows: &[OutgoingRow]) -> Result<Rejections, RemoteError> {
        let (status, body) = self.post(rows)?;
        let answered = format!("it answered {status}");
        match status {
            200..300 => Ok(Vec::new()),
            // The request is too large for this server.
            413 if rows.len() > 1 => {
                let (first, second) = rows.split_at(rows.len() / 2);
                Ok([self.send(first)?, self.send(second)?].concat())
            }
            400 | 413 | 422 if !self.is_webhook() => Ok(vec![format!("{answered}: {body:?}"); rows.len()]),
            // A webhook's answer is not shown, as it may repeat a secret path.
            400 | 409 | 413 | 422 => Ok(vec![answered; rows.len()]),
            408 | 425 | 429 | 500.. => Err(RemoteError::Outage(answered)),
            300..400 => Err(RemoteError::Refusal(format!("{answered}, and redirects are not followed"))),
            _ => Err(RemoteError::Refusal(format!("{answered}; check the URL and the token"))),
        }
    }
}
