//! The condition of one live source or remote sink.

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::locked;

/// A sink is stalled once its rows have waited this long without any answer.
const STALL_DELAY: Duration = Duration::from_secs(3);
/// A server that has accepted results counts as rejecting once it has rejected this many in a row.
const REJECTION_STREAK: u64 = 3;
/// A source does once so many of its rows in a row were of no use. A topic may well carry some that are not for the job.
const UNUSABLE_STREAK: u64 = 10;

/// One source's or sink's own handle on its state.
#[derive(Clone, Debug)]
pub(crate) struct Link(Arc<Mutex<LinkHistory>>);

/// A link as the service shows it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct LinkState {
    /// The link's unique name, without credentials.
    pub(crate) name: String,
    pub(crate) connected: bool,
    condition: LinkCondition,
    /// Why the link makes its job `degraded`, if it does.
    problem: Option<String>,
    /// The latest error, which stays after the link has recovered.
    pub(crate) last_error: Option<String>,
    /// Connections after the first.
    pub(crate) reconnects: u64,
    /// Messages or requests that were given up or turned away.
    pub(crate) dropped: u64,
    /// Messages or requests that are waiting.
    pub(crate) queued: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum LinkCondition {
    /// The first attempt to connect is under way.
    #[default]
    Connecting,
    /// An HTTP endpoint has been sent nothing yet, and is not known to be out of reach.
    NotTried,
    Connected,
    /// The latest attempt failed.
    Down,
    /// Results are waiting, and the server has not answered for some seconds.
    Stalled,
    /// A sink's server has rejected all of the latest results, or the job all of a source's latest rows.
    Rejecting,
}

/// What has happened to a link so far.
#[derive(Debug, Default)]
struct LinkHistory {
    name: String,
    /// The outcome of the latest attempt, which is never `Stalled` or `Rejecting`.
    connection: LinkCondition,
    connections: u64,
    last_error: Option<String>,
    dropped: u64,
    queued: u64,
    /// Since when a sink's rows have waited without any answer.
    waiting_since: Option<Instant>,
    has_accepted: bool,
    /// The rows that were rejected since one was last accepted.
    rejection_streak: u64,
    /// The problem, once that streak is long enough to be one.
    rejection: Option<String>,
    /// How far the job is behind a source, while that is far.
    lag: Option<String>,
}

impl LinkState {
    /// Why the link makes its job `degraded`, if it does.
    pub(crate) fn problem(&self) -> Option<String> {
        self.problem.clone()
    }

    pub(crate) fn is_down(&self) -> bool {
        self.condition == LinkCondition::Down
    }
}

impl LinkHistory {
    fn condition(&self, now: Instant) -> LinkCondition {
        if self.connection == LinkCondition::Down {
            LinkCondition::Down
        } else if self.waiting_since.is_some_and(|since| now - since >= STALL_DELAY) {
            LinkCondition::Stalled
        } else if self.rejection.is_some() {
            LinkCondition::Rejecting
        } else {
            self.connection
        }
    }

    fn state(&self, now: Instant) -> LinkState {
        let condition = self.condition(now);
        let problem = match condition {
            LinkCondition::NotTried | LinkCondition::Connected => self.lag.clone(),
            LinkCondition::Connecting => Some("it is not connected yet".into()),
            LinkCondition::Down => self.last_error.clone(),
            LinkCondition::Stalled => {
                Some(format!("it has work waiting, and has not answered for over {STALL_DELAY:?}"))
            }
            LinkCondition::Rejecting => self.rejection.clone(),
        };
        LinkState {
            name: self.name.clone(),
            connected: self.connection == LinkCondition::Connected,
            condition,
            problem,
            last_error: self.last_error.clone(),
            reconnects: self.connections.saturating_sub(1),
            dropped: self.dropped,
            queued: self.queued,
        }
    }
}

impl Link {
    /// A link that is not connected yet.
    pub(super) fn new(name: String) -> Self {
        Self(Arc::new(Mutex::new(LinkHistory { name, ..LinkHistory::default() })))
    }

    /// The link's state as of now.
    pub(super) fn report(&self) -> LinkState {
        self.history().state(Instant::now())
    }

