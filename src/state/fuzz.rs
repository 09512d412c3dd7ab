//! A key file's frames. `engine/snapshot/fuzz.rs` has the keys within them.

use std::fs;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use super::{KeyWriter, is_damage};
use crate::fuzzing::{BINCODE_TOKENS, edited, edits, fuzz, within_memory};

#[test]
fn a_key_file_gives_the_slots_that_were_written_or_is_called_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("keys-0-0");
    let slots = btree_map(0..1024usize, vec(any::<u8>(), 0..30), 1..5);
    fuzz((slots, edits(BINCODE_TOKENS), 1..3usize), |(slots, edits, workers)| {
        let mut writer = KeyWriter::create(folder.path(), 0, 0).unwrap();
        for (&slot, body) in &slots {
            writer.write(slot, 1, body).unwrap();
        }
        let (mut described, _) = writer.finish().unwrap();
        let written = fs::read(&path).unwrap();
        let damaged = edited(&written, &edits);
        let is_wanted = |slot: usize| slot.is_multiple_of(workers);
        let wanted =
            Vec::from_iter(slots.into_iter().filter(|(slot, _)| is_wanted(*slot)).map(|(_, body)| body));

        for bytes in [&written, &damaged] {
            fs::write(&path, bytes).unwrap();
            // With the right length, the damage gets as far as the frames.
            described.bytes = bytes.len() as u64;
            let mut bodies = Vec::new();
            let take = |body: &[u8]| {
                bodies.push(body.to_vec());
                Ok(())
            };
            match within_memory(bytes.len(), || described.read(folder.path(), is_wanted, take)) {
                // Only a worker that passes over a slot may miss damage in it.
                Ok(()) => assert!(bodies == wanted && (*bytes == written || workers > 1)),
                Err(error) => assert!(is_damage(&error) && *bytes != written, "{error}"),
            }
        }
    });
}
