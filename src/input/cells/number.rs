//! Numbers with either decimal mark, and the words for a missing one.

use serde::{Deserialize, Serialize};

use super::Spelling;

/// The words for a missing number, which are compared without regard to case.
const MISSING_NUMBERS: [&str; 19] = [
    "",
    "na",
    "n/a",
    "n.a.",
    "nan",
    "-nan",
    "null",
    "none",
    "nil",
    "missing",
    "unknown",
    "unavailable",
    "undefined",
    "-",
    "--",
    "---",
    "?",
    "#n/a",
    "<na>",
];

/// The words for missing text: only those that programs write, in exactly this case. `none`,
/// `unknown` or `Na` may well be a class.
const MISSING_TEXTS: [&str; 10] = ["NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "?", "#N/A", "<NA>"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
pub(crate) enum DecimalMark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

/// What a cell that should hold a number does hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NumberCell {
    Value(f64),
    Missing,
    /// Like `1,234`, where the decimal mark is not known.
    Ambiguous,
    Bad,
}

/// What a cell's own text says about the decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MarkEvidence {
    /// The cell can only be read with this mark, as `12,5` or `1,234,567`.
    Needs(DecimalMark),
    /// The cell has this mark once, and could be a decimal or a number of thousands.
    Either(DecimalMark),
    /// The cell has no mark, or is no number.
    None,
}

impl MarkEvidence {
    pub(crate) fn of(cell: &str) -> Self {
        match (parse_with_mark(cell, DecimalMark::Point), parse_with_mark(cell, DecimalMark::Comma)) {
            (Some(_), None) => Self::Needs(DecimalMark::Point),
            (None, Some(_)) => Self::Needs(DecimalMark::Comma),
            (Some(_), Some(_)) if cell.contains(',') => Self::Either(DecimalMark::Comma),
            (Some(_), Some(_)) if cell.contains('.') => Self::Either(DecimalMark::Point),
            _ => Self::None,
        }
    }
}

/// How one input writes its numbers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Numbers {
    pub(crate) mark: Option<DecimalMark>,
    /// What `--missing` names, and those of them that are numbers.
    missing_words: Vec<String>,
    missing_numbers: Vec<f64>,
    /// The columns that hold numbers in other ways, in order.
    pub(crate) spellings: Vec<(usize, Spelling)>,
}

impl Numbers {
    pub(crate) fn new(mark: Option<DecimalMark>, missing: &[String]) -> Self {
        let missing_words: Vec<_> = missing.iter().map(|word| word.trim().to_owned()).collect();
        let missing_numbers = missing_words.iter().filter_map(|word| word.parse().ok()).collect();
        Self { mark, missing_words, missing_numbers, spellings: Vec::new() }
    }

    #[inline]
    pub(crate) fn read(&self, cell: &str) -> NumberCell {
        let plain = if self.mark == Some(DecimalMark::Comma) && cell.contains('.') {
            None
        } else {
            fast_float2::parse(cell).ok()
        };
        let number = match plain {
            Some(value) if f64::is_finite(value) => NumberCell::Value(value),
            _ => self.read_slowly(cell),
        };
        match number {
            NumberCell::Value(value) => self.admit(value),
            number => number,
        }
    }

    pub(crate) fn spelling(&self, column: usize) -> Option<&Spelling> {
        let index = self.spellings.binary_search_by_key(&column, |(own, _)| *own).ok()?;
        Some(&self.spellings[index].1)
    }

    /// Reads a `cell` that is no bare number, by the spelling of its `column`.
    #[cold]
    pub(crate) fn read_spelled(&self, column: usize, cell: &str) -> NumberCell {
        self.spelling(column).map_or(NumberCell::Bad, |spelling| spelling.read(cell, self))
    }

    /// A finite number as a value, unless `--missing` names it.
    #[inline]
    pub(super) fn admit(&self, value: f64) -> NumberCell {
        if self.missing_numbers.contains(&value) { NumberCell::Missing } else { NumberCell::Value(value) }
    }

    /// Whether a label or a discrete value is lacking.
    pub(crate) fn is_missing_text(&self, cell: &str) -> bool {
        MISSING_TEXTS.contains(&cell) || self.is_named_missing(cell)
    }

    /// Whether `--missing` names the cell.
    pub(crate) fn is_named_missing(&self, cell: &str) -> bool {
        self.missing_words.iter().any(|word| word.eq_ignore_ascii_case(cell))
    }

