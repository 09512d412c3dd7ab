//! Runs a process's readers side by side, each on a thread that feeds the scheduler.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use crossbeam_channel::Sender;

use super::coordinator::LocalEvent;
use super::hosts::StageHost;
use super::scheduler::EpochScheduler;
use crate::error::Error;
use crate::input::{
    EpochInput, EpochSink, HistoryGuard, InputOptions, InputProgress, Reader, ResolvedColumns,
};
use crate::locking::locked;
use crate::query::{Command, CommandSender};
use crate::supervisor::{self, Supervisor};

/// How often a reader without columns looks whether another process has found them, or the job is to stop.
const SEEK_INTERVAL: Duration = Duration::from_millis(100);
/// How often it looks for the job's answer to its own proposal.
const ANSWER_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// What the threads of a process's readers share.
pub(crate) struct Readers {
    pub(super) host: Arc<dyn StageHost>,
    pub(super) scheduler: Arc<EpochScheduler>,
    pub(super) events: Sender<LocalEvent>,
    pub(super) halt: Arc<AtomicBool>,
    pub(super) supervisor: Supervisor,
    pub(super) has_queries: bool,
    /// For each source that the job started without, its columns once its reader may begin.
    pub(super) late_columns: Vec<OnceLock<ResolvedColumns>>,
    pub(super) countdown: Mutex<Countdown>,
}

/// How many readers still run, and whether any has stopped before the end of its input.
#[derive(Default)]
pub(super) struct Countdown {
    running: usize,
    is_cut_short: bool,
}

/// Shared by the readers until they have scheduled their files and logs. When the last lets go, the query
/// managers learn that this process has caught up with earlier runs.
struct CatchUpGuard(Arc<EpochScheduler>);

impl Drop for CatchUpGuard {
    fn drop(&mut self) {
        self.0.send(Command::CaughtUp);
    }
}

/// The scheduler, as the reader of one source sees it.
struct SourceSink<'a> {
    scheduler: &'a EpochScheduler,
    source: usize,
}

impl EpochSink for SourceSink<'_> {
    fn await_credit(&mut self) {
        self.scheduler.await_credit();
    }

    fn submit(&mut self, work: EpochInput, progress: InputProgress) -> ControlFlow<()> {
        self.scheduler.submit(self.source, work, progress)
    }
}

impl Readers {
    /// Starts a reader for each source. The last to stop reports whether all were at the end of their input.
    pub(super) fn start(self: &Arc<Self>, readers: Vec<Reader>) -> Result<(), Error> {
        let history =
            self.has_queries.then(|| Arc::new(CatchUpGuard(Arc::clone(&self.scheduler))) as HistoryGuard);
        // This thread counts as a reader, so that a quick one is not taken for the last.
        self.countdown().running += 1;
        for (source, reader) in readers.into_iter().enumerate() {
            if reader.has_columns() {
                self.start_source(source, reader, history.clone())?;
            } else {
                self.spawn(move |readers| readers.start_late_source(source, reader))?;
            }
        }
        drop(history);
        self.count_stop(true);
        Ok(())
    }

    /// Lets the reader of a source that the job started without begin, on these columns.
    pub(super) fn release(&self, source: usize, columns: ResolvedColumns) -> Result<(), Error> {
        self.host.build(source, &columns)?;
        self.late_columns[source].get_or_init(|| columns);
        Ok(())
    }

    fn countdown(&self) -> MutexGuard<'_, Countdown> {
        locked(&self.countdown)
    }

    fn count_stop(&self, ended: bool) {
        let mut countdown = self.countdown();
        countdown.running -= 1;
        countdown.is_cut_short |= !ended;
        if countdown.running == 0 {
            _ = self.events.send(LocalEvent::ReadersStopped { ended: !countdown.is_cut_short });
        }
    }

    /// Runs `read` on a thread of its own. It tells whether it came to the end of its input.
    fn spawn(
        self: &Arc<Self>,
        read: impl FnOnce(&Arc<Self>) -> Result<bool, Error> + Send + 'static,
    ) -> Result<(), Error> {
        self.countdown().running += 1;
        let readers = Arc::clone(self);
        self.supervisor.spawn("reader", move || {
            readers.scheduler.register_reader();
            readers.count_stop(read(&readers)?);
            Ok(())
        })
    }

    fn start_source(
        self: &Arc<Self>,
        source: usize,
        mut reader: Reader,
        history: Option<HistoryGuard>,
    ) -> Result<(), Error> {
        self.host.configure(source, &mut reader);
        for part in reader.split(history) {
            self.spawn(move |readers| {
                Ok(part.run(&mut SourceSink { scheduler: &readers.scheduler, source }))
            })?;
        }
        Ok(())
    }

    /// Proposes the columns of a source's first record, and starts the source on those that the job settles on.
    /// Returns `false` if the job is stopped first.
    fn start_late_source(self: &Arc<Self>, source: usize, mut reader: Reader) -> Result<bool, Error> {
        let check =
            |columns: &ResolvedColumns, options: &InputOptions| self.host.check(source, columns, options);
        let mut has_proposed = false;
        while !self.halt.load(Relaxed) {
            if let Some(columns) = self.late_columns[source].get() {
                reader.adopt(columns);
                self.start_source(source, reader, None)?;
                return Ok(true);
            }
            if has_proposed {
                supervisor::sleep(ANSWER_POLL_INTERVAL)?;
                continue;
            }
            match reader.seek_columns(&check, SEEK_INTERVAL) {
                Ok(Some(columns)) => {
                    has_proposed = true;
                    _ = self.events.send(LocalEvent::ColumnsFound { source, columns: Box::new(columns) });
                }
                Ok(None) => {}
                // A stop cuts a pipe short, perhaps before its first row.
                Err(_) if self.halt.load(Relaxed) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }
}
