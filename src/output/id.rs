//! The id by which a result that is delivered twice is known again.
//!
//! The id is a hash of all that the row says and of its operator's name, so no restart, replay, format
//! or number of workers changes it.

use xxhash_rust::xxh3::xxh3_128;

use super::cells::value_cell;
use crate::Cell;
use crate::record::{Results, RowHead};

/// The id of the row at `head`. `scratch` must be empty, and is left empty.
pub(super) fn result_id(operator: &str, results: &Results, head: &RowHead, scratch: &mut Vec<u8>) -> u128 {
    let row = results.row(head);
    for text in [operator, results.keys.get(head.key), row.status.as_str()] {
        encode_part(scratch, b's', text.as_bytes());
    }
    encode_cell(scratch, &Cell::Time(head.time));
    for &value in row.values {
        encode_cell(scratch, &value_cell(value));
    }
    for cell in row.cells {
        encode_cell(scratch, cell);
    }
    let id = xxh3_128(scratch);
    scratch.clear();
    id
}

#[inline]
fn encode_cell(bytes: &mut Vec<u8>, cell: &Cell) {
    match cell {
        Cell::Empty => encode_part(bytes, b'-', &[]),
        Cell::Number(number) => encode_part(bytes, b'f', &number.to_le_bytes()),
        Cell::Integer(integer) => encode_part(bytes, b'i', &integer.to_le_bytes()),
        Cell::Time(time) => encode_part(bytes, b't', &time.to_le_bytes()),
        Cell::Text(text) => encode_part(bytes, b's', text.as_bytes()),
        _ => unreachable!("every kind of cell has an arm"),
    }
}

/// Appends a part after its type's tag and its length, so that different rows have different bytes.
#[inline]
fn encode_part(bytes: &mut Vec<u8>, tag: u8, part: &[u8]) {
    bytes.push(tag);
    bytes.extend((part.len() as u32).to_le_bytes());
    bytes.extend_from_slice(part);
}
