//! Rows as the parts of a Parquet file.
//!
//! Each row group is encoded on its own and the footer is kept apart, so a file can be cut back
//! to any group's end and continued from the footer that it had then.

use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter,
    RowGroupMetaData,
};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type};

use super::format::Format;
use crate::record::{Results, RowHead, write_time};
use crate::{Cell, Clock, ColumnKind};

/// Cells in a row group, which is held in memory until it is full.
const GROUP_CELLS: usize = 1 << 20;

/// What a file starts with.
pub(super) const MAGIC: &[u8; 4] = b"PAR1";

pub(super) struct ParquetGroups {
    schema: Arc<Type>,
    properties: Arc<WriterProperties>,
    /// Those that have been written.
    groups: Vec<RowGroupMetaData>,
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
            _ => unreachable!("every kind of cell has an arm"),
        }
        self.present.push(1);
    }
}

impl ParquetGroups {
    /// It goes on from the groups in `footer`, unless that is empty.
    pub(super) fn new(format: &Format, footer: &[u8]) -> Result<Self> {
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
                _ => unreachable!("every kind of column has an arm"),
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
        // Page indexes would lie between the last group and the footer.
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let groups = match footer.len().checked_sub(FOOTER_SIZE) {
            Some(len) => ParquetMetaDataReader::decode_metadata(&footer[..len])?.row_groups().to_vec(),
            None => Vec::new(),
        };
        Ok(Self {
            schema: Arc::new(schema),
            properties: Arc::new(properties.build()),
            groups,
            columns,
            clock: format.clock,
        })
    }

    pub(super) fn push(&mut self, results: &Results, heads: &[RowHead], ids: &[u128]) {
        for (index, head) in heads.iter().enumerate() {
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
                .chain(row.cells.iter().cloned())
                .chain(ids.get(index).map(|id| Cell::Text(format!("{id:032x}").into())));
            middle.iter_mut().zip(cells).for_each(|(column, cell)| column.push(&cell, self.clock));
            status.push_text(row.status.as_str());
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.columns[0].present.len() * self.columns.len() >= GROUP_CELLS
    }

    /// The open group's bytes, if it has rows, for the place `offset` in the file.
    pub(super) fn take_group(&mut self, offset: u64) -> Result<Vec<u8>> {
        if self.columns[0].present.is_empty() {
            return Ok(Vec::new());
        }
        let mut file =
            SerializedFileWriter::new(Vec::new(), Arc::clone(&self.schema), Arc::clone(&self.properties))?;
        let mut group = file.next_row_group()?;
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
        let mut group = RowGroupMetaData::clone(&*group.close()?).into_builder();
        let shift = offset as i64 - MAGIC.len() as i64;
        let moved = |chunk: ColumnChunkMetaData| {
            let (data, dictionary) = (chunk.data_page_offset(), chunk.dictionary_page_offset());
            let chunk = chunk.into_builder().set_data_page_offset(data + shift);
            chunk.set_dictionary_page_offset(dictionary.map(|at| at + shift)).build()
        };
        let chunks = group.take_columns().into_iter().map(moved).collect::<Result<_>>()?;
        let group = group.set_column_metadata(chunks).set_file_offset(offset as i64);
        self.groups.push(group.set_ordinal(self.groups.len() as i32).build()?);
        file.flush()?;
        Ok(file.inner()[MAGIC.len()..].to_vec())
    }

    /// What ends the file, which cannot be read without it.
    pub(super) fn footer(&self) -> Result<Vec<u8>> {
        let described = FileMetaData::new(
            self.properties.writer_version().as_num(),
            self.groups.iter().map(RowGroupMetaData::num_rows).sum(),
            Some(self.properties.created_by().to_owned()),
            None,
            Arc::new(SchemaDescriptor::new(Arc::clone(&self.schema))),
            None,
        );
        let mut footer = Vec::new();
        ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(described, self.groups.clone()))
            .finish()?;
        Ok(footer)
    }
}
