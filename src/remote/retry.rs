//! Tells the user and the service how a server is doing, and paces the attempts to reach it.

use std::fmt::Display;
use std::io;
use std::time::{Duration, Instant};

use crate::console::Console;
use crate::health::Link;

/// The pause after a failure doubles from `MIN_BACKOFF` to `MAX_BACKOFF`.
const MIN_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// The pause starts from `MIN_BACKOFF` again after this long without a failure. A success is not
/// enough, as a connection may break as soon as it is made.
const BACKOFF_RESET_DELAY: Duration = MAX_BACKOFF.saturating_mul(4);
/// An outage is warned of again after this long.
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// Why an attempt to use a server failed.
#[derive(Debug, PartialEq)]
pub(crate) enum RemoteError {
    /// The server cannot be reached, or cannot serve for now.
    Outage(String),
    /// The server answers, and refuses. Until something has worked, the settings are to blame.
    Refusal(String),
}

impl From<io::Error> for RemoteError {
    fn from(error: io::Error) -> Self {
        if let Some(cause) = error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
            Self::Refusal(super::tls::describe(cause))
        } else {
            Self::Outage(error.to_string())
        }
    }
}

/// Exponential back-off for one link, with warnings of its outages.
pub(crate) struct RetryPolicy {
    pub(crate) link: Link,
    console: Console,
    has_worked: bool,
    backoff: Duration,
    last_failure: Option<Instant>,
    outage: Option<Outage>,
}

/// A run of failures that no success has ended yet.
struct Outage {
    began: Instant,
    last_warning: Instant,
}

impl RetryPolicy {
    pub(crate) fn new(link: Link, console: Console) -> Self {
        Self { link, console, has_worked: false, backoff: MIN_BACKOFF, last_failure: None, outage: None }
    }

    pub(crate) fn warn(&self, text: impl Display) {
        self.console.warn(format_args!("{}: {text}", self.link.name()));
    }

    pub(crate) fn note(&self, text: impl Display) {
        self.console.note(format_args!("{}: {text}", self.link.name()));
    }

    /// Notes a success, which ends any outage.
    pub(crate) fn on_success(&mut self) {
        self.link.up();
        self.has_worked = true;
        if let Some(Outage { began, .. }) = self.outage.take() {
            self.warn(format_args!("it works again, after {:.1?}", began.elapsed()));
        }
    }

    /// Notes that the server's address takes connections. That ends an outage, and is no first success.
    pub(crate) fn on_reachable(&mut self) {
        if self.has_worked {
            return self.on_success();
        }
        self.link.not_tried();
        if let Some(Outage { began, .. }) = self.outage.take() {
            self.warn(format_args!("it can be reached now, after {:.1?}", began.elapsed()));
        }
    }

    /// Notes a failure, and returns how long to wait before the next attempt. A refusal before any
    /// success is final, and is returned as the error.
    pub(crate) fn on_failure(&mut self, fault: RemoteError) -> Result<Duration, String> {
        let problem = match fault {
            RemoteError::Refusal(problem) if !self.has_worked => return Err(problem),
            RemoteError::Refusal(problem) | RemoteError::Outage(problem) => problem,
        };
        self.link.down(&problem);
        let now = Instant::now();
        if self.outage.as_ref().is_none_or(|outage| now - outage.last_warning >= WARNING_INTERVAL) {
            self.warn(format_args!("{problem}; trying again"));
            let began = self.outage.as_ref().map_or(now, |outage| outage.began);
            self.outage = Some(Outage { began, last_warning: now });
        }
        let has_failed_lately = self.last_failure.is_some_and(|failure| now - failure < BACKOFF_RESET_DELAY);
        self.last_failure = Some(now);
        self.backoff = if has_failed_lately { (2 * self.backoff).min(MAX_BACKOFF) } else { MIN_BACKOFF };
        Ok(self.backoff)
    }

    /// Notes that the present outage includes an attempt that `began` before its failure was known.
    pub(crate) fn date_outage(&mut self, began: Instant) {
        if let Some(outage) = &mut self.outage {
            outage.began = outage.began.min(began);
        }
    }

    /// The length of the present outage.
    pub(crate) fn outage(&self) -> Duration {
        self.outage.as_ref().map_or(Duration::ZERO, |outage| outage.began.elapsed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::Health;

    #[test]
    fn pauses_double_and_a_refusal_is_final_only_at_first() {
        let health = Health::default();
        let mut retry = RetryPolicy::new(health.link("broker"), Console::warnings_only());
        assert_eq!(retry.on_failure(RemoteError::Refusal("no".into())), Err("no".into()));
        retry.on_success();
        let pauses =
            [(); 8].map(|()| retry.on_failure(RemoteError::Refusal("no".into())).unwrap().as_millis());
        assert_eq!(pauses, [100, 200, 400, 800, 1600, 3200, 5000, 5000]);
        assert!(!health.links()[0].connected);
        retry.on_success();
        assert_eq!((health.links()[0].connected, health.links()[0].reconnects), (true, 1));
    }
}
