//! What became of every row: the closing summary, and the verdict on a run.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use serde::{Deserialize, Serialize};

use crate::Reason;
use crate::error::Error;
use crate::record::Counters;

/// The counts of a run. They balance only when summed over all processes, as one process may reject
/// what another read. Manifests store this as JSON, under its fields' names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RunSummary {
    #[serde(rename = "tally")]
    pub(super) counters: Counters,
    /// The number of result rows written.
    pub(crate) written: u64,
    /// The first reject for each reason, described.
    pub(super) examples: BTreeMap<Reason, String>,
}

impl RunSummary {
    pub(crate) fn add(&mut self, other: &Self) {
        self.counters.add(&other.counters);
        self.written += other.written;
        for (reason, example) in &other.examples {
            self.examples.entry(*reason).or_insert_with(|| example.clone());
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.counters.rows == 0
    }

    /// The readings that were accepted, but came too late for a result.
    pub(crate) fn late(&self) -> u64 {
        self.counters.late
    }

    /// The summary's first line.
    pub(crate) fn counts(&self) -> String {
        let Counters { rows, readings, missing, dropped, replaced, .. } = self.counters;
        let wide = if readings == rows { String::new() } else { format!(", holding {readings} readings") };
        let dropped = if dropped == 0 { String::new() } else { format!("{dropped} dropped, ") };
        let accepted = self.counters.accepted();
        let rejected = self.counters.rejected();
        format!(
            "{rows} rows read{wide}: {accepted} accepted, {missing} missing, {dropped}{replaced} replaced, {rejected} rejected; {} results written",
            self.written
        )
    }

    /// The counts, and below them an example of each reason for rejection, and advice.
    pub(crate) fn describe(&self, rejects_are_kept: bool) -> String {
        let mut text = self.counts();
        for (reason, example) in &self.examples {
            _ = write!(text, "\n  {} {reason}, first at {example}", self.counters.rejected_for(*reason));
        }
        if self.counters.rejected() > 0 && !rejects_are_kept {
            text.push_str("\n  --rejects FILE keeps every rejected row");
        }
        if self.counters.dropped > 0 && self.counters.dropped == self.counters.readings {
            text.push_str("\n  every reading was dropped; see --where and --value");
        }
        let late = self.counters.late;
        if late > 0 {
            _ = write!(
                text,
                "\n  {late} of the accepted came late and have no result; see --key, --sort and --lateness"
            );
        }
        text
    }

    /// Fails if no reading could be used, or if more were rejected than used. Missing values are
    /// ordinary in sparse columns, so they count on neither side.
    pub(crate) fn verdict(&self) -> Result<(), Error> {
        let faults = self
            .examples
            .iter()
            .filter(|(reason, _)| reason.is_fault())
            .map(|(reason, example)| (self.counters.rejected_for(*reason), example));
        let faulty: u64 = faults.clone().map(|(count, _)| count).sum();
        let wanted = self.counters.readings - self.counters.dropped;
        let present = wanted - self.counters.missing;
        // The example is of the commonest fault.
        if let Some((_, example)) = faults.max()
            && 2 * faulty > present
        {
            return Err(Error::Stopped(format!("most rows were unusable, such as {example}")));
        }
        if present == 0 && wanted > 0 {
            return Err(Error::Stopped("every value is missing; check --value and --missing".into()));
        }
        Ok(())
    }
}
