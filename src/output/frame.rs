//! Rows and rejects as Arrow columns. Keys and times get the types that they came with, where that loses nothing.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::types::{Date32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array, LargeStringArray, RecordBatch, UInt32Array};
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
use arrow_select::take::take;
use indexmap::IndexSet;

use super::column_builder::ColumnBuilder;
use super::{Consumer, RenderedResults, Style};
use crate::error::Error;
use crate::record::{FrameTypes, Results, unit_nanos, zone_name};
use crate::{Cell, Clock, Column, ColumnKind, Reject, Schema};

const DAY_NANOS: i64 = 86_400_000_000_000;

/// Collects rows, in the columns that a file of results has.
pub(crate) struct FrameWriter {
    /// `key`, `time`, the values, the estimator's own, and `status`.
    columns: Vec<Column>,
    /// The distinct keys, and each row's index among them.
    keys: IndexSet<Box<str>, foldhash::fast::RandomState>,
    key_indices: Vec<u32>,
    /// A builder for each column between the key and the status.
    builders: Vec<ColumnBuilder>,
    statuses: LargeStringBuilder,
    clock: Clock,
    zone: Option<String>,
    types: FrameTypes,
}

impl FrameWriter {
    /// A writer of rows that echo the schema's values and have the estimator's `own` columns.
    pub(crate) fn new(schema: &Schema, own: &[Column], types: &FrameTypes) -> Self {
        let columns = Style::default().columns(schema, own);
        Self {
            builders: columns[1..columns.len() - 1]
                .iter()
                .map(|column| ColumnBuilder::new(column.kind))
                .collect(),
            columns,
            keys: IndexSet::default(),
            key_indices: Vec::new(),
            statuses: LargeStringBuilder::with_capacity(0, 0),
            clock: schema.clock,
            zone: schema.calendar.zone().and_then(zone_name),
            types: types.clone(),
        }
    }

    /// Adds these `rows` of some `results`.
    pub(crate) fn push(&mut self, results: &Results, rows: Range<usize>) {
        // The index here of each of the results' keys, unless there are too few rows to repay a list of them.
        let mut indices = vec![None; if rows.len() >= results.keys.len() { results.keys.len() } else { 0 }];
        for (_, head) in results.prefetched_heads(rows) {
            let mut look_up = || self.key_index(results.keys.get(head.key));
            let index = match indices.get_mut(head.key as usize) {
                Some(index) => *index.get_or_insert_with(look_up),
                None => look_up(),
            };
            self.key_indices.push(index);
            let row = results.row(head);
            let (time, rest) = self.builders.split_first_mut().expect("rows have a time");
            let (values, cells) = rest.split_at_mut(rest.len() - row.cells.len());
            time.push(&Cell::Time(head.time));
            for (column, builder) in values.iter_mut().enumerate() {
                builder.push_number(row.values.get(column).copied().unwrap_or(f64::NAN));
            }
            for (builder, cell) in cells.iter_mut().zip(row.cells) {
                builder.push(cell);
            }
            self.statuses.append_value(row.status.as_str());
        }
    }

    fn key_index(&mut self, key: &str) -> u32 {
        self.keys.get_index_of(key).unwrap_or_else(|| self.keys.insert_full(key.into()).0) as u32
    }

    /// Takes the rows so far.
    pub(crate) fn take(&mut self) -> RecordBatch {
        let keys = typed_keys(self.keys.iter().map(|key| &**key), &self.types);
        let indices = UInt32Array::from(std::mem::take(&mut self.key_indices));
        self.keys.clear();
        let mut arrays = vec![take(&keys, &indices, None).expect("each index has a key")];
        for (index, column) in self.columns[1..self.columns.len() - 1].iter().enumerate() {
            arrays.push(match &mut self.builders[index] {
                ColumnBuilder::Integers(ticks) if column.kind == ColumnKind::Time => {
                    typed_times(ticks.finish(), self.clock, self.zone.as_deref(), self.types.time.as_ref())
                }
                builder => builder.finish(),
            });
        }
        arrays.push(Arc::new(self.statuses.finish()));
        frame_of(self.columns.iter().map(|column| column.name.as_str()).zip(arrays))
    }

