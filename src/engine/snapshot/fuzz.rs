//! Saved keys in both formats, as a key file's frames and the bytes of `Runner::save` hold them.
//!
//! The checksum is made right after the damage, so that it is the decoders that meet it.

#[path = "../../../tests/fixtures/releases/transcript.rs"]
#[expect(dead_code, reason = "only its reader is needed")]
mod transcript;

use std::fs;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use xxhash_rust::xxh3::xxh3_64;

use super::{KeyFormat, read_section, read_slots, saved_records, write_section};
use crate::engine::{Description, Shard};
use crate::fuzzing::{BINCODE_TOKENS, edited, edits, fuzz, within_memory};
use crate::{Operator, RestoreError, Runner, codec};

/// The sections of a key in format 2.
const SECTIONS: usize = 3;

/// The state of one operator. The bytes of a `Runner` are a heading, the slots and a checksum.
struct Sample {
    operator: Operator,
    format: KeyFormat,
    heading: Vec<u8>,
    slots: Vec<u8>,
}

/// Each `Runner` that version 0.1 saved.
static FORMAT_1: LazyLock<Vec<Sample>> = LazyLock::new(|| released(Sample::of_release));
/// The operators of those, after the further records that are stored with them and the end of the input.
static FORMAT_2: LazyLock<Vec<Sample>> = LazyLock::new(|| released(Sample::after_further_records));

fn released(sample: fn(&Path) -> Sample) -> Vec<Sample> {
    let runners = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/releases/0.1.0/runners");
    let mut folders = Vec::from_iter(fs::read_dir(runners).unwrap().map(|entry| entry.unwrap().path()));
    folders.sort();
    folders.iter().map(|folder| sample(folder)).collect()
}

/// The content of a fixture that is stored plain or compressed.
fn fixture(path: &Path) -> Vec<u8> {
    let Ok(compressed) = fs::File::open(path.with_added_extension("gz")) else {
        return fs::read(path).unwrap();
    };
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(compressed).read_to_end(&mut bytes).unwrap();
    bytes
}

fn operator_and_records(folder: &Path) -> (Operator, Vec<crate::Record>) {
    let text = |name| String::from_utf8(fixture(&folder.join(name))).unwrap();
    transcript::read(text("commands").trim(), &text("before/further.csv"))
}

fn without_checksum(mut saved: Vec<u8>) -> Vec<u8> {
    saved.truncate(saved.len() - size_of::<u64>());
    saved
}

impl Sample {
    fn of_release(folder: &Path) -> Self {
        let (operator, _) = operator_and_records(folder);
        let mut heading = without_checksum(fixture(&folder.join("before/saved")));
        let mut rest = &heading[..];
        let (text, _epoch): (String, u64) = codec::decode(&mut rest).unwrap();
        let version = text[operator.kind().len()..].split(' ').nth(1).unwrap().parse().unwrap();
        let slots = heading.split_off(heading.len() - rest.len());
        let format = KeyFormat::One { estimator: Box::new(operator.clone()), version };
        Self { operator, format, heading, slots }
    }

    /// A record far ahead is in doubt when the input ends, which leaves its key with an earlier self.
    fn after_further_records(folder: &Path) -> Self {
        let (operator, mut records) = operator_and_records(folder);
        let mut far_ahead = records[0].clone();
        far_ahead.time += i64::MAX / 4;
        records.push(far_ahead);
        let mut shard = Shard::new(operator.clone());
        let mut slots = Vec::new();
        let mut save = |shard: &Shard| {
            shard.save(|_, _, slot| std::io::Write::write_all(&mut slots, slot)).unwrap();
        };
        shard.process(1, operator.batch(records, 0));
        save(&shard);
        shard.finish();
        save(&shard);
        Self {
            heading: without_checksum(Runner::new(&operator).save()),
            operator,
            format: KeyFormat::Two,
            slots,
        }
    }

