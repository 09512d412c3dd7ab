//! A message's text: its syntax, its header, and the shape of each of its lines.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash, Hasher};
use std::io::Read;

use memchr::{memchr, memchr2, memchr2_iter};
use serde::de::IgnoredAny;

use super::PostSyntax;
use crate::input::InputOptions;
use crate::input::cells::DecimalMark;
use crate::input::infer::Sample;
use crate::input::json_array::{ArrayLines, starts_array};
use crate::input::options::HeaderLine;
use crate::input::syntax::{Delimiter, Line, Lines, Syntax, is_comment};
use crate::limits;

/// Of a body's first lines, so many show its syntax.
const TELLING: usize = 9;

pub(super) struct Body<'a> {
    /// One record to a line.
    text: Cow<'a, [u8]>,
    pub(super) syntax: Syntax,
    header: Option<&'a str>,
    /// The offset and number of the first line of data.
    start: (usize, u64),
}

impl<'a> Body<'a> {
    pub(super) fn new(
        bytes: &'a [u8],
        stated: Option<PostSyntax>,
        options: &InputOptions,
    ) -> Result<Self, String> {
        if bytes.len() > limits::MESSAGE_BYTES {
            return Err(format!("it is larger than the limit of {} bytes", limits::MESSAGE_BYTES));
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let plain = |syntax, text| Self { text, syntax, header: None, start: (0, 1) };
        let body = match stated.unwrap_or_else(|| guess(bytes)) {
            PostSyntax::JsonLines => plain(Syntax::Json, json_lines(bytes)),
            PostSyntax::LineProtocol => plain(Syntax::LineProtocol, bytes.into()),
            PostSyntax::Csv => Self::table(bytes, stated.is_some(), options)?,
        };
        let limit = limits::MESSAGE_LINES;
        if body.text.len() > limit && Lines::new(&body.text, None, 1, true).nth(limit).is_some() {
            return Err(format!("it has more lines than the limit of {limit}"));
        }
        Ok(body)
    }

    /// Rows under a header on the first line, or bare values.
    fn table(bytes: &'a [u8], stated: bool, options: &InputOptions) -> Result<Self, String> {
        let mut lines = Lines::new(bytes, None, 1, true);
        let first = lines.by_ref().find(|line| !is_remark(line.bytes)).map_or(&[][..], |line| line.bytes);
        let first = str::from_utf8(first).map_err(|_| "it is not UTF-8 text")?;
        let is_number = |cell: &str| cell.replace(',', ".").trim().parse::<f64>().is_ok();
        let decimal_commas = options.decimal == Some(DecimalMark::Comma);
        let count = |delimiter: &Delimiter| first.bytes().filter(|&byte| delimiter.separates(byte)).count();
        let usual = [b'|', b'\t', b';', b','].map(Delimiter::Byte).into_iter().max_by_key(count);
        let delimiter = (options.delimiter.into_iter().chain(usual))
            .find(|delimiter| count(delimiter) > 0 && !(decimal_commas && is_number(first)))
            .unwrap_or(Delimiter::None);
        let (width, alone) = if delimiter == Delimiter::None {
            (1, bytes[lines.position().0..].trim_ascii().is_empty() && !stated)
        } else {
            (cells(first, delimiter)?.len(), false)
        };
        let headless = options.header == Some(HeaderLine::None)
            || (width == 1 && (alone || first.is_empty() || is_number(first)));
        Ok(Self {
            text: bytes.into(),
            syntax: Syntax::Delimited { delimiter, width, fewest: width },
            header: (!headless).then_some(first),
            start: if headless { (0, 1) } else { lines.position() },
        })
    }

    pub(super) fn header_has(&self, names: &[String]) -> bool {
        let cells = self
            .header
            .zip(self.syntax.delimiter())
            .and_then(|(header, delimiter)| cells(header, delimiter).ok());
        cells.iter().flatten().any(|cell| names.iter().any(|name| name.eq_ignore_ascii_case(cell)))
    }

    /// Its lines of data, and the number of the first.
    pub(super) fn rows(&self) -> (&[u8], u64) {
        (&self.text[self.start.0..], self.start.1)
    }

    /// Of some of those lines.
    pub(super) fn sample(&self, rows: &[u8], options: &InputOptions) -> Result<Sample, String> {
        let names = match (self.syntax, self.header) {
            (Syntax::Delimited { delimiter, .. }, Some(header)) => cells(header, delimiter)?,
            (Syntax::Delimited { width: 1, .. }, None) => vec!["value".into()],
            (Syntax::Delimited { width, .. }, None) => {
                (1..=width).map(|at| format!("column{at}").into()).collect()
            }
            _ => Vec::new(),
        };
        let names = names.iter().map(|name| name.trim().to_owned()).collect();
        Sample::of_message(self.syntax, names, self.header.is_some(), rows, options)
            .map_err(|doubt| doubt.to_string())
    }

    /// A hash that two lines share if one layout reads both: they have the same fields, with the
    /// same kinds of thing in them. A table has the shape of its header and its first row.
    pub(super) fn shape(&self, line: Line<'_>, state: &impl BuildHasher) -> Result<u64, String> {
        let (mut hasher, text) = (state.build_hasher(), String::from_utf8_lossy(line.bytes));
        if let Syntax::Delimited { delimiter, width, .. } = self.syntax {
            (self.header, width, delimiter).hash(&mut hasher);
            text.as_bytes()
                .split(|&byte| delimiter.separates(byte))
                .for_each(|cell| hasher.write_u8(kind(cell)));
        } else {
            hasher.write_u8((self.syntax == Syntax::Json).into());
            self.syntax.fields(&text, &mut |name, cell| (name, kind(cell.as_bytes())).hash(&mut hasher))?;
        }
        Ok(hasher.finish())
    }
}

/// Tells apart an empty cell, a word, a number, a date, and epochs in each unit.
fn kind(cell: &[u8]) -> u8 {
    let cell = cell.strip_prefix(b"\"").unwrap_or(cell).trim_ascii_start();
    let digits = cell.iter().take_while(|byte| byte.is_ascii_digit()).count();
    match (digits, cell.get(digits)) {
        (0, None) => 0,
        (0, Some(b'-' | b'+' | b'.')) | (1..8, None | Some(b'.' | b',' | b'e' | b'E' | b'"')) => 1,
        (0, _) => 2,
        (1..8, _) => 3,
        _ => digits.min(20) as u8,
    }
}

fn cells(line: &str, delimiter: Delimiter) -> Result<Vec<Cow<'_, str>>, String> {
    let mut cells = Vec::new();
    delimiter.split(line, &mut cells).map_err(|problem| format!("in its first line, {problem}"))?;
    Ok(cells)
}

