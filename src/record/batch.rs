//! The records of one epoch, as they travel between workers.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashTable;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Counters, Head, Instruction, Keys, Provenance, Reading, Readings, Reason, Record, Reject};
use crate::{Clock, Inputs, Schema, Texts, limits};

/// Keys go to slots by a hash that never changes, and slots to workers.
pub(crate) const SLOTS: u64 = 1024;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    /// The worker that the batch is for, once it has been split.
    pub(crate) worker: usize,
    /// The distinct keys of the readings.
    pub(crate) keys: Keys,
    pub(crate) readings: Readings,
    /// For each reading, the index of its key.
    pub(crate) owners: Vec<u32>,
    /// For each reading, its place among the readings and rejects of the epoch. Ascending.
    pub(crate) orders: Vec<u64>,
    pub(crate) rejects: Vec<Reject>,
    pub(crate) counters: Counters,
    /// The batch comes from a live input, whose records never stop the job.
    pub(crate) lenient: bool,
    pub(crate) provenance: Provenance,
    /// A batch with a signal holds nothing else.
    pub(crate) signal: Option<Signal>,
    /// Nor does one with an instruction.
    pub(crate) instruction: Option<Arc<Instruction>>,
}

/// What every worker is told after the same epoch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Signal {
    /// A live source has waited this long since its last tick.
    Tick { source: u32, nanos: i64 },
    /// The input has ended: release all that is held.
    Finish,
    /// Save the keys for the checkpoint with this number.
    Checkpoint(u64),
    /// The source with this index has got its columns, so its stages have been built.
    Built(usize),
    /// Nothing follows.
    End { finished: bool },
}

pub(crate) fn slot_of_key(key: &str) -> usize {
    (xxh3_64(key.as_bytes()) % SLOTS) as usize
}

pub(crate) fn worker_of_slot(slot: usize, workers: usize) -> usize {
    slot % workers
}

impl Batch {
    /// Splits the readings by key into one batch for each worker, even if that is empty. The worker at
    /// `home` gets the rejects and the counters.
    pub(crate) fn split(self, workers: usize, home: usize) -> Vec<Self> {
        if workers == 1 {
            return vec![self];
        }
        let mut parts: Vec<_> = (0..workers)
            .map(|worker| Self {
                worker,
                signal: self.signal,
                instruction: self.instruction.clone(),
                lenient: self.lenient,
                provenance: self.provenance.clone(),
                ..Self::default()
            })
            .collect();
        // For each key, its worker and its index in that worker's batch.
        let mut routes = Vec::with_capacity(self.keys.len());
        for key in self.keys.iter() {
            let worker = worker_of_slot(slot_of_key(key), workers);
            routes.push((worker, parts[worker].keys.push(key)));
        }
        for (index, (&owner, &order)) in self.owners.iter().zip(&self.orders).enumerate() {
            let (worker, owner) = routes[owner as usize];
            parts[worker].push(owner, order, self.readings.get(index));
        }
        parts[home].rejects = self.rejects;
        parts[home].counters = self.counters;
        parts
    }

    #[inline]
    fn push(&mut self, owner: u32, order: u64, reading: Reading<'_>) {
        self.readings.push(reading);
        self.owners.push(owner);
        self.orders.push(order);
    }

    /// Leaves out the readings that follow the first bad row.
    pub(crate) fn end_at_first_fault(&mut self) {
        let Some(fault) = self.rejects.iter().find(|reject| reject.reason.is_fault()) else { return };
        let kept = self.orders.partition_point(|&order| u128::from(order) < fault.order);
        self.readings.heads.truncate(kept);
        self.owners.truncate(kept);
        self.orders.truncate(kept);
    }

