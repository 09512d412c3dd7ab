//! What a column's name says about it, and finding the column that a user names.

use unicode_normalization::UnicodeNormalization;

use super::InferError;

/// The most names that a message lists.
const MAX_LISTED: usize = 40;

/// Names of a time, best first. The first seven also count as words within a longer name.
pub(super) const TIME_NAMES: [&str; 15] = [
    "time",
    "timestamp",
    "datetime",
    "ts",
    "date",
    "epoch",
    "unixtime",
    "unix",
    "ds",
    "lastchanged",
    "lastupdated",
    "createdat",
    "receivedat",
    "zeit",
    "datum",
];
/// Names of a number that is a time only if it rises.
pub(super) const STEP_NAMES: [&str; 13] = [
    "t", "step", "tick", "times", "seconds", "second", "minute", "hour", "day", "week", "month", "year",
    "period",
];
/// Names of a key, best first. Each may also end in one of the [`KEY_ENDINGS`].
const KEY_NAMES: [&str; 22] = [
    "key",
    "series",
    "unique",
    "entity",
    "sensor",
    "device",
    "station",
    "machine",
    "meter",
    "host",
    "node",
    "channel",
    "topic",
    "field",
    "metric",
    "symbol",
    "site",
    "location",
    "origin",
    "tag",
    "measurement",
    "",
];
const KEY_ENDINGS: [&str; 6] = ["id", "name", "no", "nr", "number", "code"];
/// Names of a number that only counts rows or tables.
pub(super) const COUNTER_NAMES: [&str; 10] =
    ["", "record", "index", "row", "rownames", "no", "nr", "id", "table", "unnamed0"];
/// Names of text that describes a reading instead of saying whose it is.
pub(super) const REMARK_NAMES: [&str; 17] = [
    "currency",
    "qc",
    "qualifier",
    "status",
    "state",
    "unit",
    "units",
    "unitofmeasurement",
    "quality",
    "flag",
    "note",
    "notes",
    "comment",
    "remarks",
    "label",
    "mode",
    "result",
];
/// The parts of a date that is spread over columns of numbers.
pub(super) const DATE_PART_NAMES: [&[&str]; 6] = [
    &["year", "yyyy", "yy", "yr"],
    &["month", "mm", "mo"],
    &["day", "dd", "dy"],
    &["hour", "hh", "hr"],
    &["minute", "min", "mm", "mn"],
    &["second", "sec", "ss"],
];

