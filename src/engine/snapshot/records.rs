//! The records in saved keys, without an operator to restore them into.

use super::{KeyFormat, SavedKey, read_slots};
use crate::engine::Description;
use crate::engine::counter::Counter;
use crate::engine::released::Released;
use crate::engine::reorder::ReorderBuffer;
use crate::record::{Head, OwnedRecord, Reading};
use crate::{Texts, codec};

/// Gives `take` each of an `operator`'s keys in the slots in `bytes`, with all its records in time order: those in
/// its window, those that wait for labels, and those that are held back.
pub(crate) fn saved_records(
    bytes: &[u8],
    format: &KeyFormat,
    operator: &Description,
    mut take: impl FnMut(&str, &[OwnedRecord]),
) -> Result<(), codec::Error> {
    read_slots(bytes, format, |name, key, _| {
        let mut records = key.window_records(operator);
        let ReorderBuffer { guard, queue, .. } = key.engine.held.into();
        if let Some(bucket) = queue.bucket {
            let mut released = Released::default();
            bucket.close(&operator.aggregation(), &mut released);
            records.push(released.readings.get(0).to_record());
        }
        // The counts that wait are not yet rates, as the window's values are.
        if !key.counter.is_some_and(|counter| Counter::from(counter).kind.is_counter()) {
            records.extend(queue.waiting.into_values());
            records.extend(guard.suspect.map(|record| *record));
        }
        records.sort_by_key(|record| record.head.time);
        take(name, &records);
        Ok(())
    })
}

impl SavedKey<'_> {
    /// The records in the window and those that wait for labels, in time order. Each has a cell for every one of
    /// the `operator`'s columns of text, and then the key's tags.
    pub(super) fn window_records(&self, operator: &Description) -> Vec<OwnedRecord> {
        let tags = Texts::new(&self.engine.tags);
        let mut records = Vec::new();
        for window in [&self.window].into_iter().chain(&self.engine.unlabelled) {
            window.visit_records(|sample| {
                let own = (0..operator.texts.len()).map(|column| sample.texts.get(column));
                let joined = Texts::join(own.chain((0..operator.tags.len()).map(|tag| tags.get(tag))));
                let head = Head {
                    time: sample.time,
                    weight: sample.weight,
                    places: self.engine.places,
                    ..Head::default()
                };
                records.push(Reading { head, values: sample.values, texts: Texts::new(&joined) }.to_record());
            });
        }
        records.sort_by_key(|record| record.head.time);
        records
    }
}
