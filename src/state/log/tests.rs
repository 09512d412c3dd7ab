//! `tests/fixtures/log-1` is a log that version 0.1 wrote, without most of the zeros at its end. Its
//! three entries are a line of a followed file, a post with a bad line and an idempotency key, and a tick.

use std::fs;

use std::path::Path;

use tempfile::TempDir;

use super::segment::Frames;
use super::*;
use crate::input::{BadLine, Receipt};
use crate::record::{Batch, BatchBuilder, Head, Origin, Reading, Signal};
use crate::{Reason, Reject, Texts};

/// The digest of the released post's idempotency key.
const RELEASED_KEY: u128 = 0xee16_486f_37dd_39d5_f650_28a9_29c3_5482;

fn released_log() -> TempDir {
    let copy = TempDir::new().unwrap();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/log-1")).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    copy
}

struct Replayed {
    log: SegmentedLog,
    cache: IdempotencyCache,
    entries: Vec<LogEntry>,
}

/// Replays a log of which a checkpoint covers the entries before `next`.
fn replay(path: &Path, next: u64) -> Result<Replayed, Error> {
    let count_path = path.join("count");
    let folder = LogFolder { path: path.into(), count_path, writable: true, format_1_columns: None };
    let mut log = SegmentedLog::new(folder, next);
    let mut cache = IdempotencyCache::default();
    let mut entries = Vec::new();
    log.replay(&ColumnNames::default(), &mut cache, &Console::warnings_only(), &mut |entry, _, after| {
        entries.push(entry);
        assert_eq!(after, next + entries.len() as u64);
        ControlFlow::Continue(())
    })?;
    Ok(Replayed { log, cache, entries })
}

impl Replayed {
    fn append(&mut self, entry: LogEntry) -> u64 {
        let next = self.log.append(&entry, &self.cache).unwrap();
        self.cache.extend(entry.receipts);
        next
    }

    fn keys(&self) -> Vec<u128> {
        self.cache.iter().map(|(key, _)| key).collect()
    }

    /// Each segment's first entry and format.
    fn segments(&mut self) -> Vec<(u64, Format)> {
        let mut segments = Vec::new();
        for first in self.log.folder.segments().unwrap() {
            let bytes = fs::read(self.log.folder.segment_path(first)).unwrap();
            let opening = Frames::new(&bytes, self.log.identity().unwrap()).next().unwrap();
            segments.push((first, wire::decode_opening(opening).unwrap().format));
        }
        segments
    }

    /// Writes a segment with these bodies for its frames, and lets go of the log.
    fn write_segment(mut self, first: u64, opening: &[u8], entries: &[&[u8]]) {
        let path = self.log.folder.segment_path(first);
        let identity = self.log.identity().unwrap();
        let mut writer = SegmentWriter::create(&path, identity, |body| body.extend(opening)).unwrap();
        for &entry in entries {
            writer.append(|body| body.extend(entry)).unwrap();
        }
    }
}

/// Two readings with a reject between them, from a post whose key has this digest.
fn post(key: u128) -> LogEntry {
    let origin = |line| Origin { source: 1, line };
    let mut builder = BatchBuilder::default();
    let head = Head { time: 2, weight: 1.0, origin: origin(2), fold: 0, places: 1, ..Head::default() };
    builder.push("a", Reading { head, values: &[20.0], texts: Texts::new("x\0") }).unwrap();
    builder.reject(Reject::new(Reason::BadValue, "d", "t", origin(3)), 1);
    let head = Head {
        time: -3,
        weight: 0.5,
        origin: origin(300),
        fold: 3600,
        places: 0,
        stamped: true,
        ..Head::default()
    };
    builder.push("b", Reading { head, values: &[22.0], texts: Texts::new("y\0") }).unwrap();
    builder.batch.counters.rows = 5;
    builder.batch.counters.readings = 4;
    builder.batch.counters.missing = 1;
    let bad_lines = vec![BadLine { line: 3, reason: "bad_value".into(), detail: "d".into() }];
    let receipt = Receipt { rows: 5, accepted: 2, missing: 1, rejected: 1, bad_lines, ..Receipt::default() };
    LogEntry {
        batch: Batch { lenient: true, ..builder.batch },
        receipts: vec![(key, receipt)],
        followed: None,
    }
}

fn encoded(entry: &LogEntry) -> Vec<u8> {
    let mut body = Vec::new();
    wire::encode_entry(entry, &mut body);
    body
}

/// The working types have no `PartialEq`, but their `Debug` shows every field.
fn assert_same(left: &impl std::fmt::Debug, right: &impl std::fmt::Debug) {
    assert_eq!(format!("{left:?}"), format!("{right:?}"));
}

