//! Starts a job's threads, carries the first outcome that any of them reports, and ends them.
//!
//! The thread that started the job only waits for that outcome. The command line then exits, so a
//! failure ends the process even while other threads are blocked on a sink, a pipe or a peer.
//! A job in another program calls [`Supervisor::shut_down`], which wakes every thread and joins it.
//!
//! Every wait in a job must therefore end at a shutdown. A thread that polls uses [`sleep`]. The owner
//! of a queue registers a hook with [`Supervisor::on_shutdown`] that wakes whoever waits on the queue.
//!
//! A supervised thread knows its supervisor, as a task knows its runtime. The free functions use that
//! one, so they also serve code that may run outside a job, such as the trial of a pipeline's inputs.

use std::cell::OnceCell;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, unbounded};

use crate::error::Error;

const POISONED: &str = "nothing panics while it holds the lock";

thread_local! {
    static CURRENT: OnceCell<Supervisor> = const { OnceCell::new() };
}

/// The owner of one job's threads. Clones share them.
#[derive(Clone)]
pub(crate) struct Supervisor(Arc<Shared>);

struct Shared {
    outcomes: Sender<Result<(), Error>>,
    state: Mutex<State>,
    shutdown_began: Condvar,
}

#[derive(Default)]
struct State {
    is_shutting_down: bool,
    hooks: Vec<Box<dyn FnOnce() + Send>>,
    threads: Vec<JoinHandle<()>>,
}

/// Why a wait was cut short. The job has its outcome by then, so no user sees this error.
#[derive(Debug, thiserror::Error)]
#[error("the job is shutting down")]
pub(crate) struct ShuttingDown;

impl From<ShuttingDown> for Error {
    fn from(cause: ShuttingDown) -> Self {
        Self::Stopped(cause.to_string())
    }
}

impl From<ShuttingDown> for io::Error {
    fn from(cause: ShuttingDown) -> Self {
        Self::other(cause)
    }
}

impl Supervisor {
    /// The first outcome on the returned channel is the job's.
    pub(crate) fn new() -> (Self, Receiver<Result<(), Error>>) {
        let (sender, outcomes) = unbounded();
        let shared = Shared { outcomes: sender, state: Mutex::default(), shutdown_began: Condvar::new() };
        (Self(Arc::new(shared)), outcomes)
    }

    /// The supervisor of the calling thread, if that thread belongs to a job.
    pub(crate) fn current() -> Option<Self> {
        CURRENT.with(|current| current.get().cloned())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().expect(POISONED)
    }

    /// Reports an outcome, which counts only if it is the first.
    pub(crate) fn end(&self, outcome: Result<(), Error>) {
        _ = self.0.outcomes.send(outcome);
    }

    /// Starts a thread whose error or panic is the job's outcome. Fails once a shutdown has begun.
    pub(crate) fn spawn(
        &self,
        name: &str,
        work: impl FnOnce() -> Result<(), Error> + Send + 'static,
    ) -> Result<(), Error> {
        if self.is_shutting_down() {
            return Err(ShuttingDown.into());
        }
        let supervisor = self.clone();
        let thread = self.start_thread(name, move || supervisor.report_failure_of(work));
        thread.map_err(Error::io(format!("the {name} thread")))
    }

    /// Runs `work` on the calling thread, and reports its error or panic as the job's outcome.
    pub(crate) fn report_failure_of(&self, work: impl FnOnce() -> Result<(), Error>) {
        match panic::catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => self.end(Err(error)),
            Err(_) => self.end(Err(Error::Panicked)),
        }
    }

    fn start_thread(&self, name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let supervisor = self.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            CURRENT.with(|current| _ = current.set(supervisor));
            work();
        })?;
        // Each file has a thread, and a followed file is rotated without end, so handles must not pile up.
        let mut state = self.state();
        let finished = Vec::from_iter(state.threads.extract_if(.., |thread| thread.is_finished()));
        state.threads.push(thread);
        drop(state);
        for thread in finished {
            _ = thread.join();
        }
        Ok(())
    }

    fn is_shutting_down(&self) -> bool {
        self.state().is_shutting_down
    }

    /// Runs `hook` when the shutdown begins, or now if it has begun. Hooks run in the order of their
    /// registration, and must not block.
    pub(crate) fn on_shutdown(&self, hook: impl FnOnce() + Send + 'static) {
        let mut state = self.state();
        if state.is_shutting_down {
            drop(state);
            hook();
        } else {
            state.hooks.push(Box::new(hook));
        }
    }

    /// Blocks until the shutdown begins, which on the command line may be never.
    pub(crate) fn await_shutdown(&self) {
        let waited = self.0.shutdown_began.wait_while(self.state(), |state| !state.is_shutting_down);
        drop(waited.expect(POISONED));
    }

    /// Wakes all the job's threads, so that they end.
    pub(crate) fn begin_shutdown(&self) {
        let mut state = self.state();
        state.is_shutting_down = true;
        let hooks = std::mem::take(&mut state.hooks);
        drop(state);
        for hook in hooks {
            hook();
        }
        self.0.shutdown_began.notify_all();
    }

    /// Wakes all the job's threads and joins them. The calling thread must not be one of them.
    pub(crate) fn shut_down(&self) {
        self.begin_shutdown();
        // A thread may start another before it ends, so the list is read again after each join.
        loop {
            let Some(thread) = self.state().threads.pop() else { return };
            _ = thread.join();
        }
    }
}

/// Starts a thread that reports its own failures, to whoever takes its output. If the calling thread
/// belongs to a job, so does the new one.
pub(crate) fn spawn_child(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    match Supervisor::current() {
        Some(supervisor) => supervisor.start_thread(name, work),
        None => thread::Builder::new().name(name.into()).spawn(work).map(drop),
    }
}

/// Sleeps for `duration`, unless the calling thread's job shuts down first.
pub(crate) fn sleep(duration: Duration) -> Result<(), ShuttingDown> {
    let Some(supervisor) = Supervisor::current() else {
        thread::sleep(duration);
        return Ok(());
    };
    let is_running = |state: &mut State| !state.is_shutting_down;
    let waited = supervisor.0.shutdown_began.wait_timeout_while(supervisor.state(), duration, is_running);
    let (state, _) = waited.expect(POISONED);
    if state.is_shutting_down { Err(ShuttingDown) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn a_shutdown_wakes_and_joins_threads_and_their_children() {
        let (supervisor, _outcomes) = Supervisor::new();
        let (woken, wakings) = unbounded();
        let (wake, blocked) = unbounded();
        supervisor.on_shutdown(move || wake.send(()).unwrap());
        let parent = move || {
            let child_woken = woken.clone();
            spawn_child("child", move || child_woken.send(sleep(HOUR).is_err()).unwrap()).unwrap();
            woken.send(blocked.recv().is_ok()).unwrap();
            Ok(())
        };
        supervisor.spawn("parent", parent).unwrap();
        supervisor.shut_down();
        assert_eq!(Vec::from_iter(wakings.try_iter()), [true, true]);
        assert!(supervisor.spawn("late", || Ok(())).is_err());
    }

    #[test]
    fn a_panic_is_an_outcome() {
        let (supervisor, outcomes) = Supervisor::new();
        supervisor.spawn("faulty", || panic!("on purpose")).unwrap();
        assert!(matches!(outcomes.recv(), Ok(Err(Error::Panicked))));
        supervisor.shut_down();
    }
}
