//! The binary encoding of saved state and spilled records. Nothing else names `bincode`.

use bincode::Options;
use serde::de::DeserializeSeed;
use serde::{Deserialize, Serialize};

pub(crate) use bincode::Error;

/// Appends `value` to `bytes`.
pub(crate) fn encode<T: Serialize + ?Sized>(value: &T, bytes: &mut Vec<u8>) {
    bincode::options().serialize_into(bytes, value).expect("state is plain data, which always serializes");
}

pub(crate) fn to_bytes<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(value, &mut bytes);
    bytes
}

/// Takes a value off the front of `bytes`. A damaged length cannot ask for more than they hold.
pub(crate) fn decode<T: for<'de> Deserialize<'de>>(bytes: &mut &[u8]) -> Result<T, Error> {
    bincode::options().with_limit(bytes.len() as u64).deserialize_from(bytes)
}

/// Like [`decode`], for a value whose type only the `seed` knows.
pub(crate) fn decode_with<'de, S: DeserializeSeed<'de>>(
    seed: S,
    bytes: &mut &[u8],
) -> Result<S::Value, Error> {
    bincode::options().with_limit(bytes.len() as u64).deserialize_from_seed(seed, bytes)
}
