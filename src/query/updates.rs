//! What travels through the dataflow for standing queries: commands in, and updates out.

use std::sync::Arc;

use kernelflow_operators::views::{Lattice, Place, Sums};
use serde::{Deserialize, Serialize};

use super::board::Entry;
use super::inquiry::Inquiry;
use super::sheet::Row;
use super::summary::{Heat, Mark};

/// The hash of a query's name, or the ticket of an inquiry.
pub(crate) type Id = u64;

pub(super) fn id_of(name: &str) -> Id {
    xxhash_rust::xxh3::xxh3_64(name.as_bytes())
}

/// Every worker obeys it, in an epoch of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Command {
    /// A query that stands already is left as it is.
    Add(Entry),
    Remove(Id),
    /// Moves some of a pooled query's groups to other lattices.
    Refine(Id, Vec<(Arc<str>, Lattice)>),
    Ask(Id, Inquiry),
    /// A process has dealt all that it had acknowledged before this run.
    CaughtUp,
}

/// An item of the collection that the boards keep.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Notice {
    Query(Entry),
    Row(Row),
    Advice(Advice),
    /// One worker's part of the answer to an inquiry, as JSON.
    Reply(String),
    CaughtUp,
}

/// A group's records have outgrown its lattice, or are about to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Advice {
    pub(super) group: Arc<str>,
    pub(super) lattice: Lattice,
    /// The group has no rows until it has moved.
    pub(super) is_urgent: bool,
}

/// A query, one of its groups, and that group's lattice.
pub(crate) type Basin = (Id, Arc<str>, Lattice);

/// One worker's updates in one epoch.
#[derive(Default)]
pub(crate) struct Updates {
    /// Those that need nothing from other keys.
    pub(crate) notices: Vec<((Id, Notice), isize)>,
    /// The queries across keys, as JSON.
    pub(crate) queries: Vec<((Id, Arc<str>), isize)>,
    pub(crate) cells: Vec<((Basin, Place), Sums)>,
    pub(crate) marks: Vec<((Heat, Mark), isize)>,
}

impl Updates {
    pub(super) fn is_empty(&self) -> bool {
        self.notices.is_empty() && self.queries.is_empty() && self.cells.is_empty() && self.marks.is_empty()
    }
}
