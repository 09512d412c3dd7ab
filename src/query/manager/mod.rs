//! Where one process takes queries and hands out answers.
//!
//! The manager opens before the job knows its columns. Queries that are added by then wait in the result store,
//! and go to the workers when the dataflow starts. This file adds and removes queries, [`reads`] hands out
//! their answers, [`lookups`] has one-off questions, and [`job`] has what the job itself calls.

mod job;
mod lookups;
mod reads;

use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::watch;

use super::cost::{Cost, Estimate};
use super::declared::DeclaredQuery;
use super::descriptor::{QueryDescriptor, query_id};
use super::messages::Command;
use super::plan::QueryPlan;
use super::results::ResultStore;
use super::spec::{FieldError, Spec};
use crate::engine::StageTable;
use crate::error::Error;
use crate::limits;
use crate::memory::MemoryBudget;
use crate::state::QueryFiles;

/// The way into a running dataflow.
pub(crate) trait CommandSender: Send + Sync {
    /// Sends to all workers, after every epoch seen so far. Returns the command's epoch.
    fn send(&self, command: Command) -> u64;
    /// The greatest epoch that this process has scheduled or seen.
    fn latest(&self) -> u64;
    /// How long this process's oldest unfinished records have been under way.
    fn lag(&self) -> Duration;
    /// How long this process's writer has been at work on one piece of results.
    fn stall(&self) -> Duration;
    /// Whether new records would have to wait for long.
    fn is_backed_up(&self) -> bool;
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
    #[error("the job is held up, perhaps by an output that takes nothing; see /v1/status")]
    Stalled,
}

struct RunningDataflow {
    sender: Arc<dyn CommandSender>,
    stages: StageTable,
}

pub(crate) struct QueryManager {
    /// The name of each operator, and that of its estimator.
    operators: Vec<(String, String)>,
    declared: Vec<DeclaredQuery>,
    /// `None` for a job without a state folder.
    files: Option<QueryFiles>,
    process: usize,
    processes: usize,
    budget: Arc<MemoryBudget>,
    results: watch::Sender<ResultStore>,
    /// Set under the lock of `results`, so that each query either waits there or is sent.
    dataflow: OnceLock<RunningDataflow>,
    /// Set if the job has no history to catch up with.
    is_new_job: OnceLock<()>,
}

impl QueryManager {
    /// Process 0 takes up the `declared` queries, and those in the `state` folder.
    pub(crate) fn open(
        operators: Vec<(String, String)>,
        declared: Vec<DeclaredQuery>,
        state: Option<&Path>,
        (process, processes): (usize, usize),
        budget: Arc<MemoryBudget>,
    ) -> Result<Self, Error> {
        let mut results = ResultStore::default();
        if process == 0 {
            if let Some(state) = state {
                for stored in QueryFiles::new(state).load().map_err(Error::io(state.display()))? {
                    results.insert(QueryDescriptor::new(&stored.name, &stored.query, stored.operator));
                }
            }
            for query in &declared {
                results.insert(QueryDescriptor::new(&query.name, &query.spec, None));
            }
        }
        Ok(Self {
            operators,
            declared,
            files: state.map(QueryFiles::new),
            process,
            processes,
            budget,
            results: watch::Sender::new(results),
            dataflow: OnceLock::new(),
            is_new_job: OnceLock::new(),
        })
    }

    /// The name of each operator, and that of its estimator.
    pub(crate) fn operators(&self) -> Vec<(&str, &str)> {
        self.operators.iter().map(|(name, kind)| (name.as_str(), kind.as_str())).collect()
    }

    /// `None` until the dataflow runs.
    fn sender(&self) -> Option<&dyn CommandSender> {
        self.dataflow.get().map(|dataflow| &*dataflow.sender)
    }

    pub(crate) fn lag(&self) -> Duration {
        self.sender().map_or(Duration::ZERO, CommandSender::lag)
    }

    pub(crate) fn is_backed_up(&self) -> bool {
        self.sender().is_some_and(CommandSender::is_backed_up)
    }

    fn has_caught_up(&self, results: &ResultStore) -> bool {
        let awaits_first_record = self.is_new_job.get().is_some() && self.sender().is_none();
        results.caught_up_processes == self.processes || awaits_first_record
    }

    /// Whether the answers cover all that earlier runs acknowledged.
    pub(crate) fn is_ready(&self) -> bool {
        self.is_new_job.get().is_some() || self.has_caught_up(&self.results.borrow())
    }

    /// Sends a command or, before the dataflow runs, applies it to the queries that wait.
    fn send(&self, command: Command) {
        self.results.send_modify(|results| {
            if let Some(sender) = self.sender() {
                sender.send(command);
                return;
            }
            match command {
                Command::Add(descriptor) => results.insert(descriptor),
                Command::Remove(id) => {
                    results.queries.remove(&id);
                }
                Command::Rebin(..)
                | Command::Lookup(..)
                | Command::Estimate(..)
                | Command::WorkOnBacklogs
                | Command::CaughtUp => {}
            }
        });
    }

    pub(super) fn send_remove(&self, name: &str) {
        self.send(Command::Remove(query_id(name)));
    }

