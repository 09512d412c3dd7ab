//! Runs a process's readers side by side, each on a thread that feeds the scheduler.

use std::sync::{Arc, Mutex};

use super::scheduler::EpochScheduler;
use crate::error::Error;
use crate::input::{HistoryGuard, Reader};
use crate::query::{Command, CommandSender};
use crate::supervisor::Supervisor;

/// A process's readers, before they have started.
pub(crate) struct Readers {
    /// One reader for each source.
    readers: Vec<Reader>,
    scheduler: Arc<EpochScheduler>,
    history: Option<HistoryGuard>,
}

/// Shared by the readers until they have scheduled their files and logs. When the last lets go, the query
/// managers learn that this process has caught up with earlier runs.
struct CatchUpGuard(Arc<EpochScheduler>);

impl Drop for CatchUpGuard {
    fn drop(&mut self) {
        self.0.send(Command::CaughtUp);
    }
}

/// How many readers still run, and whether all that have stopped were at the end of their input.
struct Countdown {
    running: usize,
    all_ended: bool,
}

impl Readers {
    pub(super) fn new(readers: Vec<Reader>, scheduler: Arc<EpochScheduler>, has_queries: bool) -> Self {
        let history = has_queries.then(|| Arc::new(CatchUpGuard(Arc::clone(&scheduler))) as HistoryGuard);
        Self { readers, scheduler, history }
    }

    /// The last reader to stop calls `on_stopped`, with whether all were at the end of their input.
    pub(super) fn start(
        self,
        supervisor: &Supervisor,
        on_stopped: impl Fn(bool) + Clone + Send + 'static,
    ) -> Result<(), Error> {
        let mut readers = Vec::new();
        for (source, reader) in self.readers.into_iter().enumerate() {
            readers.extend(reader.split(self.history.clone()).map(|part| (source, part)));
        }
        drop(self.history);

        let countdown = Arc::new(Mutex::new(Countdown { running: readers.len(), all_ended: true }));
        for (source, reader) in readers {
            let scheduler = Arc::clone(&self.scheduler);
            let countdown = Arc::clone(&countdown);
            let on_stopped = on_stopped.clone();
            supervisor.spawn("reader", move || {
                scheduler.register_reader();
                let ended = reader.run(&mut |work, moves| scheduler.submit(source, work, moves));
                let mut countdown = countdown.lock().map_err(|_| Error::Panicked)?;
                countdown.running -= 1;
                countdown.all_ended &= ended;
                if countdown.running == 0 {
                    on_stopped(countdown.all_ended);
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
