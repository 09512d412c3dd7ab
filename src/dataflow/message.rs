//! What one epoch carries to the workers.

use serde::{Deserialize, Serialize};

use crate::input::ResolvedColumns;
use crate::query::Command;
use crate::record::{Batch, Signal};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Message {
    /// A batch from the source with this index. A source's ticks travel as its batches do.
    Records { source: usize, batch: Box<Batch> },
    /// A signal for all the stages of the job.
    Signal(Signal),
    /// The source with this index has got its columns, so its stages are to be built.
    Build { source: usize, columns: Box<ResolvedColumns> },
    /// A command about standing queries, which gives no results.
    Command(Box<Command>),
}

impl Message {
    pub(super) fn records(source: usize, batch: Batch) -> Self {
        Self::Records { source, batch: Box::new(batch) }
    }

    /// One message for each worker, as `(worker, message)`. Records are split by key, with the rejects
    /// going to the worker at `home`. Anything else is copied.
    pub(super) fn split(self, workers: usize, home: usize) -> Vec<(usize, Self)> {
        match self {
            Self::Records { source, batch } => {
                let parts = batch.split(workers, home).into_iter();
                parts.map(|part| (part.worker, Self::records(source, part))).collect()
            }
            broadcast => std::iter::repeat_n(broadcast, workers).enumerate().collect(),
        }
    }

    /// Whether a checkpoint taken after this message may differ from one taken before it.
    pub(super) fn changes_state(&self) -> bool {
        !matches!(self, Self::Command(_))
    }

    /// The place of the message's first record in its epoch.
    pub(super) fn first_order(&self) -> Option<u64> {
        match self {
            Self::Records { batch, .. } => batch.orders.first().copied(),
            Self::Signal(_) | Self::Build { .. } | Self::Command(_) => None,
        }
    }
}
