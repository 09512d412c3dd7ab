//! Runs a job as the whole work of this process, and stops it at SIGINT or SIGTERM.
//!
//! The first signal stops the job in good order, and a second one ends it at once. The job's threads are
//! never joined, since one of them may be blocked on a sink, a pipe or a peer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::error::Error;
use crate::job::{CheckedJob, JobOutcome, JobPlan, RunningJob};

/// The time between two looks for a signal.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A signal this soon after the first is the same one, sent to the process and then to its group.
const DUPLICATE_WINDOW: Duration = Duration::from_secs(1);

/// Runs the job until it has an outcome. The process must then exit.
pub(super) fn run_job(plan: JobPlan) -> Result<(), Error> {
    let job = CheckedJob::new(plan)?;
    let keeps_state = job.plan().job.state.is_some();
    let signals = Signals::default();
    // A job that has nothing to save or to acknowledge leaves signals to kill the process.
    let mut poll_interval = Duration::MAX;
    if job.plan().catches_signals() {
        signals.catch(&job.plan().halt)?;
        poll_interval = POLL_INTERVAL;
    }

    let job = job.start()?;
    let outcome = await_outcome(&job, &signals, poll_interval, keeps_state);
    job.console().finish();
    if let Err(error) = &outcome {
        job.tell_peers(error);
    }
    outcome
}

/// The flags that a signal sets.
#[derive(Default)]
struct Signals {
    /// This process has had a signal. The job's halt flag cannot tell that, since a peer may set it too.
    any: Arc<AtomicBool>,
    /// A signal has come since this flag was last cleared.
    unseen: Arc<AtomicBool>,
}

impl Signals {
    /// From now on, a signal sets these flags and then the job's `halt`.
    fn catch(&self, halt: &Arc<AtomicBool>) -> Result<(), Error> {
        for flag in [&self.any, &self.unseen, halt] {
            for signal in [SIGINT, SIGTERM] {
                signal_hook::flag::register(signal, Arc::clone(flag))
                    .map_err(Error::io("the signal handler"))?;
            }
        }
        Ok(())
    }
}

fn await_outcome(
    job: &RunningJob,
    signals: &Signals,
    poll_interval: Duration,
    keeps_state: bool,
) -> Result<(), Error> {
    let mut first_signal = None;
    loop {
        if let Some(outcome) = job.wait(poll_interval) {
            return match outcome? {
                JobOutcome::Finished => Ok(()),
                JobOutcome::Stopped => explain_stop(job, signals.any.load(Relaxed), keeps_state),
            };
        }
        if signals.any.load(Relaxed) && !job.has_started() {
            job.console().note("stopped by a signal, before any record was taken");
            return Ok(());
        }
        if signals.unseen.swap(false, Relaxed) {
            let first = first_signal.get_or_insert_with(Instant::now);
            if first.elapsed() > DUPLICATE_WINDOW {
                return Err(Error::Stopped("stopped by a second signal, without a new checkpoint".into()));
            }
        }
    }
}

/// A stop is a success only for a process that had the signal itself.
fn explain_stop(job: &RunningJob, was_signalled: bool, keeps_state: bool) -> Result<(), Error> {
    if !was_signalled {
        let checkpoint = if keeps_state { ", after a checkpoint" } else { "" };
        return Err(Error::Peer(format!("a signal to another process stopped the job{checkpoint}")));
    }
    job.console().note(if keeps_state {
        "stopped by a signal, after a checkpoint; a restart goes on from there, but takes all that a pipe gives as new"
    } else {
        "stopped by a signal; without --state, the windows are not kept"
    });
    Ok(())
}
