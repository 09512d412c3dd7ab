//! What one epoch carries to the workers.

use serde::{Deserialize, Serialize};

use crate::query::Command;
use crate::record::{Batch, Signal};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Parcel {
    /// Without one, the batch holds a signal for the whole job.
    pub(super) source: Option<usize>,
    pub(super) batch: Batch,
    /// With one, the batch is empty and there are no results.
    pub(super) command: Option<Box<Command>>,
}

impl Parcel {
    pub(super) fn records(source: usize, batch: Batch) -> Self {
        Self { source: Some(source), batch, command: None }
    }

    pub(super) fn signal(signal: Signal) -> Self {
        Self { batch: Batch { signal: Some(signal), ..Batch::default() }, ..Self::default() }
    }

    pub(super) fn command(command: Command) -> Self {
        Self { command: Some(Box::new(command)), ..Self::default() }
    }

    /// One for each worker.
    pub(super) fn split(self, workers: usize, home: usize) -> impl Iterator<Item = Self> {
        let Self { source, batch, command } = self;
        batch.split(workers, home).into_iter().map(move |batch| Self {
            source,
            batch,
            command: command.clone(),
        })
    }
}