    /// Turns the readings of the keys that are `refused`, by their indices, into rejects at the same places.
    pub(crate) fn reject_keys(&mut self, refused: &[bool], clock: Clock, detail: &str) {
        let keys = std::mem::take(&mut self.keys);
        let readings = std::mem::take(&mut self.readings);
        let owners = std::mem::take(&mut self.owners);
        let orders = std::mem::take(&mut self.orders);
        let mut new_owners = Vec::with_capacity(keys.len());
        for (key, &is_refused) in keys.iter().zip(refused) {
            new_owners.push(if is_refused { None } else { Some(self.keys.push(key)) });
        }
        for (index, (owner, order)) in owners.into_iter().zip(orders).enumerate() {
            let reading = readings.get(index);
            if let Some(new_owner) = new_owners[owner as usize] {
                self.push(new_owner, order, reading);
            } else {
                let reject = Reject::of(keys.get(owner), reading, clock, Reason::BadKey, detail);
                self.rejects.push(Reject { order: order.into(), ..reject });
                self.counters.reject(Reason::BadKey, 1);
            }
        }
        self.rejects.sort_unstable_by_key(|reject| reject.order);
    }

    /// A batch of a library user's records, whose orders count from `first`. A record that does not fit
    /// the schema becomes a reject.
    pub(crate) fn from_records(
        records: impl IntoIterator<Item = Record>,
        schema: &Schema,
        inputs: &Inputs,
        first: u64,
    ) -> Self {
        let mut builder = BatchBuilder { order: first, ..BatchBuilder::default() };
        let mut joined = String::new();
        for Record { key, time, values, weight, texts, tags } in records {
            joined.clear();
            let texts_checked = join_texts(&mut joined, &texts, &tags, schema);
            let head = Head { time, weight: if schema.weighted { weight } else { 1.0 }, ..Head::default() };
            let reading = Reading { head, values: &values, texts: Texts::new(&joined) };
            let pushed = texts_checked
                .and_then(|()| check_values(reading, schema, inputs))
                .and_then(|()| builder.push(&key, reading));
            if let Err((reason, detail)) = pushed {
                builder.reject(Reject::of(&key, reading, schema.clock, reason, detail), 1);
            }
        }
        builder.batch
    }
}

/// Those of the `rejects`, which are in order, whose orders lie in this range.
pub(crate) fn rejects_in<'a>(rejects: &'a [Reject], orders: &Range<u64>) -> &'a [Reject] {
    let [start, end] =
        [orders.start, orders.end].map(|order| rejects.partition_point(|reject| reject.order < order.into()));
    &rejects[start..end]
}

/// Checks that a record has a value for each of the schema's columns, and that none that is needed is NaN.
fn check_values(reading: Reading<'_>, schema: &Schema, inputs: &Inputs) -> Result<(), (Reason, String)> {
    if reading.values.len() != schema.values.len() {
        let detail =
            format!("it has {} values, and the schema {}", reading.values.len(), schema.values.len());
        return Err((Reason::Malformed, detail));
    }
    if !has_required_values(reading, inputs, schema.texts.len(), schema.clock) {
        return Err((Reason::BadValue, "a value is NaN".to_owned()));
    }
    Ok(())
}

/// Whether a record, with NaN for each value that it lacks, has those that the estimator needs.
/// A label may come alone, if it has a time by which to find its record.
#[inline]
pub(crate) fn has_required_values(reading: Reading<'_>, inputs: &Inputs, texts: usize, clock: Clock) -> bool {
    let values = reading.values;
    if inputs.label.is_some() && reading.is_bare_label(texts) {
        clock != Clock::Positions
    } else if inputs.partial {
        let has_words = || {
            reading
                .texts
                .iter()
                .take(texts)
                .skip(usize::from(inputs.label.is_some()))
                .any(|word| !word.is_empty())
        };
        values[..values.len() - inputs.extra.len()].iter().any(|value| !value.is_nan())
            || (inputs.worded && has_words())
            || values[values.len() - inputs.known..].iter().any(|value| !value.is_nan())
    } else {
        values.iter().all(|value| !value.is_nan())
    }
}

