//! The kind of thing that a cell or a column holds.

use crate::input::cells::{DateOrder, NumberCell, Numbers, is_time_of_day, parse_date};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CellKind {
    Date,
    TimeOfDay,
    Number,
    Text,
    Missing,
    /// A folder such as `month=3`, which has a role only if the user gives it one.
    Partition,
}

impl CellKind {
    pub(super) fn of(cell: &str, numbers: &Numbers) -> Self {
        match numbers.read(cell) {
            NumberCell::Missing => Self::Missing,
            NumberCell::Value(_) | NumberCell::Ambiguous => Self::Number,
            NumberCell::Bad if cell.parse::<f64>().is_ok() => Self::Number,
            // A morning's 08.10.00 could be a date too. Its column is judged as a whole.
            NumberCell::Bad if is_time_of_day(cell) => Self::TimeOfDay,
            NumberCell::Bad if is_date(cell) => Self::Date,
            NumberCell::Bad => Self::Text,
        }
    }

    /// The kind of most cells that are not missing.
    pub(super) fn of_column<'a>(cells: impl Iterator<Item = &'a str>, numbers: &Numbers) -> Self {
        let mut counts = [0usize; 5];
        let mut times_are_dates = true;
        for cell in cells {
            let kind = Self::of(cell, numbers);
            counts[kind as usize] += 1;
            times_are_dates &= kind != Self::TimeOfDay || is_date(cell);
        }
        // In a tie, the later kind wins.
        let commonest = [Self::Text, Self::Number, Self::TimeOfDay, Self::Date]
            .into_iter()
            .filter(|&kind| counts[kind as usize] > 0)
            .max_by_key(|&kind| counts[kind as usize]);
        match commonest {
            Some(Self::TimeOfDay) if times_are_dates => Self::Date,
            Some(kind) => kind,
            None => Self::Missing,
        }
    }

    /// Whether this is a number, a date or a time of day, which a header would not hold.
    pub(super) fn is_typed(self) -> bool {
        !matches!(self, Self::Text | Self::Missing)
    }
}

fn is_date(cell: &str) -> bool {
    [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd]
        .into_iter()
        .any(|order| parse_date(cell, Some(order)).is_some())
}
