//! The HTTP service of `--serve`. It runs on one thread, and never makes the job wait.

mod access;
mod alerts;
mod certificate;
mod changes;
mod connections;
mod dashboard;
mod download;
mod failure;
mod influx;
mod key_metrics;
mod keys;
mod metrics;
mod openapi;
mod otlp;
mod posting;
mod queries;
mod records;
mod remote_write;
mod resets;
mod silences;
mod status;
mod steering;
mod upload;

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, RwLock};
use std::time::Instant;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Router, middleware};
use bytes::Bytes;
use serde::Serialize;
use tokio::sync::{Semaphore, oneshot};
use tokio_rustls::TlsAcceptor;

use crate::SettingError;
use crate::console::Console;
use crate::error::Error;
use crate::health::Health;
use crate::input::{DeclaredTypes, Inbox};
use crate::memory::MemoryBudget;
use crate::query::{QueryManager, Stats};
use crate::state::Folder;
use crate::supervisor::Supervisor;
use access::Access;
use certificate::Certificate;
use download::Downloads;
use failure::Failure;
pub(crate) use status::NamedColumns;
use upload::Uploads;

/// The job, as the service sees it.
pub(crate) struct Backend {
    pub(crate) manager: Arc<QueryManager>,
    /// The inbox for posts to each source, after the source's name.
    pub(crate) inboxes: Vec<(String, Inbox)>,
    pub(crate) health: Health,
    pub(crate) folder: Option<Folder>,
    pub(crate) budget: Arc<MemoryBudget>,
    /// The files that the process's workers have open during a checkpoint.
    pub(crate) key_files: usize,
    /// The keys of each operator that `/metrics/keys` shows, if there is that route.
    pub(crate) key_metrics: Option<usize>,
    pub(crate) notice: Arc<OnceLock<String>>,
    pub(crate) named_columns: NamedColumns,
}

/// What the handlers share.
struct Service {
    job: Backend,
    access: Access,
    started: Instant,
    uploads: Uploads,
    downloads: Downloads,
    /// One permit, for the large answer that is being turned into a reply.
    large_answers: Arc<Semaphore>,
    /// The latest statistics of the keys, which stand in while the job is too busy to give newer ones.
    stats: Mutex<Stats>,
    /// For each operator, the most accepted readings that the metrics have shown.
    accepted: Mutex<Vec<u64>>,
    /// The types that senders of remote write have declared.
    metric_types: Arc<RwLock<DeclaredTypes>>,
    /// Why the latest post that was turned away was, until one is taken.
    last_refusal: Mutex<Option<String>>,
}

type State = axum::extract::State<Arc<Service>>;

/// An address that has been taken, and is not served yet.
pub(crate) struct Listener {
    socket: std::net::TcpListener,
    pub(crate) address: SocketAddr,
    access: Access,
    tls: Option<Certificate>,
}

impl Listener {
    /// The addresses that `text` names, IPv4 first. A bare port is one on loopback.
    pub(crate) fn resolve(text: &str) -> Result<Vec<SocketAddr>, SettingError> {
        let found = match text.strip_prefix(':').unwrap_or(text).parse::<u16>() {
            Ok(port) => format!("127.0.0.1:{port}").to_socket_addrs(),
            Err(_) => text.to_socket_addrs(),
        };
        let refuse = |error| SettingError::new("serve", text, format!("{error}; give HOST:PORT, or a port"));
        let mut addresses = Vec::from_iter(found.map_err(refuse)?);
        addresses.sort_by_key(SocketAddr::is_ipv6);
        Ok(addresses)
    }

    /// `tls` has the PEM files of the certificates and of the private key.
    pub(crate) fn bind(text: &str, tls: Option<(&Path, &Path)>) -> Result<Self, SettingError> {
        let tls = tls.map(|(chain, key)| Certificate::read(chain, key)).transpose()?;
        let refuse = |problem: &dyn std::fmt::Display| SettingError::new("serve", text, problem);
        let addresses = Self::resolve(text)?;
        let is_loopback = addresses.iter().all(|address| address.ip().is_loopback());
        let access = Access::new(is_loopback).map_err(|why| refuse(&why))?;
        let socket = std::net::TcpListener::bind(&addresses[..]).map_err(|error| refuse(&error))?;
        let address = socket.local_addr().map_err(|error| refuse(&error))?;
        Ok(Self { socket, address, access, tls })
    }

