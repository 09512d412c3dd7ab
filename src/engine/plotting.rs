//! Which keys are drawn.

/// The keys that are drawn when none is named.
const FIRST_KEYS: usize = 6;

/// The named keys or, if there are none, the first few of the input.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plotted(pub(crate) Vec<String>);

impl Plotted {
    /// The most figures in a plot. The first keys of all are among the first of their workers.
    pub(crate) fn most(&self) -> usize {
        if self.0.is_empty() { FIRST_KEYS } else { self.0.len() }
    }

    pub(super) fn allows(&self, key: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|named| named == key)
    }
}
