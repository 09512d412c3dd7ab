//! Values that are not written as bare numbers: `on` and `off`, `12.5 °C`, `$0.08`.

use serde::{Deserialize, Serialize};

use super::{NumberCell, Numbers};

const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
const MAX_UNIT_CHARS: usize = 8;
/// The units that take prefixes. The metre does not, since `m` may be minutes and `min` no milli-anything.
const SCALED_UNITS: [&str; 17] =
    ["W", "Wh", "VA", "var", "V", "A", "Ah", "Hz", "J", "Pa", "bar", "Ω", "g", "s", "B", "B/s", "bit/s"];
const PREFIXES: [(&str, f64); 12] = [
    ("n", 1e-9),
    ("µ", 1e-6),
    ("m", 1e-3),
    ("h", 1e2),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("Ki", 1024.0),
    ("Mi", 1_048_576.0),
    ("Gi", 1_073_741_824.0),
    ("Ti", 1_099_511_627_776.0),
];

/// How a column of text holds numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Spelling {
    /// Words for 1 and 0.
    Flags,
    /// Numbers with a unit, which are read in this one.
    Unit(String),
}

/// 1 or 0, for a word that stands for either.
pub(crate) fn flag(cell: &str) -> Option<f64> {
    let is_any = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    if is_any(["true", "on", "yes"]) { Some(1.0) } else { is_any(["false", "off", "no"]).then_some(0.0) }
}

/// The same for the single letters of line protocol.
pub(crate) fn letter_flag(cell: &str) -> Option<f64> {
    match cell {
        "t" | "T" => Some(1.0),
        "f" | "F" => Some(0.0),
        _ => None,
    }
}

/// A cell's number, still as text, and its unit or currency.
fn split_unit(cell: &str) -> Option<(String, &str)> {
    let (sign, unsigned) = cell.split_at(usize::from(cell.starts_with('-')));
    if let Some(amount) = unsigned.strip_prefix(CURRENCIES) {
        return Some((format!("{sign}{}", amount.trim()), &unsigned[..unsigned.len() - amount.len()]));
    }
    let (number, unit) = cell.split_at(cell.rfind(|letter: char| letter.is_ascii_digit())? + 1);
    let is_word = !unit.trim_start().contains(char::is_whitespace);
    // Letters that touch the number, as in `5A`, are more often a name.
    let is_set_off = unit.starts_with(|first: char| {
        first.is_whitespace() || "%°".contains(first) || CURRENCIES.contains(&first)
    });
    let unit = unit.trim_start();
    (is_word && is_set_off && (1..=MAX_UNIT_CHARS).contains(&unit.chars().count()))
        .then(|| (number.to_owned(), unit))
}

/// A unit without its prefix, and the factor that the prefix stands for.
fn base_unit(unit: &str) -> (&str, f64) {
    for (prefix, factor) in PREFIXES {
        if let Some(base) = unit.strip_prefix(prefix).filter(|base| SCALED_UNITS.contains(base)) {
            return (base, factor);
        }
    }
    (unit, 1.0)
}

impl Spelling {
    /// The spelling of a column of text, whose `cells` are not missing. It is in the first cell's unit or, if
    /// others have other prefixes, in that unit without one.
    pub(crate) fn of_column<'a>(
        cells: impl Iterator<Item = &'a str> + Clone,
        numbers: &Numbers,
    ) -> Option<Self> {
        let (_, first) = match cells.clone().next()? {
            first if flag(first).is_some() => {
                return cells.clone().all(|cell| flag(cell).is_some()).then_some(Self::Flags);
            }
            first => split_unit(first)?,
        };
        let base = base_unit(first).0;
        let mut units = Vec::new();
        for (number, unit) in cells.clone().filter_map(split_unit) {
            if base_unit(unit).0 == base && numbers.read(&number) != NumberCell::Bad {
                units.push(unit);
            }
        }
        let unit = if units.iter().all(|&unit| unit == first) { first } else { base };
        (2 * units.len() > cells.count()).then(|| Self::Unit(unit.to_owned()))
    }

    pub(super) fn read(&self, cell: &str, numbers: &Numbers) -> NumberCell {
        let Self::Unit(own) = self else {
            return flag(cell).or(letter_flag(cell)).map_or(NumberCell::Bad, NumberCell::Value);
        };
        let Some((number, unit)) = split_unit(cell.trim()) else { return NumberCell::Bad };
        let [(own_base, own_factor), (base, factor)] = [own.as_str(), unit].map(base_unit);
        match numbers.read(&number) {
            NumberCell::Value(_) if base != own_base => NumberCell::Bad,
            NumberCell::Value(value) if unit != own => NumberCell::Value(value * factor / own_factor),
            number => number,
        }
    }
}
