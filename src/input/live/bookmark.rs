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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Offsets {
    /// The id of the cluster, in which alone the offsets mean something.
    pub(super) cluster: String,
    pub(super) topic: String,
    /// The next offset of each partition that has been begun.
    pub(super) next: BTreeMap<i32, i64>,
    /// The last message that was read from each partition, unless it is known to have expired.
    #[serde(default)]
    pub(super) last: BTreeMap<i32, Fingerprint>,
}

/// What a message is known again by. A topic that is made anew has other messages at the same offsets.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub(super) offset: i64,
    pub(super) xxh3: u64,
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

    /// Takes over each partition in which the `other` offsets have come further.
    pub(super) fn merge(&mut self, other: &Self) {
        for (&partition, &next) in &other.next {
            if self.advance(partition, next) {
                self.last.remove(&partition);
                if let Some(&last) = other.last.get(&partition) {
                    self.last.insert(partition, last);
                }
            }
        }
    }

    /// The offset from which a partition that has been begun is read again: that of its last message, if that is known.
    pub(super) fn resume_at(&self, partition: i32) -> i64 {
        self.last.get(&partition).map_or(self.next[&partition], |last| last.offset)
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
