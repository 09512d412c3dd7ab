//! The engine's and the window's sections of a saved key, as plain data.
//!
//! These layouts are in users' folders, and format 1 shares most of them. Never change one: give the section
//! a new version and new types, and convert the old ones in `read_key`.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::engine::counter::Counter;
use crate::engine::guard::ClockGuard;
use crate::engine::jumps::{Jump, Jumps};
use crate::engine::key::Key;
use crate::engine::reorder::{LatenessQueue, ReorderBuffer};
use crate::engine::resampler::Bucket;
use crate::record::{Head, Origin, OwnedRecord, SeriesKind};
use crate::{Cell, Rows, Sample, Status, Texts, Window};

/// The fields of [`Key`], apart from its window and its estimator's state.
#[derive(Serialize, Deserialize)]
pub(super) struct EngineSection<'a> {
    pub(super) held: SavedReorderBuffer,
    pub(super) first: u128,
    pub(super) active: i64,
    pub(super) unlabelled: Option<WindowSection<'a>>,
    pub(super) tags: Cow<'a, str>,
    pub(super) places: u8,
    pub(super) silent: bool,
    pub(super) concluded: bool,
    pub(super) score: Option<Vec<SavedRow>>,
    /// The time of the record in doubt, and the latest time before it.
    pub(super) undo: Option<(i64, i64)>,
}

/// The fields of [`Jumps`], which follow the engine's section from its version 2 on. The window's future,
/// [`Key::passed`] and the key's counter follow them.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedJumps {
    in_order: u64,
    dissent: u64,
    recent: Vec<(i64, i64, u64)>,
}

/// The fields of [`Counter`].
#[derive(Serialize, Deserialize)]
pub(super) struct SavedCounter {
    kind: SeriesKind,
    latest: Vec<(i64, f64)>,
}

/// A window, column by column.
#[derive(Serialize, Deserialize)]
pub(super) struct WindowSection<'a> {
    pub(super) times: Cow<'a, [i64]>,
    pub(super) values: Vec<Cow<'a, [f64]>>,
    pub(super) weights: Option<Cow<'a, [f64]>>,
    /// Each record's cells of text, each followed by a NUL. The list is empty if no record has any.
    pub(super) texts: Vec<Cow<'a, str>>,
}

/// The fields of [`ReorderBuffer`] and of its parts. Format 1 has the same layout.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedReorderBuffer {
    seen: Option<(i64, i64)>,
    gaps: [u64; 7],
    first: Option<SavedRecord>,
    suspect: Option<SavedRecord>,
    waiting: Vec<((i64, u64), SavedRecord)>,
    queued: u64,
    bucket: Option<SavedBucket>,
    arrivals: i64,
}

#[derive(Serialize, Deserialize)]
struct SavedBucket {
    mean: SavedRecord,
    count: u64,
    weights: Vec<f64>,
    latest: SavedRecord,
}

