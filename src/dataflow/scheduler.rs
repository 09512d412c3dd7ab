//! Gives each piece of a process's work an epoch and a worker.
//!
//! Of P processes, number p owns the epochs p, p + P, and so on. A process skips past every epoch that it
//! sees from another, like a Lamport clock, so an idle process holds nobody back.
//!
//! Each epoch of input takes a *credit*, which returns when the epoch is complete on all workers, and this process
//! has written its rows. The credits are the back-pressure that timely lacks. A stalled sink therefore stops the
//! readers and leaves the workers idle. Signals and commands need no credit, so queries are still answered.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::message::Message;
use crate::input::{EpochInput, InputProgress, Progress};
use crate::query::{Command, CommandSender};
use crate::record::Signal;

/// The epochs of input that a process may have in flight, for each of its workers.
pub(super) const CREDITS_PER_WORKER: usize = 4;

/// A job without credits is backed up once its writer has been blocked for this long, or its workers busy with one
/// epoch for that long.
const BACKED_UP_STALL: Duration = Duration::from_millis(500);
const BACKED_UP_LAG: Duration = Duration::from_secs(5);

const POISONED: &str = "nothing panics while it holds the lock";

/// One epoch, for one worker to put into the dataflow.
pub(super) enum WorkItem {
    /// Input from the source with this index, which may still have to be parsed.
    Input(usize, EpochInput),
    Ready(Message),
}

impl WorkItem {
    pub(super) fn into_message(self) -> Message {
        match self {
            Self::Input(source, work) => Message::records(source, work.into_batch()),
            Self::Ready(message) => message,
        }
    }
}

pub(crate) struct EpochScheduler {
    process: u64,
    processes: u64,
    state: Mutex<State>,
    credit_returned: Condvar,
}

#[derive(Default)]
struct State {
    /// The greatest epoch that has been scheduled here, or seen from another process.
    latest: u64,
    /// The greatest of those epochs that is not a command's. Commands give a checkpoint nothing to save.
    last_change: u64,
    queues: Vec<WorkerQueue>,
    /// The worker that got the last item. The workers take turns.
    last_worker: usize,
    /// The epochs that hold a credit, each with the time when it was scheduled.
    in_flight: VecDeque<(u64, Instant)>,
    /// For how long in all there has been input in flight, and up to when that has been counted.
    busy: Duration,
    counted_until: Option<Instant>,
    /// How the epochs that have not been written yet move the inputs' positions.
    unwritten: VecDeque<EpochMoves>,
    /// Since when the writer has been at work on one piece of results, and the index of their stage.
    writing: Option<(Instant, usize)>,
    /// When input was last scheduled, or `None` while some waits for a credit.
    idle_since: Option<Instant>,
    /// No more input is taken, though signals and commands are.
    is_sealed: bool,
    /// The job is shutting down, so the workers are to leave too.
    is_closed: bool,
    /// The readers' threads, which may be parked until a live input has records.
    readers: Vec<Thread>,
}

#[derive(Default)]
struct WorkerQueue {
    /// The items, as `(epoch, item)`.
    items: Vec<(u64, WorkItem)>,
    /// The worker's thread, once it has asked for work.
    thread: Option<Thread>,
}

struct EpochMoves {
    epoch: u64,
    scheduled: Instant,
    source: usize,
    moves: InputProgress,
}

impl State {
    fn has_credit(&self) -> bool {
        self.in_flight.len().max(self.unwritten.len()) < CREDITS_PER_WORKER * self.queues.len()
    }

    fn lag(&self) -> Duration {
        let computing = self.in_flight.front().map(|(_, scheduled)| scheduled.elapsed());
        computing.max(self.unwritten.front().map(|moves| moves.scheduled.elapsed())).unwrap_or_default()
    }

    fn stall(&self) -> Duration {
        self.writing.map_or(Duration::ZERO, |(since, _)| since.elapsed())
    }

    fn wake_workers(&self) {
        for queue in &self.queues {
            if let Some(thread) = &queue.thread {
                thread.unpark();
            }
        }
    }

    fn wake_readers(&self) {
        for thread in &self.readers {
            thread.unpark();
        }
    }
}

