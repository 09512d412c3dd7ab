//! Prometheus's text format, and that of OpenMetrics: `name{label="value"} number [time]`.
//!
//! A metric's type is in a comment above its samples, but workers parse chunks of lines apart from one another. So
//! [`MarkedLines`] first ends each sample with its kind.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

use kernelflow_operators::labels::{METRIC_NAME, split_unescaped, unescape, write_metric_key};

use super::types::MetricType;
use super::{COLUMNS, DeclaredTypes, name_of_kind};
use crate::limits;

/// What comes between a sample and its kind.
const KIND_MARK: &str = "\t#";

/// Whether a text's first line that is not some other comment begins so. The result is `None` if more bytes would tell.
pub(in crate::input) fn begins(line: &[u8]) -> Option<bool> {
    if line.starts_with(b"#") {
        let is_declaration = line.starts_with(b"# HELP ") || line.starts_with(b"# TYPE ");
        return is_declaration.then_some(true);
    }
    let name = line.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || b"_:".contains(&byte)).count();
    match line[name..].split_first() {
        None => None,
        Some((b'{', label)) if name > 0 => {
            let quote = label.iter().position(|byte| b"\"\n".contains(byte))?;
            Some(label[quote] == b'"' && label[..quote].ends_with(b"="))
        }
        Some(_) => Some(false),
    }
}

/// A text whose samples have been given their kinds.
pub(in crate::input) struct MarkedLines<R> {
    text: BufReader<R>,
    types: DeclaredTypes,
    line: Vec<u8>,
    /// How much of the line has been read.
    taken: usize,
}

impl<R: Read> MarkedLines<R> {
    pub(in crate::input) fn new(text: R) -> Self {
        Self { text: BufReader::new(text), types: DeclaredTypes::default(), line: Vec::new(), taken: 0 }
    }

    fn next_line(&mut self) -> io::Result<()> {
        self.line.clear();
        self.taken = 0;
        self.text.by_ref().take(limits::LINE_BYTES as u64 + 2).read_until(b'\n', &mut self.line)?;
        let Ok(text) = str::from_utf8(self.line.trim_ascii()) else { return Ok(()) };
        if let Some(comment) = text.strip_prefix('#') {
            let mut words = comment.split_whitespace().map(|word| word.trim_matches('"'));
            match [words.next(), words.next(), words.next()] {
                [Some("TYPE"), Some(family), Some("counter")] => {
                    self.types.declare(family, MetricType::Counter)
                }
                [Some("TYPE"), Some(family), Some("gauge")] => self.types.declare(family, MetricType::Gauge),
                [Some("TYPE"), Some(family), Some("histogram" | "summary")] => {
                    self.types.declare(family, MetricType::Distribution)
                }
                _ => {}
            }
        } else if !text.is_empty() {
            let name = parse_sample(text).map(|sample| sample.name).unwrap_or_default();
            let end = if self.line.ends_with(b"\n") { "\n" } else { "" };
            self.line = [text, KIND_MARK, name_of_kind(self.types.kind(&name)), end].concat().into_bytes();
        }
        Ok(())
    }
}

impl<R: Read> Read for MarkedLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        // A pipe may have no more for now, so only the first line is waited for.
        while filled < buffer.len() && (filled == 0 || self.text.buffer().contains(&b'\n')) {
            if self.taken == self.line.len() {
                self.next_line()?;
            }
            let length = (&self.line[self.taken..]).read(&mut buffer[filled..])?;
            if length == 0 {
                break;
            }
            self.taken += length;
            filled += length;
        }
        Ok(filled)
    }
}

/// A marked line for one sample.
pub(super) fn marked_line(key: &str, value: &str, seconds: &str, kind: &str) -> String {
    format!("{key} {value} {seconds}{KIND_MARK}{kind}\n")
}

struct Sample<'a> {
    name: Cow<'a, str>,
    labels: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    value: &'a str,
    time: &'a str,
}

/// Calls `field` with the name and the text of each of the [`COLUMNS`] of a marked line.
pub(in crate::input) fn fields<'a>(
    line: &'a str,
    field: &mut dyn FnMut(&str, Cow<'a, str>),
) -> Result<(), String> {
    let parsed = line.rsplit_once(KIND_MARK).and_then(|(sample, kind)| Some((parse_sample(sample)?, kind)));
    let (Sample { name, mut labels, value, time }, kind) =
        parsed.ok_or(r#"it is not of the form name{label="value"} number time"#)?;
    labels.sort();
    let mut key = String::new();
    write_metric_key(&mut key, &name, labels.iter().map(|(name, value)| (&**name, &**value)));
    // Infinities are legal samples, which nothing can learn from.
    let value = if value.parse().is_ok_and(f64::is_infinite) { "" } else { value };
    for (name, cell) in COLUMNS.into_iter().zip([key.into(), time.into(), value.into(), kind.into()]) {
        field(name, cell);
    }
    Ok(())
}

fn parse_sample(line: &str) -> Option<Sample<'_>> {
    let (name, rest) = line.split_at(line.find(['{', ' ', '\t'])?);
    let mut sample = Sample { name: name.into(), labels: Vec::new(), value: "", time: "" };
    let mut rest = rest.trim_start();
    if let Some(labels) = rest.strip_prefix('{') {
        rest = parse_labels(labels, &mut sample)?;
    }
    // OpenMetrics may add an exemplar after a hash.
    let mut words = rest.split('#').next()?.split_whitespace();
    sample.value = words.next()?;
    sample.time = words.next().unwrap_or_default();
    (words.next().is_none() && (!sample.name.is_empty() || !sample.labels.is_empty())).then_some(sample)
}

/// Parses up to the closing brace, and returns what follows. A name that has dots or the like is in quotes, and the metric's own stands alone.
fn parse_labels<'a>(mut rest: &'a str, sample: &mut Sample<'a>) -> Option<&'a str> {
    loop {
        rest = rest.trim_start_matches([' ', '\t', ',']);
        if let Some(after) = rest.strip_prefix('}') {
            return Some(after);
        }
        let (name, after) = match rest.strip_prefix('"') {
            Some(quoted) => split_unescaped(quoted, b'"')?,
            None => rest.split_at(rest.find(['=', ' '])?),
        };
        let Some(value) = after.trim_start().strip_prefix('=') else {
            (sample.name, rest) = (unescape(name), after);
            if name.is_empty() {
                return None;
            }
            continue;
        };
        let (value, after) = split_unescaped(value.trim_start().strip_prefix('"')?, b'"')?;
        if name == METRIC_NAME {
            sample.name = unescape(value);
        } else {
            sample.labels.push((unescape(name), unescape(value)));
        }
        rest = after;
    }
}
