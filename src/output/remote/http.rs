//! POST requests: a row in each to a webhook, or thousands of lines to InfluxDB.

use std::io::Read;
use std::time::Duration;

use ureq::Agent;
use ureq::http::{HeaderValue, Uri};
use ureq::tls::{Certificate, TlsConfig};

use super::{Carrier, Letter, Rejected};
use crate::output::OutputFormat;
use crate::remote::{Environment, Fault, Url, tls};

/// Lines in one request to InfluxDB.
const LINES: usize = 5000;
/// Of the body of an answer, so many bytes are shown.
const EXCERPT: u64 = 200;

pub(super) struct Endpoint {
    agent: Agent,
    uri: Uri,
    format: OutputFormat,
    authorization: Option<HeaderValue>,
}

impl Endpoint {
    pub(super) fn new(
        url: &Url,
        format: OutputFormat,
        prefix: Option<&str>,
        timeout: Duration,
    ) -> Result<Self, String> {
        let is_influx = format == OutputFormat::LineProtocol;
        let (usual, scheme) =
            if is_influx { ("KERNELFLOW_INFLUX", "Token") } else { ("KERNELFLOW_WEBHOOK", "Bearer") };
        let environment = prefix.map_or(Ok(Environment::new(usual)), Environment::chosen)?;
        let is_coarse = |(name, value): &(String, String)| {
            name == "precision" && !["n", "ns", "nanosecond"].contains(&&**value)
        };
        if is_influx && url.parameters()?.iter().any(is_coarse) {
            return Err("times are written in nanoseconds; leave precision out".into());
        }
        url.host_and_port()?;
        let uri = url.revealed().parse().map_err(|error| format!("it is not a URL: {error}"))?;
        let authorization =
            environment.get("TOKEN")?.map(|token| format!("{scheme} {token}").parse()).transpose();
        let authorization = authorization
            .map_err(|_| format!("{} holds a control character", environment.full_name("TOKEN")))?;
        let authorities = if url.is_encrypted() { tls::authorities(&environment)? } else { Vec::new() };
        let roots = authorities.iter().map(|authority| Certificate::from_der(authority).to_owned());
        let tls =
            TlsConfig::builder().unversioned_rustls_crypto_provider(tls::provider()).root_certs(roots.into());
        // A redirect would turn the POST into a GET, and take the results to a host that nobody named.
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_global(Some(timeout))
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("kernelflow/", env!("CARGO_PKG_VERSION")));
        Ok(Self { agent: config.build().into(), uri, format, authorization })
    }

    pub(super) fn is_webhook(&self) -> bool {
        self.format != OutputFormat::LineProtocol
    }

    /// The status, and the start of the body.
    fn post(&self, letters: &[Letter]) -> Result<(u16, String), Fault> {
        let mut request = self.agent.post(&self.uri).content_type(match self.format {
            OutputFormat::Jsonl => "application/json",
            OutputFormat::Csv => "text/csv; charset=utf-8; header=absent",
            _ => "text/plain; charset=utf-8",
        });
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization);
        }
        if self.is_webhook() {
            request = request.header("Idempotency-Key", format!("{:032x}", letters[0].id));
        }
        let body = Vec::from_iter(letters.iter().map(|letter| &*letter.body)).join(&b'\n');
        let response = request.send(&body).map_err(|error| match error {
            ureq::Error::Io(error) => error.into(),
            ureq::Error::Rustls(error) => Fault::Refusal(format!("TLS: {error}")),
            ureq::Error::Timeout(_) => Fault::Outage("it did not answer in time".into()),
            // Its text would repeat the URL.
            ureq::Error::BadUri(_) => Fault::Refusal("the URL cannot be used".into()),
            error => Fault::Outage(error.to_string()),
        })?;
        let (status, mut start) = (response.status().as_u16(), Vec::new());
        _ = response.into_body().into_reader().take(EXCERPT).read_to_end(&mut start);
        Ok((status, String::from_utf8_lossy(start.trim_ascii()).into_owned()))
    }
}

impl Carrier for Endpoint {
    fn capacity(&self) -> usize {
        if self.is_webhook() { 1 } else { LINES }
    }

    fn carry(&mut self, letters: &[Letter]) -> Result<Rejected, Fault> {
        let (status, body) = self.post(letters)?;
        let answered = format!("it answered {status}");
        match status {
            200..300 => Ok(Vec::new()),
            // Too large for this server.
            413 if letters.len() > 1 => {
                let (first, second) = letters.split_at(letters.len() / 2);
                Ok([self.carry(first)?, self.carry(second)?].concat())
            }
            400 | 413 | 422 if !self.is_webhook() => Ok(vec![format!("{answered}: {body:?}"); letters.len()]),
            // A webhook's answer is not shown, as it may repeat a secret path.
            400 | 409 | 413 | 422 => Ok(vec![answered; letters.len()]),
            408 | 425 | 429 | 500.. => Err(Fault::Outage(answered)),
            300..400 => Err(Fault::Refusal(format!("{answered}, and redirects are not followed"))),
            _ => Err(Fault::Refusal(format!("{answered}; check the URL and the token"))),
        }
    }
}