    /// Reads these `slots` as a restart and an export do. What is restored must be saved and restored again.
    fn restore(&self, heading: &[u8], slots: &[u8]) -> Result<(), RestoreError> {
        let bytes = with_checksum(&[heading, slots].concat());
        let description = Description::of(&self.operator);
        _ = within_memory(bytes.len(), || saved_records(slots, &self.format, &description, |_, _| {}));
        let runner = within_memory(bytes.len(), || Runner::restore(&self.operator, &bytes))?;
        assert!(Runner::restore(&self.operator, &runner.save()).is_ok());
        Ok(())
    }

    /// Where each section lies, with its head, in slots of format 2.
    fn sections(&self) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        let mut rest = &self.slots[..];
        while !rest.is_empty() {
            let (_live_time, keys): (i64, usize) = codec::decode(&mut rest).unwrap();
            for _ in 0..keys {
                let _name: String = codec::decode(&mut rest).unwrap();
                let has_earlier = super::read_key(&mut { rest }).unwrap().earlier.is_some();
                for _ in 0..SECTIONS * (1 + usize::from(has_earlier)) {
                    let start = self.slots.len() - rest.len();
                    read_section(&mut rest).unwrap();
                    ranges.push(start..self.slots.len() - rest.len());
                }
            }
        }
        ranges
    }
}

fn with_checksum(body: &[u8]) -> Vec<u8> {
    [body, &xxh3_64(body).to_le_bytes()].concat()
}

#[test]
fn the_samples_are_sound_and_some_keys_have_earlier_selves() {
    let mut earlier_selves = 0;
    for sample in FORMAT_1.iter().chain(&*FORMAT_2) {
        sample.restore(&sample.heading, &sample.slots).unwrap();
        let count = |_: &str, key: super::SavedKey<'_>, _| {
            earlier_selves += usize::from(key.earlier.is_some());
            Ok(())
        };
        read_slots(&sample.slots, &sample.format, count).unwrap();
    }
    assert!(earlier_selves > 0);
}

#[test]
fn the_checksum_catches_any_damage() {
    fuzz((any::<Index>(), edits(BINCODE_TOKENS)), |(sample, edits)| {
        let Sample { operator, heading, slots, .. } = sample.get(&FORMAT_2);
        let saved = with_checksum(&[&heading[..], slots].concat());
        let damaged = edited(&saved, &edits);
        assert!(
            damaged == saved || matches!(Runner::restore(operator, &damaged), Err(RestoreError::Damaged))
        );
    });
}

#[test]
fn a_damaged_heading_is_refused_or_restored() {
    fuzz((any::<bool>(), any::<Index>(), edits(BINCODE_TOKENS)), |(is_format_1, sample, edits)| {
        let sample = sample.get(if is_format_1 { &FORMAT_1 } else { &FORMAT_2 });
        _ = sample.restore(&edited(&sample.heading, &edits), &sample.slots);
    });
}

#[test]
fn damaged_slots_are_refused_or_restored() {
    // Most of a key is floats, which mean nothing to a decoder. Its counts and flags crowd at its start.
    let reach = (4..20u32).prop_map(|bits| 1usize << bits);
    fuzz(
        (any::<bool>(), any::<Index>(), reach, edits(BINCODE_TOKENS)),
        |(is_format_1, sample, reach, edits)| {
            let sample = sample.get(if is_format_1 { &FORMAT_1 } else { &FORMAT_2 });
            let (start, rest) = sample.slots.split_at(reach.min(sample.slots.len()));
            _ = sample.restore(&sample.heading, &[&edited(start, &edits), rest].concat());
        },
    );
}

#[test]
fn a_damaged_section_of_the_right_length_is_refused_or_restored() {
    fuzz((any::<Index>(), any::<Index>(), edits(BINCODE_TOKENS)), |(sample, section, edits)| {
        let sample = sample.get(&FORMAT_2);
        let range = section.get(&sample.sections()).clone();
        let (version, body) = read_section(&mut &sample.slots[range.clone()]).unwrap();
        let mut slots = sample.slots[..range.start].to_vec();
        write_section(version, &mut slots, |bytes| bytes.extend(edited(body, &edits)));
        slots.extend(&sample.slots[range.end..]);
        _ = sample.restore(&sample.heading, &slots);
    });
}

