//! Where one operator's rows go, and in what form.

use std::path::{Path, PathBuf};

use super::notifying::{NotifyingOptions, Receiver};
use super::options::{OUTPUT, duration};
use crate::output::{Destination, HttpOptions, OutputFormat, Style};
use crate::remote::{Environment, Scheme, Url};
use crate::{SettingError, Span};

/// The heading in the help.
const REMOTE: &str = "Output to a URL";
const DEFAULT_SEND_TIMEOUT: &str = "10s";

/// The values of `--format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum FormatChoice {
    Csv,
    #[value(alias = "ndjson")]
    Jsonl,
    Parquet,
    #[value(alias = "lp", alias = "influx")]
    LineProtocol,
    #[value(alias = "prometheus")]
    RemoteWrite,
    Alertmanager,
    Slack,
}

impl FormatChoice {
    /// The format of the rows. Messages are made from JSON.
    fn of_rows(self) -> OutputFormat {
        match self {
            Self::Csv => OutputFormat::Csv,
            Self::Jsonl | Self::Alertmanager | Self::Slack => OutputFormat::Jsonl,
            Self::RemoteWrite => OutputFormat::RemoteWrite,
            Self::Parquet => OutputFormat::Parquet,
            Self::LineProtocol => OutputFormat::LineProtocol,
        }
    }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = OUTPUT)]
pub(crate) struct SinkOptions {
    /// Write the results to this file, to a broker's topic, to InfluxDB, to Prometheus or to a webhook [default: standard output]
    #[arg(short, long, value_name = "FILE|URL")]
    output: Option<PathBuf>,
    /// The format of the results [default: by the output's extension or URL, else csv]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<FormatChoice>,
    /// In CSV, do not put a ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    pub(crate) raw_text: bool,
    /// In CSV and JSON Lines, write dates in --timezone with their offsets [default: in UTC]
    #[arg(id = "job_local_times", long = "local-times")]
    local_times: bool,
    /// In Parquet, write dates in microseconds, which Spark needs [default: nanoseconds]
    #[arg(id = "job_microseconds", long = "microseconds")]
    microseconds: bool,
    /// Add the column result_id, which rows sent to a URL always have
    #[arg(long)]
    ids: bool,
    /// How long a server may take to answer before the rows are sent again
    #[arg(long, value_name = "SPAN", default_value = DEFAULT_SEND_TIMEOUT, help_heading = REMOTE)]
    send_timeout: Span,
    /// Stop the job once a server has been down for this long [default: 1m for files, and never for live inputs]
    #[arg(long, value_name = "SPAN", help_heading = REMOTE)]
    give_up_after: Option<Span>,
    /// Take an HTTP endpoint's token from PREFIX_TOKEN, and its authorities from PREFIX_CA [default: KERNELFLOW_WEBHOOK, KERNELFLOW_INFLUX or KERNELFLOW_PROMETHEUS]
    #[arg(long, value_name = "PREFIX", help_heading = REMOTE)]
    http_env: Option<String>,
    #[command(flatten)]
    notifying: NotifyingOptions,
}

impl SinkOptions {
    /// A sink for a file or a URL, with every other option at its default.
    pub(super) fn new(output: PathBuf) -> Self {
        Self {
            output: Some(output),
            format: None,
            raw_text: false,
            local_times: false,
            microseconds: false,
            ids: false,
            send_timeout: DEFAULT_SEND_TIMEOUT.parse().expect("the default is a span"),
            give_up_after: None,
            http_env: None,
            notifying: NotifyingOptions::default(),
        }
    }

    /// The output's path, or `None` for standard output or a URL.
    pub(crate) fn file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-") && self.url().is_none())
    }

    pub(crate) fn url(&self) -> Option<Url> {
        Url::of(self.output.as_deref()?)
    }

    /// The format of the rows, or `None` if neither an output nor a format is named.
    pub(crate) fn format(&self) -> Result<Option<OutputFormat>, SettingError> {
        let chosen = self.format.map(FormatChoice::of_rows);
        let Some(path) = self.file() else {
            return Ok(chosen.or(self.url().as_ref().map(Destination::format)));
        };
        let by_extension = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("jsonl" | "ndjson" | "json") => OutputFormat::Jsonl,
            Some("parquet") => OutputFormat::Parquet,
            Some("lp") => OutputFormat::LineProtocol,
            Some("gz" | "zst" | "xlsx") => {
                let allowed = "results are written as plain csv, jsonl, parquet or line-protocol";
                return Err(SettingError::new("output", path.display(), allowed));
            }
            _ => OutputFormat::Csv,
        };
        Ok(chosen.or(Some(by_extension)))
    }

    /// The receiver that `--format` names.
    fn receiver(&self) -> Option<Receiver> {
        match self.format {
            Some(FormatChoice::Alertmanager) => Some(Receiver::Alertmanager),
            Some(FormatChoice::Slack) => Some(Receiver::Slack),
            _ => None,
        }
    }

    pub(crate) fn skips_history(&self) -> bool {
        self.notifying.skip_history
    }

    /// A warning, if the format was guessed from a URL that leaves it open.
    pub(crate) fn format_warning(&self) -> Option<String> {
        let url = self.url().filter(|url| self.format.is_none() && Destination::is_format_in_doubt(url))?;
        Some(format!(
            "{url}: it is taken for a webhook, though its path ends in /write; give --format line-protocol or --format jsonl"
        ))
    }

    pub(crate) fn style<'a>(&self, operator: &'a str) -> Result<Style<'a>, SettingError> {
        let kind = self.format()?.unwrap_or_default();
        let ids = self.ids || self.url().is_some();
        Ok(Style {
            kind,
            operator,
            raw_text: self.raw_text,
            local_times: self.local_times,
            microseconds: self.microseconds,
            ids,
            renews: self.receiver() == Some(Receiver::Alertmanager),
        })
    }

    /// Checks all of these options, and connects to nothing. The result is `None` unless the output is a URL.
    pub(crate) fn destination(&self) -> Result<Option<Destination>, SettingError> {
        let format = self.format()?.unwrap_or_default();
        let timeout = duration(&self.send_timeout, "send-timeout")?;
        let give_up_after =
            self.give_up_after.as_ref().map(|span| duration(span, "give-up-after")).transpose()?;
        let url = self.url();
        let is_http_format = self.receiver().is_some() || format == OutputFormat::RemoteWrite;
        let for_http = self.notifying.first_for_http().or(is_http_format.then_some("format"));
        if let Some(option) =
            for_http.filter(|_| url.as_ref().is_none_or(|url| url.scheme() != Ok(Scheme::Http)))
        {
            return Err(SettingError::new(
                option,
                "here",
                "it needs an http:// or https:// URL as the output",
            ));
        }
        let Some(url) = url else {
            if self.skips_history() {
                return Err(SettingError::new("skip-history", "here", "it needs a URL as the output"));
            }
            return Ok(None);
        };
        let secrets = Environment::new(self.http_env.as_deref().unwrap_or("KERNELFLOW_WEBHOOK"));
        let http = HttpOptions {
            environment: self.http_env.as_deref(),
            headers: self.notifying.headers()?,
            notifying: self.notifying.notifying(self.receiver(), secrets)?,
        };
        let destination = Destination::new(url.clone(), format, http, timeout, give_up_after);
        destination.map(Some).map_err(|problem| SettingError::new("output", url, problem))
    }
}