    /// Commands need no credit, so a job that is stalled must not collect them without end.
    fn check_load(&self) -> Result<(), QueryError> {
        let Some(sender) = self.sender() else { return Ok(()) };
        let epochs_behind = sender.latest().saturating_sub(self.results.borrow().frontier);
        if epochs_behind > (limits::WAITING_REQUESTS * self.processes) as u64 {
            return Err(QueryError::Busy("too many requests wait for the job".into()));
        }
        Ok(())
    }

    /// Runs a `change` that writes to the state folder and then tells the workers, and waits for them.
    /// The work has a thread of its own, so a caller that gives up cannot part the two steps.
    async fn commit(
        self: &Arc<Self>,
        change: impl FnOnce(&Self) -> io::Result<()> + Send + 'static,
    ) -> Result<(), QueryError> {
        self.check_load()?;
        let manager = Arc::clone(self);
        let outcome = match tokio::task::spawn_blocking(move || change(&manager)).await {
            Ok(outcome) => outcome,
            Err(error) => Err(error.into()),
        };
        outcome.map_err(|error| QueryError::Failed(format!("the state folder: {error}")))?;
        // The change stands even if the workers cannot take it up yet.
        _ = self.sync().await;
        Ok(())
    }

    /// Adds a query, and returns its new name.
    pub(crate) async fn add(self: &Arc<Self>, spec: &Spec) -> Result<String, QueryError> {
        let (operator, plan) = self.validate(spec).map_err(|faults| {
            QueryError::Invalid(Vec::from_iter(faults.iter().map(FieldError::to_string)).join("; "))
        })?;
        let name = format!("{:016x}", random_id()?);
        let query = QueryDescriptor::new(&name, spec, operator);
        let admitted = self.admit(&query, plan).await;
        if let Err(QueryError::Conflict(_)) = admitted {
            self.budget.count_refused_query();
        }
        admitted?;
        self.commit(move |manager| {
            if let Some(files) = &manager.files {
                files.save(&query.name, &query.json, query.operator.as_deref())?;
            }
            manager.send(Command::Add(query));
            Ok(())
        })
        .await?;
        Ok(name)
    }

    /// Checks a query as far as the job is known. Returns the name of the operator that it asks once the dataflow
    /// runs, and its plan once that operator has been built.
    fn validate(&self, spec: &Spec) -> Result<(Option<String>, Option<QueryPlan>), Vec<FieldError>> {
        let Some(RunningDataflow { stages, .. }) = self.dataflow.get() else {
            let faults = spec.check(&self.operators());
            return if faults.is_empty() { Ok((None, None)) } else { Err(faults) };
        };
        let stages = stages.get();
        let faults = spec.check_built(&stages);
        if !faults.is_empty() {
            return Err(faults);
        }
        if spec.awaits_stage(&stages) {
            return Ok((None, None));
        }
        let plan = QueryPlan::new(spec, &stages).map_err(|fault| vec![fault])?;
        Ok((Some(stages[plan.stage].name.clone()), Some(plan)))
    }

    /// Refuses a query that is one too many, or costs too much on the keys that there are.
    async fn admit(&self, query: &QueryDescriptor, plan: Option<QueryPlan>) -> Result<(), QueryError> {
        let estimate = match plan {
            Some(plan) if plan.key.is_some() => {
                Estimate { new: Cost::of_one_key(&plan), ..Estimate::default() }
            }
            Some(_) => self.estimate(query).await?,
            None => Estimate::default(),
        };
        estimate.check(&self.budget).map_err(QueryError::Conflict)?;
        if self.count() >= limits::QUERIES
            || (query.is_keyless && self.keyless_count() >= limits::WIDE_QUERIES)
        {
            return Err(QueryError::Conflict(format!(
                "a job has at most {} queries, and {} without a key; remove one",
                limits::QUERIES,
                limits::WIDE_QUERIES
            )));
        }
        Ok(())
    }

    pub(crate) async fn remove(self: &Arc<Self>, name: &str) -> Result<(), QueryError> {
        let id = query_id(name);
        if !self.results.borrow().queries.contains_key(&id) {
            // Another process may have added the query, and this one not heard of it yet.
            self.await_history().await?;
            self.sync().await?;
        }
        if self.results.borrow().queries.get(&id).is_none_or(|result| *result.descriptor.name != *name) {
            return Err(QueryError::Unknown("query"));
        }
        if self.declared.iter().any(|query| query.name == name) {
            return Err(QueryError::Conflict(
                "the pipeline file declares this query; remove it there".into(),
            ));
        }
        let name = name.to_owned();
        self.commit(move |manager| {
            if let Some(files) = &manager.files {
                files.remove(&name)?;
            }
            manager.send_remove(&name);
            Ok(())
        })
        .await
    }

    pub(crate) fn count(&self) -> usize {
        self.results.borrow().queries.len()
    }

    fn keyless_count(&self) -> usize {
        self.results.borrow().queries.values().filter(|result| result.descriptor.is_keyless).count()
    }
}

pub(crate) fn random_id() -> Result<u64, QueryError> {
    getrandom::u64().map_err(|error| QueryError::Failed(format!("no random numbers: {error}")))
}
