//! Gives each piece of a process's work an epoch and a worker.
//!
//! Of P processes, number p owns the epochs p, p + P, and so on. It skips past every epoch that
//! it sees from another, like a Lamport clock, so an idle process holds nobody back. Only so many
//! of its epochs may be in flight, which is the back-pressure that timely lacks.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread::Thread;
use std::time::{Duration, Instant};

use super::parcel::Parcel;
use crate::input::{Moves, Progress, Work};
use crate::query::{Command, CommandSender};
use crate::record::Signal;

/// Epochs in flight for each worker.
pub(super) const CREDITS: usize = 4;

/// One epoch, for one worker to put into the dataflow.
pub(super) enum Card {
    /// From the source with this index.
    Work(usize, Work),
    Parcel(Box<Parcel>),
}

impl Card {
    pub(super) fn into_parcel(self) -> Parcel {
        match self {
            Self::Work(source, work) => Parcel::records(source, work.into_batch()),
            Self::Parcel(parcel) => *parcel,
        }
    }
}

pub(super) struct Dealer {
    process: u64,
    processes: u64,
    state: Mutex<State>,
    credit: Condvar,
}

struct State {
    /// The greatest epoch that has been dealt or seen.
    latest: u64,
    /// The same, leaving out those of commands, which give a checkpoint nothing to save.
    changed: u64,
    hands: Vec<Hand>,
    turn: usize,
    /// Each with the time when it was offered.
    in_flight: VecDeque<(u64, Instant)>,
    /// Those of the epochs that have not been written yet.
    moves: VecDeque<(u64, usize, Moves)>,
    /// When work was last dealt, or `None` while some waits for a credit.
    quiet_since: Option<Instant>,
    sealed: bool,
    /// They may be parked until a live input has news.
    readers: Vec<Thread>,
}

#[derive(Default)]
struct Hand {
    work: Vec<(u64, Card)>,
    thread: Option<Thread>,
}

impl Dealer {
    /// It deals the epochs after `latest`.
    pub(super) fn new(process: usize, processes: usize, workers: usize, latest: u64) -> Self {
        let (hands, quiet_since) = ((0..workers).map(|_| Hand::default()).collect(), Some(Instant::now()));
        let (turn, in_flight, moves, sealed, readers) = Default::default();
        let state = Mutex::new(State {
            latest,
            changed: latest,
            hands,
            turn,
            in_flight,
            moves,
            quiet_since,
            sealed,
            readers,
        });
        Self { process: process as u64, processes: processes as u64, state, credit: Condvar::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while it holds the lock")
    }

    /// This process's first epoch after `latest`.
    fn next(&self, latest: u64) -> u64 {
        latest + 1 + (self.process + self.processes - (latest + 1) % self.processes) % self.processes
    }

    fn put(&self, state: &mut State, work: Card) -> u64 {
        state.latest = self.next(state.latest);
        state.turn = (state.turn + 1) % state.hands.len();
        state.hands[state.turn].work.push((state.latest, work));
        // The others must learn that this epoch is not theirs.
        state.hands.iter().flat_map(|hand| &hand.thread).for_each(Thread::unpark);
        state.latest
    }

    /// Waits for a credit. It refuses once it is sealed.
    pub(super) fn deal(&self, source: usize, work: Work, moves: Moves) -> ControlFlow<()> {
        let (mut state, offered) = (self.state(), Instant::now());
        state.quiet_since = None;
        let is_full = |state: &mut State| state.in_flight.len() >= CREDITS * state.hands.len();
        let mut state =
            self.credit.wait_while(state, is_full).expect("nothing panics while it holds the lock");
        if state.sealed {
            return ControlFlow::Break(());
        }
        let epoch = self.put(&mut state, Card::Work(source, work));
        state.changed = epoch;
        state.in_flight.push_back((epoch, offered));
        state.moves.push_back((epoch, source, moves));
        state.quiet_since = Some(Instant::now());
        ControlFlow::Continue(())
    }

    /// Sends a signal to all workers, after every epoch seen so far. Returns its epoch.
    pub(super) fn signal(&self, signal: Signal) -> u64 {
        let mut state = self.state();
        state.changed = self.put(&mut state, Card::Parcel(Box::new(Parcel::signal(signal))));
        state.changed
    }

    /// The calling thread is one that deals.
    pub(super) fn enrol(&self) {
        self.state().readers.push(std::thread::current());
    }

    /// Wakes the readers, and takes no more work if none has come for this long. Tells whether it is sealed.
    pub(super) fn seal_if_quiet(&self, quiet: Duration) -> bool {
        let mut state = self.state();
        state.readers.iter().for_each(Thread::unpark);
        state.sealed |= state.quiet_since.is_some_and(|since| since.elapsed() >= quiet);
        state.sealed
    }

    pub(super) fn observe(&self, epoch: u64, changes_state: bool) {
        let mut state = self.state();
        state.latest = state.latest.max(epoch);
        state.changed = state.changed.max(if changes_state { epoch } else { 0 });
    }

    /// The greatest epoch so far that may have changed any key.
    pub(super) fn changed(&self) -> u64 {
        self.state().changed
    }

    /// Moves a worker's work into `work`, and returns the least epoch that it may be dealt later.
    /// Every epoch below `frontier` is complete on all workers.
    pub(super) fn collect(&self, worker: usize, frontier: u64, work: &mut Vec<(u64, Card)>) -> u64 {
        let mut state = self.state();
        while state.in_flight.pop_front_if(|(epoch, _)| *epoch < frontier).is_some() {
            self.credit.notify_one();
        }
        let hand = &mut state.hands[worker];
        hand.thread.get_or_insert_with(std::thread::current);
        work.append(&mut hand.work);
        self.next(state.latest)
    }

    /// Where the inputs stand after the epochs up to this one, of which it has not yet told.
    pub(super) fn moves_until(&self, epoch: u64) -> Vec<((usize, u32), Progress)> {
        let mut state = self.state();
        std::iter::from_fn(|| state.moves.pop_front_if(|moves| moves.0 <= epoch))
            .flat_map(|(_, source, moves)| moves.into_iter().map(move |(input, at)| ((source, input), at)))
            .collect()
    }
}

impl CommandSender for Dealer {
    fn send(&self, command: Command) -> u64 {
        self.put(&mut self.state(), Card::Parcel(Box::new(Parcel::command(command))))
    }

    fn latest(&self) -> u64 {
        self.state().latest
    }

    fn lag(&self) -> Duration {
        self.state().in_flight.front().map_or(Duration::ZERO, |(_, offered)| offered.elapsed())
    }
}
