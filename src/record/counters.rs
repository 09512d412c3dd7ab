//! What became of every record read: accepted, missing, dropped, replaced, or rejected with a reason.

use std::fmt;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Origin, Reading, write_number, write_time};
use crate::Clock;

/// Why a record was not used.
// A new variant goes last, after `Fatal`, and at the end of `Reason::ALL`. Manifests hold a list of
// counts by a variant's position, and bincode writes that position, so a variant in the middle would
// give old counts to the wrong reasons. Manifests also key examples by a variant's name, so none is
// ever renamed or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reason {
    /// The line is not text in the input's encoding.
    Encoding,
    /// The line does not have the form of the others.
    Malformed,
    /// The time is absent or unreadable.
    BadTime,
    /// The key is absent or too long.
    BadKey,
    /// A value or the weight is not a usable number, or a cell of text is unusable.
    BadValue,
    /// The time is far from those of the key's other records.
    WrongClock,
    /// The window, or the resampling interval, had already moved past it.
    TooOld,
    /// The key already has a record at this time, and the first is to be kept.
    Duplicate,
    /// A limit was reached or the input broke off. The command stops here.
    Fatal,
}

impl Reason {
    /// The number of variants.
    const COUNT: usize = 9;

    /// Every reason, in the order of declaration.
    pub(crate) const ALL: [Self; Self::COUNT] = [
        Self::Encoding,
        Self::Malformed,
        Self::BadTime,
        Self::BadKey,
        Self::BadValue,
        Self::WrongClock,
        Self::TooOld,
        Self::Duplicate,
        Self::Fatal,
    ];

    /// Whether the reason is a fault in the data, and not something that the user asked for.
    pub(crate) fn is_fault(self) -> bool {
        self != Self::Duplicate
    }

    /// The reason's name in rejects, receipts and the write-ahead log. A name never changes.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Encoding => "encoding",
            Self::Malformed => "malformed",
            Self::BadTime => "bad_time",
            Self::BadKey => "bad_key",
            Self::BadValue => "bad_value",
            Self::WrongClock => "wrong_clock",
            Self::TooOld => "too_old",
            Self::Duplicate => "duplicate",
            Self::Fatal => "fatal",
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|reason| reason.name() == name)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A record that was not used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reject {
    /// The kind of fault.
    pub reason: Reason,
    /// What exactly was wrong.
    pub detail: String,
    /// The line as it came or, for a record that had been read, its key, time, values and text.
    pub text: String,
    pub(crate) origin: Origin,
    /// The reject's place in the output: the order of the input that caused it.
    pub(crate) order: u128,
}

impl Reject {
    pub(crate) fn new(
        reason: Reason,
        detail: impl Into<String>,
        text: impl Into<String>,
        origin: Origin,
    ) -> Self {
        Self { reason, detail: detail.into(), text: text.into(), origin, order: 0 }
    }

    /// A reject for a record that had already been read, with its parts written out as its text.
    pub(crate) fn of(
        key: &str,
        reading: Reading<'_>,
        clock: Clock,
        reason: Reason,
        detail: impl Into<String>,
    ) -> Self {
        let mut text = if key.is_empty() { Vec::new() } else { format!("{key},").into_bytes() };
        write_time(&mut text, reading.head.time, clock, reading.head.places);
        for value in reading.values {
            text.push(b',');
            write_number(&mut text, *value);
        }
        for cell in reading.texts.iter() {
            text.push(b',');
            text.extend_from_slice(cell.as_bytes());
        }
        Self::new(reason, detail, String::from_utf8_lossy(&text), reading.head.origin)
    }
}

/// Counts of readings. A row is one reading, or with `--wide` one for each of its columns.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Counters {
    pub(crate) rows: u64,
    pub(crate) readings: u64,
    pub(crate) missing: u64,
    pub(crate) replaced: u64,
    /// The readings that were accepted, but came after newer records of their key.
    pub(crate) late: u64,
    /// The readings that the user did not want, by `--where` or the like.
    #[serde(default)]
    pub(crate) dropped: u64,
    /// The rejected readings, indexed by [`Reason`].
    #[serde(deserialize_with = "deserialize_rejected")]
    rejected: [u64; Reason::COUNT],
}

