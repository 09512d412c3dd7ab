//! Bounds the memory of large responses, which is held for as long as their clients take to read them.

use std::sync::Arc;

use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::failure::Failure;

/// A response of up to so many rows is small, and needs no room.
const SMALL_ROWS: usize = 512;
/// What a row takes in a response beside its text.
const ROW_OVERHEAD_BYTES: usize = 64;

pub(super) struct Downloads {
    /// A permit for each KiB of the responses that are being sent.
    room: Arc<Semaphore>,
    total_kib: u32,
}

/// The room for one response, until this is dropped.
pub(super) struct Room {
    _permit: OwnedSemaphorePermit,
}

impl Downloads {
    /// Responses may take a sixteenth of the job's `memory`, and there is always room for one.
    pub(super) fn new(memory: Option<u64>) -> Self {
        let kib = memory.unwrap_or(u64::MAX) / 16 / 1024;
        let total_kib = kib.clamp(1, u64::from(u32::MAX >> 4)) as u32;
        Self { room: Arc::new(Semaphore::new(total_kib as usize)), total_kib }
    }

    fn kib<'a>(&self, rows: impl ExactSizeIterator<Item = &'a Arc<str>>) -> u32 {
        if rows.len() <= SMALL_ROWS {
            return 0;
        }
        let bytes: usize = rows.map(|row| row.len() + ROW_OVERHEAD_BYTES).sum();
        (bytes / 1024).min(self.total_kib as usize) as u32
    }

    /// Room for a response with these `rows`, if there is any now.
    pub(super) fn try_reserve<'a>(
        &self,
        rows: impl ExactSizeIterator<Item = &'a Arc<str>>,
    ) -> Result<Room, Failure> {
        match Arc::clone(&self.room).try_acquire_many_owned(self.kib(rows)) {
            Ok(permit) => Ok(Room { _permit: permit }),
            Err(_) => Err(Failure::new(
                StatusCode::TOO_MANY_REQUESTS,
                "too many large answers are being read; ask again later",
            )),
        }
    }

    /// Waits until there is room for these `rows`.
    pub(super) async fn reserve<'a>(&self, rows: impl ExactSizeIterator<Item = &'a Arc<str>>) -> Room {
        let permit = Arc::clone(&self.room).acquire_many_owned(self.kib(rows)).await;
        Room { _permit: permit.expect("the semaphore is never closed") }
    }
}

/// A response's text, which keeps its room until it has been sent.
pub(super) struct Download {
    pub(super) text: Vec<u8>,
    pub(super) _room: Room,
}

impl AsRef<[u8]> for Download {
    fn as_ref(&self) -> &[u8] {
        &self.text
    }
}
