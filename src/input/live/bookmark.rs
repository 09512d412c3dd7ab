//! How far a live input has been taken, as a checkpoint keeps it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Bookmark {
    /// The number of a log's next entry.
    Log(u64),
    Kafka(Offsets),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Offsets {
    /// The id of the cluster, in which alone the offsets mean something.
    pub(super) cluster: String,
    pub(super) topic: String,
    /// The next offset of each partition. A partition that is not here is read from its start.
    pub(super) next: BTreeMap<i32, i64>,
}

#[cfg(feature = "kafka")]
impl Offsets {
    /// Moves a partition's offset forward, and never back. Returns whether it has moved.
    pub(super) fn advance(&mut self, partition: i32, next: i64) -> bool {
        let known = self.next.entry(partition).or_insert(-1);
        let is_ahead = next > *known;
        if is_ahead {
            *known = next;
        }
        is_ahead
    }
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Log(next) => write!(f, "{next} entries taken"),
            Self::Kafka(Offsets { next, .. }) => {
                let offsets =
                    Vec::from_iter(next.iter().map(|(partition, next)| format!("{partition}:{next}")));
                write!(f, "next offsets {}", offsets.join(" "))
            }
        }
    }
}
