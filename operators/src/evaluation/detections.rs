//! Alerts against labelled intervals, by episode and by record.

use serde::{Deserialize, Serialize};

use std::sync::Arc;

use super::ratio;

/// Counts over one series or several.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Detections {
    /// The labelled intervals that hold a record.
    pub intervals: u64,
    /// The labelled intervals that hold a record in alert.
    pub caught: u64,
    /// Runs of records in alert.
    pub episodes: u64,
    /// The episodes that touch no interval.
    pub false_alarms: u64,
    /// The ticks from each caught interval's start to its first record in alert, summed.
    delays: f64,
    /// Judged records, by whether they are labelled and then by whether they are in alert.
    records: [[u64; 2]; 2],
}

impl Detections {
    /// Adds another series' counts.
    pub fn pool(&mut self, series: &Self) {
        self.intervals += series.intervals;
        self.caught += series.caught;
        self.episodes += series.episodes;
        self.false_alarms += series.false_alarms;
        self.delays += series.delays;
        let pairs = self.records.as_flattened_mut().iter_mut().zip(series.records.as_flattened());
        for (ours, theirs) in pairs {
            *ours += theirs;
        }
    }

    /// The records that had a verdict.
    pub fn records(&self) -> u64 {
        self.records.as_flattened().iter().sum()
    }

    /// The mean ticks from the start of a caught interval to its first record in alert.
    pub fn delay(&self) -> Option<f64> {
        ratio(self.delays, self.caught)
    }

    /// The share of the records in alert that are labelled.
    pub fn precision(&self) -> Option<f64> {
        let [[_, wrong], [_, right]] = self.records;
        ratio(right as f64, right + wrong)
    }

    /// The share of the labelled records that are in alert.
    pub fn recall(&self) -> Option<f64> {
        let [missed, right] = self.records[1];
        ratio(right as f64, right + missed)
    }

    /// The harmonic mean of precision and recall.
    pub fn f1(&self) -> Option<f64> {
        let [[_, wrong], [missed, right]] = self.records;
        ratio(2.0 * right as f64, 2 * right + wrong + missed)
    }

    /// The share of the unlabelled records that are in alert.
    pub fn false_share(&self) -> Option<f64> {
        let [quiet, wrong] = self.records[0];
        ratio(wrong as f64, quiet + wrong)
    }
}

/// Follows one series' verdicts, in time order, through its labelled intervals.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Matcher {
    intervals: Arc<[[i64; 2]]>,
    /// The latest interval that has held a record, and the latest that has been caught.
    reached: Option<usize>,
    caught: Option<usize>,
    /// For an open episode, whether it has touched an interval.
    episode: Option<bool>,
    counts: Detections,
}

impl Matcher {
    /// Each interval is `[start, end]`, with both ends inside. Those that overlap become one.
    pub fn new(mut intervals: Vec<[i64; 2]>) -> Self {
        intervals.sort_unstable();
        intervals.dedup_by(|later, earlier| {
            let overlaps = later[0] <= earlier[1];
            if overlaps {
                earlier[1] = earlier[1].max(later[1]);
            }
            overlaps
        });
        Self {
            intervals: intervals.into(),
            reached: None,
            caught: None,
            episode: None,
            counts: Detections::default(),
        }
    }

    /// Takes a record: whether it is in alert, or `None` if it has no verdict.
    pub fn see(&mut self, time: i64, alert: Option<bool>) {
        let next = self.intervals.partition_point(|&[_, end]| end < time);
        let within = self.intervals.get(next).filter(|&&[start, _]| start <= time);
        if within.is_some() && self.reached != Some(next) {
            self.reached = Some(next);
            self.counts.intervals += 1;
        }
        let Some(alert) = alert else { return };
        self.counts.records[usize::from(within.is_some())][usize::from(alert)] += 1;
        if !alert {
            self.episode = None;
            return;
        }
        // An episode counts as a false alarm until it touches an interval.
        if self.episode.is_none() {
            self.episode = Some(false);
            self.counts.episodes += 1;
            self.counts.false_alarms += 1;
        }
        let Some(&[start, _]) = within else { return };
        if self.episode == Some(false) {
            self.episode = Some(true);
            self.counts.false_alarms -= 1;
        }
        if self.caught != Some(next) {
            self.caught = Some(next);
            self.counts.caught += 1;
            self.counts.delays += time.abs_diff(start) as f64;
        }
    }

    /// The intervals, apart and in order.
    pub fn intervals(&self) -> &[[i64; 2]] {
        &self.intervals
    }

    /// The counts so far.
    pub fn counts(&self) -> &Detections {
        &self.counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn episodes_and_records_are_counted_against_merged_intervals() {
        let mut matcher = Matcher::new(vec![[12, 13], [5, 7], [6, 8], [0, 1], [50, 60]]);
        //                       01234567890123456
        for (time, mark) in (0..).zip("??#..--##..###.##".chars()) {
            matcher.see(time, (mark != '?').then_some(mark == '#'));
        }
        let counts = matcher.counts();
        assert_eq!((counts.intervals, counts.caught, counts.episodes, counts.false_alarms), (3, 2, 4, 2));
        assert_eq!((counts.records(), counts.delay()), (15, Some(1.0)));
        assert_eq!((counts.precision(), counts.recall()), (Some(4.0 / 8.0), Some(4.0 / 6.0)));
        assert_eq!((counts.f1(), counts.false_share()), (Some(8.0 / 14.0), Some(4.0 / 9.0)));
    }
}
