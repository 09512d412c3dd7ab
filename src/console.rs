//! What a run tells its user: a log on standard error or through `tracing`, and a progress bar on a terminal.

use std::fmt::Display;
use std::io::{self, Read, Write};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tracing::Dispatch;

use crate::health::Health;

/// How a message is written to standard error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum LogFormat {
    /// The message alone
    #[default]
    Plain,
    /// Each line after its time and level
    Text,
    /// An object on each line, with time, level and message
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Info,
    Warning,
    Error,
}

impl LogFormat {
    /// A message as whole lines.
    fn lines(self, level: Level, message: &str) -> String {
        let time = format!("{:.3}", jiff::Timestamp::now());
        let name = match level {
            Level::Info => "info",
            Level::Warning => "warning",
            Level::Error => "error",
        };
        match self {
            Self::Plain if level == Level::Info => format!("{message}\n"),
            Self::Plain => format!("{name}: {message}\n"),
            Self::Text => message.lines().map(|line| format!("{time} {name}: {line}\n")).collect(),
            Self::Json => {
                format!("{}\n", serde_json::json!({"time": time, "level": name, "message": message}))
            }
        }
    }
}

/// A job's handle on its log. Clones share the bar and the health.
#[derive(Clone)]
pub(crate) struct Console {
    bar: ProgressBar,
    quiet: bool,
    is_previewing: bool,
    format: LogFormat,
    /// The subscriber that takes the messages in place of standard error.
    subscriber: Option<Dispatch>,
    health: Health,
}

impl Console {
    /// The bar counts up to `total`, the stored size of the inputs in bytes, if that is known.
    pub(crate) fn new(total: Option<u64>, quiet: bool) -> Self {
        let template = if total.is_some() {
            "{wide_bar} {bytes} of {total_bytes}, {eta} left"
        } else {
            "{spinner} {bytes} read"
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        Self {
            bar: ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden()).with_style(style),
            quiet,
            ..Self::warnings_only()
        }
    }

    pub(crate) fn with_format(self, format: LogFormat) -> Self {
        Self { format, ..self }
    }

    /// A console for a job in another program. The calling thread's `tracing` subscriber gets every message, from
    /// any thread. Without one, warnings go to standard error.
    pub(crate) fn embedded() -> Self {
        let current = tracing::dispatcher::get_default(Dispatch::clone);
        let is_set = !current.is::<tracing::subscriber::NoSubscriber>();
        Self { subscriber: is_set.then_some(current), ..Self::warnings_only() }
    }

    /// The bar appears if standard error is a terminal.
    pub(crate) fn show_bar(&self) {
        if !self.quiet && self.format == LogFormat::Plain {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    /// A console that shows only warnings.
    pub(crate) fn warnings_only() -> Self {
        Self {
            bar: ProgressBar::hidden(),
            quiet: true,
            is_previewing: false,
            format: LogFormat::Plain,
            subscriber: None,
            health: Health::default(),
        }
    }

    /// The health of the job that reports here.
    pub(crate) fn health(&self) -> &Health {
        &self.health
    }

    /// A note appears unless the run is quiet.
    pub(crate) fn note(&self, text: impl Display) {
        self.log(Level::Info, &text);
    }

    /// A warning appears even in a quiet run.
    pub(crate) fn warn(&self, text: impl Display) {
        self.log(Level::Warning, &text);
    }

    /// A warning about an input, unless the input is only being looked at, and will be read again.
    pub(crate) fn warn_of_input(&self, text: impl Display) {
        if !self.is_previewing {
            self.warn(text);
        }
    }

    /// A console for looking at an input.
    pub(crate) fn previewing() -> Self {
        Self { is_previewing: true, ..Self::warnings_only() }
    }

    /// Says why the run has failed.
    pub(crate) fn error(&self, text: impl Display) {
        self.log(Level::Error, &text);
    }

    fn log(&self, level: Level, text: &dyn Display) {
        if let Some(subscriber) = &self.subscriber {
            tracing::dispatcher::with_default(subscriber, || match level {
                Level::Info => tracing::info!(target: "kernelflow", "{text}"),
                Level::Warning => tracing::warn!(target: "kernelflow", "{text}"),
                Level::Error => tracing::error!(target: "kernelflow", "{text}"),
            });
        } else if level != Level::Info || !self.quiet {
            let lines = self.format.lines(level, &text.to_string());
            self.bar.suspend(|| _ = io::stderr().write_all(lines.as_bytes()));
        }
    }

    /// Wraps a stream so that reading it advances the bar.
    pub(crate) fn count<R: Read>(&self, bytes: R) -> impl Read + use<R> {
        self.bar.wrap_read(bytes)
    }

    pub(crate) fn advance(&self, bytes: u64) {
        self.bar.inc(bytes);
    }

    /// Removes the bar for good.
    pub(crate) fn finish(&self) {
        self.bar.finish_and_clear();
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
    }
}
