//! Reads requests' bodies, within limits on their size, their pace and the memory of all together.

use std::io::Read;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{HeaderMap, StatusCode, header};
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

    /// Reads a body of records, and decompresses it if its `headers` say so.
    pub(super) async fn receive_encoded(&self, headers: &HeaderMap, body: Body) -> Result<Vec<u8>, Failure> {
        let encoding = headers.get(header::CONTENT_ENCODING).map(|name| name.as_bytes().to_ascii_lowercase());
        match encoding.as_deref() {
            None | Some(b"identity") => self.receive(body, limits::POST_BYTES).await,
            Some(b"gzip" | b"x-gzip") => {
                self.unpack(self.receive(body, limits::POST_BYTES).await?, gunzip).await
            }
            _ => Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the only content encoding is gzip")),
        }
    }

    /// Decompresses or decodes a `body` on another thread.
    pub(super) async fn unpack<T: Send + 'static>(
        &self,
        body: Vec<u8>,
        unpack: impl FnOnce(&[u8]) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let _waiting = self.bytes.try_acquire_many(body.len() as u32).map_err(|_| Refusal::Overloaded)?;
        let _turn = self.decompressions.acquire().await;
        tokio::task::spawn_blocking(move || unpack(&body)).await.map_err(|_| Refusal::Stopping)?
    }
}

fn too_large(limit: usize) -> Failure {
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a body has at most {limit} bytes"))
}

/// A block of snappy states its length, so one that would expand too far costs nothing.
pub(super) fn unsnap(body: &[u8]) -> Result<Vec<u8>, Failure> {
    let malformed = |error| Failure::invalid(format!("the body is not in snappy's block format: {error}"));
    if snap::raw::decompress_len(body).map_err(malformed)? > limits::POST_BYTES {
        return Err(too_large(limits::POST_BYTES));
    }
    snap::raw::Decoder::new().decompress_vec(body).map_err(malformed)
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
