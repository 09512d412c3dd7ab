//! An HTTP server that keeps the requests it gets, and answers them as a test says.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::AppendHeaders;
use serde_json::Value;

/// The status of an answer that never comes.
pub const HANG: u16 = 0;

pub struct Hook {
    /// Its host and port.
    pub address: String,
    /// A URL whose path is a secret. Any other path is answered alike.
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone)]
pub struct Request {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
    pub arrival: Instant,
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, &'static str)>,
    pub body: String,
}

impl From<u16> for Reply {
    fn from(status: u16) -> Self {
        Self { status, headers: vec![("Location", "/hook/s3cret")], body: String::new() }
    }
}

impl Hook {
    /// It answers with these statuses in turn, and from then on with the last.
    pub fn new(statuses: &'static [u16]) -> Self {
        Self::answering(move |earlier, _| statuses[earlier.min(statuses.len() - 1)].into())
    }

    /// `reply` is given the number of earlier requests, and the body of this one.
    pub fn answering(reply: impl Fn(usize, &str) -> Reply + Clone + Send + Sync + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let hook = Self { url: format!("http://{address}/hook/s3cret"), address, requests: Arc::default() };
        let requests = Arc::clone(&hook.requests);
        let answer = move |uri: Uri, headers: HeaderMap, body: String| {
            let mut requests = requests.lock().unwrap();
            let reply = reply(requests.len(), &body);
            requests.push(Request { uri, headers, body, arrival: Instant::now() });
            async move {
                match StatusCode::from_u16(reply.status) {
                    Ok(status) => (status, AppendHeaders(reply.headers), reply.body),
                    Err(_) => std::future::pending().await,
                }
            }
        };
        let router = axum::Router::new().route("/{*path}", axum::routing::any(answer));
        let serve = async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await };
        std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve)
        });
        hook
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// The body of each request, which must be JSON.
    pub fn bodies(&self) -> Vec<Value> {
        self.requests().iter().map(|request| serde_json::from_str(&request.body).unwrap()).collect()
    }
}