/// A part of a key that has nothing held back: no times, seven gaps, and nothing in the other six fields.
const NOTHING_HELD: [u8; 14] = [0; 14];

fn density(samples: &[Sample]) -> &Sample {
    samples.iter().find(|sample| sample.operator.kind() == "density").unwrap()
}

/// A slot of format 2 with one key, whose engine's section has this `held` part and is followed by so many `selves`.
/// Its window has these times and one column of `values`. The error says why an export cannot read it.
fn export_key(held: &[u8], times: &[i64], values: &[f64], selves: usize) -> Result<(), String> {
    let mut slot = codec::to_bytes(&(0i64, 1usize, "a"));
    for later in (0..=selves).rev() {
        let undo = (later > 0).then_some((0i64, 0i64));
        write_section(1, &mut slot, |bytes| {
            bytes.extend([held, &codec::to_bytes(&([0u8; 8], undo))].concat())
        });
        write_section(1, &mut slot, |bytes| codec::encode(&(times, vec![values], [0u8; 2]), bytes));
        write_section(1, &mut slot, |_| {});
    }
    let description = Description::of(&density(&FORMAT_2).operator);
    saved_records(&slot, &KeyFormat::Two, &description, |_, _| {}).map_err(|error| error.to_string())
}

#[test]
fn a_window_has_a_value_for_each_time() {
    assert_eq!(export_key(&NOTHING_HELD, &[1, 2], &[1.0, 2.0], 0), Ok(()));
    assert!(export_key(&NOTHING_HELD, &[1, 2], &[1.0], 0).unwrap_err().contains("do not fit"));
}

#[test]
fn an_open_interval_has_the_columns_of_its_window() {
    let held = |count: u64, weights: &[f64]| {
        let record = (0i64, 1.0, [0u8; 5], vec![20.0], "");
        codec::to_bytes(&([0u8; 12], Some((&record, count, weights, &record)), 0i64))
    };
    assert_eq!(export_key(&held(1, &[1.0]), &[], &[], 0), Ok(()));
    for held in [held(1, &[]), held(u64::MAX, &[1.0])] {
        assert!(export_key(&held, &[], &[], 0).unwrap_err().contains("do not fit"));
    }
}

#[test]
fn earlier_selves_do_not_nest_until_the_stack_overflows() {
    assert_eq!(export_key(&NOTHING_HELD, &[], &[], 1), Ok(()));
    assert!(export_key(&NOTHING_HELD, &[], &[], 50_000).unwrap_err().contains("do not fit"));
}

#[test]
fn a_key_of_format_1_has_a_value_for_each_time_and_cells_for_each_score() {
    let Sample { operator, format, .. } = density(&FORMAT_1);
    let refusal = |times: &[i64], scores: &[&str]| {
        let window = (vec![times], vec![vec![1.0]], 1usize, 0u8);
        // A row is one cell wide, and there are no values and no cells.
        let score = Some((1usize, [0u8; 3], scores));
        let slot =
            codec::to_bytes(&((0i64, 1usize, "a"), NOTHING_HELD, [0u8; 2], window, [0u8; 5], score, 0u8));
        saved_records(&slot, format, &Description::of(operator), |_, _| {}).unwrap_err().to_string()
    };
    // This one is refused only for the estimator's state, which they all lack.
    assert!(!refusal(&[1], &[]).contains("do not fit"));
    assert!(refusal(&[1, 2], &[]).contains("do not fit"));
    assert!(refusal(&[1], &["ok"]).contains("do not fit"));
}

#[test]
fn a_live_time_cannot_overflow() {
    let sample = density(&FORMAT_2);
    let mut rest = &sample.slots[..];
    let _live_time: i64 = codec::decode(&mut rest).unwrap();
    sample.restore(&sample.heading, &[&codec::to_bytes(&i64::MIN), rest].concat()).unwrap();
}
