//! The id by which a result that is delivered twice is known again.
//!
//! It is a hash of all that the row says and of its operator's name, so no restart, replay, format or
//! number of workers changes it.

use xxhash_rust::xxh3::xxh3_128;

use crate::Cell;
use crate::record::{Results, RowHead};

/// `bytes` is scratch space.
pub(super) fn result_id(operator: &str, results: &Results, head: &RowHead, bytes: &mut Vec<u8>) -> u128 {
    let row = results.row(head);
    let mut add = |kind: u8, part: &[u8]| {
        bytes.push(kind);
        bytes.extend((part.len() as u32).to_le_bytes());
        bytes.extend_from_slice(part);
    };
    [operator, results.keys.get(head.key), row.status.as_str()]
        .iter()
        .for_each(|text| add(b's', text.as_bytes()));
    add(b't', &head.time.to_le_bytes());
    let values =
        row.values.iter().map(|&value| if value.is_nan() { Cell::Empty } else { Cell::Number(value) });
    for cell in values.chain(row.cells.iter().cloned()) {
        match cell {
            Cell::Empty => add(b'-', &[]),
            Cell::Number(number) => add(b'f', &number.to_le_bytes()),
            Cell::Integer(integer) => add(b'i', &integer.to_le_bytes()),
            Cell::Time(time) => add(b't', &time.to_le_bytes()),
            Cell::Text(text) => add(b's', text.as_bytes()),
            _ => unreachable!("every kind of cell has an arm"),
        }
    }
    let id = xxh3_128(bytes);
    bytes.clear();
    id
}