/// Reads a count for each [`Reason`]. The JSON of a version with fewer reasons has a shorter list, and
/// the counts that it lacks are 0. bincode stores no length for an array, so there all must be present.
fn deserialize_rejected<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<[u64; Reason::COUNT], D::Error> {
    if !deserializer.is_human_readable() {
        return Deserialize::deserialize(deserializer);
    }
    let stored = Vec::<u64>::deserialize(deserializer)?;
    if stored.len() > Reason::COUNT {
        return Err(D::Error::invalid_length(stored.len(), &"at most one count for each reason"));
    }
    let mut counts = [0; Reason::COUNT];
    counts[..stored.len()].copy_from_slice(&stored);
    Ok(counts)
}

impl Counters {
    pub(crate) fn reject(&mut self, reason: Reason, readings: u64) {
        self.rejected[reason as usize] += readings;
    }

    pub(crate) fn rejected_for(&self, reason: Reason) -> u64 {
        self.rejected[reason as usize]
    }

    pub(crate) fn rejected(&self) -> u64 {
        self.rejected.iter().sum()
    }

    pub(crate) fn accepted(&self) -> u64 {
        // A run may reject a key's first record, which an earlier run had counted.
        self.readings.saturating_sub(self.missing + self.dropped + self.replaced + self.rejected())
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        self.readings += other.readings;
        self.missing += other.missing;
        self.replaced += other.replaced;
        self.late += other.late;
        self.dropped += other.dropped;
        for (total, count) in self.rejected.iter_mut().zip(other.rejected) {
            *total += count;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::codec;

    fn from_json(rejected: &[u64]) -> Result<Counters, serde_json::Error> {
        let stored = json!({ "rows": 50, "readings": 60, "missing": 1, "replaced": 2, "late": 3, "rejected": rejected });
        serde_json::from_str(&stored.to_string())
    }

    #[test]
    fn counts_that_json_lacks_are_zero() {
        let counters = from_json(&[4, 5]).unwrap();
        assert_eq!(counters.rejected_for(Reason::Encoding), 4);
        assert_eq!(counters.rejected_for(Reason::Malformed), 5);
        assert_eq!(counters.rejected(), 9);
        assert_eq!(from_json(&[]).unwrap().rejected(), 0);
    }

    #[test]
    fn json_may_hold_a_count_for_each_reason_and_no_more() {
        assert_eq!(from_json(&[1; Reason::COUNT]).unwrap().rejected, [1; Reason::COUNT]);
        assert!(from_json(&[1; Reason::COUNT + 1]).is_err());
    }

    #[test]
    fn bincode_holds_every_count_without_a_length() {
        let counters = from_json(&[4, 5]).unwrap();
        let mut bytes = vec![50, 60, 1, 2, 3, 0, 4, 5];
        bytes.resize(6 + Reason::COUNT, 0);
        assert_eq!(codec::to_bytes(&counters), bytes);
        assert_eq!(codec::decode::<Counters>(&mut &bytes[..]).unwrap().rejected, counters.rejected);
        assert!(codec::decode::<Counters>(&mut &bytes[..bytes.len() - 1]).is_err());
    }

    #[test]
    fn every_reason_is_listed_at_its_position() {
        // bincode writes a variant as its position, so decoding finds any variant that the list lacks.
        let variant = |position: usize| codec::decode::<Reason>(&mut &[position as u8][..]).ok();
        for (position, reason) in Reason::ALL.into_iter().enumerate() {
            assert_eq!(variant(position), Some(reason));
        }
        assert_eq!(variant(Reason::COUNT), None);
    }

    #[test]
    fn released_reasons_keep_their_positions_and_names() {
        let released = [
            "Encoding",
            "Malformed",
            "BadTime",
            "BadKey",
            "BadValue",
            "WrongClock",
            "TooOld",
            "Duplicate",
            "Fatal",
        ];
        for (position, name) in released.into_iter().enumerate() {
            let reason: Reason = serde_json::from_value(name.into()).unwrap();
            assert_eq!(reason as usize, position);
        }
    }
}
