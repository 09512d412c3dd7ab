//! Holds each source and sink to the guarantee that `docs/checkpoints.md` states for it.
//!
//! The CSV files say what the job took from its sources. Every other sink is then compared with them.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use crate::broker::INPUT_TOPIC;
use crate::followed::FILES;
use crate::ledger::{Feed, Ledger};

/// A failure shows so many runs of numbers for each problem.
const RUNS_SHOWN: usize = 8;

/// What identifies the record that a row is about.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub key: String,
    pub number: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guarantee {
    ExactlyOnce,
    AtLeastOnce,
}

#[derive(Clone, Debug)]
pub struct Sink {
    pub name: &'static str,
    pub guarantee: Guarantee,
    /// The sink's files or streams. Each has its own order.
    pub parts: Vec<Vec<Row>>,
    /// The feeds whose rows the sink gets, if not those of all.
    pub feeds: Option<Vec<Feed>>,
}

/// All that a job has left behind.
#[derive(Clone, Debug)]
pub struct Observed {
    pub csv: Sink,
    pub others: Vec<Sink>,
    /// The records that were rejected as duplicates. No other reject is expected.
    pub duplicates: Vec<Row>,
    /// Whether the job ran with `--duplicates first`.
    pub drops_duplicates: bool,
    /// What the job wrote to standard error.
    pub log: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub records: usize,
    pub rows: usize,
    pub reported_lost: usize,
    pub repeated: usize,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.records += other.records;
        self.rows += other.rows;
        self.reported_lost += other.reported_lost;
        self.repeated += other.repeated;
    }
}

/// What was checked, or a line for each broken guarantee.
pub fn check(ledger: &Ledger, observed: &Observed) -> Result<Tally, Vec<String>> {
    let tally = Tally { records: ledger.records.len(), ..Tally::default() };
    let mut checker = Checker { ledger, problems: BTreeMap::new(), tally };
    let written = checker.count_sink(&observed.csv);
    checker.check_sources(&written, observed);
    for sink in &observed.others {
        checker.check_sink(sink, &written);
    }
    if checker.problems.is_empty() {
        return Ok(checker.tally);
    }
    let describe = |(problem, numbers): (_, &BTreeSet<_>)| format!("{problem}: {}", runs(numbers));
    Err(checker.problems.iter().map(describe).collect())
}

struct Checker<'a> {
    ledger: &'a Ledger,
    /// The numbers of the records that have each problem.
    problems: BTreeMap<String, BTreeSet<usize>>,
    tally: Tally,
}

impl Checker<'_> {
    fn check_sources(&mut self, written: &[usize], observed: &Observed) {
        let rejected = self.count("the rejects", &observed.duplicates);
        let reported = Vec::from_iter(
            (0..self.ledger.hazards.len()).map(|hazard| is_reported(self.ledger, hazard, &observed.log)),
        );
        for (number, sent) in self.ledger.records.iter().enumerate() {
            let feed = sent.feed;
            // A repeat that `--duplicates first` has rejected is still one that the source made.
            let taken = written[number] + rejected[number];
            if written[number] == 0 {
                match sent.hazard {
                    Some(hazard) if reported[hazard] && taken == 0 => self.tally.reported_lost += 1,
                    Some(_) => self.flag(format!("{feed:?}: destroyed, and not reported"), number),
                    None => self.flag(format!("{feed:?}: lost"), number),
                }
            } else if taken > 1 + sent.repeats_allowed {
                self.flag(format!("{feed:?}: repeated"), number);
            } else if written[number] > 1 && observed.drops_duplicates {
                self.flag(format!("{feed:?}: repeated in spite of --duplicates first"), number);
            } else if taken > 1 {
                self.tally.repeated += 1;
            }
        }
    }

    /// Compares a sink with how often each record was `written` to the CSV files.
    fn check_sink(&mut self, sink: &Sink, written: &[usize]) {
        let delivered = self.count_sink(sink);
        for (number, sent) in self.ledger.records.iter().enumerate() {
            let is_routed = sink.feeds.as_ref().is_none_or(|feeds| feeds.contains(&sent.feed));
            let expected = if is_routed { written[number] } else { 0 };
            let may_repeat = is_routed && sink.guarantee == Guarantee::AtLeastOnce;
            if delivered[number] < expected {
                self.flag(format!("{}: lost", sink.name), number);
            } else if delivered[number] > expected && !may_repeat {
                self.flag(format!("{}: repeated", sink.name), number);
            }
        }
    }

    /// How many rows a sink has of each record. It also checks their order.
    fn count_sink(&mut self, sink: &Sink) -> Vec<usize> {
        for part in &sink.parts {
            self.check_order(sink.name, part);
        }
        self.count(sink.name, &sink.parts.concat())
    }

    fn count(&mut self, place: &str, rows: &[Row]) -> Vec<usize> {
        let mut counts = vec![0; self.ledger.records.len()];
        for Row { key, number } in rows {
            if self.ledger.records.get(*number).is_some_and(|sent| sent.feed.key(*number) == *key) {
                counts[*number] += 1;
            } else {
                self.flag(format!("{place}: never sent"), *number);
            }
        }
        self.tally.rows += rows.len();
        counts
    }

    /// A key's rows are in the order of its records, but for repeats.
    fn check_order(&mut self, place: &str, rows: &[Row]) {
        let mut seen = BTreeSet::new();
        let mut latest = BTreeMap::new();
        for Row { key, number } in rows {
            // The first row of a record that may come again could be in another part.
            let comes_once = self.ledger.records.get(*number).is_some_and(|sent| sent.repeats_allowed == 0);
            if comes_once
                && seen.insert(number)
                && latest.insert(key, number).is_some_and(|last| last > number)
            {
                self.flag(format!("{place}: out of order"), *number);
            }
        }
    }

    fn flag(&mut self, problem: String, number: usize) {
        self.problems.entry(problem).or_default().insert(number);
    }
}

/// Whether the job warned of a loss from a hazard's feed, after that hazard and before the feed's next.
fn is_reported(ledger: &Ledger, index: usize, log: &str) -> bool {
    let hazard = &ledger.hazards[index];
    let next = ledger.hazards[index + 1..].iter().find(|later| later.feed == hazard.feed);
    let said = &log[hazard.log_offset..next.map_or(log.len(), |next| next.log_offset)];
    let (input, loss) = match hazard.feed {
        Feed::Followed(file) => (FILES[file], "lost"),
        Feed::Mqtt => (INPUT_TOPIC, "session"),
        Feed::History | Feed::Posts => return false,
    };
    said.to_lowercase().lines().any(|line| ["warn", input, loss].iter().all(|word| line.contains(word)))
}

/// Numbers as `4 records, 3 to 5, 9`.
fn runs(numbers: &BTreeSet<usize>) -> String {
    let numbers = Vec::from_iter(numbers.iter().copied());
    let mut text = format!("{} records", numbers.len());
    for (index, run) in numbers.chunk_by(|a, b| a + 1 == *b).enumerate() {
        match run {
            _ if index == RUNS_SHOWN => return text + ", …",
            [first, .., last] => text += &format!(", {first} to {last}"),
            _ => text += &format!(", {}", run[0]),
        }
    }
    text
}
