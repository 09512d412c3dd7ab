//! What a file's name says about its place among the rotations of a followed file.

use std::path::Path;

/// The endings of compressed files. Only gzip and zstd can be read, but the others are rotations too.
const COMPRESSED_ENDINGS: [&str; 8] = [".gz", ".zst", ".zstd", ".xz", ".bz2", ".lz4", ".zip", ".Z"];
/// A lone number from here on is a year or a time, and not a counter.
const FIRST_YEAR: u64 = 1900;

/// A way to name rotations. The names of one scheme differ only in their stamps and their compression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scheme {
    /// Whether the stamp comes before the extension, as in `a.1.csv`.
    pub(super) is_infix: bool,
    separator: char,
    pub(super) is_counted: bool,
}

impl Scheme {
    /// Whether the names are like `a-2.csv`, which is more often another device's file than a rotation.
    pub(super) fn is_unlikely(self) -> bool {
        self.is_infix && self.is_counted && self.separator != '.'
    }
}

/// A name such as `a.csv.2.gz`, `a.csv-20260131` or `a.1.csv`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct RotatedName {
    pub(super) scheme: Scheme,
    /// The counter or the date, as it is written.
    pub(super) stamp: String,
    pub(super) is_compressed: bool,
}

impl RotatedName {
    /// `None` unless the file name `other` is that of a rotation of the file name `followed`.
    pub(super) fn parse(followed: &str, other: &str) -> Option<Self> {
        let uncompressed = COMPRESSED_ENDINGS.iter().find_map(|ending| other.strip_suffix(ending));
        if let Some(name) = uncompressed.and_then(|other| Self::parse_plain(followed, other)) {
            return Some(Self { is_compressed: true, ..name });
        }
        Self::parse_plain(followed, other)
    }

    fn parse_plain(followed: &str, other: &str) -> Option<Self> {
        if let Some(suffix) = other.strip_prefix(followed) {
            return Self::parse_stamp(suffix, false);
        }
        let stem = Path::new(followed).file_stem()?.to_str()?;
        let infix = other.strip_prefix(stem)?.strip_suffix(&followed[stem.len()..])?;
        Self::parse_stamp(infix, true)
    }

    /// Reads a separator and the stamp after it.
    fn parse_stamp(text: &str, is_infix: bool) -> Option<Self> {
        let stamp = text.strip_prefix(['.', '-', '_'])?;
        let is_stamp = stamp.starts_with(|first: char| first.is_ascii_digit())
            && stamp.chars().all(|other| other.is_ascii_digit() || "-_.:+TZ".contains(other));
        if !is_stamp {
            return None;
        }
        let is_counted = stamp.parse::<u64>().is_ok_and(|number| number < FIRST_YEAR);
        let scheme = Scheme { is_infix, separator: text.chars().next()?, is_counted };
        Some(Self { scheme, stamp: stamp.to_owned(), is_compressed: false })
    }

    pub(super) fn counter(&self) -> Option<u64> {
        self.stamp.parse().ok().filter(|&number| number < FIRST_YEAR)
    }

    /// A key by which dates sort, if they begin with the year or count from 1970.
    pub(super) fn date_key(&self) -> (String, Vec<u64>) {
        let mut runs = self.stamp.split(|other: char| !other.is_ascii_digit());
        let first = runs.next().unwrap_or_default().to_owned();
        (first, runs.filter_map(|run| run.parse().ok()).collect())
    }

    /// Whether the stamp begins with a year or counts from 1970, unlike `31-01-2026`.
    pub(super) fn sorts_by_date(&self) -> bool {
        let (first, _) = self.date_key();
        first.len() >= 10 || (first.len() >= 4 && (first.starts_with("19") || first.starts_with("20")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotations_are_told_from_other_files() {
        let parse = |other| {
            let name = RotatedName::parse("a.csv", other)?;
            Some((name.counter(), name.scheme.is_infix, name.is_compressed))
        };
        assert_eq!(parse("a.csv.12"), Some((Some(12), false, false)));
        assert_eq!(parse("a.2.csv.zst"), Some((Some(2), true, true)));
        assert_eq!(parse("a.csv-20260131.gz"), Some((None, false, true)));
        assert_eq!(parse("a_2026-01-31T10.00.csv"), Some((None, true, false)));
        for other in ["a.csv", "a.csv.gz", "a.csv.bak", "a.csv.1.tmp", "a2.csv", "a.out.csv", "a.1.json"] {
            assert_eq!(parse(other), None, "{other}");
        }
    }
}
