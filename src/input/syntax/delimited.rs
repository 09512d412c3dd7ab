//! Cells between delimiters, quoted as in RFC 4180, with spaces around them ignored.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Cells;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Delimiter {
    Byte(u8),
    /// Any run of spaces and tabs.
    Spaces,
    /// A line is one cell.
    None,
}

impl Delimiter {
    #[inline]
    pub(crate) fn separates(self, byte: u8) -> bool {
        match self {
            Self::Byte(delimiter) => byte == delimiter,
            Self::Spaces => byte == b' ' || byte == b'\t',
            Self::None => false,
        }
    }

    /// Whether `byte` may stand between a quote and the delimiter.
    #[inline]
    pub(super) fn pads(self, byte: u8) -> bool {
        (byte == b' ' || byte == b'\t') && !self.separates(byte)
    }

    /// Appends the cells of `line`.
    #[inline]
    pub(crate) fn split<'a>(self, line: &'a str, cells: &mut Cells<'a>) -> Result<(), String> {
        let mut rest = if self == Self::Spaces { line.trim_ascii() } else { line };
        if let Self::Byte(delimiter) = self {
            // Cells with neither quotes nor padding, which most are.
            let is_plain = |byte: &u8| *byte > b'"';
            while rest.as_bytes().first().is_some_and(is_plain) {
                let end = position(delimiter, rest.as_bytes());
                cells.push(Cow::Borrowed(rest[..end].trim_ascii_end()));
                let Some(next) = rest.get(end + 1..) else { return Ok(()) };
                rest = next;
            }
        }
        loop {
            rest = skip_while(rest, |byte| self.pads(byte) || (self == Self::Spaces && self.separates(byte)));
            if let Some(quoted) = rest.strip_prefix('"') {
                let (cell, after) = unquote(quoted).ok_or("a quote is not closed")?;
                cells.push(cell);
                rest = skip_while(after, |byte| self.pads(byte));
                if rest.bytes().next().is_some_and(|byte| !self.separates(byte)) {
                    return Err("text follows a closing quote".into());
                }
            } else {
                let end = rest.bytes().position(|byte| self.separates(byte)).unwrap_or(rest.len());
                cells.push(Cow::Borrowed(rest[..end].trim_ascii_end()));
                rest = &rest[end..];
            }
            match rest.get(1..) {
                Some(next) => rest = next,
                None => return Ok(()),
            }
        }
    }
}

/// What follows the ASCII bytes at the start of `text` that are to be `skipped`.
#[inline]
fn skip_while(text: &str, skipped: impl Fn(u8) -> bool) -> &str {
    &text[text.bytes().take_while(|&byte| skipped(byte)).count()..]
}

/// The index of the first such byte, or else the length. Cells are too short to repay a call to
/// `memchr`, so this searches eight bytes at a time.
#[inline(always)]
fn position(byte: u8, bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let (words, rest) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        // The lowest byte that is now zero is the lowest to borrow.
        let word = u64::from_le_bytes(*word) ^ (ONES * u64::from(byte));
        let zeros = word.wrapping_sub(ONES) & !word & (ONES << 7);
        if zeros != 0 {
            return 8 * index + zeros.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + rest.iter().take_while(|&&other| other != byte).count()
}

/// The cell that `text` starts with, whose opening quote is gone, and what follows it.
fn unquote(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let mut close = text.find('"')?;
    let first = close;
    while text[close + 1..].starts_with('"') {
        close += 2 + text[close + 2..].find('"')?;
    }
    let cell = text[..close].trim_matches(' ');
    let cell = if close == first { cell.into() } else { cell.replace("\"\"", "\"").into() };
    Some((cell, &text[close + 1..]))
}

impl FromStr for Delimiter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.as_bytes() {
            b"tab" | b"\\t" | b"\t" => Ok(Self::Byte(b'\t')),
            b"space" | b" " => Ok(Self::Spaces),
            b"none" => Ok(Self::None),
            &[byte] if byte.is_ascii_punctuation() && byte != b'"' => Ok(Self::Byte(byte)),
            _ => Err("expected one punctuation character, tab, space or none"),
        }
    }
}

impl fmt::Display for Delimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Byte(b'\t') => f.write_str("tabs"),
            Self::Byte(byte) => write!(f, "{:?}", char::from(byte)),
            Self::Spaces => f.write_str("spaces"),
            Self::None => f.write_str("nothing"),
        }
    }
}
