//! From a cell's text to a number or a time.

mod date;
mod field;
#[cfg(test)]
mod fuzz;
mod number;
mod spelling;
mod time;

pub(super) use date::{DateOrder, is_time_of_day, parse_date, parse_offset};
pub use field::Field;
pub(super) use number::{DecimalMark, MarkEvidence, NumberCell, Numbers};
pub(super) use spelling::{Spelling, flag, letter_flag};
pub(super) use time::{TimeFormat, Times};
