//! Carries the requests of `object_store` by the client that sinks use, which spares the build a second one.
//!
//! A request blocks its thread. No other task shares that thread.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use ureq::Agent;
use ureq::http::{Request, Uri};

use super::bucket::PIECE_BYTES;
use crate::locking::locked;
use crate::remote::{Environment, Url, proxy, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a server may take to begin its reply, and how long a whole request may take.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
/// The variable `CA` under this prefix names the authorities to trust.
const VARIABLE_PREFIX: &str = "KERNELFLOW_S3";

#[derive(Debug, Default)]
pub(super) struct Transport {
    /// An agent for each origin: that of the store, and any that gives credentials.
    agents: Mutex<HashMap<String, Agent>>,
}

impl Transport {
    fn agent(&self, uri: &Uri) -> io::Result<Agent> {
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        let origin = format!("{}://{authority}", uri.scheme_str().unwrap_or_default());
        let mut agents = locked(&self.agents);
        if let Some(agent) = agents.get(&origin) {
            return Ok(agent.clone());
        }
        let url = Url::of(Path::new(&origin)).ok_or_else(|| io::Error::other("the endpoint is not a URL"))?;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let chosen = proxy::choose(host, url.is_encrypted(), |name| std::env::var(name).ok());
        let config = Agent::config_builder()
            .proxy(chosen.map_err(io::Error::other)?.map(|chosen| chosen.proxy))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_recv_response(Some(REPLY_TIMEOUT))
            .timeout_global(Some(REQUEST_TIMEOUT))
            .max_redirects(0)
            .http_status_as_error(false);
        let agent = tls::http_agent(config.build(), &url, &Environment::new(VARIABLE_PREFIX));
        Ok(agents.entry(origin).or_insert(agent.map_err(io::Error::other)?).clone())
    }

    fn send(&self, request: Request<&[u8]>) -> Result<HttpResponse, ureq::Error> {
        let agent = self.agent(request.uri())?;
        let has_body = matches!(request.method().as_str(), "PUT" | "POST");
        let response = if has_body { agent.run(request) } else { agent.run(request.map(drop)) };
        let (head, mut body) = response?.into_parts();
        let bytes = body.with_config().limit(2 * PIECE_BYTES).read_to_vec()?;
        Ok(HttpResponse::from_parts(head, bytes.into()))
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        self.send(Request::from_parts(head, &body))
            .map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Self::default()))
    }
}
