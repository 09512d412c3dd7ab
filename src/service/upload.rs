//! Reads requests' bodies, within limits on their size, their pace and the memory of all together.

use std::io::Read;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::failure::Failure;
use crate::input::Refusal;
use crate::limits;

/// How long a body may take to arrive, and how long it may pause.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE_TIMEOUT: Duration = Duration::from_secs(20);
/// The bodies that are decompressed at one time.
const DECOMPRESSIONS: usize = 2;

pub(super) struct Uploads {
    /// A permit for each byte of the bodies that are arriving. A client that sends little holds little.
    bytes: Semaphore,
    decompressions: Semaphore,
}

impl Uploads {
    /// Bodies may take a sixteenth of the job's `memory`, and there is always room for one.
    pub(super) fn new(memory: Option<u64>) -> Self {
        let share = memory.map_or(usize::MAX, |bytes| (bytes / 16) as usize);
        Self {
            bytes: Semaphore::new(share.clamp(limits::POST_BYTES, limits::UPLOAD_BYTES)),
            decompressions: Semaphore::new(DECOMPRESSIONS),
        }
    }

    /// Reads a body of at most `limit` bytes.
    pub(super) async fn receive(&self, body: Body, limit: usize) -> Result<Vec<u8>, Failure> {
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large(limit));
        }
        let deadline = Instant::now() + UPLOAD_TIMEOUT;
        let too_slow = |_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time");
        // A body that finds no room is still read to its end, or its sender might never see the refusal.
        let mut kept = self.bytes.try_acquire_many(0).ok().map(|permit| (Vec::new(), permit));
        let mut length = 0;
        let mut chunks = body.into_data_stream();
        while let Some(chunk) =
            timeout_at(deadline.min(Instant::now() + PAUSE_TIMEOUT), chunks.next()).await.map_err(too_slow)?
        {
            let chunk = chunk.map_err(Failure::invalid)?;
            length += chunk.len();
            if length > limit {
                return Err(too_large(limit));
            }
            match (&mut kept, self.bytes.try_acquire_many(chunk.len() as u32)) {
                (Some((bytes, permit)), Ok(more)) => {
                    permit.merge(more);
                    bytes.extend_from_slice(&chunk);
                }
                _ => kept = None,
            }
        }
        let (bytes, _) = kept.ok_or(Refusal::Overloaded)?;
        Ok(bytes)
    }

    /// Decompresses a body of records, on another thread.
    pub(super) async fn gunzip(&self, body: Vec<u8>) -> Result<Vec<u8>, Failure> {
        let _waiting = self.bytes.try_acquire_many(body.len() as u32).map_err(|_| Refusal::Overloaded)?;
        let _turn = self.decompressions.acquire().await;
        tokio::task::spawn_blocking(move || gunzip(&body)).await.map_err(|_| Refusal::Stopping)?
    }
}

fn too_large(limit: usize) -> Failure {
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a body has at most {limit} bytes"))
}

fn gunzip(body: &[u8]) -> Result<Vec<u8>, Failure> {
    let limit = limits::POST_BYTES;
    let mut text = Vec::new();
    let mut decoder = flate2::bufread::MultiGzDecoder::new(body).take(limit as u64 + 1);
    decoder
        .read_to_end(&mut text)
        .map_err(|error| Failure::invalid(format!("the body is not gzip: {error}")))?;
    if text.len() > limit {
        return Err(too_large(limit));
    }
    Ok(text)
}
