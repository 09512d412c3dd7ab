//! The bodies of a segment's frames, in each of the log's formats.

use serde::de::DeserializeOwned;

use super::{format1, format2};
use crate::codec;
use crate::input::{ColumnNames, IdempotencyCache, KeyDigest, LogEntry, Receipt};

/// A segment's format. In every format, the opening's body begins with this number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    One = 1,
    Two = 2,
}

impl Format {
    /// The only format that is written.
    pub(super) const CURRENT: Self = Self::Two;

    fn from_number(number: u32) -> Result<Self, DecodeError> {
        match number {
            0 => Err(DecodeError::Invalid("there is no format 0".into())),
            1 => Ok(Self::One),
            2 => Ok(Self::Two),
            later => Err(DecodeError::LaterVersion(format!("format {later}"))),
        }
    }
}

/// Why a frame with a good checksum cannot be used.
#[derive(Debug)]
pub(super) enum DecodeError {
    /// No version writes such a frame. The text says what is wrong.
    Invalid(String),
    /// The frame holds something that only a later version knows. The text names it.
    LaterVersion(String),
}

impl From<serde_json::Error> for DecodeError {
    fn from(error: serde_json::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}

pub(super) fn encode_opening(columns: &ColumnNames, cache: &IdempotencyCache, body: &mut Vec<u8>) {
    codec::encode(&(Format::CURRENT as u32), body);
    codec::encode(&format2::Opening::new(columns, cache), body);
}

pub(super) fn encode_entry(entry: &LogEntry, body: &mut Vec<u8>) {
    codec::encode(&format2::Entry::new(entry), body);
}

/// What a segment's first frame holds.
pub(super) struct Opening {
    pub(super) format: Format,
    /// The columns of the segment's records, which format 1 does not name.
    pub(super) columns: Option<ColumnNames>,
    /// The receipts that were remembered when the segment was begun.
    pub(super) receipts: Vec<(KeyDigest, Receipt)>,
}

pub(super) fn decode_opening(mut body: &[u8]) -> Result<Opening, DecodeError> {
    let format = Format::from_number(decode(&mut body)?)?;
    Ok(match format {
        Format::One => Opening {
            format,
            columns: None,
            receipts: decode::<format1::Opening>(&mut body)?.into_receipts(),
        },
        Format::Two => {
            let (columns, receipts) = decode::<format2::Opening<'_>>(&mut body)?.into_parts();
            Opening { format, columns: Some(columns), receipts }
        }
    })
}

pub(super) fn decode_entry(format: Format, mut body: &[u8]) -> Result<LogEntry, DecodeError> {
    match format {
        Format::One => decode::<format1::Entry>(&mut body)?.into_log_entry(),
        Format::Two => decode::<format2::Entry<'_>>(&mut body)?.into_log_entry(),
    }
}

fn decode<T: DeserializeOwned>(body: &mut &[u8]) -> Result<T, DecodeError> {
    codec::decode(body).map_err(|error| DecodeError::Invalid(error.to_string()))
}
