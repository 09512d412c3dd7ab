//! Rows as InfluxDB's line protocol: `operator,key=K,row=N column=value,... nanoseconds`.
//!
//! InfluxDB keeps one point for each set of tags and time, so `row` tells apart the rows of one answer.

use std::io::Write;

use crate::record::{Results, RowHead, write_number};
use crate::{Cell, RowView};

/// The name of that tag.
pub(super) const ROW: &str = "row";

/// Here `=` needs no escape, and a leading `#` would make the line a comment.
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

/// `openings` are the measurement, nothing for the time, and then `name=` for each further column.
pub(super) fn write_point(
    line: &mut Vec<u8>,
    openings: &[Vec<u8>],
    results: &Results,
    head: &RowHead,
    place: i64,
    id: Option<u128>,
) {
    let RowHead { key, time, .. } = head;
    let (RowView { values, cells, status, .. }, key) = (results.row(head), results.keys.get(*key));
    line.extend_from_slice(&openings[0]);
    if !key.is_empty() {
        line.extend_from_slice(b",key=");
        write_name(line, key);
    }
    line.extend([",", ROW, "="].into_iter().flat_map(str::bytes));
    write_integer(line, place);
    let (mut openings, mut separator) = (openings[2..].iter(), b' ');
    let mut field = |cell: &Cell| {
        let Some(opening) = openings.next().filter(|_| *cell != Cell::Empty) else { return };
        line.push(std::mem::replace(&mut separator, b','));
        line.extend_from_slice(opening);
        match cell {
            Cell::Number(number) => write_number(line, *number),
            Cell::Integer(integer) | Cell::Time(integer) => {
                write_integer(line, *integer);
                line.push(b'i');
            }
            Cell::Text(text) => write_string(line, text),
            Cell::Empty => {}
            _ => unreachable!("every kind of cell has an arm"),
        }
    };
    values.iter().for_each(|&value| field(&if value.is_nan() { Cell::Empty } else { Cell::Number(value) }));
    cells.iter().for_each(&mut field);
    id.iter().for_each(|id| field(&Cell::Text(format!("{id:032x}").into())));
    field(&Cell::Text(status.as_str().to_owned().into()));
    line.push(b' ');
    write_integer(line, *time);
    line.push(b'\n');
}