/// A blank line or a comment.
pub(super) fn is_remark(line: &[u8]) -> bool {
    match line.trim_ascii_start().first() {
        Some(b'#' | b'/' | b'`') => str::from_utf8(line).is_ok_and(is_comment),
        first => first.is_none(),
    }
}

fn guess(bytes: &[u8]) -> PostSyntax {
    if matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'[')) {
        return PostSyntax::JsonLines;
    }
    let (mut lines, mut objects, mut points) = (0, 0, 0);
    for Line { bytes, .. } in
        Lines::new(bytes, None, 1, true).filter(|line| !is_remark(line.bytes)).take(TELLING)
    {
        lines += 1;
        objects += usize::from(bytes.trim_ascii_start().starts_with(b"{"));
        points += usize::from(memchr(b' ', bytes).is_some_and(|space| bytes[space..].contains(&b'=')));
    }
    match (2 * objects >= lines.max(1), 2 * points >= lines.max(1)) {
        (true, _) => PostSyntax::JsonLines,
        (_, true) => PostSyntax::LineProtocol,
        _ => PostSyntax::Csv,
    }
}

/// Puts each item of an array, or one object that is spread over lines, on a line of its own.
fn json_lines(bytes: &[u8]) -> Cow<'_, [u8]> {
    let trimmed = bytes.trim_ascii();
    let is_one_value = || serde_json::from_slice::<IgnoredAny>(trimmed).is_ok();
    let mut text = Vec::new();
    if starts_array(trimmed) || (trimmed.starts_with(b"[") && is_one_value()) {
        ArrayLines::new(trimmed).read_to_end(&mut text).expect("reading from memory cannot fail");
    } else if memchr2(b'\n', b'\r', trimmed).is_some() && is_one_value() {
        text.extend_from_slice(trimmed);
        memchr2_iter(b'\n', b'\r', trimmed).for_each(|at| text[at] = b' ');
    } else {
        return bytes.into();
    }
    text.into()
}
