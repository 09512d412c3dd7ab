//! Keys as bytes, for checkpoints and for [`Runner::save`](crate::Runner::save).
//!
//! No working type is saved as it is. A key is written as the plain data of [`sections`], and read back as a
//! [`SavedKey`], which a [`Restoration`] turns into a working key of the same or of another operator.
//!
//! In format 2 a slot is the live time, the number of keys, and each key's name and sections: the engine's
//! part, the window and the estimator's state. A section is its version, its length and its body. So a
//! reader can pass over a state that it does not know, and each section can change by itself.
//! A key with an [`Undo`](super::key::Undo) is followed by the sections of its earlier self.

mod format1;
#[cfg(test)]
mod fuzz;
mod records;
mod restoration;
mod sections;

use std::borrow::Cow;

use serde::de::Error as _;

use super::key::Key;
use crate::{Operator, codec};
pub(crate) use records::saved_records;
pub(crate) use restoration::{Restoration, Reuse};
use sections::{EngineSection, SavedCounter, SavedJumps, WindowSection};

/// The format in which keys are written.
pub(crate) const FORMAT: u32 = 2;

/// How saved keys are laid out.
#[derive(Clone, Debug)]
pub(crate) enum KeyFormat {
    /// Format 1 has no lengths, so only an `estimator` of the same kind can tell where a state ends.
    One {
        estimator: Box<Operator>,
        version: u32,
    },
    Two,
}

/// A key as it was saved, in any format.
pub(super) struct SavedKey<'a> {
    engine: EngineSection<'static>,
    jumps: SavedJumps,
    future: Option<WindowSection<'static>>,
    passed: Option<i64>,
    counter: Option<SavedCounter>,
    window: WindowSection<'static>,
    /// The estimator's state, and the version of its layout.
    state: Cow<'a, [u8]>,
    version: u32,
    /// The key of its `Undo`, whose times are in the engine's section.
    earlier: Option<Box<SavedKey<'a>>>,
}

impl SavedKey<'_> {
    /// Whether the key's parts have the same columns, as all code that indexes them assumes.
    fn is_consistent(&self) -> bool {
        self.window.is_rectangular()
            && self.engine.fits(&self.window)
            && self
                .future
                .iter()
                .all(|future| future.is_rectangular() && future.values.len() == self.window.values.len())
            && self.earlier.as_ref().is_none_or(|earlier| earlier.is_consistent())
    }
}

fn inconsistent() -> codec::Error {
    codec::Error::custom("a key's parts do not fit one another")
}

/// Appends a slot with these keys.
pub(super) fn write_slot<'a>(
    live_time: i64,
    keys: impl ExactSizeIterator<Item = (&'a str, &'a Key)>,
    operator: &Operator,
    bytes: &mut Vec<u8>,
) {
    codec::encode(&(live_time, keys.len()), bytes);
    for (name, key) in keys {
        codec::encode(name, bytes);
        write_key(key, operator, bytes);
    }
}

/// Calls `take(name, key, live_time)` for each key of the slots in `bytes`.
pub(super) fn read_slots(
    mut bytes: &[u8],
    format: &KeyFormat,
    mut take: impl FnMut(&str, SavedKey<'_>, i64) -> Result<(), codec::Error>,
) -> Result<(), codec::Error> {
    while !bytes.is_empty() {
        let (live_time, count): (i64, usize) = codec::decode(&mut bytes)?;
        for _ in 0..count {
            let name: String = codec::decode(&mut bytes)?;
            let key = match format {
                KeyFormat::One { estimator, version } => {
                    format1::read_key(&mut bytes, estimator, *version, true)?
                }
                KeyFormat::Two => read_key(&mut bytes)?,
            };
            if !key.is_consistent() {
                return Err(inconsistent());
            }
            take(&name, key, live_time)?;
        }
    }
    Ok(())
}

/// A copy of a key. An estimator's state need not be `Clone`, so the copy is made through its bytes.
pub(super) fn duplicate(key: &Key, operator: &Operator) -> Key {
    let mut bytes = Vec::new();
    write_key(key, operator, &mut bytes);
    let saved = read_key(&mut &bytes[..]).expect("these bytes were just written");
    restoration::unchanged(saved, operator).expect("an estimator reads the state that it writes")
}

fn write_key(key: &Key, operator: &Operator, bytes: &mut Vec<u8>) {
    write_section(EngineSection::VERSION, bytes, |bytes| {
        let future = key.window.future.as_ref().map(|future| WindowSection::of(&future.0));
        let jumps = SavedJumps::from(&key.reorder.guard.jumps);
        let counter = key.reorder.queue.counter.as_deref().map(SavedCounter::from);
        codec::encode(&(EngineSection::of(key), jumps, future, key.passed, counter), bytes)
    });
    write_section(WindowSection::VERSION, bytes, |bytes| {
        codec::encode(&WindowSection::of(&key.window), bytes)
    });
    write_section(operator.version(), bytes, |bytes| operator.estimator.save(&key.state, bytes));
    if let Some(undo) = &key.undo {
        write_key(&undo.key, operator, bytes);
    }
}

/// An earlier self has none of its own, so no input can nest deeply.
fn read_key<'a>(bytes: &mut &'a [u8]) -> Result<SavedKey<'a>, codec::Error> {
    let mut key = read_sections(bytes)?;
    if key.engine.undo.is_some() {
        let earlier = read_sections(bytes)?;
        if earlier.engine.undo.is_some() {
            return Err(inconsistent());
        }
        key.earlier = Some(Box::new(earlier));
    }
    Ok(key)
}

fn read_sections<'a>(bytes: &mut &'a [u8]) -> Result<SavedKey<'a>, codec::Error> {
    let (engine, jumps, future, passed, counter): (EngineSection<'_>, _, _, _, _) = match read_section(bytes)?
    {
        (1, mut body) => (codec::decode(&mut body)?, SavedJumps::UNKNOWN, None, None, None),
        (EngineSection::VERSION, mut body) => codec::decode(&mut body)?,
        (version, _) => return Err(later("engine's section", version)),
    };
    let window = match read_section(bytes)? {
        (WindowSection::VERSION, mut body) => codec::decode(&mut body)?,
        (version, _) => return Err(later("window", version)),
    };
    let (version, state) = read_section(bytes)?;
    Ok(SavedKey {
        engine,
        jumps,
        future,
        passed,
        counter,
        window,
        state: state.into(),
        version,
        earlier: None,
    })
}

fn later(section: &str, version: u32) -> codec::Error {
    codec::Error::custom(format_args!(
        "a key's {section} has version {version}, which a later kernelflow wrote"
    ))
}

/// A section's head is its version as a little-endian `u32`, and the length of its body as a `u64`.
fn write_section(version: u32, bytes: &mut Vec<u8>, write_body: impl FnOnce(&mut Vec<u8>)) {
    bytes.extend(version.to_le_bytes());
    bytes.extend(0u64.to_le_bytes());
    let start = bytes.len();
    write_body(bytes);
    let length = (bytes.len() - start) as u64;
    bytes[start - size_of::<u64>()..start].copy_from_slice(&length.to_le_bytes());
}

fn read_section<'a>(bytes: &mut &'a [u8]) -> Result<(u32, &'a [u8]), codec::Error> {
    let cut_short = || codec::Error::custom("a key's section is cut short");
    let (version, rest) = bytes.split_first_chunk().ok_or_else(cut_short)?;
    let (length, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
    let (body, rest) = rest.split_at_checked(u64::from_le_bytes(*length) as usize).ok_or_else(cut_short)?;
    *bytes = rest;
    Ok((u32::from_le_bytes(*version), body))
}
