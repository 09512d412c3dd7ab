//! What has happened to a shard's keys since standing queries last looked.

use crate::record::Keys;
use crate::{Sample, Texts, Window};

/// How much a change set records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Detail {
    #[default]
    Nothing,
    Keys,
    /// Also each record that joins or leaves a window.
    Records,
}

/// The keys that one round of a shard's work touched, each at most once.
#[derive(Default)]
pub(crate) struct ChangeSet {
    pub(crate) detail: Detail,
    names: Keys,
    tags: Keys,
    /// Where each key's records start.
    starts: Vec<usize>,
    records: Vec<f64>,
}

/// A key that may have changed, or have gone.
pub(crate) struct Touched<'a> {
    pub(crate) name: &'a str,
    /// The key's tags before the change.
    pub(crate) tags: Texts<'a>,
    /// Each record's values and then its weight, which is negative if it has left.
    pub(crate) records: &'a [f64],
}

impl ChangeSet {
    /// Begins a key's entry. The records that are noted next are this key's.
    #[inline]
    pub(super) fn open(&mut self, name: &str, tags: &str) {
        if self.detail != Detail::Nothing {
            self.names.push(name);
            self.tags.push(tags);
            self.starts.push(self.records.len());
        }
    }

    /// `sign` is 1 for a record that joins, and -1 for one that leaves.
    #[inline]
    pub(super) fn note(&mut self, sample: Sample<'_>, sign: f64) {
        if self.detail == Detail::Records {
            self.records.extend_from_slice(sample.values);
            self.records.push(sign * sample.weight);
        }
    }

    /// Notes every record of a window.
    pub(super) fn note_all(&mut self, window: &Window, sign: f64, buffer: &mut Vec<f64>) {
        if self.detail == Detail::Records {
            for index in 0..window.len() {
                self.note(window.get(index, buffer), sign);
            }
        }
    }

    pub(crate) fn touched(&self) -> impl Iterator<Item = Touched<'_>> {
        let ends = self.starts.iter().skip(1).copied().chain([self.records.len()]);
        let keys = self.names.iter().zip(self.tags.iter());
        keys.zip(self.starts.iter().zip(ends)).map(|((name, tags), (&start, end))| Touched {
            name,
            tags: Texts::new(tags),
            records: &self.records[start..end],
        })
    }

    pub(crate) fn clear(&mut self) {
        self.names.clear();
        self.tags.clear();
        self.starts.clear();
        self.records.clear();
    }
}
