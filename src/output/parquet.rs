//! Rows as the parts of a Parquet file.
//!
//! Each row group is encoded on its own and the footer is kept apart, so a file can be cut back
//! to any group's end and continued from the footer that it had then.

use std::mem::take;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::cells::{id_text, value_cell};
use super::format::Format;
use crate::record::{Results, RowHead, write_time};
use crate::{Cell, Clock, ColumnKind};

/// Cells in a row group, which is held in memory until it is full.
const GROUP_CELLS: usize = 1 << 20;

/// What a file starts with.
pub(super) const MAGIC: &[u8; 4] = b"PAR1";

/// One column of the open row group. Only the list of its own type is used.
struct ColumnBuffer {
    physical: Physical,
    /// 1 for each cell that has a value, and 0 for each empty one.
    present: Vec<i16>,
    doubles: Vec<f64>,
    integers: Vec<i64>,
    texts: Vec<ByteArray>,
}

impl ColumnBuffer {
    fn new(physical: Physical) -> Self {
        Self { physical, present: Vec::new(), doubles: Vec::new(), integers: Vec::new(), texts: Vec::new() }
    }

    fn push_text(&mut self, text: &str) {
        self.present.push(1);
        self.texts.push(text.into());
    }

    fn push_double(&mut self, double: f64) {
        self.present.push(1);
        self.doubles.push(double);
    }

    fn push_integer(&mut self, integer: i64) {
        self.present.push(1);
        self.integers.push(integer);
    }

    fn push(&mut self, cell: &Cell, clock: Clock) {
        match *cell {
            Cell::Empty => self.present.push(0),
            Cell::Text(ref text) => self.push_text(text),
            Cell::Number(number) => self.push_double(number),
            Cell::Time(time) if self.physical == Physical::DOUBLE => {
                // Through its digits, the time becomes the nearest double and not a neighbour.
                let mut digits = Vec::new();
                write_time(&mut digits, time, clock, 0);
                self.push_double(fast_float2::parse(digits).expect("a numeric time is a number"));
            }
            Cell::Integer(integer) | Cell::Time(integer) => self.push_integer(integer),
            _ => unreachable!("every kind of cell has an arm"),
        }
    }

    /// Writes the cells as one column chunk, and leaves the buffer empty.
    fn drain_into(&mut self, mut column: SerializedColumnWriter<'_>) -> Result<()> {
        let present = Some(&self.present[..]);
        match self.physical {
            Physical::DOUBLE => {
                column.typed::<DoubleType>().write_batch(&take(&mut self.doubles), present, None)?
            }
            Physical::INT64 => {
                column.typed::<Int64Type>().write_batch(&take(&mut self.integers), present, None)?
            }
            _ => column.typed::<ByteArrayType>().write_batch(&take(&mut self.texts), present, None)?,
        };
        self.present.clear();
        column.close()
    }
}

/// The physical and the logical type that store a kind of column.
fn parquet_type(kind: ColumnKind, clock: Clock) -> (Physical, Option<LogicalType>) {
    match (kind, clock) {
        (ColumnKind::Text, _) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        (ColumnKind::Time, Clock::Dates) => {
            (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::NANOS)))
        }
        (ColumnKind::Number, _) | (ColumnKind::Time, Clock::Numbers { decimals: 1.. }) => {
            (Physical::DOUBLE, None)
        }
        (ColumnKind::Integer | ColumnKind::Time, _) => (Physical::INT64, None),
        _ => unreachable!("every kind of column has an arm"),
    }
}

/// The metadata of a row group that was encoded as the first in a file, once it has been moved to
/// `offset` as the group number `ordinal`.
fn relocate(group: RowGroupMetaData, offset: u64, ordinal: usize) -> Result<RowGroupMetaData> {
    let shift = offset as i64 - MAGIC.len() as i64;
    let mut group = group.into_builder();
    let mut chunks = Vec::new();
    for chunk in group.take_columns() {
        let data = chunk.data_page_offset() + shift;
        let dictionary = chunk.dictionary_page_offset().map(|start| start + shift);
        chunks.push(
            chunk.into_builder().set_data_page_offset(data).set_dictionary_page_offset(dictionary).build()?,
        );
    }
    group.set_column_metadata(chunks).set_file_offset(offset as i64).set_ordinal(ordinal as i32).build()
}

