//! What a run tells its user on standard error: notes, and a progress bar on a terminal.

use std::fmt::Display;
use std::io::{self, Read, Write};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::health::Health;

/// A job's handle on standard error. Clones share the bar and the health.
#[derive(Clone)]
pub(crate) struct Console {
    bar: ProgressBar,
    quiet: bool,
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
            health: Health::default(),
        }
    }

    /// The bar appears if standard error is a terminal.
    pub(crate) fn show_bar(&self) {
        if !self.quiet {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    /// A console that shows only warnings.
    pub(crate) fn warnings_only() -> Self {
        Self { bar: ProgressBar::hidden(), quiet: true, health: Health::default() }
    }

    /// The health of the live sources and sinks that report here.
    pub(crate) fn health(&self) -> &Health {
        &self.health
    }

    /// A note appears unless the run is quiet.
    pub(crate) fn note(&self, text: impl Display) {
        if !self.quiet {
            self.bar.suspend(|| _ = writeln!(io::stderr(), "{text}"));
        }
    }

    /// A warning appears even in a quiet run.
    pub(crate) fn warn(&self, text: impl Display) {
        self.bar.suspend(|| _ = writeln!(io::stderr(), "warning: {text}"));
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
