//! A trial is one case on one shape of series, at one window.

use std::fmt;
use std::sync::{LazyLock, OnceLock};

use kernelflow::{Operator, Record, Row, Schema};

use super::cases::{CASES, Case};
use crate::support::{Shape, labelled, operator, rows, schema};

/// The window at which every case runs. It turns over several times in a short series.
const SHORT_WINDOW: usize = 64;
/// The records that follow those which fill the window.
const SLIDING: usize = 236;

/// The count of numbers that a check has compared, or the first difference that it found.
pub type Compared = Result<usize, String>;

pub struct Trial {
    pub case: &'static Case,
    pub shape: Shape,
    pub window: usize,
    pub records: Vec<Record>,
    rows: OnceLock<Vec<Row>>,
}

/// The trials of one case at one window lie together, in the order of [`Shape::ALL`].
pub static TRIALS: LazyLock<Vec<Trial>> = LazyLock::new(|| {
    let mut trials = Vec::new();
    for case in CASES {
        for window in [SHORT_WINDOW].into_iter().chain(case.default_window) {
            for shape in Shape::ALL {
                let mut trial = Trial { case, shape, window, records: Vec::new(), rows: OnceLock::new() };
                trial.records = trial.series(window + SLIDING);
                trials.push(trial);
            }
        }
    }
    trials
});

impl Trial {
    pub fn is_at_default_window(&self) -> bool {
        self.window != SHORT_WINDOW
    }

    pub fn series(&self, len: usize) -> Vec<Record> {
        labelled(self.shape.records(len, self.case.dimensions, 1), self.schema().texts.len())
    }

    pub fn schema(&self) -> Schema {
        let mut schema = schema(self.case.dimensions);
        for (flag, column) in [("--label", "class"), ("--discrete", "shift")] {
            if self.case.flags.contains(flag) {
                schema.texts.push(column.to_owned());
            }
        }
        schema
    }

    /// The flags for data that have been multiplied by `unit`.
    pub fn flags(&self, unit: f64) -> String {
        let mut flags = String::new();
        for word in self.case.flags.split_inclusive([' ', ',']) {
            match word.split_once("UNIT") {
                Some((count, end)) => flags += &format!("{}{end}", count.parse().unwrap_or(1.0) * unit),
                None => flags += word,
            }
        }
        if self.is_at_default_window() { flags } else { format!("{flags} --window {SHORT_WINDOW}") }
    }

    pub fn operator(&self) -> Operator {
        operator(&self.flags(1.0), self.schema())
    }

    /// The rows of an undisturbed run, which all the checks share.
    pub fn rows(&self) -> &[Row] {
        self.rows.get_or_init(|| rows(&self.operator(), &self.records))
    }

    /// The least that a check of a whole run must compare: a number for every other record.
    pub fn quota(&self) -> usize {
        self.records.len() / 2
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` on {:?}", self.flags(1.0), self.shape)
    }
}

/// Runs `check` on the `trials`, and reports every one that differs or that compares fewer numbers than its `quota`.
#[track_caller]
pub fn check_each<'a>(
    trials: impl IntoIterator<Item = &'a Trial>,
    quota: impl Fn(&Trial) -> usize,
    check: impl Fn(&Trial) -> Compared,
) {
    let mut counts = Vec::new();
    let mut failures = Vec::new();
    for trial in trials {
        // After a panic, the last line printed names the trial.
        println!("{trial}");
        let least = quota(trial).max(1);
        match check(trial) {
            Ok(count) if count >= least => counts.push(count),
            Ok(count) => {
                failures.push(format!("{trial}: {count} numbers were compared, of at least {least}"))
            }
            Err(difference) => failures.push(format!("{trial}: {difference}")),
        }
    }
    println!("{} trials passed, and compared {} numbers", counts.len(), counts.iter().sum::<usize>());
    assert!(failures.is_empty(), "{} trials failed:\n{}", failures.len(), failures.join("\n"));
    assert!(!counts.is_empty());
}
