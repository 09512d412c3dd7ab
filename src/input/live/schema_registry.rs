//! The framing of Confluent's Schema Registry: a zero byte, the schema's id as a big-endian `u32`, and the payload.
//!
//! A JSON payload can be read without its schema. Avro and Protobuf cannot, and no registry is asked.

use serde::de::IgnoredAny;

/// The schema's id and the payload. No text in UTF-8 starts with a zero byte.
fn split(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (id, payload) = bytes.strip_prefix(&[0])?.split_first_chunk()?;
    Some((u32::from_be_bytes(*id), payload))
}

pub(super) fn is_framed(bytes: &[u8]) -> bool {
    split(bytes).is_some()
}

/// A message without its framing, if it has any. Fails if a framed message holds no JSON object or array. A bare
/// number does not count, because a short Avro payload may look like one.
pub(super) fn unframed(bytes: &[u8]) -> Result<&[u8], String> {
    let Some((id, payload)) = split(bytes) else { return Ok(bytes) };
    let is_structured = matches!(payload.trim_ascii_start().first(), Some(b'{' | b'['));
    if is_structured && serde_json::from_slice::<IgnoredAny>(payload).is_ok() {
        return Ok(payload);
    }
    Err(format!(
        "it starts like a Schema Registry message with the schema id {id}, and holds no JSON object; Avro and Protobuf cannot be read"
    ))
}

/// The text of a framed key that is JSON. A string loses its quotes.
#[cfg(feature = "kafka")]
pub(super) fn key_text(key: &[u8]) -> Option<String> {
    let (_, payload) = split(key)?;
    match serde_json::from_slice(payload).ok()? {
        serde_json::Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}
