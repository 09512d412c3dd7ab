//! Rows as the parts of a Parquet file.
//!
//! Each row group is encoded on its own and the footer is kept apart, so a file can be cut back
//! to a checkpoint and continued from there. The groups before a checkpoint are listed in the file's
//! [`parquet_chain`], from which the footer is made at the end.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{ArrayRef, Int64Array};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::{ColumnPath, SchemaDescriptor, Type};

use super::cells::id_text;
use super::column_builder::ColumnBuilder;
use super::format::Format;
use super::frame::frame_of;
use super::parquet_chain;
use crate::record::{Results, write_time};
use crate::{Cell, Clock, Column, ColumnKind};

/// Cells in a row group, which is held in memory until it is full.
const GROUP_CELLS: usize = 1 << 20;
/// Cells that are encoded at a time, which stay in the cache meanwhile.
const BATCH_CELLS: usize = 1 << 14;

/// What a file starts with.
pub(super) const MAGIC: &[u8; 4] = b"PAR1";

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
    properties: WriterProperties,
    /// The row groups that have been written, and are not yet in the chain.
    groups: Vec<RowGroupMetaData>,
    columns: Vec<Column>,
    /// The open group, as a file of its own, and the number of its rows.
    open_group: Option<ArrowWriter<Vec<u8>>>,
    rows: usize,
    /// Each column's cells of those rows that are yet to be encoded, and their number.
    builders: Vec<ColumnBuilder>,
    waiting_rows: usize,
    clock: Clock,
    microseconds: bool,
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
        // Page indexes would lie between the last group and the footer.
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_max_row_group_row_count(None)
            .set_offset_index_disabled(true);
        let mut fields = Vec::new();
        for (index, column) in format.columns.iter().enumerate() {
            let (physical, logical) = parquet_type(column.kind, format);
            let field = Type::primitive_type_builder(&column.name, physical)
                .with_repetition(Repetition::OPTIONAL)
                .with_logical_type(logical);
            fields.push(Arc::new(field.build()?));
            let path = ColumnPath::new(vec![column.name.clone()]);
            // Computed numbers have random digits, which nothing compresses.
            if column.kind == ColumnKind::Number && index >= format.first_own_column {
                properties = properties.set_column_compression(path.clone(), Compression::UNCOMPRESSED);
            }
            properties = if physical == Physical::BYTE_ARRAY {
                // Keys and statuses are mixed in every group, so their ranges would let a reader skip none.
                properties.set_column_statistics_enabled(path, EnabledStatistics::None)
            } else {
                // Numbers repeat too seldom to repay a dictionary.
                properties.set_column_dictionary_enabled(path, false)
            };
        }
        let schema = Type::group_type_builder("results").with_fields(fields).build()?;
        let groups = if footer.is_empty() { Vec::new() } else { decode(footer)?.row_groups().to_vec() };
        Ok(Self {
            schema: Arc::new(schema),
            properties: properties.build(),
            groups,
            columns: format.columns.clone(),
            builders: format.columns.iter().map(|column| ColumnBuilder::new(column.kind)).collect(),
            open_group: None,
            rows: 0,
            waiting_rows: 0,
            clock: format.clock,
            microseconds: format.microseconds,
        })
    }

    /// Adds these `rows` of some `results` to the open group. `ids` is empty if the format has none.
    pub(super) fn push(&mut self, results: &Results, rows: Range<usize>, ids: &[u128]) -> Result<()> {
        self.rows += rows.len();
        self.waiting_rows += rows.len();
        let [key, time, middle @ .., status] = &mut self.builders[..] else {
            unreachable!("rows have a key, a time and a status")
        };
        for (index, head) in results.prefetched_heads(rows) {
            let row = results.row(head);
            key.push_text(results.keys.get(head.key));
            time.push(&Cell::Time(head.time));
            let (values, rest) = middle.split_at_mut(row.values.len());
            for (column, &value) in values.iter_mut().zip(row.values) {
                column.push_number(value);
            }
            for (column, cell) in rest.iter_mut().zip(row.cells) {
                column.push(cell);
            }
            if let Some(&id) = ids.get(index) {
                rest[row.cells.len()].push_text(&id_text(id));
            }
            status.push_text(row.status.as_str());
        }
        if self.waiting_rows * self.columns.len() >= BATCH_CELLS { self.encode_waiting() } else { Ok(()) }
    }

    pub(super) fn is_full(&self) -> bool {
        self.rows * self.columns.len() >= GROUP_CELLS
    }

    /// Closes the open group, and returns its bytes to be written at `offset`. Without rows there are none.
    pub(super) fn take_group(&mut self, offset: u64) -> Result<Vec<u8>> {
        self.encode_waiting()?;
        self.rows = 0;
        let Some(mut file) = self.open_group.take() else { return Ok(Vec::new()) };
        file.flush()?;
        file.sync()?;
        self.groups.push(relocate(file.flushed_row_groups()[0].clone(), offset)?);
        let mut bytes = std::mem::take(file.inner_mut());
        bytes.drain(..MAGIC.len());
        Ok(bytes)
    }

    fn encode_waiting(&mut self) -> Result<()> {
        if std::mem::take(&mut self.waiting_rows) == 0 {
            return Ok(());
        }
        let mut arrays = Vec::from_iter(self.builders.iter_mut().map(ColumnBuilder::finish));
        for (array, column) in arrays.iter_mut().zip(&self.columns) {
            if column.kind == ColumnKind::Time {
                *array = self.stored_times(array.as_primitive());
            }
        }
        let frame = frame_of(self.columns.iter().map(|column| column.name.as_str()).zip(arrays));
        let file = match &mut self.open_group {
            Some(file) => file,
            closed => {
                let options = ArrowWriterOptions::new()
                    .with_properties(self.properties.clone())
                    .with_parquet_schema(SchemaDescriptor::new(Arc::clone(&self.schema)))
                    .with_skip_arrow_metadata(true);
                closed.insert(ArrowWriter::try_new_with_options(Vec::new(), frame.schema(), options)?)
            }
        };
        file.write(&frame)
    }

    /// The `ticks` of times in the type that [`parquet_type`] gives them.
    fn stored_times(&self, ticks: &Int64Array) -> ArrayRef {
        match self.clock {
            Clock::Numbers { decimals: decimals @ 1.. } => {
                let unit = 10i64.pow(decimals.into());
                Arc::new(ticks.unary::<_, Float64Type>(|tick| {
                    if tick % unit == 0 {
                        return (tick / unit) as f64;
                    }
                    // Through its digits, the time becomes the nearest double and not a neighbour.
                    let mut digits = Vec::new();
                    write_time(&mut digits, tick, self.clock, 0);
                    fast_float2::parse(digits).expect("a numeric time is a number")
                }))
            }
            _ if self.microseconds => Arc::new(ticks.unary::<_, Int64Type>(|tick| tick.div_euclid(1000))),
            _ => Arc::new(ticks.clone()),
        }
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
