//! Starts the *feeders*: the threads that fill the inboxes of brokers and followed files.

use super::delivery::FeederEvent;
use super::follow::Follower;
#[cfg(feature = "kafka")]
use super::kafka::Topic;
use super::log::LogIdentity;
use super::mqtt::{Subscription, review_sessions};
use super::{Inbox, Intake};
use crate::error::Error;
use crate::health::Link;
use crate::input::{InputLocation, PlannedInput, ResolvedColumns};
use crate::remote::{RetryPolicy, Scheme, Url};
use crate::supervisor::{self, ShuttingDown, Supervisor};

pub(super) struct LiveInput {
    pub(super) planned: PlannedInput,
    pub(super) inbox: Inbox,
    /// The input's health, once the intake is open.
    pub(super) link: Option<Link>,
}

impl LiveInput {
    pub(super) fn new(planned: PlannedInput) -> Self {
        let inbox = match &planned.source {
            InputLocation::Inbox(inbox) => inbox.clone(),
            source => Inbox::new(source.to_string()),
        };
        // A failure is the one thing that ends the intake's wait for a first record.
        if let Some(supervisor) = Supervisor::current() {
            let inbox = inbox.clone();
            supervisor.on_shutdown(move || inbox.fail(ShuttingDown));
        }
        Self { planned, inbox, link: None }
    }

    /// Shows in the link that the input has given a record.
    pub(super) fn report_usable(&self) {
        if let Some(link) = &self.link {
            link.accepted();
        }
    }

    /// Shows in the link that so many rows in a row were of no use. A post's sender is told that instead.
    pub(super) fn report_unusable(&self, rows: u64, why: &str) {
        if let Some(link) = &self.link
            && !matches!(self.planned.source, InputLocation::Inbox(_))
        {
            link.gave_unusable(rows, why);
        }
    }
}

/// A broker's URL, checked.
enum Feeder {
    Mqtt(Box<Subscription>),
    #[cfg(feature = "kafka")]
    Kafka(Topic),
}

impl Feeder {
    fn new(url: &Url) -> Result<Self, String> {
        match url.scheme()? {
            Scheme::Mqtt => Ok(Self::Mqtt(Box::new(Subscription::new(url)?))),
            #[cfg(feature = "kafka")]
            Scheme::Kafka => Topic::new(url).map(Self::Kafka),
            Scheme::Http => Err("records cannot be fetched over HTTP; pipe them in, or see --serve".into()),
        }
    }

    fn subscription(&self) -> Option<&Subscription> {
        match self {
            Self::Mqtt(subscription) => Some(subscription),
            #[cfg(feature = "kafka")]
            Self::Kafka(_) => None,
        }
    }
}

/// Checks the URL of an input, without connecting to anything.
pub(in crate::input) fn check_url(url: &Url) -> Result<(), String> {
    Feeder::new(url).map(drop)
}

/// Fails a feeder's input if the feeder panics.
struct PanicGuard(Inbox);

impl Drop for PanicGuard {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.fail(Error::Panicked);
        }
    }
}

impl Intake {
    /// Runs `feed` on a thread of its own. Its failure reaches the intake after all that it delivered.
    fn spawn_feeder(
        &self,
        input: &LiveInput,
        feed: impl FnOnce(Inbox, RetryPolicy) -> Result<(), String> + Send + 'static,
    ) -> Result<(), Error> {
        let link = input.link.clone().expect("an input is opened before it is fed");
        let retry = RetryPolicy::new(link, self.console.clone());
        let inbox = input.inbox.clone();
        let work = move || {
            let _guard = PanicGuard(inbox.clone());
            if let Err(problem) = feed(inbox.clone(), retry) {
                inbox.fail(problem);
            }
        };
        supervisor::spawn_child("feeder", work).map_err(Error::io(&input.inbox))
    }

    /// Subscribes to each broker. `log` is the identity of this process's log, if it has one.
    pub(super) fn start_brokers(&self, log: Option<LogIdentity>) -> Result<(), Error> {
        let mut feeders = Vec::new();
        for input in &self.inputs {
            let InputLocation::Url(url) = &input.planned.source else { continue };
            let feeder =
                Feeder::new(url).map_err(|problem| Error::Input { name: url.to_string(), problem })?;
            feeders.push((input, feeder));
        }
        if let Some(log) = &log {
            let subscriptions = feeders.iter().filter_map(|(_, feeder)| feeder.subscription());
            review_sessions(log, subscriptions, &self.console).map_err(Error::io(log.folder.display()))?;
        }
        for (input, feeder) in feeders {
            let log = log.clone();
            let drain_guard = self.console.health().drain_guard();
            #[cfg(feature = "kafka")]
            let past = input.planned.past.clone();
            self.spawn_feeder(input, move |inbox, retry| {
                let _drain_guard = drain_guard;
                match feeder {
                    Feeder::Mqtt(subscription) => subscription.run(log, inbox, retry),
                    #[cfg(feature = "kafka")]
                    Feeder::Kafka(topic) => topic.run(past, inbox, retry),
                }
            })?;
        }
        Ok(())
    }

    /// A follower for `input`, if that is a followed file.
    fn follower(&self, input: &LiveInput) -> Option<Follower> {
        let InputLocation::Followed { path, beginning } = &input.planned.source else { return None };
        Some(Follower {
            name: path.clone(),
            beginning: beginning.clone(),
            id: input.planned.id,
            options: self.options.clone(),
            console: self.console.clone(),
            inbox: input.inbox.clone(),
        })
    }

    /// Has each followed file propose columns, once it has rows.
    pub(super) fn start_column_probes(&self) -> Result<(), Error> {
        for input in &self.inputs {
            let Some(follower) = self.follower(input) else { continue };
            self.spawn_feeder(input, move |inbox, retry| {
                let proposal = follower.propose(retry).map(Box::new);
                inbox.deliver(FeederEvent::Proposal(proposal).into());
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Starts to read each followed file, about so many `bytes` at a time.
    pub(super) fn start_followers(&self, columns: &ResolvedColumns, bytes: usize) -> Result<(), Error> {
        for input in &self.inputs {
            let Some(follower) = self.follower(input) else { continue };
            let columns = columns.clone();
            let position = input.planned.position.clone();
            self.spawn_feeder(input, move |_, retry| follower.run(&columns, position, bytes, retry))?;
        }
        Ok(())
    }
}
