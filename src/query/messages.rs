//! What travels through the dataflow for standing queries: commands in, and updates out.

use std::sync::Arc;

use kernelflow_operators::views::Lattice;
use serde::{Deserialize, Serialize};

use super::cell_sums::CellSums;
use super::descriptor::{QueryDescriptor, QueryId};
use super::json_row::JsonRow;
use super::lookup::Lookup;
use super::ranking::{RankEntry, TopKPartition};
use super::shared::SharedQuery;
use super::totals::{TotalPlace, TotalSums};

/// An instruction that every worker carries out, in an epoch of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Command {
    /// Starts a query. A query that is running already is left as it is.
    Add(QueryDescriptor),
    Remove(QueryId),
    /// Moves some of a pooled query's groups to other lattices.
    Rebin(QueryId, Vec<(Arc<str>, Lattice)>),
    Lookup(QueryId, Lookup),
    /// Asks what a query that names no key would cost. The replies go under this number, as a lookup's do.
    Estimate(QueryId, QueryDescriptor),
    /// Spends a slice of time on the queries that are behind.
    WorkOnBacklogs,
    /// A process has replayed all the records that it had acknowledged before this run.
    CaughtUp,
}

/// An item of the collection that the result stores keep.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum ResultItem {
    Query(QueryDescriptor),
    Row(JsonRow),
    Rebin(RebinRequest),
    /// A key whose rows lack the changes since this epoch.
    Stale {
        since: u64,
    },
    /// A key that is left out, for want of memory.
    Omitted,
    /// One worker's part of the answer to a lookup, as JSON.
    Reply(String),
    CaughtUp,
}

/// Asks for a new lattice, because a group's records have outgrown its present one or are about to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct RebinRequest {
    pub(super) group: Arc<str>,
    pub(super) lattice: Lattice,
    /// Whether the group has no rows until it has moved.
    pub(super) is_urgent: bool,
}

/// The key under which differential adds up the cells of one pool.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct PoolKey {
    pub(crate) query: QueryId,
    pub(crate) group: Arc<str>,
    pub(crate) lattice: Lattice,
}

type QueryGroup = (QueryId, Arc<str>);

/// One worker's updates in one epoch, each with its difference.
#[derive(Default)]
pub(crate) struct Updates {
    /// The items that need nothing from other keys, and go straight to the result stores.
    pub(crate) items: Vec<((QueryId, ResultItem), isize)>,
    /// The queries across keys that start or stop.
    pub(crate) queries: Vec<((QueryId, SharedQuery), isize)>,
    pub(crate) cells: Vec<((PoolKey, ()), CellSums)>,
    pub(crate) ranks: Vec<((TopKPartition, RankEntry), isize)>,
    pub(crate) totals: Vec<((QueryGroup, TotalPlace), TotalSums)>,
}

impl Updates {
    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
            && self.queries.is_empty()
            && self.cells.is_empty()
            && self.ranks.is_empty()
            && self.totals.is_empty()
    }
}
