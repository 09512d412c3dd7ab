//! The fields of a Protocol Buffers message, one at a time.
//!
//! Two bytes on the wire can be a hundred in a decoded struct, so a request is walked before, or instead of, being decoded whole.

use prost::encoding::{WireType, decode_key, decode_varint};

use super::MetricsError;

const GROUP: &str = "it has a group";

pub(super) enum Wire<'a> {
    Varint(u64),
    Fixed64(u64),
    Fixed32,
    /// A string, or a nested message.
    Bytes(&'a [u8]),
}

pub(super) fn malformed(problem: impl std::fmt::Display) -> MetricsError {
    MetricsError::Malformed(format!(
        "the body is not the Protocol Buffers message that this route takes: {problem}"
    ))
}

/// Takes the next field off a `message`, with its number. The result is `None` at the end.
#[inline(always)]
pub(super) fn next_field<'a>(message: &mut &'a [u8]) -> Result<Option<(u32, Wire<'a>)>, &'static str> {
    const CUT_SHORT: &str = "a field is cut short";
    if message.is_empty() {
        return Ok(None);
    }
    // Most fields are short strings or messages with low numbers, whose key and length take a byte each.
    if let [key @ 8..0x80, length @ ..0x80, ref rest @ ..] = **message
        && key & 7 == WireType::LengthDelimited as u8
        && let Some((bytes, rest)) = rest.split_at_checked(length.into())
    {
        *message = rest;
        return Ok(Some((u32::from(key >> 3), Wire::Bytes(bytes))));
    }
    let (number, wire_type) = decode_key(message).map_err(|_| "a field has no valid number and type")?;
    let value = match wire_type {
        WireType::Varint => Wire::Varint(decode_varint(message).map_err(|_| CUT_SHORT)?),
        WireType::SixtyFourBit => {
            let (bytes, rest) = message.split_first_chunk().ok_or(CUT_SHORT)?;
            *message = rest;
            Wire::Fixed64(u64::from_le_bytes(*bytes))
        }
        WireType::ThirtyTwoBit => message.split_off(..4).map(|_| Wire::Fixed32).ok_or(CUT_SHORT)?,
        WireType::LengthDelimited => {
            let length = decode_varint(message).map_err(|_| CUT_SHORT)?;
            Wire::Bytes(message.split_off(..length as usize).ok_or(CUT_SHORT)?)
        }
        WireType::StartGroup | WireType::EndGroup => return Err(GROUP),
    };
    Ok(Some((number, value)))
}

/// An upper bound on the messages that are nested in a `message`, down to so many `levels`.
pub(super) fn count_nested(mut message: &[u8], levels: usize) -> usize {
    let mut count = 0;
    loop {
        match next_field(&mut message) {
            Ok(Some((_, Wire::Bytes(inner)))) => {
                count += 1 + if levels > 1 { count_nested(inner, levels - 1) } else { 0 }
            }
            Ok(Some(_)) => {}
            // A decoder passes over a group, so anything may follow.
            Err(GROUP) => return count + message.len() / 2,
            Ok(None) | Err(_) => return count,
        }
    }
}
