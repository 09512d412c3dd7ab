//! Joins the cluster, runs the job on a thread of its own, and waits for the first outcome.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::plan::JobPlan;
use super::run::run;
use super::serving::{BoundService, open_query_manager};
use crate::cluster::Membership;
use crate::console::Console;
use crate::error::Error;
use crate::flags::Flags;
use crate::state::Folder;
use crate::supervisor::Supervisor;

/// How often it looks for a signal.
const POLL: Duration = Duration::from_millis(100);
/// A signal this soon after the first is the same one, sent to the process and then to its group.
const ECHO: Duration = Duration::from_secs(1);

pub(crate) fn supervise(mut pipeline: JobPlan) -> Result<(), Error> {
    pipeline.check()?;
    let service = BoundService::open(&mut pipeline)?;
    let job = &pipeline.job;
    let membership = Membership::new(job.hosts.clone(), job.process, job.connect_timeout()?)?;
    let [signalled, again] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    for flag in [&signalled, &again, &pipeline.halt].into_iter().filter(|_| pipeline.catches_signals()) {
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(flag)).map_err(Error::io("the signal handler"))?;
        }
    }
    let _lock =
        job.state.as_deref().filter(|_| job.process == 0).map(|path| Folder::new(path).lock()).transpose()?;

    let wait = if pipeline.catches_signals() { POLL } else { Duration::from_secs(3600) };

    // Peers must also agree on these, which a checkpoint leaves free.
    let (operators, mut flags) = shared_settings(&pipeline);
    flags.0.insert("workers".into(), vec![job.workers.to_string()]);
    flags.0.extend(job.state.as_ref().map(|_| ("state".into(), Vec::new())));
    let (console, (supervisor, outcomes)) =
        (Console::new(pipeline.input_bytes(), job.quiet), Supervisor::new());
    let (joined, started) = (Arc::new(OnceLock::new()), Arc::new(AtomicBool::new(false)));
    let shared = (
        console.clone(),
        supervisor.clone(),
        Arc::clone(&joined),
        Arc::clone(&started),
        Arc::clone(&signalled),
    );
    supervisor.spawn("job", move || {
        let (console, supervisor, joined, started, signalled) = shared;
        let cluster = Arc::new(membership.join(&operators, flags, &supervisor)?);
        let cluster = joined.get_or_init(|| cluster);
        let manager = open_query_manager(&pipeline, service, cluster, &console, &supervisor)?;
        if !run(&pipeline, cluster, manager, &console, &supervisor, || started.store(true, Relaxed))? {
            match (signalled.load(Relaxed), pipeline.job.state.is_some()) {
                (false, true) => return Err(Error::Peer("a signal to another process stopped the job, after a checkpoint".into())),
                (false, false) => return Err(Error::Peer("a signal to another process stopped the job".into())),
                (true, true) => console.note("stopped by a signal, after a checkpoint; a restart goes on from there, but takes all that a pipe gives as new"),
                (true, false) => console.note("stopped by a signal; without --state, the windows are not kept"),
            }
        }
        supervisor.end(Ok(()));
        Ok(())
    })?;

    let mut first_signal = None;
    let outcome = loop {
        if let Ok(outcome) = outcomes.recv_timeout(wait) {
            break outcome;
        } else if signalled.load(Relaxed) && !started.load(Relaxed) {
            console.note("stopped by a signal, before any record was taken");
            break Ok(());
        } else if again.swap(false, Relaxed) && first_signal.get_or_insert_with(Instant::now).elapsed() > ECHO
        {
            break Err(Error::Stopped("stopped by a second signal, without a new checkpoint".into()));
        }
    };
    console.finish();
    outcome.inspect_err(|error| joined.get().iter().for_each(|cluster| cluster.fail(error)))
}

/// The estimators and their flags, as peers compare them.
fn shared_settings(pipeline: &JobPlan) -> (String, Flags) {
    let (mut estimators, mut flags) = (Vec::new(), Flags::default());
    for stage in &pipeline.stages {
        let own = stage.identity.flags.0.iter();
        flags.0.extend(own.map(|(name, values)| (pipeline.about(stage, name), values.clone())));
        estimators.push(pipeline.about(stage, &stage.identity.estimator.0));
    }
    (estimators.join(", "), flags)
}
