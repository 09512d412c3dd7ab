//! The options that say what a job reads, where it writes, and how it runs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgMatches, Command};

use crate::console::LogFormat;
use crate::engine::Plotted;
use crate::input::InputLocation;
use crate::state::StoreAddress;
use crate::{Clock, SettingError, Span, limits};

pub(crate) const OUTPUT: &str = "Output and running";
/// A smaller `--memory` has probably lost its unit.
const MIN_MEMORY_BYTES: u64 = 1 << 20;
const DEFAULT_LOCAL_STATE: &str = "kernelflow-state";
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
        sources
            .flat_map(|source| if self.follow { vec![source.followed()] } else { source.expanded() })
            .collect()
    }
}

/// The other files of one operator.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = OUTPUT)]
pub(crate) struct StageOptions {
    /// Answer at the points in this file, which has the input's value columns or predictors, after each key's last record
    #[arg(long, value_name = "FILE")]
    pub(crate) at: Option<PathBuf>,
    /// For forecast and monitor: a file that lists the dates of holidays
    #[arg(id = "job_holidays", long = "holidays", value_name = "FILE")]
    pub(crate) holidays: Option<PathBuf>,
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
    /// Worker threads; the results are the same for any number [default: one for each core if a single process reads large files, else 1]
    #[arg(long, value_name = "N")]
    pub(crate) workers: Option<usize>,
    /// Write nothing but warnings and errors to standard error
    #[arg(short, long)]
    pub(crate) quiet: bool,
    /// How messages are written to standard error [default: text with a live input or --serve, else plain]
    #[arg(id = "job_log_format", long = "log-format", value_enum, ignore_case = true, value_name = "FORMAT")]
    pub(crate) log_format: Option<LogFormat>,
    /// Refuse new keys and queries that would take this process past this much memory, such as 512M or 4G [default: 3/4 of the cgroup's or the machine's]
    #[arg(id = "job_memory", long = "memory", value_name = "SIZE", value_parser = memory_size)]
    pub(crate) memory: Option<u64>,
    /// Serve the HTTP API and the dashboard at HOST:PORT, or at a port of 127.0.0.1, until a signal; off loopback, set KERNELFLOW_TOKEN
    #[arg(long, value_name = "ADDR")]
    pub(crate) serve: Option<String>,
    /// Serve HTTPS, with the certificate and any intermediate ones in this PEM file
    #[arg(id = "job_tls_cert", long = "tls-cert", value_name = "FILE", requires_all = ["serve", "job_tls_key"])]
    pub(crate) tls_cert: Option<PathBuf>,
    /// The PEM file with that certificate's private key
    #[arg(id = "job_tls_key", long = "tls-key", value_name = "FILE", requires = "job_tls_cert")]
    pub(crate) tls_key: Option<PathBuf>,
    /// Serve /metrics/keys, with the score, state and forecast of up to this many keys of each operator
    #[arg(id = "job_key_metrics", long = "key-metrics", value_name = "N", requires = "serve", value_parser = key_count)]
    pub(crate) key_metrics: Option<usize>,
    /// Keep checkpoints in this folder, or at s3://BUCKET/PREFIX, and go on from the newest
    #[arg(long, value_name = "DIR", help_heading = RECOVERY)]
    pub(crate) state: Option<PathBuf>,
    /// With a state in S3, the folder for this machine's log of posts and messages [default: kernelflow-state]
    #[arg(id = "job_local_state", long = "local-state", value_name = "DIR", requires = "state", help_heading = RECOVERY)]
    pub(super) local_state: Option<PathBuf>,
    /// The time between checkpoints [default: 10s, or longer while a large state changes little]
    #[arg(long, value_name = "SPAN", requires = "state", help_heading = RECOVERY)]
    pub(super) checkpoint_every: Option<Span>,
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

fn key_count(text: &str) -> Result<usize, String> {
    let count = text.parse().ok().filter(|count| (1..=crate::limits::KEY_METRICS).contains(count));
    count.ok_or_else(|| format!("it must be from 1 to {}", crate::limits::KEY_METRICS))
}

/// Leaves a user's estimator a flag that the job has only gained since the first release, such as `--memory`. The job's
/// own, whose id starts with `job_`, then starts with `job-`.
pub(crate) fn yield_taken_flags(command: Command) -> Command {
    const YIELDING: [&str; 19] = [
        "job-tls-cert",
        "job-tls-key",
        "job-local-state",
        "job-derive",
        "job-where",
        "job-rate",
        "job-year",
        "job-key-metrics",
        "job-body-template",
        "job-http-header",
        "job-group-wait",
        "job-dashboard-url",
        "job-skip-history",
        "job-memory",
        "job-log-format",
        "job-aggregate",
        "job-holidays",
        "job-local-times",
        "job-microseconds",
    ];
    let longs = Vec::from_iter(command.get_arguments().filter_map(|arg| arg.get_long().map(str::to_owned)));
    command.mut_args(|arg| {
        let is_taken = longs.iter().filter(|long| arg.get_long() == Some(long)).count() > 1;
        match YIELDING.into_iter().find(|long| arg.get_id() == &*long.replace('-', "_")) {
            Some(long) if is_taken => arg.long(long),
            _ => arg,
        }
    })
}

impl JobOptions {
    /// The `--log-format` of a command line from which no job could be made.
    pub(crate) fn log_format_in(matches: &ArgMatches) -> LogFormat {
        matches.try_get_one("job_log_format").ok().flatten().copied().unwrap_or_default()
    }

