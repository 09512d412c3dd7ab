//! Rows as a Parquet file.

use std::io::Write;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::format::Format;
use crate::record::{Results, RowHead, write_time};
use crate::{Cell, Clock, ColumnKind};

/// Cells in a row group, which is held in memory until it is full.
const GROUP_CELLS: usize = 1 << 20;

pub(super) struct ParquetFile {
    file: SerializedFileWriter<Box<dyn Write + Send>>,
    columns: Vec<Buffer>,
    clock: Clock,
}

/// One column of the open row group. Only the list of its own type is used.
struct Buffer {
    physical: Physical,
    /// 1 for each cell that has a value, and 0 for each empty one.
    present: Vec<i16>,
    doubles: Vec<f64>,
    integers: Vec<i64>,
    texts: Vec<ByteArray>,
}

impl Buffer {
    fn push_text(&mut self, text: &str) {
        self.present.push(1);
        self.texts.push(text.into());
    }

    fn push(&mut self, cell: &Cell, clock: Clock) {
        match *cell {
            Cell::Empty => return self.present.push(0),
            Cell::Text(ref text) => return self.push_text(text),
            Cell::Number(number) => self.doubles.push(number),
            Cell::Time(time) if self.physical == Physical::DOUBLE => {
                // Through its digits, the time becomes the nearest double and not a neighbour.
                let mut digits = Vec::new();
                write_time(&mut digits, time, clock, 0);
                self.doubles.push(fast_float2::parse(digits).expect("a numeric time is a number"));
            }
            Cell::Integer(integer) | Cell::Time(integer) => self.integers.push(integer),
        }
        self.present.push(1);
    }
}

impl ParquetFile {
    pub(super) fn new(target: Box<dyn Write + Send>, format: &Format) -> Result<Self> {
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for column in &format.columns {
            let (physical, logical) = match (column.kind, format.clock) {
                (ColumnKind::Text, _) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
                (ColumnKind::Time, Clock::Dates) => {
                    (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::NANOS)))
                }
                (ColumnKind::Number, _) | (ColumnKind::Time, Clock::Numbers { decimals: 1.. }) => {
                    (Physical::DOUBLE, None)
                }
                (ColumnKind::Integer | ColumnKind::Time, _) => (Physical::INT64, None),
            };
            let field = Type::primitive_type_builder(&column.name, physical)
                .with_repetition(Repetition::OPTIONAL)
                .with_logical_type(logical);
            fields.push(Arc::new(field.build()?));
            columns.push(Buffer {
                physical,
                present: Vec::new(),
                doubles: Vec::new(),
                integers: Vec::new(),
                texts: Vec::new(),
            });
        }
        let schema = Type::group_type_builder("results").with_fields(fields).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        Ok(Self {
            file: SerializedFileWriter::new(target, Arc::new(schema), Arc::new(properties))?,
            columns,
            clock: format.clock,
        })
    }

    pub(super) fn write(&mut self, results: &Results, heads: &[RowHead]) -> Result<()> {
        for head in heads {
            let row = results.row(head);
            let [key, middle @ .., status] = &mut self.columns[..] else {
                unreachable!("rows have a key and a status")
            };
            key.push_text(results.keys.get(head.key));
            let cells = [Cell::Time(head.time)]
                .into_iter()
                .chain(
                    row.values
                        .iter()
                        .map(|&value| if value.is_nan() { Cell::Empty } else { Cell::Number(value) }),
                )
                .chain(row.cells.iter().cloned());
            middle.iter_mut().zip(cells).for_each(|(column, cell)| column.push(&cell, self.clock));
            status.push_text(row.status.as_str());
            if self.columns[0].present.len() * self.columns.len() >= GROUP_CELLS {
                self.write_group()?;
            }
        }
        Ok(())
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for buffer in &mut self.columns {
            let mut column = group.next_column()?.expect("the schema has a column for each buffer");
            let present = Some(&buffer.present[..]);
            match buffer.physical {
                Physical::DOUBLE => column.typed::<DoubleType>().write_batch(
                    &std::mem::take(&mut buffer.doubles),
                    present,
                    None,
                ),
                Physical::INT64 => column.typed::<Int64Type>().write_batch(
                    &std::mem::take(&mut buffer.integers),
                    present,
                    None,
                ),
                _ => column.typed::<ByteArrayType>().write_batch(
                    &std::mem::take(&mut buffer.texts),
                    present,
                    None,
                ),
            }?;
            buffer.present.clear();
            column.close()?;
        }
        group.close().map(drop)
    }

    /// Writes the last row group and the footer, without which the file cannot be read.
    pub(super) fn close(&mut self) -> Result<()> {
        if !self.columns[0].present.is_empty() {
            self.write_group()?;
        }
        self.file.finish().map(drop)
    }
}
