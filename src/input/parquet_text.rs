//! A Parquet file's rows as CSV text. Format 1 kept its place in such a file by this text, so a file that it began is
//! still read this way. The search for the order of day and month in a column of text uses it too.
//!
//! Numbers are written so that they read back to the same bits. A field of a struct is named by
//! its path. Lists, maps and intervals are left out.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};
use parquet::schema::types::Type;

use crate::console::Console;

pub(super) struct ParquetText {
    rows: RowIter<'static>,
    fields: Vec<Arc<Type>>,
    /// Lines that have been written and not yet read.
    text: io::Cursor<Vec<u8>>,
    /// The file's size over its rows, for the progress bar.
    bytes_per_row: f64,
    console: Console,
}

impl ParquetText {
    pub(super) fn open(path: &Path, len: u64, console: Console) -> io::Result<Self> {
        let file = SerializedFileReader::new(File::open(path)?)?;
        let metadata = file.metadata().file_metadata();
        let bytes_per_row = len as f64 / metadata.num_rows().max(1) as f64;
        let schema = flat_part(metadata.schema())
            .ok_or_else(|| io::Error::other("it has no column of numbers, times or text"))?;
        let fields = schema.get_fields().to_vec();
        let mut header = Vec::new();
        write_names(&fields, "", &mut header);
        end_line(&mut header);
        Ok(Self {
            rows: RowIter::from_file_into(Box::new(file)).project(Some(schema))?,
            fields,
            text: io::Cursor::new(header),
            bytes_per_row,
            console,
        })
    }
}

impl Read for ParquetText {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.text.position() == self.text.get_ref().len() as u64 {
            let mut text = Vec::new();
            let mut rows = 0.0;
            while text.len() < buffer.len()
                && let Some(row) = self.rows.next()
            {
                write_row(Some(&row?), &self.fields, &mut text)?;
                end_line(&mut text);
                rows += 1.0;
            }
            self.console.advance((rows * self.bytes_per_row) as u64);
            self.text = io::Cursor::new(text);
        }
        self.text.read(buffer)
    }
}

/// The part of a schema that has one plain value in each row.
fn flat_part(field: &Type) -> Option<Type> {
    let info = field.get_basic_info();
    let repeated = !field.is_schema() && info.repetition() == Repetition::REPEATED;
    if repeated
        || matches!(
            info.converted_type(),
            ConvertedType::LIST | ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE | ConvertedType::INTERVAL
        )
    {
        return None;
    }
    let Type::GroupType { basic_info, fields } = field else { return Some(field.clone()) };
    let fields: Vec<_> = fields.iter().filter_map(|field| flat_part(field)).map(Arc::new).collect();
    (!fields.is_empty()).then(|| Type::GroupType { basic_info: basic_info.clone(), fields })
}

fn write_names(fields: &[Arc<Type>], path: &str, text: &mut Vec<u8>) {
    for field in fields {
        if field.is_group() {
            write_names(field.get_fields(), &format!("{path}{}.", field.name()), text);
        } else {
            text.extend(quoted(&format!("{path}{}", field.name())).bytes());
            text.push(b',');
        }
    }
}

/// Writes each cell followed by a comma. For a struct that is null, `row` is `None`.
fn write_row(row: Option<&Row>, fields: &[Arc<Type>], text: &mut Vec<u8>) -> io::Result<()> {
    let mut cells = row.into_iter().flat_map(Row::get_column_iter).map(|(_, cell)| cell);
    for field in fields {
        match cells.next().unwrap_or(&Field::Null) {
            Field::Group(inner) => write_row(Some(inner), field.get_fields(), text)?,
            _ if field.is_group() => write_row(None, field.get_fields(), text)?,
            cell => {
                write_cell(cell, field, text)?;
                text.push(b',');
            }
        }
    }
    Ok(())
}

fn write_cell(cell: &Field, field: &Type, text: &mut Vec<u8>) -> io::Result<()> {
    let timestamp = match field.get_basic_info().logical_type_ref() {
        Some(LogicalType::Timestamp(timestamp)) => Some(timestamp),
        _ => None,
    };
    let since_1970 = match *cell {
        Field::TimestampMillis(millis) => SignedDuration::from_millis(millis),
        Field::TimestampMicros(micros) => SignedDuration::from_micros(micros),
        Field::Date(days) => SignedDuration::from_hours(24 * i64::from(days)),
        Field::Long(count) if let Some(timestamp) = timestamp => match timestamp.unit {
            TimeUnit::MILLIS => SignedDuration::from_millis(count),
            TimeUnit::MICROS => SignedDuration::from_micros(count),
            TimeUnit::NANOS => SignedDuration::from_nanos(count),
        },
        Field::Null => return Ok(()),
        Field::Double(number) => return text.write_all(zmij::Buffer::new().format(number).as_bytes()),
        Field::Float(number) => return text.write_all(zmij::Buffer::new().format(number).as_bytes()),
        Field::Str(ref cell) => return text.write_all(quoted(cell).as_bytes()),
        Field::Bytes(ref cell) => {
            return text.write_all(quoted(&cell.data().escape_ascii().to_string()).as_bytes());
        }
        _ => return write!(text, "{cell}"),
    };
    // A time that is not adjusted to UTC is a local one, to which --timezone applies.
    let local = timestamp.map_or(matches!(cell, Field::Date(_)), |timestamp| !timestamp.is_adjusted_to_u_t_c);
    match Timestamp::from_duration(since_1970) {
        Ok(time) => write!(text, "{}{}", Offset::UTC.to_datetime(time), if local { "" } else { "Z" }),
        Err(_) => write!(text, "{since_1970}"),
    }
}

fn quoted(cell: &str) -> String {
    format!("\"{}\"", cell.replace('"', "\"\""))
}

/// Turns the comma after the last cell into a line end.
fn end_line(text: &mut [u8]) {
    if let Some(comma) = text.last_mut() {
        *comma = b'\n';
    }
}
