//! A stage's silences. Every shard has them all, since a key that one chooses may not exist yet.

use crate::record::Silence;
use crate::{Schema, Texts, limits};

/// The silences, the one that ends last first.
#[derive(Clone, Default)]
pub(crate) struct Silences(Vec<Silence>);

impl Silences {
    pub(crate) fn list(&self) -> &[Silence] {
        &self.0
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a silence. If there are too many, the one that ends first makes room.
    pub(super) fn add(&mut self, silence: Silence) {
        self.0.truncate(limits::SILENCES - 1);
        self.0.insert(self.0.partition_point(|other| other.until >= silence.until), silence);
    }

    pub(super) fn remove(&mut self, id: u64) {
        self.0.retain(|silence| silence.id != id);
    }

    /// The latest end of a silence that covers this `time` for a `key`, which has `values` for the `schema`'s tags.
    pub(super) fn end(&self, time: i64, key: &str, schema: &Schema, values: Texts<'_>) -> Option<i64> {
        let mut unended = self.0.iter().take_while(|silence| silence.until > time);
        unended
            .find(|silence| silence.from <= time && silence.keys.matches(key, schema, values))
            .map(|silence| silence.until)
    }

    pub(crate) fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(&self.0).expect("a silence is plain data")
    }

    pub(crate) fn from_json(json: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(json).map(Self)
    }
}
