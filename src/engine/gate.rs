//! What a job has to say about a shard's keys.

/// Why a record of a new key is rejected when the job has no memory for it.
pub(crate) const NO_MEMORY: &str = "no memory for a new key; see --memory";

/// Decides whether there is memory for more keys, and hears which keys there are.
pub(crate) trait KeyGate: Send + Sync {
    /// Whether one more key may be made, which perhaps `is_admitted` already. A refusal is counted.
    fn has_room(&self, is_admitted: bool) -> bool;

    fn key_added(&self, name: &str);

    fn key_removed(&self, name: &str);
}
