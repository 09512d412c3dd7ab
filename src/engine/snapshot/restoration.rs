//! Makes a working key from a saved one, for an operator whose settings may differ from those that saved it.

use kernelflow_operators::Future;
use serde::de::Error as _;

use super::sections::SavedRow;
use super::{KeyFormat, SavedKey};
use crate::engine::erased::Opaque;
use crate::engine::key::{Key, Undo, Unlabelled};
use crate::engine::released::Released;
use crate::engine::reorder::ReorderBuffer;
use crate::engine::{Description, Projection};
use crate::record::{OwnedRecord, Reading};
use crate::{Cell, Emit, Operator, Rows, Window, WindowSize, codec};

/// How one operator takes up the keys that were saved by itself or by another.
#[derive(Clone, Debug)]
pub(crate) struct Restoration {
    pub(crate) format: KeyFormat,
    /// The operator that saved the keys.
    pub(crate) saved: Description,
    pub(crate) reuse: Reuse,
}

/// How much of a saved key is used.
#[derive(Clone, Debug)]
pub(crate) enum Reuse {
    /// All of the key is used as it is.
    Resume,
    /// The estimator rebuilds its state, because these options have changed.
    Rebuild(Vec<String>),
    /// Only the records are used, in these columns, and the estimator learns them as a new key would.
    Records(Projection),
}

impl Restoration {
    /// The working key, or `None` if the saved one has no record that the operator can use.
    pub(in crate::engine) fn restore(
        &self,
        name: &str,
        mut saved: SavedKey<'_>,
        operator: &Operator,
        scratch: &mut Opaque,
    ) -> Result<Option<Key>, codec::Error> {
        let undo = saved.engine.undo.zip(saved.earlier.take());
        let key = match &self.reuse {
            Reuse::Resume => Some(self.resume(saved, operator)?),
            Reuse::Rebuild(changed) => {
                let mut key = self.resume(saved, operator)?;
                trim_windows(&mut key, operator.window);
                key.identify(name, operator);
                let changed = Vec::from_iter(changed.iter().map(String::as_str));
                key.state = operator.estimator.rebuild(key.state, &key.window, &changed, scratch);
                Some(key)
            }
            Reuse::Records(projection) => warm_start(saved, &self.saved, projection, operator, scratch),
        };
        let Some(mut key) = key else { return Ok(None) };
        key.identify(name, operator);
        if let Some(((suspect, latest), earlier)) = undo {
            let earlier = self.restore(name, *earlier, operator, scratch)?;
            key.undo = earlier.map(|key| Box::new(Undo { suspect, latest, key }));
        }
        Ok(Some(key))
    }

    /// The key with all that it had, and with the rows that it has yet to write fitted to the operator's.
    fn resume(&self, saved: SavedKey<'_>, operator: &Operator) -> Result<Key, codec::Error> {
        if saved.window.values.len() != operator.schema.values.len() {
            return Err(codec::Error::custom("a key's window has other columns than its operator"));
        }
        let mut key = with_columns(saved, &self.saved.output_columns, operator)?;
        if operator.emit == Emit::Each {
            key.score = None;
        } else if !self.saved.keeps_scores() && operator.predicts() && operator.points.is_none() {
            // The newest record's score was not kept, and cannot be made once the record is learned.
            key.concluded = true;
        }
        Ok(key)
    }
}

/// The key of an operator that saved it under its present settings.
pub(super) fn unchanged(saved: SavedKey<'_>, operator: &Operator) -> Result<Key, codec::Error> {
    with_columns(saved, &operator.column_names(), operator)
}

/// The key as it was saved by an operator with these `output_columns`.
fn with_columns(
    saved: SavedKey<'_>,
    output_columns: &[String],
    operator: &Operator,
) -> Result<Key, codec::Error> {
    let SavedKey { engine, jumps, future, passed, counter, window, state, version, .. } = saved;
    let mut reorder = ReorderBuffer::from(engine.held);
    reorder.guard.jumps = jumps.into();
    reorder.queue.counter = counter.map(|counter| Box::new(counter.into()));
    let mut window = window.to_window();
    window.future =
        future.filter(|_| operator.inputs.known > 0).map(|future| Box::new(Future(future.to_window())));
    Ok(Key {
        state: operator.estimator.load(&mut &state[..], version, &window)?,
        window,
        reorder,
        first: engine.first,
        active: engine.active,
        unlabelled: engine.unlabelled.map(|section| Box::new(Unlabelled(section.to_window()))),
        tags: engine.tags.into(),
        places: engine.places,
        passed,
        silent: engine.silent,
        concluded: engine.concluded,
        score: engine.score.map(|rows| Box::new(match_cells(&rows, output_columns, operator))),
        undo: None,
        trace: None,
        lateness: 0,
        is_unsaved: false,
        warm_at: usize::MAX.into(),
    })
}

