//! How often a classifier was right.

use serde::{Deserialize, Serialize};

use super::ratio;

/// Counts over the records of one class, or of all.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Hits {
    records: u64,
    right: u64,
    abstentions: u64,
    /// Records of other classes that were taken for this one.
    false_positives: u64,
}

impl Hits {
    /// Counts one record. `None` is an abstention, which is not right.
    pub fn add(&mut self, right: Option<bool>) {
        self.records += 1;
        self.right += u64::from(right == Some(true));
        self.abstentions += u64::from(right.is_none());
    }

    /// Counts a record of another class that was taken for this one.
    pub fn add_false_positive(&mut self) {
        self.false_positives += 1;
    }

    /// Adds another's counts.
    pub fn pool(&mut self, other: &Self) {
        self.records += other.records;
        self.right += other.right;
        self.abstentions += other.abstentions;
        self.false_positives += other.false_positives;
    }

    /// The number of records.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// The number of records without a prediction.
    pub fn abstentions(&self) -> u64 {
        self.abstentions
    }

    /// The share of the records that were predicted rightly. Over all classes it is the accuracy.
    pub fn recall(&self) -> Option<f64> {
        ratio(self.right as f64, self.records)
    }

    /// The share of the predictions of this class that were right.
    pub fn precision(&self) -> Option<f64> {
        ratio(self.right as f64, self.right + self.false_positives)
    }

    /// The harmonic mean of precision and recall.
    pub fn f1(&self) -> Option<f64> {
        ratio(2.0 * self.right as f64, self.records + self.right + self.false_positives)
    }
}