    pub(crate) fn check(&self) -> Result<(), SettingError> {
        SettingError::within("workers", self.workers.unwrap_or(1), 1..=limits::WORKERS)?;
        if let (None, Some(local)) = (self.store_address()?, &self.local_state) {
            return Err(SettingError::new("local-state", local.display(), "it is for a --state at s3://"));
        }
        self.checkpoint_every().and(self.connect_timeout()).map(drop)
    }

    /// Where the state is, if that is in an object store.
    pub(crate) fn store_address(&self) -> Result<Option<StoreAddress>, SettingError> {
        self.state.as_deref().map_or(Ok(None), StoreAddress::of)
    }

    /// The state folder or, for a state in an object store, this process's local folder.
    pub(crate) fn state_folder(&self) -> Option<PathBuf> {
        let Ok(Some(address)) = self.store_address() else { return self.state.clone() };
        let parent = self.local_state.as_deref().unwrap_or(Path::new(DEFAULT_LOCAL_STATE));
        Some(parent.join(address.local_name(self.process)))
    }

    pub(crate) fn checkpoint_every(&self) -> Result<Option<Duration>, SettingError> {
        self.checkpoint_every.as_ref().map(|span| duration(span, "checkpoint-every")).transpose()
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

/// Units count in powers of 1,024, as in systemd and Docker.
fn memory_size(text: &str) -> Result<u64, &'static str> {
    match parse_size::Config::new().with_binary().parse_size(text) {
        Ok(bytes) if bytes >= MIN_MEMORY_BYTES => Ok(bytes),
        _ => Err("expected a size of at least 1M, with a unit such as 512M or 4G"),
    }
}

/// A bare number counts seconds.
pub(crate) fn duration(span: &Span, option: &'static str) -> Result<Duration, SettingError> {
    Ok(Duration::from_nanos(span.positive_on(Clock::Numbers { decimals: 9 }, option)?.ticks() as u64))
}

#[cfg(test)]
mod tests {
    use clap::{Arg, Args, FromArgMatches};

    use super::*;

    #[test]
    fn an_estimator_keeps_its_own_memory_option() {
        let own = Command::new("mine").arg(Arg::new("memory").long("memory"));
        let command = yield_taken_flags(JobOptions::augment_args(own));
        let matches = command.get_matches_from(["mine", "--memory", "long", "--job-memory", "1.5G"]);
        assert_eq!(matches.get_one::<String>("memory").unwrap(), "long");
        assert_eq!(JobOptions::from_arg_matches(&matches).unwrap().memory, Some(3 << 29));
    }

    #[test]
    fn a_size_needs_its_unit() {
        assert_eq!(["512m", "512MB", "512 MiB", "536870912"].map(memory_size), [Ok(512 << 20); 4]);
        assert!(memory_size("512").is_err() && memory_size("-1G").is_err());
    }
}
