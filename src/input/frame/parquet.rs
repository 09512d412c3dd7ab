//! A Parquet file's rows, cut into frames.
//!
//! A place in the file is kept as one in text is. Each row counts as [`ROW_BYTES`], the first is line 2, and the checksum
//! is that of the cells, so a file that has been written again with more rows is still known.

use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use parquet::arrow::arrow_reader::{
    ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as Physical;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Frame, FrameColumn, hive};
use crate::console::Console;
use crate::input::content::Content;
use crate::input::layout::Layout;
use crate::input::position::TextOffset;
use crate::input::text::Cut;
use crate::input::{EpochInput, Field};

/// The rows that are decoded at a time.
const BATCH_ROWS: usize = 8192;
const ROW_BYTES: u64 = 32;
const FIRST_LINE: u64 = 2;

pub(in crate::input) struct ParquetRows {
    batches: ParquetRecordBatchReader,
    /// The columns of the type INT96, which Spark and Impala fill with times in UTC.
    instants: Vec<String>,
    /// The columns that the file's folders stand for, with their values. They follow its own.
    pub(in crate::input) partitions: Vec<(String, String)>,
    /// The rows that have been decoded and not yet cut.
    pub(in crate::input) pending: Frame,
    /// The rows that have been cut, and a checksum of their cells in each of the file's own columns.
    rows: u64,
    checksums: Vec<u64>,
    /// The file's size over its rows, for the progress bar.
    bytes_per_row: f64,
    console: Console,
}

/// Runs a step of the decoder, which may panic on a damaged file.
fn decode<T>(step: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(step))
        .unwrap_or_else(|_| Err(io::Error::other("its decoder failed; the file may be damaged")))
}

impl ParquetRows {
    pub(in crate::input) fn open(path: &Path, console: &Console) -> io::Result<Self> {
        let file = File::open(path)?;
        let bytes = file.metadata()?.len();
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let builder = decode(|| Ok(ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)?))?;
        let pending = Frame::of(&RecordBatch::new_empty(Arc::clone(builder.schema())));
        if pending.names.is_empty() {
            return Err(io::Error::other("it has no column of numbers, times or text"));
        }
        let instants = builder
            .parquet_schema()
            .columns()
            .iter()
            .filter(|column| column.physical_type() == Physical::INT96);
        let mut partitions = hive::partitions(path);
        partitions.retain(|(name, _)| !pending.names.contains(name));
        let mut rows = Self {
            instants: instants.map(|column| column.path().string()).collect(),
            partitions,
            rows: 0,
            checksums: Vec::from_iter(pending.names.iter().map(|name| xxh3_64(name.as_bytes()))),
            bytes_per_row: bytes as f64 / builder.metadata().file_metadata().num_rows().max(1) as f64,
            batches: decode(|| Ok(builder.with_batch_size(BATCH_ROWS).build()?))?,
            pending: Frame::default(),
            console: console.clone(),
        };
        rows.pending = rows.complete(pending);
        rows.has_more()?;
        Ok(rows)
    }

    /// Adds what the file's cells leave unsaid: the zone of its INT96 columns, and its partitions.
    fn complete(&self, mut frame: Frame) -> Frame {
        for (name, array) in frame.names.iter().zip(&mut frame.arrays) {
            if let Some(times) =
                array.as_primitive_opt::<TimestampNanosecondType>().filter(|_| self.instants.contains(name))
            {
                *array = Arc::new(times.clone().with_timezone_utc());
            }
        }
        for (name, value) in &self.partitions {
            let cells: ArrayRef =
                Arc::new(StringArray::from_iter_values(std::iter::repeat_n(value, frame.len)));
            frame.add(name.clone(), &cells);
        }
        frame
    }

    /// Cuts up to so many `bytes` of the pending rows.
    fn take(&mut self, bytes: u64) -> io::Result<Frame> {
        let frame = self.pending.take_front(bytes.div_ceil(ROW_BYTES) as usize);
        for (checksum, array) in self.checksums.iter_mut().zip(&frame.arrays) {
            let column = FrameColumn::of(array).map_err(io::Error::other)?;
            // A sum of hashes, each seeded by its row, is the same wherever the rows are cut.
            for row in 0..frame.len {
                let hash = |bytes: &[u8]| xxh3_64_with_seed(bytes, self.rows + row as u64);
                *checksum = checksum.wrapping_add(match column.field(row) {
                    Field::Missing => hash(b""),
                    Field::Text(text) => hash(text.as_bytes()),
                    Field::Number(number) => hash(&number.to_le_bytes()),
                    Field::Integer(integer) => hash(&integer.to_le_bytes()),
                    Field::Flag(flag) => hash(&[flag.into()]),
                    Field::Instant(time) | Field::Local(time) => hash(&time.to_le_bytes()),
                });
            }
        }
        self.rows += frame.len as u64;
        self.console.advance((frame.len as f64 * self.bytes_per_row) as u64);
        Ok(frame)
    }
}

impl Content for ParquetRows {
    fn cursor(&self) -> TextOffset {
        // Files with the same cells hold different records in different partitions.
        let values = self.partitions.iter().flat_map(|(_, value)| value.bytes().chain([0]));
        let bytes =
            Vec::from_iter(self.checksums.iter().flat_map(|checksum| checksum.to_le_bytes()).chain(values));
        TextOffset { offset: self.rows * ROW_BYTES, line: FIRST_LINE + self.rows, xxh3: xxh3_64(&bytes) }
    }

    fn seek(&mut self, cursor: TextOffset) -> io::Result<bool> {
        while self.rows * ROW_BYTES < cursor.offset && self.has_more()? {
            self.take(cursor.offset - self.rows * ROW_BYTES)?;
        }
        Ok(self.cursor() == cursor)
    }

    fn has_more(&mut self) -> io::Result<bool> {
        while self.pending.len == 0 {
            let Some(batch) = decode(|| self.batches.next().transpose().map_err(io::Error::other))? else {
                return Ok(false);
            };
            self.pending = self.complete(Frame::of(&batch));
        }
        Ok(true)
    }

    fn cut_work(
        &mut self,
        layout: &Arc<Layout>,
        size: usize,
        _is_live: bool,
        _deadline: Option<Instant>,
    ) -> io::Result<Cut<EpochInput>> {
        if !self.has_more()? {
            return Ok(Cut::End);
        }
        let line = FIRST_LINE + self.rows;
        Ok(Cut::Chunk(EpochInput::Rows(self.take(size as u64)?, line, Arc::clone(layout))))
    }
}