/// The row groups of one file: the metadata of those written, and the cells of the open one.
pub(super) struct ParquetGroups {
    schema: Arc<Type>,
    properties: Arc<WriterProperties>,
    /// The row groups that have been written.
    groups: Vec<RowGroupMetaData>,
    columns: Vec<ColumnBuffer>,
    clock: Clock,
}

/// Whether the file that ends with this `footer` has the columns of a `format`.
pub(super) fn has_columns(footer: &[u8], format: &Format) -> bool {
    let metadata = &footer[..footer.len().saturating_sub(FOOTER_SIZE)];
    ParquetMetaDataReader::decode_metadata(metadata).is_ok_and(|metadata| {
        let saved = metadata.file_metadata().schema_descr().columns().iter();
        let wanted = format
            .columns
            .iter()
            .map(|column| (column.name.as_str(), parquet_type(column.kind, format.clock).0));
        saved.map(|column| (column.name(), column.physical_type())).eq(wanted)
    })
}

impl ParquetGroups {
    /// Continues from the row groups in `footer`, or starts a file if that is empty.
    pub(super) fn new(format: &Format, footer: &[u8]) -> Result<Self> {
        let mut fields = Vec::new();
        let mut columns = Vec::new();
        for column in &format.columns {
            let (physical, logical) = parquet_type(column.kind, format.clock);
            let field = Type::primitive_type_builder(&column.name, physical)
                .with_repetition(Repetition::OPTIONAL)
                .with_logical_type(logical);
            fields.push(Arc::new(field.build()?));
            columns.push(ColumnBuffer::new(physical));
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

    /// Adds rows to the open group. `ids` is empty if the format has none.
    pub(super) fn push(&mut self, results: &Results, heads: &[RowHead], ids: &[u128]) {
        for (index, head) in heads.iter().enumerate() {
            let row = results.row(head);
            let [key, middle @ .., status] = &mut self.columns[..] else {
                unreachable!("rows have a key and a status")
            };
            key.push_text(results.keys.get(head.key));
            let cells = [Cell::Time(head.time)]
                .into_iter()
                .chain(row.values.iter().copied().map(value_cell))
                .chain(row.cells.iter().cloned())
                .chain(ids.get(index).map(|&id| Cell::Text(id_text(id).into())));
            for (column, cell) in middle.iter_mut().zip(cells) {
                column.push(&cell, self.clock);
            }
            status.push_text(row.status.as_str());
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.columns[0].present.len() * self.columns.len() >= GROUP_CELLS
    }

    /// Closes the open group, and returns its bytes to be written at `offset`. Without rows there are none.
    pub(super) fn take_group(&mut self, offset: u64) -> Result<Vec<u8>> {
        if self.columns[0].present.is_empty() {
            return Ok(Vec::new());
        }
        let mut file =
            SerializedFileWriter::new(Vec::new(), Arc::clone(&self.schema), Arc::clone(&self.properties))?;
        let mut group = file.next_row_group()?;
        for buffer in &mut self.columns {
            let column = group.next_column()?.expect("the schema has a column for each buffer");
            buffer.drain_into(column)?;
        }
        let metadata = RowGroupMetaData::clone(&*group.close()?);
        self.groups.push(relocate(metadata, offset, self.groups.len())?);
        file.flush()?;
        Ok(file.inner()[MAGIC.len()..].to_vec())
    }

    /// The footer that lists the groups so far. The file cannot be read until it ends with one.
    pub(super) fn footer(&self) -> Result<Vec<u8>> {
        let file_metadata = FileMetaData::new(
            self.properties.writer_version().as_num(),
            self.groups.iter().map(RowGroupMetaData::num_rows).sum(),
            Some(self.properties.created_by().to_owned()),
            None,
            Arc::new(SchemaDescriptor::new(Arc::clone(&self.schema))),
            None,
        );
        let mut footer = Vec::new();
        ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(file_metadata, self.groups.clone()))
            .finish()?;
        Ok(footer)
    }
}
