//! The life of a job in one process: it is checked, started on threads of its own, and awaited.
//!
//! Nothing here knows of signals. Whoever starts a job stops it by setting its halt flag, and decides
//! whether to join its threads or to exit.

use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam_channel::Receiver;

use super::claim::claim_store;
use super::plan::JobPlan;
use super::run::run;
use super::serving::{BoundService, open_query_manager};
use super::watchdog::log_problems;
use crate::cluster::{Cluster, Membership};
use crate::console::Console;
use crate::error::Error;
use crate::flags::Flags;
use crate::memory::MemoryBudget;
use crate::state::Folder;
use crate::supervisor::Supervisor;

/// How a job ended, if it did not fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobOutcome {
    /// Every input was read to its end, and all the results have been written.
    Finished,
    /// The job was asked to stop before its input had ended.
    Stopped,
}

/// A job whose settings hold and whose port is bound. No file has been touched.
pub(crate) struct CheckedJob {
    plan: JobPlan,
    service: Option<BoundService>,
    membership: Membership,
}

impl CheckedJob {
    pub(crate) fn new(mut plan: JobPlan) -> Result<Self, Error> {
        plan.check()?;
        let service = BoundService::open(&mut plan)?;
        let options = &plan.job;
        let membership = Membership::new(options.hosts.clone(), options.process, options.connect_timeout()?)?;
        Ok(Self { plan, service, membership })
    }

    /// The plan, with an input for posts in each source if the job serves.
    pub(crate) fn plan(&self) -> &JobPlan {
        &self.plan
    }

    /// Locks the state folder, and starts the job's main thread.
    pub(crate) fn start(self, console: Console) -> Result<RunningJob, Error> {
        let options = &self.plan.job;
        let is_own_folder = options.process == 0 || options.store_address()?.is_some();
        let state_lock = match options.state_folder() {
            Some(path) if is_own_folder => Some(Folder::new(&path).lock()?),
            _ => None,
        };
        let (supervisor, outcomes) = Supervisor::new();
        let halt = Arc::clone(&self.plan.halt);
        supervisor.on_shutdown(move || halt.store(true, Relaxed));
        let shared = Arc::new(SharedWithJob {
            supervisor,
            console,
            cluster: OnceLock::new(),
            has_started: AtomicBool::new(false),
            has_finished: AtomicBool::new(false),
        });
        let own = Arc::clone(&shared);
        shared.supervisor.spawn("job", move || self.main(&own))?;
        Ok(RunningJob { shared, outcomes, _state_lock: state_lock })
    }

    /// The job's main thread, which joins the cluster, prepares the job and then writes its results.
    fn main(self, shared: &SharedWithJob) -> Result<(), Error> {
        let Self { mut plan, service, membership } = self;
        let SharedWithJob { supervisor, console, .. } = shared;
        let (operators, flags) = shared_settings(&plan);
        let cluster = membership.join(&operators, flags, supervisor)?;
        let cluster = shared.cluster.get_or_init(|| Arc::new(cluster));
        let budget = MemoryBudget::new(plan.job.memory, cluster.processes());
        console.health().add_probe({
            let budget = Arc::clone(&budget);
            move || budget.problem()
        });
        if plan.is_long_running() {
            let console = console.clone();
            supervisor.spawn("watchdog", move || {
                log_problems(&console);
                Ok(())
            })?;
        }
        plan.store = claim_store(&plan, cluster, console, supervisor)?;
        let manager = open_query_manager(&plan, service, cluster, &budget, console, supervisor)?;
        let on_start = || shared.has_started.store(true, Relaxed);
        let plan = Arc::new(plan);
        let outcome = run(&plan, cluster, manager, budget, console, supervisor, on_start);
        if let Some(store) = &plan.store
            && cluster.process == 0
            && !shared.has_started.load(Relaxed)
        {
            // If this fails too, the claim lapses by itself.
            _ = store.withdraw();
        }
        shared.has_finished.store(outcome?, Relaxed);
        supervisor.end(Ok(()));
        Ok(())
    }
}

/// What the job's main thread shares with the thread that awaits it.
struct SharedWithJob {
    supervisor: Supervisor,
    console: Console,
    /// Set once all the peers have connected.
    cluster: OnceLock<Arc<Cluster>>,
    has_started: AtomicBool,
    /// The input has ended. This is set before the job's success is reported.
    has_finished: AtomicBool,
}

/// A job whose threads run. Dropping it leaves them for the process to end.
pub(crate) struct RunningJob {
    shared: Arc<SharedWithJob>,
    outcomes: Receiver<Result<(), Error>>,
    _state_lock: Option<File>,
}

impl RunningJob {
    /// The job's outcome, or `None` if there is none within `timeout`.
    pub(crate) fn wait(&self, timeout: Duration) -> Option<Result<JobOutcome, Error>> {
        let outcome = self.outcomes.recv_timeout(timeout).ok()?;
        self.console().health().await_replies();
        Some(match outcome {
            Ok(()) if self.shared.has_finished.load(Relaxed) => Ok(JobOutcome::Finished),
            Ok(()) => Ok(JobOutcome::Stopped),
            Err(error) => Err(error),
        })
    }

    /// Whether the job is past waiting for its peers and its first record. Until then it ignores its halt
    /// flag, but has taken no record and may simply be abandoned.
    pub(crate) fn has_started(&self) -> bool {
        self.shared.has_started.load(Relaxed)
    }

    pub(crate) fn console(&self) -> &Console {
        &self.shared.console
    }

    /// Tells the other processes why this one is about to exit.
    pub(crate) fn tell_peers(&self, error: &Error) {
        if let Some(cluster) = self.shared.cluster.get() {
            cluster.fail(error);
        }
    }

    /// Has the sources take leave of their brokers, if they have not yet, and waits a moment for that.
    pub(crate) fn leave_brokers(&self) {
        self.shared.supervisor.begin_shutdown();
        self.shared.console.health().await_drained();
    }

    /// Ends and joins the threads of a job that has no peers, and then unlocks its state folder.
    pub(super) fn shut_down(self) {
        self.shared.supervisor.shut_down();
    }
}

/// The estimators and their flags, as peers compare them.
fn shared_settings(plan: &JobPlan) -> (String, Flags) {
    let mut estimators = Vec::new();
    let mut flags = Flags::default();
    for stage in &plan.stages {
        estimators.push(plan.about(stage, &stage.identity.estimator.0));
        for (name, values) in &stage.identity.flags.0 {
            flags.0.insert(plan.about(stage, name), values.clone());
        }
    }
    // Peers must also agree on these, which a checkpoint leaves free.
    flags.0.insert("workers".into(), vec![plan.workers().to_string()]);
    if plan.job.state.is_some() {
        let address = plan.job.store_address().ok().flatten();
        flags.0.insert("state".into(), Vec::from_iter(address.map(|address| address.to_string())));
    }
    (estimators.join(", "), flags)
}