    /// Reads a cell that is not a plain finite number.
    fn read_slowly(&self, cell: &str) -> NumberCell {
        if cell.contains(is_full_width) {
            return self.read(&cell.chars().map(to_half_width).collect::<String>());
        }
        let cell = cell.trim();
        let with_point = parse_with_mark(cell, DecimalMark::Point);
        let with_comma = parse_with_mark(cell, DecimalMark::Comma);
        let value = match self.mark {
            None if with_point.is_some() && with_comma.is_some() && cell.contains(',') => {
                return NumberCell::Ambiguous;
            }
            Some(DecimalMark::Comma) => with_comma.or(with_point),
            _ => with_point.or(with_comma),
        };
        if let Some(value) = value
            && value.is_finite()
        {
            NumberCell::Value(value)
        } else if MISSING_NUMBERS.iter().any(|word| word.eq_ignore_ascii_case(cell))
            || self.is_named_missing(cell)
        {
            NumberCell::Missing
        } else {
            NumberCell::Bad
        }
    }
}

fn is_full_width(c: char) -> bool {
    ('！'..='～').contains(&c)
}

/// Full-width digits and signs, as East Asian keyboards type them, lie 0xFEE0 above ASCII.
fn to_half_width(c: char) -> char {
    if is_full_width(c) { char::from((u32::from(c) - 0xFEE0) as u8) } else { c }
}

/// Reads `cell` with this decimal mark. The other mark, a space or an apostrophe may group the
/// whole part in threes.
fn parse_with_mark(cell: &str, mark: DecimalMark) -> Option<f64> {
    let (decimal, other) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let is_grouping = |c: char| c == other || matches!(c, ' ' | '\'' | '\u{2019}' | '\u{a0}' | '\u{202f}');
    let digits = cell.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(cell);
    let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
    if whole.contains(is_grouping) && !are_thousands(whole.split(is_grouping)) {
        return None;
    }
    let sign = if cell.starts_with(['-', '\u{2212}']) { "-" } else { "+" };
    let whole = whole.chars().filter(|&c| !is_grouping(c));
    let point = digits.contains(decimal).then_some('.');
    let mut plain = smallvec::SmallVec::<[u8; 48]>::new();
    for c in sign.chars().chain(whole).chain(point).chain(fraction.chars()) {
        plain.push(u8::try_from(c).ok()?);
    }
    fast_float2::parse(plain).ok()
}

/// Whether the groups are of three digits each, but for the first, which may be shorter and has no leading zero.
fn are_thousands<'a>(groups: impl Iterator<Item = &'a str>) -> bool {
    groups.enumerate().all(|(index, group)| {
        let is_sized = if index == 0 {
            (1..=3).contains(&group.len()) && !group.starts_with('0')
        } else {
            group.len() == 3
        };
        is_sized && group.bytes().all(|byte| byte.is_ascii_digit())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_read_by_its_own_shape_before_the_files_mark() {
        let read = |cell, mark| Numbers::new(mark, &["-200".into(), "MM".into()]).read(cell);
        for mark in [None, Some(DecimalMark::Point), Some(DecimalMark::Comma)] {
            for (cell, value) in [
                ("12,5", 12.5),
                ("12.5", 12.5),
                ("-1.234,5", -1234.5),
                ("1,234.5", 1234.5),
                ("0,125", 0.125),
                ("1 234", 1234.0),
                ("３９．５", 39.5),
                ("\u{2212}2,5e3", -2500.0),
            ] {
                assert_eq!(read(cell, mark), NumberCell::Value(value), "{cell}");
            }
            for cell in ["1.2.3", "1e999", "-inf", "12,34,5", "--5", "3 4", "5²"] {
                assert_eq!(read(cell, mark), NumberCell::Bad, "{cell}");
            }
            for cell in ["", "NaN", "N/A", "mm", "-200", "-200,0"] {
                assert_eq!(read(cell, mark), NumberCell::Missing, "{cell}");
            }
        }
        assert_eq!(read("1,234", None), NumberCell::Ambiguous);
        assert_eq!(read("1,234", Some(DecimalMark::Point)), NumberCell::Value(1234.0));
        assert_eq!(read("1,234", Some(DecimalMark::Comma)), NumberCell::Value(1.234));
        assert_eq!(read("1.234", Some(DecimalMark::Comma)), NumberCell::Value(1234.0));
    }
}
