//! The options that say where a job reads and writes.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::engine::Plotted;
use crate::error::Error;
use crate::input::{InputOptions, Source};
use crate::output::OutputFormat;
use crate::{Clock, SettingError, Span, limits};

const RECOVERY: &str = "Checkpoints and clusters";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output and running")]
pub(super) struct JobOptions {
    /// Files to read in order, or - for standard input [default: -, or none in a cluster]
    #[arg(value_name = "INPUT", help_heading = "Arguments")]
    pub(super) inputs: Vec<PathBuf>,
    /// Answer at the points in this file, which has the input's value columns or predictors, after each key's last record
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
    /// Keep checkpoints in this folder, and go on from the newest
    #[arg(long, value_name = "DIR", help_heading = RECOVERY)]
    pub(super) state: Option<PathBuf>,
    /// The time between checkpoints
    #[arg(long, value_name = "SPAN", default_value = "10s", requires = "state", help_heading = RECOVERY)]
    checkpoint_every: Span,
    /// The addresses of all the processes of a cluster, in order
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', requires = "process", help_heading = RECOVERY)]
    pub(super) hosts: Vec<String>,
    /// Which of the hosts this process is, from 0
    #[arg(long, value_name = "I", default_value_t, hide_default_value = true, requires = "hosts", help_heading = RECOVERY)]
    pub(super) process: usize,
    /// How long to wait for the other processes to start
    #[arg(long, value_name = "SPAN", default_value = "30s", requires = "hosts", help_heading = RECOVERY)]
    connect_timeout: Span,
    /// A file that other options name as an input.
    #[arg(skip)]
    pub(super) also_read: Option<PathBuf>,
}

impl JobOptions {
    /// All that can be checked before anything is opened.
    pub(super) fn check(&self, input: &InputOptions) -> Result<(), Error> {
        SettingError::within("workers", self.workers, 1..=limits::WORKERS)?;
        self.format().and(self.plotted()).and(self.checkpoint_every()).and(self.check_targets())?;
        if self.inputs.is_empty() && self.hosts.is_empty() && io::stdin().is_terminal() {
            let problem = "name a file, or - to read standard input".into();
            return Err(Error::Input { name: "no input".into(), problem });
        }
        if input.sort && self.state.is_some() && self.sources().iter().any(Source::is_pipe) {
            return Err(SettingError::new(
                "sort",
                "with --state",
                "a pipe cannot be sorted again after a crash",
            )
            .into());
        }
        Ok(())
    }

    pub(super) fn checkpoint_every(&self) -> Result<Duration, SettingError> {
        duration(&self.checkpoint_every, "checkpoint-every")
    }

    pub(super) fn connect_timeout(&self) -> Result<Duration, SettingError> {
        duration(&self.connect_timeout, "connect-timeout")
    }

    pub(super) fn sources(&self) -> Vec<Source> {
        if self.inputs.is_empty() && self.hosts.is_empty() {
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

    /// The files that it writes, each after its option.
    pub(super) fn targets(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        let targets =
            [("output", self.output()), ("rejects", self.rejects.as_deref()), ("plot", self.plot.as_deref())];
        targets.into_iter().filter_map(|(option, path)| Some((option, path?)))
    }

    /// Refuses to write over a file that the job reads, or to write two things to one file.
    fn check_targets(&self) -> Result<(), SettingError> {
        let handle = |path: &Path| path.is_file().then(|| same_file::Handle::from_path(path).ok()).flatten();
        let mut taken = Vec::new();
        for (option, target) in self.targets().filter(|&(_, target)| target != Path::new("/dev/null")) {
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

/// A bare number counts seconds.
fn duration(span: &Span, option: &'static str) -> Result<Duration, SettingError> {
    Ok(Duration::from_nanos(span.positive_on(Clock::Numbers { decimals: 9 }, option)?.ticks() as u64))
}
