//! A message's text: its syntax, its header, and the shape of each of its lines.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash, Hasher};
use std::io::Read;

use memchr::{memchr, memchr2, memchr2_iter};
use serde::de::IgnoredAny;

use super::PostSyntax;
use super::delivery::Message;
use crate::input::InputOptions;
use crate::input::cells::{DecimalMark, flag, letter_flag};
use crate::input::infer::RowSample;
use crate::input::json_array::{ArrayLines, starts_array};
use crate::input::options::HeaderLine;
use crate::input::syntax::{Delimiter, Lines, RawLine, SYNTAX_PROBE_LINES, Syntax, is_comment};
use crate::input::unwrapping::Wrapping;
use crate::limits;

/// The delimiters that a message may use without saying so. In a tie, the later one wins.
const USUAL_DELIMITERS: [u8; 4] = *b"|\t;,";

pub(super) struct Body<'a> {
    /// The message's text, with one record to a line.
    text: Cow<'a, [u8]>,
    pub(super) syntax: Syntax,
    header: Option<&'a str>,
    /// The offset and the number of the first line of data.
    data_offset: usize,
    pub(super) data_line: u64,
}

impl<'a> Body<'a> {
    /// `stated` is the syntax that the sender named, if any.
    pub(super) fn new(
        message: Message<'a>,
        stated: Option<PostSyntax>,
        options: &InputOptions,
    ) -> Result<Self, String> {
        let bytes = message.body;
        if message.is_oversized || bytes.len() > limits::MESSAGE_BYTES {
            return Err(format!("it is larger than the limit of {} bytes", limits::MESSAGE_BYTES));
        }
        let bytes = super::schema_registry::unframed(bytes)?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let plain = |syntax, text| Self { text, syntax, header: None, data_offset: 0, data_line: 1 };
        let metrics = if stated.is_none_or(|stated| stated == PostSyntax::JsonLines) {
            metric_lines(bytes)?
        } else {
            None
        };
        let body = match stated.unwrap_or_else(|| guess_syntax(bytes)) {
            _ if let Some(lines) = metrics => plain(Syntax::Metrics, lines.into()),
            PostSyntax::JsonLines => plain(Syntax::Json, json_lines(bytes)),
            PostSyntax::LineProtocol | PostSyntax::Influx(_) => plain(Syntax::LineProtocol, bytes.into()),
            PostSyntax::Csv => Self::table(bytes, stated.is_some(), options)?,
        };
        let limit = limits::MESSAGE_LINES;
        if body.text.len() > limit && Lines::new(&body.text, None, 1, true).nth(limit).is_some() {
            return Err(format!("it has more lines than the limit of {limit}"));
        }
        Ok(body)
    }

    /// Rows under a header on the first line, or bare values.
    fn table(bytes: &'a [u8], is_stated: bool, options: &InputOptions) -> Result<Self, String> {
        let mut lines = Lines::new(bytes, None, 1, true);
        let first =
            lines.by_ref().find(|line| !is_blank_or_comment(line.bytes)).map_or(&[][..], |line| line.bytes);
        let first = str::from_utf8(first).map_err(|_| "it is not UTF-8 text")?;
        let delimiter = choose_delimiter(first, options);
        let width = if delimiter == Delimiter::None { 1 } else { cells(first, delimiter)?.len() };
        // A message that is one word, such as `on`, is a value.
        let is_lone_word =
            delimiter == Delimiter::None && !is_stated && bytes[lines.position().0..].trim_ascii().is_empty();
        let is_bare_value = width == 1 && (is_lone_word || first.is_empty() || is_number(first));
        let has_header = options.header != Some(HeaderLine::None) && !is_bare_value;
        let (data_offset, data_line) = if has_header { lines.position() } else { (0, 1) };
        Ok(Self {
            text: bytes.into(),
            syntax: Syntax::Delimited { delimiter, width, fewest: width },
            header: has_header.then_some(first),
            data_offset,
            data_line,
        })
    }

    pub(super) fn header_has_any(&self, names: &[String]) -> bool {
        let (Some(header), Some(delimiter)) = (self.header, self.syntax.delimiter()) else { return false };
        let cells = cells(header, delimiter).unwrap_or_default();
        cells.iter().any(|cell| names.iter().any(|name| name.eq_ignore_ascii_case(cell)))
    }

    /// The text below the header.
    pub(super) fn rows(&self) -> &[u8] {
        &self.text[self.data_offset..]
    }