/// A name without case, spaces or punctuation.
pub(super) fn fold(name: &str) -> String {
    name.nfkc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A folded name without its unit or path: `Time (s)` and `meta.time` both give `time`.
pub(super) fn stem(name: &str) -> String {
    let bare = name.split(['(', '[', ',']).next().unwrap_or(name);
    fold(bare.trim_end_matches(['.', ' ']).rsplit('.').next().unwrap_or(bare))
}

/// Whether the name has a word for time among others, as `time_ms` and `eventTime` do.
pub(in crate::input) fn mentions_time(name: &str) -> bool {
    let mut words = name.split(|c: char| !c.is_alphabetic());
    words.any(|word| {
        TIME_NAMES[..7].contains(&word.to_lowercase().as_str())
            || word.ends_with("Time")
            || word.ends_with("Timestamp")
    })
}

/// Whether the name ends in a word for a remark, as `data_quality` does.
pub(super) fn is_remark(name: &str) -> bool {
    let last_word = name.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    REMARK_NAMES.contains(&&*stem(name)) || REMARK_NAMES.contains(&&*last_word.to_lowercase())
}

/// Whether the name is that of a column of time zones, such as `tz_cd`.
pub(super) fn is_zone(name: &str) -> bool {
    let stem = stem(name);
    ["tz", "timezone", "utcoffset"].iter().any(|start| stem.starts_with(start))
}

/// Whether the name is the path of a field within a JSON array, such as `gateways.0.time`.
pub(super) fn is_in_list(name: &str) -> bool {
    name.split('.').skip(1).any(|part| part.parse::<usize>().is_ok())
}

/// How much a [`stem`] is the name of a key: lower is likelier, and `None` is not at all.
pub(super) fn key_rank(stem: &str) -> Option<usize> {
    if stem.is_empty() {
        return None;
    }
    let bare = KEY_ENDINGS.iter().find_map(|ending| stem.strip_suffix(ending)).unwrap_or(stem);
    if bare.is_empty() && !matches!(stem, "id" | "name") {
        return None;
    }
    KEY_NAMES.iter().position(|name| *name == bare)
}

/// Whether a folded name is a usual one for a time, a key or a value.
pub(super) fn is_known(folded: &str) -> bool {
    TIME_NAMES.contains(&folded)
        || STEP_NAMES.contains(&folded)
        || key_rank(folded).is_some()
        || folded == "value"
}

/// Whether a cell looks like `°C`, `[m/s]` or `%`.
pub(super) fn is_unit(cell: &str) -> bool {
    cell.chars().count() <= 2
        || cell.starts_with(['(', '[', '°'])
        || cell.starts_with("deg")
        || cell.contains('/')
}

/// The columns that `--option` lists. A name may hold commas itself; `none` lists no column.
pub(in crate::input) fn find_all(
    names: &[String],
    lists: &[String],
    option: &str,
) -> Result<Vec<usize>, InferError> {
    let mut columns = Vec::new();
    for list in lists {
        match find(names, list, option) {
            Ok(column) if !list.contains(',') || names[column].contains(',') => columns.push(column),
            Err(_) if list.eq_ignore_ascii_case("none") && matches!(option, "time" | "key" | "value") => {}
            _ => {
                for name in list.split(',') {
                    columns.push(find(names, name, option)?);
                }
            }
        }
    }
    Ok(columns)
}

/// The columns of a schema that a list names. A number counts an input's columns, so it finds none of these.
pub(crate) fn find_columns(names: &[String], list: &str) -> Option<Vec<usize>> {
    let is_number = |part: &str| part.parse::<usize>().is_ok() && names.iter().all(|name| name != part);
    if list.split(',').map(str::trim).any(is_number) {
        return None;
    }
    find_all(names, &[list.to_owned()], "").ok()
}

/// Finds a column by its exact name, its name in any case or spacing, its name without a unit, or its number.
pub(in crate::input) fn find(names: &[String], wanted: &str, option: &str) -> Result<usize, InferError> {
    let wanted = wanted.trim();
    let folded = fold(wanted);
    let tests: [&dyn Fn(&str) -> bool; 4] = [
        &|name| name == wanted,
        &|name| name.to_lowercase() == wanted.to_lowercase(),
        &|name| !folded.is_empty() && fold(name) == folded,
        &|name| !folded.is_empty() && stem(name) == folded,
    ];
    for test in tests {
        let matching: Vec<_> = (0..names.len()).filter(|&column| test(&names[column])).collect();
        match matching[..] {
            [] => {}
            [column] => return Ok(column),
            _ => {
                let numbers: Vec<_> = matching.iter().map(|column| (column + 1).to_string()).collect();
                return Err(InferError::NeedsOption(format!(
                    "--{option} {wanted:?} fits several columns; give its number, one of {}",
                    numbers.join(", ")
                )));
            }
        }
    }
    match wanted.parse::<usize>() {
        Ok(number) if (1..=names.len()).contains(&number) => Ok(number - 1),
        _ => Err(InferError::NeedsOption(format!(
            "--{option} {wanted:?} is not a column; the columns are {}",
            list(names, 0..names.len())
        ))),
    }
}

/// The quoted names of these columns, for a message.
pub(in crate::input) fn list(names: &[String], columns: impl IntoIterator<Item = usize>) -> String {
    let mut quoted: Vec<_> = columns.into_iter().map(|column| format!("{:?}", names[column])).collect();
    if quoted.len() > MAX_LISTED {
        let left_out = quoted.split_off(MAX_LISTED - 1);
        quoted.push(format!("and {} more", left_out.len()));
    }
    quoted.join(", ")
}
