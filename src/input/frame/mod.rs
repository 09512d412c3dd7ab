//! Rows that come as typed columns: from a Parquet file, or from a program through Arrow.

mod column;
mod hive;
mod parquet;
mod source;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{ArrowError, DataType};

use super::Field;
use super::infer::most_sampled_rows;
use super::layout::{FieldReader, Layout};
use crate::record::{Batch, BatchBuilder, Origin};
use crate::{Reason, Reject};
use column::{FrameColumn, cell_type};
pub(super) use hive::{is_calendar_partition, parquet_files};
pub(super) use parquet::ParquetRows;
pub(crate) use source::{FrameSource, FrameWork};

/// Columns that have one plain cell in each row.
#[derive(Clone, Default)]
pub(crate) struct Frame {
    pub(super) names: Vec<String>,
    arrays: Vec<ArrayRef>,
    pub(super) len: usize,
}

impl Frame {
    /// A field of a struct is named by its path. Lists, maps and intervals are left out, and so are the row numbers
    /// that pandas stores.
    pub(crate) fn of(batch: &RecordBatch) -> Self {
        let mut frame = Self { len: batch.num_rows(), ..Self::default() };
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            if !(field.name().starts_with("__index_level_") && array.data_type().is_integer()) {
                frame.add(field.name().trim().to_owned(), array);
            }
        }
        frame
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    fn add(&mut self, name: String, array: &ArrayRef) {
        let cells = cell_type(array.data_type());
        if let Some(parts) = array.as_struct_opt() {
            let (fields, arrays) = parts.flatten();
            for (field, array) in fields.iter().zip(&arrays) {
                self.add(format!("{name}.{}", field.name()), array);
            }
        } else if !cells.is_nested() && !matches!(cells, DataType::Interval(_)) {
            self.names.push(name);
            self.arrays.push(Arc::clone(array));
        }
    }

    /// Takes up to so many rows off the front.
    pub(super) fn take_front(&mut self, rows: usize) -> Self {
        let len = rows.min(self.len);
        self.len -= len;
        let mut arrays = Vec::new();
        for array in &mut self.arrays {
            arrays.push(array.slice(0, len));
            *array = array.slice(len, self.len);
        }
        Self { names: self.names.clone(), arrays, len }
    }

    /// Gives `look` the first rows of some `frames`, as many as inference wants.
    pub(super) fn with_first_rows<T>(
        frames: &[Self],
        look: impl FnOnce(&[Vec<Field<'_>>]) -> T,
    ) -> Result<T, ArrowError> {
        let mut parts = Vec::new();
        let mut wanted = frames.first().map_or(0, |first| most_sampled_rows(first.names.len()));
        for frame in frames {
            let front = frame.clone().take_front(wanted);
            wanted -= front.len;
            parts.push((front.len, front.arrays.iter().map(FrameColumn::of).collect::<Result<Vec<_>, _>>()?));
            if wanted == 0 {
                break;
            }
        }
        let mut rows = Vec::new();
        for (len, columns) in &parts {
            rows.extend((0..*len).map(|row| Vec::from_iter(columns.iter().map(|column| column.field(row)))));
        }
        Ok(look(&rows))
    }

    /// Reads the rows, of which the first has the number `first_line`. A column that the frame lacks is empty.
    pub(super) fn parse(&self, layout: &Layout, first_line: u64) -> Batch {
        let mut columns = Vec::new();
        for index in layout.used_columns().into_iter().filter(|&index| index < self.arrays.len()) {
            match FrameColumn::of(&self.arrays[index]) {
                Ok(column) => columns.push((index, column)),
                Err(error) => {
                    let detail = format!("{:?} cannot be read: {error}", self.names[index]);
                    let mut builder = BatchBuilder::default();
                    let origin = Origin { source: layout.source, line: first_line };
                    builder.reject(Reject::new(Reason::Fatal, detail, "", origin), 0);
                    return builder.batch;
                }
            }
        }
        let mut builder = BatchBuilder::default();
        builder.reserve(self.len, 0);
        let mut reader = FieldReader::appending(layout, builder);
        let mut fields = vec![Field::Missing; layout.names.len()];
        for row in 0..self.len {
            for (index, column) in &columns {
                column.read_into(row, &mut fields[*index]);
            }
            reader.read(&fields, first_line + row as u64);
        }
        reader.finish()
    }
}