impl EpochScheduler {
    /// A scheduler of the epochs after `latest`.
    pub(super) fn new(process: usize, processes: usize, workers: usize, latest: u64) -> Self {
        let state = State {
            latest,
            last_change: latest,
            queues: (0..workers).map(|_| WorkerQueue::default()).collect(),
            idle_since: Some(Instant::now()),
            ..State::default()
        };
        Self {
            process: process as u64,
            processes: processes as u64,
            state: Mutex::new(state),
            credit_returned: Condvar::new(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(POISONED)
    }

    /// This process's first epoch after `epoch`.
    fn own_epoch_after(&self, epoch: u64) -> u64 {
        let next = epoch + 1;
        next + (self.process + self.processes - next % self.processes) % self.processes
    }

    /// Queues `item` for the next worker, and returns the item's epoch.
    fn enqueue(&self, state: &mut State, item: WorkItem) -> u64 {
        state.latest = self.own_epoch_after(state.latest);
        state.last_worker = (state.last_worker + 1) % state.queues.len();
        state.queues[state.last_worker].items.push((state.latest, item));
        // The other workers must learn that this epoch is not theirs.
        state.wake_workers();
        state.latest
    }

    /// Waits until there is a credit. Several readers may be let through on the same one.
    pub(super) fn await_credit(&self) {
        let mut state = self.state();
        while !state.has_credit() && !state.is_closed {
            state.idle_since = None;
            state = self.credit_returned.wait(state).expect(POISONED);
        }
        state.idle_since = Some(Instant::now());
    }

    /// Schedules the `work` of a reader that has awaited a credit. Breaks once the scheduler is sealed.
    pub(super) fn submit(&self, source: usize, work: EpochInput, moves: InputProgress) -> ControlFlow<()> {
        let mut state = self.state();
        let scheduled = Instant::now();
        if state.is_sealed {
            return ControlFlow::Break(());
        }
        let epoch = self.enqueue(&mut state, WorkItem::Input(source, work));
        state.last_change = epoch;
        state.in_flight.push_back((epoch, scheduled));
        state.unwritten.push_back(EpochMoves { epoch, scheduled, source, moves });
        state.idle_since = Some(scheduled);
        ControlFlow::Continue(())
    }

    pub(super) fn signal(&self, signal: Signal) -> u64 {
        self.broadcast(Message::Signal(signal))
    }

    /// Sends a message to all workers, after every epoch seen so far. Returns the message's epoch.
    pub(super) fn broadcast(&self, message: Message) -> u64 {
        let mut state = self.state();
        state.last_change = self.enqueue(&mut state, WorkItem::Ready(message));
        state.last_change
    }

    /// Registers the calling thread as a reader, to be woken when the job stops.
    pub(super) fn register_reader(&self) {
        self.state().readers.push(thread::current());
    }

    /// Wakes the readers, and takes no more input if none has come for `timeout`. Tells whether the
    /// scheduler is sealed.
    pub(super) fn seal_if_idle(&self, timeout: Duration) -> bool {
        let mut state = self.state();
        state.wake_readers();
        if state.idle_since.is_some_and(|since| since.elapsed() >= timeout) {
            state.is_sealed = true;
        }
        state.is_sealed
    }

    /// Turns away all readers and workers, whatever is in flight.
    pub(super) fn close(&self) {
        let mut state = self.state();
        state.is_sealed = true;
        state.is_closed = true;
        state.wake_readers();
        state.wake_workers();
        self.credit_returned.notify_all();
    }

    /// Notes an epoch that may be another process's.
    pub(super) fn observe(&self, epoch: u64, changes_state: bool) {
        let mut state = self.state();
        state.latest = state.latest.max(epoch);
        if changes_state {
            state.last_change = state.last_change.max(epoch);
        }
    }

    /// The greatest epoch so far that may have changed any key.
    pub(super) fn last_change(&self) -> u64 {
        self.state().last_change
    }

    /// How long the workers have been busy with this process's input, which is about what its replay would take.
    pub(super) fn busy(&self) -> Duration {
        self.state().busy
    }

    /// Moves a worker's queue into `items`, and returns the credits of the epochs below `frontier`, which
    /// are complete on all workers.
    ///
    /// The result is the least epoch that the worker may be given later, or `None` if it is to leave.
    pub(super) fn collect(
        &self,
        worker: usize,
        frontier: u64,
        items: &mut Vec<(u64, WorkItem)>,
    ) -> Option<u64> {
        let mut state = self.state();
        if state.is_closed {
            return None;
        }
        while let Some((_, scheduled)) = state.in_flight.pop_front_if(|(epoch, _)| *epoch < frontier) {
            let now = Instant::now();
            let since = state.counted_until.replace(now).map_or(scheduled, |counted| counted.max(scheduled));
            state.busy += now - since;
            self.credit_returned.notify_all();
        }
        let queue = &mut state.queues[worker];
        queue.thread.get_or_insert_with(thread::current);
        items.append(&mut queue.items);
        Some(self.own_epoch_after(state.latest))
    }

    /// Takes the positions that inputs reach in the epochs up to `epoch`, oldest first. Each comes after
    /// the indices of its source and its input.
    pub(super) fn take_positions(&self, epoch: u64) -> Vec<((usize, u32), Progress)> {
        let mut state = self.state();
        let mut positions = Vec::new();
        while let Some(written) = state.unwritten.pop_front_if(|moves| moves.epoch <= epoch) {
            self.credit_returned.notify_all();
            for (input, position) in written.moves {
                positions.push(((written.source, input), position));
            }
        }
        positions
    }

    /// Notes that the writer begins to write a piece of this `stage`'s results or, without one, to wait for more.
    pub(super) fn set_writing(&self, stage: Option<usize>) {
        self.state().writing = stage.map(|stage| (Instant::now(), stage));
    }

    /// How long the writer has been at work on one piece of results, and the index of their stage.
    pub(super) fn writing(&self) -> Option<(Duration, usize)> {
        self.state().writing.map(|(since, stage)| (since.elapsed(), stage))
    }
}

impl CommandSender for EpochScheduler {
    fn send(&self, command: Command) -> u64 {
        self.enqueue(&mut self.state(), WorkItem::Ready(Message::Command(Box::new(command))))
    }

    fn latest(&self) -> u64 {
        self.state().latest
    }

    fn lag(&self) -> Duration {
        self.state().lag()
    }

    fn stall(&self) -> Duration {
        self.state().stall()
    }

    fn is_backed_up(&self) -> bool {
        let state = self.state();
        !state.has_credit() && (state.stall() >= BACKED_UP_STALL || state.lag() >= BACKED_UP_LAG)
    }
}