#[test]
fn a_released_log_is_read_in_full() {
    let folder = released_log();
    let Replayed { entries, cache, .. } = replay(folder.path(), 0).unwrap();
    let [line, post, tick] = &entries[..] else { panic!("{} entries", entries.len()) };

    let (input, position) = line.followed.as_ref().unwrap();
    assert_eq!((*input, position.done.line), (0, 3));
    assert_eq!(line.batch.readings.get(0).values, [5.0]);

    let batch = &post.batch;
    assert_eq!(Vec::from_iter(batch.keys.iter()), ["a", "b"]);
    assert_eq!((&batch.owners[..], &batch.orders[..]), (&[0, 1][..], &[0, 2][..]));
    let origin = Origin { source: 1, line: 2 };
    let head = Head { time: 2_500_000_000, weight: 1.0, origin, fold: 0, places: 1, ..Head::default() };
    assert_same(&batch.readings.get(0), &Reading { head, values: &[20.0], texts: Texts::new("cellar\0") });
    assert_eq!(batch.readings.get(1).texts.joined(), "attic\0");
    let reject = &batch.rejects[0];
    assert_eq!((reject.reason, &*reject.text, reject.order), (Reason::BadValue, "3,a,warm,cellar", 1));
    let counters = &batch.counters;
    assert_eq!([counters.rows, counters.missing, counters.rejected_for(Reason::BadValue)], [4, 1, 1]);

    let (key, receipt) = cache.iter().next().unwrap();
    assert_eq!(key, RELEASED_KEY);
    assert_eq!([receipt.rows, receipt.accepted, receipt.missing, receipt.rejected], [4, 2, 1, 1]);
    assert_eq!((receipt.bad_lines[0].line, &*receipt.bad_lines[0].reason), (3, "bad_value"));

    assert!(matches!(tick.batch.signal, Some(Signal::Tick { source: 0, nanos: 2_000_000_000 })));
}

#[test]
fn format_2_keeps_all_that_format_1_did() {
    let folder = released_log();
    for entry in replay(folder.path(), 0).unwrap().entries {
        assert_same(&wire::decode_entry(Format::Two, &encoded(&entry)).unwrap(), &entry);
    }
}

#[test]
fn a_released_log_goes_on_in_a_segment_of_format_2() {
    let folder = released_log();
    let mut first = replay(folder.path(), 0).unwrap();
    assert_eq!(first.append(post(1)), 4);
    assert_eq!(first.segments(), [(0, Format::One), (3, Format::Two)]);
    let released = std::mem::take(&mut first.entries);
    drop(first);

    let mut second = replay(folder.path(), 0).unwrap();
    assert_same(&&second.entries[..3], &released);
    assert_same(&second.entries[3].batch, &post(1).batch);
    assert_eq!(second.append(post(2)), 5);
    assert_eq!(second.segments(), [(0, Format::One), (3, Format::Two)]);
    fs::remove_file(second.log.folder.segment_path(0)).unwrap();
    drop(second);

    let pruned = replay(folder.path(), 4).unwrap();
    assert_eq!(pruned.entries.len(), 1);
    assert_eq!(pruned.keys(), [RELEASED_KEY, 1, 2]);
}

#[test]
fn a_torn_entry_of_format_1_is_dropped() {
    let folder = released_log();
    let segment = folder.path().join(format!("{:020}", 0));
    File::options().write(true).open(segment).unwrap().set_len(890).unwrap();
    assert_eq!(replay(folder.path(), 0).unwrap().append(post(1)), 3);
    let mut replayed = replay(folder.path(), 0).unwrap();
    assert_eq!(replayed.segments(), [(0, Format::One), (2, Format::Two)]);
    assert_same(&replayed.entries[2].batch, &post(1).batch);
}

#[test]
fn an_empty_segment_of_format_1_is_replaced_and_its_receipts_kept() {
    let folder = released_log();
    // Format 1, and one receipt: the key 7, four counts, no bad lines, and no duplicate.
    replay(folder.path(), 0).unwrap().write_segment(3, &[1, 1, 7, 2, 2, 0, 0, 0, 0], &[]);
    // A crash while the segment was being replaced would have left this.
    fs::write(folder.path().join("new"), "torn").unwrap();
    assert_eq!(replay(folder.path(), 3).unwrap().append(post(1)), 4);

    let mut replayed = replay(folder.path(), 3).unwrap();
    assert_eq!(replayed.segments(), [(0, Format::One), (3, Format::Two)]);
    assert_eq!(replayed.entries.len(), 1);
    assert_eq!(replayed.keys(), [7, 1]);
}

