//! A Kafka message as the intake takes it, and as a checkpoint knows it again.

use std::borrow::Cow;

use rdkafka::Message as _;
use rdkafka::message::BorrowedMessage;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::input::infer::NameAsKey;
use crate::input::live::bookmark::Fingerprint;
use crate::input::live::delivery::{Delivery, Message, now};
use crate::input::live::schema_registry;

/// Adds a message with the time that Kafka keeps for it, so that reading it again gives the same record.
/// A tombstone is no record.
pub(super) fn push_message(message: &BorrowedMessage<'_>, delivery: &mut Delivery) {
    let Some(body) = message.payload() else { return };
    let name = key_text(message.key().unwrap_or_default(), body);
    delivery.push(Message {
        body,
        is_oversized: false,
        name: &name,
        name_as_key: if name.is_empty() { NameAsKey::Never } else { NameAsKey::Fallback },
        time: message
            .timestamp()
            .to_millis()
            .and_then(|millis| millis.checked_mul(1_000_000))
            .unwrap_or_else(now),
        number: Some(message.offset() as u64),
    });
}

/// A message's key as text. A producer that frames the `body` for a Schema Registry may frame the key too.
fn key_text<'a>(key: &'a [u8], body: &[u8]) -> Cow<'a, str> {
    if schema_registry::is_framed(body)
        && let Some(text) = schema_registry::key_text(key)
    {
        return text.into();
    }
    match str::from_utf8(key) {
        Ok(text) => text.into(),
        Err(_) => key.escape_ascii().to_string().into(),
    }
}

/// The checksum covers the message's timestamp, its key and its body.
pub(super) fn fingerprint(message: &BorrowedMessage<'_>) -> Fingerprint {
    let timestamp = message.timestamp().to_millis().unwrap_or_default();
    let with_key = xxh3_64_with_seed(message.key().unwrap_or_default(), timestamp as u64);
    let xxh3 = xxh3_64_with_seed(message.payload().unwrap_or_default(), with_key);
    Fingerprint { offset: message.offset(), xxh3 }
}
