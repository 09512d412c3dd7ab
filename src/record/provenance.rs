//! What travels with a batch of live input, and with the results that are made from it.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Provenance {
    /// The batch comes from the log. It has been acknowledged, so not even `--strict` may stop at it again.
    pub(crate) is_replayed: bool,
    /// The results come from a live input, or from the log.
    pub(crate) is_live: bool,
    /// The results come from a post, an instruction or the passing of time, and so are news however old their dates are.
    pub(crate) is_news: bool,
    /// The posts whose senders wait to hear what the keys made of their readings.
    pub(crate) posts: Vec<PostSpan>,
    /// The memory that is set aside for the batch's new keys, until this is dropped.
    #[serde(skip)]
    pub(crate) reservation: Option<Arc<dyn Debug + Send + Sync>>,
}

impl Provenance {
    /// Whether a live input has found memory for the batch's new keys, in this run or an earlier one.
    pub(crate) fn has_admitted_keys(&self) -> bool {
        self.is_replayed || self.reservation.is_some()
    }
}

/// One post's place in its batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PostSpan {
    pub(crate) id: u64,
    /// The orders of the post's readings and rejects.
    pub(crate) orders: Range<u64>,
}
