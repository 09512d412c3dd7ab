//! Numbers with either decimal mark, and the words for a missing one.

use serde::{Deserialize, Serialize};

/// Compared without regard to case.
const MISSING: [&str; 19] = [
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

/// Those that programs write, in exactly this case. `none`, `unknown` or `Na` may well be a class.
const MISSING_TEXT: [&str; 10] = ["NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "?", "#N/A", "<NA>"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
pub(crate) enum DecimalMark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

/// What a cell that should hold a number does hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Value(f64),
    Missing,
    /// Like `1,234`, where the decimal mark is not known.
    Ambiguous,
    Bad,
}

/// What a cell's own text says about the decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    /// It can only be read with this mark, as `12,5` or `1,234,567`.
    Needs(DecimalMark),
    /// It has this mark once, and could be a decimal or a number of thousands.
    Either(DecimalMark),
    /// It has no mark, or is no number.
    Silent,
}

impl Shape {
    pub(crate) fn of(cell: &str) -> Self {
        match (with_mark(cell, DecimalMark::Point), with_mark(cell, DecimalMark::Comma)) {
            (Some(_), None) => Self::Needs(DecimalMark::Point),
            (None, Some(_)) => Self::Needs(DecimalMark::Comma),
            (Some(_), Some(_)) if cell.contains(',') => Self::Either(DecimalMark::Comma),
            (Some(_), Some(_)) if cell.contains('.') => Self::Either(DecimalMark::Point),
            _ => Self::Silent,
        }
    }
}

/// How one input writes its numbers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Numbers {
    pub(crate) mark: Option<DecimalMark>,
    words: Vec<String>,
    sentinels: Vec<f64>,
}

impl Numbers {
    pub(crate) fn new(mark: Option<DecimalMark>, missing: &[String]) -> Self {
        let words: Vec<_> = missing.iter().map(|word| word.trim().to_owned()).collect();
        Self { mark, sentinels: words.iter().filter_map(|word| word.parse().ok()).collect(), words }
    }

    #[inline]
    pub(crate) fn read(&self, cell: &str) -> Number {
        let plain = if self.mark == Some(DecimalMark::Comma) && cell.contains('.') {
            None
        } else {
            fast_float2::parse(cell).ok()
        };
        match plain
            .filter(|value: &f64| value.is_finite())
            .map_or_else(|| self.read_slowly(cell), Number::Value)
        {
            Number::Value(value) if self.sentinels.contains(&value) => Number::Missing,
            number => number,
        }
    }

    /// Whether a label or a discrete value is lacking.
    pub(crate) fn is_missing_text(&self, cell: &str) -> bool {
        MISSING_TEXT.contains(&cell) || self.is_named_missing(cell)
    }

    /// Whether `--missing` names it.
    pub(crate) fn is_named_missing(&self, cell: &str) -> bool {
        self.words.iter().any(|word| word.eq_ignore_ascii_case(cell))
    }

    fn read_slowly(&self, cell: &str) -> Number {
        // Full-width digits and signs, as East Asian keyboards type them, lie 0xFEE0 above ASCII.
        if cell.contains(is_full_width) {
            let narrow =
                |c: char| if is_full_width(c) { char::from((u32::from(c) - 0xFEE0) as u8) } else { c };
            return self.read(&cell.chars().map(narrow).collect::<String>());
        }
        let cell = cell.trim();
        let value =
            match (with_mark(cell, DecimalMark::Point), with_mark(cell, DecimalMark::Comma), self.mark) {
                (Some(_), Some(_), None) if cell.contains(',') => return Number::Ambiguous,
                (_, Some(value), Some(DecimalMark::Comma)) | (Some(value), _, _) | (None, Some(value), _) => {
                    value
                }
                (None, None, _) => f64::NAN,
            };
        match value {
            _ if value.is_finite() => Number::Value(value),
            _ if MISSING
                .into_iter()
                .chain(self.words.iter().map(String::as_str))
                .any(|word| word.eq_ignore_ascii_case(cell)) =>
            {
                Number::Missing
            }
            _ => Number::Bad,
        }
    }
}

fn is_full_width(c: char) -> bool {
    ('！'..='～').contains(&c)
}

/// Reads `cell` with this decimal mark. The other mark, a space or an apostrophe may group the
/// whole part in threes.
fn with_mark(cell: &str, mark: DecimalMark) -> Option<f64> {
    let (decimal, other) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let groups = |c: char| c == other || " '\u{2019}\u{a0}\u{202f}".contains(c);
    let digits = cell.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(cell);
    let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
    if whole.contains(groups) {
        let sized = |(index, group): (usize, &str)| {
            if index == 0 {
                (1..=3).contains(&group.len()) && !group.starts_with('0')
            } else {
                group.len() == 3
            }
        };
        whole
            .split(groups)
            .enumerate()
            .all(|group| sized(group) && group.1.bytes().all(|byte| byte.is_ascii_digit()))
            .then_some(())?;
    }
    let sign = if cell.starts_with(['-', '\u{2212}']) { "-" } else { "+" };
    let point = digits.contains(decimal).then_some('.');
    let mut plain = smallvec::SmallVec::<[u8; 48]>::new();
    for c in sign.chars().chain(whole.chars().filter(|&c| !groups(c))).chain(point).chain(fraction.chars()) {
        plain.push(u8::try_from(c).ok()?);
    }
    fast_float2::parse(plain).ok()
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
                assert_eq!(read(cell, mark), Number::Value(value), "{cell}");
            }
            for cell in ["1.2.3", "1e999", "-inf", "12,34,5", "--5", "3 4", "5²"] {
                assert_eq!(read(cell, mark), Number::Bad, "{cell}");
            }
            for cell in ["", "NaN", "N/A", "mm", "-200", "-200,0"] {
                assert_eq!(read(cell, mark), Number::Missing, "{cell}");
            }
        }
        assert_eq!(read("1,234", None), Number::Ambiguous);
        assert_eq!(read("1,234", Some(DecimalMark::Point)), Number::Value(1234.0));
        assert_eq!(read("1,234", Some(DecimalMark::Comma)), Number::Value(1.234));
        assert_eq!(read("1.234", Some(DecimalMark::Comma)), Number::Value(1234.0));
    }
}
