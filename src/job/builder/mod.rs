//! A whole job as a typed value, for a program that runs one without the command line.
//!
//! [`Job`] collects a description, [`assembly`] turns that into the same plan as a pipeline file gives, and
//! [`Job::run`] runs the plan and joins its threads.

mod assembly;
mod operator;
mod source;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::supervise::{CheckedJob, JobOutcome, RunningJob};
use crate::console::Console;
use crate::error::Error;
pub use operator::JobOperator;
pub use source::JobSource;

/// The time between two looks at the stop handle, while the job waits for its first record.
const STOP_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Sources, operators and outputs that run in this process, as those of a pipeline file would.
///
/// ```
/// use kernelflow::{Density, DensityParams, Job, JobOperator, JobOutcome, JobSource, Settings};
///
/// let folder = tempfile::tempdir()?;
/// let (input, output) = (folder.path().join("mains.csv"), folder.path().join("scores.jsonl"));
/// std::fs::write(&input, "t,meter,volts\n1,a,229.8\n2,a,230.1\n3,a,230.0\n4,a,260.0\n")?;
///
/// let density = JobOperator::new::<Density>(DensityParams::default(), Settings::default());
/// let job = Job::new()
///     .source("mains", JobSource::new([input]).time("t").key("meter").values(["volts"]))
///     .operator("scores", density.output(&output))
///     .state(folder.path().join("state"));
///
/// assert_eq!(job.run()?, JobOutcome::Finished);
/// assert_eq!(std::fs::read_to_string(output)?.lines().count(), 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A job installs no signal handler, never reads standard input, and prints nothing of its own. Its notes and
/// warnings are events with the target `kernelflow`, for the [`tracing`] subscriber of the thread that runs it.
/// Without a subscriber, warnings go to standard error. Its settings are checked by [`run`](Self::run), whose errors name them by their flags.
#[must_use = "a job does nothing until it is run"]
pub struct Job {
    sources: Vec<(String, JobSource)>,
    operators: Vec<(String, JobOperator)>,
    state: Option<PathBuf>,
    checkpoint_every: Option<Duration>,
    /// The operators whose saved state may be discarded.
    droppable: Vec<String>,
    workers: usize,
    memory: Option<u64>,
    serve: Option<String>,
    stop: StopHandle,
}

impl Default for Job {
    fn default() -> Self {
        Self::new()
    }
}

impl Job {
    /// A job with no sources or operators yet.
    pub fn new() -> Self {
        Self {
            sources: Vec::new(),
            operators: Vec::new(),
            state: None,
            checkpoint_every: None,
            droppable: Vec::new(),
            workers: 1,
            memory: None,
            serve: None,
            stop: StopHandle(Arc::default()),
        }
    }

    /// Adds a source. No other source or operator may have its name.
    pub fn source(mut self, name: impl Into<String>, source: JobSource) -> Self {
        self.sources.push((name.into(), source));
        self
    }

    /// Adds an operator, whose state is saved under its name. One that reads another must be added after it.
    pub fn operator(mut self, name: impl Into<String>, operator: JobOperator) -> Self {
        self.operators.push((name.into(), operator));
        self
    }

    /// Keeps checkpoints in this folder, and goes on from the newest. The folder can pass between this job
    /// and a pipeline file with the same names. Changed settings are dealt with as the command deals with them.
    pub fn state(mut self, folder: impl Into<PathBuf>) -> Self {
        self.state = Some(folder.into());
        self
    }

    /// Sets the time between checkpoints, which needs a [`state`](Self::state). By default that is 10 seconds, or
    /// up to half an hour for a large state that gets few records.
    pub fn checkpoint_every(mut self, interval: Duration) -> Self {
        self.checkpoint_every = Some(interval);
        self
    }

    /// Allows an operator's saved state to be discarded, if the job no longer has the operator or cannot use that
    /// state. Without this, such a job is refused.
    pub fn drop_operator(mut self, name: impl Into<String>) -> Self {
        self.droppable.push(name.into());
        self
    }

    /// Sets the number of worker threads, which is 1 by default. The results are the same for any number.
    pub fn workers(mut self, workers: usize) -> Self {
        self.workers = workers;
        self
    }

    /// Refuses new keys and queries that would take the whole process past this many bytes in RAM. The default is
    /// three quarters of what its control group or its machine allows.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.memory = Some(bytes);
        self
    }

    /// Serves the HTTP API and the dashboard at `HOST:PORT`, or at a bare port of 127.0.0.1. The job then takes
    /// posts until it is stopped. Off loopback, the environment must hold `KERNELFLOW_TOKEN`.
    pub fn serve(mut self, address: impl Into<String>) -> Self {
        self.serve = Some(address.into());
        self
    }

    /// A handle with which another thread can stop this job.
    pub fn stop_handle(&self) -> StopHandle {
        self.stop.clone()
    }

    /// Runs the job until its input ends, it is stopped, or it fails.
    ///
    /// Whatever the outcome, the job's threads have ended by the time this returns, its files and its state
    /// folder are unlocked, and its port is closed. A call into an estimator, a write or a request to a
    /// server that is under way is waited for. An estimator's panic becomes an error.
    pub fn run(self) -> Result<JobOutcome, JobError> {
        let stop = self.stop_handle();
        let plan = assembly::assemble(self).map_err(JobError)?;
        let job = CheckedJob::new(plan).and_then(|job| job.start(Console::embedded())).map_err(JobError)?;
        let outcome = await_outcome(&job, &stop);
        job.shut_down();
        outcome.map_err(JobError)
    }
}

fn await_outcome(job: &RunningJob, stop: &StopHandle) -> Result<JobOutcome, Error> {
    loop {
        let timeout = if job.has_started() { Duration::MAX } else { STOP_POLL_INTERVAL };
        if let Some(outcome) = job.wait(timeout) {
            return outcome;
        }
        if stop.0.load(Relaxed) && !job.has_started() {
            return Ok(JobOutcome::Stopped);
        }
    }
}

/// Stops a [`Job`] from any thread.
#[derive(Clone, Debug)]
pub struct StopHandle(Arc<AtomicBool>);

impl StopHandle {
    /// Asks the job to stop, as SIGTERM asks the command, and returns at once.
    ///
    /// The job stops reading, writes the results of what it has read, and takes a last checkpoint if it has a
    /// state folder. A request that comes before [`Job::run`] counts too.
    pub fn stop(&self) {
        self.0.store(true, Relaxed);
    }
}

/// Why a [`Job`] or a [`FrameRunner`](crate::FrameRunner) could not start or go on. Its text is the command's message for the same failure.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct JobError(pub(crate) Error);

impl JobError {
    /// The command's exit code for the same failure: 2 if the settings, the input or the state folder must
    /// change, 75 if running the job again may help, and otherwise 1.
    pub fn exit_code(&self) -> u8 {
        self.0.exit_code()
    }
}