    fn history(&self) -> MutexGuard<'_, LinkHistory> {
        locked(&self.0)
    }

    pub(crate) fn name(&self) -> String {
        self.history().name.clone()
    }

    pub(crate) fn up(&self) {
        let mut history = self.history();
        if history.connection != LinkCondition::Connected {
            history.connections += 1;
        }
        history.connection = LinkCondition::Connected;
    }

    pub(crate) fn down(&self, error: impl Display) {
        let mut history = self.history();
        history.connection = LinkCondition::Down;
        history.last_error = Some(error.to_string());
    }

    /// Marks a sink that connects only once it has something to send. That alone is no problem.
    pub(crate) fn not_tried(&self) {
        self.history().connection = LinkCondition::NotTried;
    }

    /// Counts messages that were given up or turned away, and tells whether they are the link's first.
    pub(crate) fn dropped(&self, count: u64, why: impl Display) -> bool {
        let mut history = self.history();
        history.dropped += count;
        history.last_error = Some(why.to_string());
        history.dropped == count
    }

    /// Says how far the job is behind a source that works, or that it is no longer far.
    pub(crate) fn set_lag(&self, lag: Option<String>) {
        let mut history = self.history();
        if lag.is_some() {
            history.last_error.clone_from(&lag);
        }
        history.lag = lag;
    }

    /// Sets the number of messages that a source has queued.
    pub(crate) fn set_queued(&self, count: usize) {
        self.history().queued = count as u64;
    }

    /// Sets the number of a sink's rows that wait for the server's answer.
    pub(crate) fn set_unanswered(&self, count: u64) {
        let mut history = self.history();
        history.queued = count;
        if count == 0 {
            history.waiting_since = None;
        } else if history.waiting_since.is_none() {
            history.waiting_since = Some(Instant::now());
        }
    }

    /// Notes that a sink's server has answered, so that the rows which are left begin their wait anew.
    pub(crate) fn answered(&self) {
        if let Some(since) = &mut self.history().waiting_since {
            *since = Instant::now();
        }
    }

    /// Notes that a sink's server has accepted some results, or the job some of a source's rows.
    pub(crate) fn accepted(&self) {
        let mut history = self.history();
        history.has_accepted = true;
        history.rejection_streak = 0;
        history.rejection = None;
    }

    /// Notes that a sink's server has rejected all of a batch of `count` results.
    pub(crate) fn rejected_all(&self, count: u64, why: &str) {
        let mut history = self.history();
        history.rejection_streak += count;
        if history.rejection_streak >= REJECTION_STREAK || !history.has_accepted {
            history.rejection = Some(format!("it has rejected all of the latest results: {why}"));
        }
    }

    /// Notes that the job could use none of `count` rows from a source.
    pub(crate) fn gave_unusable(&self, count: u64, why: &str) {
        let mut history = self.history();
        history.rejection_streak += count;
        if history.rejection_streak >= UNUSABLE_STREAK {
            history.rejection = Some(format!("none of its latest rows can be used: {why}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rows_that_wait_without_an_answer_stall_a_link() {
        let link = Link::new("sink".into());
        let condition_after = |delay| link.history().condition(Instant::now() + delay);
        link.up();
        link.set_queued(5);
        assert_eq!(condition_after(STALL_DELAY), LinkCondition::Connected);
        link.set_unanswered(5);
        assert_eq!(condition_after(STALL_DELAY), LinkCondition::Stalled);

        let long_ago = Instant::now() - STALL_DELAY;
        link.history().waiting_since = Some(long_ago);
        link.set_unanswered(6);
        assert!(link.report().problem().unwrap().contains("has not answered"));
        link.answered();
        assert!(link.history().waiting_since > Some(long_ago));
        link.set_unanswered(0);
        assert_eq!(condition_after(STALL_DELAY), LinkCondition::Connected);
    }

    #[test]
    fn a_stray_rejection_is_no_problem_once_a_result_has_been_accepted() {
        let link = Link::new("sink".into());
        link.up();
        link.rejected_all(1, "no");
        assert_eq!(link.report().condition, LinkCondition::Rejecting);
        link.accepted();
        link.rejected_all(REJECTION_STREAK - 1, "no");
        assert_eq!(link.report().problem(), None);
        link.rejected_all(1, "never");
        assert!(link.report().problem().unwrap().ends_with("never"));
    }
}
