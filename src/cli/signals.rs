//! Runs a job as the whole work of this process, and stops it at SIGINT or SIGTERM. SIGHUP does nothing.
//!
//! The first signal stops the job in good order, and a second one ends it at once. The job's threads are
//! never joined, since one of them may be blocked on a sink, a pipe or a peer.

use std::io;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::console::{Console, LogFormat};
use crate::error::Error;
use crate::job::{CheckedJob, JobOutcome, JobPlan, RunningJob};

pub(super) const STANDARD_OUTPUT: &str = "standard output";

/// The time between two looks for a signal.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A signal this soon after the first is the same one, sent to the process and then to its group.
const DUPLICATE_WINDOW: Duration = Duration::from_secs(1);

/// Runs the job until it has an outcome, and logs its failure. The process must then exit.
pub(super) fn run_job(plan: JobPlan) -> ExitCode {
    let usual_format = if plan.is_long_running() { LogFormat::Text } else { LogFormat::Plain };
    let console = Console::new(plan.input_bytes(), plan.job.quiet)
        .with_format(plan.job.log_format.unwrap_or(usual_format));
    let only_output = only_output(&plan);
    let outcome = supervise(plan, &console);
    console.finish();
    exit_code(outcome, only_output.as_deref(), &console)
}

/// The name of the file or pipe that gets all of the job's results, if one does.
fn only_output(plan: &JobPlan) -> Option<String> {
    let mut files = Vec::from_iter(plan.sinks().map(|sink| sink.file()));
    files.extend(plan.queries.iter().filter(|query| query.output.is_some()).map(|query| query.file()));
    files.dedup();
    match files[..] {
        [Some(path)] => Some(path.display().to_string()),
        [None] => Some(STANDARD_OUTPUT.to_owned()),
        _ => None,
    }
}

/// Logs a failure, and returns the process's exit code. Whoever closes the pipe of the `only_output` has seen enough.
/// Any other closed pipe has cut the results short.
pub(super) fn exit_code(
    outcome: Result<(), Error>,
    only_output: Option<&str>,
    console: &Console,
) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(Error::Io { name, error })
            if error.kind() == io::ErrorKind::BrokenPipe && only_output == Some(&name) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            console.error(&error);
            ExitCode::from(error.exit_code())
        }
    }
}

fn supervise(plan: JobPlan, console: &Console) -> Result<(), Error> {
    let signals = Signals::default();
    signals.catch_hangup()?;
    let job = CheckedJob::new(plan)?;
    let keeps_state = job.plan().job.state.is_some();
    let has_passing_sessions = !keeps_state && job.plan().reads_mqtt();
    // A job that has nothing to save or to acknowledge leaves signals to kill the process.
    if job.plan().catches_signals() {
        signals.catch(&job.plan().halt)?;
    }

    let job = job.start(console.clone())?;
    let outcome = await_outcome(&job, &signals, keeps_state);
    if let Err(error) = &outcome {
        job.tell_peers(error);
    }
    // A job that failed, or never began, would leave behind MQTT sessions that no later run can resume.
    if has_passing_sessions && (outcome.is_err() || !job.has_started()) {
        job.leave_brokers();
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
    /// Likewise for SIGHUP.
    hangup: Arc<AtomicBool>,
}

impl Signals {
    /// A closed terminal and a rotation of logs both send SIGHUP, and neither is a reason to stop.
    fn catch_hangup(&self) -> Result<(), Error> {
        #[cfg(unix)]
        signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::clone(&self.hangup))
            .map_err(Error::io("the signal handler"))?;
        Ok(())
    }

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

fn await_outcome(job: &RunningJob, signals: &Signals, keeps_state: bool) -> Result<(), Error> {
    let mut first_signal = None;
    loop {
        if let Some(outcome) = job.wait(POLL_INTERVAL) {
            return match outcome? {
                JobOutcome::Finished => Ok(()),
                JobOutcome::Stopped => explain_stop(job, signals.any.load(Relaxed), keeps_state),
            };
        }
        if signals.hangup.swap(false, Relaxed) {
            job.console().note("SIGHUP is ignored; to change the job's settings, stop it and start it again");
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
        "stopped by a signal, after a checkpoint; a restart goes on from there, except in a pipe, all of which counts as new"
    } else {
        "stopped by a signal; without --state, the windows are not kept"
    });
    Ok(())
}
