//! What a run tells its user on standard error: notes, and a progress bar on a terminal.

use std::fmt::Display;
use std::io::{self, Read, Write};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::Source;
use crate::health::{Health, Link};
use crate::remote::{Contact, Remark};

#[derive(Clone)]
pub(crate) struct Console {
    bar: ProgressBar,
    quiet: bool,
    health: Health,
}

impl Console {
    /// The bar counts the bytes of `sources` as they are stored.
    pub(crate) fn new(sources: &[Source], quiet: bool) -> Self {
        let total = sources.iter().map(Source::len).sum::<Option<u64>>();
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

    pub(crate) fn silent() -> Self {
        Self { bar: ProgressBar::hidden(), quiet: true, health: Health::default() }
    }

    /// Of the live sources and sinks that report here.
    pub(crate) fn health(&self) -> &Health {
        &self.health
    }

    /// Its remarks appear here.
    pub(crate) fn contact(&self, link: Link) -> Contact {
        let console = self.clone();
        Contact::new(link, move |remark| match remark {
            Remark::Note(text) => console.note(text),
            Remark::Warning(text) => console.warn(text),
        })
    }

    pub(crate) fn note(&self, text: impl Display) {
        if !self.quiet {
            self.bar.suspend(|| _ = writeln!(io::stderr(), "{text}"));
        }
    }

    /// Even a quiet run gives it.
    pub(crate) fn warn(&self, text: impl Display) {
        self.bar.suspend(|| _ = writeln!(io::stderr(), "warning: {text}"));
    }

    /// For a source that an earlier run has read.
    pub(crate) fn skip(&self, source: &Source) {
        self.note(format_args!("{source}: it has been read, and has not grown"));
        self.advance(source.len().unwrap_or(0));
    }

    pub(super) fn count<R: Read>(&self, bytes: R) -> impl Read + use<R> {
        self.bar.wrap_read(bytes)
    }

    pub(super) fn advance(&self, bytes: u64) {
        self.bar.inc(bytes);
    }

    pub(crate) fn finish(&self) {
        self.bar.finish_and_clear();
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
    }
}
