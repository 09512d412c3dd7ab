//! A stage's records, from the columns of a source that it shares or of another stage's rows.

use kernelflow_operators::labels::MetricKey;
use wildmatch::WildMatch;

use crate::record::{Batch, BatchBuilder, Head, Reading, Results};
use crate::{Operator, Reject, Texts};

#[derive(Clone, Debug, Default)]
pub(crate) struct Projection {
    /// For each of a stage's values, its index upstream. A row's values come before its cells.
    pub(crate) values: Vec<usize>,
    /// For each of the stage's cells of text and then its tags, the index among those upstream.
    pub(crate) texts: Vec<usize>,
    /// The names of the metrics that the stage wants, if not all.
    pub(crate) metrics: Vec<WildMatch>,
}

/// The records made so far from an epoch's rows.
#[derive(Default)]
pub(super) struct DerivedBatch {
    pub(super) builder: BatchBuilder,
    /// For each order in the batch, the order of the row that it was made from.
    pub(super) upstream_orders: Vec<u128>,
}

impl Projection {
    /// The chosen columns of a record, gathered into these two buffers.
    #[inline]
    pub(super) fn of_reading<'a>(
        &self,
        whole: Reading<'_>,
        values: &'a mut Vec<f64>,
        texts: &'a mut String,
    ) -> Reading<'a> {
        values.clear();
        values.extend(self.values.iter().map(|&column| whole.values[column]));
        texts.clear();
        for &column in &self.texts {
            texts.push_str(whole.texts.get(column));
            texts.push(Texts::END);
        }
        Reading { head: whole.head, values, texts: Texts::new(texts) }
    }

    fn wants_metric(&self, key: &str) -> bool {
        let name = MetricKey::new(key).get("_field");
        self.metrics.iter().any(|pattern| pattern.matches(&name))
    }

    /// The chosen columns of a source's batch. A record that lacks the operator's values counts as missing.
    pub(super) fn of_batch(&self, whole: &Batch, operator: &Operator) -> Batch {
        let mut batch = Batch {
            keys: whole.keys.clone(),
            rejects: whole.rejects.clone(),
            counters: whole.counters,
            signal: whole.signal,
            ..Batch::default()
        };
        let (mut values, mut texts) = (Vec::new(), String::new());
        for (index, (&owner, &order)) in whole.owners.iter().zip(&whole.orders).enumerate() {
            if !self.metrics.is_empty() && !self.wants_metric(whole.keys.get(owner)) {
                batch.counters.dropped += 1;
                continue;
            }
            let reading = self.of_reading(whole.readings.get(index), &mut values, &mut texts);
            if operator.accepts(reading) {
                batch.readings.push(reading);
                batch.owners.push(owner);
                batch.orders.push(order);
            } else {
                batch.counters.missing += 1;
            }
        }
        batch
    }

    /// Makes a record of each of another stage's rows, with the `tags` that its key has there. A row whose
    /// cells are empty counts as missing.
    pub(super) fn of_rows<'a>(
        &self,
        results: &Results,
        tags: impl Fn(&str) -> Texts<'a>,
        operator: &Operator,
        derived: &mut DerivedBatch,
    ) {
        let DerivedBatch { builder, upstream_orders } = derived;
        let mut values = Vec::new();
        for head in &results.heads {
            let row = results.row(head);
            let key = results.keys.get(head.key);
            values.clear();
            for &column in &self.values {
                values.push(match column.checked_sub(row.values.len()) {
                    None => row.values[column],
                    Some(cell) => row.cells[cell].number().unwrap_or(f64::NAN),
                });
            }
            builder.batch.counters.rows += 1;
            builder.batch.counters.readings += 1;
            let own = Head { time: head.time, weight: 1.0, places: head.places, ..Head::default() };
            let reading = Reading { head: own, values: &values, texts: tags(key) };
            if !operator.accepts(reading) {
                builder.batch.counters.missing += 1;
                continue;
            }
            if let Err((reason, detail)) = builder.push(key, reading) {
                builder.reject(Reject::of(key, reading, operator.schema.clock, reason, detail), 1);
            }
            upstream_orders.push(head.order);
        }
    }
}
