//! A stage's records, from the columns of a source that it shares or of another stage's rows.

use super::Shard;
use crate::record::{Batch, BatchBuilder, Head, Reading, Results, is_whole_enough};
use crate::{Operator, Reject, Texts};

#[derive(Clone, Debug)]
pub(crate) struct Projection {
    /// For each of a stage's values, its index upstream. A row's values come before its cells.
    pub(crate) values: Vec<usize>,
    /// For each of its cells of text and then its tags, the index among those of the source.
    pub(crate) texts: Vec<usize>,
}

/// The records made so far from an epoch's rows.
#[derive(Default)]
pub(super) struct Derived {
    pub(super) builder: BatchBuilder,
    /// For each order in the batch, that of the row.
    pub(super) places: Vec<u128>,
}

impl Projection {
    /// A reading that lacks the values counts as missing.
    pub(super) fn of_batch(&self, whole: &Batch, operator: &Operator) -> Batch {
        let Batch { keys, rejects, counters, signal, .. } = whole;
        let mut batch = Batch {
            keys: keys.clone(),
            rejects: rejects.clone(),
            counters: *counters,
            signal: *signal,
            ..Batch::default()
        };
        let (mut values, mut texts, schema) = (Vec::new(), String::new(), &operator.schema);
        for (index, (&owner, &order)) in whole.owners.iter().zip(&whole.orders).enumerate() {
            let reading = whole.readings.get(index);
            values.clear();
            values.extend(self.values.iter().map(|&column| reading.values[column]));
            texts.clear();
            for &column in &self.texts {
                texts.push_str(reading.texts.get(column));
                texts.push(Texts::END);
            }
            let reading = Reading { head: reading.head, values: &values, texts: Texts::new(&texts) };
            if is_whole_enough(reading, &operator.inputs, schema.texts.len(), schema.clock) {
                batch.readings.push(reading);
                batch.owners.push(owner);
                batch.orders.push(order);
            } else {
                batch.counters.missing += 1;
            }
        }
        batch
    }

    /// A row whose cells are empty counts as missing. It takes the tags of its key in the shard that it is `from`.
    pub(super) fn of_rows(
        &self,
        results: &Results,
        from: &Shard,
        operator: &Operator,
        derived: &mut Derived,
    ) {
        let (Derived { builder, places }, mut values) = (derived, Vec::new());
        for head in &results.heads {
            let (row, key) = (results.row(head), results.keys.get(head.key));
            let number = |column: usize| match column.checked_sub(row.values.len()) {
                None => row.values[column],
                Some(cell) => row.cells[cell].number().unwrap_or(f64::NAN),
            };
            values.clear();
            values.extend(self.values.iter().map(|&column| number(column)));
            builder.batch.counters.rows += 1;
            builder.batch.counters.readings += 1;
            let own = Head { time: head.time, weight: 1.0, places: head.places, ..Head::default() };
            let reading = Reading { head: own, values: &values, texts: from.tags(key).unwrap_or_default() };
            if !is_whole_enough(reading, &operator.inputs, 0, operator.schema.clock) {
                builder.batch.counters.missing += 1;
                continue;
            }
            if let Err((reason, detail)) = builder.push(key, reading) {
                builder.reject(Reject::of(key, reading, operator.schema.clock, reason, detail), 1);
            }
            places.push(head.order);
        }
    }
}
