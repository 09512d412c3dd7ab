//! What a worker lends to the key that it is working on.

use crate::engine::Silences;
use crate::engine::change_set::ChangeSet;
use crate::engine::erased::Opaque;
use crate::record::{Reading, Reject, Results, RowHead};
use crate::{Operator, Reason};

pub(in crate::engine) struct KeyContext<'a> {
    pub(in crate::engine) operator: &'a Operator,
    pub(in crate::engine) scratch: &'a mut Opaque,
    /// A buffer for one record's values.
    pub(in crate::engine) values: &'a mut Vec<f64>,
    pub(in crate::engine) results: &'a mut Results,
    pub(in crate::engine) changes: &'a mut ChangeSet,
    pub(in crate::engine) silences: &'a Silences,
    /// The key's index in the results.
    pub(in crate::engine) key: u32,
    /// The order of the rows and rejects being made.
    pub(in crate::engine) order: u128,
}

impl KeyContext<'_> {
    pub(super) fn name(&self) -> &str {
        self.results.keys.get(self.key)
    }

    /// Gives the key, the order and this time to the rows added since the last call.
    #[inline(always)]
    pub(super) fn stamp(&mut self, time: i64, places: u8) {
        let Results { heads, rows, .. } = self.results;
        for row in heads.len()..rows.len() {
            heads.push(RowHead { order: self.order, time, key: self.key, row: row as u32, places });
        }
    }

    #[cold]
    pub(in crate::engine) fn reject(
        &mut self,
        reading: Reading<'_>,
        reason: Reason,
        detail: impl Into<String>,
    ) {
        let reject =
            Reject::of(self.results.keys.get(self.key), reading, self.operator.timing.clock, reason, detail);
        self.results.rejects.push(Reject { order: self.order, ..reject });
        self.results.counters.reject(reason, 1);
    }
}