#[test]
fn a_full_segment_is_followed_by_another() {
    let folder = TempDir::new().unwrap();
    let mut first = replay(folder.path(), 0).unwrap();
    first.log.segment_bytes = 200;
    for key in 0..5 {
        first.append(post(key));
    }
    assert_eq!(first.segments(), [0, 2, 4].map(|first| (first, Format::Two)));
    drop(first);
    let replayed = replay(folder.path(), 3).unwrap();
    assert_eq!(replayed.entries.len(), 2);
    assert_eq!(replayed.keys(), [0, 1, 2, 3, 4]);
}

#[test]
fn what_a_later_version_wrote_is_not_called_damage() {
    let refusal = |opening: &[u8], entries: &[&[u8]]| {
        let folder = TempDir::new().unwrap();
        replay(folder.path(), 0).unwrap().write_segment(0, opening, entries);
        replay(folder.path(), 0).err().unwrap().to_string()
    };
    let new_reason = b"\0\0\0\0\0\0\x01\x03new\x01\0\0\0\0";
    let new_count = b"\0\0\0\0\0\x07\0\0\0\0\0\0\x01\0\0\0\0\0";
    for (message, unknown) in [
        (refusal(&[3, 255], &[]), "format 3"),
        (refusal(&[2, 0, 0, 0, 0], &[new_reason]), "the reason \"new\""),
        (refusal(&[2, 0, 0, 0, 0], &[new_count]), "a count"),
    ] {
        let expected = format!("a later version of kernelflow wrote segment 0, which has {unknown}");
        assert!(message.contains(&expected) && !message.contains("delete"), "{message}");
    }
    assert!(refusal(&[2, 0, 0, 0, 0], &[b"\x09"]).contains("segment 0 cannot be decoded"));
}

/// These bytes are in users' state folders. A change that fails this test needs a new format.
#[test]
fn format_2_has_these_bytes() {
    let key = u128::from_le_bytes(*b"0123456789abcdef");
    // One receipt: its key, four counts, and one bad line.
    let receipts = b"\x010123456789abcdef\x04\x05\x02\x01\x01\x01\x03\x09bad_value\x01d";
    let golden = [
        // Two keys.
        &b"\x02\x01a\x01b"[..],
        // Two readings: key, time, weight, input, line, fold, places, stamped and kind.
        b"\x02",
        b"\x00\x04\x00\x01\x02\x00\x01\x00\x00",
        b"\x01\x05\x01\0\0\0\0\0\0\xe0\x3f\x01\xfb\x2c\x01\xfb\x20\x1c\x00\x01\x00",
        // Their values and their texts.
        b"\x02\0\0\0\0\0\0\x34\x40\0\0\0\0\0\0\x36\x40",
        b"\x02\x02x\0\x02y\0",
        // One reject: place, reason, detail, text, input and line.
        b"\x01\x01\x09bad_value\x01d\x01t\x01\x03",
        // Three counts, the rejected by reason, and no tick.
        b"\x03\x05\x04\x01",
        b"\x01\x09bad_value\x01",
        b"\x00",
        receipts,
        // No followed file, and no instruction.
        b"\x00\x00",
    ]
    .concat();
    assert_eq!(encoded(&post(key)), golden);
    assert_same(&wire::decode_entry(Format::Two, &golden).unwrap(), &post(key));

    let mut cache = IdempotencyCache::default();
    cache.extend(post(key).receipts);
    let mut opening = Vec::new();
    let columns = ColumnNames { values: vec!["x".into()], texts: vec!["t".into()], tags: Vec::new() };
    wire::encode_opening(&columns, &cache, &mut opening);
    assert_eq!(opening, [&b"\x02\x01\x01x\x01\x01t\0"[..], receipts].concat());

    let mut entry = LogEntry::default();
    entry.batch.signal = Some(Signal::Tick { source: 3, nanos: 50 });
    assert_eq!(encoded(&entry), b"\0\0\0\0\0\0\0\x01\x03\x64\0\0\0");

    let (_, position) = replay(released_log().path(), 0).unwrap().entries.remove(0).followed.unwrap();
    let json = serde_json::to_string(&position).unwrap();
    let entry = LogEntry { followed: Some((3, position)), ..LogEntry::default() };
    let length = (json.len() as u16).to_le_bytes();
    assert_eq!(
        encoded(&entry),
        [&b"\0\0\0\0\0\0\0\0\0\x01\x03\xfb"[..], &length, json.as_bytes(), b"\0"].concat()
    );
}
