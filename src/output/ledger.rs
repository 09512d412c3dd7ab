//! Keeps the account of a run: the rejects file, `--strict`, and the closing summary.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use super::text::write_csv;
use crate::error::Error;
use crate::record::Tally;
use crate::{Reason, Reject};

pub(crate) struct Ledger {
    /// The names of the inputs.
    sources: Vec<String>,
    file: Option<(String, BufWriter<File>)>,
    strict: bool,
    raw_text: bool,
    pub(super) tally: Tally,
    pub(crate) written: u64,
    /// The first reject for each reason, described.
    examples: BTreeMap<Reason, String>,
}

impl Ledger {
    pub(crate) fn new(
        sources: Vec<String>,
        rejects: Option<&Path>,
        strict: bool,
        raw_text: bool,
    ) -> Result<Self, Error> {
        let create = |path: &Path| {
            let mut file = BufWriter::new(File::create(path).map_err(Error::io(path.display()))?);
            file.write_all(b"source,line,reason,detail,text\n").map_err(Error::io(path.display()))?;
            Ok::<_, Error>((path.display().to_string(), file))
        };
        let file = rejects.map(create).transpose()?;
        Ok(Self {
            sources,
            file,
            strict,
            raw_text,
            tally: Tally::default(),
            written: 0,
            examples: BTreeMap::new(),
        })
    }

    /// Keeps a reject, and fails if the run is to stop at it.
    pub(super) fn reject(&mut self, reject: &Reject) -> Result<(), Error> {
        let (source, line) = (&self.sources[reject.origin.source as usize], reject.origin.line);
        if let Some((name, file)) = &mut self.file {
            let mut row = Vec::new();
            for cell in [source, &line.to_string(), &reject.reason.to_string(), &reject.detail, &reject.text]
            {
                row.extend((!row.is_empty()).then_some(b','));
                write_csv(&mut row, cell, self.raw_text);
            }
            row.push(b'\n');
            file.write_all(&row).map_err(Error::io(name))?;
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
            reason => Ok(_ = self.examples.entry(reason).or_insert_with(describe)),
        }
    }

    pub(super) fn flush(&mut self) -> Result<(), Error> {
        self.file.as_mut().map_or(Ok(()), |(name, file)| file.flush().map_err(Error::io(name)))
    }

    /// What became of every row.
    pub(crate) fn summary(&self) -> String {
        let Tally { rows, readings, missing, replaced, late, .. } = self.tally;
        let wide = if readings == rows { String::new() } else { format!(", holding {readings} readings") };
        let (accepted, rejected) = (self.tally.accepted(), self.tally.rejected());
        let mut text = format!(
            "{rows} rows read{wide}: {accepted} accepted, {missing} missing, {replaced} replaced, {rejected} rejected; {} results written",
            self.written
        );
        for (reason, example) in &self.examples {
            _ = write!(text, "\n  {} {reason}, first at {example}", self.tally.rejected_for(*reason));
        }
        if rejected > 0 && self.file.is_none() {
            text.push_str("\n  --rejects FILE keeps every rejected row");
        }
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
            .map(|(reason, example)| (self.tally.rejected_for(*reason), example));
        let (faulty, present) =
            (faults.clone().map(|(count, _)| count).sum::<u64>(), self.tally.readings - self.tally.missing);
        match faults.max() {
            Some((_, example)) if 2 * faulty > present => {
                Err(Error::Stopped(format!("most rows were unusable, such as {example}")))
            }
            _ if present == 0 && self.tally.readings > 0 => {
                Err(Error::Stopped("every value is missing; check --value and --missing".into()))
            }
            _ => Ok(()),
        }
    }
}