/// Saved rows with the operator's columns. A column that they lack is empty.
fn match_cells(saved: &[SavedRow], saved_columns: &[String], operator: &Operator) -> Rows {
    let columns = operator.column_names();
    let places: Vec<_> = if columns == saved_columns {
        (0..columns.len()).map(Some).collect()
    } else {
        columns.iter().map(|name| saved_columns.iter().position(|saved| saved == name)).collect()
    };
    let mut rows = Rows::new(columns.len());
    for row in saved {
        let cell = |place: &Option<usize>| {
            place.and_then(|place| row.cells.get(place)).map_or(Cell::Empty, Cell::from)
        };
        rows.about(&row.values);
        rows.push(row.status.clone(), places.iter().map(cell));
    }
    rows
}

/// A new key that has learned the records of a `donor` operator's key, and holds back those that the donor did.
fn warm_start(
    saved: SavedKey<'_>,
    donor: &Description,
    projection: &Projection,
    operator: &Operator,
    scratch: &mut Opaque,
) -> Option<Key> {
    let mut records = saved.window_records(donor);
    records.retain_mut(|record| project(record, projection, operator));
    let mut key = Key::new(operator, saved.engine.first);
    key.active = saved.engine.active;
    key.tags = saved.engine.tags.into();
    key.places = saved.engine.places;
    key.concluded = true;
    key.reorder = saved.engine.held.into();
    key.reorder.guard.jumps = saved.jumps.into();
    key.reorder.queue.counter = saved.counter.map(|counter| Box::new(counter.into()));
    project_held(&mut key.reorder, projection, operator);

    if operator.timing.resample.is_some() && !donor.resamples() {
        let mut means = Released::default();
        for record in &records {
            key.reorder.queue.resample(record.reading(), &operator.timing, &mut means);
        }
        records = (0..means.readings.len()).map(|index| means.readings.get(index).to_record()).collect();
    }
    for record in &records {
        // A record gives up its tags when it joins a window.
        let (texts, _) = record.reading().texts.split_at(operator.schema.texts.len());
        let reading = Reading { texts, ..record.reading() };
        if operator.lacks_label(texts) {
            let unlabelled =
                key.unlabelled.get_or_insert_with(|| Box::new(Unlabelled(operator.empty_window())));
            unlabelled.0.insert(reading.sample());
        } else if operator.inputs.label.is_none() || !reading.is_bare_label(operator.schema.texts.len()) {
            key.window.insert(reading.sample());
        }
    }
    trim_windows(&mut key, operator.window);
    key.state = operator.estimator.warm_start(&key.window, scratch);
    (!records.is_empty() || key.reorder.holds_records()).then_some(key)
}

/// Gives a record the operator's columns, and tells whether the operator can use it.
fn project(record: &mut OwnedRecord, projection: &Projection, operator: &Operator) -> bool {
    *record = projection.of_reading(record.reading(), &mut Vec::new(), &mut String::new()).to_record();
    let is_future = operator.inputs.known > 0 && record.values[0].is_nan();
    operator.accepts(record.reading()) && !is_future
}

/// Gives the records that are held back the operator's columns, and drops those that it cannot use.
fn project_held(held: &mut ReorderBuffer, projection: &Projection, operator: &Operator) {
    let project = |record: &mut OwnedRecord| project(record, projection, operator);
    held.guard.first.take_if(|record| !project(record));
    held.guard.suspect.take_if(|record| !project(record));
    held.queue.waiting.retain(|_, record| project(record));
    if let Some(counter) = &mut held.queue.counter {
        let latest = |&column: &usize| counter.latest.get(column).copied().unwrap_or((i64::MIN, f64::NAN));
        counter.latest = projection.values.iter().map(latest).collect();
    }
    if let Some(bucket) = &mut held.queue.bucket {
        bucket.weights = projection.values.iter().map(|&column| bucket.weights[column]).collect();
        let has_mean = project(&mut bucket.mean);
        let has_latest = project(&mut bucket.latest);
        if !has_mean && !has_latest {
            held.queue.bucket = None;
        }
    }
}

/// Drops the records that a window of this `size` would have dropped.
fn trim_windows(key: &mut Key, size: WindowSize) {
    trim(&mut key.window, size);
    if let Some(unlabelled) = &mut key.unlabelled {
        trim(&mut unlabelled.0, size);
    }
}

fn trim(window: &mut Window, size: WindowSize) {
    let times = window.times();
    let excess = match (size, times.last()) {
        (WindowSize::Count(count), _) => times.len().saturating_sub(count),
        (WindowSize::Span(span), Some(newest)) => {
            times.partition_point(|&time| newest.saturating_sub(time) >= span)
        }
        _ => 0,
    };
    let mut values = Vec::new();
    for _ in 0..excess {
        window.remove(0, &mut values);
    }
}
