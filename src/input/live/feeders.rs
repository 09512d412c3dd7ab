//! Starts the thread that fills each live input's inbox.

use super::delivery::Report;
use super::follow::Follower;
#[cfg(feature = "kafka")]
use super::kafka::Topic;
use super::mqtt::Subscription;
use super::{Inbox, Intake};
use crate::error::Error;
use crate::health::Link;
use crate::input::{Planned, ResolvedColumns, Source};
use crate::remote::{RetryPolicy, Scheme, Url};

pub(super) struct LiveInput {
    pub(super) planned: Planned,
    pub(super) inbox: Inbox,
    /// Once the intake is open.
    pub(super) link: Option<Link>,
}

impl LiveInput {
    pub(super) fn new(planned: Planned) -> Self {
        let inbox = match &planned.source {
            Source::Inbox(inbox) => inbox.clone(),
            source => Inbox::new(source.to_string()),
        };
        Self { planned, inbox, link: None }
    }
}

/// A broker's URL, checked.
enum Feeder {
    Mqtt(Subscription),
    #[cfg(feature = "kafka")]
    Kafka(Topic),
}

impl Feeder {
    fn new(url: &Url) -> Result<Self, String> {
        match url.scheme()? {
            Scheme::Mqtt => Subscription::new(url).map(Self::Mqtt),
            #[cfg(feature = "kafka")]
            Scheme::Kafka => Topic::new(url).map(Self::Kafka),
            Scheme::Http => Err("records cannot be fetched over HTTP; pipe them in, or see --serve".into()),
        }
    }
}

/// It connects to nothing.
pub(in crate::input) fn check_url(url: &Url) -> Result<(), String> {
    Feeder::new(url).map(drop)
}

/// Tells the intake if its thread panics.
struct Witness(Inbox);

impl Drop for Witness {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.deliver(Report::Failure(Error::Panicked.to_string()).into());
        }
    }
}

impl Intake {
    /// A failure reaches the intake after all that was delivered before it.
    fn spawn(
        &self,
        LiveInput { inbox, link, .. }: &LiveInput,
        feed: impl FnOnce(Inbox, RetryPolicy) -> Result<(), String> + Send + 'static,
    ) -> Result<(), Error> {
        let retry =
            RetryPolicy::new(link.clone().expect("it is opened before it is fed"), self.console.clone());
        let witness = Witness(inbox.clone());
        let work = move || {
            let Witness(inbox) = &witness;
            feed(inbox.clone(), retry)
                .unwrap_or_else(|problem| inbox.deliver(Report::Failure(problem).into()));
        };
        std::thread::Builder::new().name("feeder".into()).spawn(work).map(drop).map_err(Error::io(inbox))
    }

    /// `log` is the identity of this process's log, if it has one.
    pub(super) fn start_brokers(&self, log: Option<u64>) -> Result<(), Error> {
        for input in &self.inputs {
            let Source::Url(url) = &input.planned.source else { continue };
            let feeder =
                Feeder::new(url).map_err(|problem| Error::Input { name: url.to_string(), problem })?;
            let drain_guard = self.console.health().drain_guard();
            #[cfg(feature = "kafka")]
            let past = input.planned.past.clone();
            self.spawn(input, move |inbox, retry| {
                let _farewell = drain_guard;
                match feeder {
                    Feeder::Mqtt(subscription) => subscription.run(log, inbox, retry),
                    #[cfg(feature = "kafka")]
                    Feeder::Kafka(topic) => topic.run(past, inbox, retry),
                }
            })?;
        }
        Ok(())
    }

    fn followers(&self) -> impl Iterator<Item = (&LiveInput, Follower)> {
        self.inputs.iter().filter_map(|input| {
            let Planned { source: Source::Followed { name, .. }, id, .. } = &input.planned else {
                return None;
            };
            let (options, console) = (self.options.clone(), self.console.clone());
            Some((
                input,
                Follower { name: name.clone(), id: *id, options, console, inbox: input.inbox.clone() },
            ))
        })
    }

    /// Has each followed file propose columns, once it has rows.
    pub(super) fn start_scouts(&self) -> Result<(), Error> {
        self.followers().try_for_each(|(input, follower)| {
            self.spawn(input, move |inbox, mut retry| {
                inbox.deliver(Report::Proposal(follower.propose(&mut retry).map(Box::new)).into());
                Ok(())
            })
        })
    }

    /// Each gives about so many `bytes` at a time.
    pub(super) fn start_followers(&self, choice: &ResolvedColumns, bytes: usize) -> Result<(), Error> {
        self.followers().try_for_each(|(input, follower)| {
            let (choice, position) = (choice.clone(), input.planned.position.clone());
            self.spawn(input, move |_, retry| follower.run(&choice, position, bytes, retry))
        })
    }
}
