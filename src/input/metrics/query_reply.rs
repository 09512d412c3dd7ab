//! A saved reply of Prometheus's `/api/v1/query_range` or `/api/v1/query`, as the lines of [`exposition`](super::exposition).

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::iter;

use kernelflow_operators::labels::{METRIC_NAME, write_metric_key};
use serde::Deserialize;

use super::exposition::marked_line;
use super::{DeclaredTypes, name_of_kind};
use crate::limits;

/// How a reply begins, spaces aside: from Prometheus, from VictoriaMetrics, with its keys in other orders, and as an error.
const BEGINNINGS: [&str; 6] = [
    r#"{"status":"success","data":{"result"#,
    r#"{"status":"success","isPartial":"#,
    r#"{"data":{"result":[{"metric":"#,
    r#"{"data":{"result":[{"values":[["#,
    r#"{"data":{"resultType":"#,
    r#"{"status":"error","errorType":"#,
];

#[derive(Deserialize)]
struct Reply {
    data: Option<Data>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    metric: BTreeMap<String, String>,
    /// Each sample's seconds and value. A query of one instant has a single `value`.
    #[serde(default)]
    values: Vec<(f64, String)>,
    value: Option<(f64, String)>,
}

/// Whether a text that has this `start` is a reply. The result is `None` if more bytes would tell.
pub(in crate::input) fn begins(start: &[u8]) -> Option<bool> {
    let compact = Vec::from_iter(start.iter().copied().filter(|byte| !byte.is_ascii_whitespace()));
    if BEGINNINGS.iter().any(|beginning| compact.starts_with(beginning.as_bytes())) {
        return Some(true);
    }
    if BEGINNINGS.iter().any(|beginning| beginning.as_bytes().starts_with(&compact)) {
        None
    } else {
        Some(false)
    }
}

/// A `text` without the comments before its first object, or a code fence around it.
fn without_remarks(text: &[u8]) -> &[u8] {
    let is_remark = |line: &&[u8]| !line.trim_ascii_start().starts_with(b"{");
    let start = text.split_inclusive(|&byte| byte == b'\n').take_while(is_remark).map(<[u8]>::len).sum();
    let text = text[start..].trim_ascii_end();
    text.strip_suffix(b"```").unwrap_or(text)
}

/// The samples of one reply, or of several end to end, a series at a time.
pub(in crate::input) struct ReplyLines {
    series: std::vec::IntoIter<Series>,
    /// The key and the kind of the series that is being read, and its samples that are left.
    key: String,
    kind: &'static str,
    samples: std::vec::IntoIter<(f64, String)>,
    line: io::Cursor<String>,
}

impl ReplyLines {
    pub(in crate::input) fn new(text: impl Read) -> io::Result<Self> {
        let mut json = Vec::new();
        if text.take(limits::QUERY_REPLY_BYTES + 1).read_to_end(&mut json)? as u64 > limits::QUERY_REPLY_BYTES
        {
            return Err(io::Error::other(format!(
                "a reply of Prometheus has at most {} bytes; query shorter ranges",
                limits::QUERY_REPLY_BYTES
            )));
        }
        let mut series = Vec::new();
        for reply in serde_json::Deserializer::from_slice(without_remarks(&json)).into_iter() {
            match reply {
                Ok(Reply { error: Some(error), .. }) => {
                    return Err(io::Error::other(format!("it is Prometheus's refusal of a query: {error}")));
                }
                Ok(Reply { data, .. }) => series.extend(data.into_iter().flat_map(|data| data.result)),
                Err(error) => {
                    return Err(io::Error::other(format!(
                        "it begins as a reply of Prometheus with series does, but: {error}"
                    )));
                }
            }
        }
        Ok(Self {
            series: series.into_iter(),
            key: String::new(),
            kind: "",
            samples: Vec::new().into_iter(),
            line: io::Cursor::default(),
        })
    }

    fn begin(&mut self, Series { mut metric, mut values, value }: Series) {
        let name = metric.remove(METRIC_NAME).unwrap_or_default();
        self.kind = name_of_kind(DeclaredTypes::default().kind(&name));
        self.key.clear();
        // An expression's result has no name, and an aggregate no labels either.
        let name = if name.is_empty() && metric.is_empty() { "value" } else { &name };
        // As a label, the name may have any characters.
        let labels = metric.iter().map(|(name, value)| (&**name, &**value));
        write_metric_key(&mut self.key, "", iter::once((METRIC_NAME, name)).chain(labels));
        values.extend(value);
        self.samples = values.into_iter();
    }
}

impl Read for ReplyLines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = self.line.read(buffer)?;
        while filled < buffer.len() {
            if let Some((seconds, value)) = self.samples.next() {
                let value = value.escape_debug().to_string();
                self.line =
                    io::Cursor::new(marked_line(&self.key, &value, &format!("{seconds:.3}"), self.kind));
                filled += self.line.read(&mut buffer[filled..])?;
            } else if let Some(series) = self.series.next() {
                self.begin(series);
            } else {
                break;
            }
        }
        Ok(filled)
    }
}
