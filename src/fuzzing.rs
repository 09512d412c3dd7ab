//! What the fuzz tests share: a seeded runner, damage to valid input, and a bound on memory.
//!
//! Each parser's own tests are in a `fuzz.rs` beside it. `docs/faults.md` lists them.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{process, thread};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// A case takes milliseconds, so one that has not ended after this long never will.
const HANG_TIMEOUT: Duration = Duration::from_secs(120);
/// What a parser may hold for each byte of its input.
const BYTES_PER_INPUT_BYTE: u64 = 200;
/// What it may hold besides. serde trusts a list's length up to 1 MiB, and lists nest.
const FIXED_BYTES: u64 = 8 << 20;

/// Pieces that mean something in bincode: small counts, and the heads of longer integers with large values.
pub(crate) const BINCODE_TOKENS: &[&[u8]] = &[
    b"\0",
    b"\x01",
    b"\x02",
    b"\x09",
    b"\xfa",
    b"\xfb\xff\xff",
    b"\xfc\xff\xff\xff\x0f",
    b"\xfd\xff\xff\xff\xff\xff\xff\xff\x7f",
    b"\xfd\xfe\xff\xff\xff\xff\xff\xff\xff",
    b"\xfd\xff\xff\xff\xff\xff\xff\xff\xff",
];

/// Runs a `property`, which fails by a panic, on 256 cases from a fixed seed. `PROPTEST_CASES` and
/// `PROPTEST_RNG_SEED` choose others.
pub(crate) fn fuzz<S: Strategy>(cases: S, property: impl Fn(S::Value)) {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(6);
    }
    let (heartbeat, heartbeats) = mpsc::channel();
    let test = thread::current().name().unwrap_or_default().to_owned();
    thread::spawn(move || {
        for case in 0.. {
            match heartbeats.recv_timeout(HANG_TIMEOUT) {
                Ok(()) => {}
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    // The harness would hide `eprintln!`, and cannot stop a thread.
                    let message = format!("{test} hangs in case {case}\n");
                    _ = std::io::Write::write_all(&mut std::io::stderr(), message.as_bytes());
                    process::abort();
                }
            }
        }
    });
    let outcome = TestRunner::new(config).run(&cases, |case| {
        _ = heartbeat.send(());
        property(case);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}

/// Runs `parse`, and fails if it holds more memory than an input of so many bytes accounts for.
pub(crate) fn within_memory<T>(input_bytes: usize, parse: impl FnOnce() -> T) -> T {
    let mut outcome = None;
    // The counter cannot recover from a panic within its closure.
    let used = allocation_counter::measure(|| outcome = Some(panic::catch_unwind(AssertUnwindSafe(parse))));
    let parsed = outcome.expect("the closure has run").unwrap_or_else(|cause| panic::resume_unwind(cause));
    let allowed = FIXED_BYTES + BYTES_PER_INPUT_BYTE * input_bytes as u64;
    assert!(used.bytes_max <= allowed, "{input_bytes} bytes of input took {} of memory", used.bytes_max);
    parsed
}

/// One piece of damage. Its places are fractions of the input's length, so it fits any input.
#[derive(Clone, Debug)]
pub(crate) enum Edit {
    /// So many bytes give way to these.
    Splice(Index, usize, Vec<u8>),
    /// A byte is raised or lowered by one, which makes a count or an index just wrong.
    Nudge(Index, bool),
    /// So many bytes from the first place are copied to the second.
    Copy(Index, usize, Index),
    Truncate(Index),
}

/// From one to three edits, which splice in random bytes or the `tokens` of a format.
pub(crate) fn edits(tokens: &'static [&'static [u8]]) -> impl Strategy<Value = Vec<Edit>> {
    let place = any::<Index>;
    let piece = prop_oneof![
        3 => select(tokens).prop_map(<[u8]>::to_vec),
        1 => prop::collection::vec(any::<u8>(), 0..3),
    ];
    let removed = prop_oneof![3 => 0..2usize, 1 => 0..17usize];
    let edit = prop_oneof![
        10 => (place(), removed, piece).prop_map(|(at, removed, piece)| Edit::Splice(at, removed, piece)),
        4 => (place(), any::<bool>()).prop_map(|(at, is_up)| Edit::Nudge(at, is_up)),
        2 => (place(), 1..40usize, place()).prop_map(|(from, length, to)| Edit::Copy(from, length, to)),
        1 => place().prop_map(Edit::Truncate),
    ];
    prop::collection::vec(edit, 1..=3)
}

pub(crate) fn edited(valid: &[u8], edits: &[Edit]) -> Vec<u8> {
    let mut bytes = valid.to_vec();
    for edit in edits {
        let length = bytes.len();
        let span = |at: &Index, count: usize| {
            let start = at.index(length + 1);
            start..length.min(start + count)
        };
        match edit {
            Edit::Splice(at, removed, piece) => drop(bytes.splice(span(at, *removed), piece.clone())),
            Edit::Nudge(at, is_up) => {
                for byte in &mut bytes[span(at, 1)] {
                    *byte = byte.wrapping_add_signed(if *is_up { 1 } else { -1 });
                }
            }
            Edit::Copy(from, count, to) => {
                let piece = bytes[span(from, *count)].to_vec();
                drop(bytes.splice(span(to, 0), piece));
            }
            Edit::Truncate(at) => bytes.truncate(at.index(length + 1)),
        }
    }
    bytes
}

/// Text from `valid` after some [`edits`].
pub(crate) fn damaged_text(
    valid: impl Strategy<Value = String>,
    tokens: &'static [&'static [u8]],
) -> impl Strategy<Value = String> {
    let damage = |(text, edits): (String, Vec<Edit>)| {
        String::from_utf8_lossy(&edited(text.as_bytes(), &edits)).into_owned()
    };
    (valid, edits(tokens)).prop_map(damage)
}
