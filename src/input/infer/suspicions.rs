//! Signs, in an input's first rows, that inference has gone wrong.

use super::kind::CellKind;
use super::{RowSample, most_sampled_rows, names};
use crate::Clock;
use crate::input::InputOptions;
use crate::input::cells::parse_date;
use crate::input::layout::Layout;
use crate::input::metrics::{SERIES_COLUMN, UnmatchedOptions};
use crate::input::syntax::Syntax;
use crate::record::Batch;

/// So many readings of a key at one time are no chance.
const MIN_STILL_READINGS: usize = 4;

/// A warning for each sign in a `sample`, whose `first` readings have been read by this `layout`.
pub(crate) fn warnings(
    sample: &RowSample,
    layout: &Layout,
    first: &Batch,
    options: &InputOptions,
) -> Vec<String> {
    if layout.syntax == Syntax::Metrics {
        let mut unmatched = UnmatchedOptions::new(layout);
        let series = sample.fields.get(&layout.names[SERIES_COLUMN]).into_iter();
        unmatched.strike_matched(series.flat_map(|&column| sample.column(column)));
        // The first rows of a longer file may all be of one metric.
        let is_whole = sample.rows.len() < most_sampled_rows(sample.names.len());
        return if is_whole { unmatched.take_pattern_warnings("in it") } else { Vec::new() };
    }
    let used = layout.used_columns();
    let unused = || (0..sample.names.len()).filter(|column| !used.contains(column));
    let mut warnings = Vec::new();
    if layout.times.is_some() && is_time_still(first) {
        let time = names::list(&layout.names, layout.roles.time.clone());
        warnings.push(format!(
            "the time in {time} never moves in the first rows; see --time, --time-format and --key"
        ));
    }
    if options.time.is_empty()
        && !layout.is_dated(first)
        && let Some(column) = unused().find(|&column| looks_like_dates(sample, column))
    {
        let name = &sample.names[column];
        warnings.push(format!(
            "{name:?} seems to hold dates, and is not the time; see --time, --time-format and --year"
        ));
    }
    if layout.clock() == Clock::Dates && options.timezone.is_none() && has_local_times(sample, layout) {
        let stated = layout.roles.time.iter().copied().find(|&column| names_a_zone(&sample.names[column]));
        if let Some(column) = stated
            .or(unused().find(|&column| names::is_zone(&sample.names[column]) && !is_utc(sample, column)))
        {
            let name = &sample.names[column];
            warnings.push(format!("{name:?} names a time zone, but the times are read as UTC; give --timezone, such as America/New_York"));
        }
    }
    if options.time_format.is_none()
        && let [column] = layout.roles.time[..]
        && are_serial_dates(sample, column)
    {
        let name = &sample.names[column];
        warnings.push(format!(
            "{name:?} seems to count days as a spreadsheet does, and is read as seconds; format it as dates before saving"
        ));
    }
    for pattern in layout.shaping.idle_rate_patterns(&layout.names) {
        warnings.push(format!("--rate={pattern} names none of its columns"));
    }
    warnings
}

/// Whether a column is called a date, and has the numbers that a spreadsheet gives the days from 1970 to 2064.
fn are_serial_dates(sample: &RowSample, column: usize) -> bool {
    let number = |cell: &str| cell.replace(',', ".").parse().unwrap_or(f64::NAN);
    let is_named = ["date", "datetime", "datum", "ds"].contains(&&*sample.stem(column));
    // Seconds seldom have the long fractions that hours and minutes are of a day.
    let has_long_fraction = |cell: &str| cell.len() > "45000.000".len();
    sample.kinds[column] == CellKind::Number
        && sample.column(column).all(|cell| (25_569.0..60_000.0).contains(&number(cell)))
        && (is_named || sample.column(column).any(has_long_fraction))
}

/// Whether every key has all its readings at one time, and some key has several.
fn is_time_still(first: &Batch) -> bool {
    let mut keys = vec![(0, 0); first.keys.len()];
    for (&owner, head) in first.owners.iter().zip(&first.readings.heads) {
        let (time, count) = &mut keys[owner as usize];
        if *count > 0 && *time != head.time {
            return false;
        }
        (*time, *count) = (head.time, *count + 1);
    }
    keys.iter().any(|&(_, count)| count >= MIN_STILL_READINGS)
}

/// Whether a column holds dates, or text that has a time of day and more numbers beside.
fn looks_like_dates(sample: &RowSample, column: usize) -> bool {
    let has_date_and_time = |cell: &str| {
        let numbers = cell.split(|letter: char| !letter.is_ascii_digit()).filter(|digits| !digits.is_empty());
        let has_clock = cell
            .as_bytes()
            .windows(4)
            .any(|part| matches!(part, [b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9']));
        has_clock && cell.contains([' ', 'T']) && numbers.count() >= 4
    };
    match sample.kinds[column] {
        CellKind::Date => true,
        CellKind::Text => sample.column(column).all(has_date_and_time),
        _ => false,
    }
}

/// Whether the first time has no offset of its own or from its header.
fn has_local_times(sample: &RowSample, layout: &Layout) -> bool {
    let has_offset = |&column: &usize| {
        let first = sample.column(column).next().unwrap_or_default();
        parse_date(first, layout.date_order()).is_some_and(|(_, offset)| offset.is_some())
    };
    layout.times.as_ref().is_some_and(|times| times.zone.is_none())
        && !layout.roles.time.iter().any(has_offset)
}

/// Whether a name has a word such as `CET` or `MST`.
fn names_a_zone(name: &str) -> bool {
    const ZONES: [&str; 20] = [
        "CET", "CEST", "EET", "EEST", "WET", "BST", "EST", "EDT", "CST", "CDT", "MST", "MDT", "PST", "PDT",
        "IST", "JST", "AEST", "AEDT", "MEZ", "MESZ",
    ];
    name.split(|letter: char| !letter.is_alphabetic()).any(|word| ZONES.contains(&word))
}

fn is_utc(sample: &RowSample, column: usize) -> bool {
    sample.column(column).all(|cell| ["UTC", "GMT", "Z", "0", ""].contains(&cell))
}
