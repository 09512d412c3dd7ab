//! POST requests: a row in each to a webhook, or thousands to InfluxDB or Prometheus.

pub(super) mod influx;
mod response;

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use ureq::http::{HeaderMap, HeaderValue, Uri, header};
use ureq::{Agent, Proxy};

use super::{Answer, OutgoingRow, Setback, Transport};
use crate::output::OutputFormat;
use crate::remote::proxy::{self, ChosenProxy};
use crate::remote::{Environment, RemoteError, Url, tls};
use response::Response;

/// The most lines in one request to InfluxDB.
const MAX_INFLUX_LINES: usize = 5000;
/// The most rows in one remote write, each of which has a few samples.
const MAX_REMOTE_WRITE_ROWS: usize = 1000;
/// The time until the first probe. A job that has a row to send by then needs none.
const FIRST_PROBE_DELAY: Duration = Duration::from_secs(1);
/// The time from the latest sign of an endpoint to a probe.
const PROBE_INTERVAL: Duration = Duration::from_secs(30);
/// How long a probe waits for each of the endpoint's addresses.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Endpoint {
    agent: Agent,
    uri: Uri,
    format: OutputFormat,
    /// The headers of every request.
    headers: HeaderMap,
    /// The host and port to which connections go: the proxy's, if there is one.
    first_hop: (String, u16),
    /// The environment variable that named the proxy.
    proxy_variable: Option<&'static str>,
    probe_at: Instant,
    /// Whether the server is known to look at the lines of a request, and not to refuse the request itself.
    judges_lines: bool,
}

impl Endpoint {
    /// `prefix` is the user's own prefix for the environment variables that hold credentials, and `headers` are the
    /// user's own, which take the place of those that it would set.
    pub(super) fn new(
        url: &Url,
        format: OutputFormat,
        (prefix, mut headers): (Option<&str>, HeaderMap),
        timeout: Duration,
    ) -> Result<Self, String> {
        let is_influx = format == OutputFormat::LineProtocol;
        let environment = match prefix {
            Some(prefix) => Environment::chosen(prefix)?,
            None if is_influx => Environment::new("KERNELFLOW_INFLUX"),
            None if format == OutputFormat::RemoteWrite => Environment::new("KERNELFLOW_PROMETHEUS"),
            None => Environment::new("KERNELFLOW_WEBHOOK"),
        };
        let address = if is_influx { influx::with_precision(url)? } else { url.revealed() };
        let (host, port) = url.host_and_port()?;
        let chosen = proxy::choose(host, url.is_encrypted(), |name| std::env::var(name).ok())?;
        let (proxy, proxy_variable) = chosen.map(|ChosenProxy { proxy, variable }| (proxy, variable)).unzip();
        let first_hop = match &proxy {
            Some(proxy) => (proxy.host().trim_matches(['[', ']']).to_owned(), proxy.port()),
            None => (host.to_owned(), port.unwrap_or(if url.is_encrypted() { 443 } else { 80 })),
        };
        headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(match format {
            OutputFormat::Jsonl => "application/json",
            OutputFormat::Csv => "text/csv; charset=utf-8; header=absent",
            OutputFormat::RemoteWrite => "application/x-protobuf",
            _ => "text/plain; charset=utf-8",
        }));
        if format == OutputFormat::RemoteWrite {
            headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("snappy"));
            headers.insert("x-prometheus-remote-write-version", HeaderValue::from_static("0.1.0"));
        }
        if let Some(authorization) = authorization(&environment, if is_influx { "Token" } else { "Bearer" })?
        {
            headers.entry(header::AUTHORIZATION).or_insert(authorization);
        }
        Ok(Self {
            uri: address.parse().map_err(|error| format!("it is not a URL: {error}"))?,
            headers,
            agent: agent(url, &environment, proxy, timeout)?,
            format,
            first_hop,
            proxy_variable,
            probe_at: Instant::now() + FIRST_PROBE_DELAY,
            judges_lines: false,
        })
    }

    pub(super) fn is_webhook(&self) -> bool {
        !matches!(self.format, OutputFormat::LineProtocol | OutputFormat::RemoteWrite)
    }

    /// Posts a `body`, with an `id` as its idempotency key.
    fn post(&self, body: &[u8], id: Option<u128>) -> Result<Response, RemoteError> {
        let mut request = self.agent.post(&self.uri);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if let Some(id) = id {
            request = request.header("Idempotency-Key", format!("{id:032x}"));
        }
        let response = if self.format == OutputFormat::RemoteWrite {
            request.send(
                snap::raw::Encoder::new().compress_vec(body).expect("a batch is far below snappy's limit"),
            )
        } else {
            request.send(body)
        };
        let response = response.map_err(|error| self.fault(error))?;
        Ok(Response::read(response, !self.is_webhook()))
    }

    /// Posts a `body` that stands for so many `rows`, and tells what has become of them.
    pub(super) fn deliver(
        &mut self,
        body: &[u8],
        rows: usize,
        id: Option<u128>,
    ) -> Result<Answer, RemoteError> {
        let response = self.post(body, id)?;
        self.probe_at = Instant::now() + PROBE_INTERVAL;
        let Response { status, retry_after, .. } = response;
        let answered = format!("it answered {status}");
        let error = match status {
            200..300 => {
                self.judges_lines = true;
                return Ok(Answer::default());
            }
            // A webhook's answer is not shown, as it may repeat a secret path.
            400 | 422 if self.is_webhook() => return Ok(vec![answered; rows].into()),
            409 => return Ok(vec![answered; rows].into()),
            400 | 422 => return Ok(self.answer_to_bad_lines(&response, rows)),
            // With `Retry-After`, a 413 says that the limit is a passing one.
            413 if retry_after.is_zero() => {
                return Ok(Answer::all_undecided(rows, Setback::TooLarge(answered)));
            }
            408 | 413 | 425 | 429 | 500.. if retry_after.is_zero() => RemoteError::Outage(answered),
            408 | 413 | 425 | 429 | 500.. => {
                RemoteError::Outage(format!("{answered}, and asked for a pause of {retry_after:.0?}"))
            }
            300..400 => RemoteError::Refusal(format!("{answered}, and redirects are not followed")),
            _ => RemoteError::Refusal(format!("{answered}; check the URL and the token")),
        };
        Ok(Answer::all_undecided(rows, Setback::Fault { error, retry_after }))
    }

    fn fault(&self, error: ureq::Error) -> RemoteError {
        let mut fault = match error {
            ureq::Error::Io(error) => error.into(),
            ureq::Error::Rustls(error) => RemoteError::Refusal(format!("TLS: {error}")),
            ureq::Error::Timeout(_) => RemoteError::Outage("it did not answer in time".into()),
            // This error's own text would repeat the URL.
            ureq::Error::BadUri(_) => RemoteError::Refusal("the URL cannot be used".into()),
            error => RemoteError::Outage(error.to_string()),
        };
        if let Some(variable) = self.proxy_variable {
            let (RemoteError::Outage(problem) | RemoteError::Refusal(problem)) = &mut fault;
            *problem = format!("{problem} (through the proxy in {variable})");
        }
        fault
    }

    /// What became of so many `lines`, of which the server did not like all. A line may safely be sent again, since
    /// a point overwrites itself.
    fn answer_to_bad_lines(&mut self, response: &Response, lines: usize) -> Answer {
        let why = format!("it answered {}: {:?}", response.status, response.excerpt());
        if let Some(dropped) = influx::dropped_lines(&response.body, lines) {
            return vec![why; dropped].into();
        }
        // If a request without lines gets the same answer, as when it names no database, halving would find nothing.
        if lines > 1 && !self.judges_lines {
            if self.post(&[], None).is_ok_and(|to_no_lines| to_no_lines == *response) {
                return vec![why; lines].into();
            }
            self.judges_lines = true;
        }
        Answer::all_undecided(lines, Setback::Invalid(why))
    }

    /// Opens a TCP connection, and closes it again.
    fn connect(&self) -> io::Result<()> {
        let mut last_error = io::Error::other("its name has no address");
        for address in self.first_hop.to_socket_addrs()? {
            match TcpStream::connect_timeout(&address, PROBE_TIMEOUT) {
                Ok(_) => return Ok(()),
                Err(error) => last_error = error,
            }
        }
        Err(last_error)
    }
}

