//! Handles a run's rejects as they come: the rejects file, the summary's examples, and `--strict`.

use super::text::write_csv;
use super::{OutputFile, RunSummary};
use crate::error::Error;
use crate::{Reason, Reject};

pub(crate) struct RejectLog {
    /// The names of the job's inputs.
    sources: Vec<String>,
    pub(super) file: Option<OutputFile>,
    strict: bool,
    raw_text: bool,
    /// The rejects themselves, if a program is to fetch them.
    pub(crate) kept: Option<Vec<Reject>>,
    pub(crate) summary: RunSummary,
}

impl RejectLog {
    pub(crate) fn new(
        sources: Vec<String>,
        mut file: Option<OutputFile>,
        summary: RunSummary,
        strict: bool,
        raw_text: bool,
    ) -> Result<Self, Error> {
        if let Some(file) = &mut file {
            file.begin_text(b"source,line,reason,detail,text\n")?;
        }
        Ok(Self { sources, file, strict, raw_text, kept: None, summary })
    }

    /// Keeps a reject, and fails if the run is to stop at it. `--strict` has had its say on one that `is_replayed`.
    pub(super) fn reject(&mut self, reject: &Reject, is_replayed: bool) -> Result<(), Error> {
        let source = &self.sources[reject.origin.source as usize];
        if let Some(file) = &mut self.file {
            file.append(&csv_row(source, reject, self.raw_text))?;
        }
        if let Some(kept) = &mut self.kept {
            kept.push(reject.clone());
        }
        if reject.reason == Reason::Fatal {
            return Err(Error::Stopped(describe(source, reject)));
        }
        if self.strict && !is_replayed && reject.reason.is_fault() {
            return Err(Error::Stopped(format!("{} (stopped by --strict)", describe(source, reject))));
        }
        self.summary.examples.entry(reject.reason).or_insert_with(|| match reject.origin.line {
            0 => format!("{source}: {}", reject.detail),
            _ => describe(source, reject),
        });
        Ok(())
    }
}

/// A reject's line in the rejects file.
fn csv_row(source: &str, reject: &Reject, raw_text: bool) -> Vec<u8> {
    let mut row = Vec::new();
    for cell in
        [source, &reject.origin.line.to_string(), &reject.reason.to_string(), &reject.detail, &reject.text]
    {
        if !row.is_empty() {
            row.push(b',');
        }
        write_csv(&mut row, cell, raw_text);
    }
    row.push(b'\n');
    row
}

/// What was wrong, after the input and the line if the reject has one.
fn describe(source: &str, reject: &Reject) -> String {
    match reject.origin.line {
        0 => reject.detail.clone(),
        line => format!("{source}, line {line}: {}", reject.detail),
    }
}
