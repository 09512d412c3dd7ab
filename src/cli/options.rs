//! The options that say where a job reads and writes.

use std::path::{Path, PathBuf};

use crate::SettingError;
use crate::input::Source;
use crate::output::OutputFormat;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output and running")]
pub(super) struct JobOptions {
    /// Files to read in order, or - for standard input [default: -]
    #[arg(value_name = "INPUT", help_heading = "Arguments")]
    pub(super) inputs: Vec<PathBuf>,
    /// Answer at the points in this file, which has the input's value columns, after each key's last record
    #[arg(long, value_name = "FILE")]
    pub(super) at: Option<PathBuf>,
    /// Write the results here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format of the results [default: by the output's extension, else csv]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<OutputFormat>,
    /// In CSV, do not put a ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    pub(super) raw_text: bool,
    /// Keep every rejected row in this CSV file, with its place and reason
    #[arg(long, value_name = "FILE")]
    pub(super) rejects: Option<PathBuf>,
    /// Stop at the first bad row
    #[arg(long)]
    pub(super) strict: bool,
    /// Worker threads; the results are the same for any number
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(super) workers: usize,
    /// Write nothing but errors to standard error
    #[arg(short, long)]
    pub(super) quiet: bool,
}

impl JobOptions {
    pub(super) fn sources(&self) -> Vec<Source> {
        if self.inputs.is_empty() {
            vec![Source::Stdin]
        } else {
            self.inputs.iter().map(|path| Source::new(path)).collect()
        }
    }

    pub(super) fn output(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    pub(super) fn format(&self) -> Result<OutputFormat, SettingError> {
        let path = self.output().unwrap_or(Path::new(""));
        let by_extension = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("jsonl" | "ndjson" | "json") => OutputFormat::Jsonl,
            Some("parquet") => OutputFormat::Parquet,
            Some("gz" | "zst" | "xlsx") => {
                return Err(SettingError::new(
                    "output",
                    path.display(),
                    "results are written as plain csv, jsonl or parquet",
                ));
            }
            _ => OutputFormat::Csv,
        };
        Ok(self.format.unwrap_or(by_extension))
    }

    /// Refuses to write over a file that the job reads, or to write two things to one file.
    pub(super) fn check_targets(&self) -> Result<(), SettingError> {
        let handle = |path: &Path| path.is_file().then(|| same_file::Handle::from_path(path).ok()).flatten();
        for (option, target) in [("output", self.output()), ("rejects", self.rejects.as_deref())] {
            let Some(target) = target else { continue };
            let written = handle(target);
            let is_written = |source: Source| match source {
                Source::Stdin => same_file::Handle::stdin().ok() == written,
                Source::File(path) => handle(&path) == written,
            };
            if written.is_some()
                && self.sources().into_iter().chain(self.at.as_deref().map(Source::new)).any(is_written)
            {
                return Err(SettingError::new(
                    option,
                    target.display(),
                    "it is also an input, and would be overwritten",
                ));
            }
        }
        match self.output().zip(self.rejects.as_deref()) {
            Some((output, rejects))
                if std::path::absolute(output).ok() == std::path::absolute(rejects).ok()
                    && output != Path::new("/dev/null") =>
            {
                Err(SettingError::new("rejects", rejects.display(), "it must differ from the output"))
            }
            _ => Ok(()),
        }
    }
}