    pub(crate) fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    /// What the user should be told about who may use the service, if anything.
    pub(crate) fn warning(&self) -> Option<String> {
        self.access.warning()
    }

    /// Serves on a thread of its own, until the supervisor shuts down.
    pub(crate) fn start(self, job: Backend, console: &Console, supervisor: &Supervisor) -> Result<(), Error> {
        let tls = self.tls.map(|certificate| certificate.into_acceptor(console.clone()));
        let operators = job.manager.operators().len();
        let service = Arc::new(Service {
            access: self.access,
            started: Instant::now(),
            uploads: Uploads::new(job.budget.limit()),
            downloads: Downloads::new(job.budget.limit()),
            large_answers: Arc::new(Semaphore::new(1)),
            stats: Mutex::new(vec![Default::default(); operators]),
            accepted: Mutex::new(vec![0; operators]),
            metric_types: Arc::default(),
            last_refusal: Mutex::default(),
            job,
        });
        let (request_shutdown, shutdown) = oneshot::channel();
        supervisor.on_shutdown(move || _ = request_shutdown.send(()));
        supervisor.spawn("service", move || {
            serve(self.socket, tls, service, shutdown).map_err(Error::io("the service"))
        })
    }
}

/// At the `shutdown`, the runtime is dropped, and that closes the port and every connection.
fn serve(
    socket: std::net::TcpListener,
    tls: Option<TlsAcceptor>,
    service: Arc<Service>,
    shutdown: oneshot::Receiver<()>,
) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let listener = tokio::net::TcpListener::from_std(socket)?;
        let capacity = connections::capacity(service.job.key_files);
        tokio::select! {
            never = connections::accept(listener, tls, routes(service), capacity) => match never {},
            _ = shutdown => Ok(()),
        }
    })
}

fn routes(service: Arc<Service>) -> Router {
    let guarded = Router::new()
        .route("/v1/records", post(records::post))
        .route("/api/v1/write", post(remote_write::post))
        .route("/v1/metrics", post(otlp::post))
        .route("/write", post(influx::post))
        .route("/api/v2/write", post(influx::post))
        .route("/v1/queries", get(queries::list).post(queries::add))
        .route("/v1/queries/{id}", get(queries::answer).delete(queries::remove))
        .route("/v1/queries/{id}/changes", get(changes::changes))
        .route("/v1/keys", get(keys::list))
        .route("/v1/keys/", get(keys::state))
        .route("/v1/keys/{*key}", get(keys::state))
        .route("/v1/portrait", get(keys::chart))
        .route("/v1/pictures", get(keys::pictures))
        .route("/v1/alerts", get(alerts::list))
        .route("/v1/alerts/{id}", get(alerts::read))
        .route("/v1/alerts/{id}/acknowledge", post(alerts::acknowledge))
        .route("/v1/alerts/{id}/false", post(alerts::mark_false))
        .route("/v1/silences", get(silences::list).post(silences::add))
        .route("/v1/silences/{id}", delete(silences::remove))
        .route("/v1/resets", post(resets::add))
        .route("/metrics/keys", get(key_metrics::metrics))
        .route("/v1/status", get(status::status))
        .route("/metrics", get(metrics::metrics))
        .route_layer(middleware::from_fn_with_state(Arc::clone(&service), access::guard));
    // These routes tell nothing of the data, so they need no token.
    let open = Router::new()
        .route("/healthz", get(status::health))
        .route("/ping", get(influx::ping))
        .route("/openapi.json", get(openapi::document));
    guarded
        .merge(open)
        .merge(dashboard::routes())
        .fallback(async || Failure::new(StatusCode::NOT_FOUND, "there is no such route; see /openapi.json"))
        .method_not_allowed_fallback(async || {
            Failure::new(StatusCode::METHOD_NOT_ALLOWED, "the route does not take this method")
        })
        .layer(middleware::map_response(access::security_headers))
        .with_state(service)
}

fn json(status: StatusCode, body: &impl Serialize) -> Response {
    json_response(status, json_line(body).into())
}

fn json_line(body: &impl Serialize) -> Vec<u8> {
    let mut text = serde_json::to_vec(body).expect("a response is plain data");
    text.push(b'\n');
    text
}

fn json_response(status: StatusCode, text: Bytes) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], text).into_response()
}
