//! What a column's name says about it, and finding the column that a user names.

use unicode_normalization::UnicodeNormalization;

use super::Doubt;

/// Names of a time, best first.
pub(super) const TIME: [&str; 14] = [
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
    "zeit",
    "datum",
];
/// Names of a number that is a time only if it rises.
pub(super) const STEP: [&str; 13] = [
    "t", "step", "tick", "times", "seconds", "second", "minute", "hour", "day", "week", "month", "year",
    "period",
];
/// Names of a key, best first. Each may also end in `id` or `name`.
const KEY: [&str; 22] = [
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
/// Names of a number that only counts rows or tables.
pub(super) const COUNTER: [&str; 10] =
    ["", "record", "index", "row", "rownames", "no", "nr", "id", "table", "unnamed0"];
/// Names of text that describes a reading instead of saying whose it is.
pub(super) const REMARK: [&str; 14] = [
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
pub(super) const DATE_PARTS: [&[&str]; 6] = [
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
pub(super) fn mentions_time(name: &str) -> bool {
    let mut words = name.split(|c: char| !c.is_alphabetic());
    words.any(|word| {
        TIME[..7].contains(&word.to_lowercase().as_str())
            || word.ends_with("Time")
            || word.ends_with("Timestamp")
    })
}

/// Lower for a likelier name of a key.
pub(super) fn key_rank(stem: &str) -> Option<usize> {
    let bare = stem.strip_suffix("id").or(stem.strip_suffix("name")).unwrap_or(stem);
    KEY.iter().position(|name| *name == bare).filter(|_| !stem.is_empty())
}

pub(super) fn is_known(folded: &str) -> bool {
    TIME.contains(&folded) || STEP.contains(&folded) || key_rank(folded).is_some() || folded == "value"
}

/// Whether a cell looks like `°C`, `[m/s]` or `%`.
pub(super) fn is_unit(cell: &str) -> bool {
    cell.chars().count() <= 2
        || cell.starts_with(['(', '[', '°'])
        || cell.starts_with("deg")
        || cell.contains('/')
}

/// The columns that `--option` lists. A name may hold commas itself; `none` lists no column.
pub(super) fn find_all(names: &[String], lists: &[String], option: &str) -> Result<Vec<usize>, Doubt> {
    let mut columns = Vec::new();
    for list in lists {
        match find(names, list, option) {
            Ok(column) if !list.contains(',') || names[column].contains(',') => columns.push(column),
            Err(_) if list.eq_ignore_ascii_case("none") && matches!(option, "time" | "key" | "value") => {}
            _ => list
                .split(',')
                .try_for_each(|name| find(names, name, option).map(|column| columns.push(column)))?,
        }
    }
    Ok(columns)
}

/// Those that a list names. A number counts an input's columns, so it finds none of these.
pub(crate) fn find_columns(names: &[String], list: &str) -> Option<Vec<usize>> {
    let is_number =
        |part: &str| part.trim().parse::<usize>().is_ok() && names.iter().all(|name| name != part.trim());
    find_all(names, &[list.to_owned()], "").ok().filter(|_| !list.split(',').any(is_number))
}

/// By its exact name, its name in any case or spacing, its name without a unit, or its number.
pub(super) fn find(names: &[String], wanted: &str, option: &str) -> Result<usize, Doubt> {
    let (wanted, folded) = (wanted.trim(), fold(wanted));
    let tests: [&dyn Fn(&str) -> bool; 4] = [
        &|name| name == wanted,
        &|name| name.to_lowercase() == wanted.to_lowercase(),
        &|name| !folded.is_empty() && fold(name) == folded,
        &|name| !folded.is_empty() && stem(name) == folded,
    ];
    for test in tests {
        match (0..names.len()).filter(|&column| test(&names[column])).collect::<Vec<_>>()[..] {
            [] => {}
            [column] => return Ok(column),
            ref several => {
                let numbers: Vec<_> = several.iter().map(|column| (column + 1).to_string()).collect();
                return Err(Doubt::Ask(format!(
                    "--{option} {wanted:?} fits several columns; give its number, one of {}",
                    numbers.join(", ")
                )));
            }
        }
    }
    let numbered = wanted.parse::<usize>().ok().filter(|number| (1..=names.len()).contains(number));
    let unknown = || {
        Doubt::Ask(format!(
            "--{option} {wanted:?} is not a column; the columns are {}",
            list(names, 0..names.len())
        ))
    };
    numbered.map(|number| number - 1).ok_or_else(unknown)
}

/// Names for a message, at most 40 of them.
pub(super) fn list(names: &[String], columns: impl IntoIterator<Item = usize>) -> String {
    let mut quoted: Vec<_> = columns.into_iter().map(|column| format!("{:?}", names[column])).collect();
    if quoted.len() > 40 {
        let more = format!("and {} more", quoted.len() - 39);
        quoted.splice(39.., [more]);
    }
    quoted.join(", ")
}