/// The `Authorization` header, if the environment has a token.
fn authorization(environment: &Environment, scheme: &str) -> Result<Option<HeaderValue>, String> {
    let Some(token) = environment.get("TOKEN")? else { return Ok(None) };
    match format!("{scheme} {token}").parse() {
        Ok(header) => Ok(Some(header)),
        Err(_) => Err(format!("{} holds a control character", environment.full_name("TOKEN"))),
    }
}

fn agent(
    url: &Url,
    environment: &Environment,
    proxy: Option<Proxy>,
    timeout: Duration,
) -> Result<Agent, String> {
    // A redirect would turn the POST into a GET, and take the results to a host that nobody named.
    let config = Agent::config_builder()
        .proxy(proxy)
        .timeout_global(Some(timeout))
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("kernelflow/", env!("CARGO_PKG_VERSION")));
    tls::http_agent(config.build(), url, environment)
}

impl Transport for Endpoint {
    fn max_rows(&self) -> usize {
        match self.format {
            OutputFormat::LineProtocol => MAX_INFLUX_LINES,
            OutputFormat::RemoteWrite => MAX_REMOTE_WRITE_ROWS,
            _ => 1,
        }
    }

    fn send(&mut self, rows: &[OutgoingRow]) -> Result<Answer, RemoteError> {
        let bodies = Vec::from_iter(rows.iter().map(|row| &*row.body));
        let body =
            if self.format == OutputFormat::RemoteWrite { bodies.concat() } else { bodies.join(&b'\n') };
        self.deliver(&body, rows.len(), self.is_webhook().then(|| rows[0].id))
    }

    fn probe(&mut self) -> Result<bool, RemoteError> {
        if Instant::now() < self.probe_at {
            return Ok(false);
        }
        self.connect().map_err(|error| self.fault(error.into()))?;
        self.probe_at = Instant::now() + PROBE_INTERVAL;
        Ok(true)
    }
}
