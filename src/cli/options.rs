//! The options that say where a job reads and writes.

use std::path::{Path, PathBuf};

use crate::engine::Plotted;
use crate::input::Source;
use crate::output::OutputFormat;
use crate::{SettingError, limits};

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
    /// Draw the first keys in this SVG file when the input ends
    #[arg(long, value_name = "FILE.svg")]
    pub(super) plot: Option<PathBuf>,
    /// Draw this key instead; it may be repeated
    #[arg(long, value_name = "KEY", requires = "plot")]
    pub(super) plot_key: Vec<String>,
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
    /// A file that other options name as an input.
    #[arg(skip)]
    pub(super) also_read: Option<PathBuf>,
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

    pub(super) fn plotted(&self) -> Result<Option<Plotted>, SettingError> {
        let Some(path) = &self.plot else { return Ok(None) };
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg")) {
            return Err(SettingError::new(
                "plot",
                path.display(),
                "a plot is an SVG file, whose name ends in .svg",
            ));
        }
        if self.plot_key.len() > limits::PLOTTED_KEYS {
            let allowed = format!("a plot holds at most {} keys", limits::PLOTTED_KEYS);
            return Err(SettingError::new("plot-key", format!("with {} keys", self.plot_key.len()), allowed));
        }
        Ok(Some(Plotted(self.plot_key.clone())))
    }

    /// `None` if neither a file nor a format is named.
    pub(super) fn format(&self) -> Result<Option<OutputFormat>, SettingError> {
        let Some(path) = self.output() else { return Ok(self.format) };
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
        Ok(self.format.or(Some(by_extension)))
    }

    /// Refuses to write over a file that the job reads, or to write two things to one file.
    pub(super) fn check_targets(&self) -> Result<(), SettingError> {
        let handle = |path: &Path| path.is_file().then(|| same_file::Handle::from_path(path).ok()).flatten();
        let targets =
            [("output", self.output()), ("rejects", self.rejects.as_deref()), ("plot", self.plot.as_deref())];
        let mut taken = Vec::new();
        for (option, target) in targets {
            let Some(target) = target.filter(|&target| target != Path::new("/dev/null")) else { continue };
            let refuse = |allowed| Err(SettingError::new(option, target.display(), allowed));
            let written = handle(target);
            let is_written = |source: Source| match source {
                Source::Stdin => same_file::Handle::stdin().ok() == written,
                Source::File(path) => handle(&path) == written,
            };
            let also_read = self.at.iter().chain(&self.also_read).map(|path| Source::new(path));
            if written.is_some() && self.sources().into_iter().chain(also_read).any(is_written) {
                return refuse("it is also an input, and would be overwritten");
            }
            let path = std::path::absolute(target).ok();
            if taken.contains(&path) {
                return refuse("the output, the rejects and the plot must differ from each other");
            }
            taken.push(path);
        }
        Ok(())
    }
}
