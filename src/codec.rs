//! The binary encoding of saved state and spilled records. Nothing else names `bincode`.

use bincode::Options;
use serde::{Deserialize, Serialize};

pub(crate) use bincode::Error;

/// The version of all that is stored but an estimator's own state: the state folder, its manifest,
/// and what the engine keeps for a key.
pub(crate) const FORMAT: u32 = 1;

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
