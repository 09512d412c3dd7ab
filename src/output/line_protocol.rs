//! Rows as InfluxDB's line protocol: `operator,key=K,row=N column=value,... nanoseconds`.
//!
//! InfluxDB keeps one point for each set of tags and time, so `row` tells apart the rows of one answer.

use std::io::Write;
use std::slice;

use super::cells::{id_text, value_cell};
use crate::record::{Results, RowHead, write_number};
use crate::{Cell, RowView};

/// The name of the tag that numbers the rows of one answer.
pub(super) const ROW_TAG: &str = "row";

/// The measurement that starts each line. `=` is percent-encoded, because a measurement takes no
/// backslash before it, and so is `#`, which at the start would make the line a comment.
pub(super) fn measurement(name: &str) -> Vec<u8> {
    let mut text = Vec::new();
    write_name(&mut text, &name.replace('=', "%3D").replace('#', "%23"));
    text
}

/// What comes before a field's value.
pub(super) fn field(name: &str) -> Vec<u8> {
    let mut text = Vec::new();
    write_name(&mut text, name);
    text.push(b'=');
    text
}

/// The protocol cannot escape a line break, and its parsers differ over backslashes and quotes in
/// names, so those are percent-encoded.
fn write_name(line: &mut Vec<u8>, name: &str) {
    for byte in name.bytes() {
        match byte {
            b' ' | b',' | b'=' => line.extend([b'\\', byte]),
            b'\\' | b'"' | ..0x20 => _ = write!(line, "%{byte:02X}"),
            _ => line.push(byte),
        }
    }
}

fn write_string(line: &mut Vec<u8>, text: &str) {
    line.push(b'"');
    for byte in text.bytes() {
        match byte {
            b'"' | b'\\' => line.extend([b'\\', byte]),
            ..0x20 => _ = write!(line, "%{byte:02X}"),
            _ => line.push(byte),
        }
    }
    line.push(b'"');
}

fn write_integer(line: &mut Vec<u8>, integer: i64) {
    line.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
}

/// Appends one row as a line. `prefixes` has an entry for each column: the measurement for the key, an
/// unused one for the time, and then `name=` for each field. `row_number` counts from 1 in each answer.
pub(super) fn write_point(
    line: &mut Vec<u8>,
    prefixes: &[Vec<u8>],
    results: &Results,
    head: &RowHead,
    row_number: i64,
    id: Option<u128>,
) {
    let RowView { values, cells, status, .. } = results.row(head);
    let key = results.keys.get(head.key);
    line.extend_from_slice(&prefixes[0]);
    if !key.is_empty() {
        line.extend_from_slice(b",key=");
        write_name(line, key);
    }
    line.push(b',');
    line.extend_from_slice(ROW_TAG.as_bytes());
    line.push(b'=');
    write_integer(line, row_number);

    let mut fields = FieldWriter { line, prefixes: prefixes[2..].iter(), separator: b' ' };
    for &value in values {
        fields.write(&value_cell(value));
    }
    for cell in cells {
        fields.write(cell);
    }
    if let Some(id) = id {
        fields.write(&Cell::Text(id_text(id).into()));
    }
    fields.write(&Cell::Text(status.as_str().to_owned().into()));

    line.push(b' ');
    write_integer(line, head.time);
    line.push(b'\n');
}

/// Appends the fields of one line, column by column.
struct FieldWriter<'a> {
    line: &'a mut Vec<u8>,
    /// `name=` for each of the columns that are still to come.
    prefixes: slice::Iter<'a, Vec<u8>>,
    /// A space before the first field, and a comma before each other.
    separator: u8,
}

impl FieldWriter<'_> {
    /// Writes the next column's field. The protocol has no null, so an empty cell is left out.
    #[inline]
    fn write(&mut self, cell: &Cell) {
        let Some(prefix) = self.prefixes.next() else { return };
        if *cell == Cell::Empty {
            return;
        }
        self.line.push(self.separator);
        self.separator = b',';
        self.line.extend_from_slice(prefix);
        match cell {
            Cell::Number(number) => write_number(self.line, *number),
            Cell::Integer(integer) | Cell::Time(integer) => {
                write_integer(self.line, *integer);
                self.line.push(b'i');
            }
            Cell::Text(text) => write_string(self.line, text),
            _ => unreachable!("every kind of cell has an arm"),
        }
    }
}
