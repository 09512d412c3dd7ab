//! Where one record's text ends and the next begins.
//!
//! A line ends at LF, CRLF or CR, except inside a quoted cell. A quote only counts if it opens a
//! cell and is properly closed soon after, so a stray one costs its own line and no other.

use memchr::{memchr_iter, memchr2, memchr3, memrchr};

use super::Delimiter;
use crate::limits;

#[derive(Clone, Copy, Debug)]
pub(crate) struct RawLine<'a> {
    /// The line's bytes, without its end.
    pub(crate) bytes: &'a [u8],
    /// Where the line begins in its buffer.
    pub(crate) offset: usize,
    pub(crate) number: u64,
}

/// The whole lines of a buffer. Where they end does not depend on where the buffer does.
pub(crate) struct Lines<'a> {
    bytes: &'a [u8],
    delimiter: Option<Delimiter>,
    /// No more bytes follow, so the last line needs no end.
    complete: bool,
    offset: usize,
    number: u64,
}

impl<'a> Lines<'a> {
    /// The first line has this `number`. Without a `delimiter`, quotes mean nothing.
    pub(crate) fn new(bytes: &'a [u8], delimiter: Option<Delimiter>, number: u64, complete: bool) -> Self {
        Self { bytes, delimiter, complete, offset: 0, number }
    }

    /// The offset and number of the next line.
    pub(crate) fn position(&self) -> (usize, u64) {
        (self.offset, self.number)
    }

    /// Passes over whole lines within so many `bytes` at once, as far as they are sure to have no
    /// quote and to end in LF alone.
    pub(crate) fn skip_plain(&mut self, bytes: usize) {
        let ahead = &self.bytes[self.offset..self.bytes.len().min(self.offset + bytes)];
        let plain = &ahead[..memchr2(b'"', b'\r', ahead).unwrap_or(ahead.len())];
        self.offset += memrchr(b'\n', plain).map_or(0, |last| last + 1);
        self.number += memchr_iter(b'\n', plain).count() as u64;
    }

    /// The offset past the quote at `open`, or past its cell if it opens one, and the number of line
    /// breaks passed. `None` if that takes more bytes to tell.
    fn skip_quoted(&self, open: usize, delimiter: Delimiter) -> Option<(usize, u64)> {
        let bytes = self.bytes;
        let stray = Some((open + 1, 0));
        let before = bytes[self.offset..open].iter().rev().find(|&&byte| !delimiter.pads(byte));
        if before.is_some_and(|&byte| !delimiter.separates(byte)) {
            return stray;
        }
        let mut at = open + 1;
        let mut breaks = 0;
        while breaks <= limits::QUOTED_LINES as u64 {
            let Some(found) = memchr3(b'"', b'\n', b'\r', &bytes[at..]) else {
                return if self.complete { stray } else { None };
            };
            at += found + 1;
            match (bytes[at - 1], bytes.get(at)) {
                (b'"', Some(b'"')) => at += 1,
                (b'"', _) => {
                    return match bytes[at..].iter().find(|&&byte| !delimiter.pads(byte)) {
                        None => self.complete.then_some((at, breaks)),
                        Some(&byte) if delimiter.separates(byte) || byte == b'\n' || byte == b'\r' => {
                            Some((at, breaks))
                        }
                        Some(_) => stray,
                    };
                }
                (b'\r', Some(b'\n')) => {}
                _ => breaks += 1,
            }
        }
        stray
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = RawLine<'a>;

    #[inline]
    fn next(&mut self) -> Option<RawLine<'a>> {
        let bytes = self.bytes;
        let mut at = self.offset;
        let mut breaks = 1;
        let (end, next) = loop {
            let found = if self.delimiter.is_some() {
                memchr3(b'\n', b'\r', b'"', &bytes[at..])
            } else {
                memchr2(b'\n', b'\r', &bytes[at..])
            };
            let Some(found) = found.map(|found| at + found) else {
                if self.complete && self.offset < bytes.len() {
                    break (bytes.len(), bytes.len());
                }
                return None;
            };
            match (bytes[found], bytes.get(found + 1), self.delimiter) {
                (b'"', _, Some(delimiter)) => {
                    let (after, passed) = self.skip_quoted(found, delimiter)?;
                    at = after;
                    breaks += passed;
                }
                (b'\r', Some(b'\n'), _) => break (found, found + 2),
                (b'\r', None, _) if !self.complete => return None,
                _ => break (found, found + 1),
            }
        };
        let line = RawLine { bytes: &bytes[self.offset..end], offset: self.offset, number: self.number };
        self.offset = next;
        self.number += breaks;
        Some(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn lines(bytes: &[u8], complete: bool) -> Vec<(&[u8], u64)> {
        Lines::new(bytes, Some(Delimiter::Byte(b',')), 1, complete)
            .map(|line| (line.bytes, line.number))
            .collect()
    }

    #[test]
    fn a_quoted_line_break_stays_and_a_stray_quote_costs_one_line() {
        let expected: [(&[u8], u64); 4] =
            [(b"\"a\r\nb\",1", 1), (b"\"c,2", 3), (b"\"d\",3", 4), (b"5\" pipe,4", 5)];
        assert_eq!(lines(b"\"a\r\nb\",1\r\n\"c,2\r\"d\",3\n5\" pipe,4", true), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]
        #[test]
        fn more_bytes_never_change_a_line_already_found(bytes in prop::collection::vec(prop::sample::select(&b"a,\"\" \r\n"[..]), 0..40)) {
            let whole = lines(&bytes, true);
            for cut in 0..=bytes.len() {
                prop_assert!(whole.starts_with(&lines(&bytes[..cut], false)));
                let mut rest = Lines::new(&bytes, Some(Delimiter::Byte(b',')), 1, true);
                rest.skip_plain(cut);
                prop_assert!(whole.ends_with(&Vec::from_iter(rest.map(|line| (line.bytes, line.number)))));
            }
        }
    }
}
