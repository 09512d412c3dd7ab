//! Turns the formats that do not have one whole record on each line into ones that do.

use std::io::{self, BufReader, Read};

use super::json_array::{ArrayLines, starts_array};
use super::metrics::exposition::{self, MarkedLines};
use super::metrics::query_reply::{self, ReplyLines};

/// The most that is looked at. Comments may come first.
const PROBE_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wrapping {
    None,
    JsonArray,
    Exposition,
    QueryReply,
}

impl Wrapping {
    /// What the first bytes of a `text` show, and those bytes. It takes one at a time, since a pipe may have no more for now.
    pub(super) fn probe(text: &mut impl Read) -> io::Result<(Self, Vec<u8>)> {
        let mut start = Vec::new();
        // Where the text begins that follows any comments and code fence.
        let mut first = 0;
        while start.len() < PROBE_BYTES && text.by_ref().take(1).read_to_end(&mut start)? > 0 {
            let rest = start[first..].trim_ascii_start();
            let (found, wrapping) = match rest.first() {
                None => continue,
                Some(b'[') if first == 0 => {
                    ((rest.trim_ascii().len() > 1).then(|| starts_array(rest)), Self::JsonArray)
                }
                Some(b'{') => (query_reply::begins(rest), Self::QueryReply),
                Some(b'`') => (None, Self::None),
                Some(_) => (exposition::begins(rest), Self::Exposition),
            };
            if let Some(is_wrapped) = found {
                return Ok((if is_wrapped { wrapping } else { Self::None }, start));
            }
            if matches!(rest.first(), Some(b'#' | b'`')) && matches!(rest.last(), Some(b'\n' | b'\r')) {
                first = start.len();
            }
        }
        Ok((Self::None, start))
    }

    pub(super) fn unwrap<'a>(self, text: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
        Ok(match self {
            Self::None => Box::new(text),
            Self::JsonArray => Box::new(ArrayLines::new(text)),
            Self::Exposition => Box::new(MarkedLines::new(text)),
            Self::QueryReply => Box::new(ReplyLines::new(text)?),
        })
    }
}

/// A `text` with a record on each line.
pub(super) fn as_lines(text: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
    let mut text = BufReader::new(text);
    let (wrapping, start) = Wrapping::probe(&mut text)?;
    wrapping.unwrap(io::Cursor::new(start).chain(text))
}
