//! Where one process takes queries and hands out answers.
//!
//! It opens before the job knows its columns. Queries made by then wait on the board, and go to
//! the workers when the dataflow starts.

mod job;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::board::{Answer, Board, Entry, Posted};
use super::inquiry::Inquiry;
use super::store::Store;
use super::subscription::Subscription;
use super::updates::{Command, Id, id_of};
use super::view::View;
use super::{Declared, Spec};
use crate::engine::Stage;
use crate::error::Error;
use crate::limits;

/// The way into a running dataflow.
pub(crate) trait CommandSender: Send + Sync {
    /// Sends to all workers, after every epoch seen so far. Returns the command's epoch.
    fn send(&self, command: Command) -> u64;
    /// The greatest epoch that has been dealt or seen.
    fn latest(&self) -> u64;
    /// How long this process's oldest unfinished records have been under way.
    fn lag(&self) -> Duration;
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum QueryError {
    #[error("{0}")]
    Invalid(String),
    #[error("there is no such {0}")]
    Unknown(&'static str),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Busy(String),
    #[error("{0}")]
    Failed(String),
}

type Running = (Arc<dyn CommandSender>, Arc<[Stage]>);

pub(crate) struct QueryManager {
    /// Each one's name and kind.
    operators: Vec<(String, String)>,
    declared: Vec<Declared>,
    store: Option<Store>,
    process: usize,
    processes: usize,
    /// `running` is set under its lock.
    board: watch::Sender<Board>,
    running: OnceLock<Running>,
    /// The job has no history to catch up with.
    is_new: OnceLock<()>,
}

fn entry(name: &str, spec: &Spec) -> Entry {
    Entry { name: name.into(), spec: spec.to_json().into(), is_wide: spec.key.is_none(), error: None }
}

fn random() -> Result<u64, QueryError> {
    getrandom::u64().map_err(|error| QueryError::Failed(format!("no random numbers: {error}")))
}

impl QueryManager {
    /// Process 0 takes up the `declared` queries, and those in the `state` folder.
    pub(crate) fn open(
        operators: Vec<(String, String)>,
        declared: Vec<Declared>,
        state: Option<&Path>,
        (process, processes): (usize, usize),
    ) -> Result<Self, Error> {
        let (store, mut board) = (state.map(Store::new), Board::default());
        if let Some((store, state)) = store.as_ref().zip(state).filter(|_| process == 0) {
            let stored = store.load().map_err(Error::io(state.display()))?;
            stored.iter().for_each(|(name, spec)| board.enter(entry(name, spec)));
        }
        declared
            .iter()
            .filter(|_| process == 0)
            .for_each(|query| board.enter(entry(&query.name, &query.spec)));
        let (board, running, is_new) = (watch::Sender::new(board), OnceLock::new(), OnceLock::new());
        Ok(Self { operators, declared, store, process, processes, board, running, is_new })
    }

    pub(crate) fn operators(&self) -> Vec<(&str, &str)> {
        self.operators.iter().map(|(name, kind)| (name.as_str(), kind.as_str())).collect()
    }

    fn line(&self) -> Option<&dyn CommandSender> {
        self.running.get().map(|(line, _)| &**line)
    }

    pub(crate) fn lag(&self) -> Duration {
        self.line().map_or(Duration::ZERO, CommandSender::lag)
    }

    fn has_caught_up(&self, board: &Board) -> bool {
        board.caught_up == self.processes || (self.is_new.get().is_some() && self.line().is_none())
    }

    /// Whether its answers cover all that earlier runs acknowledged.
    pub(crate) fn is_ready(&self) -> bool {
        self.is_new.get().is_some() || self.has_caught_up(&self.board.borrow())
    }

    async fn until(&self, condition: impl FnMut(&Board) -> bool) {
        _ = self.board.subscribe().wait_for(condition).await;
    }

    /// Waits until every worker of the job has taken what has been dealt so far.
    pub(crate) async fn sync(&self) {
        if let Some(latest) = self.line().map(CommandSender::latest) {
            self.until(|board| board.frontier > latest).await;
        }
    }

    /// Looks at a query once its answer covers every record acknowledged so far.
    async fn current<T>(&self, name: &str, look: impl FnOnce(&Posted) -> T) -> Result<T, QueryError> {
        self.sync().await;
        let (id, mut board) = (id_of(name), self.board.subscribe());
        let is_current = |board: &Board| {
            self.has_caught_up(board) && board.queries.get(&id).is_none_or(Posted::is_settled)
        };
        let board = board.wait_for(is_current).await.expect("the desk holds the sender");
        let posted = board.queries.get(&id).filter(|posted| *posted.entry.name == *name);
        posted.map(look).ok_or(QueryError::Unknown("query"))
    }

    /// Sends a command or, before the dataflow runs, does `early` in its place.
    fn send(&self, command: Command, early: impl FnOnce(&mut Board)) {
        self.board.send_modify(|board| match self.line() {
            Some(line) => _ = line.send(command),
            None => early(board),
        });
    }

    /// Commands need no credit, so a job that is stalled must not collect them without end.
    fn check_load(&self) -> Result<(), QueryError> {
        let behind = self.line().map_or(0, |line| line.latest().saturating_sub(self.board.borrow().frontier));
        let is_full = behind > (limits::WAITING_REQUESTS * self.processes) as u64;
        if is_full { Err(QueryError::Busy("too many requests wait for the job".into())) } else { Ok(()) }
    }

    /// Saves a query or its removal, and then tells the workers. A caller that gives up cannot part the two.
    async fn change(self: &Arc<Self>, name: &str, entry: Option<Entry>) -> Result<(), QueryError> {
        self.check_load()?;
        let (manager, name) = (Arc::clone(self), name.to_owned());
        let change = move || {
            manager
                .store
                .iter()
                .try_for_each(|store| store.set(&name, entry.as_ref().map(|entry| &*entry.spec)))?;
            match entry {
                Some(entry) => manager.send(Command::Add(entry.clone()), |board| board.enter(entry)),
                None => manager
                    .send(Command::Remove(id_of(&name)), |board| _ = board.queries.remove(&id_of(&name))),
            }
            std::io::Result::Ok(())
        };
        let changed = tokio::task::spawn_blocking(change).await.unwrap_or_else(|error| Err(error.into()));
        changed.map_err(|error| QueryError::Failed(format!("the state folder: {error}")))?;
        self.sync().await;
        Ok(())
    }

    /// Returns the new query's name.
    pub(crate) async fn add(self: &Arc<Self>, spec: &Spec) -> Result<String, QueryError> {
        let mut faults = spec.check(&self.operators());
        if let Some((_, stages)) = self.running.get().filter(|_| faults.is_empty()) {
            faults.extend(View::new(spec, stages).err());
        }
        if !faults.is_empty() {
            return Err(QueryError::Invalid(
                Vec::from_iter(faults.iter().map(ToString::to_string)).join("; "),
            ));
        }
        let name = format!("{:016x}", random()?);
        let entry = entry(&name, spec);
        let wide = || self.board.borrow().queries.values().filter(|posted| posted.entry.is_wide).count();
        if self.count() >= limits::QUERIES || (entry.is_wide && wide() >= limits::WIDE_QUERIES) {
            let (all, wide) = (limits::QUERIES, limits::WIDE_QUERIES);
            return Err(QueryError::Conflict(format!(
                "a job has at most {all} queries, and {wide} without a key; remove one"
            )));
        }
        self.change(&name, Some(entry)).await.map(|()| name)
    }

    pub(crate) async fn remove(self: &Arc<Self>, name: &str) -> Result<(), QueryError> {
        self.current(name, |_| ()).await?;
        if self.declared.iter().any(|query| query.name == name) {
            return Err(QueryError::Conflict(
                "the pipeline file declares this query; remove it there".into(),
            ));
        }
        self.change(name, None).await
    }

    pub(crate) fn count(&self) -> usize {
        self.board.borrow().queries.len()
    }

    pub(crate) async fn list(&self) -> Vec<Entry> {
        self.sync().await;
        self.until(|board| self.has_caught_up(board)).await;
        let mut entries =
            Vec::from_iter(self.board.borrow().queries.values().map(|posted| posted.entry.clone()));
        entries.sort();
        entries
    }

    pub(crate) async fn answer(&self, name: &str) -> Result<Answer, QueryError> {
        let answer = self.current(name, Posted::answer).await?;
        usable(&answer.entry).map(|()| answer)
    }

    pub(crate) async fn subscribe(&self, name: &str) -> Result<Subscription, QueryError> {
        self.current(name, |posted| usable(&posted.entry)).await??;
        let mut subscription =
            Err(QueryError::Busy(format!("a process has at most {} subscribers", limits::SUBSCRIBERS)));
        self.board.send_modify(|board| {
            if board.subscribers() < limits::SUBSCRIBERS {
                subscription = board
                    .queries
                    .get_mut(&id_of(name))
                    .map(Posted::subscribe)
                    .ok_or(QueryError::Unknown("query"));
            }
        });
        subscription
    }

    /// The replies of the workers that have one.
    pub(super) async fn ask<T: DeserializeOwned>(&self, inquiry: Inquiry) -> Result<Vec<T>, QueryError> {
        self.check_load()?;
        let ticket = Ticket(self, random()?);
        self.board.send_modify(|board| _ = board.replies.insert(ticket.1, Vec::new()));
        self.send(Command::Ask(ticket.1, inquiry), |_| {});
        self.sync().await;
        let board = self.board.borrow();
        let parse = |reply: &String| {
            serde_json::from_str(reply).map_err(|error| QueryError::Failed(error.to_string()))
        };
        let replies = board.replies[&ticket.1].iter().map(parse).collect();
        drop(board);
        replies
    }
}

fn usable(entry: &Entry) -> Result<(), QueryError> {
    let unfit =
        |error| Err(QueryError::Conflict(format!("the query does not fit the job's columns: {error}")));
    entry.error.as_ref().map_or(Ok(()), unfit)
}

/// Replies are kept for as long as it lives.
struct Ticket<'a>(&'a QueryManager, Id);

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.0.board.send_modify(|board| _ = board.replies.remove(&self.1));
    }
}
