//! What one epoch carries to the workers.

use serde::{Deserialize, Serialize};

use crate::record::{Batch, Signal};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Parcel {
    /// Without one, the batch holds a signal for the whole job.
    pub(super) source: Option<usize>,
    pub(super) batch: Batch,
}

impl Parcel {
    pub(super) fn signal(signal: Signal) -> Self {
        Self { source: None, batch: Batch { signal: Some(signal), ..Batch::default() } }
    }

    /// One for each worker.
    pub(super) fn split(self, workers: usize, home: usize) -> impl Iterator<Item = Self> {
        let Self { source, batch } = self;
        batch.split(workers, home).into_iter().map(move |batch| Self { source, batch })
    }
}
