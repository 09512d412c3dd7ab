//! What a key's records say about the key itself, such as its site.

use super::Key;
use crate::record::Reading;
use crate::{Operator, Texts};

impl Key {
    /// The latest value of each of the schema's tags; empty if there has been none.
    pub(in crate::engine) fn tags(&self) -> Texts<'_> {
        Texts::new(&self.common.tags)
    }

    /// Takes the tags off a record. An empty one leaves the key's as it was, and a late record's
    /// only fill those that the key lacks.
    pub(super) fn take_tags<'a>(&mut self, reading: Reading<'a>, operator: &Operator) -> Reading<'a> {
        let (texts, tags) = reading.texts.split_at(operator.schema.texts.len());
        let late = self.newest().is_some_and(|newest| reading.head.time < newest);
        if tags != self.tags() {
            let known = self.tags().iter().chain(std::iter::repeat(""));
            let pairs = tags.iter().zip(known);
            let latest =
                pairs.map(|(new, old)| if new.is_empty() || (late && !old.is_empty()) { old } else { new });
            self.common.tags = Texts::join(latest).into();
        }
        Reading { texts, ..reading }
    }
}
