//! The options that say what a job reads, where it writes, and how it runs.

use std::path::PathBuf;
use std::time::Duration;

use crate::engine::Plotted;
use crate::input::InputLocation;
use crate::{Clock, SettingError, Span, limits};

pub(crate) const OUTPUT: &str = "Output and running";
const RECOVERY: &str = "Checkpoints and clusters";

#[derive(Debug, clap::Args)]
pub(crate) struct InputList {
    /// Files to read in order, URLs such as mqtt://HOST/TOPIC, or - for standard input [default: -, or none with --serve or in a cluster]
    #[arg(value_name = "INPUT", help_heading = "Arguments")]
    input: Vec<PathBuf>,
    /// Go on reading the files as they grow and are rotated, until a signal
    #[arg(long, help_heading = "Input (inferred when left out)")]
    follow: bool,
}

impl InputList {
    pub(crate) fn sources(&self) -> Vec<InputLocation> {
        let sources = self.input.iter().map(|path| InputLocation::new(path));
        sources.map(|source| if self.follow { source.followed() } else { source }).collect()
    }
}

/// The other files of one operator.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = OUTPUT)]
pub(crate) struct StageOptions {
    /// Answer at the points in this file, which has the input's value columns or predictors, after each key's last record
    #[arg(long, value_name = "FILE")]
    pub(crate) at: Option<PathBuf>,
    /// Draw the first six keys in this SVG file when the input ends
    #[arg(long, value_name = "FILE.svg")]
    pub(crate) plot: Option<PathBuf>,
    /// Draw this key instead; it may be repeated
    #[arg(long, value_name = "KEY", requires = "plot")]
    pub(crate) plot_key: Vec<String>,
    /// Keep every rejected row in this CSV file, with its place and reason
    #[arg(long, value_name = "FILE")]
    pub(crate) rejects: Option<PathBuf>,
    /// A file that other options name as an input.
    #[arg(skip)]
    pub(crate) also_read: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = OUTPUT)]
pub(crate) struct JobOptions {
    /// Stop at the first bad row
    #[arg(long)]
    pub(crate) strict: bool,
    /// Worker threads; the results are the same for any number
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(crate) workers: usize,
    /// Write nothing but errors to standard error
    #[arg(short, long)]
    pub(crate) quiet: bool,
    /// Serve the HTTP API and the dashboard at HOST:PORT, or at a port of 127.0.0.1, until a signal; off loopback, set KERNELFLOW_TOKEN
    #[arg(long, value_name = "ADDR")]
    pub(crate) serve: Option<String>,
    /// Keep checkpoints in this folder, and go on from the newest
    #[arg(long, value_name = "DIR", help_heading = RECOVERY)]
    pub(crate) state: Option<PathBuf>,
    /// The time between checkpoints
    #[arg(long, value_name = "SPAN", default_value = "10s", requires = "state", help_heading = RECOVERY)]
    pub(super) checkpoint_every: Span,
    /// Allow this operator's saved state to be discarded, if the job no longer has the operator or cannot use that state; it may be repeated
    #[arg(long, value_name = "NAME", requires = "state", help_heading = RECOVERY)]
    pub(crate) drop_operator: Vec<String>,
    /// The addresses of all the processes of a cluster, in order; off loopback, set KERNELFLOW_SECRET
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', requires = "process", help_heading = RECOVERY)]
    pub(crate) hosts: Vec<String>,
    /// Which of the hosts this process is, from 0
    #[arg(long, value_name = "I", default_value_t, hide_default_value = true, requires = "hosts", help_heading = RECOVERY)]
    pub(crate) process: usize,
    /// How long to wait for the other processes to start
    #[arg(long, value_name = "SPAN", default_value = "30s", requires = "hosts", help_heading = RECOVERY)]
    pub(super) connect_timeout: Span,
}

impl JobOptions {
    pub(crate) fn check(&self) -> Result<(), SettingError> {
        SettingError::within("workers", self.workers, 1..=limits::WORKERS)?;
        self.checkpoint_every().and(self.connect_timeout()).map(drop)
    }

    pub(crate) fn checkpoint_every(&self) -> Result<Duration, SettingError> {
        duration(&self.checkpoint_every, "checkpoint-every")
    }

    pub(crate) fn connect_timeout(&self) -> Result<Duration, SettingError> {
        duration(&self.connect_timeout, "connect-timeout")
    }
}

impl StageOptions {
    pub(crate) fn plotted(&self) -> Result<Option<Plotted>, SettingError> {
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
}

/// A bare number counts seconds.
pub(crate) fn duration(span: &Span, option: &'static str) -> Result<Duration, SettingError> {
    Ok(Duration::from_nanos(span.positive_on(Clock::Numbers { decimals: 9 }, option)?.ticks() as u64))
}