/// Appends a cell of the column called `name` to a record's text.
pub(crate) fn push_text(joined: &mut String, cell: &str, name: &str) -> Result<(), (Reason, String)> {
    if cell.len() > limits::TEXT_BYTES {
        let detail = format!("the text in {name:?} is longer than the limit of {} bytes", limits::TEXT_BYTES);
        return Err((Reason::BadValue, detail));
    }
    if cell.contains(Texts::END) {
        return Err((Reason::BadValue, format!("the text in {name:?} holds a NUL character")));
    }
    joined.push_str(cell);
    joined.push(Texts::END);
    Ok(())
}

/// Appends a record's cells of text, and then its tags.
fn join_texts(
    joined: &mut String,
    texts: &[String],
    tags: &[String],
    schema: &Schema,
) -> Result<(), (Reason, String)> {
    push_texts(joined, texts, &schema.texts)?;
    push_texts(joined, tags, &schema.tags)
}

/// Appends a cell for each of the columns called `names`. Cells that are left out at the end are empty.
fn push_texts(joined: &mut String, cells: &[String], names: &[String]) -> Result<(), (Reason, String)> {
    if cells.len() > names.len() {
        let detail = format!("it has {} cells of text where the schema has {}", cells.len(), names.len());
        return Err((Reason::Malformed, detail));
    }
    for (index, name) in names.iter().enumerate() {
        push_text(joined, cells.get(index).map_or("", String::as_str), name)?;
    }
    Ok(())
}

/// Collects a batch. Every reading passes this builder's checks before it reaches an estimator.
#[derive(Default)]
pub(crate) struct BatchBuilder {
    pub(crate) batch: Batch,
    /// The index of each of the batch's keys, by the key's hash.
    key_indices: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
    /// The order of the next reading or reject.
    order: u64,
}

impl BatchBuilder {
    /// Makes room for so many more `readings` and `keys`.
    pub(crate) fn reserve(&mut self, readings: usize, keys: usize) {
        self.batch.readings.reserve(readings);
        self.batch.owners.reserve(readings);
        self.batch.orders.reserve(readings);
        self.key_indices.reserve(keys, |&index| self.hasher.hash_one(self.batch.keys.get(index)));
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, key: &str, reading: Reading<'_>) -> Result<(), (Reason, String)> {
        let weight = reading.head.weight;
        if let Some(value) = reading.values.iter().find(|value| value.abs() > limits::MAGNITUDE) {
            return Err((
                Reason::BadValue,
                format!("{value:e} is not a finite number within ±{:e}", limits::MAGNITUDE),
            ));
        }
        if weight != 0.0 && !(1.0 / limits::MAGNITUDE..=limits::MAGNITUDE).contains(&weight) {
            return Err((
                Reason::BadValue,
                format!("the weight {weight:?} is not 0 or from 1e-100 to 1e100"),
            ));
        }
        if key.len() > limits::KEY_BYTES {
            return Err((
                Reason::BadKey,
                format!("the key is longer than the limit of {} bytes", limits::KEY_BYTES),
            ));
        }
        let owner = self.index_of(key);
        self.batch.push(owner, self.order, reading);
        self.order += 1;
        Ok(())
    }

    /// The index of a key in the batch, to which it is added if it is new.
    #[inline]
    fn index_of(&mut self, key: &str) -> u32 {
        let keys = &mut self.batch.keys;
        let hash = self.hasher.hash_one(key);
        if let Some(&owner) = self.key_indices.find(hash, |&index| keys.get(index) == key) {
            return owner;
        }
        let owner = keys.push(key);
        self.key_indices.insert_unique(hash, owner, |&index| self.hasher.hash_one(keys.get(index)));
        owner
    }

    /// The order that the next reading or reject will get.
    pub(crate) fn next_order(&self) -> u64 {
        self.order
    }

    /// Adds a reject that stands for this many readings.
    pub(crate) fn reject(&mut self, reject: Reject, readings: u64) {
        self.batch.counters.reject(reject.reason, readings);
        self.batch.rejects.push(Reject { order: self.order.into(), ..reject });
        self.order += 1;
    }
}
