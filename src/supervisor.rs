//! How any thread ends the run.
//!
//! The calling thread only waits for the outcome, so a failure ends the process even while other
//! threads are blocked on a sink, a source or a peer.

use std::thread;

use crossbeam_channel::{Receiver, Sender, unbounded};

use crate::error::Error;

/// Dropped in a panic, it raises [`Error::Panicked`].
#[derive(Clone)]
pub(crate) struct Supervisor(Sender<Result<(), Error>>);

impl Supervisor {
    /// The first outcome to be received is that of the run.
    pub(crate) fn new() -> (Self, Receiver<Result<(), Error>>) {
        let (sender, outcome) = unbounded();
        (Self(sender), outcome)
    }

    pub(crate) fn end(&self, outcome: Result<(), Error>) {
        _ = self.0.send(outcome);
    }

    /// Starts a thread whose failure is the run's.
    pub(crate) fn spawn(
        &self,
        name: &str,
        work: impl FnOnce() -> Result<(), Error> + Send + 'static,
    ) -> Result<(), Error> {
        let supervisor = self.clone();
        let work = move || work().unwrap_or_else(|error| supervisor.end(Err(error)));
        thread::Builder::new()
            .name(name.into())
            .spawn(work)
            .map(drop)
            .map_err(Error::io(format!("the {name} thread")))
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if thread::panicking() {
            self.end(Err(Error::Panicked));
        }
    }
}

/// For a thread with nothing left to do whose end others would take for a failure.
pub(crate) fn rest() -> ! {
    loop {
        thread::park();
    }
}