    /// The lines of [`rows`](Self::rows) that are neither blank nor comments.
    pub(super) fn lines(&self) -> impl Iterator<Item = RawLine<'_>> {
        Lines::new(self.rows(), self.syntax.delimiter(), self.data_line, true)
            .filter(|line| !is_blank_or_comment(line.bytes))
    }

    /// A sample of `rows`, which are some of the body's own.
    pub(super) fn sample(&self, rows: &[u8], options: &InputOptions) -> Result<RowSample, String> {
        let names = match (self.syntax, self.header) {
            (Syntax::Delimited { delimiter, .. }, Some(header)) => cells(header, delimiter)?,
            (Syntax::Delimited { width: 1, .. }, None) => vec!["value".into()],
            (Syntax::Delimited { width, .. }, None) => {
                (1..=width).map(|at| format!("column{at}").into()).collect()
            }
            _ => Vec::new(),
        };
        let names = names.iter().map(|name| name.trim().to_owned()).collect();
        RowSample::of_message(self.syntax, names, self.header.is_some(), rows, options)
            .map_err(|error| error.to_string())
    }

    /// A hash that two lines share if one layout reads both: they have the same fields, with the
    /// same kinds of thing in them. A table has the shape of its header and its first row.
    pub(super) fn shape(&self, line: RawLine<'_>, state: &impl BuildHasher) -> Result<u64, String> {
        let mut hasher = state.build_hasher();
        let text = String::from_utf8_lossy(line.bytes);
        if let Syntax::Delimited { delimiter, width, .. } = self.syntax {
            (self.header, width, delimiter).hash(&mut hasher);
            for cell in text.as_bytes().split(|&byte| delimiter.separates(byte)) {
                hasher.write_u8(cell_class(cell));
            }
        } else {
            hasher.write_u8((self.syntax == Syntax::Json).into());
            self.syntax
                .fields(&text, &mut |name, cell| (name, cell_class(cell.as_bytes())).hash(&mut hasher))?;
        }
        Ok(hasher.finish())
    }
}

/// The delimiter that the options name if a table's `first` line has it, or else the commonest usual one.
fn choose_delimiter(first: &str, options: &InputOptions) -> Delimiter {
    if options.decimal == Some(DecimalMark::Comma) && is_number(first) {
        return Delimiter::None;
    }
    let count = |delimiter: &Delimiter| first.bytes().filter(|&byte| delimiter.separates(byte)).count();
    let commonest = USUAL_DELIMITERS.map(Delimiter::Byte).into_iter().max_by_key(count);
    options
        .delimiter
        .into_iter()
        .chain(commonest)
        .find(|delimiter| count(delimiter) > 0)
        .unwrap_or(Delimiter::None)
}

fn is_number(cell: &str) -> bool {
    cell.replace(',', ".").trim().parse::<f64>().is_ok()
}

/// Tells apart an empty cell (0), a number (1), a word (2), a date (3), a flag (4), and epochs in each unit (their digits).
fn cell_class(cell: &[u8]) -> u8 {
    let cell = cell.strip_prefix(b"\"").unwrap_or(cell).trim_ascii_start();
    let digits = cell.iter().take_while(|byte| byte.is_ascii_digit()).count();
    match (digits, cell.get(digits)) {
        (0, None) => 0,
        (0, Some(b'-' | b'+' | b'.')) | (1..8, None | Some(b'.' | b',' | b'e' | b'E' | b'"')) => 1,
        (0, _) if str::from_utf8(cell).is_ok_and(|word| flag(word).or(letter_flag(word)).is_some()) => 4,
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

pub(super) fn is_blank_or_comment(line: &[u8]) -> bool {
    match line.trim_ascii_start().first() {
        Some(b'#' | b'/' | b'`') => str::from_utf8(line).is_ok_and(is_comment),
        first => first.is_none(),
    }
}

/// A body's samples, if it is Prometheus's text or its reply to a query.
fn metric_lines(bytes: &[u8]) -> Result<Option<Vec<u8>>, String> {
    let (wrapping, _) = Wrapping::probe(&mut &bytes[..]).expect("reading from memory cannot fail");
    if !matches!(wrapping, Wrapping::Exposition | Wrapping::QueryReply) {
        return Ok(None);
    }
    let mut lines = Vec::new();
    // Each of a reply's samples repeats its labels.
    let most = 4 * limits::MESSAGE_BYTES;
    let read = wrapping.unwrap(bytes).and_then(|text| text.take(most as u64 + 1).read_to_end(&mut lines));
    if read.map_err(|error| error.to_string())? > most {
        return Err(format!("with their labels, its samples have more than the limit of {most} bytes"));
    }
    Ok(Some(lines))
}

fn guess_syntax(bytes: &[u8]) -> PostSyntax {
    if matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'[')) {
        return PostSyntax::JsonLines;
    }
    let mut lines = 0;
    let mut objects = 0;
    let mut points = 0;
    let first_lines = Lines::new(bytes, None, 1, true).filter(|line| !is_blank_or_comment(line.bytes));
    for RawLine { bytes, .. } in first_lines.take(SYNTAX_PROBE_LINES) {
        lines += 1;
        objects += usize::from(bytes.trim_ascii_start().starts_with(b"{"));
        points += usize::from(memchr(b' ', bytes).is_some_and(|space| bytes[space..].contains(&b'=')));
    }
    if 2 * objects >= lines.max(1) {
        PostSyntax::JsonLines
    } else if 2 * points >= lines.max(1) {
        PostSyntax::LineProtocol
    } else {
        PostSyntax::Csv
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
        for at in memchr2_iter(b'\n', b'\r', trimmed) {
            text[at] = b' ';
        }
    } else {
        return bytes.into();
    }
    text.into()
}
