//! Takes connections, and keeps any client from holding on to them or to the process's files.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::Router;
use http_body_util::BodyExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_io_timeout::TimeoutStream;
use tokio_rustls::TlsAcceptor;

use crate::limits;
use crate::locking::locked;

/// How long a connection may take to send the head of its next request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a client may leave a response unread.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// The pause after the system has failed to give a connection, as it does when it has no files left.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);
/// The most that is buffered for a connection, which also bounds the head of a request.
const BUFFER_BYTES: usize = 128 << 10;

/// What a connection is doing. Those that come first are the first to give way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Idle,
    Handling,
    Responding,
}

/// A connection's phase, and when that began.
#[derive(Clone)]
struct Activity(Arc<Mutex<(Phase, Instant)>>);

impl Activity {
    fn state(&self) -> MutexGuard<'_, (Phase, Instant)> {
        locked(&self.0)
    }

    fn enter(&self, phase: Phase) {
        *self.state() = (phase, Instant::now());
    }
}

/// Makes a connection idle when the body that owns this has been sent.
struct ResponseGuard(Activity);

impl Drop for ResponseGuard {
    fn drop(&mut self) {
        self.0.enter(Phase::Idle);
    }
}

/// The connections that the service may have: half of the files that the process may open beyond its `key_files`.
pub(super) fn capacity(key_files: usize) -> usize {
    #[cfg(unix)]
    let open_files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let open_files = None::<u64>;
    let spare = open_files.map_or(usize::MAX, |files| (files as usize).saturating_sub(key_files));
    (spare / 2).clamp(1, limits::CONNECTIONS)
}

/// Serves for ever. A connection beyond the `capacity` takes the place of the one that has been idle for longest.
pub(super) async fn accept(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    routes: Router,
    capacity: usize,
) -> Infallible {
    let mut open = Vec::<(Activity, JoinHandle<()>)>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_BACKOFF).await;
            continue;
        };
        if open.len() >= capacity {
            open.retain(|(_, task)| !task.is_finished());
        }
        if open.len() >= capacity
            && let Some(index) = (0..open.len()).min_by_key(|&index| *open[index].0.state())
        {
            let (_, task) = open.swap_remove(index);
            task.abort();
            // The socket is closed by the time that the task has ended.
            _ = task.await;
        }
        let activity = Activity(Arc::new(Mutex::new((Phase::Idle, Instant::now()))));
        open.push((activity.clone(), tokio::spawn(serve(stream, tls.clone(), routes.clone(), activity))));
        // The new connection gets to read its request before another can take its place.
        tokio::task::yield_now().await;
    }
}

async fn serve(stream: TcpStream, tls: Option<TlsAcceptor>, routes: Router, activity: Activity) {
    _ = stream.set_nodelay(true);
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(WRITE_TIMEOUT));
    let stream = Box::pin(stream);
    let Some(tls) = tls else { return answer_requests(stream, routes, activity).await };
    if let Ok(Ok(stream)) = tokio::time::timeout(IDLE_TIMEOUT, tls.accept(stream)).await {
        answer_requests(stream, routes, activity).await;
    }
}

async fn answer_requests(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router, activity: Activity) {
    let routes = TowerToHyperService::new(routes);
    let handle = service_fn(move |request| {
        activity.enter(Phase::Handling);
        let response = routes.call(request);
        let guard = ResponseGuard(activity.clone());
        async move {
            let response = response.await?;
            guard.0.enter(Phase::Responding);
            Ok::<_, Infallible>(response.map(|body| {
                body.map_err(move |error| {
                    let _owned_by_the_body = &guard;
                    error
                })
            }))
        }
    });
    // A client that breaks off or times out is its own concern.
    _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .max_buf_size(BUFFER_BYTES)
        .serve_connection(TokioIo::new(stream), handle)
        .await;
}
