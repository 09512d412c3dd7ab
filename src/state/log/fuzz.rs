//! A log's segments, and the entries within their frames, in both formats.

use std::fs;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::segment::Frames;
use super::wire::{self, Format};
use crate::codec;
use crate::console::Console;
use crate::fuzzing::{BINCODE_TOKENS, edited, edits, fuzz, within_memory};
use crate::input::{ColumnNames, IdempotencyCache, InputLocation, LogEntry};

const IDENTITY: u64 = 7;

/// The bodies of a segment in each format. Both have the entries of the log that version 0.1 wrote.
static SEGMENTS: LazyLock<[Vec<Vec<u8>>; 2]> = LazyLock::new(|| {
    let read =
        |name| fs::read(format!("{}/tests/fixtures/log-1/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let identity = u64::from_str_radix(str::from_utf8(&read("identity")).unwrap(), 16).unwrap();
    let released = Vec::from_iter(Frames::new(&read("00000000000000000000"), identity).map(<[u8]>::to_vec));

    let mut cache = IdempotencyCache::default();
    let mut current = vec![Vec::new()];
    for body in &released[1..] {
        let entry = wire::decode_entry(Format::One, body).unwrap();
        current.push(encoded(&entry));
        cache.extend(entry.receipts);
    }
    wire::encode_opening(&columns(), &cache, &mut current[0]);
    [released, current]
});

fn columns() -> ColumnNames {
    ColumnNames { values: vec!["x".into()], texts: Vec::new(), tags: vec!["site".into()] }
}

fn encoded(entry: &LogEntry) -> Vec<u8> {
    let mut body = Vec::new();
    wire::encode_entry(entry, &mut body);
    body
}

/// A segment's bytes, as `docs/checkpoints.md` specifies them.
fn framed(bodies: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for body in bodies {
        let length = (body.len() as u32).to_le_bytes();
        bytes.extend(length);
        bytes.extend((xxh3_64_with_seed(&length, IDENTITY) as u32).to_le_bytes());
        bytes.extend(xxh3_64_with_seed(body, IDENTITY).to_le_bytes());
        bytes.extend(body);
    }
    bytes
}

/// Replays a log of one `segment`, and returns its entries once they have been found usable.
fn replay(segment: &[u8]) -> Result<Vec<LogEntry>, String> {
    let state = tempfile::tempdir().unwrap();
    let folder = state.path().join("log-0-0");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("identity"), format!("{IDENTITY:016x}")).unwrap();
    fs::write(folder.join(format!("{:020}", 0)), segment).unwrap();
    let logs = super::logs(state.path(), 0, &[], None, 0, 1).unwrap();
    let [InputLocation::Log(location)] = &logs[..] else { panic!("there is one log") };

    let mut entries = Vec::new();
    let mut visit = |entry: LogEntry, logged: &ColumnNames, _| {
        assert_usable(&entry, logged.values.len());
        entries.push(entry);
        ControlFlow::Continue(())
    };
    let mut cache = IdempotencyCache::default();
    let console = Console::warnings_only();
    let replayed = within_memory(segment.len(), || {
        location.open(0).replay(&columns(), &mut cache, &console, &mut visit)
    });
    replayed.map(|()| entries).map_err(|error| error.to_string())
}

/// What the workers assume of a batch, and index or allocate by.
fn assert_usable(entry: &LogEntry, value_columns: usize) {
    let batch = &entry.batch;
    let count = batch.readings.len();
    assert_eq!((batch.owners.len(), batch.orders.len()), (count, count));
    assert!(batch.owners.iter().all(|&owner| (owner as usize) < batch.keys.len()));
    assert!(batch.orders.is_sorted_by(|a, b| a < b));
    assert!(batch.orders.iter().all(|&order| order < (count + batch.rejects.len()) as u64));
    assert!((0..count).all(|index| batch.readings.get(index).values.len() >= value_columns));
}

#[test]
fn frames_end_at_the_first_damage_and_a_whole_one_after_it_is_noticed() {
    let bodies = vec(vec(any::<u8>(), 1..40), 1..6);
    fuzz((bodies, any::<Index>(), edits(BINCODE_TOKENS), 0..40usize), |(bodies, hit, edits, zeros)| {
        let hit = hit.index(bodies.len());
        let frame = framed(&bodies[hit..=hit]);
        let damaged = edited(&frame, &edits);
        let rest = [damaged, framed(&bodies[hit + 1..]), vec![0; zeros]].concat();
        // The edits may have left a whole frame in its place, or removed it altogether.
        if Frames::new(&rest, IDENTITY).next().is_some_and(|body| bodies[hit..].iter().any(|own| own == body))
        {
            return;
        }
        let bytes = [&framed(&bodies[..hit])[..], &rest].concat();
        let mut frames = Frames::new(&bytes, IDENTITY);
        assert_eq!(Vec::from_iter(frames.by_ref()), bodies[..hit]);
        let is_shifted = rest.windows(frame.len()).any(|window| window == frame);
        assert_eq!(frames.is_damaged(), hit + 1 < bodies.len() || is_shifted);
    });
}

#[test]
fn a_damaged_segment_gives_only_entries_that_were_written() {
    fuzz((0..2usize, edits(BINCODE_TOKENS)), |(format, edits)| {
        let segment = framed(&SEGMENTS[format]);
        let written = Vec::from_iter(replay(&segment).unwrap().iter().map(encoded));
        assert_eq!(written.len(), 3);
        let Ok(entries) = replay(&edited(&segment, &edits)) else { return };
        assert!(written.starts_with(&Vec::from_iter(entries.iter().map(encoded))));
    });
}

#[test]
fn a_damaged_body_with_a_right_checksum_is_refused_or_usable() {
    fuzz((0..2usize, 0..4usize, edits(BINCODE_TOKENS)), |(format, frame, edits)| {
        let mut bodies = SEGMENTS[format].clone();
        bodies[frame] = edited(&bodies[frame], &edits);
        _ = replay(&framed(&bodies));
    });
}

/// An entry of format 2 from its frozen layout, whose parts often do not fit one another.
fn loose_entry() -> impl Strategy<Value = Vec<u8>> {
    let count = || prop_oneof![4 => 0..4u64, 1 => Just(u64::MAX)];
    let reason = || select(&["bad_value", "duplicate"][..]);
    let reading =
        (0..3u32, any::<i64>(), any::<Option<f64>>(), 0..2u32, count(), any::<(i32, u8, bool, bool)>());
    let reject = (count(), reason(), "d?", "t?", 0..2u32, count());
    let records = (0..4usize, 0..3usize).prop_flat_map(move |(readings, dimensions)| {
        let values = readings * dimensions;
        (vec(reading.clone(), readings), vec(any::<f64>(), values..=values + 1), vec("a?\0", 0..=readings))
    });
    let counts = (vec(count(), 0..6), vec((reason(), count()), 0..3));
    (vec("[a-c]", 2..4), records, vec(reject, 0..3), counts, any::<Option<(u32, i64)>>())
        // No receipts follow, and no followed file or instruction.
        .prop_map(|parts| codec::to_bytes(&(parts, [0u8; 3])))
}

#[test]
fn an_entry_of_format_2_is_refused_or_usable_and_written_again_alike() {
    fuzz(loose_entry(), |body| {
        let Ok(entry) = wire::decode_entry(Format::Two, &body) else { return };
        assert_usable(&entry, 0);
        let again = wire::decode_entry(Format::CURRENT, &encoded(&entry)).unwrap();
        assert_eq!(format!("{again:?}"), format!("{entry:?}"));
    });
}

/// Why a log is refused whose only entry has this body, in the format with this index.
fn refusal(format: usize, entry: &[u8]) -> String {
    replay(&framed(&[SEGMENTS[format][0].clone(), entry.to_vec()])).unwrap_err()
}

#[test]
fn a_claim_of_many_counts_reserves_nothing() {
    assert!(refusal(1, b"\0\0\0\0\0\xfc\xff\xff\xff\x0f").contains("cannot be decoded"));
}

#[test]
fn a_reason_is_counted_once() {
    let rejected = vec![("bad_value", u64::MAX), ("bad_value", 1)];
    assert!(refusal(1, &codec::to_bytes(&([0u8; 6], rejected, [0u8; 4]))).contains("counted twice"));
}

#[test]
fn a_reading_has_the_columns_of_its_segment() {
    // One key, one reading of zeros, and no values or anything else.
    assert!(refusal(1, &[&b"\x01\x01a\x01"[..], &[0; 9], &[0; 9]].concat()).contains("lacks a column"));
}

#[test]
fn a_reading_of_format_1_has_a_key_and_a_place() {
    let entry = |owners: &[u32], orders: &[u64]| {
        let heads = vec![(0i64, 1.0, [0u8; 5])];
        let readings = (heads, vec![20.0], 1usize, ("", 0u8));
        // No rejects follow, then 14 counts, and nothing in the last four fields.
        codec::to_bytes(&(0u8, ("a", vec![1usize]), readings, owners, orders, [0u8; 19]))
    };
    assert!(wire::decode_entry(Format::One, &entry(&[0], &[0])).is_ok());
    for body in [entry(&[1], &[0]), entry(&[], &[0]), entry(&[0], &[]), entry(&[0], &[1 << 40])] {
        assert!(refusal(0, &body).contains("no key or no place"));
    }
}
