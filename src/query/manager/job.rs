//! The manager's methods for the job itself: starting, feeding the result store, and writing declared queries' files.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::{CommandSender, QueryManager, RunningDataflow};
use crate::engine::{Stage, StageTable};
use crate::error::Error;
use crate::query::declared::DeclaredQuery;
use crate::query::descriptor::{QueryDescriptor, QueryId, query_id};
use crate::query::messages::{Command, ResultItem};
use crate::query::plan::QueryPlan;
use crate::query::results::Answer;
use crate::supervisor::Supervisor;

/// How often the file of a declared query is brought up to date.
const PUBLISH_INTERVAL: Duration = Duration::from_secs(1);
const SETTLE_POLL_INTERVAL: Duration = Duration::from_millis(1);

impl QueryManager {
    /// Lets the manager answer while a job without history waits for its first record.
    pub(crate) fn mark_new_job(&self) {
        // Going through the result store wakes the requests that wait on it.
        self.results.send_modify(|_| {
            self.is_new_job.get_or_init(|| ());
        });
    }

    /// Fails if a declared query does not fit the columns.
    pub(crate) fn check(&self, stages: &[Stage]) -> Result<(), Error> {
        for query in &self.declared {
            if !query.spec.awaits_stage(stages)
                && let Err(fault) = QueryPlan::new(&query.spec, stages)
            {
                return Err(Error::Refused(format!("query.{}: {fault}", query.name)));
            }
        }
        Ok(())
    }

    /// Replaces the descriptor of a query that waits for the dataflow to start.
    pub(in crate::query) fn replace_waiting(&self, query: QueryDescriptor) {
        self.results.send_modify(|results| {
            if let Some(result) = results.queries.get_mut(&query.id()) {
                result.descriptor = query;
            }
        });
    }

    /// Connects the manager to the dataflow, and sends the workers the queries that have waited.
    pub(crate) fn attach(&self, sender: Arc<dyn CommandSender>, stages: StageTable) {
        self.results.send_modify(|results| {
            for result in results.queries.values() {
                sender.send(Command::Add(result.descriptor.clone()));
            }
            self.dataflow.get_or_init(|| RunningDataflow { sender, stages });
        });
    }

    /// Takes the updates of all epochs below `frontier`, in order.
    pub(crate) fn apply_epochs(
        &self,
        epochs: impl Iterator<Item = (u64, Vec<((QueryId, ResultItem), isize)>)>,
        frontier: u64,
    ) {
        self.results.send_modify(|results| {
            for (epoch, updates) in epochs {
                results.apply(epoch, updates);
            }
            results.frontier = frontier;
            if self.process == 0
                && let Some(sender) = self.sender()
            {
                results.send_follow_ups(|command| sender.send(command));
            }
        });
    }

    /// Blocks until the answers that are to be written cover every epoch scheduled so far. Fails if one leaves out keys.
    pub(crate) fn wait_for_declared(&self) -> Result<(), Error> {
        let latest = self.sender().map_or(0, CommandSender::latest);
        for query in self.declared.iter().filter(|query| query.output.is_some()) {
            let id = query_id(&query.name);
            let is_covered = || {
                let results = self.results.borrow();
                results.frontier > latest
                    && results.queries.get(&id).is_none_or(|result| result.covers(latest))
            };
            while !is_covered() {
                crate::supervisor::sleep(SETTLE_POLL_INTERVAL)?;
            }
            if let Some(behind) =
                self.results.borrow().queries.get(&id).and_then(|result| result.behind(latest))
            {
                return Err(Error::Stopped(format!(
                    "query.{}: there was no memory for the rows of {} keys; ask for fewer rows, or see --memory",
                    query.name, behind.omitted_keys
                )));
            }
        }
        Ok(())
    }

    /// Keeps the files of the declared queries current while the `job` runs, and then writes every last answer.
    pub(crate) fn publish_while<T>(
        &self,
        supervisor: &Supervisor,
        job: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (running, job_end) = crossbeam_channel::bounded(0);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                if let Err(error) = self.publish_until(&job_end) {
                    supervisor.end(Err(error));
                }
            });
            // The channel closes when the job returns or panics.
            let _running = running;
            job()
        })
    }

    fn publish_until(&self, job_end: &Receiver<()>) -> Result<(), Error> {
        if self.process != 0 || self.declared.iter().all(|query| query.output.is_none()) {
            return Ok(());
        }
        let mut written_epochs = vec![0; self.declared.len()];
        while job_end.recv_timeout(PUBLISH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            for (query, written_epoch) in self.declared.iter().zip(&mut written_epochs) {
                if query.file().is_some()
                    && let Some(answer) = self.answer_since(query, *written_epoch + 1)
                {
                    query.write(&answer)?;
                    *written_epoch = answer.time;
                }
            }
        }
        for query in &self.declared {
            if query.output.is_some()
                && let Some(answer) = self.answer_since(query, 0)
            {
                query.write(&answer)?;
            }
        }
        Ok(())
    }

    /// A query's answer, if its latest revision is of `epoch` or later.
    fn answer_since(&self, query: &DeclaredQuery, epoch: u64) -> Option<Answer> {
        let results = self.results.borrow();
        let result = results.queries.get(&query_id(&query.name))?;
        if result.time >= epoch { Some(result.answer(u64::MAX)) } else { None }
    }
}
