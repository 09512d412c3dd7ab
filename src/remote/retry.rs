//! Tells the user and the service how a server is doing, and paces the attempts to reach it.

use std::fmt::Display;
use std::io;
use std::time::{Duration, Instant};

use crate::console::Console;
use crate::health::Link;

/// The pause after a failure doubles from the first to the second.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(5)];
/// An outage is warned of again after this long.
const REMINDER: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
pub(crate) enum Fault {
    Outage(String),
    /// The server answers, and will not have it. Until something has worked, the settings are to blame.
    Refusal(String),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()) {
            true => Self::Refusal(format!("TLS: {error}")),
            false => Self::Outage(error.to_string()),
        }
    }
}

pub(crate) struct RetryPolicy {
    pub(crate) link: Link,
    console: Console,
    has_worked: bool,
    pause: Duration,
    failed: Option<Instant>,
    /// When the present outage began, and when it was last warned of.
    outage: Option<(Instant, Instant)>,
}

impl RetryPolicy {
    pub(crate) fn new(link: Link, console: Console) -> Self {
        Self { link, console, has_worked: false, pause: PAUSES[0], failed: None, outage: None }
    }

    pub(crate) fn warn(&self, text: impl Display) {
        self.console.warn(format_args!("{}: {text}", self.link.name()));
    }

    pub(crate) fn note(&self, text: impl Display) {
        self.console.note(format_args!("{}: {text}", self.link.name()));
    }

    pub(crate) fn works(&mut self) {
        self.link.up();
        self.has_worked = true;
        if let Some((began, _)) = self.outage.take() {
            self.warn(format_args!("it works again, after {:.1?}", began.elapsed()));
        }
    }

    /// How long to wait before the next attempt, unless there is to be none.
    pub(crate) fn fails(&mut self, fault: Fault) -> Result<Duration, String> {
        let problem = match fault {
            Fault::Refusal(problem) if !self.has_worked => return Err(problem),
            Fault::Refusal(problem) | Fault::Outage(problem) => problem,
        };
        self.link.down(&problem);
        let now = Instant::now();
        if self.outage.is_none_or(|(_, warned)| now - warned >= REMINDER) {
            self.warn(format_args!("{problem}; trying again"));
            self.outage = Some((self.outage.map_or(now, |(began, _)| began), now));
        }
        // A connection that breaks as soon as it is made does not start the pauses afresh.
        let is_recent = self.failed.replace(now).is_some_and(|failed| now - failed < 4 * PAUSES[1]);
        self.pause = if is_recent { (2 * self.pause).min(PAUSES[1]) } else { PAUSES[0] };
        Ok(self.pause)
    }

    /// The length of the present outage.
    pub(crate) fn outage(&self) -> Duration {
        self.outage.map_or(Duration::ZERO, |(began, _)| began.elapsed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::Health;

    #[test]
    fn pauses_double_and_a_refusal_is_final_only_at_first() {
        let health = Health::default();
        let mut retry = RetryPolicy::new(health.link("broker"), Console::silent());
        assert_eq!(retry.fails(Fault::Refusal("no".into())), Err("no".into()));
        retry.works();
        let pauses = [(); 8].map(|()| retry.fails(Fault::Refusal("no".into())).unwrap().as_millis());
        assert_eq!(pauses, [100, 200, 400, 800, 1600, 3200, 5000, 5000]);
        assert!(!health.links()[0].connected);
        retry.works();
        assert_eq!((health.links()[0].connected, health.links()[0].reconnects), (true, 1));
    }
}
