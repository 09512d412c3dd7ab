//! Keeps the account of a run as it goes: the rejects file, and `--strict`.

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
        if let Some(file) = file.as_mut().filter(|file| file.length == 0) {
            file.append(b"source,line,reason,detail,text\n")?;
        }
        Ok(Self { sources, file, strict, raw_text, summary })
    }

    /// Keeps a reject, and fails if the run is to stop at it.
    pub(super) fn reject(&mut self, reject: &Reject) -> Result<(), Error> {
        let (source, line) = (&self.sources[reject.origin.source as usize], reject.origin.line);
        if let Some(file) = &mut self.file {
            let mut row = Vec::new();
            for cell in [source, &line.to_string(), &reject.reason.to_string(), &reject.detail, &reject.text]
            {
                row.extend((!row.is_empty()).then_some(b','));
                write_csv(&mut row, cell, self.raw_text);
            }
            row.push(b'\n');
            file.append(&row)?;
        }
        let describe = || {
            if line == 0 {
                reject.detail.clone()
            } else {
                format!("{source}, line {line}: {}", reject.detail)
            }
        };
        match reject.reason {
            Reason::Fatal => Err(Error::Stopped(describe())),
            reason if self.strict && reason.is_fault() => {
                Err(Error::Stopped(format!("{} (stopped by --strict)", describe())))
            }
            reason => Ok(_ = self.summary.examples.entry(reason).or_insert_with(describe)),
        }
    }
}
