//! Rows as the parts of a Parquet file.
//!
//! Each row group is encoded on its own and the footer is kept apart, so a file can be cut back
//! to a checkpoint and continued from there. The groups before a checkpoint are listed in the file's
//! [`parquet_chain`], from which the footer is made at the end.

use std::fs::File;
use std::io;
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
use super::parquet_chain;
use crate::record::{Results, RowHead, write_time};
use crate::{Cell, Clock, ColumnKind};

/// Cells in a row group, which is held in memory until it is full.
const GROUP_CELLS: usize = 1 << 20;

/// What a file starts with.
pub(super) const MAGIC: &[u8; 4] = b"PAR1";

/// One column of the open row group. Only the list of its own type is used.
struct ColumnBuffer {
    physical: Physical,
    /// The ticks in the unit of whole-numbered times.
    time_unit: i64,
    /// 1 for each cell that has a value, and 0 for each empty one.
    present: Vec<i16>,
    doubles: Vec<f64>,
    integers: Vec<i64>,
    texts: Vec<ByteArray>,
}

impl ColumnBuffer {
    fn new(physical: Physical, time_unit: i64) -> Self {
        Self {
            physical,
            time_unit,
            present: Vec::new(),
            doubles: Vec::new(),
            integers: Vec::new(),
            texts: Vec::new(),
        }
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
            Cell::Time(time) => self.push_integer(time.div_euclid(self.time_unit)),
            Cell::Integer(integer) => self.push_integer(integer),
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
fn parquet_type(kind: ColumnKind, format: &Format) -> (Physical, Option<LogicalType>) {
    match (kind, format.clock) {
        (ColumnKind::Text, _) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        (ColumnKind::Time, Clock::Dates) => {
            let unit = if format.microseconds { TimeUnit::MICROS } else { TimeUnit::NANOS };
            (Physical::INT64, Some(LogicalType::timestamp(true, unit)))
        }
        (ColumnKind::Number, _) | (ColumnKind::Time, Clock::Numbers { decimals: 1.. }) => {
            (Physical::DOUBLE, None)
        }
        (ColumnKind::Integer | ColumnKind::Time, _) => (Physical::INT64, None),
        _ => unreachable!("every kind of column has an arm"),
    }
}

/// The metadata of a row group that was encoded as the first in a file, once it has been moved to
/// `offset`.
fn relocate(group: RowGroupMetaData, offset: u64) -> Result<RowGroupMetaData> {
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
    group.set_column_metadata(chunks).set_file_offset(offset as i64).build()
}

/// The row groups of one file: the metadata of those written, and the cells of the open one.
pub(super) struct ParquetGroups {
    schema: Arc<Type>,
    properties: Arc<WriterProperties>,
    /// The row groups that have been written, and are not yet in the chain.
    groups: Vec<RowGroupMetaData>,
    columns: Vec<ColumnBuffer>,
    clock: Clock,
}

/// A footer without the length and the magic number at its end.
fn metadata_of(footer: &[u8]) -> &[u8] {
    &footer[..footer.len().saturating_sub(FOOTER_SIZE)]
}

fn decode(footer: &[u8]) -> Result<ParquetMetaData> {
    ParquetMetaDataReader::decode_metadata(metadata_of(footer))
}

/// The footer that lists these `groups`, in a file that is otherwise `like` another.
fn encode(like: &FileMetaData, groups: Vec<RowGroupMetaData>) -> Result<Vec<u8>> {
    let rows = groups.iter().map(RowGroupMetaData::num_rows).sum();
    let created_by = like.created_by().map(str::to_owned);
    let file = FileMetaData::new(like.version(), rows, created_by, None, like.schema_descr_ptr(), None);
    let mut numbered = Vec::new();
    for (ordinal, group) in groups.into_iter().enumerate() {
        numbered.push(group.into_builder().set_ordinal(ordinal as i32).build()?);
    }
    let mut footer = Vec::new();
    ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(file, numbered)).finish()?;
    Ok(footer)
}

/// The footer that lists the groups in a `file`'s chain, which ends at `chain_end`, and then those in `footer`.
pub(super) fn whole_footer(file: &File, chain_end: u64, footer: &[u8]) -> io::Result<Vec<u8>> {
    let mut groups = Vec::new();
    for segment in parquet_chain::read(file, chain_end)? {
        groups.extend_from_slice(ParquetMetaDataReader::decode_metadata(&segment)?.row_groups());
    }
    let last = decode(footer)?;
    groups.extend_from_slice(last.row_groups());
    Ok(encode(last.file_metadata(), groups)?)
}

/// Whether all of a `file` from the offset `start` on is one footer.
pub(super) fn has_footer_at(file: &File, start: u64) -> io::Result<bool> {
    let size = file.metadata()?.len();
    let Some(length) = size.checked_sub(start + FOOTER_SIZE as u64) else { return Ok(false) };
    let tail = parquet_chain::read_at(file, start + length, FOOTER_SIZE)?;
    Ok(u32::try_from(length).is_ok_and(|length| tail.starts_with(&length.to_le_bytes()))
        && tail.ends_with(MAGIC))
}

/// Whether the file that ends with this `footer` has the columns of a `format`.
pub(super) fn has_columns(footer: &[u8], format: &Format) -> bool {
    decode(footer).is_ok_and(|metadata| {
        let saved = metadata.file_metadata().schema_descr().columns().iter();
        let wanted =
            format.columns.iter().map(|column| (column.name.as_str(), parquet_type(column.kind, format).0));
        saved.map(|column| (column.name(), column.physical_type())).eq(wanted)
    })
}

impl ParquetGroups {
    /// Continues from the row groups in `footer`, or starts a file if that is empty.
    pub(super) fn new(format: &Format, footer: &[u8]) -> Result<Self> {
        let mut fields = Vec::new();
        let mut columns = Vec::new();
        for column in &format.columns {
            let (physical, logical) = parquet_type(column.kind, format);
            let field = Type::primitive_type_builder(&column.name, physical)
                .with_repetition(Repetition::OPTIONAL)
                .with_logical_type(logical);
            fields.push(Arc::new(field.build()?));
            columns.push(ColumnBuffer::new(physical, if format.microseconds { 1000 } else { 1 }));
        }
        let schema = Type::group_type_builder("results").with_fields(fields).build()?;
        // Page indexes would lie between the last group and the footer.
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let groups = if footer.is_empty() { Vec::new() } else { decode(footer)?.row_groups().to_vec() };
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
        self.groups.push(relocate(metadata, offset)?);
        file.flush()?;
        Ok(file.inner()[MAGIC.len()..].to_vec())
    }

    /// The next segment of the chain that ends at `chain_end`, which takes over the groups so far. Without any
    /// groups there is none.
    pub(super) fn take_segment(&mut self, chain_end: u64) -> Result<Option<Vec<u8>>> {
        if self.groups.is_empty() {
            return Ok(None);
        }
        let segment = parquet_chain::segment(metadata_of(&self.footer()?), chain_end);
        self.groups.clear();
        Ok(Some(segment))
    }

    /// The footer that lists the groups which are not in the chain.
    pub(super) fn footer(&self) -> Result<Vec<u8>> {
        let version = self.properties.writer_version().as_num();
        let created_by = Some(self.properties.created_by().to_owned());
        let schema = Arc::new(SchemaDescriptor::new(Arc::clone(&self.schema)));
        encode(&FileMetaData::new(version, 0, created_by, None, schema, None), self.groups.clone())
    }
}
