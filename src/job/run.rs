//! The main thread of one process of a job, from opening the outputs to the closing summary.

use std::sync::Arc;

use super::host::{JobOutputs, JobStages};
use super::outputs::{StageOutputs, StageTotals, first_error};
use super::plan::JobPlan;
use super::prepare::{Prepared, prepare};
use crate::cluster::Cluster;
use crate::console::Console;
use crate::dataflow::Execution;
use crate::error::Error;
use crate::memory::MemoryBudget;
use crate::output::{DeliveryContext, History};
use crate::query::QueryManager;
use crate::supervisor::Supervisor;

/// Tells whether the input ended; otherwise the job was stopped. `on_start` is called once the job has
/// nothing more to wait for, and heeds its halt flag.
pub(super) fn run(
    plan: &Arc<JobPlan>,
    cluster: &Arc<Cluster>,
    manager: Option<Arc<QueryManager>>,
    budget: Arc<MemoryBudget>,
    console: &Console,
    supervisor: &Supervisor,
    on_start: impl FnOnce(),
) -> Result<bool, Error> {
    let began = jiff::Timestamp::now().as_nanosecond() as i64;
    let Prepared { readers, stages, outputs: pending, files, input_names, summaries, storage } =
        prepare(plan, cluster, manager.as_deref(), console)?;
    let formats = pending.iter().map(|outputs| outputs.formats.clone()).collect();
    let is_endless_here = plan.inputs().iter().any(|input| input.is_live() || input.is_pipe());
    let endless = cluster.gather(&is_endless_here)?.contains(&true);
    let is_first_run = storage.as_ref().is_none_or(|storage| storage.resumed.is_none());
    let history = History {
        has_pipe: cluster.gather(&plan.inputs().iter().any(|input| input.is_pipe()))?.contains(&true),
        began: is_first_run.then_some(began),
    };
    let dashboard_url = plan.dashboard_url.as_deref();
    let dispatch = DeliveryContext { console, supervisor, halt: &plan.halt, endless, history, dashboard_url };
    let mut files = files.into_iter();
    let mut outputs = Vec::new();
    for ((stage, input_names), summary) in pending.into_iter().zip(input_names).zip(summaries) {
        outputs.push(stage.open(&mut files, input_names, summary, plan.job.strict, &dispatch)?);
    }
    let folder = storage.as_ref().map(|storage| storage.folder.clone());
    on_start();

    let stages =
        Arc::new(JobStages::new(plan, (stages, formats), &budget, manager.clone(), cluster, console));
    let execution = Execution {
        readers,
        host: Arc::clone(&stages) as _,
        workers: plan.workers(),
        cluster: Arc::clone(cluster),
        storage,
        manager: manager.clone(),
        budget: Arc::clone(&budget),
        health: console.health().clone(),
        halt: Arc::clone(&plan.halt),
        supervisor: supervisor.clone(),
    };
    let execute =
        || execution.run(&mut JobOutputs { outputs: &mut outputs, stages: &stages, dispatch: &dispatch });
    let outcome = match manager {
        Some(manager) => manager.publish_while(supervisor, execute),
        None => execute(),
    };
    console.finish();
    // The outputs are completed even after a failure, whose error comes first.
    let closed = first_error(outputs.iter_mut().map(StageOutputs::close).collect());
    let finished = outcome?;
    closed?;

    let mut totals = Vec::new();
    for stage in &mut outputs {
        totals.push(stage.summarize(cluster, console)?);
    }
    if cluster.process == 0
        && let Some(folder) = folder
    {
        folder.set_running(false)?;
        if let Some(store) = &plan.store {
            store.release()?;
        }
    }
    cluster.leave();
    console.health().await_drained();
    if budget.refusals().keys > 0 {
        console.warn("the records of some new keys were rejected for want of memory; see --memory");
    }
    conclude(plan, outputs, &totals, finished, console)?;
    Ok(finished)
}

/// Shows each stage's summary, draws its plot, and fails if its run was of no use.
fn conclude(
    plan: &JobPlan,
    outputs: Vec<StageOutputs<'_>>,
    totals: &[StageTotals],
    finished: bool,
    console: &Console,
) -> Result<(), Error> {
    for (stage, totals) in plan.stages.iter().zip(totals) {
        console.note(plan.about(stage, totals.summary.describe(stage.options.rejects.is_some())));
    }
    let mut verdicts = Vec::new();
    for ((stage, outputs), totals) in plan.stages.iter().zip(outputs).zip(totals) {
        verdicts.push(match outputs.conclude(totals, finished) {
            Err(Error::Stopped(why)) => Err(Error::Stopped(plan.about(stage, why))),
            verdict => verdict,
        });
    }
    first_error(verdicts)
}
