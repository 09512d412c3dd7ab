//! What the job itself does at the desk.

use std::sync::Arc;
use std::time::Duration;

use super::{CommandSender, QueryManager};
use crate::engine::Stage;
use crate::error::Error;
use crate::query::board::Posted;
use crate::query::updates::{Command, Id, Notice, id_of};
use crate::query::view::View;
use crate::supervisor::Supervisor;

/// How often the file of a declared query is brought up to date.
const PUBLISHING: Duration = Duration::from_secs(1);

impl QueryManager {
    /// Lets it answer while the job waits for its first record.
    pub(crate) fn start_afresh(&self) {
        self.board.send_modify(|_| _ = self.is_new.set(()));
    }

    /// Fails if a declared query does not fit the columns.
    pub(crate) fn check(&self, stages: &[Stage]) -> Result<(), Error> {
        self.declared.iter().try_for_each(|query| {
            let refuse = |fault| Error::Refused(format!("query.{}: {fault}", query.name));
            View::new(&query.spec, stages).map(drop).map_err(refuse)
        })
    }

    /// Sends the workers the queries that have waited.
    pub(crate) fn attach(&self, line: Arc<dyn CommandSender>, stages: Arc<[Stage]>) {
        self.board.send_modify(|board| {
            board.queries.values().for_each(|posted| _ = line.send(Command::Add(posted.entry.clone())));
            _ = self.running.set((line, stages));
        });
    }

    /// Takes the updates of all epochs below `frontier`, in order.
    pub(crate) fn post(
        &self,
        epochs: impl Iterator<Item = (u64, Vec<((Id, Notice), isize)>)>,
        frontier: u64,
    ) {
        self.board.send_modify(|board| {
            epochs.for_each(|(epoch, updates)| board.apply(epoch, updates));
            board.frontier = frontier;
            if let Some(line) = self.line().filter(|_| self.process == 0) {
                board.follow_advice(|command| line.send(command));
            }
        });
    }

    /// Blocks until the declared queries' answers cover all that has been dealt.
    pub(crate) fn settle(&self) {
        let latest = self.line().map_or(0, CommandSender::latest);
        let is_settled = || {
            let board = self.board.borrow();
            let mut declared =
                self.declared.iter().filter_map(|query| board.queries.get(&id_of(&query.name)));
            self.declared.is_empty() || (board.frontier > latest && declared.all(Posted::is_settled))
        };
        while !is_settled() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Keeps the files of the declared queries current while the `job` runs, and then writes every
    /// last answer.
    pub(crate) fn publishing<T>(
        &self,
        supervisor: &Supervisor,
        job: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (running, ending) = crossbeam_channel::bounded(0);
        std::thread::scope(|scope| {
            scope.spawn(|| self.publish(&ending).unwrap_or_else(|error| supervisor.end(Err(error))));
            let _running = running;
            job()
        })
    }

    fn publish(&self, ending: &crossbeam_channel::Receiver<()>) -> Result<(), Error> {
        let outputs =
            Vec::from_iter(self.declared.iter().filter(|query| query.output.is_some() && self.process == 0));
        let (mut written, mut ended) = (vec![0; outputs.len()], outputs.is_empty());
        while !ended {
            ended = ending.recv_timeout(PUBLISHING).is_err_and(|error| error.is_disconnected());
            for (query, written) in
                outputs.iter().zip(&mut written).filter(|(query, _)| ended || query.file().is_some())
            {
                let board = self.board.borrow();
                let posted =
                    board.queries.get(&id_of(&query.name)).filter(|posted| ended || posted.time > *written);
                let Some(answer) = posted.map(Posted::answer) else { continue };
                drop(board);
                query.write(&answer)?;
                *written = answer.time;
            }
        }
        Ok(())
    }
}