#[derive(Serialize, Deserialize)]
struct SavedRecord {
    time: i64,
    weight: f64,
    input: u32,
    line: u64,
    fold: i32,
    places: u8,
    stamped: bool,
    values: Vec<f64>,
    texts: Box<str>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedRow {
    pub(super) values: Vec<f64>,
    pub(super) cells: Vec<SavedCell>,
    /// A status is saved as its word.
    pub(super) status: Status,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum SavedCell {
    Empty,
    Number(f64),
    Integer(i64),
    Time(i64),
    Text(String),
}

impl<'a> EngineSection<'a> {
    pub(super) const VERSION: u32 = 2;

    pub(super) fn of(key: &'a Key) -> Self {
        Self {
            held: (&key.reorder).into(),
            first: key.first,
            active: key.active,
            unlabelled: key.unlabelled.as_ref().map(|unlabelled| WindowSection::of(&unlabelled.0)),
            tags: Cow::Borrowed(&key.tags),
            places: key.places,
            silent: key.silent,
            concluded: key.concluded,
            score: key.score.as_deref().map(saved_rows),
            undo: key.undo.as_ref().map(|undo| (undo.suspect, undo.latest)),
        }
    }
}

impl<'a> WindowSection<'a> {
    pub(super) const VERSION: u32 = 1;

    pub(super) fn of(window: &'a Window) -> Self {
        let texts = (0..window.len()).map(|index| window.texts(index).joined());
        let has_texts = texts.clone().any(|joined| !joined.is_empty());
        Self {
            times: window.times().into(),
            values: (0..window.dimensions()).map(|column| window.column(column).into()).collect(),
            weights: window.weights().map(Cow::from),
            texts: if has_texts { texts.map(Cow::from).collect() } else { Vec::new() },
        }
    }

    /// Gives `visit` each record, oldest first.
    pub(super) fn visit_records(&self, mut visit: impl FnMut(Sample<'_>)) {
        let mut values = vec![0.0; self.values.len()];
        for (index, &time) in self.times.iter().enumerate() {
            for (value, column) in values.iter_mut().zip(&self.values) {
                *value = column[index];
            }
            let weight = self.weights.as_ref().map_or(1.0, |weights| weights[index]);
            let texts = self.texts.get(index).map_or(Texts::default(), |joined| Texts::new(joined));
            visit(Sample::new(time, &values, weight).with_texts(texts));
        }
    }

    pub(super) fn to_window(&self) -> Window {
        let numbers = Vec::from_iter(self.values.iter().chain(&self.weights).map(|column| &column[..]));
        let texts = self.texts.iter().map(|joined| Box::from(&**joined)).collect();
        Window::from_columns(&self.times, &numbers, self.values.len(), texts)
    }
}

impl From<&ReorderBuffer> for SavedReorderBuffer {
    fn from(ReorderBuffer { guard, queue, arrivals }: &ReorderBuffer) -> Self {
        let ClockGuard { seen, gaps, first, suspect, jumps: _ } = guard;
        let LatenessQueue { waiting, queued, bucket, counter: _ } = queue;
        Self {
            seen: *seen,
            gaps: *gaps,
            first: first.as_deref().map(SavedRecord::from),
            suspect: suspect.as_deref().map(SavedRecord::from),
            waiting: waiting.iter().map(|(place, record)| (*place, record.into())).collect(),
            queued: *queued,
            bucket: bucket.as_deref().map(|Bucket { mean, count, weights, latest }| SavedBucket {
                mean: mean.into(),
                count: *count,
                weights: weights.to_vec(),
                latest: latest.into(),
            }),
            arrivals: *arrivals,
        }
    }
}

impl From<&Counter> for SavedCounter {
    fn from(Counter { kind, latest }: &Counter) -> Self {
        Self { kind: *kind, latest: latest.to_vec() }
    }
}

impl From<SavedCounter> for Counter {
    fn from(SavedCounter { kind, latest }: SavedCounter) -> Self {
        Self { kind, latest: latest.into() }
    }
}

impl SavedJumps {
    /// What is assumed of a key that was saved without its jumps: that it has had many records, and no jump.
    pub(super) const UNKNOWN: Self = Self { in_order: u32::MAX as u64, dissent: 0, recent: Vec::new() };
}

impl From<&Jumps> for SavedJumps {
    fn from(Jumps { in_order, dissent, recent }: &Jumps) -> Self {
        let recent = recent.iter().map(|jump| (jump.from, jump.to, jump.in_order_before)).collect();
        Self { in_order: *in_order, dissent: *dissent, recent }
    }
}

impl From<SavedJumps> for Jumps {
    fn from(SavedJumps { in_order, dissent, recent }: SavedJumps) -> Self {
        let recent = recent
            .into_iter()
            .map(|(from, to, in_order_before)| Jump { from, to, in_order_before })
            .collect();
        Self { in_order, dissent, recent }
    }
}

impl From<SavedReorderBuffer> for ReorderBuffer {
    fn from(saved: SavedReorderBuffer) -> Self {
        let boxed = |record: SavedRecord| Box::new(record.into());
        let guard = ClockGuard {
            seen: saved.seen,
            gaps: saved.gaps,
            first: saved.first.map(boxed),
            suspect: saved.suspect.map(boxed),
            jumps: Jumps::default(),
        };
        let queue = LatenessQueue {
            waiting: saved.waiting.into_iter().map(|(place, record)| (place, record.into())).collect(),
            queued: saved.queued,
            counter: None,
            bucket: saved.bucket.map(|SavedBucket { mean, count, weights, latest }| {
                Box::new(Bucket { mean: mean.into(), count, weights: weights.into(), latest: latest.into() })
            }),
        };
        Self { guard, queue, arrivals: saved.arrivals }
    }
}

impl WindowSection<'_> {
    /// Whether every column has a cell for each time.
    pub(super) fn is_rectangular(&self) -> bool {
        self.values.iter().chain(&self.weights).all(|column| column.len() == self.times.len())
    }
}

impl EngineSection<'_> {
    /// Whether all the records that wait beside a `window` have its columns.
    pub(super) fn fits(&self, window: &WindowSection<'_>) -> bool {
        let dimensions = window.values.len();
        let SavedReorderBuffer { first, suspect, waiting, bucket, .. } = &self.held;
        let mut records = Vec::from_iter(first.iter().chain(suspect));
        records.extend(waiting.iter().map(|(_, record)| record));
        if let Some(bucket) = bucket {
            // The latest record is still to be counted.
            if bucket.weights.len() != dimensions || bucket.count == u64::MAX {
                return false;
            }
            records.extend([&bucket.mean, &bucket.latest]);
        }
        records.iter().all(|record| record.values.len() == dimensions)
            && self.unlabelled.iter().all(|other| other.is_rectangular() && other.values.len() == dimensions)
    }
}

impl From<&OwnedRecord> for SavedRecord {
    fn from(OwnedRecord { head, values, texts }: &OwnedRecord) -> Self {
        let Head { time, weight, origin: Origin { source: input, line }, fold, places, stamped, kind: _ } =
            *head;
        Self {
            time,
            weight,
            input,
            line,
            fold,
            places,
            stamped,
            values: values.to_vec(),
            texts: texts.clone(),
        }
    }
}

impl From<SavedRecord> for OwnedRecord {
    fn from(saved: SavedRecord) -> Self {
        let SavedRecord { time, weight, input, line, fold, places, stamped, values, texts } = saved;
        // The key has taken note of its kind.
        let kind = SeriesKind::Undeclared;
        let head = Head { time, weight, origin: Origin { source: input, line }, fold, places, stamped, kind };
        Self { head, values: values.into(), texts }
    }
}

fn saved_rows(rows: &Rows) -> Vec<SavedRow> {
    let mut saved = Vec::new();
    for row in rows.iter() {
        let cells = row.cells.iter().map(SavedCell::from).collect();
        saved.push(SavedRow { values: row.values.to_vec(), cells, status: row.status.clone() });
    }
    saved
}

impl From<&Cell> for SavedCell {
    fn from(cell: &Cell) -> Self {
        match cell {
            Cell::Empty => Self::Empty,
            Cell::Number(number) => Self::Number(*number),
            Cell::Integer(integer) => Self::Integer(*integer),
            Cell::Time(time) => Self::Time(*time),
            Cell::Text(text) => Self::Text(text.to_string()),
            _ => unreachable!("every kind of cell has an arm"),
        }
    }
}

impl From<&SavedCell> for Cell {
    fn from(cell: &SavedCell) -> Self {
        match cell {
            SavedCell::Empty => Self::Empty,
            SavedCell::Number(number) => Self::Number(*number),
            SavedCell::Integer(integer) => Self::Integer(*integer),
            SavedCell::Time(time) => Self::Time(*time),
            SavedCell::Text(text) => Self::Text(text.clone().into()),
        }
    }
}