    /// A frame whose one column has these `keys`.
    pub(crate) fn keys_frame<'a>(&self, keys: impl Iterator<Item = &'a str>) -> RecordBatch {
        frame_of([("key", typed_keys(keys, &self.types))])
    }
}

impl Consumer for FrameWriter {
    fn write(&mut self, piece: &RenderedResults, rows: Range<usize>) -> Result<(), Error> {
        self.push(&piece.results, rows);
        Ok(())
    }
}

pub(super) fn frame_of<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> RecordBatch {
    let nullable = columns.into_iter().map(|(name, array)| (name, array, true));
    RecordBatch::try_from_iter_with_nullable(nullable).expect("the columns are equally long")
}

/// The `keys` in the type of the first frame's, unless one of them does not fit that.
fn typed_keys<'a>(keys: impl Iterator<Item = &'a str>, types: &FrameTypes) -> ArrayRef {
    let texts: ArrayRef = Arc::new(LargeStringArray::from_iter_values(keys));
    // Bytes were read as escapes, which a cast would not undo.
    let wanted = types.key.as_ref().filter(|wanted| !wanted.is_binary());
    let typed = wanted.and_then(|wanted| cast(&texts, wanted).ok());
    typed.filter(|typed| typed.logical_null_count() == 0).unwrap_or(texts)
}

/// The `ticks` of a `clock` as times like those that were `given`, in a job with this time `zone`.
fn typed_times(ticks: Int64Array, clock: Clock, zone: Option<&str>, given: Option<&DataType>) -> ArrayRef {
    let is_whole = |unit: i64| ticks.iter().flatten().all(|tick| tick % unit == 0);
    let counts = |unit: i64| ticks.unary::<_, Int64Type>(|tick| tick / unit);
    match clock {
        Clock::Dates => {}
        Clock::Numbers { decimals } => {
            let unit = 10i64.pow(decimals.into());
            if is_whole(unit) && !given.is_some_and(DataType::is_floating) {
                return Arc::new(counts(unit));
            }
            return Arc::new(ticks.unary::<_, Float64Type>(|tick| clock.number(tick)));
        }
        _ => return Arc::new(ticks),
    }
    let (unit, zone) = match given {
        Some(DataType::Date32) if zone.is_none() && is_whole(DAY_NANOS) => {
            return Arc::new(ticks.unary::<_, Date32Type>(|tick| (tick / DAY_NANOS) as i32));
        }
        Some(DataType::Timestamp(unit, own_zone)) => (*unit, own_zone.as_deref().or(zone)),
        Some(DataType::Date32 | DataType::Date64) => (TimeUnit::Microsecond, zone),
        _ => (TimeUnit::Microsecond, zone.or(Some("UTC"))),
    };
    let unit = if is_whole(unit_nanos(unit)) { unit } else { TimeUnit::Nanosecond };
    let data = counts(unit_nanos(unit))
        .into_data()
        .into_builder()
        .data_type(DataType::Timestamp(unit, zone.map(Arc::from)));
    arrow_array::make_array(data.build().expect("a timestamp is an i64"))
}

/// The `rejects` as the columns `row`, which counts from 0 within its frame, `reason`, `detail` and `text`.
pub(crate) fn rejects_frame(rejects: &[Reject]) -> RecordBatch {
    let rows = Int64Array::from_iter(
        rejects.iter().map(|reject| reject.origin.line.checked_sub(1).map(|row| row as i64)),
    );
    let texts = |text: fn(&Reject) -> &str| {
        Arc::new(LargeStringArray::from_iter_values(rejects.iter().map(text))) as ArrayRef
    };
    frame_of([
        ("row", Arc::new(rows) as ArrayRef),
        ("reason", texts(|reject| reject.reason.name())),
        ("detail", texts(|reject| &reject.detail)),
        ("text", texts(|reject| &reject.text)),
    ])
}
