//! Every record that a round has sent, and what the guarantees allow to become of it.

use std::ops::Range;

use crate::followed::FILES;

/// Each feed's records go to so many keys in turn.
const KEYS_PER_FEED: usize = 4;

/// One way into the job. Records are in order within a feed, and no key has records from two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feed {
    /// A file that is read once, before the posts.
    History,
    Followed(usize),
    Posts,
    Mqtt,
}

impl Feed {
    pub fn key(self, number: usize) -> String {
        let name = match self {
            Self::History => "history",
            Self::Followed(file) => FILES[file].trim_end_matches(".csv"),
            Self::Posts => "post",
            Self::Mqtt => "mqtt",
        };
        format!("{name}{}", number % KEYS_PER_FEED)
    }

    /// A record as a line under [`HEADER`]. Its number is both its time and its value.
    pub fn line(self, number: usize, padding: &str) -> String {
        format!("{number},{},{padding},{number}\n", self.key(number))
    }
}

/// The value comes last, so that a line which is taken before its end shows as a wrong record.
pub const HEADER: &str = "time,key,padding,n\n";

#[derive(Clone, Debug)]
pub struct Sent {
    pub feed: Feed,
    /// How often the job may take the record beyond the first time.
    pub repeats_allowed: usize,
    /// The index of the hazard that may have destroyed the record.
    pub hazard: Option<usize>,
}

/// A fault that may destroy records before the job has them safe. The job must then report a loss.
#[derive(Clone, Debug)]
pub struct Hazard {
    pub feed: Feed,
    /// The length of the job's log just before the fault.
    pub log_offset: usize,
}

#[derive(Debug, Default)]
pub struct Ledger {
    /// The records, by their numbers.
    pub records: Vec<Sent>,
    pub hazards: Vec<Hazard>,
}

impl Ledger {
    /// Gives numbers to so many new records.
    pub fn issue(&mut self, feed: Feed, count: usize) -> Range<usize> {
        let first = self.records.len();
        self.records.resize(first + count, Sent { feed, repeats_allowed: 0, hazard: None });
        first..first + count
    }

    pub fn next_number(&self) -> usize {
        self.records.len()
    }

    /// Lets the job take once more each of a feed's records among these `numbers`.
    pub fn allow_repeat(&mut self, feed: Feed, numbers: Range<usize>) {
        for record in self.records[numbers].iter_mut().filter(|record| record.feed == feed) {
            record.repeats_allowed += 1;
        }
    }

    /// Notes a hazard to its feed's records from the number `first` on.
    pub fn endanger(&mut self, first: usize, hazard: Hazard) {
        for record in self.records[first..].iter_mut().filter(|record| record.feed == hazard.feed) {
            record.hazard = Some(self.hazards.len());
        }
        self.hazards.push(hazard);
    }
}
